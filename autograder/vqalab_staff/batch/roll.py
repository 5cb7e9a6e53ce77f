"""Who is in the class, which hand-in is theirs, and when it came."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab_staff.batch.groups import share
from vqalab_staff.grades.records import Decision, Request, Run, members_of
from vqalab_staff.grades.store import Store
from vqalab_staff.intake.hand_ins import HandIn, find_hand_ins
from vqalab_staff.intake.repositories import Collected, as_checked_out, as_it_stood, clone_in
from vqalab_staff.people.owners import owners
from vqalab_staff.people.roster import Enrolled, possible_ids, read_roster
from vqalab_staff.people.sheet import plain
from vqalab_staff.people.times import read_time, zone_of
from vqalab_staff.words import some


@dataclass(frozen=True)
class Times:
    """In ISO form, as a record holds them."""

    submitted: dict[str, str] = field(default_factory=dict)  # by assignment; "" stands for all
    due: str = ""
    extended: str = ""


class Roll:
    """`before` is the folder's last run. It has a copy of the roster, for when the file is gone.

    With `only`, sources that are gone are passed over, as they may hold nobody who is wanted.
    With `decisions`, which may be unsaved, this is no new `grade`: the roster's copy counts.
    """

    def __init__(
        self,
        request: Request,
        course: Course,
        store: Store,
        stack: ExitStack,
        before: Run | None = None,
        only: Collection[str] = (),
        decisions: list[Decision] | None = None,
    ) -> None:
        self.request, self.course = request, course
        self._dated = [assignment for assignment in course.assignments if assignment.due]
        self.remarks: list[str] = []
        self.notes: dict[str, list[str]] = defaultdict(list)  # why a student needs a look
        copy = before.roster if before and before.request.roster == request.roster else []
        file = self._roster_file(has_copy=bool(copy), prefers_copy=decisions is not None)
        known = {*only, *request.own_sources, *(before.students if before else ())}
        self._ids = possible_ids(file) if file else {entry.student for entry in copy}
        known |= self._ids
        known |= {plain(entry.group) for entry in copy if entry.group}
        found = self._find(store.folder, stack, known, skip_absent=bool(only and before))
        self.roster = {entry.student: entry for entry in copy}
        if file:
            is_canvas = any(hand_in.origin == "canvas" for hand_in in found.values())
            students = {*found, *(before.students if before and only else ())}
            names = [hand_in.name for hand_in in found.values()]
            self.roster = read_roster(file, students, is_canvas, names)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        found = self._collected(Collected(store.folder), scratch) | self._clones(found, scratch)

        if decisions is None:
            decisions = store.decisions()
        self.shared = share(found, self.roster, decisions)
        self.hand_ins = self.shared.hand_ins
        for student, note in self.shared.notes.items():
            self.notes[student].append(note)
        for student, hand_in in self.hand_ins.items():
            self.notes[student] += hand_in.doubts

        self.names = {student: hand_in.name for student, hand_in in self.hand_ins.items()}
        for student, enrolled in self.roster.items():
            self.names[student] = enrolled.name or self.names.get(student, "")
        if self.roster:
            for student in self.hand_ins.keys() - self.roster.keys():
                self.notes[student].append("Handed in, but is not on the roster.")

    def _roster_file(self, has_copy: bool, prefers_copy: bool) -> Path | None:
        """None where no file is to be read."""
        if not self.request.roster:
            return None
        file = Path(self.request.roster)
        if prefers_copy and (has_copy or not file.exists()):
            return None
        if has_copy and not file.exists():
            self.remarks.append(f"{file} is gone, so the copy in the grades folder is used.")
            return None
        return file

    def _find(
        self, out: Path, stack: ExitStack, known: set[str], skip_absent: bool
    ) -> dict[str, HandIn]:
        def find(sources: list[str]) -> tuple[dict[str, HandIn], list[str]]:
            paths = [path for path in map(Path, sources) if path.exists() or not skip_absent]
            found, strays = find_hand_ins(paths, self.course, out, stack, known)
            folders = [holder for holder in found if found[holder].origin == "folder"]
            for holder, student in owners(folders, self._ids).items():
                found[student] = replace(found.pop(holder), student=student, holder=student)
            return found, strays

        hand_ins, strays = find(self.request.sources)
        if strays:
            self.remarks.append(f"Not part of any student's hand-in: {some(strays)}.")
        own_sources = self.request.own_sources
        found = {source: find([source])[0] for source in set(own_sources.values())}
        for student, source in sorted(own_sources.items()):
            if not (own := found[source].get(student)):
                continue
            if other := hand_ins.get(student):
                own.name = own.name or other.name
                self.remarks.append(f"For {student}, {source} counts, and not {other.source}.")
            hand_ins[student] = own
        return hand_ins

    def _as_of(self, holder: str) -> datetime | None:
        time = self.request.own_as_of.get(holder, self.request.as_of)
        return datetime.fromisoformat(time) if time else None

    def _clones(self, found: dict[str, HandIn], scratch: Path) -> dict[str, HandIn]:
        """Without --as-of, a clone is a folder like any other."""
        clones = {holder: clone_in(hand_in) for holder, hand_in in found.items()}
        if self.request.as_of and not (self.request.from_repositories or any(clones.values())):
            raise UsageError(
                "--as-of is for git repositories, and these hand-ins are none. Each student's "
                "folder must hold a .git, and a zip of clones must be unpacked first."
            )
        hand_ins = dict(found)
        for holder, clone in clones.items():
            time = self._as_of(holder)
            if time and clone:
                hand_ins[holder] = as_it_stood(found[holder], clone, self.course, scratch, time)
            elif clone:
                hand_ins[holder] = as_checked_out(found[holder], clone, self.course, scratch)
            elif time and holder not in self.request.own_sources:
                hand_ins[holder].doubts.append("Is no git clone, so is graded as it is now.")
        return hand_ins

    def _collected(self, collected: Collected, scratch: Path) -> dict[str, HandIn]:
        if not self.request.from_repositories:
            return {}
        users: dict[str, list[Enrolled]] = defaultdict(list)
        for enrolled in self.roster.values():
            if enrolled.repository:
                users[enrolled.repository].append(enrolled)
        if not users:
            raise UsageError("The roster names no repository: its column 'Repository' is empty.")
        hand_ins = {}
        for address, entries in users.items():
            for student in (entry.student for entry in entries):
                hand_ins[student] = collected.hand_in(
                    student, address, self.course, scratch, self._as_of(student)
                )
                if len({entry.group or entry.row for entry in entries}) > 1:
                    hand_ins[student].doubts.append(
                        "Shares a repository with others, but not a group."
                    )
        if times := sorted(filter(None, (collected.state(address).time for address in users))):
            when = " to ".join(dict.fromkeys([times[0], times[-1]]))
            self.remarks.append(
                f"The repositories were fetched {when}. For later commits, run `grade` --collect."
            )
        return hand_ins

    def times(self, student: str) -> Times:
        """A group's hand-in came when a member first handed it in."""
        if student in self.shared.teams:
            members = self._members[self.shared.teams[student]]
            submitted = self._first_time(self.shared.holders[student]) or self._first_time(members)
        else:
            submitted = self._first_time([student])
        submitted = submitted or self._timestamps(student, self.hand_ins[student])
        enrolled = self.roster.get(student)
        if not (enrolled and (enrolled.due or enrolled.extended)):
            return Times(submitted)
        if len(self._dated) > 1:
            self.notes[student].append(
                "Has a deadline of their own in the roster, which is not applied, as several "
                "assignments are graded here. Use -k, or `extend`."
            )
            return Times(submitted)
        due = self._listed(enrolled, enrolled.due, date_alone=True)
        return Times(submitted, due, self._listed(enrolled, enrolled.extended, date_alone=True))

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        return members_of(self.shared.teams)

    def _first_time(self, students: list[str]) -> dict[str, str]:
        rows = [self.roster[student] for student in students if student in self.roster]
        times = list(filter(None, (self._listed(row, row.submitted) for row in rows)))
        return {"": min(times, key=datetime.fromisoformat)} if times else {}

    def _listed(self, row: Enrolled, text: str, date_alone: bool = False) -> str:
        """A time in the roster. Without a due date nothing depends on it, and it is not read."""
        if not (text and self._dated):
            return ""
        try:
            return read_time(text, zone_of(self.course), date_alone).isoformat()
        except UsageError as error:
            raise UsageError(f"{self.request.roster}, row {row.row}: {error}") from error

    def _timestamps(self, student: str, hand_in: HandIn) -> dict[str, str]:
        try:
            stamps = hand_in.timestamps(self.course)
        except OSError:
            return {}  # the hand-in's own result will say that it cannot be read
        times = {}
        for assignment, text in stamps.items():
            try:
                times[assignment] = read_time(text, timezone.utc).isoformat()
            except UsageError as error:
                self.notes[student].append(f"In timestamp.txt, {error}")
        return times


@contextmanager
def roll_of(store: Store, students: Collection[str]) -> Iterator[Roll]:
    """Where the last run found these students' hand-ins."""
    run = store.run()
    with ExitStack() as stack:
        yield Roll(run.request, run.course, store, stack, run, students, store.decisions())


@contextmanager
def hand_ins_of(store: Store, students: Collection[str]) -> Iterator[dict[str, HandIn]]:
    """These students' hand-ins, from where the last run read them."""
    with roll_of(store, students) as roll:
        if absent := set(students) - set(roll.hand_ins):
            gone = [source for source in roll.request.sources if not Path(source).exists()]
            cause = f": there is nothing at {gone[0]}" if gone else ""
            raise UsageError(f"There is no hand-in from {min(absent)}{cause}.")
        yield roll.hand_ins
