"""Fill in Canvas's gradebook, Moodle's worksheet, or a plain sheet of ids."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from vqalab.errors import UsageError
from vqalab_staff.people.roster import CANVAS_IDS, WHO, ids_by_row, name_in, read_class_sheet
from vqalab_staff.people.sheet import Sheet, as_text, plain, same_id

_AMOUNT = r"\d+([.,]\d+)?"
_CANVAS_WHO = ("Student", "LastName", "FirstName", *CANVAS_IDS, "Root Account", "Section")
_CANVAS_RISK = (
    "Canvas takes every cell of this sheet, so it sets back any mark that was entered since you "
    "downloaded it, in any column. If that may be so, add --only-column."
)
_MOODLE_RISK = (
    "Moodle skips a row whose grade has changed since you downloaded this worksheet. "
    "For a second upload, download it again first."
)


@dataclass(frozen=True)
class Grade:
    student: str
    name: str
    origin: str
    share: float | None  # of the full marks
    why_none: str = ""


@dataclass
class Filled:
    text: str
    column: str
    points: float
    count: int = 0
    remarks: list[str] = field(default_factory=list)
    risk: str = ""  # of uploading a sheet that was downloaded a while ago


def fill(
    path: Path,
    grades: list[Grade],
    column: str | None,
    points: float | None,
    alone: bool = False,
    own: tuple[str, float] = ("Mark", 100),
) -> Filled:
    """Write each grade into its row, scaled to the column's points. No other cell changes.

    With `alone`, the rows and columns that an upload could only set back are left out.
    A plain sheet gets the heading and points of `own`, unless others are given.
    """
    sheet = read_class_sheet(path)
    is_canvas = _is_gradebook(sheet)
    is_moodle = not is_canvas and _is_worksheet(sheet, grades)
    origins = {grade.origin for grade in grades}
    if (is_canvas and "moodle" in origins) or (is_moodle and "canvas" in origins):
        raise UsageError(f"{path} is from another platform than the hand-ins, so its ids differ.")
    if is_canvas:
        target, points = _canvas_column(sheet, column, points)
    elif is_moodle:
        target, points = _moodle_column(sheet, column, points)
    else:
        own_heading, own_points = own
        target, points = _plain_column(sheet, column or own_heading), points or own_points
    if not points:
        raise UsageError(f"{path} gives '{sheet.headings[target]}' no points. Give --points.")

    by_id = {same_id(grade.student): grade for grade in grades} | {g.student: g for g in grades}
    unmatched = {grade.student: grade for grade in grades}
    decimal_mark, done, remarks = sheet.decimal_mark, set(), []
    ids = ids_by_row(sheet, list(unmatched), "canvas" in origins)
    for row, written in ids.items():
        who = f"Row {row + 1}, {name_in(sheet, row)} ({written})".replace(",  (", " (")
        grade = by_id.get(written) or by_id.get(same_id(written))
        if grade is None:
            remarks.append(f"{who}: left alone, as no hand-in has this id.")
            continue
        unmatched.pop(grade.student, None)
        if grade.share is None:
            remarks.append(f"{who}: left alone, as {grade.why_none}.")
        elif grade.origin == "moodle" and not _names(sheet.rows[row], grade.name):
            # A group's download carries the group's number, which may also be a participant's.
            remarks.append(f"{who}: left alone, as the hand-in with this id is from {grade.name}.")
        elif sheet.cell(row, target).upper() == "EX":
            remarks.append(f"{who}: left alone, as the sheet has them excused.")
        else:
            mark = grade.share * points
            if is_moodle and round(mark, 2) > points:
                remarks.append(f"{who}: {mark:.2f} was cut to {points:g}, the most Moodle takes.")
                mark = points
            sheet.put(row, target, f"{mark:.2f}".replace(".", decimal_mark))
            done.add(row)
    remarks += [f"{f'{g.name} ({g.student})'.strip()}: has no row." for g in unmatched.values()]
    if len(unmatched) == len(grades):
        raise UsageError(f"No row of {path} has the id of a student, such as {grades[0].student}.")
    heading = sheet.headings[target]
    risk = _MOODLE_RISK if is_moodle else ""
    if is_canvas and not alone:
        risk = _CANVAS_RISK
    if alone:
        _cut_down(sheet, target, ids.keys() - done, is_moodle)
    elif sheet.header > 0 and (is_canvas or is_moodle):
        remarks.append(f"Delete the {sheet.header} row(s) above the headings before you upload it.")
    return Filled(sheet.as_saved(), heading, points, len(done), remarks, risk)


def _is_gradebook(sheet: Sheet) -> bool:
    """Canvas's headings are English in every language. In German, Moodle's first is "ID" too."""
    if None in (sheet.column("ID"), sheet.column("Student", "LastName")):
        return False
    return bool(_canvas_choices(sheet)) or sheet.column("Section") is not None


def _is_worksheet(sheet: Sheet, grades: list[Grade]) -> bool:
    """Ids such as student17 look like Moodle's "Participant 17", but students bear them whole."""
    if not (participants := sheet.participants()):
        return False
    column, rows = participants
    students = {same_id(grade.student) for grade in grades}
    is_named_whole = any(same_id(sheet.cell(row, column)) in students for row in rows)
    return not is_named_whole or sheet.column("Identifier") is not None


def _cut_down(sheet: Sheet, target: int, left_alone: set[int], is_moodle: bool) -> None:
    wanted: set[int | None]
    if is_moodle:
        wanted = {*range(len(sheet.headings))} - {sheet.column("Feedback comments")}
    else:
        wanted = {target, *map(sheet.column, (*_CANVAS_WHO, *WHO))}
    columns = [column for column in range(len(sheet.headings)) if column in wanted]
    rows = [sheet.header, *(row for row in sheet.body() if row not in left_alone)]
    padded = (sheet.rows[row] + [""] * len(sheet.headings) for row in rows)
    sheet.rows, sheet.header = [[cells[column] for column in columns] for cells in padded], 0


def _names(cells: list[str], name: str) -> bool:
    words = [plain(cell) for cell in cells if any(map(str.isalpha, cell))]
    return any(word in plain(name) or plain(name) in word for word in words)


def _named_column(sheet: Sheet, wanted: str | None, choices: list[int]) -> int:
    found = choices
    if wanted:
        found = [i for i in choices if plain(sheet.headings[i]) == plain(wanted)]
        found = found or [i for i in choices if sheet.headings[i].rpartition(" (")[0] == wanted]
        found = found or [i for i in choices if plain(wanted) in plain(sheet.headings[i])]
    if len(found) != 1:
        listed = ", ".join(f"'{sheet.headings[i]}'" for i in found or choices)
        raise UsageError(
            f"Say with --column which column of {sheet.path} to fill: {listed}."
            if listed
            else f"{sheet.path} has no assignment's column. Export the gradebook again."
        )
    return found[0]


def _plain_column(sheet: Sheet, heading: str) -> int:
    """The column with this heading, which is added if there is none."""
    is_bare = sheet.header < 0 and sheet.rows and all(len(cells) <= 1 for cells in sheet.rows)
    if is_bare:
        sheet.rows, sheet.header = [["ID"], *sheet.rows], 0
    if all(sheet.column(name) is None for name in WHO):
        raise UsageError(
            f"{sheet.path} is neither a Canvas gradebook, a Moodle worksheet (no 'Participant 17') "
            "nor a sheet with a column headed 'ID'."
        )
    if plain(heading) in map(plain, WHO):
        raise UsageError(f"'{heading}' says who the student is. Name another --column.")
    target = sheet.column(heading)
    if target is None:
        target = max(map(len, sheet.rows))
        for row in list(sheet.body()):
            sheet.put(row, target, "")
        sheet.put(sheet.header, target, as_text(heading))
    return target


def _canvas_choices(sheet: Sheet) -> list[int]:
    """An assignment's heading ends with its number; in a hand-made sheet, it follows Section."""
    choices = [i for i, heading in enumerate(sheet.headings) if re.search(r"\(\d+\)$", heading)]
    if not choices and (section := sheet.column("Section")) is not None:
        choices = [i for i, heading in enumerate(sheet.headings) if heading and i > section]
    return choices


def _canvas_column(
    sheet: Sheet, wanted: str | None, points: float | None
) -> tuple[int, float | None]:
    possible = [row for row in sheet.body() if "pointspossible" in map(plain, sheet.rows[row])]
    target = _named_column(sheet, wanted, _canvas_choices(sheet))
    return target, points or (sheet.number(possible[0], target) if possible else None)


def _moodle_column(
    sheet: Sheet, wanted: str | None, points: float | None
) -> tuple[int, float | None]:
    _, rows = sheet.participants() or (0, {})
    target, maximum = sheet.column("Grade"), sheet.column("Maximum Grade")
    if wanted:
        target = _named_column(sheet, wanted, list(range(len(sheet.headings))))
    if target is None:
        # In every language, the grade comes just before a column that repeats one number.
        repeats = [{sheet.cell(row, i) for row in rows} for i in range(1, len(sheet.headings))]
        found = [i for i, c in enumerate(repeats) if len(c) == 1 and re.fullmatch(_AMOUNT, min(c))]
        target = found[-1] if found else _named_column(sheet, None, list(range(len(repeats) + 1)))
    stated = (sheet.number(row, target + 1 if maximum is None else maximum) for row in rows)
    return target, points or next(filter(None, stated), None)
