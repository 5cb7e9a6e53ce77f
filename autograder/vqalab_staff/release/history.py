"""`releases.txt`: the kits that have been released, and how far into the course they go."""

from dataclasses import dataclass, field
from pathlib import Path

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.archives import history_files

_HEADING = "# The kits released, oldest first, and the cut that `release` keeps. Commit it."
_THROUGH, _RELEASED = "through: ", "released: "


@dataclass(frozen=True)
class Releases:
    kits: list[str] = field(default_factory=list)  # their ids
    through: str = ""  # an assignment or "all"; empty if none is recorded
    released: list[str] = field(default_factory=list)  # the last kit's assignments


def read_history(course: Course, out: Path) -> Releases:
    file = next((place for place in history_files(course, out) if place.is_file()), None)
    if not file:
        return Releases()
    try:
        lines = [line.strip() for line in file.read_text(encoding="utf-8-sig").splitlines()]
    except UnicodeError as error:
        raise UsageError(f"{file} is not UTF-8. Restore it from git.") from error
    cuts = list(dict.fromkeys(_after(_THROUGH, lines)))
    if len(cuts) > 1:
        raise UsageError(f"{file} has two cuts, {cuts[0]} and {cuts[1]}. Remove one of the lines.")
    kits = [line for line in lines if line.isalnum()]
    return Releases(kits, "".join(cuts), _after(_RELEASED, lines))


def _after(label: str, lines: list[str]) -> list[str]:
    return [line.removeprefix(label).strip() for line in lines if line.startswith(label)]


def write_history(course: Course, out: Path, history: Releases) -> None:
    released = [_RELEASED + name for name in history.released]
    lines = [_HEADING, *history.kits, _THROUGH + history.through, *released, ""]
    write_atomically(history_files(course, out)[0], "\n".join(lines))
