"""The grades folder. Each file in it is written atomically, and has a format number."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, TypeVar, get_args

from filelock import FileLock, Timeout

from vqalab.engine.facade import (
    DEFAULT_LIBRARIES,
    Assignment,
    Course,
    LatePolicy,
    Limits,
    Verdict,
    did_you_mean,
)
from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.grades.journal import Journal
from vqalab_staff.grades.records import Criterion, Excerpt, Kind
from vqalab_staff.grades.records import Decision as Decision
from vqalab_staff.grades.records import Kept as Kept
from vqalab_staff.grades.records import Record as Record
from vqalab_staff.grades.records import Request as Request
from vqalab_staff.grades.records import Run as Run
from vqalab_staff.people.roster import Enrolled
from vqalab_staff.people.sheet import plain
from vqalab_staff.people.times import show_time

FORMAT = 1
OWN_NAMES = ("run.json", "decisions.json", "grades.csv", "class.html", "history", "repositories")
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
        except BaseException:
            journal.put_back()
            raise
        finally:
            journal.forget()
            self._journal = None

    def keep(self) -> None:
        """Within `whole`: what is written so far stays, whatever follows."""
        if self._journal:
            self._journal.forget()

    def write(self, file: Path, text: str) -> None:
        write_if_changed(file, text, self._journal)

    def write_json(self, file: Path, content: dict[str, Any]) -> None:
        write_json(file, content, self._journal)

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
        for name in ("result.json", "report.html"):
            file = self.student_folder(student) / name
            if self._journal and file.exists():
                self._journal.note(file)
            file.unlink(missing_ok=True)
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
        return read_json(self.folder / "run.json", _run_from, _REBUILD_RUN)

    def save_run(self, run: Run) -> None:
        stored: dict[str, Any] = {"seed": run.request.seed} | asdict(run)
        # JSON has no infinity, which is what max_days is where the policy sets none.
        late = asdict(run.course.late)
        stored["course"]["late"] = {key: value for key, value in late.items() if value < math.inf}
        self.write_json(self.folder / "run.json", stored)

    def record(self, student: str) -> Record:
        """A record that is absent or damaged is an empty one: the student is graded again."""
        try:
            record = read_json(self.record_file(student), _record_from)
        except (FileNotFoundError, Damaged):
            return Record(student)
        if record.student != student:
            raise UsageError(
                f"This disk cannot tell '{student}' from '{record.student}': rename one."
            )
        return record

    def save_record(self, record: Record) -> None:
        self.write_json(self.record_file(record.student), asdict(record))

    def record_file(self, student: str) -> Path:
        return self.folder / ".records" / f"{self.student_folder(student).name}.json"

    def ledger(self) -> tuple[list[Decision], dict[str, Any]]:
        """The decisions, and what nbgrader's gradebook held when it was last seen.

        They share a file, as one without the other would count a change twice, or never.
        """
        if not self.decisions_file.exists():
            return [], {}
        return read_json(
            self.decisions_file,
            lambda stored: (
                [*map(_decision_from, stored["decisions"])],
                stored.get("nbgrader", {}),
            ),
        )

    def decisions(self) -> list[Decision]:
        return self.ledger()[0]

    def save_decisions(
        self, decisions: list[Decision], agreed: dict[str, Any] | None = None
    ) -> None:
        stored: dict[str, Any] = {"decisions": [asdict(decision) for decision in decisions]}
        if agreed is None:
            _, agreed = self.ledger()
        if agreed:
            stored["nbgrader"] = agreed
        self.write_json(self.decisions_file, stored)

    def decide(self, *matters: tuple[Any, ...]) -> list[Decision]:
        """Add decisions, each given as (kind, student, subject, value, reason). See `Book`."""
        made, now = self.decisions(), show_time(datetime.now(timezone.utc))
        new = [Decision(len(made) + n, now, *matter) for n, matter in enumerate(matters, 1)]
        self.save_decisions(made + new)
        return new

    def standing_decisions(self) -> dict[str, list[Decision]]:
        by_student: dict[str, list[Decision]] = {}
        for decision in self.decisions():
            if not decision.undone:
                by_student.setdefault(decision.student, []).append(decision)
        return by_student


def find_student(wanted: str, students: dict[str, str]) -> str:
    """A student's id, from the id or from words of the name, in any order."""
    if wanted in students:
        return wanted
    words = [plain(word) for word in wanted.split() if plain(word)]
    found = [s for s, name in students.items() if plain(wanted) in (plain(s), plain(name) or None)]
    found = found or [
        student
        for student, name in students.items()
        if words and not wanted.isdigit() and all(word in plain(name) for word in words)
    ]
    if len(found) > 1:
        listed = ", ".join(f"{students[student]} ({student})" for student in found[:8])
        raise UsageError(f"'{wanted}' could be any of {listed}. Give the id.")
    if not found:
        hint = did_you_mean(wanted, [*students, *students.values()])
        raise UsageError(f"No student is called '{wanted}'{hint if hint.endswith('?') else '.'}")
    return found[0]


class Damaged(UsageError):
    """A stored file is not what vqalab wrote."""


def read_json(
    file: Path, parse: Callable[[dict[str, Any]], T], remedy: str = "Restore it from a copy."
) -> T:
    try:
        stored = json.loads(file.read_text(encoding="utf-8-sig"))
        found = stored.pop("format")
        if found != FORMAT:
            raise UsageError(f"{file} has format {found}, and this vqalab reads {FORMAT}.")
        return parse(stored)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Damaged(f"{file} is damaged ({error}). {remedy}") from error


def write_json(file: Path, content: dict[str, Any], journal: Journal | None = None) -> None:
    text = json.dumps({"format": FORMAT} | content, indent=1, default=str)
    write_if_changed(file, f"{text}\n", journal)


def write_if_changed(file: Path, text: str, journal: Journal | None = None) -> None:
    """A file's date then tells when its content last changed."""
    content = text.encode(errors="replace")
    if not file.is_file() or file.read_bytes() != content:
        if journal:
            journal.note(file)
        write_atomically(file, content)


def _decision_from(stored: dict[str, Any]) -> Decision:
    decision = Decision(**stored)
    kind, value = decision.kind, decision.value
    is_number = type(value) in (int, float) and math.isfinite(value)
    if kind in ("extend", "handed-in") and isinstance(value, str):
        is_sound = datetime.fromisoformat(value).tzinfo is not None
    elif kind == "choose":
        is_sound = isinstance(value, dict)
    elif kind in ("hand-in", "comment"):
        is_sound = isinstance(value, str)
    else:
        is_sound = is_number or (kind == "mark" and value is None)
    for _text, *marks in decision.criteria or ():
        is_sound &= len(marks) == 2 and all(type(mark) in (int, float) for mark in marks)
    if not is_sound or kind not in get_args(Kind):
        raise ValueError(f"decision {decision.number} is {kind} {value!r}")
    return decision


def _record_from(stored: dict[str, Any]) -> Record:
    kept = {n: Kept(**k | {"verdict": Verdict(**k["verdict"])}) for n, k in stored["kept"].items()}
    stored["kept"] = kept
    stored["code"] = {n: [Excerpt(**e) for e in own] for n, own in stored.get("code", {}).items()}
    return Record(**stored)


def _run_from(stored: dict[str, Any]) -> Run:
    del stored["seed"]  # it stands at the top for people; the request has it too
    course = stored["course"]
    assignments = tuple(
        Assignment(**entry | {"due": entry["due"] and datetime.fromisoformat(entry["due"])})
        for entry in course["assignments"]
    )
    course |= {
        "folder": Path(course["folder"]),
        "assignments": assignments,
        "libraries": tuple(course.get("libraries", DEFAULT_LIBRARIES)),
        "limits": Limits(**course["limits"]),
        "late": LatePolicy(**course["late"]),
    }
    stored |= {"request": Request(**stored["request"]), "course": Course(**course)}
    stored["roster"] = [Enrolled(**entry) for entry in stored.get("roster", [])]
    rubrics = stored.get("rubrics", {})
    stored["rubrics"] = {name: [Criterion(**c) for c in own] for name, own in rubrics.items()}
    return Run(**stored)
