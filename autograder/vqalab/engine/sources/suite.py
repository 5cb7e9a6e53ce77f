"""The cases of each exercise: drawn once, where no student's code has a say, and then replayed."""

import copy
import hashlib
import random
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vqalab.engine.model.catalogue import Catalogue, file_digest, installed_catalogue
from vqalab.engine.model.course import Course
from vqalab.engine.model.draw import READABLE_SEEDS, Draw, Recipe
from vqalab.engine.model.exercise import Arrays, Exercise
from vqalab.engine.model.properties import Property, has_independent_rows, rows_are_independent
from vqalab.engine.reading.libraries import platform_stamp
from vqalab.engine.sources.course_catalogue import catalogue_of
from vqalab.engine.sources.solutions.exercise import Derived
from vqalab.files import PACKAGE_FOLDER

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


class Case:
    """One call: its inputs, and what the reference makes of them."""

    def __init__(self, exercise: Exercise, recipe: Recipe, counted: bool = False) -> None:
        odd = {axis: recipe.sizes[axis] // 2 * 2 + 1 for axis in exercise.odd_axes.split()}
        self.exercise, self.recipe = exercise, replace(recipe, sizes=recipe.sizes | odd)
        self.counted = counted  # whether the answer's Python-level work is counted
        self.draw = exercise.draw(self.recipe)
        self.is_edge = self.recipe.is_edge or exercise.overhangs(self.recipe.sizes)
        # Weights for the results, whose weighted sum is the number that is differentiated.
        self.cotangents: list[np.ndarray] = []
        if self.draw.known:
            self.cotangents = self.draw.known.cotangents
        elif exercise.returns == "floats" and recipe.device == "cpu" and self.draw.is_usable:
            self.cotangents = [np.array(self.draw.numbers(axes)) for axes in self._result_sizes()]

    def _result_sizes(self) -> list[str]:
        outputs = list(self.exercise.outputs.values())
        try:
            for axes in outputs:
                self.recipe.shape(axes)
        except ValueError:  # an axis whose length depends on the values
            results = self.exercise.evaluate(self.draw.arrays, **self.draw.options)
            return [" ".join(map(str, result.shape)) for result in results]
        return outputs

    def axes_of(self, result: str) -> str:
        if self.draw.known:
            return self.draw.known.axes[list(self.exercise.outputs).index(result)]
        return self.exercise.outputs[result]

    def type_of(self, result: str) -> str:
        """A tensor's dtype; "float" for a tensor of any float dtype; "number"; or "plain"."""
        if self.draw.known:
            return self.draw.known.types[list(self.exercise.outputs).index(result)]
        return {"floats": self.recipe.dtype, "tokens": "int64"}.get(self.exercise.returns, "number")

    def but(self, **changes: Any) -> "Case":
        return Case(self.exercise, replace(self.recipe, **changes), self.counted)

    def as_ordinary_float32(self) -> "Case":
        """For an answer that runs in nothing else, float32 is no edge."""
        twin = self.but(dtype="float32")
        twin.is_edge = False
        return twin

    @cached_property
    def _solved(self) -> tuple[list[np.ndarray], Arrays, bool]:
        draw = self.draw
        if draw.known:
            return draw.known.results, draw.known.gradients, True
        if self.cotangents:
            return self.exercise.differentiate(draw.arrays, self.cotangents, **draw.options)
        return self.exercise.evaluate(draw.arrays, **draw.options), {}, False

    @property
    def expected(self) -> list[np.ndarray]:
        return self._solved[0]

    @property
    def gradients(self) -> Arrays:
        """Empty where there are none, or where a tie leaves them open."""
        return self._solved[1] if self._solved[2] else {}


@dataclass
class Plan:
    cases: list[Case]
    properties: list[tuple[Property, Case]]


def recipes(
    exercise: Exercise, smallest: int = 2, largest: int = 5, **fixed: Any
) -> "SearchStrategy[Recipe]":
    """A size for each axis, and a seed for the values."""
    from hypothesis import strategies as st

    def recipe(seed: int, *extras: int) -> Recipe:
        sizes = with_sizes(exercise, [smallest + extra for extra in extras])
        return Recipe(sizes, seed=READABLE_SEEDS + seed, **fixed)

    # Only integers that start at 0: each version of Hypothesis makes the same ones of the same
    # bytes. With other bounds, or a dictionary, some versions never find a value at all.
    extras = [st.integers(0, largest - smallest)] * len(exercise.axes)
    return st.builds(recipe, st.integers(0, 2**62 - 1), *extras)


def sample(strategy: "SearchStrategy[Recipe]", chance: random.Random) -> Iterator[Recipe]:
    """Recipes without end, which depend on `chance` alone.

    Hypothesis only turns bytes into sizes here, and neither searches nor shrinks: its own search
    mixes in constants from every module that is loaded, a student's too.
    """
    import hypothesis

    drawn: list[Recipe] = []

    @hypothesis.settings(database=None, deadline=None)
    @hypothesis.given(strategy)
    def keep(recipe: Recipe) -> None:
        drawn.append(recipe)

    draw_from = keep.hypothesis.fuzz_one_input  # type: ignore[attr-defined]
    while True:
        draw_from(chance.randbytes(256))
        if drawn:
            yield drawn.pop()


def with_sizes(exercise: Exercise, sizes: Iterable[int]) -> dict[str, int]:
    return dict(zip(exercise.axes, sizes, strict=False))


def properties_of(exercise: Exercise, rows: int = 5) -> list[Property]:
    """Its own, and independent rows if the reference has those."""
    by_row = [rows_are_independent(exercise.batch, rows)] if _rows_stand_alone(exercise) else []
    return [*exercise.properties, *by_row]


def _rows_stand_alone(exercise: Exercise) -> bool:
    if isinstance(exercise, Derived):
        return exercise.source.has_independent_rows

    def run(draw: Draw, arrays: Arrays) -> Arrays:
        return dict(zip(exercise.outputs, exercise.evaluate(arrays, **draw.options), strict=True))

    sizes = with_sizes(exercise, [3] * len(exercise.axes))
    draws = [exercise.draw(Recipe(sizes, seed=READABLE_SEEDS + seed)) for seed in range(3)]
    return has_independent_rows(exercise, draws, run)


def derived_plan(exercise: Derived, seed: int, is_secret: bool) -> Plan:
    planned = exercise.source.plan(seed, is_secret)
    cases = [Case(exercise, recipe, counted) for recipe, counted in planned]
    return Plan(
        cases, [(promise, case) for case in cases[:1] for promise in properties_of(exercise)]
    )


class Suite:
    """The public checks. The hidden suite extends `make_plan`."""

    is_secret = False

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self._catalogue: Catalogue | None = None
        self._made: dict[str, Any] = {}
        self._siblings: dict[Catalogue, Suite] = {}

    @property
    def catalogue(self) -> Catalogue:
        return self._catalogue or installed_catalogue()

    def of(self, course: Course) -> "Suite":
        """The suite of the same kind and seed for this course's catalogue."""
        catalogue = catalogue_of(course)
        if catalogue is self.catalogue:
            return self
        with _LOCK:
            if catalogue not in self._siblings:
                sibling = self._siblings[catalogue] = copy.copy(self)
                sibling._catalogue, sibling._made = catalogue, {}
            return self._siblings[catalogue]

    def make_plan(self, exercise: Exercise) -> Plan:
        if isinstance(exercise, Derived):
            return derived_plan(exercise, self.seed, is_secret=False)
        drawn = sample(recipes(exercise), random.Random(f"public {self.seed} {exercise.name}"))

        def case(counted: bool = False, **changes: Any) -> Case:
            return Case(exercise, replace(next(drawn), **changes), counted)

        n_axes = len(exercise.axes)
        rising = with_sizes(exercise, range(2, n_axes + 2))
        falling = with_sizes(exercise, range(n_axes + 2, 2, -1))
        threes, fives, ones = (with_sizes(exercise, [size] * n_axes) for size in (3, 5, 1))
        typical = case(sizes=falling)
        # Different sizes show axes that are confused; equal ones, what broadcasting then hides.
        cases = [typical, case(sizes=rising), case(sizes=threes), case(sizes=fives)]
        cases += [case(True, sizes=threes), *(case() for _ in range(4))]
        for axis in exercise.no_loops.split():
            cases.append(case(True, sizes=threes | {axis: exercise.long}))
        cases += [case(sizes=falling | {axis: 1}) for axis in exercise.axes] + [case(sizes=ones)]
        for regime in exercise.regimes:
            cases += [case(sizes=sizes, regime=regime) for sizes in (falling, fives, threes)]
        cases.append(case(sizes=threes, regime="strided"))
        if typical.draw.has_floats:
            for regime in ("ordinary", *exercise.regimes):
                cases.append(case(sizes=falling, regime=regime, dtype="float32"))
        if exercise.returns in ("floats", "tokens"):
            cases.append(case(sizes=threes, dtype="float32", device="meta"))
        if self.seed:  # few cases show a rare mistake, so another seed keeps the usual edges too
            cases += [each for each in Suite().make_plan(exercise).cases if each.is_edge]
        return Plan(cases, [(promise, typical) for promise in properties_of(exercise)])

    def plan(self, name: str) -> Plan:
        with _LOCK:
            if name not in self._made:
                self._made[name] = self.make_plan(self.catalogue.exercises[name])
            return self._made[name]

    def exam(self, name: str) -> Any:
        with _LOCK:
            if name not in self._made:
                self._made[name] = self.catalogue.gates[name].set_exam(self.seed)
            return self._made[name]

    def prepare(self, course: Course) -> None:
        """Do now all the work that does not depend on a submission."""
        suite = self.of(course)
        for name in course.exercises:
            for case in suite.plan(name).cases:
                case.expected  # noqa: B018
        for name in course.gates:
            suite.exam(name)

    def fingerprint(self, name: str) -> str:
        """Changes with the seed, with Python and torch, and with the code behind this verdict."""
        files = [Path(sys.modules[type(self).__module__].__file__ or "")]
        files += PACKAGE_FOLDER.glob("engine/**/*.py")
        digests = sorted(map(file_digest, set(files))) + self.catalogue.digests(name)
        return hashlib.sha256(
            f"{self.seed} {name} {digests} {platform_stamp()}".encode()
        ).hexdigest()


_LOCK = threading.Lock()  # not a Suite's own, so that a Suite can be sent to another process


def public_suite(seed: int = 0) -> Suite:
    return Suite(seed)
