"""Which grades folders own the marks of an nbgrader course, for `nbgrader export` to read."""

import os
from pathlib import Path

from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.nbgrader.config import CONFIG_FILE, load_config

OWNERS_FILE = "grades-folders.txt"
_HEADING = "# The grades folders from which `nbgrader export` takes its marks."
_PLUGIN = "vqalab_staff.release.plugins.FinalMarks"
_SETTING = f"""
# `nbgrader export` writes the final marks of vqalab's grades folders.
c.ExportApp.plugin_class = "{_PLUGIN}"
"""


def owners(root: Path) -> list[Path]:
    folders = [root / line for line in _listed(root)]
    for folder in folders:
        if not (folder / "run.json").is_file():
            raise UsageError(
                f"{folder} held marks of this course, and is gone. Correct its line in "
                f"{root / OWNERS_FILE}, or delete that line."
            )
    return folders


def register(root: Path, folder: Path) -> list[str]:
    """Have `nbgrader export` read this folder. Returns what the TA should know of that."""
    listed = _listed(root)
    if folder.resolve() not in [(root / line).resolve() for line in listed]:
        listed.append(_as_seen_from(root.resolve(), folder.resolve()))
        write_atomically(root / OWNERS_FILE, "\n".join([_HEADING, *listed, ""]))
    file, plugin = root / CONFIG_FILE, load_config(root).ExportApp.get("plugin_class")
    if not plugin:
        write_atomically(file, file.read_bytes() + _SETTING.encode())
        return [f"Added a line to {file}, so that `nbgrader export` writes final marks alone."]
    if plugin != _PLUGIN:
        return [f"{file} names an export plugin of its own. Only {_PLUGIN} knows who is waiting."]
    return []


def _listed(root: Path) -> list[str]:
    file = root / OWNERS_FILE
    lines = file.read_text(encoding="utf-8-sig").splitlines() if file.is_file() else []
    return [line.strip() for line in lines if line.strip() and line != _HEADING]


def _as_seen_from(root: Path, folder: Path) -> str:
    """Relative where it can be, so that both may move together."""
    is_on_one_drive = root.anchor == folder.anchor
    return Path(os.path.relpath(folder, root) if is_on_one_drive else folder).as_posix()
