"""What an answer returns on telling inputs, and what an answer with a known mistake would."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vqalab.engine.checking.candidate import Candidate
from vqalab.engine.checking.failure import Failure
from vqalab.engine.model.case import Case
from vqalab.engine.model.closeness import Results
from vqalab.engine.model.source import Mistake

Probes = list[tuple[Case, Results]]  # inputs, and what the answer returned for them
# A variant may not apply to an input at all, as when it needs two sizes to be equal.
DOES_NOT_APPLY = (ArithmeticError, LookupError, TypeError, ValueError)
FEWEST_PROBES = 3  # results on fewer inputs prove too little


@dataclass(frozen=True)
class Finding:
    mistake: Mistake
    shown_by: Callable[[Failure], bool]  # whether a failure displays it


def results_of(failure: Failure) -> Results | None:
    return failure.outcome.values(failure.case.exercise)


def probe(candidate: Candidate, failure: Failure) -> Probes:
    """The answer's results on the failing input, and on others that tell mistakes apart."""
    exercise = failure.case.exercise
    cases = telling_cases(failure.case)
    found = ((case, candidate.outcome(case).values(exercise)) for case in [*cases, failure.case])
    return [(case, results) for case, results in found if results is not None]


def telling_cases(failing: Case) -> list[Case]:
    exercise = failing.exercise
    cases = [Case(exercise, recipe) for recipe in exercise.source.probes(failing.recipe)]
    return [case for case in cases if case.is_usable]


def behaves_like(mistake: Mistake, case: Case, results: Results) -> bool:
    with contextlib.suppress(*DOES_NOT_APPLY), np.errstate(all="ignore"):
        return case.solved.shows(mistake, results)
    return False
