"""Fill one column of a sheet with final marks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from vqalab.errors import UsageError
from vqalab_staff.people.roster import ids_by_row, name_in
from vqalab_staff.people.sheet import plain, same_id
from vqalab_staff.reports.columns import Column, Platform
from vqalab_staff.words import some

_EXCUSED = "EX"
_EMPTY = ("", "na")  # as `plain` leaves "-" and "N/A"
_ROUNDING = 0.0051  # marks that differ by less are the same


@dataclass(frozen=True)
class Grade:
    student: str
    name: str
    origin: str
    share: float | None  # of the full marks; None for a student who waits or is excused


@dataclass
class Filling:
    """What would be written into a column, by row. `write` does it."""

    column: Column
    points: float
    marks: dict[int, float] = field(default_factory=dict)
    rows: dict[int, str] = field(default_factory=dict)  # every student's, with who that is
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, column: Column, points: float, grades: list[Grade]) -> "Filling":
        platforms = {grade.origin for grade in grades} - {Platform.PLAIN.value}
        if column.platform != Platform.PLAIN and platforms - {column.platform.value}:
            path = column.sheet.path
            raise UsageError(
                f"{path} is from another platform than the hand-ins, so its ids differ."
            )
        filling = cls(column, points)
        without_a_row = {grade.student: grade for grade in grades}
        for row, grade in filling._match(grades):
            without_a_row.pop(grade.student, None)
            filling._add(row, grade)
        if len(without_a_row) == len(grades):
            example = grades[0].student
            raise UsageError(
                f"No row of {column.sheet.path} has a student's id, such as {example}."
            )
        for grade in without_a_row.values():
            filling.remarks.append(f"{grade.name} ({grade.student}): has no row.".strip())
        return filling

    def _match(self, grades: list[Grade]) -> Iterator[tuple[int, Grade]]:
        sheet = self.column.sheet
        by_id = {same_id(g.student): g for g in grades} | {g.student: g for g in grades}
        is_canvas = any(grade.origin == Platform.CANVAS for grade in grades)
        for row, written in ids_by_row(sheet, [g.student for g in grades], is_canvas).items():
            self.rows[row] = f"{name_in(sheet, row)} ({written})".strip()
            if grade := by_id.get(written) or by_id.get(same_id(written)):
                yield row, grade
            else:
                self._remark(row, "left alone, as no hand-in has this id")

    def _add(self, row: int, grade: Grade) -> None:
        column = self.column
        if grade.share is None:
            return
        mark = grade.share * self.points
        if grade.origin == Platform.MOODLE and not _names(column.sheet.rows[row], grade.name):
            # A group's download carries the group's number, which may also be a participant's.
            self._remark(row, f"left alone, as the hand-in with this id is from {grade.name}")
        elif column.sheet.cell(row, column.index).upper() == _EXCUSED:
            self._remark(row, "left alone, as the sheet has them excused")
        elif column.platform == Platform.MOODLE and round(mark, 2) > self.points:
            self._remark(row, f"{mark:.2f} was cut to {self.points:g}, the most Moodle takes")
            self.marks[row] = self.points
        else:
            self.marks[row] = mark

    def _remark(self, row: int, what: str) -> None:
        self.remarks.append(f"Row {row + 1}, {self.rows[row]}: {what}.")

    def clashes(self) -> dict[int, str]:
        """The rows whose cell holds another mark, each with what would change."""
        sheet, index, clashes = self.column.sheet, self.column.index, {}
        for row, mark in self.marks.items():
            cell, number = sheet.cell(row, index), sheet.number(row, index)
            is_same = number is not None and math.isclose(number, mark, abs_tol=_ROUNDING)
            if plain(cell) not in _EMPTY and not is_same:
                clashes[row] = f"{self.rows[row]} has {cell}, and here {mark:.2f}"
        return clashes

    def settle_clashes(self, replace: bool | None) -> None:
        """None is what the TA has not said."""
        if not (clashes := self.clashes()):
            return
        told = some(list(clashes.values()), "; ")
        if replace is None:
            raise UsageError(
                f"'{self.column.heading}' holds other marks already: {told}. Nothing was written. "
                "Add --replace to write over them, or --keep to leave those cells."
            )
        self.remarks.append(f"{'Replaced' if replace else 'Kept as in the sheet'}: {told}.")
        if not replace:
            self.marks = {row: mark for row, mark in self.marks.items() if row not in clashes}

    def write(self, is_alone: bool) -> str:
        """The sheet's text. `is_alone` leaves out all that an upload could only set back."""
        sheet, decimal_mark = self.column.sheet, self.column.sheet.decimal_mark
        for row, mark in self.marks.items():
            sheet.put(row, self.column.index, f"{mark:.2f}".replace(".", decimal_mark))
        # Neither platform imports a title above the headings.
        first = max(0, sheet.header) if is_alone or self.column.platform != Platform.PLAIN else 0
        rows = sheet.rows[first:]
        if is_alone:
            kept = [row for row in sheet.body() if row in self.marks or self._is_about_points(row)]
            padded = (sheet.rows[row] + [""] * len(sheet.headings) for row in (first, *kept))
            columns = self.column.needed_beside()
            rows = [[cells[index] for index in columns] for cells in padded]
        return sheet.saved_as(rows)

    def _is_about_points(self, row: int) -> bool:
        return "pointspossible" in map(plain, self.column.sheet.rows[row])


def _names(cells: list[str], name: str) -> bool:
    words = [plain(cell) for cell in cells if any(map(str.isalpha, cell))]
    return any(word in plain(name) or plain(name) in word for word in words)
