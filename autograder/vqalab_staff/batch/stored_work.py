"""The work that a folder's marks were given for, for the commands that show it."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from vqalab.errors import UsageError
from vqalab_staff.batch.holdings import held_by
from vqalab_staff.batch.roll import Roll
from vqalab_staff.grades.book import Book
from vqalab_staff.intake.copies import Copies, Copy
from vqalab_staff.intake.unpack import Contents
from vqalab_staff.intake.versions import Work


class StoredWork:
    def __init__(self, book: Book, copies: Copies, students: Collection[str]) -> None:
        self.book, self.copies = book, copies
        self.holdings = held_by(book.store, book.run, copies, students)
        self.roll = Roll(self.holdings, book.run.course, book.decisions)

    def contents(self, student: str) -> Contents:
        """All files, with every version."""
        return self.copies.read(self._copy(student))

    def work(self, student: str) -> Work:
        choices = self.book.choices(student)
        return self.copies.work(self._copy(student), self.book.run.course, choices)

    def _copy(self, student: str) -> Copy:
        if student not in self.roll.hand_ins:
            raise UsageError(f"There is no hand-in from {student}.")
        return self.roll.hand_ins[student]


@contextmanager
def stored_work(book: Book, students: Collection[str]) -> Iterator[StoredWork]:
    with ExitStack() as stack:
        yield StoredWork(book, Copies(book.store.folder, stack), students)
