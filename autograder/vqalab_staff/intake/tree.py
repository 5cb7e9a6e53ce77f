"""Folders and zips as one kind of tree. Nothing is extracted, so no name can lead anywhere."""

import io
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from vqalab.errors import UsageError

MB = 2**20
MAX_DEPTH = 40  # folders within folders
MAX_INDEX_BYTES = 32 * MB  # a zip's list of names: about 200,000 files
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # flags of a zip's member

# All that the file system and zipfile raise for a damaged, encrypted or vanished file.
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Refused(UsageError):
    """A hand-in is past a limit, or cannot be read. The message says which."""


@dataclass(frozen=True)
class Item:
    """A file has `open`, a folder has `children`, and a link or a device has neither."""

    name: str
    size: int = 0
    open: Callable[[], IO[bytes]] | None = None
    children: Callable[[], Iterable["Item"]] | None = None
    path: Path | None = None  # of a folder on disk

    @property
    def is_zip(self) -> bool:
        return self.open is not None and self.name.lower().endswith(".zip")


def on_disk(path: Path) -> Item:
    """The item that a TA named. Only this one may be a link."""
    if not path.exists():
        raise UsageError(f"There is nothing at {path}.")
    return _disk_item(path.resolve())


def _disk_item(path: Path) -> Item:
    name = _tidy(path.name.encode(errors="replace").decode())
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return Item(name, children=lambda: map(_disk_item, path.iterdir()), path=path)
    if stat.S_ISREG(status.st_mode):
        return Item(name, status.st_size, open=lambda: path.open("rb"))
    return Item(name)


def in_zip(name: str, file: IO[bytes]) -> Item:
    """The content of a zip, as a folder. `file` must stay open while it is in use."""
    archive = zipfile.ZipFile(_SmallReads(file))
    members = [(_parts(member), member) for member in archive.infolist()]
    return Item(name, children=partial(_members, archive, [m for m in members if m[0]], 0))


class _SmallReads:
    """zipfile loads its whole index in one read, so limiting reads limits its memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if size > MAX_INDEX_BYTES:
            raise Refused(f"A zip's list of files is over {MAX_INDEX_BYTES // MB} MB long.")
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def _parts(member: zipfile.ZipInfo) -> list[str]:
    name = member.filename
    # Canvas and macOS write UTF-8 names without the flag that says so.
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    parts = _tidy(name).replace("\\", "/").split("/", 2 * MAX_DEPTH)
    return [part for part in parts if part not in ("", ".", "..")]


def _members(
    archive: zipfile.ZipFile, members: list[tuple[list[str], zipfile.ZipInfo]], depth: int
) -> Iterator[Item]:
    folders: dict[str, list[tuple[list[str], zipfile.ZipInfo]]] = {}
    for parts, member in members:
        if len(parts) > depth + 1:
            folders.setdefault(parts[depth], []).append((parts, member))
        elif member.is_dir():  # an empty folder is a student all the same
            folders.setdefault(parts[depth], [])
        elif stat.S_ISLNK(member.external_attr >> 16):
            yield Item(parts[depth])
        else:
            yield Item(parts[depth], member.file_size, partial(_open_member, archive, member))
    for name, inside in folders.items():
        yield Item(name, children=partial(_members, archive, inside, depth + 1))


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & _ENCRYPTED:
        raise io.UnsupportedOperation("it needs a password")
    # zipfile puts no bound on what one read of bzip2 or LZMA expands to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise io.UnsupportedOperation("it is compressed by another method than deflate")
    return archive.open(member)


def _tidy(name: str) -> str:
    """macOS writes é as two characters, and a roster as one."""
    return unicodedata.normalize("NFC", name)
