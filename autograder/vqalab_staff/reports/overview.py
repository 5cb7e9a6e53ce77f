"""The class at a glance. It keeps a few numbers a student, however long their feedback is."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from vqalab.engine.facade import Course, Verdict
from vqalab_staff.grades import history
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.marks import Marks, has_failed
from vqalab_staff.grades.records import Decision
from vqalab_staff.grades.term import unsettled
from vqalab_staff.reports.leaderboard import Leaderboard
from vqalab_staff.reports.phrases import deadline, mistake_in, what_was_decided
from vqalab_staff.words import counted, some

_LONGEST_NOTE = 1000  # characters
_LONGEST_HEADLINE = 300


class Confinement(NamedTuple):
    sandboxed: bool
    means: tuple[str, ...]


@dataclass(frozen=True)
class Part:
    """One student's mark for an exercise, gate or open problem."""

    score: float | None
    outcome: str = ""
    remark: str = ""


@dataclass(frozen=True)
class Row:
    who: str
    page: str | None  # the folder with the student's own report
    status: str
    score: float | None
    total: float | None
    open_total: float | None
    concerns: list[str]
    student: str = ""
    name: str = ""
    group: str = ""
    adjustment: float = 0
    days_late: int = 0
    penalty: float = 0
    slip_days_left: int | None = None
    parts: dict[str, Part] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # lateness, and the decisions with their reasons
    tags: list[str] = field(default_factory=list)  # what the class report's filters choose by


def _row(marks: Marks, page: str) -> Row:
    return Row(
        who=marks.who,
        page=page if marks.result else None,
        status=marks.status,
        score=marks.score,
        total=marks.total,
        open_total=marks.open_total,
        concerns=marks.concerns,
        student=marks.record.student,
        name=marks.record.name,
        group=marks.record.group,
        adjustment=marks.adjustment,
        days_late=sum(timing.days for timing in marks.timings.values()),
        penalty=marks.late_penalty,
        slip_days_left=None if marks.awaits_term else marks.slip_days_left,
        parts=_parts(marks),
        notes=_notes(marks),
        tags=[marks.status, *(flag for flag, holds in _FLAGS.items() if holds(marks))],
    )


def _parts(marks: Marks) -> dict[str, Part]:
    parts = {}
    for verdict in marks.verdicts:
        is_mistaken = has_failed(verdict) and verdict.name not in marks.by_hand
        remark = mistake_in(verdict) if is_mistaken else marks.label(verdict)
        parts[verdict.name] = Part(marks.scores.get(verdict.name), marks.outcome(verdict), remark)
    for problem in marks.open_problems:
        decision = marks.by_hand.get(problem.name)
        parts[problem.name] = Part(problem.score, remark=_told(decision) if decision else "")
    return parts


def _notes(marks: Marks) -> list[str]:
    """Marks of open problems would bury the rest, so they are told at the mark itself."""
    unusual = {name: t for name, t in marks.timings.items() if t.days or t.is_extended}
    return [*itertools.starmap(deadline, unusual.items()), *map(_told, _rulings(marks))]


def _rulings(marks: Marks) -> list[Decision]:
    problems = {problem.name for problem in marks.open_problems}
    return [decision for decision in marks.decisions if decision.subject not in problems]


def _told(decision: Decision) -> str:
    by = f" by {decision.by}" if decision.by else ""
    told = f"Decision {decision.number}{by}: {what_was_decided(decision)}. {decision.remark}"
    return told.strip()[:_LONGEST_NOTE]


_FLAGS: dict[str, Callable[[Marks], object]] = {
    "needs a look": lambda marks: marks.concerns,
    "awaits a mark": lambda marks: marks.unmarked,
    "late": lambda marks: marks.is_late,
    "extended": lambda marks: any(timing.is_extended for timing in marks.timings.values()),
    "has a decision": _rulings,
}


@dataclass
class Overview:
    FLAGS: ClassVar = tuple(_FLAGS)

    course: Course
    rows: list[Row] = field(default_factory=list)
    outcomes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    unmarked: int = 0  # answers to open problems
    to_mark: list[str] = field(default_factory=list)  # who wrote those
    warnings: list[str] = field(default_factory=list)  # about the class as a whole
    tags: Counter[str] = field(default_factory=Counter)  # how many rows have each
    leaderboards: dict[str, Leaderboard] = field(default_factory=lambda: defaultdict(Leaderboard))
    state: history.State = field(default_factory=dict)
    _confinements: set[Confinement] = field(default_factory=set)
    _has_times: bool = False
    _lacks_times: bool = False
    _untimed: list[str] = field(default_factory=list)
    _settings: Counter[str] = field(default_factory=Counter)
    _makers: dict[tuple[str, str], list[Row]] = field(default_factory=lambda: defaultdict(list))
    _headlines: dict[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def of(cls, book: Book) -> "Overview":
        """For a command that only reads, and so may find the folder's files behind the marks."""
        overview = cls(book.run.course)
        for student in book.run.students:
            overview.add(book.marks(student), book.store.student_folder(student).name)
        overview.conclude(book)
        published = history.last_state(book.store.folder)
        if not book.run.finished:
            overview.warnings.append("The last run did not finish. `regrade` resumes it.")
        elif book.unsaved or (published and published != overview.state):
            overview.warnings.append(
                f"grades.csv and the pages in {book.store.folder} are behind these marks. "
                f"`vqalab-staff regrade {book.store.folder}` brings them up to date."
            )
        return overview

    def conclude(self, book: Book) -> None:
        """Once everyone is added: find what is amiss with the class as a whole."""
        if self._lacks_times and not self._has_times:
            self.warnings.append(
                "There is a due date, but no time of hand-in was read, so nothing is deducted "
                "unless you use `handed-in`. Give the roster a column headed 'Submitted'."
            )
        elif self._untimed:
            self.warnings.append(
                f"No time of hand-in, and so no penalty, for {some(self._untimed)}."
            )
        if earlier := self._settings.total() - self._settings[book.run.settings]:
            self.warnings.append(
                f"The marks of {counted(earlier, 'student')} come from earlier checks. "
                "They stand until you `regrade` the class."
            )
        if cause := unsettled(book.run):
            self.warnings.append(cause)
        for copy in book.store.folder.glob("decisions?*.json"):
            self.warnings.append(f"{copy.name} is not read, and may hold another TA's decisions.")
        if book.formgrader:
            self.warnings += book.formgrader.warnings

    def add(self, marks: Marks, page: str) -> None:
        row = _row(marks, page)
        self.rows.append(row)
        self.state[marks.record.student] = history.state_of(marks)
        self.unmarked += len(marks.unmarked)
        if marks.unmarked:
            self.to_mark.append(marks.who)
        if marks.status == "graded":
            self._settings[marks.record.settings] += 1
        if marks.timings:
            is_timed = marks.record.submitted or any(t.submitted for t in marks.timings.values())
            self._has_times |= bool(is_timed)
            # Canvas says who was late, so the others need no time.
            if not is_timed and (marks.record.origin != "canvas" or marks.record.late):
                self._untimed.append(marks.who)
            self._lacks_times |= not is_timed
        for verdict in marks.verdicts:
            self._count(row, verdict)
            kept = marks.record.kept[verdict.name]
            self._confinements.add(Confinement(kept.sandboxed, tuple(kept.confinement)))
            if verdict.name in self.course.projects:
                self.leaderboards[verdict.name].add(row, verdict)
        self.tags.update(row.tags)

    def _count(self, row: Row, verdict: Verdict) -> None:
        name, outcome = verdict.name, row.parts[verdict.name].outcome
        self.outcomes[name][outcome] += 1
        row.tags.append(f"{name}:{outcome}")
        if outcome == "passed":
            return
        row.tags.append(f"{name}:not_passed")
        if name in self.course.gates or not has_failed(verdict):
            return  # a gate fails for a mistake that is already counted
        mistake = mistake_in(verdict)
        row.tags.append(f"{name}:mistake:{mistake}")
        self._makers[name, mistake].append(row)
        self._headlines.setdefault((name, mistake), verdict.headline[:_LONGEST_HEADLINE])

    @property
    def weakest_confinement(self) -> Confinement:
        confinements = self._confinements or {Confinement(True, ())}
        return min(confinements, key=lambda each: (each.sandboxed, len(each.means), each.means))

    @property
    def max_score(self) -> float:
        return sum(self.course.points.values())

    @property
    def totals(self) -> list[float]:
        return [row.total for row in self.rows if row.total is not None]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.totals)

    @property
    def median(self) -> float:
        return statistics.median(self.totals)

    @property
    def statuses(self) -> dict[str, int]:
        return dict(Counter(sorted(row.status for row in self.rows)))

    @property
    def to_look_at(self) -> list[Row]:
        """Those without a mark come first."""
        return sorted((r for r in self.rows if r.concerns), key=lambda r: r.total is not None)

    @property
    def histogram(self) -> list[int]:
        """How many totals lie in each tenth of the points. Full marks count in the last."""
        tenths = [min(9, int(10 * total / (self.max_score or 1))) for total in self.totals]
        return [tenths.count(tenth) for tenth in range(10)]

    @property
    def mistakes(self) -> list[tuple[str, str, str, list[Row]]]:
        """(exercise, mistake, one student's message, who made it), the commonest first."""
        keys = sorted(self._makers, key=lambda key: -len(self._makers[key]))
        return [(*key, self._headlines[key], self._makers[key]) for key in keys]

    @property
    def untouched(self) -> list[str]:
        """The assignments that nobody started, if there are others: a sign of a forgotten -k."""
        names = [
            assignment.name
            for assignment in self.course.assignments
            if (written := self.course.written_in(assignment))
            and all(set(self.outcomes[name]) == {"not_started"} for name in written)
        ]
        return names if len(names) < len(self.course.assignments) else []
