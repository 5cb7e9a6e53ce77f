"""A student's answers for a notebook to train with, also those of other lessons."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vqalab.authoring.snapshot import snapshot
from vqalab.engine.judging.saved_parts import load_parts
from vqalab.engine.model.course import Course
from vqalab.errors import UsageError


class Answers(dict[str, Any]):
    """Functions and classes by name, with a record of their code when they were taken."""

    def __init__(self, answers: Mapping[str, Any], taken_as: Mapping[str, list[Any]]) -> None:
        super().__init__(answers)
        self.taken_as = taken_as


class Found:
    """Where an answer is written: in the notebook, or in a saved `file`."""

    def __init__(self, name: str, scope: Mapping[str, Any], file: Path | None = None) -> None:
        self.name, self.scope, self.file = name, scope, file
        self._as_loaded = snapshot(scope[name]) if file else None

    def snapshot(self) -> list[Any]:
        """A saved answer counts as loaded, since use may change it: torch wraps an optimiser."""
        return self._as_loaded or snapshot(self.scope.get(self.name))


def saved_part(course: Course, name: str) -> tuple[Any, Path] | None:
    """The student's own, from the latest saved file of its assignment in which it is started."""
    if name not in course.homes:  # its assignment has not been released yet
        return None
    pattern = f"{course.homes[name]}*"
    here = Path.cwd()
    # In nbgrader's layout, each notebook lies in a folder named after its assignment.
    folders = [here, course.folder, course.folder.parent / "notebooks", *here.parent.glob(pattern)]
    files = {file for folder in folders for file in folder.glob(pattern) if file.is_file()}
    for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
        try:
            return load_parts(file, [name])[name], file
        except UsageError:
            continue
    return None
