"""Choosing an exercise's cases among those that its solution can do."""

import contextlib
import functools
import itertools
import math
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from vqalab.engine.model.properties import has_independent_rows
from vqalab.engine.model.recipe import READABLE_SEEDS, Planned, Recipe
from vqalab.engine.model.source import Mistake
from vqalab.engine.sources.derived.clues import find_clues
from vqalab.engine.sources.derived.signature import Unspecified
from vqalab.engine.sources.derived.solution import Solution
from vqalab.engine.sources.derived.solving import solve
from vqalab.engine.sources.derived.source import Description, SolutionSource, SolvedByTorch
from vqalab.engine.sources.derived.survey import survey
from vqalab.engine.worker.randomness import ALONE

OPTIONAL_REGIMES = ("huge", "zeros", "strided", "device")
LARGEST = 8  # of an axis, in an ordinary case
LONG = (40, 48, 60)  # where loops are counted: the first that the solution takes, with its half
# A mistake moves nearly every float, but only now and then an index, a mask or a text.
_RANDOM_CASES, _RANDOM_DISCRETE_CASES = 8, 60
_EXTREME_CASES = 8  # an overflow may need one sign, in a place that a mask keeps
_TRIES = 60  # to find sizes that the solution takes
_MOST_WAYS = 4  # in which each of the costlier checks is made


class Planner(SolutionSource):
    """The source that the staff have: it runs the solution."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.signature, self.rules = solution, solution.signature, solution.rules
        self.axes = self.signature.axes
        self.last_refusal: Exception | None = None
        self._solved: dict[str, SolvedByTorch | None] = {}
        self._plans: dict[tuple[int, bool], Planned] = {}
        self._examples: dict[tuple[int, str, str], list[Recipe]] = {}
        for axis in set(self.rules.no_loops.split()) - set(self.axes):
            raise Unspecified(f"no_loops names {axis}, and its axes are {' '.join(self.axes)}")
        for regime in set(self.rules.regimes.split()) - set(OPTIONAL_REGIMES):
            raise Unspecified(f"'{regime}' is none of the regimes {', '.join(OPTIONAL_REGIMES)}")
        self.ways = survey(solution, self._sizes_to_try)

    def describe(self) -> Description:
        form, typical = self.solution.form, self._public_cases()[0]
        names = [f"result[{n}]" for n in range(form.returns)] if form.returns != 1 else ["result"]
        names += [f"{name} after the call" for name in form.changes]
        return Description(
            self.axes,
            {name: each.axes for name, each in zip(names, typical.inputs.outputs, strict=True)},
            forbidden_pattern(self.rules.forbidden),
            [Mistake(each.name, each.hint) for each in self.solution.mistakes],
        )

    def solve(self, recipe: Recipe) -> SolvedByTorch | None:
        with ALONE:
            if (key := repr(recipe)) not in self._solved:
                self._solved[key] = self._solve(recipe)
            return self._solved[key]

    def _solve(self, recipe: Recipe) -> SolvedByTorch | None:
        try:
            inputs, expected = solve(self.solution, recipe)
        except Exception as error:  # the author's code may raise anything
            self.last_refusal = error
            return None
        return SolvedByTorch(inputs, expected, lambda: find_clues(self.solution, inputs, expected))

    def _solved_of(self, recipes: Iterable[Recipe | None]) -> list[SolvedByTorch]:
        return [solved for recipe in recipes if recipe and (solved := self.solve(recipe))]

    def _public_cases(self) -> list[SolvedByTorch]:
        return self._solved_of(recipe for recipe, _ in self.plan(0, is_secret=False))

    def _sizes_to_try(
        self, first: Sequence[int], chance: random.Random, **fixed: int
    ) -> Iterator[dict[str, int]]:
        """These, then others, which grow as the search goes on. A size that is fixed stays."""
        sizes = dict(zip(self.axes, first, strict=False))
        for attempt in range(_TRIES):
            for axis, allowed in self.signature.allowed.items():
                if sizes[axis] not in allowed:
                    sizes[axis] = chance.choice(_ordinary(allowed))
            yield sizes | fixed
            largest = min(3 + attempt // 3, 12)
            sizes = {axis: chance.randint(2, largest) for axis in self.axes}

    def _fitted(
        self, like: Recipe, first: Sequence[int], chance: random.Random, **fixed: int
    ) -> Recipe | None:
        """With these sizes if the solution takes them, and else with others."""
        fixed |= self.signature.sizes_in(like.regime)
        for sizes in self._sizes_to_try(first, chance, **fixed):
            seed = like.seed if like.readable else READABLE_SEEDS + chance.getrandbits(62)
            recipe = replace(like, sizes=sizes, seed=seed)
            if self.solve(recipe):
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
        has_floats = any(each.inputs.floats for each in self._solved_of(cases))
        if has_floats and self.solution.form.precision == "float64":
            cases += [case(way, falling, dtype="float32") for way in ways[:_MOST_WAYS]]
        if "device" in self.rules.regimes.split():
            cases.append(case(ways[0], threes, dtype="float32", device="meta"))
        cases += self._sampled(case, cases)
        planned = [(each, False) for each in cases if each]
        for way in ways[:_MOST_WAYS] if self.rules.no_loops else ():
            planned += [(each, True) for each in self._counted(way, chance)]
        return planned

    def _gives_floats(self, cases: list[Recipe | None]) -> bool:
        outputs = [output for each in self._solved_of(cases) for output in each.inputs.outputs]
        return any(output.type.startswith("float") for output in outputs)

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
            for each in self.signature.inputs.values()
        )
        regimes = [scaled] if is_scaled else []
        regimes += [*declared, *self.rules.edges]
        ways = _in_turn(self.ways, max(2, min(len(self.ways), 2 * _MOST_WAYS)))
        cases = [case(way, regime=regime) for regime in regimes for way in ways]
        more = _in_turn(self.ways, _EXTREME_CASES - len(ways))
        return cases + [case(way, regime="huge") for way in more if "huge" in declared]

    def _sampled(self, case: Callable, cases: list[Recipe | None]) -> list[Recipe | None]:
        solved = self._solved_of(cases)
        random_ways = {each.inputs.recipe.way for each in solved if each.expected.is_random}
        sizes = [2, 3, 2] * len(self.axes) if len(self.axes) > 1 else [12]
        found = [case(way, sizes, sampled="results") for way in sorted(random_ways)[:_MOST_WAYS]]
        if self.rules.initial_values == "random":
            found.append(case(self.ways[0], [3, 4] * len(self.axes), sampled="initial values"))
        return found

    def _counted(self, way: int, chance: random.Random) -> list[Recipe]:
        """A small case, then for each axis one that is long in that axis and otherwise the same."""
        like, found = Recipe({}, seed=READABLE_SEEDS, way=way), list[Recipe]()
        allowed = self.signature.allowed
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
            if all(map(self.solve, both)):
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
        public = self._public_cases()
        cases = [c for c in public if not (c.inputs.recipe.sampled or c.inputs.recipe.is_edge)]
        tried, batch = [each.inputs for each in cases], next(iter(self.axes), "")
        is_random = any(each.expected.is_random for each in cases)
        is_plain = any(output.type == "plain" for each in tried for output in each.outputs)
        if is_random or is_plain or batch in tried[0].call.sizes:
            return False
        outputs = self.describe().outputs
        with contextlib.suppress(Exception):  # the solution may refuse rows that are rearranged
            return has_independent_rows(batch, outputs, tried, self.solution.results)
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
