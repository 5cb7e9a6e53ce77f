"""Where vqalab lies, where it keeps what it can rebuild, and how it writes without loss."""

import os
import uuid
from pathlib import Path

PACKAGE_FOLDER = Path(__file__).resolve().parent  # vqalab's own
# Where the staff's wheel keeps solutions/ and courses/, which a checkout has at its top.
STAFF_FOLDER = PACKAGE_FOLDER.parent / "vqalab_staff"


def cache_folder() -> Path:
    """The folder for generated data and trained models. Deleting it is always safe."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vqalab"
    return Path(os.environ.get("VQALAB_CACHE") or default)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that a reader, or a crash, sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
