"""Choosing an exercise's cases among those that its solution can do."""

import contextlib
import functools
import itertools
import math
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from vqalab.engine.model.draw import READABLE_SEEDS, Draw, Known, Recipe
from vqalab.engine.model.exercise import Arrays, Exercise
from vqalab.engine.model.properties import has_independent_rows
from vqalab.engine.sources.solutions.exercise import Planned
from vqalab.engine.sources.solutions.signature import Unspecified
from vqalab.engine.sources.solutions.solution import Solution
from vqalab.engine.sources.solutions.survey import survey
from vqalab.engine.worker.seeding import ALONE

OPTIONAL_REGIMES = ("huge", "zeros", "strided", "device")
LARGEST = 8  # of an axis, in an ordinary case
LONG = (40, 48, 60)  # where loops are counted: the first that the solution takes, with its half
# A mistake moves nearly every float, but only now and then an index, a mask or a text.
_RANDOM_CASES, _RANDOM_DISCRETE_CASES = 8, 60
_EXTREME_CASES = 8  # an overflow may need one sign, in a place that a mask keeps
_TRIES = 60  # to find sizes that the solution takes
_MOST_WAYS = 4  # in which each of the costlier checks is made


class Planner:
    """The Source that the staff have."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.inputs, self.rules = solution, solution.inputs, solution.rules
        self.axes = self.inputs.axes
        self.last_refusal: Exception | None = None
        self._draws: dict[str, Draw] = {}
        self._with_clues: set[str] = set()
        self._plans: dict[tuple[int, bool], Planned] = {}
        self._examples: dict[tuple[int, str, str], list[Recipe]] = {}
        for axis in set(self.rules.no_loops.split()) - set(self.axes):
            raise Unspecified(f"no_loops names {axis}, and its axes are {' '.join(self.axes)}")
        for regime in set(self.rules.regimes.split()) - set(OPTIONAL_REGIMES):
            raise Unspecified(f"'{regime}' is none of the regimes {', '.join(OPTIONAL_REGIMES)}")
        self.ways = survey(solution, self._sizes_to_try)

    def describe(self) -> dict[str, Any]:
        form, first = self.solution.form, self.draw(self.plan(0, is_secret=False)[0][0])
        names = [f"result[{n}]" for n in range(form.returns)] if form.returns != 1 else ["result"]
        names += [f"{name} after the call" for name in form.changes]
        assert first.known
        return {
            "axes": self.axes,
            "outputs": dict(zip(names, first.known.axes, strict=True)),
            "no_loops": self.rules.no_loops,
            "forbidden": forbidden_pattern(self.rules.forbidden),
            "mistakes": [[mistake.name, mistake.hint] for mistake in self.solution.mistakes],
        }

    def draw(self, recipe: Recipe) -> Draw:
        with ALONE:
            key = repr(recipe)
            if key not in self._draws:
                try:
                    self._draws[key] = self.solution.solved(recipe)
                except Exception as error:  # the author's code may raise anything
                    self._draws[key], self.last_refusal = Draw(recipe, is_usable=False), error
            return self._draws[key]

    def add_clues(self, recipe: Recipe) -> None:
        with ALONE:
            if repr(recipe) not in self._with_clues:
                self.solution.add_clues(self.draw(recipe))
                self._with_clues.add(repr(recipe))

    def _sizes_to_try(
        self, first: Sequence[int], chance: random.Random, **fixed: int
    ) -> Iterator[dict[str, int]]:
        """These, then others, which grow as the search goes on. A size that is fixed stays."""
        sizes = dict(zip(self.axes, first, strict=False))
        for attempt in range(_TRIES):
            for axis, allowed in self.inputs.allowed.items():
                if sizes[axis] not in allowed:
                    sizes[axis] = chance.choice(_ordinary(allowed))
            yield sizes | fixed
            largest = min(3 + attempt // 3, 12)
            sizes = {axis: chance.randint(2, largest) for axis in self.axes}

    def _fitted(
        self, like: Recipe, first: Sequence[int], chance: random.Random, **fixed: int
    ) -> Recipe | None:
        """With these sizes if the solution takes them, and else with others."""
        fixed |= self.inputs.sizes_in(like.regime)
        for sizes in self._sizes_to_try(first, chance, **fixed):
            seed = like.seed if like.readable else READABLE_SEEDS + chance.getrandbits(62)
            recipe = replace(like, sizes=sizes, seed=seed)
            if self.draw(recipe).is_usable:
                return recipe
        return None

    def plan(self, seed: int, is_secret: bool) -> Planned:
        with ALONE:
            if (seed, is_secret) not in self._plans:
                chance = random.Random(f"{is_secret} {seed} {self.rules.name}")
                make = self._hidden if is_secret else self._public
                self._plans[seed, is_secret] = make(chance)
            return self._plans[seed, is_secret]

    def _case_maker(self, chance: random.Random) -> Callable[..., Recipe | None]:
        def case(way: int, sizes: Sequence[int] = (), fixed: Any = None, **changes: Any) -> Any:
            sizes = sizes or [chance.randint(2, LARGEST) for _ in self.axes]
            like = Recipe({}, seed=READABLE_SEEDS, way=way, **changes)
            return self._fitted(like, sizes, chance, **fixed or {})

        return case

    def _public(self, chance: random.Random) -> Planned:
        case, n_axes, ways = self._case_maker(chance), len(self.axes), self.ways
        falling, threes = range(n_axes + 2, 2, -1), [3] * n_axes
        # Different sizes show axes that are confused; equal ones, what broadcasting then hides.
        cases = [case(way, sizes) for way in ways for sizes in (falling, threes, (), ())]
        cases += [case(ways[0], range(2, n_axes + 2)), case(ways[0], [5] * n_axes)]
        n_random = _RANDOM_CASES if self._gives_floats(cases) else _RANDOM_DISCRETE_CASES
        cases += [case(way) for way in _in_turn(ways, n_random)]
        cases += [case(way, threes, {a: 12}) for a, way in zip(self.axes, itertools.cycle(ways))]
        for way in ways[:_MOST_WAYS]:
            cases += [case(way, falling, {axis: 1}) for axis in self.axes]
        cases.append(case(ways[0], fixed=dict.fromkeys(self.axes, 1)))
        cases += self._in_regimes(case, "small")
        has_floats = any(self.draw(each).has_floats for each in cases if each)
        if has_floats and self.solution.form.precision == "float64":
            cases += [case(way, falling, dtype="float32") for way in ways[:_MOST_WAYS]]
        if "device" in self.rules.regimes.split():
            cases.append(case(ways[0], threes, dtype="float32", device="meta"))
        cases += self._sampled(case, cases)
        planned = [(each, False) for each in cases if each]
        for way in ways[:_MOST_WAYS] if self.rules.no_loops else ():
            planned += [(each, True) for each in self._counted(way, chance)]
        return planned

    def _known_of(self, cases: list[Recipe | None]) -> list[tuple[Recipe, Known]]:
        draws = [self.draw(recipe) for recipe in cases if recipe]
        return [(draw.recipe, draw.known) for draw in draws if draw.known]

    def _gives_floats(self, cases: list[Recipe | None]) -> bool:
        kinds = [kind for _, known in self._known_of(cases) for kind in known.types]
        return any(kind.startswith("float") for kind in kinds)

    def _hidden(self, chance: random.Random) -> Planned:
        case, threes = self._case_maker(chance), [3] * len(self.axes)
        cases = [case(way) for way in _in_turn(self.ways, max(16, 3 * len(self.ways)))]
        for axis, way in zip(self.axes * 2, itertools.cycle(self.ways)):
            cases.append(case(way, threes, {axis: chance.choice([24, 32, 36])}))
        # Edge cases together: what works for each alone may not for both.
        for way in _in_turn(self.ways, 4):
            cases.append(case(way, [chance.randint(1, 2) for _ in self.axes]))
        cases += self._in_regimes(case, "wide")
        cases += self._sampled(case, cases)
        return [(each, False) for each in cases if each]

    def _in_regimes(self, case: Callable, scaled: str) -> list[Recipe | None]:
        declared = [regime for regime in self.rules.regimes.split() if regime != "device"]
        is_scaled = any(
            each.shape and each.shape.kind == "float" and not each.rule
            for each in self.inputs.inputs.values()
        )
        regimes = [scaled] if is_scaled else []
        regimes += [*declared, *self.rules.edges]
        ways = _in_turn(self.ways, max(2, min(len(self.ways), 2 * _MOST_WAYS)))
        cases = [case(way, regime=regime) for regime in regimes for way in ways]
        more = _in_turn(self.ways, _EXTREME_CASES - len(ways))
        return cases + [case(way, regime="huge") for way in more if "huge" in declared]

    def _sampled(self, case: Callable, cases: list[Recipe | None]) -> list[Recipe | None]:
        random_ways = {recipe.way for recipe, known in self._known_of(cases) if known.is_random}
        sizes = [2, 3, 2] * len(self.axes) if len(self.axes) > 1 else [12]
        found = [case(way, sizes, sampled="results") for way in sorted(random_ways)[:_MOST_WAYS]]
        if self.rules.initial_values == "random":
            found.append(case(self.ways[0], [3, 4] * len(self.axes), sampled="initial values"))
        return found

    def _counted(self, way: int, chance: random.Random) -> list[Recipe]:
        """A small case, then for each axis one that is long in that axis and otherwise the same."""
        like, found = Recipe({}, seed=READABLE_SEEDS, way=way), list[Recipe]()
        allowed = self.inputs.allowed
        short = {
            axis: min(_ordinary(each)) for axis, each in allowed.items() if max(each) > LARGEST
        }
        for _ in range(_TRIES // 10):
            small = self._fitted(like, [chance.randint(3, 4)] * len(self.axes), chance, **short)
            if small is None:
                return []
            larger = [self._long(small, axis) for axis in self.rules.no_loops.split()]
            found = max(found, [small, *filter(None, larger)], key=len)
            if all(larger):
                break
        return found

    def _long(self, small: Recipe, axis: str) -> Recipe | None:
        for size in LONG:
            both = [replace(small, sizes=small.sizes | {axis: n}) for n in (size, size // 2)]
            if all(self.draw(each).is_usable for each in both):
                return both[0]
        return None

    def examples(self, way: int, regime: str, dtype: str) -> list[Recipe]:
        with ALONE:
            key = way, regime, dtype
            if key not in self._examples:
                self._examples[key] = self._find_examples(Recipe({}, regime, 0, dtype, way=way))
            return self._examples[key]

    def _find_examples(self, like: Recipe) -> list[Recipe]:
        n_axes, chance = len(self.axes), random.Random(0)
        ladder = [[2] * n_axes, [3] * n_axes, list(range(n_axes + 2, 2, -1)), [6] * min(n_axes, 2)]
        pairs = [(1, 2)] if like.is_edge else [(1, 2), (2, 1), (2, 3)]
        for usual, other in pairs:  # the size of most axes, and that of each in turn
            ladder += [
                [other if n == axis else usual for n in range(n_axes)] for axis in range(n_axes)
            ]
        ladder = [[*sizes, *[2] * n_axes][:n_axes] for sizes in ladder]
        # With few axes there are few shapes, so each gets more values.
        seeds = range(max(1, 12 // len(ladder)) + 1)
        found = {}
        for sizes, seed in itertools.product(ladder, seeds if n_axes < 3 else [0]):
            if recipe := self._fitted(replace(like, seed=seed), sizes, chance):
                found[repr(recipe)] = recipe
        return sorted(found.values(), key=lambda recipe: math.prod(recipe.sizes.values()))

    @functools.cached_property
    def has_independent_rows(self) -> bool:
        about = self.describe()
        outputs, axes = about["outputs"], dict.fromkeys(self.axes, "")
        exercise = Exercise(self.rules.name, axes, lambda _: None, outputs, lambda: None, "")
        cases = [recipe for recipe, _ in self.plan(0, is_secret=False) if not recipe.sampled]
        draws = [self.draw(recipe) for recipe in cases if not recipe.is_edge]
        if any(
            draw.known and (draw.known.is_random or "plain" in draw.known.types) for draw in draws
        ):
            return False
        if exercise.batch in draws[0].call["sizes"]:
            return False

        def run(draw: Draw, arrays: Arrays) -> Arrays:
            return dict(zip(outputs, self.solution.run(draw, arrays).results, strict=True))

        with contextlib.suppress(Exception):  # the solution may refuse rows that are rearranged
            return has_independent_rows(exercise, draws, run)
        return False


def _ordinary(sizes: list[int]) -> list[int]:
    """A size of 1 would make an edge case."""
    return [size for size in sizes if size > 1] or sizes


def _in_turn(ways: list[int], count: int) -> list[int]:
    return list(itertools.islice(itertools.cycle(ways), count))


def forbidden_pattern(names: str) -> str:
    """Each name, also as torch spells its inner and in-place forms: `native_layer_norm`."""
    words = [re.escape(name.rpartition(".")[2]) for name in re.split(r"[\s,|]+", names) if name]
    return f"_?(native_)?({'|'.join(words)})_?" if words else ""
