"""Finding the files of a folder, and an image by the name that a question gives it."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from vqalab.errors import UsageError

EXTENSIONS = (".jpg", ".jpeg", ".png")
MAX_FILES = 1_000_000  # in the data's folder, of any kind


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth, without the hidden ones and what macOS adds to an archive."""
    if not folder.is_dir():
        remedy = " Give the folder that holds it, unpacked." if folder.exists() else ""
        raise UsageError(f"{folder} is not a folder.{remedy}")
    files, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        if len(files) > MAX_FILES:
            raise UsageError(f"{folder} holds more than {MAX_FILES:,} files.")
    return files


class Album:
    """Finds an image by the end of its path, in any case, with or without its extension."""

    def __init__(self, folder: Path, files: list[Path]) -> None:
        images = [file for file in files if file.suffix.lower() in EXTENSIONS]
        self._by_path = {file.relative_to(folder).as_posix(): file for file in images}
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for file in images:
            self._by_stem[_plain(file.stem)].append(file)

    def find(self, name: str) -> Path | None:
        path = PurePosixPath(name.replace("\\", "/"))
        if exact := self._by_path.get(str(path)):
            return exact
        wanted = PurePosixPath(_plain(str(path)))
        if wanted.suffix in EXTENSIONS:
            found = [f for f in self._by_stem[wanted.stem] if f.suffix.lower() == wanted.suffix]
        else:
            found = self._by_stem[wanted.name]
        found = [file for file in found if _lies_in(file, wanted.parent.parts)]
        if len(found) > 1:
            raise UsageError(f"'{name}' could be {found[0]} or {found[1]}. Give its whole path.")
        return found[0] if found else None


def _lies_in(file: Path, folders: tuple[str, ...]) -> bool:
    """Whether these are the last folders on the file's path."""
    above = PurePosixPath(_plain(file.absolute().parent.as_posix())).parts
    return not folders or above[-len(folders) :] == folders


def _plain(name: str) -> str:
    """macOS stores é as two characters, Windows ignores case, and a table's spaces are tidied."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
