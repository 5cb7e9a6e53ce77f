"""One grade, here and in nbgrader's gradebook.

The decisions are the truth, and the gradebook shows them. `Book.agreed` holds what the gradebook
showed when it was last seen. What has changed there since, a person changed: it becomes a decision.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vqalab.engine.facade import Assignment
from vqalab.errors import printable
from vqalab_staff.grades.marks import Marks
from vqalab_staff.grades.records import FORMGRADER, Kind
from vqalab_staff.nbgrader.filing import has_gradebook, open_gradebook, untagged
from vqalab_staff.nbgrader.tables import Entry, Fields, Rule, Sheet, Tables, plain_errors
from vqalab_staff.people.sheet import as_text
from vqalab_staff.people.times import show_time

if TYPE_CHECKING:
    from vqalab_staff.grades.book import Book

_ROUNDING = 1e-3  # penalties that differ by less are the same


class Formgrader:
    def __init__(self, book: "Book") -> None:
        self.book, self.course = book, book.run.course
        self.root = Path(book.run.request.nbgrader or "")
        self.concerns: dict[str, list[str]] = defaultdict(list)  # by student
        self.warnings: list[str] = []
        self.sheets: dict[str, Sheet] = {}  # by assignment
        self.entries: dict[str, dict[str, Entry]] = defaultdict(dict)  # by student and assignment

    def take_in(self) -> None:
        """Turn what was changed in the gradebook into decisions. Nothing is written."""
        if not has_gradebook(self.root):
            self.warnings.append(
                f"There is no gradebook of nbgrader's in {self.root}. Its marks stand as they were "
                "last read, and it learns of new decisions at the next `regrade` that finds it."
            )
            return
        with plain_errors(), open_gradebook(self.root) as gradebook:
            tables = Tables(gradebook)
            for assignment in self.course.assignments:
                sheet = tables.sheet(assignment.name)
                self._compare_release(assignment, sheet)
                if sheet:
                    self.sheets[assignment.name] = sheet
                    for student, entry in tables.entries(sheet).items():
                        self.entries[student][assignment.name] = entry
        for student in self.book.run.students:
            marks = self.book.marks_from(self.book.store.record(student))
            self._compare_presence(marks)
            for assignment, entry, wanted, _ in self._views(marks):
                self._take_edits(marks, assignment, entry, wanted)

    @contextmanager
    def told(self) -> Iterator[None]:
        """Write the marks into the gradebook. They count once the block has ended well."""
        if not self.sheets:
            yield
            return
        with plain_errors(), open_gradebook(self.root) as gradebook:
            tables = Tables(gradebook)
            tables.install_trigger()
            for assignment in self.course.assignments:
                if sheet := self.sheets.get(assignment.name):
                    _update_release(tables, assignment, sheet)
            for student in self.book.run.students:
                marks = self.book.marks(student)
                for assignment, entry, wanted, rule in self._views(marks):
                    tables.write(entry, wanted, rule)
                    self._agree(marks, assignment, entry, wanted, rule.adjustment)
                    if marks.record.name and not entry.has_name:
                        tables.set_name(student, *_first_and_last(marks.record.name))
            yield
            gradebook.db.commit()

    def _compare_release(self, assignment: Assignment, sheet: Sheet | None) -> None:
        cells = set(sheet.points if sheet else ()) - set(self.book.run.omitted)
        if not sheet or cells != set(_points_of(assignment)):
            self.warnings.append(
                f"nbgrader has other exercises for {assignment.name} than course.toml, so its "
                "totals differ from these. Run `vqalab-staff release`, then `regrade`."
            )
        elif sheet.due and assignment.due and sheet.due != assignment.due:
            self.warnings.append(
                f"nbgrader has {assignment.name} due {show_time(sheet.due)}, but course.toml's "
                "date counts on both sides. `vqalab-staff release` gives it to nbgrader."
            )

    def _compare_presence(self, marks: Marks) -> None:
        entries = self.entries[marks.record.student]
        for assignment in (a for a in self.course.assignments if a.name in self.sheets):
            entry = entries.get(assignment.name)
            earned = sum(marks.scores.get(name, 0) for name in _points_of(assignment))
            if not entry and (earned or (marks.adjustment and not entries)):
                concern = f"Has marks for {assignment.name} that nbgrader's gradebook lacks."
            elif (
                entry
                and marks.status in ("missing", "unreadable")
                and any(self.sheets[assignment.name].sums(entry.fields))
            ):
                concern = f"Has no score here, but nbgrader has marks for {assignment.name}."
            else:
                continue
            self.concerns[marks.record.student].append(concern)

    def _views(self, marks: Marks) -> Iterator[tuple[Assignment, Entry, Fields, Rule]]:
        """For each of a student's submissions: what the gradebook should hold."""
        entries = self.entries[marks.record.student] if marks.status == "graded" else {}
        assignments = [a for a in self.course.assignments if a.name in entries]
        left = round(sum(d.value for d in marks.decisions if d.kind == "adjust"), 4)
        for assignment in assignments:
            timing = marks.timings.get(assignment.name)
            share = timing.share if timing else 0
            # nbgrader exports no assignment below 0, so a large deduction goes on to the next.
            kept = marks.earned(assignment) * (1 - share)
            taken = left if assignment is assignments[-1] else max(left, -kept)
            left -= taken
            entry, rule = entries[assignment.name], Rule(share, round(taken, 4))
            yield assignment, entry, self._wanted(marks, assignment, entry, rule), rule

    def _wanted(self, marks: Marks, assignment: Assignment, entry: Entry, rule: Rule) -> Fields:
        record, sheet = marks.record, self.sheets[assignment.name]
        wanted: Fields = {}
        for name in _points_of(assignment):
            by_hand = marks.by_hand.get(name)
            automatic: float | None
            if name not in assignment.open_problems:
                automatic = record.kept[name].verdict.score
            else:
                automatic = 0 if name in record.blank else None
            extra = marks.extra.get(name, 0) + _carried(rule.adjustment, assignment, name)
            said = [*_reasons(marks, assignment, name), marks.comments.get(name, "")]
            wanted |= {
                f"auto:{name}": automatic,
                f"mark:{name}": by_hand.value if by_hand else None,
                f"extra:{name}": round(extra, 4) or None,
                f"waits:{name}": name in marks.outgrown if by_hand else automatic is None,
                _comment_key(assignment, name): "\n\n".join(filter(None, said)) or None,
            }
        if timing := marks.timings.get(assignment.name):
            submitted = timing.submitted and timing.submitted.astimezone(timezone.utc).isoformat()
            extension = timing.due.astimezone(timezone.utc) - (sheet.due or assignment.due)  # type: ignore[operator]
            wanted |= {"timestamp": submitted, "extension": extension.total_seconds() or None}
        wanted = {key: value for key, value in wanted.items() if key in entry.fields}
        return wanted | {"penalty": rule.penalty(*sheet.sums(entry.fields | wanted))}

    def _take_edits(
        self, marks: Marks, assignment: Assignment, entry: Entry, wanted: Fields
    ) -> None:
        agreed = self.book.agreed.get(marks.record.student, {}).get(assignment.name, {})
        if agreed.get("id") != entry.id:  # the gradebook, or this submission in it, is new to us
            agreed = {}
        edits = {
            key: value
            for key, value in entry.fields.items()
            if key in wanted and value not in (agreed.get(key), wanted[key])
        }
        for name in _points_of(assignment):
            self._take_mark(marks, name, entry, edits, agreed)
            if f"extra:{name}" in edits:
                carried = _carried(agreed.get("adjustment", 0), assignment, name)
                extra = round((edits[f"extra:{name}"] or 0) - carried, 4)
                if extra != marks.extra.get(name, 0):
                    self._decide(marks, "extra", name, extra)
            if _comment_key(assignment, name) in edits:
                comment = (edits[_comment_key(assignment, name)] or "").replace("\r\n", "\n")
                for reason in _reasons(marks, assignment, name):
                    comment = comment.replace(reason, "", 1)
                if comment.strip() != marks.comments.get(name, ""):
                    self._decide(marks, "comment", name, comment.strip())
        # A time that is known here stands: `nbgrader autograde` resets its own to the file's.
        if wanted.get("timestamp"):
            edits.pop("timestamp", None)
        self._take_lateness(marks, assignment, entry, edits)
        self._agree(marks, assignment, entry, {}, agreed.get("adjustment", 0))

    def _take_mark(
        self, marks: Marks, name: str, entry: Entry, edits: Fields, agreed: Fields
    ) -> None:
        ours, key = marks.by_hand.get(name), f"mark:{name}"
        is_confirmed = agreed.get(f"waits:{name}") and edits.get(f"waits:{name}") is False
        if not (key in edits or (is_confirmed and ours and ours.value == entry.fields[key])):
            return
        # A change to the mark that came from a partner is for this member alone.
        is_own = ours and (ours.student != marks.record.student or not ours.is_shared)
        shared = False if is_own else None
        self.book.mark(marks.record, name, entry.fields[key], by=FORMGRADER, shared=shared)
        if ours and not agreed:  # nobody knows which came last, so `mark` stands
            again = {"shared": shared, "criteria": ours.criteria}
            self.book.mark(marks.record, name, ours.value, ours.reason, ours.by, **again)

    def _take_lateness(
        self, marks: Marks, assignment: Assignment, entry: Entry, edits: Fields
    ) -> None:
        name, sheet = assignment.name, self.sheets[assignment.name]
        if "extension" in edits and sheet.due:
            until = sheet.due + timedelta(seconds=edits["extension"] or 0)
            self._decide(marks, "extend", name, until.isoformat(), is_local=False)
        if edits.get("timestamp"):
            self._decide(marks, "handed-in", name, edits["timestamp"], is_local=False)
        if entry.rule and "penalty" in edits and assignment.due:
            code, written = sheet.sums(entry.fields)
            earned = code + written - entry.rule.adjustment
            excess = edits["penalty"] - entry.rule.penalty(code, written)
            if abs(excess) > _ROUNDING and earned > 0:
                self._decide(marks, "penalty", name, min(1, max(0, edits["penalty"] / earned)))

    def _decide(self, marks: Marks, kind: Kind, subject: str, value: Any, **more: Any) -> None:
        self.book.decide(kind, marks.record.student, subject, value, by=FORMGRADER, **more)

    def _agree(
        self, marks: Marks, assignment: Assignment, entry: Entry, written: Fields, adjustment: float
    ) -> None:
        held = {
            key: value
            for key, value in (entry.fields | written).items()
            if value is not None and not key.startswith("auto:")
        }
        own = self.book.agreed.setdefault(marks.record.student, {})
        own[assignment.name] = dict(sorted(held.items()), id=entry.id, adjustment=adjustment)


def _update_release(tables: Tables, assignment: Assignment, sheet: Sheet) -> None:
    for name, points in _points_of(assignment).items():
        if sheet.points.get(name, points) != points:
            tables.set_points(sheet, name, points)
    if assignment.due and not sheet.due:
        tables.set_due(sheet, assignment.due)


def _points_of(assignment: Assignment) -> dict[str, float]:
    return {**assignment.exercises, **assignment.gates, **assignment.open_problems}


def _carrier(assignment: Assignment) -> str:
    """nbgrader has marks on cells only, so this cell carries the adjustments, as extra credit."""
    return next(iter(_points_of(assignment)))


def _carried(adjustment: float, assignment: Assignment, name: str) -> float:
    return adjustment if name == _carrier(assignment) else 0


def _comment_key(assignment: Assignment, name: str) -> str:
    return f"comment:{name}" if name in assignment.open_problems else f"comment:answer-{name}"


def _reasons(marks: Marks, assignment: Assignment, name: str) -> list[str]:
    """What the student is told in this cell about our decisions. A gate has no cell to say it."""
    reasons = []
    if own := marks.by_hand.get(name):
        reasons.append(own.reason)
        reasons += [f"{mark:g} of {most:g}: {text}" for text, mark, most in own.criteria or []]
    if name == _carrier(assignment):
        gates = (marks.by_hand[gate] for gate in assignment.gates if gate in marks.by_hand)
        gates = (each for each in gates if each.subject != name)  # a project may be the carrier
        reasons += [f"{d.subject}: {d.reason}" for d in gates if d.reason]
        reasons += [f"{d.value:+g}: {d.reason}" for d in marks.decisions if d.kind == "adjust"]
    return [untagged(printable(reason)) for reason in reasons if reason]


def _first_and_last(name: str) -> tuple[str, str]:
    """Without commas or quotes, which nbgrader's export does not escape."""
    words = untagged(printable(name)).replace('"', "'").split()
    last, comma, first = " ".join(words).partition(",")
    if not comma:
        first, _, last = last.rpartition(" ")
    return as_text(first.replace(",", "").strip()), as_text(last.strip())
