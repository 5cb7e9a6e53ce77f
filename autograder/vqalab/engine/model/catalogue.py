"""A course's exercises and gates by name. One is loaded for each course, and passed down."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from vqalab.engine.model.exercise import Code, Exercise
from vqalab.engine.model.gate import GateSpec


@dataclass(frozen=True, eq=False)
class Catalogue:
    exercises: Mapping[str, Exercise] = field(default_factory=dict)
    gates: Mapping[str, GateSpec] = field(default_factory=dict)
    # For an exercise or a gate, digests of the course's code that its verdict depends on.
    digests: Callable[[str], list[str]] = lambda _: []
    parts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of each gate
    # For an exercise, what can serve later ones in place of a wrong answer, or None.
    stand_ins: Mapping[str, Code | None] = field(default_factory=dict)

    # Of a catalogue that `course.toml` can name, and of a course that builds on one.
    installed: frozenset[str] = frozenset()  # the exercises that come from there
    standalone: frozenset[str] = frozenset()  # those that no lesson has a later answer call
    assignments: tuple[str, ...] = ()  # the lessons that it was written for
    # Its modules and packages within `vqalab`, which a kit holds only if its course needs them.
    content: tuple[str, ...] = ()
