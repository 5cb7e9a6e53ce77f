"""Read a CSV file as a spreadsheet saved it, and write it back the same way."""

import csv
import functools
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vqalab.errors import UsageError, printable

MAX_SHEET_BYTES = 50 * 2**20
_BOM = "\ufeff"
_PARTICIPANT = re.compile(r"[^\d,;\t]+?(\d+)")  # Moodle's "Participant 17", in any language

Rows = list[list[str]]


def plain(text: str) -> str:
    """A heading or a name without its case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def same_id(text: str) -> str:
    """What is left of an id after a spreadsheet has taken it for a number: 0042 and 42.0 are 42."""
    number = re.fullmatch(r"'?0*(\d+)(?:[.,]0+)?", text.strip())
    return number[1] if number else unicodedata.normalize("NFC", text.strip()).casefold()


@functools.lru_cache(maxsize=256)  # each row of a wide gradebook asks for the same columns
def _column(headings: tuple[str, ...], names: tuple[str, ...]) -> int | None:
    plains = [plain(heading) for heading in headings]
    return next((plains.index(plain(name)) for name in names if plain(name) in plains), None)


@dataclass
class Sheet:
    path: Path
    rows: Rows  # all of them: titles and empty rows too
    header: int  # which row holds the headings; -1 if none does
    delimiter: str
    text: str

    @property
    def headings(self) -> list[str]:
        return [cell.strip() for cell in self.rows[self.header]] if self.header >= 0 else []

    def column(self, *names: str) -> int | None:
        """The column of the first of these names that the sheet has."""
        return _column(tuple(self.rows[self.header]), names) if self.header >= 0 else None

    def body(self) -> Iterator[int]:
        """The rows below the headings that hold something."""
        headings = self.headings
        for row in range(self.header + 1, len(self.rows)):
            cells = [cell.strip() for cell in self.rows[row]]
            if any(cells) and cells != headings:
                yield row

    def cell(self, row: int, column: int | None) -> str:
        cells = self.rows[row]
        return cells[column].strip() if column is not None and column < len(cells) else ""

    def put(self, row: int, column: int, text: str) -> None:
        self.rows[row] += [""] * (column + 1 - len(self.rows[row]))
        self.rows[row][column] = text

    def number(self, row: int, column: int) -> float | None:
        """The cell's value, with a decimal point or a decimal comma."""
        text = "".join(self.cell(row, column).split())
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise UsageError(
                f"{self.path}, row {row + 1}: '{text}' could have decimals or be in the thousands. "
                "Write it with two decimals."
            )
        match = re.fullmatch(r"\+?(\d+|\d{1,3}(?:[.,']\d{3})+)(?:[.,](\d+))?", text)
        return float(f"{plain(match[1])}.{match[2] or 0}") if match else None

    @property
    def decimal_mark(self) -> str:
        for cell in (cell for row in self.rows for cell in row):
            if match := re.fullmatch(r"\d+([.,])\d\d?", cell.strip()):
                return match[1]
        return "," if self.delimiter == ";" else "."

    def best_column(self, columns: Iterable[int | None], students: Collection[str]) -> int | None:
        """Of several columns of ids, the first that names the most students.

        One column serves for all, as one student's number may be another's id in the next column.
        """
        ids = {same_id(student) for student in students}
        return max(
            (column for column in columns if column is not None),
            key=lambda column: sum(same_id(self.cell(row, column)) in ids for row in self.body()),
            default=None,
        )

    def participants(self) -> tuple[int, dict[int, str]] | None:
        """If this is a Moodle worksheet: its column of identifiers, and each row's id."""
        column = self.column("Identifier")
        if column is None:
            column = next((i for i, heading in enumerate(self.headings) if heading), 0)
        cells = {row: _PARTICIPANT.fullmatch(self.cell(row, column)) for row in self.body()}
        ids = {row: match[1] for row, match in cells.items() if match}
        words = {self.cell(row, column).removesuffix(number) for row, number in ids.items()}
        # The word is the same in every row, and longer than the s of a login such as s017.
        is_moodle = len(words) == 1 and all(len(word) > 3 or not word.isascii() for word in words)
        return (column, ids) if is_moodle and len(self.headings) >= 3 else None

    def saved_as(self, rows: Rows) -> str:
        """These rows, with the delimiter, line ends and byte-order mark of this sheet."""
        line_end = "\r\n" if "\r\n" in self.text else "\n"
        mark = _BOM if self.text.startswith(_BOM) else ""
        return mark + to_csv(rows, self.delimiter, line_end)


def to_csv(rows: Iterable[Iterable[object]], delimiter: str = ",", line_end: str = "\n") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=line_end).writerows(rows)
    return text.getvalue()


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a student's text as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def for_spreadsheet(rows: Iterable[Iterable[str]]) -> str:
    """A new CSV file that may hold students' text. Without the mark, Excel garbles names."""
    return _BOM + to_csv([as_text(printable(cell)) for cell in row] for row in rows)


def read_sheet(path: Path, is_heading: Callable[[str], bool]) -> Sheet:
    """Read a sheet. Its headings are in the first row that has a cell which `is_heading`."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise UsageError(f"{path} is larger than {MAX_SHEET_BYTES >> 20} MB.")
    csv.field_size_limit(MAX_SHEET_BYTES)  # Moodle puts a student's whole online text in a cell
    try:
        text = path.read_bytes().decode()
        readings = [_split(path, text, delimiter, is_heading) for delimiter in ",;\t|"]
    except (UnicodeError, csv.Error) as error:
        raise UsageError(f"{path} is not a CSV file in UTF-8. Save it as 'CSV UTF-8'.") from error
    return max(readings, key=lambda sheet: len(sheet.headings))


def _split(path: Path, text: str, delimiter: str, is_heading: Callable[[str], bool]) -> Sheet:
    lines = io.StringIO(text.removeprefix(_BOM), newline="")
    sheet = Sheet(path, list(csv.reader(lines, delimiter=delimiter)), -1, delimiter, text)
    top = sheet.rows[:50]
    known = [row for row, cells in enumerate(top) if any(is_heading(plain(c)) for c in cells)]
    # Failing those, the headings are in another language: take the first row of full width.
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in top]
    wide = [row for row, width in enumerate(widths) if width >= max(3, max(widths) - 1)]
    sheet.header = max(known, key=widths.__getitem__, default=wide[0] if wide else -1)
    return sheet
