"""The smallest input, in round numbers, on which an answer fails in the same way."""

from collections.abc import Callable

import numpy as np

from vqalab.engine.checking.candidate import Candidate
from vqalab.engine.checking.checks import Failure, check, check_property
from vqalab.engine.diagnosis.diagnose import Diagnosis
from vqalab.engine.model.draw import Recipe
from vqalab.engine.sources.solutions.exercise import Derived
from vqalab.engine.sources.suite import Case

_MOST_CALLS = 120
_SIZES = (1, 2, 3, 4, 6, 9, 17)
_Attempt = Callable[[dict[str, int], int], Failure | None]  # with these sizes, on so many seeds


def shrink(
    candidate: Candidate, failure: Failure, diagnosis: Diagnosis, last: Recipe | None = None
) -> Failure:
    """The `last` run's example is tried first. The result has a readable seed, if any does."""
    exercise, calls = candidate.exercise, 0
    failure = diagnosis.example or failure
    if failure.check in ("loops", "forbidden", "distribution"):
        return failure

    def is_alike(other: Failure) -> bool:
        errors = [f.outcome.error and (f.outcome.error.type, f.frames) for f in (failure, other)]
        kinds = {other.check, failure.check}
        # An answer that runs only in float32 is reported under "dtype".
        if (len(kinds) > 1 and kinds != {"dtype", "runs"}) or errors[0] != errors[1]:
            return False
        if failure.check in ("gradient", "shape") and other.subject != failure.subject:
            return False
        with np.errstate(all="ignore"):
            # What the worker reports as a lost dtype is, on a small example, the error itself.
            return len(kinds) > 1 or diagnosis.shown_by(other)

    def run(case: Case) -> Failure | None:
        promise = failure.promise
        return check_property(candidate, promise, case) if promise else check(candidate, case)

    def attempt(sizes: dict[str, int], seeds: int) -> Failure | None:
        nonlocal calls
        for seed in range(seeds):
            if candidate.is_spent or calls == _MOST_CALLS:
                break
            calls += 1
            found = run(failure.case.but(sizes=sizes, seed=seed))
            if found and is_alike(found):
                return found
        return None

    replayed = check(candidate, Case(exercise, last)) if last else None
    if replayed and is_alike(replayed):
        return replayed
    if isinstance(exercise, Derived):  # a kit knows the right results of these inputs alone
        for recipe in exercise.examples_for(failure.case.recipe):
            found = None if candidate.is_spent else run(Case(exercise, recipe))
            if found and is_alike(found):
                return found
        return failure
    return _searched(failure, attempt)


def _searched(failure: Failure, attempt: _Attempt) -> Failure:
    """One axis after another is made as short as it can be."""
    sizes = failure.case.recipe.sizes
    # Size 1 is an edge case, with mistakes of its own; try without it first.
    best = attempt({axis: min(size, 2) for axis, size in sizes.items()}, 3) or attempt(sizes, 12)
    if best is None:
        return failure
    for axis in reversed(list(sizes)):
        size = best.case.recipe.sizes[axis]
        for smaller in [n for n in _SIZES if n < size]:
            found = attempt(best.case.recipe.sizes | {axis: smaller}, 4)
            if found and found.case.recipe.sizes[axis] < size:
                best = found
                break
        else:
            best = _bisected(best, axis, attempt)
    return best


def _bisected(best: Failure, axis: str, attempt: _Attempt) -> Failure:
    """For a failure that needs a long axis, the shortest on which it shows."""
    passing = _SIZES[-1]
    while best.case.recipe.sizes[axis] - passing > 1:
        size = best.case.recipe.sizes[axis]
        middle = (passing + size) // 2
        found = attempt(best.case.recipe.sizes | {axis: middle}, 1)
        if found and found.case.recipe.sizes[axis] < size:
            best = found
        else:
            passing = middle
    return best
