"""The rows of nbgrader's gradebook for one assignment, read at once and written field by field.

Each column has one writer. People fill in the `ENTERED` ones, and vqalab the others.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

from nbgrader import api
from sqlalchemy import select, text, update
from sqlalchemy.exc import SQLAlchemyError

from vqalab.errors import UsageError

# By "KIND:CELL" for a grade or a comment, and else by the kind alone.
Fields = dict[str, Any]

_COLUMNS = {
    "mark": api.Grade.__table__.c.manual_score,
    "extra": api.Grade.__table__.c.extra_credit,
    "comment": api.Comment.__table__.c.manual_comment,
    "extension": api.SubmittedAssignment.__table__.c.extension,  # in seconds
    "auto": api.Grade.__table__.c.auto_score,
    "waits": api.Grade.__table__.c.needs_manual_grade,
    "said": api.Comment.__table__.c.auto_comment,
    "timestamp": api.SubmittedAssignment.__table__.c.timestamp,
    "penalty": api.SubmittedNotebook.__table__.c.late_submission_penalty,
}
ENTERED = ("mark", "extra", "comment", "extension")


@dataclass
class Released:
    """An assignment, as it was released to the gradebook."""

    id: str
    due: datetime | None
    points: dict[str, float] = field(default_factory=dict)
    cell_ids: dict[str, str] = field(default_factory=dict)


@dataclass
class Submitted:
    """One student's submission of one assignment."""

    id: str
    has_name: bool
    fields: Fields = field(default_factory=dict)
    row_ids: dict[str, str] = field(default_factory=dict)  # by field

    @property
    def entries(self) -> Fields:
        """What people have entered. nbgrader may store an emptied comment as ""."""
        entered = {key: value for key, value in self.fields.items() if kind_of(key) in ENTERED}
        return {key: value for key, value in entered.items() if value not in (None, "")}


def kind_of(key: str) -> str:
    return key.partition(":")[0]


class Tables:
    def __init__(self, gradebook: api.Gradebook) -> None:
        self._run = gradebook.db.execute
        self._is_sqlite = gradebook.engine.name == "sqlite"

    def released(self, assignment: str) -> Released | None:
        wanted = select(api.Assignment.id, api.Assignment.duedate).filter_by(name=assignment)
        if not (found := self._run(wanted).first()):
            return None
        released = Released(found.id, _from_database(found.duedate))
        cell = api.GradeCell
        cells = select(cell.id, cell.name, cell.max_score).join(
            api.Notebook, api.Notebook.id == cell.notebook_id
        )
        for row in self._run(cells.where(api.Notebook.assignment_id == released.id)):
            released.points[row.name], released.cell_ids[row.name] = row.max_score, row.id
        return released

    def submissions(self, released: Released) -> dict[str, Submitted]:
        """By student. Plain columns only: nbgrader's objects each cost several queries."""
        notebook, submission = api.SubmittedNotebook.__table__, api.SubmittedAssignment.__table__
        student, cell = api.Student.__table__, api.BaseCell.__table__
        wanted = (
            select(notebook, submission.c.timestamp, submission.c.extension)
            .add_columns(submission.c.student_id, student.c.first_name, student.c.last_name)
            .select_from(notebook.join(submission).join(student))
            .where(submission.c.assignment_id == released.id)
        )
        by_student, by_id = {}, {}
        for row in self._run(wanted):
            found = Submitted(row.id, bool(row.first_name or row.last_name))
            by_student[row.student_id] = by_id[row.id] = found
            _note(found, notebook, row, row.id)
            _note(found, submission, row, row.assignment_id)
        for table in (api.Grade.__table__, api.Comment.__table__):
            rows = select(table, cell.c.name).select_from(table.join(cell))
            ours = table.c.notebook_id.in_(wanted.with_only_columns(notebook.c.id))
            for row in self._run(rows.where(ours)):
                _note(by_id[row.notebook_id], table, row, row.id, f":{row.name}")
        return by_student

    def write(self, submitted: Submitted, wanted: Fields) -> None:
        """Those fields that the submission has, and that differ."""
        for key, value in wanted.items():
            if submitted.fields.get(key, value) != value:
                column = _COLUMNS[kind_of(key)]
                self._set(column.table, submitted.row_ids[key], {column.name: _to_database(value)})
                submitted.fields[key] = value

    def set_points(self, released: Released, name: str, points: float) -> None:
        self._set(api.GradeCell.__table__, released.cell_ids[name], {"max_score": points})

    def set_due(self, released: Released, due: datetime) -> None:
        self._set(api.Assignment.__table__, released.id, {"duedate": _to_database(due)})

    def set_name(self, student: str, first: str, last: str) -> None:
        self._set(api.Student.__table__, student, {"first_name": first, "last_name": last})

    def migrate(self) -> None:
        """Folders of format 1 added a trigger that rewrote late penalties."""
        if self._is_sqlite:
            self._run(text("DROP TRIGGER IF EXISTS vqalab_late_penalty"))
            self._run(text("DROP TABLE IF EXISTS vqalab_lateness"))

    def _set(self, table: Any, row_id: str, values: dict[str, Any]) -> None:
        self._run(update(table).where(table.c.id == row_id).values(**values))


def _note(submitted: Submitted, table: Any, row: Any, row_id: str, cell: str = "") -> None:
    for kind, column in _COLUMNS.items():
        if column.table is table:
            submitted.fields[kind + cell] = _from_database(getattr(row, column.name))
            submitted.row_ids[kind + cell] = row_id


def _from_database(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds() or None
    return value.replace(tzinfo=timezone.utc) if isinstance(value, datetime) else value


def _to_database(value: Any) -> Any:
    """nbgrader's times are in UTC, without saying so."""
    is_time = isinstance(value, datetime)
    return value.astimezone(timezone.utc).replace(tzinfo=None) if is_time else value


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, api.InvalidEntry) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise UsageError(f"nbgrader's gradebook cannot be used ({cause}).") from error
