"""What the engine needs of a training gate: the judge sets and marks an exam; a worker trains."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from vqalab.engine.model.exercise import Code
from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.verdict import Verdict


@dataclass(frozen=True)
class Assessment:
    passed: bool
    message: str
    measures: dict[str, float] = field(default_factory=dict)
    share: float = 0  # of the points, if it has not passed
    is_certain: bool = False  # a miss that no bad luck explains, and so counts at once

    def verdict(self, name: str) -> Verdict:
        """Its score is a share of 1."""
        if self.passed:
            return Verdict(name, "passed", 1, 1, self.message, measures=self.measures)
        return Verdict(
            name, "failed", self.share, 1, self.message, check="learns", measures=self.measures
        )


@dataclass(frozen=True)
class GateSpec:
    parts: tuple[str, ...]  # the exercises that must run
    set_exam: Callable[[int], Any]  # from a seed; the worker gets the exam's `inputs` and no more
    assess: Callable[[Any, Arrays], Assessment]  # takes the exam, and what the worker sent
    trainer: Code  # what the worker runs
