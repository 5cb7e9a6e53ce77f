"""End a change to a grades folder: save the decisions, and write all that follows from them."""

from dataclasses import replace
from pathlib import Path

from vqalab.errors import printable
from vqalab_staff.grades import history
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.formats import PUBLIC_FORMAT
from vqalab_staff.grades.marks import Marks
from vqalab_staff.grades.store import as_json
from vqalab_staff.people.sheet import as_text, to_csv
from vqalab_staff.reports.overview import Overview
from vqalab_staff.reports.pages import class_page, student_page
from vqalab_staff.words import points

_SUMS = ("score", "max_score", "adjustment", "late_penalty", "total", "open_problems")


def report_files(book: Book, marks: Marks) -> dict[Path, str]:
    if not marks.result:
        return {}
    folder = book.store.student_folder(marks.record.student)
    return {
        folder / "result.json": as_json(marks.to_json(), PUBLIC_FORMAT),
        folder / "report.html": student_page(marks, book.run.course),
    }


def publish(book: Book) -> Overview:
    """Wherever this is killed, each file that exists agrees with the decisions on disk.

    So what will change is taken away first, then the decisions are saved, and then it is written.
    """
    store, names, secret = book.store, list(book.run.worth), book.secret_rubrics()
    table = [["student", "name", "status", *_SUMS, *names, "notes", "final_total"]]
    overview, changed = Overview(book.run.course), []
    for student in book.run.students:
        marks = book.marks(student)
        files = report_files(book, marks.without_rubrics(secret))
        if not (files and all(store.holds(file, text) for file, text in files.items())):
            store.withdraw(student)
            changed.append(student)
        overview.add(marks, store.student_folder(student).name)
        table.append(_csv_row(marks, overview.max_score, names))
    overview.warnings += book.warnings
    weakest = overview.weakest_confinement
    book.run = replace(book.run, sandboxed=weakest.sandboxed, confinement=list(weakest.means))
    of_the_class = {
        store.folder / "grades.csv": to_csv(table),
        store.folder / "class.html": class_page(overview, book.run, store.folder.absolute()),
    }
    for file, text in of_the_class.items():
        if not store.holds(file, text):
            store.remove(file)

    book.save()

    for student in changed:  # made again, as a class's reports may not fit in memory
        for file, text in report_files(book, book.marks(student).without_rubrics(secret)).items():
            store.write(file, text)
    for file, text in of_the_class.items():
        store.write(file, text)
    if book.run.finished:
        history.remember(store, overview.state)
    return overview


def _csv_row(marks: Marks, max_score: float, names: list[str]) -> list[str]:
    changes = (marks.adjustment, marks.late_penalty) if marks.is_scored else (None, None)
    numbers = [marks.score, max_score, *changes, marks.total, marks.open_total]
    waits = " ".join(wait.text for wait in marks.waits)
    texts = marks.record.student, marks.record.name, marks.status, waits
    *who, notes = (as_text(printable(text)) for text in texts)
    scores = map(points, [*numbers, *map(marks.scores.get, names)])
    return [*who, *scores, notes, points(marks.final_total)]
