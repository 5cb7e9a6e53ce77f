"""Finding a loop by counting an answer's Python-level work, at a small size and at a large one."""

import itertools

from vqalab.engine.checking.candidate import Candidate
from vqalab.engine.checking.failure import Failure
from vqalab.engine.model.case import Case

# An axis grows by 37 or more, so a loop over it adds at least twice this; a branch adds less.
MORE_WORK = 18
MOST_OPTIONS = 4  # the ways of calling an answer in which loops are looked for


def find_loop(candidate: Candidate, ordinary: list[Case]) -> Failure | None:
    """Work is compared between calls that differ in the size of one axis, and in nothing else."""
    for way in dict.fromkeys(case.recipe.way for case in ordinary if case.counted):
        alike = [case for case in ordinary if case.recipe.way == way]
        small, *larger = [case for case in alike if case.counted]
        choices = {
            repr(case.inputs.options): case.inputs.options for case in alike if case.is_usable
        }
        for options, large in itertools.product(list(choices.values())[:MOST_OPTIONS], larger):
            if failure := _grows(candidate, small, large, options):
                return failure
    return None


def _grows(candidate: Candidate, small: Case, large: Case, options: dict) -> Failure | None:
    axis = max(large.recipe.sizes, key=large.recipe.sizes.__getitem__)
    size = large.recipe.sizes[axis]

    def work_at(other_size: int) -> int:
        return candidate.work(
            large.but(sizes=large.recipe.sizes | {axis: other_size}), options
        ).work

    least, outcome = candidate.work(small, options), candidate.work(large, options)
    if least.error or abs(outcome.work - least.work) < MORE_WORK:
        return None
    # A long branch that only some inputs take makes one step. A loop makes more than one.
    halfway = work_at(size // 2)
    if outcome.work < least.work:  # as when a loop is padded at small sizes
        steps = least.work - halfway, halfway - outcome.work
        if outcome.error or min(steps) < MORE_WORK:
            return None
    elif not least.work < halfway < outcome.work and work_at(2 * size) <= outcome.work:
        return None
    growth = {small.recipe.sizes[axis]: least.work, size: outcome.work}
    return Failure("loops", large, outcome, axis, frames=outcome.busiest, work_by_size=growth)
