"""The grades folder. Each file in it is written atomically, and has a format number."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.grades import formats
from vqalab_staff.grades.formats import FORMAT, Seen, Stored
from vqalab_staff.grades.journal import Journal
from vqalab_staff.grades.records import Decision, Record, Run
from vqalab_staff.intake import copies

OWN_NAMES = (
    *("run.json", "decisions.json", "grades.csv", "class.html"),
    *("history", "repositories", copies.FOLDER),
)
REPORT_FILES = ("result.json", "report.html")
_REBUILD_RUN = "Restore it from a copy, or with the file gone, repeat the whole `grade` command."
T = TypeVar("T")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.decisions_file = folder / "decisions.json"
        self._journal: Journal | None = None

    @contextmanager
    def locked(self, create: bool = False) -> Iterator["Store"]:
        """Be the only command that writes here. The lock ends with the process, however it dies."""
        if not create:
            self.run()
        elif self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"{self.folder} is a file; the grades need a folder.")
        elif not self.folder.exists():  # it will hold the seed, and students' marks
            write_atomically(self.folder / ".gitignore", "*\n")
        try:
            # Two seconds are enough for the jobs of a killed run to notice, and let go.
            lock = FileLock(self.folder / ".lock").acquire(timeout=2)
        except Timeout:
            raise UsageError(
                f"Another vqalab-staff is writing to {self.folder}. Try again when it has ended."
            ) from None
        with lock:
            for pattern in (".*.partial", "*/.*.partial"):  # of a write that was killed
                for partial in self.folder.glob(pattern):
                    partial.unlink(missing_ok=True)
            yield self

    @contextmanager
    def whole(self) -> Iterator[None]:
        """If the block raises, every file that it wrote or withdrew is put back."""
        self._journal = journal = Journal(self.folder)
        try:
            yield
        except BaseException as error:
            journal.put_back()
            if isinstance(error, OSError):
                raise UsageError(f"No decision was recorded, as a write failed: {error}") from error
            raise
        finally:
            journal.forget()
            self._journal = None

    def keep(self) -> None:
        """Within `whole`: what is written so far stays, whatever follows."""
        if self._journal:
            self._journal.forget()

    def holds(self, file: Path, text: str) -> bool:
        return file.is_file() and file.read_bytes() == text.encode(errors="replace")

    def write(self, file: Path, text: str) -> None:
        """Only if it changes, so that a file's date tells when its content last did."""
        if not self.holds(file, text):
            if self._journal:
                self._journal.note(file)
            write_atomically(file, text.encode(errors="replace"))

    def remove(self, file: Path) -> None:
        if self._journal and file.exists():
            self._journal.note(file)
        file.unlink(missing_ok=True)

    def refuse_as_output(self, file: Path) -> None:
        if file.resolve().parent == self.folder.resolve() and file.name.lower() in OWN_NAMES:
            raise UsageError(f"{file} is one of the grades folder's own files. Name another.")

    def student_folder(self, student: str) -> Path:
        """Named by the id, unless that could lead elsewhere or clash with another name."""
        safe = re.sub(r'^\.|[\x00-\x1f\x7f/\\:*?"<>|]', "_", student)[:60]
        if safe != student or student.lower() in OWN_NAMES:
            safe += "-" + hashlib.sha256(student.encode()).hexdigest()[:8]
        return self.folder / safe

    def withdraw(self, student: str) -> None:
        """Take away a result that no longer holds. The record behind it stays."""
        for name in REPORT_FILES:
            self.remove(self.student_folder(student) / name)
        with suppress(OSError):
            self.student_folder(student).rmdir()

    def has_records(self) -> bool:
        return (self.folder / ".records").is_dir()

    def has_run(self) -> bool:
        return (self.folder / "run.json").is_file()

    def run(self) -> Run:
        if not self.has_run() and (self.decisions_file.exists() or self.has_records()):
            raise Damaged(f"{self.folder / 'run.json'} is missing. {_REBUILD_RUN}")
        if not self.has_run():
            raise UsageError(f"{self.folder} holds no grades: name the folder that --out named.")
        return read_json(self.folder / "run.json", formats.run_from, _REBUILD_RUN)

    def save_run(self, run: Run) -> None:
        self.write(self.folder / "run.json", as_json(formats.stored_run(run)))

    def record(self, student: str) -> Record:
        """A record that is absent or damaged is an empty one: the student is graded again."""
        try:
            record = read_json(self.record_file(student), formats.record_from)
        except (FileNotFoundError, Damaged):
            return Record(student)
        if record.student != student:
            raise UsageError(
                f"This disk cannot tell '{student}' from '{record.student}': rename one."
            )
        return record

    def save_record(self, record: Record) -> None:
        self.write(self.record_file(record.student), as_json(asdict(record)))

    def record_file(self, student: str) -> Path:
        return self.folder / ".records" / f"{self.student_folder(student).name}.json"

    def ledger(self) -> tuple[list[Decision], Seen]:
        """The decisions, and which of formgrader's entries have become decisions.

        They share a file, as one without the other would count an entry twice, or never.
        """
        if not self.decisions_file.exists():
            return [], {}
        return read_json(self.decisions_file, formats.ledger_from)

    def save_ledger(self, decisions: list[Decision], seen: Seen) -> None:
        self.write(self.decisions_file, as_json(formats.stored_ledger(decisions, seen)))


class Damaged(UsageError):
    """A stored file is not what vqalab wrote."""


def read_json(
    file: Path, parse: Callable[[Stored], T], remedy: str = "Restore it from a copy."
) -> T:
    try:
        stored = json.loads(file.read_text(encoding="utf-8-sig"))
        if (found := stored["format"]) not in range(1, FORMAT + 1):
            raise UsageError(f"{file} has format {found}, and this vqalab reads up to {FORMAT}.")
        return parse(stored)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Damaged(f"{file} is damaged ({error}). {remedy}") from error


def as_json(content: Stored, version: int = FORMAT) -> str:
    return json.dumps({"format": version} | content, indent=1, default=str) + "\n"
