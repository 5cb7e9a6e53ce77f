"""The secret seed: made on first use, and kept out of git."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab.files import cache_folder, write_atomically

_MOST_DIGITS = 18
_SMALLEST_DRAWN = 10**14  # a drawn seed has 15 digits


def secret_seed(course: Course) -> int:
    """$VQALAB_SEED, or else the number in the course's seed file."""
    if text := os.environ.get("VQALAB_SEED", "").strip():
        return _number(text, "VQALAB_SEED")
    file = seed_file(course)
    if not file.exists():
        _draw(file)
    return _number(file.read_text(encoding="utf-8-sig", errors="replace").strip(), file)


def seed_file(course: Course) -> Path:
    """`.seed` beside `course.toml`. Each of a wheel's courses has its own in the working folder."""
    if not course.is_packaged:
        return course.folder / ".seed"
    return Path.cwd() / (f".seed-{course.output_name}" if course.output_name else ".seed")


def _draw(file: Path) -> None:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "seed.lock"):  # two first runs must agree
        if not file.exists():
            write_atomically(file, f"{_SMALLEST_DRAWN + secrets.randbelow(9 * _SMALLEST_DRAWN)}\n")
            file.chmod(0o600)


def _number(text: str, origin: object) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise UsageError(f"{origin} must hold one whole number, of at most {_MOST_DIGITS} digits.")
    return int(text)
