"""What the engine needs of a training gate: the judge sets and marks an exam; a worker trains."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from vqalab.engine.model.exercise import Arrays


@dataclass(frozen=True)
class Assessment:
    passed: bool
    message: str
    measures: dict[str, float] = field(default_factory=dict)
    share: float = 0  # of the points, if it has not passed


@dataclass(frozen=True)
class GateSpec:
    parts: tuple[str, ...]  # the exercises that must run
    set_exam: Callable[[int], Any]  # from a seed; the worker gets the exam's `inputs` and no more
    assess: Callable[[Any, Arrays], Assessment]  # takes the exam, and what the worker sent
    # What the worker runs: a "function" in a "module" that it imports, or in a "source" text.
    trainer: Callable[[], dict[str, str]]
