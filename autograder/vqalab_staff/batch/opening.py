"""Opening a grades folder with all that bears on its marks, to read it or to change it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from vqalab.engine.facade import Course, load_course
from vqalab.errors import UsageError
from vqalab_staff.grades import formats
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.records import Decision
from vqalab_staff.grades.store import Store, read_json
from vqalab_staff.grades.term import why_slip_days_are_unknown


def open_book(store: Store, gradebook: Path | None = None) -> Book:
    """Nothing is written. `gradebook` is nbgrader's folder, if it has moved."""
    book = _with_entries(store, gradebook)
    survey(book)
    return book


@contextmanager
def editing(store: Store, book: Book | None = None) -> Iterator[Book]:
    """If the block raises, the folder is as it was. Hold the lock, and end with `publish`."""
    book = book or open_book(store)
    with store.whole():
        yield book
    if book.run.request.nbgrader:
        from vqalab_staff.nbgrader.formgrader import show_marks  # nbgrader is slow to import

        show_marks(book)


def _with_entries(store: Store, gradebook: Path | None = None) -> Book:
    book = Book.open(store)
    take_entries(book, gradebook)
    return book


def take_entries(book: Book, gradebook: Path | None = None) -> None:
    """What was entered in formgrader becomes decisions, in memory."""
    if root := gradebook or book.run.request.nbgrader:
        from vqalab_staff.nbgrader.formgrader import read_entries  # nbgrader is slow to import

        read_entries(book, Path(root))


def survey(book: Book) -> None:
    """Look beside the folder's own records."""
    book.surroundings.slip_days = why_slip_days_are_unknown(book, _with_entries)
    book.surroundings.settings = _changed_settings(book)
    book.surroundings.decided_elsewhere = _decided_elsewhere(book)


def _changed_settings(book: Book) -> str:
    """Where the course is not at hand, the folder's copy of its settings stands."""
    request = book.run.request
    if not Path(request.course).is_file():
        return ""
    try:
        now = _terms(request.select(load_course(Path(request.course))))
    except UsageError:
        return ""
    changed = [what for what, value in _terms(book.run.course).items() if now[what] != value]
    return f"Since the last run, course.toml has other {' and '.join(changed)}." if changed else ""


def _terms(course: Course) -> dict[str, object]:
    dues = {assignment.name: assignment.due for assignment in course.assignments if assignment.due}
    return {
        "points": course.points | course.open_problems,
        "due dates": dues,
        "rules for late work": (course.late, course.timezone) if dues else None,
    }


def _decided_elsewhere(book: Book) -> dict[str, str]:
    """A cloud drive keeps two TAs' decisions apart, in a conflicted copy. A backup has none."""

    def gist(decision: Decision) -> str:
        return repr(replace(decision, number=0, undone=False, undone_by=""))

    files = sorted(book.store.folder.glob("decisions?*.json"))
    ours = set(map(gist, book.decisions)) if files else set()
    elsewhere: dict[str, str] = {}
    for file in files:
        with suppress(UsageError):
            theirs, _ = read_json(file, formats.ledger_from)
            unknown = (d for d in theirs if not d.undone and gist(d) not in ours)
            elsewhere |= {m: file.name for d in unknown for m in book.run.team_of(d.student)}
    return elsewhere
