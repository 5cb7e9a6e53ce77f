"""What an answer returns on telling inputs, and what an answer with a known mistake would."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vqalab.engine.checking.candidate import Candidate
from vqalab.engine.checking.checks import Failure
from vqalab.engine.model import plain
from vqalab.engine.model.draw import READABLE_SEEDS, Known, Recipe
from vqalab.engine.model.exercise import Mistake
from vqalab.engine.sources.solutions.exercise import Derived
from vqalab.engine.sources.suite import Case, with_sizes

Results = list[np.ndarray]
Probes = list[tuple[Case, Results]]  # inputs, and what the answer returned for them
# A variant may not apply to an input at all, as when it needs two sizes to be equal.
DOES_NOT_APPLY = (ArithmeticError, LookupError, TypeError, ValueError)
FEWEST_PROBES = 3  # results on fewer inputs prove too little


@dataclass(frozen=True)
class Cause:
    mistake: Mistake
    shown_by: Callable[[Failure], bool]  # whether a failure displays it


def results_of(failure: Failure) -> Results | None:
    return failure.outcome.values(failure.case.exercise)


def probe(candidate: Candidate, failure: Failure) -> Probes:
    """The answer's results on the failing input, and on others that tell mistakes apart."""
    exercise = failure.case.exercise
    cases = [Case(exercise, recipe) for recipe in telling_recipes(failure.case)]
    found = ((case, candidate.outcome(case).values(exercise)) for case in [*cases, failure.case])
    return [(case, results) for case, results in found if results is not None]


def telling_recipes(case: Case) -> list[Recipe]:
    exercise, failing = case.exercise, case.recipe
    if isinstance(exercise, Derived):
        return exercise.probes_for(failing)
    n_axes = len(exercise.axes)
    shapes = [range(n_axes + 2, 2, -1), range(2, n_axes + 2), *([n] * n_axes for n in (3, 3, 4, 5))]
    sizes = [with_sizes(exercise, shape) for shape in shapes]
    sizes.append(sizes[2] | dict.fromkeys(exercise.no_loops.split()[:2], 12))
    recipes = [Recipe(each, dtype=failing.dtype) for each in sizes]
    recipes += [Recipe(failing.sizes, failing.regime, dtype=failing.dtype)] * 3
    return [replace(each, seed=READABLE_SEEDS + index) for index, each in enumerate(recipes)]


def close(a: np.ndarray, b: np.ndarray) -> bool:
    """Equal up to rounding and to axes of size 1, which a second slip may have added or lost."""
    if plain.is_boxed(a) or plain.is_boxed(b):
        return plain.same(a[()], b[()], 2e-5)
    a, b = np.squeeze(a), np.squeeze(b)
    return a.shape == b.shape and np.allclose(a, b, rtol=2e-5, atol=2e-5, equal_nan=True)


def all_close(a: Results, b: Results) -> bool:
    return len(a) == len(b) and all(map(close, a, b))


def right_results(case: Case) -> Results:
    if case.draw.known:
        return case.draw.known.results
    return case.exercise.evaluate(case.draw.arrays, **case.draw.options)


def clues_of(case: Case) -> Known:
    """What a torch solution made of a case, with its `variants` and `sensitive` inputs."""
    assert isinstance(case.exercise, Derived) and case.draw.known
    case.exercise.source.add_clues(case.recipe)
    return case.draw.known


def behaves_like(mistake: Mistake, case: Case, results: Results) -> bool:
    inputs = case.draw.arrays
    with contextlib.suppress(*DOES_NOT_APPLY), np.errstate(all="ignore"):
        if mistake.fits:
            return bool(mistake.fits(inputs, right_results(case), results))
        return all_close(variant(mistake, case), results)
    return False


def variant(mistake: Mistake, case: Case) -> Results:
    """What an answer with this mistake returns."""
    if case.draw.known:
        return clues_of(case).variants[mistake.name]
    inputs = case.draw.arrays
    changed = inputs | mistake.before(inputs) if mistake.before else inputs
    results = case.exercise.evaluate(changed, **case.draw.options, **mistake.steps)
    if mistake.after is None:
        return results
    altered = mistake.after(inputs, *results)
    return [np.array(each, dtype=float) for each in (altered if len(results) > 1 else [altered])]
