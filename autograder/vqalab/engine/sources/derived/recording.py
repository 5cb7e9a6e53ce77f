"""An exercise's cases in a file: all that the checks, diagnoses and examples can ask for."""

import io
import json
from collections.abc import Iterator
from dataclasses import asdict, astuple, replace
from typing import Any

import numpy as np

from vqalab.engine.model import plain
from vqalab.engine.model.inputs import Call, Inputs
from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.recipe import USUAL_SIZE, Planned, Recipe
from vqalab.engine.model.source import Expected, Mistake
from vqalab.engine.sources.derived.source import (
    Clues,
    Description,
    SolutionSource,
    SolvedByTorch,
    outputs_of,
)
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


def record(source: SolutionSource, secret_seed: int | None = None) -> bytes:
    """The public cases and, with a seed, the hidden ones."""
    plans = {"public": source.plan(0, is_secret=False)}
    if secret_seed is not None:
        plans["hidden"] = source.plan(secret_seed, is_secret=True)
    recipes, examples = [], {}
    for recipe, is_counted in (each for plan in plans.values() for each in plan):
        # An answer that runs only in float32 is checked in that.
        for twin in [recipe] if recipe.is_edge else [recipe, replace(recipe, dtype="float32")]:
            recipes += [twin, *_controls(twin)]
            recipes += _other_lengths(twin) if is_counted else []
        recipes += source.probes(recipe)
        kind = recipe.way, recipe.regime, recipe.dtype
        shown = examples[_examples_key(*kind)] = source.examples(*kind)
        for example in shown:
            is_one_edge = list(example.sizes.values()).count(1) <= 1
            recipes += [example, *(_controls(example) if is_one_edge else ())]
    solved = {_key(recipe): source.solve(recipe) for recipe in recipes}
    about = source.describe()
    fields = {
        "format": FORMAT,
        "description": vars(about) | {"mistakes": list(map(astuple, about.mistakes))},
        "has independent rows": source.has_independent_rows,
        "plans": {kind: [[asdict(r), c] for r, c in plan] for kind, plan in plans.items()},
        "examples": {key: list(map(asdict, shown)) for key, shown in examples.items()},
    }
    return _packed(fields, {key: _stored(each) for key, each in solved.items() if each})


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


def _stored(solved: SolvedByTorch) -> np.ndarray:
    inputs, arrays = solved.inputs, dict[str, np.ndarray]()
    call = {name.replace("_", " "): value for name, value in vars(inputs.call).items()}
    known = vars(solved.expected) | vars(solved.clues)
    known["types"] = [output.type for output in inputs.outputs]
    known["axes"] = [output.axes for output in inputs.outputs]
    known["cotangents"] = list(inputs.cotangents)
    parts = [inputs.arrays, inputs.axes, inputs.options, call, known]
    return np.frombuffer(_packed({"draw": plain.encode(parts, arrays)}, arrays), np.uint8)


def _restored(recipe: Recipe, stored: np.ndarray) -> SolvedByTorch:
    """The inverse of `_stored`."""
    fields, packed = _unpacked(stored.tobytes())
    arrays, axes, options, spelt, known = plain.decode(fields["draw"], packed)
    call = Call(**{name.lower().replace(" ", "_"): value for name, value in spelt.items()})
    outputs = outputs_of(recipe, known.pop("types"), known.pop("axes"))
    inputs = Inputs(recipe, call, arrays, axes, options, outputs, known.pop("cotangents"))
    clues = Clues(known.pop("variants"), known.pop("sensitive"))
    return SolvedByTorch(inputs, Expected(**known), lambda: clues)


class Recording(SolutionSource):
    """The source that a kit has. It needs neither torch nor the solution."""

    def __init__(self, content: bytes, origin: object) -> None:
        try:
            self._fields, self._cases = _unpacked(content)
            if self._fields["format"] != FORMAT:
                raise ValueError
        except (EOFError, ValueError, KeyError):
            raise UsageError(f"{origin} is damaged. Take it from the kit's zip again.") from None

    @property
    def has_independent_rows(self) -> bool:
        return self._fields["has independent rows"]

    def describe(self) -> Description:
        about = self._fields["description"]
        mistakes = [Mistake(*each) for each in about["mistakes"]]
        return Description(about["axes"], about["outputs"], about["forbidden"], mistakes)

    def solve(self, recipe: Recipe) -> SolvedByTorch | None:
        stored = self._cases.get(_key(recipe))
        return None if stored is None else _restored(recipe, stored)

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
