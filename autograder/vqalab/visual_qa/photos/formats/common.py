"""What every layout of questions is read into, and the finding and opening of its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vqalab.errors import UsageError

MAX_FILE_BYTES = 2**29  # of a file of questions
TRAIN, TEST = "train", "test"


class Question(NamedTuple):
    image: str  # as the source names it
    text: str
    answers: tuple[str, ...]  # one, or those of ten people
    split: str | None  # TRAIN or TEST, if the source says


@dataclass(frozen=True)
class QuestionSet:
    title: str
    questions: list[Question]
    remark: str = ""  # on what was left out


def named(files: list[Path], *names: str) -> Path | None:
    """The file with the first of these names that any has."""
    for name in names:
        found = [file for file in files if file.name.lower() == name.lower()]
        if len(found) > 1:
            raise UsageError(f"There are two sets of questions: {found[0]} and {found[1]}.")
        if found:
            return found[0]
    return None


def text_of(file: Path) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{file} is larger than {MAX_FILE_BYTES >> 20} MB.")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise UsageError(f"{file} is not UTF-8. Save it so: in Excel, as 'CSV UTF-8'.") from error
