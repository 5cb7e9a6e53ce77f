"""Leaving out what rounding decides: a tie, a kink, or a difference of large numbers."""

import contextlib
from dataclasses import replace

import numpy as np

from vqalab.engine.model.inputs import Inputs
from vqalab.engine.model.source import Expected
from vqalab.engine.sources.derived.solution import Solution, SolutionRun, agree
from vqalab.engine.sources.derived.values import Unusable

# A right answer rounds otherwise. So the solution must stay this close to itself when its inputs
# move by a hair, or its dtype changes: a quarter of what an answer is allowed.
_STEADY = {"float64": 2.5e-6, "float32": 5e-5}
_HAIR = {"float64": 1e-9, "float32": 1e-6}


def steady_part(solution: Solution, inputs: Inputs, expected: Expected) -> Expected:
    """Without its gradients, if rounding decides those. Raises Unusable if it decides a result."""
    recipe, within = inputs.recipe, _STEADY[inputs.call.dtype]
    has_exact_twin = inputs.call.dtype == "float32" and solution.form.precision == "float64"
    # Round numbers tie by accident. Elsewhere a tie is the author's, and meant.
    must_be_steady = has_exact_twin or (recipe.readable and recipe.regime == "ordinary")
    if not must_be_steady and not expected.gradients:
        return expected
    runs = [_in_float64(solution, inputs)] if has_exact_twin else _nudged(solution, inputs)
    if must_be_steady and not all(agree(run.results, expected.results, within) for run in runs):
        raise Unusable("rounding decides its result")
    gradients = list(expected.gradients.values())
    if all(agree(list(run.gradients.values()), gradients, within) for run in runs):
        return expected
    return replace(expected, gradients={})


def _in_float64(solution: Solution, inputs: Inputs) -> SolutionRun:
    doubles = {name: array.astype(float) for name, array in inputs.floats.items()}
    return solution.run(inputs.with_arrays(doubles).with_call(dtype="float64"))


def _nudged(solution: Solution, inputs: Inputs) -> list[SolutionRun]:
    """With its floats moved by a hair, one way and then the other."""
    floats, hair, chance = inputs.floats, _HAIR[inputs.call.dtype], np.random.default_rng(0)
    hairs = {name: hair * chance.uniform(-1, 1, array.shape) for name, array in floats.items()}
    runs = []
    for sign in (1, -1):
        moved = {n: np.array(a + sign * hairs[n], dtype=a.dtype) for n, a in floats.items()}
        with contextlib.suppress(Exception):  # at the end of its range
            runs.append(solution.run(inputs.with_arrays(moved)))
    return runs
