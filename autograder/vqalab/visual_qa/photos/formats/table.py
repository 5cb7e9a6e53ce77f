"""One's own questions: a CSV with a row for each, as a spreadsheet saves it."""

import csv
import io
import unicodedata
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from vqalab.errors import UsageError
from vqalab.visual_qa.photos.formats.common import TEST, TRAIN, Question, QuestionSet, text_of

EXTENSIONS = (".csv", ".tsv")
COLUMNS = ("image", "question", "answer")
SPLIT = "split"  # a column that may be there
_DELIMITERS = ",;\t|"  # where a comma is the decimal mark, Excel separates with semicolons
_MOST_ROWS_ABOVE = 20  # the header: a title, or empty ones


def read(files: list[Path]) -> QuestionSet | None:
    """None if there is no table among `files`."""
    if not (tables := [file for file in files if file.suffix.lower() in EXTENSIONS]):
        return None
    file = _of_questions(tables)
    header, rows = _opened(file)
    if twice := [name for name in (*COLUMNS, SPLIT) if header.count(name) > 1]:
        raise UsageError(f"{file} has two columns called '{twice[0]}'.")
    asked = []
    try:
        for row in rows:
            cells = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in row]
            if any(cells) and _as_header(row) != header:  # tables that were joined repeat it
                asked.append(_question(header, cells))
    except (csv.Error, ValueError) as error:
        raise UsageError(f"{file}:{rows.line_num}: {error}.") from error
    return QuestionSet(file.name, asked)


def _of_questions(tables: list[Path]) -> Path:
    """Other tables, such as the results of an earlier run, may lie beside that of the questions."""
    fitting, faults = [], []
    for file in tables:
        try:
            _opened(file)
            fitting.append(file)
        except UsageError as error:
            faults.append(str(error))
    if not fitting:
        needs = f"A table of questions has the columns {', '.join(COLUMNS)}."
        raise UsageError(" ".join([*faults[:3], needs]))
    if len(fitting) > 1:
        raise UsageError(
            f"There are two sets of questions: {fitting[0]} and {fitting[1]}. Join them, with a "
            f"column '{SPLIT}' if one is to {TRAIN} on and one to {TEST}."
        )
    return fitting[0]


def _opened(file: Path) -> tuple[list[str], Any]:
    """The header, and a `csv.reader` of the rows below it."""
    text, fewest_lacking = text_of(file), list(COLUMNS)
    for delimiter in _DELIMITERS:
        rows = csv.reader(
            io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        with suppress(csv.Error):  # quotes make no sense with the wrong delimiter
            for header in map(_as_header, islice(rows, _MOST_ROWS_ABOVE + 1)):
                if not (lacking := [name for name in COLUMNS if name not in header]):
                    return header, rows
                fewest_lacking = min(fewest_lacking, lacking, key=len)
    raise UsageError(f"{file} lacks the column '{fewest_lacking[0]}'.")


def _as_header(row: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in row]


def _question(header: list[str], cells: list[str]) -> Question:
    if any(cells[len(header) :]):
        raise ValueError("there are more cells than columns. Put quotes around text with a comma")
    row = dict(zip(header, cells, strict=False))
    if empty := [name for name in COLUMNS if not row.get(name)]:
        raise ValueError(f"the {empty[0]} is missing")
    split = row.get(SPLIT, "").lower() if SPLIT in header else None
    if split not in (None, TRAIN, TEST):
        raise ValueError(f"the split must be {TRAIN} or {TEST}, not '{split}'")
    answer = unicodedata.normalize("NFKC", row["answer"]).lower().rstrip(". ") or row["answer"]
    return Question(row["image"], row["question"], (answer,), split)
