"""Writing a file for the TA. Nothing that is there already is ever lost."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.archives import Files, write_folder, zipped


def write_new(file: Path, text: str) -> None:
    if file.exists() and not _holds(file, text):
        raise _exists(file)
    write_atomically(file, text)


def write_numbered(file: Path, text: str) -> Path:
    """Under this name, or after the last of its series: x.csv, x-2.csv. Returns which."""
    taken = list(itertools.takewhile(Path.exists, _series(file)))
    if taken and _holds(taken[-1], text):
        return taken[-1]
    free = next(each for each in _series(file) if not each.exists())
    write_atomically(free, text)
    return free


def write_keeping_earlier(file: Path, text: str) -> list[str]:
    """For a table that is renewed under one name. Returns where the earlier one went."""
    remarks = []
    if file.exists() and not _holds(file, text):
        if not file.is_file():
            raise _exists(file)
        names = _series(file.with_stem(f"{file.stem}-earlier"))
        kept = next(each for each in names if not each.exists())
        write_atomically(kept, file.read_bytes())
        remarks.append(f"The earlier {file.name} is now {kept}.")
    write_atomically(file, text)
    return remarks


def write_bundle(out: Path, files: Files) -> None:
    """As a zip or a folder, by its name."""
    if out.exists():  # it may be the download, or hold a report that no longer belongs
        raise _exists(out)
    if out.suffix.lower() == ".zip":
        write_atomically(out, zipped(files))
    else:
        write_folder(out, files)


def _series(file: Path) -> Iterator[Path]:
    yield file
    yield from (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(2))


def _holds(file: Path, text: str) -> bool:
    return file.is_file() and file.read_bytes() == text.encode()


def _exists(path: Path) -> UsageError:
    return UsageError(f"{path} exists already. Name another, or delete it.")
