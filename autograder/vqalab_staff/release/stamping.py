"""Giving a kit its stamp: its place among the course's releases, and what its exercises ask for."""

import json
from collections.abc import Sequence
from importlib import metadata

from vqalab.engine.facade import Course
from vqalab.kit.cells import with_stamp
from vqalab.kit.stamp import STAMP_FILE, Stamp, digest, is_the_courses, original_of
from vqalab_staff.archives import Files
from vqalab_staff.lessons.terms import current_terms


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
