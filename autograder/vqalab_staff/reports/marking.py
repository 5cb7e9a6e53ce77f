"""The sheet in which open problems are marked: a row for each student and problem."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vqalab.errors import UsageError, printable
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.marks import UNANSWERED, Marks, OpenProblem
from vqalab_staff.grades.records import Criterion, Decision
from vqalab_staff.intake.versions import Work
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
    if problem.name in marks.outgrown:
        text = f"[Marked {points(mark)}, before the answer or its points changed.]\n\n{text}"
        mark = None
    elif mark is None and work.is_unanswered(answer):  # an older folder does not know
        mark, comment = 0, UNANSWERED
    rubric, criteria = book.run.rubrics.get(problem.name, []), {}
    given = [points(own) for _, own, _ in problem.criteria]
    if mark is None or len(given) != len(rubric) or not all(given):
        given = [""] * len(rubric)
    elif rubric:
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
    """One row's mark."""

    mark: float
    comment: str
    sheet: int | None  # None without a version, as in a sheet that was made by hand
    answer: str | None
    criteria: list[list[Any]] | None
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
        for row in filter(self._marked_columns, self.sheet.body()):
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
        criteria, comment = self._criteria(row, problem.name), self._cell(row, "Comment")
        mark = round(sum(given for _, given, _ in criteria), 4) if criteria else 0
        if self._cell(row, "Mark"):
            whole = self._number(row, "Mark", problem.max_score)
            if not criteria:
                mark = whole
            elif not math.isclose(whole, mark) and not self._was_filled_in(whole, marks, problem):
                raise self._wrong(row, f"the criteria add up to {mark:g}, but Mark is {whole:g}")
        if mark and comment == UNANSWERED:  # the TA found an answer after all
            comment = ""
        comment = re.sub(r"^'(?=\s*[-=+@])", "", comment).replace("\r\n", "\n")  # see `as_text`
        version = _VERSION.fullmatch(self._cell(row, "Version"))
        sheet, answer = (int(version[1]), version[2] or None) if version else (None, None)
        answer = answer or marks.record.answers.get(problem.name)
        return _Entry(mark, comment, sheet, answer, criteria, self._cell(row, "Marker"))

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
            return None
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
        standing = marks.by_hand.get(name)
        is_current = entry.answer == marks.record.answers.get(name)
        is_confirmed = (
            standing and name in marks.outgrown and is_current and entry.sheet is not None
        )
        is_same = (points(entry.mark), entry.comment) == (points(before), problem.comment.strip())
        is_same &= entry.criteria in (None, problem.criteria)
        if (is_same and not is_confirmed) or (entry.comment == UNANSWERED and not is_current):
            self.unchanged += 1
            return
        change = marks.record.student, name, before, entry.mark
        if before is not None and self._is_stale(entry, marks, standing):
            self.stale.append(change)
            return
        if before is not None:
            self.replaced.append(change)
        more = {"sheet": entry.sheet or 0, "answer": entry.answer, "criteria": entry.criteria}
        by = self.by or entry.marker
        self.book.mark(marks.record, name, entry.mark, entry.comment, by, **more)
        self.recorded += 1

    def _is_stale(self, entry: _Entry, marks: Marks, standing: Decision | None) -> bool:
        """Whether the mark that stands was given after the sheet was written, and not in it."""
        if entry.comment == UNANSWERED:
            return True
        if not standing or (entry.sheet is not None and standing.number <= entry.sheet):
            return False
        # Older versions did not note who decided, nor whether a mark came from a sheet.
        if standing.by and standing.sheet != (entry.sheet or 0):
            return True
        past = (d for d in self.book.about(marks.record.student) if d.kind == "mark")
        earlier = [(d.value, d.reason, d.criteria) for d in past if d.subject == standing.subject]
        return (entry.mark, entry.comment, entry.criteria) in earlier  # an old copy of the sheet
