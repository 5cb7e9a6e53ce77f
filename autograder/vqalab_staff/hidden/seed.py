"""The secret seed: drawn once for a course, and kept out of git."""

import os
import secrets
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab.files import cache_folder, write_atomically
from vqalab_staff.archives import history_files, root_for

SEED_VARIABLE = "VQALAB_SEED"
_MOST_DIGITS = 18
_SMALLEST_DRAWN = 10**14  # a drawn seed has 15 digits
EXAMPLES_SEED = 31_415_926  # for a course's example class, whose marks are nobody's
_DEFAULT_OUT = "dist"  # of `release`


def secret_seed(course: Course) -> int:
    """For grading. The notebooks of a release show it as well as the list of releases does."""
    out = seed_file(course).parent / _DEFAULT_OUT / course.output_name
    traces = [*history_files(course, out), root_for(course, out) / "release"]
    return _seed(course, is_released=any(map(Path.exists, traces)))


def seed_for_a_release(course: Course, out: Path) -> int:
    """A copy of a course may come with its notebooks, so only the list shows an earlier kit."""
    return _seed(course, is_released=any(map(Path.exists, history_files(course, out))))


def _seed(course: Course, is_released: bool) -> int:
    """$VQALAB_SEED, or else the number in the course's seed file.

    A course that was never released gets one now. Another seed would give a released course other
    hidden cases than its earlier marks came from.
    """
    if text := os.environ.get(SEED_VARIABLE, "").strip():
        return _number(text, SEED_VARIABLE)
    file = seed_file(course)
    if is_released and not file.exists():
        raise UsageError(
            f"The secret seed is missing, and this course has been released. Copy {file} from "
            "whoever released or graded it. To start a term of your own with a new seed, run "
            "`vqalab-staff seed`."
        )
    draw_seed(course)
    return _number(file.read_text(encoding="utf-8-sig", errors="replace").strip(), file)


def seed_for(course: Course, sources: Collection[Path]) -> int:
    """The seed to grade these with. The example class needs no secret, and draws none."""
    examples = course.folder.parent / "examples"
    are_examples = sources and all(path.resolve().is_relative_to(examples) for path in sources)
    has_seed = seed_file(course).exists() or os.environ.get(SEED_VARIABLE, "").strip()
    return EXAMPLES_SEED if are_examples and not has_seed else secret_seed(course)


def seed_file(course: Course) -> Path:
    """`.seed` beside `course.toml`. Each of a wheel's courses has its own in the working folder."""
    if not course.is_packaged:
        return course.folder / ".seed"
    return Path.cwd() / (f".seed-{course.output_name}" if course.output_name else ".seed")


def draw_seed(course: Course) -> bool:
    """Whether it had none."""
    file = seed_file(course)
    if file.exists():
        return False
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "seed.lock"):  # two first runs must agree
        if not file.exists():
            write_atomically(file, f"{_SMALLEST_DRAWN + secrets.randbelow(9 * _SMALLEST_DRAWN)}\n")
            file.chmod(0o600)
    return True


def _number(text: str, origin: object) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise UsageError(f"{origin} must hold one whole number, of at most {_MOST_DIGITS} digits.")
    return int(text)
