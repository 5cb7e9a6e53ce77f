"""A project: what an author declares in `checks.py`, and what the engine makes of that."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from vqalab.engine.model.gate import GateSpec
from vqalab.engine.model.plain import Arrays

# Training may run on to this multiple of its budget, so that an overrun can say what it would earn.
OVERTIME = 1.5
# CPU-seconds for each counted one of the budget: room for the counting, and for a slow machine.
BACKSTOP = 10


@dataclass(frozen=True)
class Project:
    """The student's function of this name trains a model of their own, and returns it.

    `data(seed)` gives `(training, test, key)`. The function gets the tensors of `training`, in
    order. Its model then gets batches of those of `test`. `score(predictions, key)` gives a dict of
    measures. `at_least` or `at_most` maps thresholds of `measure` to shares of the points.
    """

    name: str
    data: Callable[[int], tuple[Mapping[str, Any], Mapping[str, Any], Any]]
    score: Callable[[Any, Any], Mapping[str, float]]
    _: KW_ONLY
    measure: str
    max_parameters: int
    cpu_seconds: float  # the budget of one training, in the counted seconds of `Work`
    at_least: Mapping[float, float] = field(default_factory=dict)
    at_most: Mapping[float, float] = field(default_factory=dict)
    noise: float = 0  # a person is told of a mean score that lies this close to a threshold
    off_limits: str = ""  # names, with spaces between: a person is told of code that uses one

    @property
    def thresholds(self) -> list[tuple[float, float]]:
        """Each with its share of the points, the easiest first."""
        return sorted({**self.at_least, **self.at_most}.items(), reverse=bool(self.at_most))

    @property
    def backstop(self) -> float:
        """The real CPU-seconds at which a training is stopped, and a person told."""
        return BACKSTOP * self.cpu_seconds

    def meets(self, value: float, threshold: float) -> bool:
        return value <= threshold if self.at_most else value >= threshold

    def share_for(self, value: float) -> float:
        reached = [share for threshold, share in self.thresholds if self.meets(value, threshold)]
        return max(reached, default=0)


class ProjectExam(NamedTuple):
    inputs: Arrays  # to train on
    test: Arrays  # sent only once the training has ended
    key: Any  # never sent


@dataclass(frozen=True)
class ProjectSpec(GateSpec):
    declared: Project
