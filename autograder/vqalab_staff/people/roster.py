"""Who is in the class: from a list of ids, a Canvas gradebook or a Moodle worksheet."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from vqalab.errors import UsageError
from vqalab_staff.people.sheet import Sheet, plain, read_sheet, same_id

CANVAS_IDS = ("ID", "SIS User ID", "SIS Login ID", "Integration ID")
_CANVAS_USER = ("ID", "Canvas user ID")  # in the gradebook, and in a list of groups
_IDS = (
    *(*CANVAS_IDS, "Canvas user ID", "Student ID", "User ID", "ID number", "Student number"),
    *("Username", "Login"),
)
_NAMES = ("Name", "Full name", "Student name", "Student")
_EMAILS = ("Email", "Email address")
_TIMES = (
    *("Submitted", "Submitted at", "Submitted on", "Submission time", "Submission date"),
    *("Time submitted", "Date submitted", "Handed in", "Timestamp", "Last modified (submission)"),
)
_GROUPS = ("Group", "Group name", "Team", "Pair", "Gruppe", "Groupe", "Grupo")
_REPOSITORIES = ("Repository", "Repository URL", "Repo", "Repo URL", "Student repository URL")
_STAFF = ("teacher", "instructor", "ta", "hta", "headta", "teachingassistant")  # as a Role
_EMAIL = re.compile(r"[^@\s]+@[^@\s:/]+\.\w+")
_LONGEST_EMAIL = 320
_DUE_DATES = ("Due date", "Due", "Deadline")
# Moodle's Status is a list of phrases, with " - " between them.
_EXTENSION = re.compile(r"Extension granted until:?\s*(.+?)\s*(?: - |-?$)", re.I | re.M)
WHO = (*_IDS, *_NAMES, *_EMAILS)
_HEADINGS = {plain(heading) for heading in (*WHO, "Identifier")}


@dataclass(frozen=True)
class Enrolled:
    student: str
    name: str
    submitted: str  # as written; it is read only if there is a due date
    row: int
    due: str = ""  # the student's own due date, as written
    extended: str = ""  # the end of an extension, as written
    group: str = ""
    repository: str = ""
    # By kind, as "email" or "sisloginid": what the student may be known by in another roster.
    ids: dict[str, str] = field(default_factory=dict)
    is_participant: bool = False  # then `student` is Moodle's number for this assignment alone


def read_class_sheet(path: Path) -> Sheet:
    return read_sheet(path, _HEADINGS.__contains__)


def name_in(sheet: Sheet, row: int) -> str:
    first = sheet.cell(row, sheet.column("First name"))
    last = sheet.cell(row, sheet.column("Last name", "Surname"))
    return sheet.cell(row, sheet.column(*_NAMES)) or f"{first} {last}".strip()


def ids_by_row(sheet: Sheet, students: Collection[str], canvas: bool = False) -> dict[int, str]:
    """Each row's id, from the column that `students` are known by."""
    columns = [
        sheet.column(name) for name in (_CANVAS_USER if canvas else (*_IDS, *_EMAILS, *_NAMES))
    ]
    if sheet.header < 0:
        columns = [0] if all(len(cells) <= 1 for cells in sheet.rows) else []
    column = sheet.best_column(columns, students)
    ids = {row: sheet.cell(row, column) for row in sheet.body() if plain(sheet.cell(row, column))}
    has_no_download = not students and sheet.column(*_REPOSITORIES) is not None
    if not canvas and not (has_no_download and ids) and (moodle := sheet.participants()):
        known = {same_id(student) for student in students}
        ids = max(moodle[1], ids, key=lambda ids: sum(same_id(i) in known for i in ids.values()))
    elif column is None:
        raise UsageError(f"{sheet.path} has no column of ids: head one with 'ID'.")
    # Canvas's gradebook has a row for the points, and one for the teacher's own "Student View".
    others = ("pointspossible", "studenttest", "teststudent")
    ids = {row: id_ for row, id_ in ids.items() if plain(name_in(sheet, row)) not in others}
    roles = sheet.column("Role")
    return {row: id_ for row, id_ in ids.items() if plain(sheet.cell(row, roles)) not in _STAFF}


def possible_ids(path: Path) -> set[str]:
    """What a hand-in may be named for, before it is known which column holds the ids."""
    sheet = read_class_sheet(path)
    columns = [sheet.column(name) for name in (*_IDS, *_EMAILS, *_NAMES)]
    if sheet.header < 0:
        columns = [0]
    ids = {sheet.cell(row, column) for row in sheet.body() for column in columns}
    return (ids | {plain(_group_in(sheet, row)) for row in sheet.body()}) - {""}


def has_repositories(path: Path) -> bool:
    return read_class_sheet(path).column(*_REPOSITORIES) is not None


def group_key(name: str) -> str:
    """Team 1.1 is not Team 11, but a folder may spell either with other punctuation.

    A spreadsheet may have turned 09 into 9 or 9.0, as it does an id.
    """
    parts = re.split(r"[\W_]+", same_id(name))
    words = re.sub(r"(?<!\d) | (?!\d)", "", " ".join(map(plain, parts)))
    return re.sub(r"(?<![\d ])0+(?=\d)", "", words)


def _group_in(sheet: Sheet, row: int) -> str:
    group = sheet.cell(row, sheet.column(*_GROUPS))
    return group if plain(group) not in ("", "na", "none", "nogroup") else ""


def _lasting_ids(sheet: Sheet, row: int, participant_column: int | None) -> dict[str, str]:
    columns = {plain(name): sheet.column(name) for name in _IDS}
    ids = {kind: sheet.cell(row, c) for kind, c in columns.items() if c != participant_column}
    # Moodle translates its headings. In another sheet, an address may be a partner's or a tutor's.
    cells = ids.values() if participant_column is None else map(str.strip, sheet.rows[row])
    emails = [cell for cell in cells if _EMAIL.fullmatch(cell[:_LONGEST_EMAIL])]
    ids["email"] = sheet.cell(row, sheet.column(*_EMAILS)) or next(iter(emails), "")
    return {kind: value for kind, value in ids.items() if plain(value)}


def read_roster(
    path: Path, students: Collection[str], canvas: bool, names: Collection[str] = ()
) -> dict[str, Enrolled]:
    """The class, by the ids in `students` where they match. The hand-ins bear these `names`."""
    sheet = read_class_sheet(path)
    participant_column, participants = sheet.participants() or (None, {})
    repositories = sheet.column(*_REPOSITORIES)
    spelling = {same_id(student): student for student in students}
    times, dues, status = sheet.column(*_TIMES), sheet.column(*_DUE_DATES), sheet.column("Status")
    roster: dict[str, Enrolled] = {}
    spellings: dict[str, str] = {}  # of groups
    for row, written in ids_by_row(sheet, students, canvas).items():
        student = written if written in students else spelling.get(same_id(written), written)
        submitted = sheet.cell(row, times).strip("-")  # Moodle writes "-" for never
        due = sheet.cell(row, dues).strip("-")
        extension = _EXTENSION.search(sheet.cell(row, status))
        group = _group_in(sheet, row)
        is_own_id = sheet.cell(row, participant_column) == written  # as student17 may be
        entry = Enrolled(
            student,
            name_in(sheet, row),
            submitted,
            row + 1,
            due,
            extended=extension[1] if extension else "",
            group=spellings.setdefault(group_key(group), group),
            repository=sheet.cell(row, repositories),
            ids=_lasting_ids(sheet, row, None if is_own_id else participant_column),
            is_participant=participants.get(row) == written,
        )
        first = roster.setdefault(student, entry)
        if first.submitted != submitted:
            raise UsageError(
                f"{path} gives {student} two times, in rows {first.row} and {row + 1}."
            )
        if first.group != entry.group:
            raise UsageError(
                f"{path} puts {student} in two groups, in rows {first.row} and {row + 1}."
            )
    groups = {group_key(entry.group) for entry in roster.values() if entry.group}
    is_by_group = not groups.isdisjoint(map(group_key, (*students, *names)))
    if students and not (roster.keys() & set(students) or is_by_group or repositories is not None):
        raise UsageError(
            f"Nobody in {path} has handed in. Its ids should be like '{min(students)}', "
            "in a column headed 'ID'."
        )
    return roster


def with_partners(students: Collection[str], roster: Collection[Enrolled]) -> set[str]:
    groups = {entry.group for entry in roster if entry.student in students} - {""}
    return {*students, *(entry.student for entry in roster if entry.group in groups)}


def are_two_people(was: str, now: str) -> bool:
    """A name may be spelt in another order, or joined up as in Canvas's files, or have changed."""
    one, other = ([word for word in map(plain, name.split()) if word] for name in (was, now))
    is_shared = any(word in plain(now) for word in one) or any(w in plain(was) for w in other)
    return bool(one and other) and not is_shared
