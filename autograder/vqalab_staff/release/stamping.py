"""Giving a kit its stamp: its place among the course's releases, and what its exercises ask for."""

import json
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from vqalab.engine.facade import Course
from vqalab.files import write_atomically
from vqalab.kit.cells import with_stamp
from vqalab.kit.stamp import STAMP_FILE, Stamp, digest, is_the_courses, original_of
from vqalab_staff.archives import Files
from vqalab_staff.lessons.terms import current_terms

HISTORY_FILE = "releases.txt"
_HISTORY_HEADING = (
    "# The kits released, oldest first. Commit it: `vqalab update` knows old kits by it."
)


def read_history(root: Path) -> list[str]:
    file = root / HISTORY_FILE
    lines = file.read_text(encoding="utf-8-sig").splitlines() if file.is_file() else []
    return [line.strip() for line in lines if line.strip().isalnum()]


def write_history(root: Path, history: Sequence[str]) -> None:
    write_atomically(root / HISTORY_FILE, "\n".join([_HISTORY_HEADING, *history, ""]))


def stamped(kit: Files, course: Course, history: Sequence[str]) -> Files:
    """A kit that equals the last one released keeps its number, and so every byte."""
    identity = digest(json.dumps({name: digest(kit[name]) for name in sorted(kit)}).encode())
    stamp = Stamp(
        title=course.title,
        version=metadata.version("vqalab"),
        assignments=[assignment.name for assignment in course.assignments],
        history=[*history] if identity in history[-1:] else [*history, identity],
        checks={name: terms["digest"] for name, terms in current_terms(course).items()},
        files={},
    )
    kit = dict(kit)
    for name in (name for name in kit if name.endswith(".ipynb")):  # it may be handed in alone
        kit[name] = with_stamp(json.loads(kit[name]), stamp.brief()).encode()
    kit |= {original_of(name): kit[name] for name in kit if not is_the_courses(name)}
    stamp.files.update({name: digest(kit[name]) for name in sorted(kit)})
    return kit | {STAMP_FILE: stamp.to_bytes()}
