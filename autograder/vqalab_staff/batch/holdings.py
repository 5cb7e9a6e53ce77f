"""The hand-ins and the roster that a grades folder holds, and how `grade` takes in new ones."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab_staff.grades.records import Record, Request, Run
from vqalab_staff.grades.store import Store
from vqalab_staff.intake.copies import Copies, Copy
from vqalab_staff.intake.hand_ins import HandIn, find_hand_ins
from vqalab_staff.intake.repositories import Collected, as_checked_out, as_it_stood, clone_in
from vqalab_staff.people.owners import owners
from vqalab_staff.people.roster import Enrolled, possible_ids, read_roster
from vqalab_staff.people.sheet import plain, same_id
from vqalab_staff.words import some


@dataclass(frozen=True)
class Holdings:
    hand_ins: dict[str, Copy] = field(default_factory=dict)  # by holder
    roster: dict[str, Enrolled] = field(default_factory=dict)  # by student


class Intake:
    """Reads what lies outside the grades folder, for one request."""

    def __init__(self, request: Request, course: Course, store: Store, copies: Copies) -> None:
        self.request, self.course, self.store, self.copies = request, course, store, copies
        self.remarks: list[str] = []

    def from_sources(self, sources: list[str], known: Collection[str]) -> dict[str, Copy]:
        """`known` are the ids and groups that settle a name which can be read in two ways."""
        with ExitStack() as stack:
            paths = map(Path, sources)
            found, strays = find_hand_ins(paths, self.course, self.store.folder, stack, known)
            if strays:
                self.remarks.append(f"Not part of any student's hand-in: {some(strays)}.")
            folders = [holder for holder in found if found[holder].origin == "folder"]
            for holder, student in owners(folders, known).items():
                found[student] = replace(found.pop(holder), student=student)
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            has_clones = any(map(clone_in, found.values()))
            return {
                holder: self.copies.take(self._as_it_stood(each, scratch, has_clones), self.course)
                for holder, each in found.items()
            }

    def _as_of(self, holder: str) -> datetime | None:
        time = self.request.own_as_of.get(holder, self.request.as_of)
        return datetime.fromisoformat(time) if time else None

    def _as_it_stood(self, hand_in: HandIn, scratch: Path, is_among_clones: bool) -> HandIn:
        """Without --as-of, a clone's files count as they are."""
        time, clone = self._as_of(hand_in.student), clone_in(hand_in)
        if time and clone:
            return as_it_stood(hand_in, clone, self.course, scratch, time)
        if clone:
            return as_checked_out(hand_in, clone, self.course, scratch)
        if time and is_among_clones:
            return replace(hand_in, doubts=["Is no git clone, so is graded as it is now."])
        return hand_in

    def fetch(self, rows: Collection[Enrolled], again: bool, say: Callable[[str], None]) -> None:
        """Fetch the repositories that have not been fetched. Only `again` lets a later push in."""
        collected = Collected(self.store.folder)
        addresses = {row.repository for row in rows} - {""}
        if wanted := [each for each in addresses if again or not collected.state(each).time]:
            say(f"Fetching {len(wanted)} of the roster's repositories.")
            collected.fetch(wanted, Path(self.request.roster or "").parent)

    def from_repositories(self, roster: dict[str, Enrolled]) -> dict[str, Copy]:
        """As they were last fetched."""
        collected = Collected(self.store.folder)
        users: dict[str, list[Enrolled]] = defaultdict(list)
        for row in roster.values():
            if row.repository:
                users[row.repository].append(row)
        if not users:
            raise UsageError("The roster names no repository: its column 'Repository' is empty.")
        if times := sorted(filter(None, (collected.state(address).time for address in users))):
            when = " to ".join(dict.fromkeys([times[0], times[-1]]))
            self.remarks.append(
                f"The repositories were fetched {when}. For later commits, run `grade` --collect."
            )
        with tempfile.TemporaryDirectory() as scratch:
            return {
                hand_in.student: self.copies.take(hand_in, self.course)
                for address, rows in users.items()
                for hand_in in self._collected(collected, address, rows, Path(scratch))
            }

    def _collected(
        self, collected: Collected, address: str, rows: list[Enrolled], scratch: Path
    ) -> Iterator[HandIn]:
        is_one_group = len({row.group or row.row for row in rows}) == 1
        for row in rows:
            time = self._as_of(row.student)
            hand_in = collected.hand_in(row.student, address, self.course, scratch, time)
            if not is_one_group:
                hand_in.doubts.append("Shares a repository with others, but not a group.")
            yield hand_in


def expected_names(run: Run | None, roster: Path | None) -> set[str]:
    """What a hand-in may be named for."""
    known = possible_ids(roster) if roster else set()
    if run:
        known |= {*run.students, *run.request.own_sources}
        known |= {plain(row.group) for row in run.roster if row.group}
    return known


def roster_in(file: Path, hand_ins: dict[str, Copy]) -> dict[str, Enrolled]:
    is_canvas = any(copy.origin == "canvas" for copy in hand_ins.values())
    return read_roster(file, hand_ins, is_canvas, [copy.name for copy in hand_ins.values()])


def respelt(hand_ins: dict[str, Copy], students: Collection[str]) -> dict[str, Copy]:
    """Under the ids that the folder has for these students: 0042 is 42, and Ann is ann."""
    spellings = {same_id(student): student for student in students if student not in hand_ins}
    holders = {h: h if h in students else spellings.pop(same_id(h), h) for h in hand_ins}
    return {holders[h]: replace(copy, holder=holders[h]) for h, copy in hand_ins.items()}


def held_by(store: Store, run: Run, copies: Copies, needed: Collection[str]) -> Holdings:
    """What the last run graded. `needed` are the students whose hand-ins must be among it."""
    roster = {row.student: row for row in run.roster}
    if run.hand_ins is not None:
        return Holdings(run.hand_ins, roster)

    # Format 1 kept no copies. Its sources give them, but only as far as they have not changed.
    found = _as_found_before(store, run, copies)
    records = [store.record(student) for student in run.students]
    records = [record for record in records if record.status != "missing"]
    hand_ins = {holder: copy for holder, copy in found.items() if holder in run.teams}
    for record in records:
        holder = record.holder or record.student
        if holder in found and _is_as_graded(found[holder], record, copies):
            hand_ins[holder] = found[holder]
        elif record.student in needed:
            raise UsageError(
                f"{store.folder} has no copies of its hand-ins yet, and that of {record.student} "
                f"is no longer in {some(run.request.sources)} as it was graded. Put the download "
                f"back, or name it: `vqalab-staff grade SUBMISSIONS --out {store.folder}`."
            )
    if run.request.roster and not roster and Path(run.request.roster).is_file():
        roster = roster_in(Path(run.request.roster), hand_ins)
    return Holdings(hand_ins, roster)


def _as_found_before(store: Store, run: Run, copies: Copies) -> dict[str, Copy]:
    request = run.request
    intake, known = Intake(request, run.course, store, copies), expected_names(run, None)

    def within(sources: list[str]) -> dict[str, Copy]:
        return intake.from_sources([each for each in sources if Path(each).exists()], known)

    found = within(request.sources)
    if request.from_repositories:
        found = intake.from_repositories({row.student: row for row in run.roster}) | found
    for holder, source in request.own_sources.items():
        if own := within([source]).get(holder):
            found[holder] = replace(own, replaces=found[holder].digest if holder in found else "")
    return found


def _is_as_graded(copy: Copy, record: Record, copies: Copies) -> bool:
    if record.content:
        return copy.content == record.content
    # Some records have only the names of the files.
    files = {} if copy.problem else copies.read(copy).files
    return set(record.files) <= files.keys()
