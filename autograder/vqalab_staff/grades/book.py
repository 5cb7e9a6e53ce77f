"""The marks of one grades folder, as every command sees them.

`Book.open` reads, and never writes. `editing` is the way to change a folder: wholly or not at all.
"""

import getpass
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from vqalab.errors import UsageError
from vqalab_staff.grades import history
from vqalab_staff.grades.marks import Marks, work_out
from vqalab_staff.grades.records import Decision, Kind, Record, Run
from vqalab_staff.grades.store import Damaged, Store
from vqalab_staff.people.times import show_time

if TYPE_CHECKING:
    from vqalab_staff.nbgrader.formgrader import Formgrader


class Book:
    """Decisions stay in memory until `save`."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run = store, run
        self.decisions: list[Decision] = []
        self._by_student: dict[str, list[int]] = defaultdict(list)  # places in `decisions`
        decisions, self.agreed = store.ledger()  # what nbgrader's gradebook held when last seen
        for decision in decisions:
            self._add(decision)
        self._saved = len(decisions)
        self.formgrader: Formgrader | None = None
        self.ending = ExitStack()  # what must succeed last, for a change to stand

    @classmethod
    def open(cls, store: Store) -> "Book":
        """The folder's marks, with what was changed in formgrader since they were saved."""
        book = cls(store, store.run())
        book.require_decisions()
        book.read_formgrader()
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

    def read_formgrader(self) -> None:
        if self.run.request.nbgrader:
            from vqalab_staff.nbgrader.formgrader import Formgrader  # nbgrader is slow to import

            self.formgrader = Formgrader(self)
            self.formgrader.take_in()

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

    def team_marks(self, student: str) -> Marks:
        """The marks of the student's hand-in, without what was decided for a member alone."""
        if student not in self.run.teams:
            return self.marks(student)
        return self._marks(self.record(student), [d for d in self.standing(student) if d.is_shared])

    def marks(self, student: str) -> Marks:
        return self.marks_from(self.record(student))

    def state(self, students: Iterable[str]) -> history.State:
        return {student: history.state_of(self.marks(student)) for student in students}

    def marks_from(self, record: Record) -> Marks:
        return self._marks(record, self.standing(record.student))

    def _marks(self, record: Record, decisions: list[Decision]) -> Marks:
        if record.student in self.agreed:  # formgrader's marks have become decisions
            record = replace(record, open_problems={})
        marks = work_out(record, self.run, decisions)
        if self.formgrader:
            marks.concerns += self.formgrader.concerns.get(record.student, [])
        return marks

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
        now = show_time(datetime.now(timezone.utc))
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
        """A mark by hand notes what it was given for, so that it is listed if that changes."""
        is_automatic = name in self.run.course.points
        circumstances = {
            "automatic": record.kept[name].verdict.score if is_automatic else None,
            "out_of": self.run.worth[name],
            "answer": record.answers.get(name),
        }
        return self.decide("mark", record.student, name, points, reason, by, **circumstances | more)

    def undo(self, decision: Decision, by: str | None = None) -> Decision:
        undone = replace(decision, undone=True, undone_by=_who(by))
        self.decisions[self.decisions.index(decision)] = undone
        return undone

    def _add(self, decision: Decision) -> None:
        self._by_student[decision.student].append(len(self.decisions))
        self.decisions.append(decision)

    def save(self) -> None:
        if self.decisions or self.agreed:
            self.store.save_decisions(self.decisions, self.agreed)
        self._saved = len(self.decisions)
        self.run = replace(self.run, decided=self._decided)
        self.store.save_run(self.run)

    def commit(self, state: history.State) -> None:
        """Within `editing`: let these marks stand, in the history and in nbgrader's gradebook.

        The decisions are saved last, so a command that is killed earlier has recorded none.
        """
        if self.run.finished:
            history.remember(self.store, state)
        if self.formgrader:
            self.ending.enter_context(self.formgrader.told())
        self.save()


@contextmanager
def editing(store: Store, book: Book | None = None) -> Iterator[Book]:
    """If the block raises, the folder and nbgrader's gradebook are as they were. Hold the lock."""
    book = book or Book.open(store)
    try:
        with store.whole(), book.ending:
            yield book
    except OSError as error:
        raise UsageError(f"No decision was recorded, as a write failed: {error}") from error


def _who(named: str | None) -> str:
    """The name that was given, else $VQALAB_TA, else the login."""
    if name := (named or os.environ.get("VQALAB_TA", "")).strip():
        return name
    with suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        return getpass.getuser()
    raise UsageError("This login has no name. Say who decides with --by, or $VQALAB_TA.")
