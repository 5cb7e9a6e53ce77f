"""Searching for the smallest sizes at which something shows, one axis after another."""

from collections.abc import Callable
from dataclasses import replace
from typing import Generic

from vqalab.engine.model.recipe import Recipe
from vqalab.engine.model.source import Found
from vqalab.engine.sources.loops.reference import LoopReference

_SIZES = (1, 2, 3, 4, 6, 9, 17)
# How many seeds are tried: with every axis short, with the failing sizes, and for a shorter axis.
_SEEDS_IF_SHORT, _SEEDS_AS_IT_FAILED, _SEEDS_FOR_AN_AXIS = 3, 12, 4


class Search(Generic[Found]):
    """`best` is what `attempt` has found on the smallest recipe so far."""

    def __init__(
        self, reference: LoopReference, failing: Recipe, attempt: Callable[[Recipe], Found | None]
    ) -> None:
        self._reference, self._recipe, self._attempt = reference, failing, attempt
        self.best: Found | None = None

    def run(self) -> Found | None:
        sizes = self._recipe.sizes
        # Size 1 is an edge case, with mistakes of its own; try without it first.
        short = {axis: min(size, 2) for axis, size in sizes.items()}
        if self._takes(short, _SEEDS_IF_SHORT) or self._takes(sizes, _SEEDS_AS_IT_FAILED):
            for axis in reversed(list(sizes)):
                self._shorten(axis)
        return self.best

    def _shorten(self, axis: str) -> None:
        for size in [size for size in _SIZES if size < self._recipe.sizes[axis]]:
            if self._takes_shorter(axis, size, _SEEDS_FOR_AN_AXIS):
                return
        # The failure needs a long axis: bisect for the shortest on which it shows.
        passing = _SIZES[-1]
        while self._recipe.sizes[axis] - passing > 1:
            middle = (passing + self._recipe.sizes[axis]) // 2
            if not self._takes_shorter(axis, middle, seeds=1):
                passing = middle

    def _takes_shorter(self, axis: str, size: int, seeds: int) -> bool:
        before = self._recipe, self.best
        if not self._takes(self._recipe.sizes | {axis: size}, seeds):
            return False
        if self._recipe.sizes[axis] < before[0].sizes[axis]:
            return True
        self._recipe, self.best = before  # an odd axis was fitted back to the size that it had
        return False

    def _takes(self, sizes: dict[str, int], seeds: int) -> bool:
        """Go on from these sizes, if anything is found with one of the first seeds."""
        for seed in range(seeds):
            recipe = self._reference.fitted(replace(self._recipe, sizes=sizes, seed=seed))
            if found := self._attempt(recipe):
                self._recipe, self.best = recipe, found
                return True
        return False
