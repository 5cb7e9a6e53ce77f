"""A loop reference as the Source of an exercise."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

from vqalab.engine.model.closeness import Results
from vqalab.engine.model.exercise import Exercise
from vqalab.engine.model.inputs import Inputs
from vqalab.engine.model.properties import has_independent_rows
from vqalab.engine.model.recipe import (
    READABLE_SEEDS,
    USUAL_SIZE,
    Planned,
    Recipe,
    all_of_size,
    falling_sizes,
    rising_sizes,
)
from vqalab.engine.model.source import Found, Source
from vqalab.engine.sources.loops.planning import public_plan
from vqalab.engine.sources.loops.reference import LoopReference
from vqalab.engine.sources.loops.shrinking import Search
from vqalab.engine.sources.loops.solved import SolvedByLoops

_REMEMBERED = 128  # recipes
_VARIATIONS = 3
_PROBES_LIKE_THE_FAILURE = 3
_LONG_PROBE = 12


class LoopSource(Source):
    def __init__(self, reference: LoopReference) -> None:
        self.reference = reference
        # Each wrong answer of a class meets the same probes, and many the same small examples.
        self._solved = lru_cache(_REMEMBERED)(partial(SolvedByLoops, reference))

    @cached_property
    def has_independent_rows(self) -> bool:
        axes = self.reference.axes
        like = Recipe(all_of_size(axes, USUAL_SIZE), seed=READABLE_SEEDS)
        tried = [self.solve(recipe).inputs for recipe in self.variations(like, like.sizes)]
        return has_independent_rows(next(iter(axes)), self.reference.outputs, tried, self._results)

    def _results(self, inputs: Inputs) -> Results:
        return self.reference.evaluate(inputs.arrays, **inputs.options)

    def plan(self, seed: int, is_secret: bool) -> Planned:
        """It has no hidden cases: students can read it, so the staff's package draws those."""
        return [] if is_secret else public_plan(self.reference, seed)

    def solve(self, recipe: Recipe) -> SolvedByLoops:
        return self._solved(recipe)

    def probes(self, failing: Recipe) -> list[Recipe]:
        axes, looped = self.reference.axes, self.reference.no_loops.split()
        shapes = [falling_sizes(axes), rising_sizes(axes)]
        shapes += [all_of_size(axes, size) for size in (3, 3, 4, 5)]
        shapes.append(all_of_size(axes, 3) | all_of_size(looped[:2], _LONG_PROBE))
        found = [Recipe(sizes, dtype=failing.dtype) for sizes in shapes]
        alike = Recipe(failing.sizes, failing.regime, dtype=failing.dtype)
        found += [alike] * _PROBES_LIKE_THE_FAILURE
        return [replace(each, seed=READABLE_SEEDS + index) for index, each in enumerate(found)]

    def variations(self, recipe: Recipe, sizes: dict[str, int]) -> list[Recipe]:
        return [replace(recipe, sizes=sizes, seed=recipe.seed + n) for n in range(_VARIATIONS)]

    def shrink(self, failing: Recipe, attempt: Callable[[Recipe], Found | None]) -> Found | None:
        return Search(self.reference, failing, attempt).run()


def loop_exercise(reference: LoopReference) -> Exercise:
    module = Path(reference.inputs.__code__.co_filename)
    return Exercise(
        reference.name,
        LoopSource(reference),
        reference.axes,
        reference.outputs,
        reference.forbidden,
        reference.properties,
        reference.mistakes,
        specified_in=module,
        off_limits=folders_of_references(module.parent),
        overhangs=reference.overhangs,
        pardons_float32=reference.returns == "floats",
        witnesses=2,  # among dozens of known mistakes, one may fit a single case by chance
    )


def folders_of_references(*further: Path) -> list[str]:
    """Each also as a worker spells it, which resolves links."""
    folders = [Path(__file__).parent, *further]
    return sorted({str(spelt) for folder in folders for spelt in (folder, folder.resolve())})
