"""What a loop reference makes of one recipe. Nothing is computed before it is asked for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from vqalab.engine.model.closeness import Results, all_close
from vqalab.engine.model.inputs import Call, Inputs, Output, group_inputs
from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.recipe import Recipe, with_sizes
from vqalab.engine.model.source import Expected, Mistake, Solved
from vqalab.engine.sources.loops.drawing import Drawing
from vqalab.engine.sources.loops.reference import LoopMistake, LoopReference

_OTHER_SEED = 100  # added to a recipe's, for other values of the same kind


class SolvedByLoops(Solved):
    def __init__(self, reference: LoopReference, recipe: Recipe) -> None:
        self._reference = reference
        self.inputs = _drawn(reference, reference.fitted(recipe))
        self._mistaken: dict[int, Results] = {}  # by the id of a mistake: several share a name

    @cached_property
    def expected(self) -> Expected:
        if not self.inputs.cotangents:
            return Expected(self.results)
        results, gradients, are_unique = self._differentiated({})
        return Expected(results, gradients if are_unique else {})

    @cached_property
    def results(self) -> Results:
        return self._evaluated({}, {})

    def shows(self, mistake: Mistake, results: Results) -> bool:
        assert isinstance(mistake, LoopMistake)
        if mistake.fits:
            return bool(mistake.fits(self.inputs.arrays, self.results, results))
        if id(mistake) not in self._mistaken:
            self._mistaken[id(mistake)] = self.results_with(mistake)
        return all_close(self._mistaken[id(mistake)], results)

    def results_with(self, mistake: LoopMistake) -> Results:
        arrays = self.inputs.arrays
        results = self._evaluated(mistake.before(arrays) if mistake.before else {}, mistake.steps)
        if mistake.after is None:
            return results
        altered = mistake.after(arrays, *results)
        return [np.array(each, float) for each in (altered if len(results) > 1 else [altered])]

    def gradients_with(self, mistake: Mistake) -> Arrays | None:
        assert isinstance(mistake, LoopMistake)
        if not mistake.steps or mistake.before or mistake.after:
            return None
        return self._differentiated(mistake.steps)[1]

    def other_gradients(self) -> Arrays | None:
        steps = self._reference.also_valid
        return self._differentiated(steps)[1] if steps else None

    def other_values(self, name: str) -> np.ndarray:
        return self._other_arrays[name]

    @cached_property
    def _other_arrays(self) -> Arrays:
        recipe = self.inputs.recipe
        return _drawn(self._reference, replace(recipe, seed=recipe.seed + _OTHER_SEED)).arrays

    def depends_on(self, name: str, values: np.ndarray) -> bool:
        return not all_close(self._evaluated({name: values}, {}), self.results)

    def with_options(self, options: dict[str, Any]) -> Inputs:
        if options == self.inputs.options:
            return self.inputs
        positional, _ = self.inputs.call.arguments
        return replace(self.inputs, options=options).with_call(arguments=[positional, [*options]])

    def _evaluated(self, replaced: Arrays, steps: Mapping[str, Any]) -> Results:
        inputs = self.inputs
        return self._reference.evaluate(inputs.arrays | replaced, **inputs.options, **steps)

    def _differentiated(self, steps: Mapping[str, Any]) -> tuple[Results, Arrays, bool]:
        inputs, keywords = self.inputs, {**self.inputs.options, **steps}
        return self._reference.differentiate(inputs.arrays, inputs.cotangents, **keywords)


def _drawn(reference: LoopReference, recipe: Recipe) -> Inputs:
    drawing = Drawing(recipe)
    reference.inputs(drawing)
    arrays = {
        name: array.astype(recipe.dtype) + 0 if array.dtype.kind == "f" else array  # no -0.0
        for name, array in drawing.arrays.items()
    }
    kind = {"floats": recipe.dtype, "tokens": "int64"}.get(reference.returns, "number")
    outputs = [
        Output(axes, kind, "float64", keeps_dtype=True) for axes in reference.outputs.values()
    ]
    has_gradients = reference.returns == "floats" and recipe.device == "cpu"
    cotangents = [np.array(drawing.numbers(each.axes)) for each in outputs if has_gradients]
    call = _call(reference, drawing)
    return Inputs(
        recipe, call, arrays, drawing.axes, drawing.options, outputs, cotangents, drawing.unchecked
    )


def _call(reference: LoopReference, drawing: Drawing) -> Call:
    """The arrays go by position, in the order in which they were drawn, and options by keyword."""
    arguments, _ = group_inputs(drawing.arrays)
    recipe, axes, n_outputs = drawing.recipe, reference.constructor.split(), len(reference.outputs)
    return Call(
        [[*arguments], [*drawing.options]],
        recipe.dtype,
        sizes=with_sizes(axes, recipe.shape(reference.constructor)),
        constructor=[axes, []] if axes else None,
        is_module=bool(axes),
        is_strict=True,
        returns=n_outputs,
        keys=[*reference.outputs] if reference.returns == "dict" else [],
        always_unpacks=True,
        plain=[False] * n_outputs,
        never_none=[True] * n_outputs,
        is_spelt_out=True,
    )
