"""Commands that look at the grades, and change nothing."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vqalab.errors import UsageError
from vqalab_staff.batch.roll import hand_ins_of
from vqalab_staff.commands import Grades
from vqalab_staff.commands.returning import Part as Part
from vqalab_staff.commands.returning import export as export
from vqalab_staff.grades import history
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.store import Store, find_student
from vqalab_staff.grades.term import outdated
from vqalab_staff.intake.unpack import copy_out
from vqalab_staff.intake.versions import read_contents
from vqalab_staff.reports import terminal
from vqalab_staff.reports.overview import Overview


def show(
    folder: Grades,
    student: Annotated[
        str | None, Argument(help="An id, or words of the name.", show_default="the class")
    ] = None,
    unpack: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Also copy the student's scripts and notebooks here."),
    ] = None,
) -> None:
    """Explain one student's marks, or sum up the class, with the decisions that were made.

    Example: vqalab-staff show grades/a2 1042 --unpack build/look
    """
    store = Store(folder)
    book = Book.open(store)
    if student:
        student = find_student(student, book.run.students)
        decisions = book.about(student)
        terminal.student(book.marks(student))
    elif unpack:
        raise UsageError("--unpack needs a student.")
    else:
        terminal.summary(store, Overview.of(book))
        # Marks of open problems would bury the rest. `show STUDENT` lists them.
        problems = book.run.course.open_problems
        decisions = [decision for decision in book.decisions if decision.subject not in problems]
    if not book.run.awaits_term and (cause := outdated(book)):
        terminal.warn([cause])
    if decisions:
        terminal.say()
        terminal.decisions(decisions)
    if student and unpack:
        with hand_ins_of(store, [student]) as hand_ins:
            files = read_contents(hand_ins[student]).files
        target = Store(unpack).student_folder(student)
        if target.exists():
            raise UsageError(f"{target} exists already. Delete it, or name another folder.")
        copy_out(files, target)
        terminal.say(f"\nCopied to {target}: {', '.join(files) or 'nothing'}")


def diff(
    old: Annotated[
        Path, Argument(metavar="OLD", help="A grades folder, or a file of its history/.")
    ],
    new: Annotated[Path | None, Argument(help="Another of the same.")] = None,
) -> None:
    """Show which marks differ between two runs.

    Given one folder, it shows the last change that was made there.

    Example: vqalab-staff diff grades/a2
    """
    if new is None and old.is_dir():
        states = history.states_in(old)
        if len(states) < 2:
            history.read_state(old)  # raises if there is none
            terminal.say("No mark has changed since the first run.")
            return
        old, new = states[-2:]
    elif new is None:  # a file of the history, against the latest
        new = (history.states_in(old.parent.parent) or [old])[-1]
    terminal.differences(history.read_state(old), history.read_state(new))
