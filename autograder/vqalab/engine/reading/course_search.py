"""Finding the `course.toml` that a command means."""

import os
from collections.abc import Iterable
from pathlib import Path

from vqalab.errors import UsageError
from vqalab.files import PACKAGE_FOLDER, STAFF_FOLDER

_PLACES = ("solutions/course.toml", "assignments/course.toml", "course.toml")
_FIRST_COURSE = "visual-qa"  # the name of the one in solutions/


def find_course_file(path: Path | None) -> Path:
    """That file, the one in that folder, or that of the installed course of that name.

    The default is $VQALAB_COURSE, else the nearest one from the working folder upwards, else the
    one that came with the package.
    """
    named = path or os.environ.get("VQALAB_COURSE")
    return _named_file(Path(named)) if named else _nearest_file()


def _named_file(path: Path) -> Path:
    if path.is_file():
        return path
    installed = _installed_courses()
    if file := _first_file([path]) or installed.get(str(path)):
        return file
    names = f" The installed courses are {', '.join(installed)}." if installed else ""
    raise UsageError(f"There is no course.toml at {path}.{names}")


def _nearest_file() -> Path:
    here = Path.cwd()
    if file := _first_file(
        [here, *here.parents, PACKAGE_FOLDER, STAFF_FOLDER, *PACKAGE_FOLDER.parents[:2]]
    ):
        return file
    raise UsageError(f"There is no course.toml at {here}.")


def _first_file(folders: Iterable[Path]) -> Path | None:
    files = (folder / place for folder in folders for place in _PLACES)
    return next((file for file in files if file.is_file()), None)


def _installed_courses() -> dict[str, Path]:
    """Each one's course.toml, by name. A student's kit has none."""
    if not STAFF_FOLDER.is_dir():
        return {}
    top = STAFF_FOLDER if (STAFF_FOLDER / "solutions").is_dir() else PACKAGE_FOLDER.parents[1]
    folders = {_FIRST_COURSE: top} | {each.name: each for each in sorted(top.glob("courses/*"))}
    files = {name: folder / "solutions/course.toml" for name, folder in folders.items()}
    return {name: file for name, file in files.items() if file.is_file()}
