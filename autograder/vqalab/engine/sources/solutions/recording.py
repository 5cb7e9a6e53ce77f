"""An exercise's cases in a file: all that the checks, diagnoses and examples can ask for."""

import io
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from vqalab.engine.model import plain
from vqalab.engine.model.draw import Draw, Known, Recipe
from vqalab.engine.model.exercise import Arrays
from vqalab.engine.sources.solutions.exercise import USUAL_SIZE, Derived, Planned
from vqalab.engine.worker import wire
from vqalab.errors import UsageError

FORMAT = 1


def _key(recipe: Recipe) -> str:
    return json.dumps(asdict(recipe), sort_keys=True)


def _examples_key(way: int, regime: str, dtype: str) -> str:
    return f"{way} {regime} {dtype}"


def _packed(fields: dict[str, Any], arrays: Arrays) -> bytes:
    stream = io.BytesIO()
    wire.send(stream, (fields, arrays))
    return stream.getvalue()


def _unpacked(content: bytes) -> wire.Message:
    return wire.receive(io.BytesIO(content), limit=len(content))


def record(exercise: Derived, secret_seed: int | None = None) -> bytes:
    """The public cases and, with a seed, the hidden ones."""
    source = exercise.source
    plans = {"public": source.plan(0, is_secret=False)}
    if secret_seed is not None:
        plans["hidden"] = source.plan(secret_seed, is_secret=True)
    recipes, examples = [], {}
    for recipe, is_counted in (each for plan in plans.values() for each in plan):
        # An answer that runs only in float32 is checked in that.
        for twin in [recipe] if recipe.is_edge else [recipe, replace(recipe, dtype="float32")]:
            recipes += [twin, *_controls(twin)]
            recipes += _other_lengths(twin) if is_counted else []
        recipes += exercise.probes_for(recipe)
        kind = recipe.way, recipe.regime, recipe.dtype
        shown = examples[_examples_key(*kind)] = source.examples(*kind)
        for example in shown:
            is_one_edge = list(example.sizes.values()).count(1) <= 1
            recipes += [example, *(_controls(example) if is_one_edge else ())]
    for recipe in recipes:
        source.add_clues(recipe)
    draws = {_key(recipe): source.draw(recipe) for recipe in recipes}
    fields = {
        "format": FORMAT,
        "description": source.describe(),
        "has independent rows": source.has_independent_rows,
        "plans": {kind: [[asdict(r), c] for r, c in plan] for kind, plan in plans.items()},
        "examples": {key: list(map(asdict, shown)) for key, shown in examples.items()},
    }
    return _packed(fields, {key: _stored(draw) for key, draw in draws.items() if draw.is_usable})


def _controls(recipe: Recipe) -> Iterator[Recipe]:
    """The same with one edge taken away, which shows whether that edge is the cause."""
    if recipe.regime != "ordinary":
        yield replace(recipe, regime="ordinary")
    if recipe.dtype != "float64":
        yield replace(recipe, dtype="float64")
    for axis in (axis for axis, size in recipe.sizes.items() if size == 1):
        yield replace(recipe, sizes=recipe.sizes | {axis: USUAL_SIZE})


def _other_lengths(recipe: Recipe) -> list[Recipe]:
    axis = max(recipe.sizes, key=recipe.sizes.__getitem__)
    lengths = (recipe.sizes[axis] // 2, recipe.sizes[axis] * 2)
    return [replace(recipe, sizes=recipe.sizes | {axis: length}) for length in lengths if length]


def _stored(draw: Draw) -> np.ndarray:
    arrays: Arrays = {}
    parts = [draw.arrays, draw.axes, draw.options, draw.call, vars(draw.known)]
    return np.frombuffer(_packed({"draw": plain.encode(parts, arrays)}, arrays), np.uint8)


class Recording:
    """A Source that needs neither torch nor the solution."""

    def __init__(self, content: bytes, origin: object) -> None:
        try:
            self._fields, self._draws = _unpacked(content)
            if self._fields["format"] != FORMAT:
                raise ValueError
        except (EOFError, ValueError, KeyError):
            raise UsageError(f"{origin} is damaged. Take it from the kit's zip again.") from None
        self.has_independent_rows: bool = self._fields["has independent rows"]

    def describe(self) -> dict[str, Any]:
        return self._fields["description"]

    def draw(self, recipe: Recipe) -> Draw:
        stored = self._draws.get(_key(recipe))
        if stored is None:
            return Draw(recipe, is_usable=False)
        fields, arrays = _unpacked(stored.tobytes())
        inputs, axes, options, call, known = plain.decode(fields["draw"], arrays)
        return Draw(recipe, inputs, axes, options, call=call, known=Known(**known))

    def add_clues(self, recipe: Recipe) -> None:
        """They were recorded."""

    def plan(self, seed: int, is_secret: bool) -> Planned:
        """As it was recorded, whatever the seed."""
        plan = self._fields["plans"].get("hidden" if is_secret else "public")
        if plan is None:
            raise UsageError(
                "This is a student's kit, which has no hidden cases. Name the staff's "
                "solutions/course.toml with --course."
            )
        return [(Recipe(**recipe), is_counted) for recipe, is_counted in plan]

    def examples(self, way: int, regime: str, dtype: str) -> list[Recipe]:
        recorded = self._fields["examples"].get(_examples_key(way, regime, dtype), [])
        return [Recipe(**each) for each in recorded]
