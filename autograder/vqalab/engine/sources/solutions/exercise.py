"""An exercise whose cases come from a torch solution, or from a recording of one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from vqalab.engine.model.draw import REGIMES, Draw, Recipe, Regime
from vqalab.engine.model.exercise import Exercise

Planned = list[tuple[Recipe, bool]]  # each with whether the answer's work is counted
SIBLINGS = 2  # further inputs like a failing edge case, to tell mistakes apart
USUAL_SIZE = 3  # takes the place of a size of 1, to see whether that is why an answer fails
_MOST_PROBES = 6


class Source(Protocol):
    @property
    def has_independent_rows(self) -> bool: ...

    def describe(self) -> dict[str, Any]:
        """The exercise's axes, outputs, rules and hints, as JSON."""

    def draw(self, recipe: Recipe) -> Draw: ...

    def add_clues(self, recipe: Recipe) -> None:
        """Give its draw the `variants` and `sensitive` inputs, which only a diagnosis needs."""

    def plan(self, seed: int, is_secret: bool) -> Planned:
        """The public cases, or those that the hidden suite adds."""

    def examples(self, way: int, regime: str, dtype: str) -> list[Recipe]:
        """Inputs in round numbers, the smallest first."""


@dataclass(frozen=True, kw_only=True)
class Derived(Exercise):
    source: Source
    driver: Mapping[str, str] = field(default_factory=dict)  # the code of `call=`

    def draw(self, recipe: Recipe) -> Draw:
        draw = self.source.draw(recipe)
        if self.driver and draw.is_usable:
            return replace(draw, call=draw.call | {"driver": self.driver})
        return draw

    def regime(self, name: str) -> Regime:
        return REGIMES.get(name) or Regime(name, "edge-case", f"Your answer goes wrong for {name}.")

    def probes_for(self, failing: Recipe) -> list[Recipe]:
        ordinary = [
            replace(recipe, dtype=failing.dtype)
            for recipe, is_counted in self.source.plan(0, is_secret=False)
            if recipe.way == failing.way and not (recipe.is_edge or recipe.sampled or is_counted)
        ]
        steps = range(1, SIBLINGS + 1) if failing.is_edge else ()
        return ordinary[:_MOST_PROBES] + [replace(failing, seed=failing.seed + n) for n in steps]

    def examples_for(self, failing: Recipe) -> list[Recipe]:
        if failing.device != "cpu":
            return []
        return self.source.examples(failing.way, failing.regime, failing.dtype)
