"""Marking a whole class's open problems in a spreadsheet."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.batch.opening import editing, open_book
from vqalab_staff.batch.stored_work import stored_work
from vqalab_staff.commands import By, Grades
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.marks import Marks
from vqalab_staff.grades.store import Store
from vqalab_staff.intake.answers import Prose
from vqalab_staff.people.sheet import plain
from vqalab_staff.reports import terminal
from vqalab_staff.reports.marking import Import, is_waiting, marking_row, marking_sheet, split
from vqalab_staff.reports.publish import publish
from vqalab_staff.words import counted

Sheet = Annotated[Path, Argument(metavar="SHEET", help="A CSV file.")]


def _graded(book: Book) -> dict[str, Marks]:
    everyone = {student: book.team_marks(student) for student in book.run.students}
    graded = {
        student: marks
        for student, marks in everyone.items()
        if marks.open_problems and marks.status == "graded"
    }
    if not graded:
        raise UsageError(f"{book.store.folder} holds no graded work with open problems.")
    return graded


def _is_awaited(book: Book, student: str) -> bool:
    """Whether this student stands for a hand-in whose mark somebody needs."""
    team = book.run.team_of(student)
    return student == team[0] and not all(book.marks(member).is_excused for member in team)


def answers(
    folder: Grades,
    sheet: Sheet,
    ta: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Split the rows among these, as SHEET-NAME.csv. Repeat it."),
    ] = None,
) -> None:
    """Write the class's answers to the open problems into a sheet, to be marked there.

    Fill in a mark for each criterion, or one Mark for the whole, then run `import-marks`.
    Unanswered problems have a 0 already. A group has one row.

    Example: vqalab-staff answers grades/a2 answers.csv --ta ta1 --ta ta2
    """
    book = open_book(Store(folder))
    course, graded = book.run.course, _graded(book)
    graded = {s: marks for s, marks in graded.items() if _is_awaited(book, s)}
    files = {
        name: sheet.with_name(f"{sheet.stem}-{plain(name)}{sheet.suffix}") for name in ta or ()
    }
    if ta and len(set(files.values())) < len(ta):
        raise UsageError("Give each --ta another name.")
    for file in files.values() or [sheet]:
        if file.exists():
            raise UsageError(f"{file} exists, and may hold marks. Name another file.")
    prose, rows = Prose(course), []
    with stored_work(book, graded) as stored:
        for student, marks in graded.items():
            work = stored.work(student)
            texts = prose.answers(work.files)
            for problem in marks.open_problems:
                rows.append(marking_row(book, marks, problem, texts.get(problem.name), work))
    parts = {files[name]: own for name, own in split(rows, ta).items()} if ta else {sheet: rows}
    for file, own in parts.items():
        if own:
            write_atomically(file, marking_sheet(own))
            terminal.say(
                f"{file} has {counted(len(own), 'answer')}; to mark: {sum(map(is_waiting, own))}."
            )


def import_marks(
    folder: Grades,
    sheet: Sheet,
    more: Annotated[list[Path] | None, Argument(metavar="[SHEET]...", help="Further ones.")] = None,
    by: By = None,
) -> None:
    """Record the marks and comments in a sheet that `answers` wrote.

    A row that was overruled since is passed over, and listed.

    Example: vqalab-staff import-marks grades/a2 answers.csv
    """
    with Store(folder).locked() as store, editing(store) as book:
        imports = {}
        for file in (sheet, *(more or ())):
            imports[file] = Import(book, _graded(book), file, by)
            imports[file].take_all()
        overview = publish(book)
    with terminal.after_the_fact():
        for file, done in imports.items():
            _sum_up(done, f"{file}: " if more else "")
        terminal.warn(book.warnings)
        terminal.still_waiting(folder, overview)


def _sum_up(done: Import, opening: str) -> None:
    if done.replaced:
        terminal.table(("Student", "Problem", "Before", "After"), done.replaced)
    if done.stale:
        terminal.say("These were marked anew since the sheet, and stand. `mark` changes them:")
        terminal.table(("Student", "Problem", "Stands", "In the sheet"), done.stale)
    terminal.say(
        f"{opening}Recorded {counted(done.recorded, 'row')}; {done.unchanged} had nothing new."
    )
