"""Running a solution on a recipe's inputs, and keeping only what it settles."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from vqalab.engine.model import plain
from vqalab.engine.model.closeness import Results
from vqalab.engine.model.inputs import Inputs
from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.recipe import Recipe
from vqalab.engine.model.source import Expected
from vqalab.engine.sources.derived import values
from vqalab.engine.sources.derived.drawing import draw_inputs
from vqalab.engine.sources.derived.rounding import steady_part
from vqalab.engine.sources.derived.solution import Form, Solution, SolutionRun, agree
from vqalab.engine.sources.derived.source import outputs_of
from vqalab.engine.sources.derived.values import Unusable
from vqalab.engine.worker.calling.invocation import Invocation
from vqalab.engine.worker.randomness import quietly

_OTHER_SEEDS = (1, 2, 3)  # with which a result that is not random comes out the same
_RANDOM_CALLS = 200  # of a solution that draws numbers, to see whether they reach its result
_BUILDS = 3  # of a module, to see which initial values are the same each time


def solve(solution: Solution, recipe: Recipe) -> tuple[Inputs, Expected]:
    """Raises where the solution does, and Unusable where it leaves the result open."""
    inputs = draw_inputs(solution, recipe)
    first = solution.run(inputs)
    types = [_type_of(item, inputs, solution.form) for item in first.items]
    if recipe.device != "cpu":  # there are no values, and only the device is checked
        if any(item.get("device") != recipe.device for item in first.items):
            raise Unusable("it leaves the device")
        return replace(inputs, outputs=outputs_of(recipe, types, [""] * len(types))), Expected([])
    if not all(map(_is_settled, first.results)):
        raise Unusable("it gives NaN or infinity")

    inputs = replace(inputs, outputs=outputs_of(recipe, types, _axes_of(solution, inputs, first)))
    is_random = _is_random(solution, inputs, first.results)
    inputs, gradients = _differentiated(solution, inputs, first.results)
    inputs, initial = _with_initial_values(solution, inputs)
    expected = Expected(first.results, {} if is_random else gradients, initial, is_random)
    if recipe.sampled:
        return inputs, replace(expected, spread=solution.spread(inputs))
    return inputs, expected if is_random else steady_part(solution, inputs, expected)


def _type_of(item: dict[str, Any], inputs: Inputs, form: Form) -> str:
    if item.get("type") != "Tensor":
        return "plain" if "plain" in item else "number"
    dtype = item["dtype"]
    follows_inputs = inputs.floats and form.precision == "float64" and dtype == inputs.recipe.dtype
    return "float" if dtype.startswith("float") and not follows_inputs else dtype


def _axes_of(solution: Solution, inputs: Inputs, run: SolutionRun) -> list[str]:
    """Of each output: as its annotation names them, and else as numbers."""
    annotated = solution.signature.result_axes(inputs.recipe.way, inputs.call.returns)
    annotated += [inputs.axes.get(name, "").split() for name in inputs.call.changes]
    return [
        " ".join(axes if len(axes) == result.ndim else map(str, result.shape))
        for axes, result in zip(annotated, run.results, strict=True)
    ]


def _is_settled(result: np.ndarray) -> bool:
    """−inf may be meant, as in a mask or a logarithm."""
    if plain.is_boxed(result):
        return plain.same(result[()], plain.detached(result[()]), 0)  # NaN is not
    return not (np.isnan(result) | np.isposinf(result)).any()


def _is_random(solution: Solution, inputs: Inputs, results: Results) -> bool:
    if not all(agree(results, solution.run(inputs, seed=n).results, 0) for n in _OTHER_SEEDS):
        return True

    def outputs(invocation: Invocation) -> Results:
        return [plain.boxed(plain.detached(invocation.outputs(invocation.run())))]

    # A small result may repeat by chance, as when dropout drops nothing four times.
    with quietly(0):
        invocation = solution.invocation(inputs)
        before = torch.get_rng_state()
        first = outputs(invocation)
        if torch.equal(before, torch.get_rng_state()):
            return False
        again = (outputs(solution.invocation(inputs)) for _ in range(_RANDOM_CALLS))
        return not all(agree(first, each, 0) for each in again)


def _differentiated(solution: Solution, inputs: Inputs, results: Results) -> tuple[Inputs, Arrays]:
    """The inputs with cotangents, and the gradients; or as they are, if it has none to compare."""
    changes_input = any(not name.startswith("self.") for name in inputs.call.changes)
    if not solution.rules.gradients or changes_input or not inputs.floats:
        return inputs, {}
    with quietly(inputs.recipe.seed + 1):
        cotangents = [values.numbers(each.shape, inputs.recipe.readable) for each in results]
    for index in range(inputs.call.returns, len(cotangents)):
        cotangents[index] = np.zeros_like(cotangents[index])  # buffers carry no gradient
    weighted = replace(inputs, cotangents=cotangents)
    try:
        run = solution.run(weighted)
    except Exception:  # it leaves torch, or works in place
        return inputs, {}
    if not run.gradients or not all(np.isfinite(each).all() for each in run.gradients.values()):
        return inputs, {}
    noted = weighted.with_call(differentiated=list(run.gradients), may_be_attached=run.attached)
    return noted, run.gradients


def _with_initial_values(solution: Solution, inputs: Inputs) -> tuple[Inputs, Arrays]:
    """Those that are the same at every build. Random ones are compared only if asked for."""
    if not inputs.call.is_module or not solution.rules.initial_values:
        return inputs, {}
    with_all = inputs.with_call(initial=[n for n in inputs.arrays if n.startswith("self.")])
    builds = []
    for seed in range(_BUILDS):
        with quietly(seed):
            builds.append(solution.invocation(with_all).initial)
    fixed = {
        name: array
        for name, array in builds[0].items()
        if all(np.array_equal(array, other[name]) for other in builds)
    }
    is_sampled = inputs.recipe.sampled == "initial values"
    return with_all if is_sampled else inputs.with_call(initial=list(fixed)), fixed
