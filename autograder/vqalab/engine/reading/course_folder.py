"""What a course's folder holds besides `course.toml`: lessons, checks and declared files.

The staff's folder has solutions. A kit and a Gradescope archive have a recording in their place.
"""

import functools
import json
from pathlib import Path, PurePosixPath
from typing import Any

from vqalab.engine.reading.settings import settings_in
from vqalab.errors import UsageError

RECORDED = "recorded"
INDEX = "index.json"
RECORDED_CHECKS = "checks.py.txt"
MAX_DECLARED_BYTES = 50 * 2**20


def recording_of(folder: Path) -> Path | None:
    """In a kit it lies in the package, so that it is installed, and updated, along with that."""
    places = [folder / RECORDED]
    if folder.name == "assignments":
        places.append(folder.parent / "vqalab" / RECORDED)
    return next((place for place in places if (place / INDEX).is_file()), None)


def index_of(recording: Path) -> dict[str, Any]:
    return json.loads((recording / INDEX).read_bytes())


def checks_file(folder: Path) -> Path:
    if recording := recording_of(folder):
        return recording / RECORDED_CHECKS
    return (folder.parent if folder.name == "solutions" else folder) / "checks.py"


def read_checks(folder: Path) -> str:
    """Empty for a folder of stubs without a recording: a file there may be a student's."""
    is_trusted = recording_of(folder) or folder.name != "assignments"
    return _read(checks_file(folder)) if is_trusted else ""


def lesson_text(folder: Path, assignment: str) -> str:
    return _read(folder / f"{assignment}.py")


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def declared_files(folder: Path) -> dict[str, bytes]:
    """What `files` in course.toml names, by its path from the lessons."""
    if recording := recording_of(folder):
        names = index_of(recording)["files"]
        return {name: _content(recording / "files" / f"{name}.kept") for name in names}
    found: list[Path] = []
    for pattern in settings_in(folder).get("files", []):
        if PurePosixPath(pattern).is_absolute() or ".." in PurePosixPath(pattern).parts:
            raise UsageError(f"course.toml lists the file {pattern}, which is outside {folder}.")
        matches = sorted(folder.glob(pattern.rstrip("/")))
        if not matches:
            raise UsageError(f"course.toml lists the file {pattern}, which is not in {folder}.")
        found += [file for match in matches for file in (match, *sorted(match.rglob("*")))]
    files = [file for file in found if _is_content(file, folder)]
    if sum(file.stat().st_size for file in files) > MAX_DECLARED_BYTES:
        raise UsageError(f"The files that course.toml lists exceed {MAX_DECLARED_BYTES >> 20} MB.")
    return {file.relative_to(folder).as_posix(): _content(file) for file in files}


def undeclared_files(folder: Path) -> list[str]:
    """Those beside the lessons that students will not get."""
    lessons = [f"{name}.py" for name in settings_in(folder).get("assignments", {})]
    known = {"course.toml", *lessons, *declared_files(folder)}
    files = [file for file in sorted(folder.rglob("*")) if _is_content(file, folder)]
    names = [file.relative_to(folder).as_posix() for file in files]
    return [name for name in names if name not in known]


def _is_content(file: Path, folder: Path) -> bool:
    """Hidden files, such as the seed, and caches are not."""
    parts = file.relative_to(folder).parts
    return file.is_file() and not any(p.startswith(".") or p == "__pycache__" for p in parts)


def _content(file: Path) -> bytes:
    about = file.stat()
    return _content_as_of(file, about.st_mtime_ns, about.st_size)


@functools.lru_cache(maxsize=1000)
def _content_as_of(file: Path, _changed: int, _size: int) -> bytes:
    return file.read_bytes()
