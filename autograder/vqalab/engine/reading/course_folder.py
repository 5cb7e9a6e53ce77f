"""What a course's folder holds besides `course.toml`: lessons, checks and declared files.

The staff's folder has solutions. A kit and a Gradescope archive have a recording in their place.
"""

import functools
import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

import tomli

from vqalab.engine.model.catalogue import DEFAULT, installed_catalogue
from vqalab.errors import UsageError

RECORDED = "recorded"
INDEX = "index.json"
RECORDED_CHECKS = "checks.py.txt"
MAX_DECLARED_BYTES = 50 * 2**20
# A top-level definition: its first line, and the blank, indented or comment lines that follow.
_DEFINITION = re.compile(r"^(?:def|class) +(\w+).*(?:\n(?:[\s#)].*)?(?=\n|\Z))*", re.MULTILINE)


def settings_in(folder: Path) -> dict[str, Any]:
    file = folder / "course.toml"
    return _parsed(file.read_bytes()) if file.is_file() else {}


@functools.lru_cache(maxsize=8)
def _parsed(content: bytes) -> dict[str, Any]:
    return tomli.loads(content.decode("utf-8-sig"))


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
    file = checks_file(folder)
    is_trusted = recording_of(folder) or folder.name != "assignments"
    return _read(file) if is_trusted and file.is_file() else ""


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def own_exercises(folder: Path, settings: dict[str, Any]) -> dict[str, str]:
    """Those whose checks follow from a lesson's solution, each with its assignment."""
    if recording := recording_of(folder):
        return index_of(recording)["exercises"]
    installed = installed_catalogue(settings.get("catalogue", DEFAULT)).exercises
    own, projects = {}, own_projects(settings)
    for assignment, entry in settings.get("assignments", {}).items():
        file = folder / f"{assignment}.py"
        lesson = _read(file) if file.is_file() else ""
        if "BEGIN SOLUTION" not in lesson:
            continue
        listed = entry.get("exercises", ()) if isinstance(entry, dict) else ()
        # A lesson of the installed course, or a copy of one, keeps that course's checks.
        taken = installed if "vqalab.lesson" in lesson else {}
        for definition in _DEFINITION.finditer(lesson):
            name = definition[1]
            is_practice = "BEGIN SOLUTION" in definition[0] and f'.check("{name}")' in lesson
            if name not in (*taken, *projects) and (name in listed or is_practice):
                own[name] = assignment
    return own


def own_gates(folder: Path) -> list[str]:
    return re.findall(r"""\bGate\(\s*(?:name *= *)?["'](\w+)["']""", read_checks(folder))


def own_projects(settings: dict[str, Any]) -> list[str]:
    entries = [each for each in settings.get("assignments", {}).values() if isinstance(each, dict)]
    tables = [entry.get("projects") for entry in entries]
    return [name for table in tables if isinstance(table, dict) for name in table]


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
