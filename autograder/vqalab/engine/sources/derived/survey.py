"""First runs of a solution, to learn what inputs it takes, what it returns and what it changes."""

import itertools
import random
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vqalab.engine.model import plain
from vqalab.engine.model.declared import Between
from vqalab.engine.model.recipe import READABLE_SEEDS, Recipe
from vqalab.engine.sources.derived.drawing import draw_inputs
from vqalab.engine.sources.derived.signature import Unspecified
from vqalab.engine.sources.derived.solution import Form, Solution
from vqalab.engine.sources.derived.values import Unusable
from vqalab.engine.worker.randomness import quietly

SizesToTry = Callable[..., Iterator[dict[str, int]]]
_SAMPLES = 3  # calls that must work, for each way
_POSITIVE = Between(0.05, 0.95)
_ROOMY = 9  # the size of an axis that is tried as the bound of an index; the others have 2
_MOST_RESULTS = 8  # a longer tuple counts as one plain value


class _Sample(NamedTuple):
    recipe: Recipe
    returned: Any
    changed: dict[str, Any]  # the inputs and buffers that it changed, as it left them


def survey(solution: Solution, sizes_to_try: SizesToTry) -> list[int]:
    """Settle the solution's form and the ranges that nobody gave. Gives the ways that work."""
    surveyor = _Surveyor(solution, sizes_to_try)
    for precision in ("float64", "float32"):
        solution.form = Form(precision=precision)
        if surveyor.find_ranges():
            break
    else:
        raise Unspecified(surveyor.complaint())
    if solution.signature.is_module:
        solution.form.buffers = surveyor.changing_buffers()
    calls = {way: surveyor.calls(way) for way in range(len(solution.signature.ways))}
    _settle_form(solution.form, [call for found in calls.values() for call in found])
    return [way for way in calls if calls[way]]


def _settle_form(form: Form, calls: list[_Sample]) -> None:
    returned = [call.returned for call in calls]
    form.changes = list(dict.fromkeys(name for call in calls for name in call.changed))
    is_tuple = all(
        isinstance(value, tuple) and len(value) == len(returned[0]) for value in returned
    )
    if all(value is None for value in returned):
        columns = []
    elif is_tuple and 1 < len(returned[0]) <= _MOST_RESULTS:
        columns = [list(each) for each in zip(*returned, strict=True)]
    else:
        columns = [returned]
    form.returns = len(columns)
    for name in form.changes:
        columns.append([call.changed[name] for call in calls if name in call.changed])
    if not columns:
        raise Unspecified("it returns nothing, and changes none of its inputs")
    form.plain = [not all(map(_is_number, column)) for column in columns]
    form.never_none = [all(value is not None for value in column) for column in columns]


class _Surveyor:
    def __init__(self, solution: Solution, sizes_to_try: SizesToTry) -> None:
        self.solution, self.signature, self.sizes_to_try = (
            solution,
            solution.signature,
            sizes_to_try,
        )
        self.errors: list[Exception] = []
        unruled = [each for each in self.signature.inputs.values() if each.shape and not each.rule]
        self._floats = [each for each in unruled if each.shape and each.shape.kind == "float"]
        self._indices = [each for each in unruled if each.shape and each.shape.kind == "int"]

    def _call(self, recipe: Recipe) -> _Sample | None:
        try:
            inputs = draw_inputs(self.solution, recipe)
            with quietly(0):
                invocation = self.solution.invocation(inputs)
                returned = invocation.run()
            changed = {name: invocation.now(name) for name in invocation.changed()}
            _require_plain_numbers([returned, changed])
        except Exception as error:  # the author's code may raise anything
            self.errors.append(error)
            return None
        return _Sample(recipe, returned, changed)

    def calls(self, way: int, **fixed: int) -> list[_Sample]:
        """A few that work."""
        chance = random.Random(way)
        n_axes = len(self.signature.axes)
        for sizes in self.sizes_to_try(range(n_axes + 2, 2, -1), chance, **fixed):
            seeds = [READABLE_SEEDS + chance.getrandbits(32) for _ in range(_SAMPLES)]
            # Values that work only by luck, as signs do under a root, do not count.
            tried = (self._call(Recipe(sizes, seed=seed, way=way)) for seed in seeds)
            found = [call for call in itertools.takewhile(bool, tried) if call]
            if len(found) == _SAMPLES:
                return found
        return []

    def _works(self, **fixed: int) -> bool:
        first_ways = range(min(len(self.signature.ways), 4))
        return any(self.calls(way, **fixed) for way in first_ways)

    def find_ranges(self) -> bool:
        """Floats of either sign if it takes them, and else positive ones. Then the indices."""
        for each in self._indices:
            each.rule = Between(0, 1)
        for positive in [[], *([each] for each in self._floats), self._floats]:
            for each in self._floats:
                each.rule = _POSITIVE if any(each is other for other in positive) else None
            if self._works():
                for each in self._indices:
                    self._find_bound(each)
                return True
        return False

    def _find_bound(self, each: Any) -> None:
        """Integers index the first axis that bounds them: one that the input lacks, if any does."""
        last_first = self.signature.axes[::-1]
        for axis in sorted(last_first, key=lambda axis: axis in each.shape.names):
            each.rule = Between(0, f"{axis} - 1")
            others = {other: 2 for other in self.signature.axes if other != axis}
            if axis.isidentifier() and self._works(**others, **{axis: _ROOMY}):
                return
        each.rule = Between(0, 1)

    def changing_buffers(self) -> list[str]:
        names: list[str] = []
        for way in range(len(self.signature.ways)):
            for call in self.calls(way)[:1]:
                inputs = draw_inputs(self.solution, call.recipe)
                with quietly(0):
                    invocation = self.solution.invocation(inputs)
                    module: Any = invocation.callee
                    before = {name: each.clone() for name, each in module.named_buffers()}
                    invocation.run()
                for name, each in module.named_buffers():
                    if name in before and not torch.equal(before[name], each):
                        names.append(name)
        return list(dict.fromkeys(names))

    def complaint(self) -> str:
        raised = [error for error in self.errors if not isinstance(error, Unusable)]
        error = (raised or self.errors)[0]
        cause = str(error) if not raised else traceback.format_exception_only(error)[-1].strip()
        return (
            f"no input was found that the solution takes ({cause}). "
            "Say with `inputs=` in checks.py what it needs"
        )


def _require_plain_numbers(value: Any) -> None:
    arrays: dict[str, np.ndarray] = {}
    opaque: list[str] = []
    plain.decode(plain.encode(value, arrays), arrays, opaque=opaque.append)
    if opaque:
        raise Unusable(f"it gives a {opaque[0]}, which cannot be compared: use `call=`")
    if any((np.isnan(each) | np.isposinf(each)).any() for each in arrays.values()):
        raise Unusable("it gives NaN or infinity")


def _is_number(value: Any) -> bool:
    numeric = isinstance(value, Tensor | np.ndarray | np.number | float | int)
    return numeric and not isinstance(value, bool)
