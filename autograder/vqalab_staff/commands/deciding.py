"""Commands that record what a person decided. Each takes effect at once, and survives regrades."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from vqalab.engine.facade import did_you_mean
from vqalab.errors import GraderFault, UsageError
from vqalab_staff.batch.roll import roll_of
from vqalab_staff.batch.run import Batch
from vqalab_staff.commands import By, Grades, Student
from vqalab_staff.grades import history
from vqalab_staff.grades.book import Book, editing
from vqalab_staff.grades.records import Decision, Kind, Run
from vqalab_staff.grades.store import Store, find_student
from vqalab_staff.intake.versions import digest, read_contents, rivals
from vqalab_staff.people.roster import with_partners
from vqalab_staff.people.times import read_time, show_time
from vqalab_staff.reports import terminal
from vqalab_staff.reports.publish import publish

_LARGEST = 1e4  # points or days

Reason = Annotated[
    str, Option(help="Why. It is kept with the grades; the student does not see it.")
]
Which = Annotated[
    str | None, Option("-k", metavar="NAME", help="One assignment.", show_default="all in DIR")
]
Alone = Annotated[bool, Option("--alone", help="For this student, and not for their group.")]


class _Case:
    """One student of a grades folder that is being changed."""

    def __init__(self, book: Book, student: str, by: str | None) -> None:
        self.book, self.student, self.by = book, student, by
        self.record = book.record(student)
        partners = with_partners([student], book.run.roster) & book.run.students.keys()
        self.group = sorted({*book.run.team_of(student), *partners})
        self.decided: list[Decision] = []
        self.warnings: list[str] = []

    def state(self) -> history.State:
        return self.book.state(self.group)

    def concerns(self) -> list[str]:
        return self.book.marks(self.student).concerns

    def slip_days(self) -> list[int | None]:
        return [self.book.marks(student).slip_days_left for student in self.group]

    def shared(self, alone: bool) -> bool | None:
        return False if alone and self.student in self.book.run.teams else None

    def need_score(self) -> None:
        status = self.book.marks(self.student).status
        if status != "graded":
            raise UsageError(f"{self.student} is {status}, and so has no marks to change.")

    def decide(self, kind: Kind, subject: str, value: Any, reason: str, **more: Any) -> None:
        if isinstance(value, float) and not (math.isfinite(value) and abs(value) <= _LARGEST):
            raise UsageError(f"{value} is not a sensible number here.")
        decision = self.book.decide(kind, self.student, subject, value, reason, self.by, **more)
        self.decided.append(decision)

    def regrade(self) -> None:
        book = self.book
        with ExitStack() as stack, terminal.progress() as advance:
            batch = Batch(book.run.request, book.store, stack, [self.student], book=book)
            if self.student not in {*batch.hand_ins, *batch.plan.roll.shared.rivals}:
                raise UsageError(f"The hand-in of {self.student} is no longer where it was.")
            if batch.grade(1, None, advance, terminal.say).faults:
                raise GraderFault(f"{self.student} could not be graded. Nothing was recorded.")


@contextmanager
def _changing(folder: Path, student: str | int, by: str | None) -> Iterator[_Case]:
    """After the block: save it all or nothing, and show what changed. A number is a decision's."""
    with Store(folder).locked() as store, editing(store) as book:
        if isinstance(student, int):
            case = _Case(book, _standing(book, student).student, by)
        else:
            case = _Case(book, find_student(student, book.run.students), by)
        before, slip_days, concerns = case.state(), case.slip_days(), case.concerns()
        yield case
        publish(store, book)
        case.warnings += [f"Needs a look: {new}" for new in case.concerns() if new not in concerns]
        if case.slip_days() != slip_days:
            case.warnings.append(
                "This changes the slip days that are left. If later assignments are graded, run "
                "`vqalab-staff term` again."
            )
    with terminal.after_the_fact():
        terminal.decisions(case.decided)
        terminal.warn(case.warnings + (book.formgrader.warnings if book.formgrader else []))
        terminal.say()
        terminal.differences(before, case.state())


def _standing(book: Book, number: int) -> Decision:
    wanted = next((d for d in book.decisions if d.number == number and not d.undone), None)
    if not wanted:
        raise UsageError(f"No standing decision has the number {number}. `show` lists them.")
    return wanted


def _time(text: str, case: _Case, due: datetime, date_alone: bool = False) -> tuple[datetime, bool]:
    """The time, and whether it was typed without a zone."""
    is_local = read_time(text, None, date_alone).tzinfo is None
    return read_time(text, case.book.run.course.zone or due.tzinfo, date_alone), is_local


def _with_due_date(run: Run, pattern: str | None) -> tuple[str, datetime]:
    """The subject of a decision about time, and the due date that gives the zone."""
    assignments = run.course.select(pattern).assignments
    if pattern and len(assignments) > 1:
        raise UsageError(f"'{pattern}' is in several assignments. Name one.")
    for assignment in assignments:
        if assignment.due:
            return assignment.name if pattern else "", assignment.due
    raise UsageError("There is no due date. Set `due` in course.toml, and run `regrade`.")


def extend(
    folder: Grades,
    student: Student,
    days: Annotated[float | None, Option(min=0, help="Days after the due date.")] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="A new due date, in the course's time zone.")
    ] = None,
    reason: Reason = "",
    pattern: Which = None,
    by: By = None,
    alone: Alone = False,
) -> None:
    """Give a student, or their group, a later due date. It replaces any earlier extension.

    Example: vqalab-staff extend grades/a2 1042 --days 2 --reason "Ill"
    """
    if (days is None) == (until is None):
        raise UsageError("Give either --days or --until.")
    with _changing(folder, student, by) as case:
        subject, due = _with_due_date(case.book.run, pattern)
        if until is None:
            case.decide("extend", subject, days, reason, shared=case.shared(alone))
            return
        end, is_local = _time(until, case, due, date_alone=True)
        if end < due:
            raise UsageError(f"{until} is before the due date, {show_time(due)}.")
        case.decide(
            "extend", subject, end.isoformat(), reason, is_local=is_local, shared=case.shared(alone)
        )


def handed_in(
    folder: Grades,
    student: Student,
    time: Annotated[str, Argument(metavar="TIME", help="When, in the course's time zone.")],
    reason: Reason = "",
    pattern: Which = None,
    by: By = None,
) -> None:
    """Say when a student handed in, so that the late policy can apply.

    Canvas's download marks late work, but gives no time. For many students at once, give the roster a column `Submitted`.

    Example: vqalab-staff handed-in grades/a2 1042 "2027-02-03 09:30"
    """  # noqa: E501
    with _changing(folder, student, by) as case:
        subject, due = _with_due_date(case.book.run, pattern)
        when, is_local = _time(time, case, due)
        content = case.record.content or None
        case.decide(
            "handed-in", subject, when.isoformat(), reason, is_local=is_local, answer=content
        )
        if when <= due and case.record.late:
            case.warnings.append(
                f"Canvas says late, but this is before the due date, {show_time(due)}. "
                "If that is a slip, give the time again."
            )


def adjust(
    folder: Grades,
    student: Student,
    points: Annotated[float, Option(help="Points to add; below 0, to take away.")],
    reason: Annotated[str, Option(help="Why. The student reads this.")],
    by: By = None,
    group: Annotated[bool, Option("--group", help="For the student's whole group.")] = False,
) -> None:
    """Add points to a student's total, or take some away.

    Example: vqalab-staff adjust grades/a2 1042 --points 1 --reason "Found a slip in the handout"
    """
    if not reason.strip():
        raise UsageError("An adjustment needs a --reason.")
    with _changing(folder, student, by) as case:
        case.need_score()
        if points < 0 and not case.book.run.course.points:
            raise UsageError("There are no automatic points to take from. Use `mark`.")
        if group and case.student not in case.book.run.teams:
            raise UsageError(f"{case.student} shares no hand-in with a group.")
        case.decide("adjust", "", points, reason, shared=group or None)


def mark(
    folder: Grades,
    student: Student,
    name: Annotated[str, Argument(metavar="NAME", help="An open problem, exercise or gate.")],
    points: Annotated[float, Argument(metavar="POINTS", help="Its mark.")],
    reason: Annotated[str, Option(help="Why. The student reads this.")] = "",
    by: By = None,
    alone: Alone = False,
    criteria: Annotated[
        str | None, Option(metavar="MARKS", help="A mark for each line of the rubric: 1,0.5,1.")
    ] = None,
) -> None:
    """Mark an open problem, or overrule the automatic mark of an exercise.

    In a group, every member gets the mark.

    Example: vqalab-staff mark grades/a2 1042 how_many_hops 3 --reason "One seed is too few"
    """
    with _changing(folder, student, by) as case:
        course = case.book.run.course
        most = course.open_problems | course.points
        if name not in most:
            raise UsageError(f"Nothing here is called '{name}'{did_you_mean(name, most)}")
        if not 0 <= points <= most[name]:
            raise UsageError(f"The mark for {name} must be from 0 to {most[name]:g}.")
        case.need_score()
        if name in course.points and not reason.strip():
            raise UsageError("To overrule an automatic mark, give a --reason.")
        by_rubric = _by_rubric(case, name, points, criteria) if criteria else None
        decision = case.book.mark(
            case.record, name, points, reason, by, shared=case.shared(alone), criteria=by_rubric
        )
        case.decided.append(decision)
        if not alone:
            case.warnings += _not_reached(case.book, decision)


def _not_reached(book: Book, decision: Decision) -> Iterator[str]:
    """A warning for each member whose own mark stands against the group's."""
    for member in book.run.team_of(decision.student):
        marks = (d for d in reversed(book.standing(member)) if d.kind == "mark")
        own = next(d for d in marks if d.subject == decision.subject)
        if own is not decision:
            yield f"{member} keeps the mark of decision {own.number}, made --alone."


def _by_rubric(case: _Case, name: str, points: float, typed: str) -> list[list[Any]]:
    if not (rubric := case.book.run.rubrics.get(name)):
        raise UsageError(f"{name} has no rubric.")
    try:
        given = list(zip(rubric, map(float, typed.split(",")), strict=True))
    except ValueError:
        given = []
    if not given or not all(0 <= mark <= criterion.points for criterion, mark in given):
        most = ",".join(f"{criterion.points:g}" for criterion in rubric)
        raise UsageError(f"--criteria needs {len(rubric)} marks, of at most {most}.")
    total = sum(mark for _, mark in given)
    if not math.isclose(total, points):
        raise UsageError(f"The criteria add up to {total:g}, not {points:g}.")
    return [[criterion.text, mark, criterion.points] for criterion, mark in given]


def choose(
    folder: Grades,
    student: Student,
    file: Annotated[
        str,
        Argument(
            metavar="FILE", help="The version to grade, or whose hand-in counts for the group."
        ),
    ],
    reason: Reason = "",
    by: By = None,
) -> None:
    """Choose between versions of a student's work, and grade that one.

    The other files that answer the same exercises are set aside.
    If a group has several hand-ins, name the one that counts in place of a file.

    Example: vqalab-staff choose grades/a2 1042 "a2 (1).ipynb"
    """
    with _changing(folder, student, by) as case:
        with roll_of(case.book.store, [case.student]) as roll:
            holders = roll.shared.rivals.get(case.student, [])
            hand_in = roll.hand_ins.get(case.student)
            files = read_contents(hand_in).files if hand_in and file not in holders else {}
        if file in holders:
            case.decide("hand-in", "", file, reason, answer=roll.shared.contents[case.student])
            case.regrade()
            return
        if not (hand_in or holders):
            raise UsageError(f"There is no hand-in from {case.student} where `grade` looked.")
        named = [file] if file in files else [path for path in files if path.endswith(f"/{file}")]
        if len(named) != 1:
            raise UsageError(
                f"'{file}' is not just one of these: {', '.join(named or [*holders, *files])}."
            )
        if not (others := rivals(named[0], files, case.book.run.course)):
            raise UsageError(f"No other file is a version of {named[0]}.")
        case.decide(
            "choose", named[0], {path: digest(files[path]) for path in sorted(others)}, reason
        )
        case.regrade()


def undo(
    folder: Grades,
    number: Annotated[int, Argument(metavar="NUMBER", help="The decision, as `show` lists it.")],
    by: By = None,
) -> None:
    """Take back a decision. The record of it stays.

    Example: vqalab-staff undo grades/a2 3
    """
    with _changing(folder, number, by) as case:
        undone = case.book.undo(_standing(case.book, number), by)
        case.decided.append(undone)
        if undone.kind in ("choose", "hand-in") and case.student in case.book.run.students:
            case.regrade()
