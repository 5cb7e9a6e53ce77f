"""Sets of files, held in memory so that they can be audited before anything is written."""

import hashlib
import io
import zipfile
from pathlib import Path

from vqalab.engine.facade import Course, settings_in
from vqalab.files import write_atomically

Files = dict[str, bytes]  # by relative path, with forward slashes

TEMPLATES = Path(__file__).parent / "templates"
HISTORY_FILE = "releases.txt"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def content_of(files: Files) -> str:
    """One digest for these files, whatever they are called."""
    return digest("".join(sorted(map(digest, files.values()))).encode())


def notebook_path(step: str, assignment: str) -> str:
    return f"{step}/{assignment}/{assignment}.ipynb"


def root_for(course: Course, out: Path) -> Path:
    """Where the stubs, notebooks and gradebook go: beside `solutions/`, if there is such a folder.

    The folder above any other is not the course's, and within it the stubs' course.toml would be
    found before the real one.
    """
    is_in_own_folder = course.folder.name == "solutions" and not course.is_packaged
    return course.folder.parent if is_in_own_folder else out


def history_files(course: Course, out: Path) -> list[Path]:
    """Where the list of releases may be. It is written to the first.

    That is with the course, where git keeps it, unless nothing may be written there.
    """
    beside_the_stubs = root_for(course, out) / HISTORY_FILE
    if course.is_packaged or course.folder.name == "solutions":
        return [beside_the_stubs]
    return [course.folder / HISTORY_FILE, beside_the_stubs]


def read_folder(root: Path, folder: str = "", pattern: str = "*") -> Files:
    """What lies under `root / folder`, by its path from `root`."""
    return {
        file.relative_to(root).as_posix(): file.read_bytes()
        for file in sorted((root / folder).rglob(pattern))
        if file.is_file() and file.parent.name != "__pycache__"
    }


def write_folder(root: Path, files: Files) -> None:
    for name, content in files.items():
        if not (root / name).is_file() or (root / name).read_bytes() != content:
            write_atomically(root / name, content)


def write_generated(root: Path, files: Files) -> None:
    """Also remove what an earlier release made for an assignment that the course has dropped."""
    for name in settings_in(root / "assignments").get("assignments", {}):
        notebooks = (notebook_path(step, name) for step in ("source", "release"))
        for stale in {f"assignments/{name}.py", *notebooks} - set(files):
            (root / stale).unlink(missing_ok=True)
    write_folder(root, files)


def zipped(files: Files, folder: str = "") -> bytes:
    """The same files give the same bytes: names are sorted, and dates and modes are fixed."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(folder + name, date_time=(2020, 1, 1, 0, 0, 0))
            entry.create_system = 3  # Unix, whose modes follow
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
