"""Write all that follows from the records and the decisions. It can be done again at any time."""

from collections.abc import Collection
from dataclasses import replace

from vqalab.errors import printable
from vqalab_staff.grades.book import Book, editing
from vqalab_staff.grades.marks import Marks, work_out
from vqalab_staff.grades.records import Decision, Record, Run
from vqalab_staff.grades.store import Store
from vqalab_staff.people.sheet import as_text, to_csv
from vqalab_staff.reports.overview import Overview
from vqalab_staff.reports.pages import class_page, student_page
from vqalab_staff.words import points as points

_COLUMNS = (
    "student",
    "name",
    "status",
    "score",
    "max_score",
    "adjustment",
    "late_penalty",
    "total",
)


def publish_student(store: Store, run: Run, record: Record, decisions: list[Decision]) -> Marks:
    return write_report(store, run, work_out(record, run, decisions))


def write_report(store: Store, run: Run, marks: Marks) -> Marks:
    student = marks.record.student
    if marks.result:
        folder = store.student_folder(student)
        store.write_json(folder / "result.json", marks.to_json())
        store.write(folder / "report.html", student_page(marks, run.course))
    else:
        store.withdraw(student)
    return marks


def publish(store: Store, book: Book | None = None, reported: Collection[str] = ()) -> Overview:
    """End a change: write the reports, and then have the book commit what they show."""
    if book is None:
        with editing(store) as book:
            return publish(store, book)
    overview = _write_reports(book, reported)
    book.commit(overview.state)
    return overview


def _write_reports(book: Book, reported: Collection[str]) -> Overview:
    """grades.csv, the class's page, and the reports of all who are not `reported` already."""
    store, names = book.store, list(book.run.worth)
    table: list[list[str]] = [[*_COLUMNS, "open_problems", *names, "notes"]]
    overview = Overview(book.run.course)
    for student in book.run.students:
        marks = book.marks(student)
        if student not in reported:
            write_report(store, book.run, marks)
        overview.add(marks, store.student_folder(student).name)
        table.append(_csv_row(marks, overview.max_score, names))
    overview.conclude(book)
    weakest = overview.weakest_confinement
    book.run = replace(book.run, sandboxed=weakest.sandboxed, confinement=list(weakest.means))
    store.write(store.folder / "grades.csv", to_csv(table))
    store.write(store.folder / "class.html", class_page(overview, book.run))
    return overview


def _csv_row(marks: Marks, max_score: float, names: list[str]) -> list[str]:
    changes = (None, None) if marks.total is None else (marks.adjustment, marks.late_penalty)
    numbers = [marks.score, max_score, *changes, marks.total, marks.open_total]
    texts = marks.record.student, marks.record.name, marks.status, " ".join(marks.concerns)
    *who, notes = (as_text(printable(text)) for text in texts)
    return [*who, *map(points, [*numbers, *map(marks.scores.get, names)]), notes]
