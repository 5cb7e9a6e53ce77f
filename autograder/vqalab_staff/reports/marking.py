"""The sheet in which open problems are marked: a row for each student and problem."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vqalab.errors import UsageError, printable
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.marks import UNANSWERED, Marks, OpenProblem
from vqalab_staff.grades.records import FORMGRADER, Decision
from vqalab_staff.intake.versions import Work
from vqalab_staff.lessons.rubrics import Criterion
from vqalab_staff.people.roster import read_class_sheet
from vqalab_staff.people.sheet import as_text, for_spreadsheet, plain, same_id
from vqalab_staff.words import points, some

_LONGEST_CELL = 30_000  # Excel takes 32,767 characters
# How many decisions preceded the sheet, and a digest of the answer that it shows.
_VERSION = re.compile(r"v(\d+)-([0-9a-f]*)")

Row = dict[str, str]


def marking_row(
    book: Book, marks: Marks, problem: OpenProblem, answer: str | None, work: Work
) -> Row:
    text = "[Not found. See `show --unpack`.]" if answer is None else answer
    if len(text) > _LONGEST_CELL:
        text = text[:_LONGEST_CELL] + "\n[Cut short. See `show --unpack`.]"
    if work.documents:
        unread = [file.path for file in work.documents]
        text = f"{text}\n\n[Also handed in, and not read: {some(unread)}]".strip()
    mark, comment = _given(marks, problem), problem.comment
    if mark is not None and marks.waits_on(problem.name):
        text = f"[Marked {points(mark)}, before the answer or its points changed.]\n\n{text}"
        mark = None
    elif mark is None and work.is_unanswered(answer):  # an older folder does not know
        mark, comment = 0, UNANSWERED
    rubric, criteria = book.run.rubrics.get(problem.name, []), {}
    given = [points(own) for _, own, _ in problem.criteria]
    if mark is None or len(given) != len(rubric) or not all(given):
        given = [""] * len(rubric)
    elif rubric and math.isclose(mark, sum(own for _, own, _ in problem.criteria)):
        mark = None  # it is their sum
    for number, (criterion, own) in enumerate(zip(rubric, given, strict=True), 1):
        criteria[f"Criterion {number}"] = _described(criterion)
        criteria[f"Mark {number}"] = own
    team = book.run.team_of(marks.record.student)
    return {
        "Problem": problem.name,
        "ID": marks.record.student,
        "Name": "; ".join(filter(None, (book.run.students[member] for member in team))),
        "Answer": text,
        **criteria,
        "Mark": points(mark),
        "Out of": points(problem.max_score),
        "Comment": comment,
        "Version": f"v{book.last_saved}-{marks.record.answers.get(problem.name, '')}",
    }


def _described(criterion: Criterion) -> str:
    return f"[{points(criterion.points)}] {criterion.text}"


def is_waiting(row: Row) -> bool:
    return not (row["Mark"] or row.get("Mark 1"))


def split(rows: list[Row], markers: list[str]) -> dict[str, list[Row]]:
    """Deal out the rows in turn, so that each marker has a like share of every problem."""
    dealt = sorted(rows, key=lambda row: (not is_waiting(row), row["Problem"], row["ID"]))
    return {
        marker: [row | {"Marker": marker} for row in dealt[turn :: len(markers)]]
        for turn, marker in enumerate(markers)
    }


def marking_sheet(rows: list[Row]) -> str:
    widest: Row = max(rows, key=len)  # it has the longest rubric
    headings = list(widest)
    rows = sorted(rows, key=lambda row: (row["Problem"], row["ID"]))
    cells = [[row.get(heading, "") for heading in headings] for row in rows]
    return for_spreadsheet([headings, *cells])


def _given(marks: Marks, problem: OpenProblem) -> float | None:
    """The mark without formgrader's extra credit, which comes on top of any new one."""
    decision = marks.by_hand.get(problem.name)
    return decision.value if decision else problem.score


@dataclass(frozen=True)
class _Entry:
    """One row."""

    mark: float | None  # None in a row that has only a comment
    comment: str | None  # None in a sheet without that column
    sheet: int | None  # None without a version, as in a sheet that was made by hand
    answer: str | None
    criteria: list[list[Any]] | None  # None in a sheet without those columns
    marker: str


class Import:
    """Takes a sheet's marks into a book. A row that is wrong raises."""

    def __init__(self, book: Book, graded: dict[str, Marks], path: Path, by: str | None) -> None:
        self.book, self.graded, self.by = book, graded, by
        self.sheet = read_class_sheet(path)
        if None in map(self.sheet.column, ("ID", "Problem", "Mark")):
            raise UsageError(f"{path} needs the columns ID, Problem and Mark.")
        self.recorded = self.unchanged = 0
        self.replaced: list[tuple] = []  # (student, problem, before, after)
        self.stale: list[tuple] = []  # (student, problem, what stands, what the sheet has)

    def take_all(self) -> None:
        ids = {same_id(as_text(printable(student))): student for student in self.graded}
        seen = set()
        for row in self.sheet.body():
            if not (self._marked_columns(row) or self._cell(row, "Comment")):
                continue
            written, name = self._cell(row, "ID"), self._cell(row, "Problem")
            student = written if written in self.graded else ids.get(same_id(written))
            if not student:
                raise self._wrong(row, f"no graded student has the id '{written}'")
            marks = self.graded[student]
            problem = next((p for p in marks.open_problems if p.name == name), None)
            hand_in = self.book.run.leader_of(student)
            if not problem or (hand_in, name) in seen:
                raise self._wrong(row, f"'{name}' is not an open problem, or stands twice")
            seen.add((hand_in, name))
            self._take(marks, problem, self._entry(row, marks, problem))

    def _cell(self, row: int, heading: str) -> str:
        return self.sheet.cell(row, self.sheet.column(heading))

    def _marked_columns(self, row: int) -> list[str]:
        """Of `Mark`, `Mark 1` and so on, the headings under which the row has something."""
        headings = (h for h in self.sheet.headings if re.fullmatch(r"mark\d*", plain(h)))
        return [heading for heading in headings if self._cell(row, heading)]

    def _wrong(self, row: int, cause: str) -> UsageError:
        return UsageError(f"{self.sheet.path}, row {row + 1}: {cause}.")

    def _number(self, row: int, heading: str, most: float) -> float:
        column = self.sheet.column(heading)
        mark = None if column is None else self.sheet.number(row, column)
        if mark is None or mark > most:
            raise self._wrong(row, f"'{self._cell(row, heading)}' is no mark from 0 to {most:g}")
        return mark

    def _entry(self, row: int, marks: Marks, problem: OpenProblem) -> _Entry:
        criteria = self._criteria(row, problem.name)
        mark = self._mark(row, marks, problem, criteria)
        comment = None if self.sheet.column("Comment") is None else self._cell(row, "Comment")
        if comment == UNANSWERED and mark != 0:  # the TA found an answer after all
            comment = ""
        if comment:
            comment = re.sub(r"^'(?=\s*[-=+@])", "", comment).replace("\r\n", "\n")  # see `as_text`
        version = _VERSION.fullmatch(self._cell(row, "Version"))
        sheet, answer = (int(version[1]), version[2] or None) if version else (None, None)
        answer = answer or marks.record.answers.get(problem.name)
        return _Entry(mark, comment, sheet, answer, criteria, self._cell(row, "Marker"))

    def _mark(
        self, row: int, marks: Marks, problem: OpenProblem, criteria: list[list[Any]] | None
    ) -> float | None:
        added = round(sum(given for _, given, _ in criteria), 4) if criteria else None
        if not self._cell(row, "Mark"):
            return added
        whole = self._number(row, "Mark", problem.max_score)
        if added is None or math.isclose(whole, added) or criteria == problem.criteria:
            return whole
        if self._was_filled_in(whole, marks, problem):
            return added
        raise self._wrong(row, f"the criteria add up to {added:g}, but Mark is {whole:g}")

    def _was_filled_in(self, whole: float, marks: Marks, problem: OpenProblem) -> bool:
        """Whether `answers` may have written this mark, which the criteria then replace."""
        past = (d for d in self.book.about(marks.record.student) if d.subject == problem.name)
        earlier = [decision.value for decision in past if not decision.criteria]
        return whole in earlier or (whole == 0 and problem.name in marks.record.blank)

    def _criteria(self, row: int, problem: str) -> list[list[Any]] | None:
        """All of a rubric's marks, or none: a gap is not taken for 0."""
        rubric = self.book.run.rubrics.get(problem, [])
        headings = [f"Mark {number}" for number in range(1, len(rubric) + 1)]
        for heading in map(plain, self._marked_columns(row)):
            if heading not in map(plain, ["Mark", *headings]):
                raise self._wrong(row, f"{problem} has no criterion {heading.removeprefix('mark')}")
        gaps = [heading for heading in headings if not self._cell(row, heading)]
        if gaps == headings:
            return None if self.sheet.column("Mark 1") is None else []
        if gaps:
            raise self._wrong(row, f"'{gaps[0]}' is empty. Give every criterion a mark")
        for number, criterion in enumerate(rubric, 1):
            shown = self._cell(row, f"Criterion {number}")
            if shown and plain(shown) != plain(_described(criterion)):
                cause = f"criterion {number} is no longer '{shown}'. Write a new sheet"
                raise self._wrong(row, cause)
        return [
            [criterion.text, self._number(row, heading, criterion.points), criterion.points]
            for heading, criterion in zip(headings, rubric, strict=True)
        ]

    def _take(self, marks: Marks, problem: OpenProblem, entry: _Entry) -> None:
        name, before = problem.name, _given(marks, problem)
        is_current = entry.answer == marks.record.answers.get(name)
        if entry.comment == UNANSWERED:  # `answers` wrote this row, and nobody has changed it
            if before and is_current:
                self.stale.append((marks.record.student, name, before, entry.mark))
            else:
                self.unchanged += 1
            return
        is_confirmed = marks.waits_on(name) and is_current and entry.sheet is not None
        is_same = points(entry.mark) == points(before) and entry.criteria in (
            None,
            problem.criteria,
        )
        has_new_mark = entry.mark is not None and (is_confirmed or not is_same)
        has_new_comment = entry.comment not in (None, marks.comments.get(name, "").strip())
        # An empty cell removes a comment only if the sheet showed it.
        has_new_comment &= bool(entry.comment) or not self._is_stale(entry, marks, name, "comment")
        change = marks.record.student, name, before, entry.mark
        if not (has_new_mark or has_new_comment):
            self.unchanged += 1
        elif self._is_stale(entry, marks, name, "mark" if has_new_mark else "comment"):
            self.stale.append(change)
        else:
            self._record(marks, name, entry, has_new_mark, has_new_comment)
            if has_new_mark and before is not None:
                self.replaced.append(change)

    def _record(
        self, marks: Marks, name: str, entry: _Entry, has_new_mark: bool, has_new_comment: bool
    ) -> None:
        by, sheet = self.by or entry.marker, entry.sheet or 0
        comment = entry.comment or ""
        if has_new_mark:
            more = {"sheet": sheet, "answer": entry.answer, "criteria": entry.criteria}
            self.book.mark(marks.record, name, entry.mark, comment, by, **more)
        if has_new_comment and not (has_new_mark and comment):
            self.book.decide("comment", marks.record.student, name, comment, by=by, sheet=sheet)
        self.recorded += 1

    def _is_stale(self, entry: _Entry, marks: Marks, name: str, kind: str) -> bool:
        """Whether the mark or comment that stands came after the sheet, and not from it."""

        def sets_it(decision: Decision) -> bool:
            gives_a_comment = kind == "comment" and decision.kind == "mark" and decision.reason
            return decision.subject == name and (decision.kind == kind or bool(gives_a_comment))

        standing = next(filter(sets_it, reversed(marks.decisions)), None)
        if not standing or standing.value is None:
            return False
        if entry.sheet is not None and standing.number <= entry.sheet:
            return False
        # Older versions did not note who decided, nor whether a mark came from a sheet.
        if standing.by == FORMGRADER or (standing.by and standing.sheet != (entry.sheet or 0)):
            return True
        past = list(filter(sets_it, self.book.about(marks.record.student)))
        if kind == "comment":  # as in an old copy of the sheet
            return entry.comment in [decision.remark for decision in past]
        given = entry.mark, entry.comment or "", entry.criteria or None
        return given in [(d.value, d.reason, d.criteria or None) for d in past]
