"""One run of `grade`: find what has no standing verdict, have it judged, store each as it comes."""

from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import datetime

from vqalab.errors import UsageError
from vqalab.kit.stale import stale_notes
from vqalab_staff.batch.cluster import grade_on_cluster
from vqalab_staff.batch.digests import Digests
from vqalab_staff.batch.jobs import Outcome, Setup, Task, default_jobs, grade_here
from vqalab_staff.batch.plan import RunPlan, key_of
from vqalab_staff.batch.roll import hand_ins_of as hand_ins_of
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.records import Decision, Kept, Record, Request
from vqalab_staff.grades.store import Store
from vqalab_staff.intake.excerpts import excerpts, files_of
from vqalab_staff.intake.hand_ins import HandIn
from vqalab_staff.intake.tree import Refused
from vqalab_staff.intake.versions import Work, read_work
from vqalab_staff.release.stamping import current_terms
from vqalab_staff.reports.publish import write_report
from vqalab_staff.words import some


@dataclass
class Tally:
    """What a run did."""

    judged: int = 0  # verdicts
    reused: int = 0
    faults: int = 0  # students
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Waiting:
    """A student whose verdicts are being made."""

    record: Record
    keys: dict[str, str]  # that those verdicts will have
    files: dict[str, bytes]


class Batch:
    """Made before anything is written, so that bad input leaves the grades as they were.

    With a `book`, the run is part of a decision, and that command saves the book.
    """

    def __init__(
        self,
        request: Request,
        store: Store,
        stack: ExitStack,
        only: Collection[str] = (),
        force: bool = False,
        book: Book | None = None,
    ) -> None:
        self.request, self.store = request, store
        self.force = force  # whether to judge again where a verdict stands
        self.plan = plan = RunPlan(request, store, stack, only, book.decisions if book else None)
        self.course, self.checks, self.run = plan.course, plan.checks, plan.run
        self.names, self.roster, self.only = plan.roll.names, plan.roll.roster, plan.only
        self.hand_ins = plan.roll.hand_ins
        self.times = {student: times.submitted for student, times in plan.times.items()}
        self.book = book or Book(store, plan.before or plan.run)
        self.tally = Tally(remarks=plan.remarks)
        self.reported: set[str] = set()  # the students whose reports are up to date
        self._is_decision = book is not None
        self._terms = current_terms(self.course)
        self._digests = Digests(self.course)
        self._waiting: dict[str, _Waiting] = {}

    @property
    def decisions(self) -> dict[str, list[Decision]]:
        """Those that stand, by student."""
        return self.store.standing_decisions()

    def grade(
        self,
        jobs: int | None,
        scheduler: str | None,
        advance: Callable[[int, int], None],
        say: Callable[[str], None],
    ) -> Tally:
        """Grade the class, or the students that were named. `advance` hears (done, total)."""
        run = self.run
        chosen = self.only or list(run.students)
        others = self._others_awaited()
        run.awaited = sorted({*others, *chosen})
        self._begin()
        self._advance = lambda: advance(len(self.reported), len(chosen))
        self._advance()

        setup = Setup(self.course, self.request.seed, self.request.require_sandbox)
        # One member of a group is judged. The others follow, and find the verdicts standing.
        leaders = [student for student in chosen if run.leader_of(student) == student]
        followers = [student for student in chosen if run.leader_of(student) != student]
        for students in filter(None, (leaders, followers)):
            tasks = filter(None, map(self._take_in, students))
            outcomes = (
                grade_on_cluster(setup, tasks, scheduler, say)
                if scheduler
                else grade_here(setup, tasks, jobs or default_jobs(self.course))
            )
            with closing(outcomes):  # type: ignore[type-var]
                for outcome in outcomes:
                    self._take_back(outcome)
        self.book.run = self.run = replace(self.book.run, finished=not others, awaited=others)
        if not self._is_decision:
            self.store.save_run(self.book.run)
        if self.request.nbgrader:
            self.book.read_formgrader()  # the gradebook now has these hand-ins
            self.reported.clear()  # and may have marks for them
        return self.tally

    def _others_awaited(self) -> list[str]:
        """The students of runs that were cut short, but for those whom this one grades."""
        before, only = self.plan.before, self.plan.only
        if not (only and before) or before.finished:
            return []
        return sorted(set(before.awaited or before.students) - set(only))

    def _begin(self) -> None:
        """Note the run as unfinished."""
        plan, book = self.plan, self.book
        for student in plan.others:
            book.record(student)  # if theirs is lost, stop before anything is written
        if plan.before:
            if not self._is_decision:
                book.read_formgrader()  # its marks were given for the answers as they were
            self._withdraw(sorted(plan.before.students.keys() - plan.run.students.keys()))
        book.run = plan.run
        if not self._is_decision:
            book.save()

    def _withdraw(self, gone: list[str]) -> None:
        for student in gone:
            self.store.withdraw(student)
        if gone:
            self.tally.remarks.append(
                f"In the last run but not in this one, and so left out: {some(gone)}. "
                "Their verdicts and decisions are kept."
            )

    def _take_in(self, student: str) -> Task | None:
        """Read a hand-in. If nothing in it needs a verdict, finish the student at once."""
        earlier = self.store.record(student)
        record, hand_in = self._new_record(earlier), self.hand_ins.get(student)
        if not hand_in:
            if earlier.status == "graded":
                self.tally.remarks.append(f"{student} had a mark, but now has no hand-in.")
            self._finish(replace(record, status="missing"), {})
            return None
        self._note_hand_in(record, hand_in)
        try:
            work = read_work(hand_in, self.course, self.book.standing(student))
            self._note_commits(record, hand_in, work)
        except Refused as cause:
            self._finish(replace(record, status="unreadable", notes=[str(cause)]), {})
            return None
        record.status, record.files, record.notes = "graded", work.graded_files, work.notes
        record.code = {name: excerpts(work.submission, name) for name in self.course.written}
        self._digests.note(record, work, earlier)

        keys, standing = {}, {}
        for name, check in self.checks.items():
            key = key_of(check, work.submission.fingerprint(name))
            if self._stands(record, name, key):
                standing[name] = record.kept[name].verdict
            else:
                keys[name] = key
        self.tally.reused += len(standing)
        if not keys:
            self._finish(record, work.files)
            return None
        self._waiting[student] = _Waiting(record, keys, work.files)
        return Task(student, work.submission, list(keys), standing)

    def _new_record(self, earlier: Record) -> Record:
        """With what outlasts a run, and what the roster says."""
        student, run = earlier.student, self.run
        kept, leader = earlier.kept, run.leader_of(student)
        if leader != student:
            kept = kept | self.store.record(leader).kept
        return Record(
            student,
            self.names[student],
            settings=run.settings,
            group=self.roster[student].group if student in self.roster else "",
            staff_notes=self.plan.roll.notes[student],
            kept=kept,
            open_problems=earlier.open_problems,
            first_answers=earlier.first_answers,
        )

    def _note_hand_in(self, record: Record, hand_in: HandIn) -> None:
        record.origin, record.name_in_download = hand_in.origin, hand_in.name
        record.holder, record.uploads, record.late = hand_in.holder, hand_in.uploads, hand_in.late
        record.commit = hand_in.commit.hash if hand_in.commit else ""
        record.until = hand_in.until.isoformat() if hand_in.until else ""
        times = self.plan.times[record.student]
        record.submitted = self.times[record.student]
        record.due, record.extended = times.due, times.extended

    def _note_commits(self, record: Record, hand_in: HandIn, work: Work) -> None:
        """A repository serves the whole term, so only an assignment's own files give its time."""
        if not hand_in.commit:
            return
        files = {a.name: files_of(work, a) for a in self.course.assignments if a.due}
        changes = hand_in.commit.last_changes(set().union(*files.values()))
        record.submitted = record.submitted or {
            name: max(changes[path] for path in paths or [""]).isoformat()
            for name, paths in files.items()
        }
        if hand_in.commit.superseded(work.graded_files):
            self.tally.remarks.append(f"{record.student} changed their answers after --as-of.")

    def _stands(self, record: Record, name: str, key: str) -> bool:
        kept = record.kept.get(name)
        is_forced = self.force and self.run.leader_of(record.student) == record.student
        if not kept or kept.key != key or is_forced:
            return False
        return kept.sandboxed or not self.request.require_sandbox

    def _take_back(self, outcome: Outcome) -> None:
        waiting = self._waiting.pop(outcome.student)
        record = waiting.record
        for verdict in outcome.verdicts:
            key = waiting.keys[verdict.name]
            record.kept[verdict.name] = Kept(key, verdict, outcome.confinement, outcome.sandboxed)
        self.tally.judged += len(outcome.verdicts)
        if outcome.fault:
            self.tally.faults += 1
            record.status = "ungraded"
            record.staff_notes.append(f"The grader failed, not the student ({outcome.fault}).")
        self._finish(record, waiting.files)
        if not self._is_decision:
            self.store.keep()  # verdicts cost time, so a run that is cut short resumes from here

    def _finish(self, record: Record, files: dict[str, bytes]) -> None:
        """Every student ends here, with their verdicts known and their files at hand."""
        verdicts = [record.kept[name].verdict for name in self.checks if name in record.kept]
        record.notes += stale_notes(files, verdicts, self._terms)
        self._tell_nbgrader(record, files)
        self.store.save_record(record)
        write_report(self.store, self.book.run, self.book.marks_from(record))
        self.reported.add(record.student)
        self._advance()

    def _tell_nbgrader(self, record: Record, files: dict[str, bytes]) -> None:
        root = self.plan.nbgrader
        if root and (result := record.result(self.course)):
            from vqalab_staff.nbgrader.filing import write_marks

            submitted = min(map(datetime.fromisoformat, record.submitted.values()), default=None)
            try:
                write_marks(self.course, root, result, files, submitted, lateness=False)
            except UsageError as error:
                record.staff_notes.append(f"Not in nbgrader's gradebook: {error}")
