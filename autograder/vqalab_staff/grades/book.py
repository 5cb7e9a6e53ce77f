"""The marks of one grades folder, as every command sees them. Opening it writes nothing."""

import getpass
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from vqalab.errors import UsageError
from vqalab_staff.grades import history
from vqalab_staff.grades.marks import Marks, work_out
from vqalab_staff.grades.records import ALL, Decision, Kind, Record, Run
from vqalab_staff.grades.store import Damaged, Store
from vqalab_staff.grades.waiting import Surroundings, token_of, waits_of
from vqalab_staff.grades.waits import ABSENT, Cause
from vqalab_staff.intake.versions import Choice
from vqalab_staff.people import times


class Book:
    """Decisions stay in memory until `save`."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run = store, run
        self.surroundings = Surroundings()
        self.warnings: list[str] = []  # about the folder as a whole; no mark depends on them
        self.decisions: list[Decision] = []
        self._by_student: dict[str, list[int]] = defaultdict(list)  # places in `decisions`
        decisions, self.seen = store.ledger()  # what had been entered in formgrader
        for decision in decisions:
            self._add(decision)
        self._saved = len(decisions)

    @classmethod
    def open(cls, store: Store) -> "Book":
        book = cls(store, store.run())
        book.require_decisions()
        return book

    @property
    def unsaved(self) -> list[Decision]:
        return self.decisions[self._saved :]

    @property
    def last_saved(self) -> int:
        """The number of the latest decision that is on disk."""
        return self.decisions[self._saved - 1].number if self._saved else 0

    @property
    def _decided(self) -> int:
        return len(self.decisions) + sum(decision.undone for decision in self.decisions)

    def require_decisions(self) -> None:
        """Refuse to go on from a decisions.json that is gone, or older than the marks."""
        file = self.store.decisions_file
        if self.run.decided is not None:
            is_lost = self._decided < self.run.decided
        else:  # an older folder has no count, but its history shows what decisions did
            is_lost = not file.exists() and self.run.finished and self._differs_from_history()
        if is_lost:
            raise Damaged(
                f"{file} is {'older than the marks' if file.exists() else 'missing'}, so "
                "decisions would be lost. Restore it from a copy. To go on without them, run "
                f"`vqalab-staff regrade {self.store.folder} --yes`."
            )

    def _differs_from_history(self) -> bool:
        for student, state in history.last_state(self.store.folder).items():
            record = self.store.record(student)
            if record.settings and history.state_of(work_out(record, self.run, [])) != state:
                return True
        return False

    def record(self, student: str) -> Record:
        record = self.store.record(student)
        has_result = (self.store.student_folder(student) / "result.json").exists()
        if not record.settings and (self.run.finished or has_result):
            file = self.store.record_file(student)
            raise Damaged(
                f"{file if file.parent.exists() else file.parent} is missing or damaged; a copy "
                "may have left it out. Nothing was changed. Restore it, or rebuild it from the "
                f"hand-ins with `vqalab-staff regrade {self.store.folder}`."
            )
        record.name = record.name or self.run.students.get(student, "")
        return record

    def about(self, student: str) -> list[Decision]:
        """The student's own decisions, and those that their group shares."""
        team = self.run.team_of(student)
        places = sorted(place for member in team for place in self._by_student.get(member, []))
        decisions = (self.decisions[place] for place in places)
        return [d for d in decisions if d.student == student or d.is_shared]

    def standing(self, student: str) -> list[Decision]:
        """The last on a matter counts, so those for one member alone come after the group's."""
        standing = [decision for decision in self.about(student) if not decision.undone]
        return sorted(standing, key=lambda d: d.shared is False and student in self.run.teams)

    def choices(self, student: str) -> list[Choice]:
        return [Choice(d.subject, d.value) for d in self.standing(student) if d.kind == "choose"]

    def marks(self, student: str) -> Marks:
        return self.marks_from(self.record(student))

    def marks_from(self, record: Record) -> Marks:
        return self._marks(record, self.standing(record.student))

    def team_marks(self, student: str) -> Marks:
        """The marks of the student's hand-in, without what was decided for a member alone."""
        if student not in self.run.teams:
            return self.marks(student)
        return self._marks(self.record(student), [d for d in self.standing(student) if d.is_shared])

    def _marks(self, record: Record, decisions: list[Decision]) -> Marks:
        if record.student in self.seen:  # formgrader's marks have become decisions
            record = replace(record, open_problems={})
        marks = work_out(record, self.run, decisions)
        marks.waits = waits_of(marks, self.run, self.surroundings)
        return marks

    def state(self, students: Iterable[str]) -> history.State:
        return {student: history.state_of(self.marks(student)) for student in students}

    def secret_rubrics(self) -> dict[str, datetime]:
        """The open problems that somebody may still hand in on time, and until when."""
        if not any(decision.criteria for decision in self.decisions):
            return {}  # no report would show a rubric
        course, now = self.run.course, times.now()
        grace = timedelta(minutes=course.late.grace_minutes)
        ends = {a.name: a.due + grace for a in course.assignments if a.due}
        for student in self.run.students if ends else ():
            marks = self.marks_from(self.store.record(student))
            if marks.is_excused:
                continue
            is_expected = marks.status == "missing" and not marks.is_scored
            slack = timedelta(days=marks.slip_days_left or 0) if is_expected else timedelta()
            for name, timing in marks.timings.items():
                ends[name] = max(ends[name], timing.due + grace + slack)
        return {
            problem: ends[assignment.name]
            for assignment in course.assignments
            for problem in assignment.open_problems
            if ends.get(assignment.name, now) > now
        }

    def decide(
        self,
        kind: Kind,
        student: str,
        subject: str,
        value: Any,
        reason: str = "",
        by: str | None = None,
        **more: Any,
    ) -> Decision:
        number = self.decisions[-1].number + 1 if self.decisions else 1
        now = times.show_time(times.now())
        self._add(Decision(number, now, kind, student, subject, value, reason, by=_who(by), **more))
        return self.decisions[-1]

    def mark(
        self,
        record: Record,
        name: str,
        points: float | None,
        reason: str = "",
        by: str | None = None,
        **more: Any,
    ) -> Decision:
        """A mark by hand notes what it was given for, so that the student waits if that changes."""
        has_verdict = name in self.run.course.points and record.status == "graded"
        worth = {ALL: sum(self.run.worth.values())} | self.run.worth
        circumstances = {
            "automatic": record.kept[name].verdict.score if has_verdict else None,
            "out_of": worth[name],
            "answer": record.answer_to(name),
        }
        return self.decide("mark", record.student, name, points, reason, by, **circumstances | more)

    def accept(self, marks: Marks, cause: Cause, reason: str, by: str | None) -> Decision:
        """Let the present mark stand against one cause of waiting."""
        if cause in ABSENT:
            return self.mark(marks.record, ALL, 0.0, "Nothing was handed in.", by)
        tokens = [token_of(wait, marks) for wait in marks.waits if wait.cause == cause]
        return self.decide("accept", marks.record.student, cause.value, tokens, reason, by)

    def undo(self, decision: Decision, by: str | None = None) -> Decision:
        undone = replace(decision, undone=True, undone_by=_who(by))
        self.decisions[self.decisions.index(decision)] = undone
        return undone

    def _add(self, decision: Decision) -> None:
        self._by_student[decision.student].append(len(self.decisions))
        self.decisions.append(decision)

    def save(self) -> None:
        if self.decisions or self.seen:
            self.store.save_ledger(self.decisions, self.seen)
        self._saved = len(self.decisions)
        self.run = replace(self.run, decided=self._decided)
        self.store.save_run(self.run)


def _who(named: str | None) -> str:
    """The name that was given, else $VQALAB_TA, else the login."""
    if name := (named or os.environ.get("VQALAB_TA", "")).strip():
        return name
    with suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        return getpass.getuser()
    raise UsageError("This login has no name. Say who decides with --by, or $VQALAB_TA.")
