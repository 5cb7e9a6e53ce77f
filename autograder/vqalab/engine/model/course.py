"""A course: which exercises and gates there are, what they are worth, and the limits."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from vqalab.errors import UsageError, did_you_mean
from vqalab.files import STAFF_FOLDER

DEFAULT_LIBRARIES = ("einops",)


@dataclass(frozen=True)
class Limits:
    call_cpu_seconds: float = 5
    gate_cpu_seconds: float = 60
    memory_mb: float = 2048


@dataclass(frozen=True)
class LatePolicy:
    percent_per_day: float = 0
    grace_minutes: float = 0
    max_days: float = math.inf
    slip_days: float = 0  # each student's, for the term; late work spends them before any penalty


@dataclass(frozen=True)
class Assignment:
    """One file of the course. The three mappings go from a name to its points."""

    name: str
    exercises: Mapping[str, float]
    gates: Mapping[str, float]
    open_problems: Mapping[str, float]
    due: datetime | None = None
    groups: bool = False  # whether students may hand it in together

    @property
    def selectable(self) -> list[str]:
        """What -k selects it by. Open problems go with the exercises, where there are any."""
        return [*self.exercises, *self.gates] or [*self.open_problems]


@dataclass(frozen=True)
class Course:
    folder: Path
    title: str
    assignments: tuple[Assignment, ...]
    limits: Limits
    late: LatePolicy
    # Every exercise of the whole course, in order, with its assignment. `select` keeps all of it,
    # because a selected exercise may call one that is not selected. Projects are here too.
    homes: Mapping[str, str]
    # What answers may import besides vqalab's own dependencies, each as pip takes it.
    libraries: tuple[str, ...] = DEFAULT_LIBRARIES
    timezone: str | None = None  # such as "Europe/Berlin"

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def is_packaged(self) -> bool:
        """Whether this course came with the wheel, so that nothing may be written beside it."""
        return self.folder.is_relative_to(STAFF_FOLDER)

    @property
    def output_name(self) -> str:
        """What keeps a wheel's further course apart from its first in a working folder, else ""."""
        return (
            self.folder.parent.name if self.folder.is_relative_to(STAFF_FOLDER / "courses") else ""
        )

    @property
    def exercises(self) -> dict[str, float]:
        return {name: points for a in self.assignments for name, points in a.exercises.items()}

    @property
    def gates(self) -> dict[str, float]:
        return {name: points for a in self.assignments for name, points in a.gates.items()}

    @property
    def projects(self) -> dict[str, float]:
        """The gates that a student writes as they do an exercise, and that so have a home."""
        return {name: points for name, points in self.gates.items() if name in self.homes}

    @property
    def written(self) -> list[str]:
        """What a student defines in code: the exercises and the projects."""
        return [*self.exercises, *self.projects]

    def written_in(self, assignment: Assignment) -> list[str]:
        return [name for name in (*assignment.exercises, *assignment.gates) if name in self.homes]

    @property
    def open_problems(self) -> dict[str, float]:
        return {name: points for a in self.assignments for name, points in a.open_problems.items()}

    @property
    def points(self) -> dict[str, float]:
        """The automatic points: exercises first, then gates."""
        return self.exercises | self.gates

    def select(self, pattern: str | None = None, training: bool = True) -> "Course":
        """Narrow the course to the comma-separated names in `pattern`, with or without gates."""
        names = {name for assignment in self.assignments for name in assignment.selectable}
        if pattern:
            names = {name for word in pattern.split(",") for name in self._named(word.strip())}
        if pattern and not names:
            raise UsageError(
                f"'{pattern}' is practice, and has nothing to mark. Run its notebook or its file."
            )
        if not training:
            names -= set(self.gates)
        if not names:
            chosen = f"'{pattern}' names" if pattern else "The course has"
            raise UsageError(f"{chosen} only training gates, which --no-training skips.")
        return self.only(names)

    def only(self, names: Collection[str]) -> "Course":
        """The course with just these exercises and gates."""
        narrowed = (
            replace(
                assignment,
                exercises={n: p for n, p in assignment.exercises.items() if n in names},
                gates={n: p for n, p in assignment.gates.items() if n in names},
            )
            for assignment in self.assignments
            if any(name in names for name in assignment.selectable)
        )
        return replace(self, assignments=tuple(narrowed))

    def _named(self, word: str) -> list[str]:
        """An exercise, a gate or an assignment (`a2` will do); failing those, a part of a name."""
        wanted = word.lower().removesuffix(".py").removesuffix(".ipynb")
        for assignment in self.assignments:
            if wanted in (assignment.name.lower(), assignment.name.lower().split("_")[0]):
                return assignment.selectable
        found = [name for name in self.points if name.lower() == wanted]
        found = found or [name for name in self.points if wanted in name.lower()]
        if not found:
            known = [*self.points, *(assignment.name for assignment in self.assignments)]
            raise UsageError(
                f"No exercise, gate or assignment is called '{word}'{did_you_mean(word, known)}"
            )
        return found
