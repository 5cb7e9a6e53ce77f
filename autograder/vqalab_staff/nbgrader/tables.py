"""The rows of nbgrader's gradebook for one class, read at once and written in one transaction."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

from nbgrader import api
from sqlalchemy import select, text, update
from sqlalchemy.exc import SQLAlchemyError

from vqalab.errors import UsageError

# One value for each of "timestamp", "extension" (in seconds), "penalty", and "FIELD:CELL".
Fields = dict[str, Any]

_GRADE_COLUMNS = {
    "auto": "auto_score",
    "mark": "manual_score",
    "extra": "extra_credit",
    "waits": "needs_manual_grade",
}

# nbgrader stores a late penalty as points, and formgrader does not update it when a mark changes.
# This trigger does, so that `nbgrader export` is right at once. It follows `Rule.penalty`.
_RULES = """CREATE TABLE IF NOT EXISTS vqalab_lateness
(notebook_id TEXT PRIMARY KEY, share REAL NOT NULL, adjustment REAL NOT NULL)"""
_SCORE = "coalesce(coalesce(manual_score, auto_score) + coalesce(extra_credit, 0), 0)"
_TRIGGER = f"""CREATE TRIGGER IF NOT EXISTS vqalab_late_penalty
AFTER UPDATE OF auto_score, manual_score, extra_credit ON grade
WHEN NEW.notebook_id IN (SELECT notebook_id FROM vqalab_lateness)
BEGIN
  UPDATE submitted_notebook SET late_submission_penalty = (
    SELECT round(share * (everything - adjustment)
                 + min(0, (code - adjustment) * (1 - share) + adjustment), 4)
    FROM vqalab_lateness, (
      SELECT total({_SCORE}) AS everything, total({_SCORE} * (cell_type = 'code')) AS code
      FROM grade JOIN grade_cells ON grade_cells.id = grade.cell_id
      WHERE grade.notebook_id = NEW.notebook_id)
    WHERE vqalab_lateness.notebook_id = NEW.notebook_id)
  WHERE id = NEW.notebook_id;
END"""


@dataclass(frozen=True)
class Rule:
    """How a submission's penalty follows from its marks."""

    share: float
    adjustment: float  # it stands as extra credit, and lateness takes none of it

    def penalty(self, code: float, written: float) -> float:
        """Negative where a deduction exceeds the automatic marks: it spares the open problems."""
        automatic = code - self.adjustment
        shortfall = min(0, automatic * (1 - self.share) + self.adjustment)
        return round(self.share * (automatic + written) + shortfall, 4)


@dataclass
class Sheet:
    """An assignment, as it was released to the gradebook."""

    id: str
    due: datetime | None
    points: dict[str, float] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)  # the cells that hold prose
    cell_ids: dict[str, str] = field(default_factory=dict)

    def sums(self, fields: Fields) -> tuple[float, float]:
        """nbgrader's scores for the code and for the prose."""
        code = prose = 0.0
        for name in self.points:
            mark = fields.get(f"mark:{name}")
            score = fields.get(f"auto:{name}") if mark is None else mark
            if score is None:
                continue
            score += fields.get(f"extra:{name}") or 0
            if name in self.written:
                prose += score
            else:
                code += score
        return code, prose


@dataclass
class Entry:
    """One student's submission of one assignment."""

    id: str
    submission_id: str
    has_name: bool
    fields: Fields
    rule: Rule | None = None
    row_ids: dict[str, str] = field(default_factory=dict)  # by field


class Tables:
    def __init__(self, gradebook: api.Gradebook) -> None:
        self._run = gradebook.db.execute
        self._is_sqlite = gradebook.engine.name == "sqlite"

    def sheet(self, assignment: str) -> Sheet | None:
        wanted = select(api.Assignment.id, api.Assignment.duedate).filter_by(name=assignment)
        if not (found := self._run(wanted).first()):
            return None
        sheet = Sheet(found.id, found.duedate and found.duedate.replace(tzinfo=timezone.utc))
        cell = api.GradeCell
        cells = select(cell.id, cell.name, cell.max_score, cell.cell_type).join(
            api.Notebook, api.Notebook.id == cell.notebook_id
        )
        for row in self._run(cells.where(api.Notebook.assignment_id == sheet.id)):
            sheet.points[row.name], sheet.cell_ids[row.name] = row.max_score, row.id
            if row.cell_type != "code":
                sheet.written.add(row.name)
        return sheet

    def entries(self, sheet: Sheet) -> dict[str, Entry]:
        """By student. Plain columns only: nbgrader's objects each cost several queries."""
        notebook, submission = api.SubmittedNotebook.__table__, api.SubmittedAssignment.__table__
        student, cell = api.Student.__table__, api.BaseCell.__table__
        entries, by_id = {}, {}
        wanted = (
            select(notebook, submission.c.timestamp, submission.c.extension)
            .add_columns(submission.c.student_id, student.c.first_name, student.c.last_name)
            .select_from(notebook.join(submission).join(student))
            .where(submission.c.assignment_id == sheet.id)
        )
        for row in self._run(wanted):
            fields = {
                "timestamp": row.timestamp and f"{row.timestamp.isoformat()}+00:00",
                "extension": row.extension.total_seconds() if row.extension else None,
                "penalty": row.late_submission_penalty or 0,
            }
            entry = Entry(row.id, row.assignment_id, bool(row.first_name or row.last_name), fields)
            entries[row.student_id] = by_id[row.id] = entry
        for table, columns in (
            (api.Grade.__table__, _GRADE_COLUMNS),
            (api.Comment.__table__, {"comment": "manual_comment"}),
        ):
            rows = select(table, cell.c.name).select_from(table.join(cell))
            ours = table.c.notebook_id.in_(wanted.with_only_columns(notebook.c.id))
            for row in self._run(rows.where(ours)):
                for kind, column in columns.items():
                    by_id[row.notebook_id].fields[f"{kind}:{row.name}"] = getattr(row, column)
                    by_id[row.notebook_id].row_ids[f"{kind}:{row.name}"] = row.id
        trigger = text("SELECT 1 FROM sqlite_master WHERE name = 'vqalab_late_penalty'")
        if self._is_sqlite and self._run(trigger).first():
            for row in self._run(text("SELECT * FROM vqalab_lateness")):
                if row.notebook_id in by_id:
                    by_id[row.notebook_id].rule = Rule(row.share, row.adjustment)
        return entries

    def install_trigger(self) -> None:
        if self._is_sqlite:
            self._run(text(_RULES))
            self._run(text(_TRIGGER))

    def set_points(self, sheet: Sheet, name: str, points: float) -> None:
        self._set(api.GradeCell, sheet.cell_ids[name], max_score=points)

    def set_due(self, sheet: Sheet, due: datetime) -> None:
        self._set(api.Assignment, sheet.id, duedate=_naive_utc(due))

    def set_name(self, student: str, first: str, last: str) -> None:
        self._set(api.Student, student, first_name=first, last_name=last)

    def write(self, entry: Entry, wanted: Fields, rule: Rule) -> None:
        """Only what differs from what was read, so that a TA in formgrader loses nothing."""
        changes = {key: value for key, value in wanted.items() if value != entry.fields[key]}
        if not changes and rule == entry.rule:
            return
        grades: dict[str, Fields] = defaultdict(dict)
        for key, value in changes.items():
            kind = key.partition(":")[0]
            if kind in _GRADE_COLUMNS:
                grades[entry.row_ids[key]][_GRADE_COLUMNS[kind]] = value
            elif kind == "comment":
                self._set(api.Comment, entry.row_ids[key], manual_comment=value)
            elif kind == "timestamp":
                stamp = value and _naive_utc(datetime.fromisoformat(value))
                self._set(api.SubmittedAssignment, entry.submission_id, timestamp=stamp)
            elif kind == "extension":
                extension = value and timedelta(seconds=value)
                self._set(api.SubmittedAssignment, entry.submission_id, extension=extension)
        for row_id, values in grades.items():
            self._set(api.Grade, row_id, **values)
        self._set(api.SubmittedNotebook, entry.id, late_submission_penalty=wanted["penalty"])
        if self._is_sqlite:
            self._run(
                text("INSERT OR REPLACE INTO vqalab_lateness VALUES (:id, :share, :adjustment)"),
                {"id": entry.id, "share": rule.share, "adjustment": rule.adjustment},
            )

    def _set(self, kind: Any, row_id: str, **values: Any) -> None:
        self._run(update(kind.__table__).where(kind.__table__.c.id == row_id).values(**values))


def _naive_utc(time: datetime) -> datetime:
    return time.astimezone(timezone.utc).replace(tzinfo=None)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, api.InvalidEntry) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise UsageError(
            f"nbgrader's gradebook cannot be used ({cause}). No decision was recorded."
        ) from error
