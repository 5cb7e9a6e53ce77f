"""The command that joins a term's grades folders."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vqalab.errors import UsageError
from vqalab_staff.batch.opening import editing, open_book
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.marks import Marks
from vqalab_staff.grades.store import Store
from vqalab_staff.grades.term import Person, namesakes, people_in, spend_slip_days
from vqalab_staff.grades.waits import Cause
from vqalab_staff.people.sheet import for_spreadsheet
from vqalab_staff.reports import terminal
from vqalab_staff.reports.outputs import write_keeping_earlier
from vqalab_staff.reports.publish import publish
from vqalab_staff.words import points, some, spelt_out


def term(
    folders: Annotated[
        list[Path],
        Argument(metavar="DIR...", help="The grades folders, or the folder that holds them."),
    ],
    out: Annotated[Path | None, Option(metavar="CSV", help="Write the table to this file.")] = None,
    yes: Annotated[
        bool, Option("--yes", help="Go on where only a part was graded, or a folder is absent.")
    ] = False,
) -> None:
    """Join the grades folders into a table of final marks, and spend slip days by due date.

    With slip days, run it after each `grade` and before `export`: it updates the late penalties.

    Example: vqalab-staff term grades --out term.csv
    """
    stores = [Store(folder) for folder in _expand(folders)]
    with ExitStack() as stack:
        for store in stores:
            if out:
                store.refuse_as_output(out)
            if store.run().earlier:  # its marks depend on the others, and may be rewritten
                stack.enter_context(store.locked())
        books = sorted((open_book(store) for store in stores), key=_order)
        _refuse_strangers(books, yes)
        people = people_in(books)
        before = {book: book.state(book.run.students) for book in books if book.run.earlier}
        spend_slip_days(books, people)
        for book in before:
            publish(stack.enter_context(editing(book.store, book)))
        table = _table(books, people, {Cause.PARTIAL} if yes else set())
        remarks = write_keeping_earlier(out, for_spreadsheet(table)) if out else []
    with terminal.after_the_fact():
        _show(table, in_file=out)
        for book, state in before.items():
            now = book.state(book.run.students)
            if now != state:
                terminal.say(f"\nSlip days changed these marks in {book.store.folder}:", "bold")
                terminal.differences(state, now)
        terminal.warn(remarks)
        if out:
            terminal.say(f"\nThe table is in {out}.", "bold")


def _show(table: list[list[str]], in_file: Path | None) -> None:
    """The notes stand apart, as a terminal is too narrow for them."""
    (*headings, _), *rows = table
    if not in_file:
        terminal.table(map(spelt_out, headings), (row[:-1] for row in rows))
    terminal.warn(f"{student} {name}: {notes}" for student, name, *_, notes in rows if notes)


def _expand(folders: list[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for folder in folders:
        inside = [] if Store(folder).has_run() else sorted(folder.glob("*/"))
        graded = [f for f in inside if Store(f).has_run() or Store(f).has_records()]
        found |= {each.resolve(): each for each in graded or [folder]}
    return list(found.values())


def _order(book: Book) -> tuple[float, str]:
    dues = [a.due.timestamp() for a in book.run.course.assignments if a.due]
    return min(dues, default=float("inf")), book.run.heading


def _refuse_strangers(books: list[Book], yes: bool) -> None:
    if len({book.run.course.late.slip_days for book in books}) > 1:
        raise UsageError("These folders were graded with different slip_days. `regrade` them.")
    totals = {(book.run.heading, _worth(book)) for book in books}
    kinds = Counter(heading for heading, _ in totals)
    if uneven := [book for book in books if kinds[book.run.heading] > 1]:
        folders = some(sorted({str(book.store.folder) for book in uneven}))
        raise UsageError(f"{folders} give one assignment different points. Grade them alike.")
    present = {a.name for book in books for a in book.run.course.assignments}
    absent = {n for book in books for names in book.run.earlier.values() for n in names} - present
    if absent and not yes:
        raise UsageError(
            f"No folder holds {some(sorted(absent))}, so slip days spent there would not count. "
            "Name those folders too, or add --yes."
        )


def _table(books: list[Book], people: list[Person], regardless_of: set[Cause]) -> list[list[str]]:
    """A column for each assignment. Sections that have a folder each share theirs."""
    worth = {book.run.heading: _worth(book) for book in books}
    allowed = books[0].run.course.late.slip_days
    slip_headings = ["slip_days_used", "slip_days_left"] if allowed else []
    table = [["student", "name", *worth, "total", "out_of", *slip_headings, "notes"]]
    doubles = dict(namesakes(people))
    for person in sorted(people, key=_by_id):
        marks = {
            book.run.heading: book.marks(student).regardless_of(regardless_of)
            for book, student in person.students.items()
        }
        totals = [marks[heading].final_total if heading in marks else None for heading in worth]
        notes = [f"{heading}: {note}" for heading in worth for note in _notes(marks.get(heading))]
        if person in doubles:
            notes.append(f"may be the same student as {doubles[person].id}")
        used = sum(timing.slipped for own in marks.values() for timing in own.timings.values())
        slips = [used, allowed - used] if allowed else []
        is_final = not any(own.waits for own in marks.values())
        total = sum(filter(None, totals)) if is_final else None
        excused = sum(worth[heading] for heading, own in marks.items() if own.is_excused)
        numbers = [*totals, total, sum(worth.values()) - excused, *slips]
        table.append([person.id, person.name, *map(points, numbers), "; ".join(notes)])
    return table


def _worth(book: Book) -> float:
    return sum(book.run.worth.values())


def _by_id(person: Person) -> tuple[int, str]:
    """Numbers go by size."""
    return len(person.id) if person.id.isdecimal() else 0, person.id


def _notes(marks: Marks | None) -> Iterator[str]:
    if not marks:
        yield "not in the class"
    elif marks.is_excused:
        yield "excused"
    elif marks.waits:
        yield f"waiting ({', '.join(dict.fromkeys(wait.cause.value for wait in marks.waits))})"
