"""The commands that end a student's waiting, with the present mark or with none."""

from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from vqalab.errors import UsageError
from vqalab_staff.batch.opening import editing
from vqalab_staff.commands import By, Grades, Reason, Student
from vqalab_staff.commands.changing import changing
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.records import Decision
from vqalab_staff.grades.store import Store
from vqalab_staff.grades.waits import Cause
from vqalab_staff.people.names import find_student
from vqalab_staff.reports import terminal
from vqalab_staff.reports.publish import publish


def accept(
    folder: Grades,
    students: Annotated[
        list[str] | None,
        Argument(
            metavar="[STUDENT]...",
            help="An id, or words of the name in quotes.",
            show_default="all who wait for --cause",
        ),
    ] = None,
    cause: Annotated[
        Cause | None,
        Option(metavar="NAME", help="Only this cause, as `show` names it.", show_default="all"),
    ] = None,
    reason: Reason = "",
    by: By = None,
) -> None:
    """Keep a waiting student's present mark. Who handed in nothing gets 0.

    It lapses when the hand-in or a verdict changes.

    Example: vqalab-staff accept grades/a2 1042 --reason "The later upload is meant"

    Example: vqalab-staff accept grades/a2 --cause missing
    """
    if not (students or cause):
        raise UsageError("Name a STUDENT, or a --cause to take all who wait for it.")
    with Store(folder).locked() as store, editing(store) as book:
        named = [find_student(wanted, book.run.students) for wanted in students or ()]
        made = [
            decision
            for student in named or book.run.students
            for decision in _accepted(book, student, cause, reason, by)
        ]
        if not made:
            for student in named:
                terminal.standing(folder, book.marks(student))
            raise _nothing_to_accept(book, named, cause)
        overview = publish(book)
    with terminal.after_the_fact():
        terminal.decisions(made)
        terminal.warn(book.warnings)
        terminal.say()
        for student in named:
            terminal.standing(folder, book.marks(student))
        terminal.still_waiting(folder, overview)


def _accepted(
    book: Book, student: str, only: Cause | None, reason: str, by: str | None
) -> Iterator[Decision]:
    marks = book.marks(student)
    for cause in dict.fromkeys(wait.cause for wait in marks.waits):
        if cause.can_be_accepted and only in (None, cause):
            yield book.accept(marks, cause, reason, by)


def _nothing_to_accept(book: Book, named: list[str], cause: Cause | None) -> UsageError:
    waits = (wait for student in named or book.run.students for wait in book.marks(student).waits)
    if any(cause in (None, wait.cause) for wait in waits):
        return UsageError("There is no mark to keep yet. `show` has the command that gives one.")
    who = "None of these" if named else "Nobody"
    return UsageError(f"{who} is waiting{f' for {cause.value}' if cause else ''}.")


def excuse(folder: Grades, student: Student, reason: Reason = "", by: By = None) -> None:
    """Give a student no mark here: one who is excused, has left, or is marked elsewhere.

    They wait for nothing, their cell in the gradebook stays as it is, and they get no report.

    Example: vqalab-staff excuse grades/a2 1042 --reason "Oral exam instead"
    """
    with changing(folder, student, by) as matter:
        if matter.book.marks(matter.student).is_excused:
            raise UsageError(f"{matter.student} is excused already.")
        matter.decide("excuse", "", True, reason)
