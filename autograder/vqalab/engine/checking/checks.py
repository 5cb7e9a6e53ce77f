"""The checks that every exercise gets, and the share of its points that a failure leaves."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from vqalab.engine.checking.candidate import Candidate, Frame, Response, Returned
from vqalab.engine.model import plain, spread
from vqalab.engine.model.exercise import Arrays
from vqalab.engine.model.properties import Property
from vqalab.engine.sources.suite import Case, Plan
from vqalab.errors import UsageError

LOOP_SHARE, EDGE_SHARE = 0.25, 0.75
# Wide enough for any order of summation, and for an epsilon of up to 1e-8.
TOLERANCE = {"float64": 1e-5, "float32": 2e-4}
# An axis grows by 37 or more, so a loop over it adds at least twice this; a branch adds less.
MORE_WORK = 18
MOST_OPTIONS = 4  # the ways of calling an answer in which loops are looked for
MILD_CHECKS = ("dtype", "floats", "detached")  # the values are right
WIDEST_TOLERANCE = 0.03
GRADIENT_SLACK = 5  # a gradient's tolerance, in units of the result's

Named = list[tuple[str, Returned, np.ndarray]]  # each result's name, what came, and what should


@dataclass(frozen=True)
class Failure:
    check: str  # "values", "shape", "gradient" and so on, or "property"
    case: Case
    outcome: Response
    subject: str = ""  # the result, input or axis in question
    expected: np.ndarray | None = None
    actual: np.ndarray | None = None
    wrong: np.ndarray | None = None  # true where the two differ
    item: Returned | None = None
    promise: Property | None = None
    frames: list[Frame] = field(default_factory=list)
    work_by_size: dict[int, int] = field(default_factory=dict)  # of a loop

    @property
    def holds_non_finite(self) -> bool:
        """Whether the answer has NaN or infinity where the right result is a number."""
        if self.actual is None or plain.is_boxed(self.actual):
            return False
        return not np.isfinite(self.actual).all() and bool(
            self.expected is None or np.isfinite(self.expected).all()
        )

    @property
    def share(self) -> float:
        if self.check == "loops":
            return LOOP_SHARE
        if self.check == "forbidden":
            return 0
        is_edge = self.check in (*MILD_CHECKS, "device") or self.case.is_edge
        return EDGE_SHARE if is_edge or (self.promise and self.promise.is_edge) else 0


def find_failure(candidate: Candidate, plan: Plan) -> Failure | None:
    """The costliest way in which the answer fails: ordinary inputs, then loops, then edges."""
    ordinary = [case for case in plan.cases if not case.is_edge]
    grave, mild = _on_ordinary(candidate, ordinary)
    if grave and _runs_in_float32_alone(candidate, grave):  # it may be right but for the dtype
        mild = replace(grave, check="dtype")
        ordinary = [case.as_ordinary_float32() for case in ordinary]
        grave, _ = _on_ordinary(candidate, ordinary)
    return grave or _loops(candidate, ordinary) or mild or _on_edges(candidate, plan)


def _on_ordinary(candidate: Candidate, cases: list[Case]) -> tuple[Failure | None, Failure | None]:
    """The first failure that costs all the points, and the first mild one before it."""
    candidate.call_ahead(cases)
    mild = None
    for case in cases:
        failure = check(candidate, case)
        if failure and failure.check not in MILD_CHECKS:
            return failure, mild
        mild = mild or failure
    return None, mild


def _runs_in_float32_alone(candidate: Candidate, failure: Failure) -> bool:
    case = failure.case
    has_floats = case.cotangents or (case.draw.known and case.draw.has_floats)
    if failure.check != "runs" or not has_floats:
        return False
    retry = check(candidate, case.as_ordinary_float32())
    return retry is None or retry.check != "runs"


def _on_edges(candidate: Candidate, plan: Plan) -> Failure | None:
    edges = [case for case in plan.cases if case.is_edge]
    on_cpu = [case for case in edges if case.recipe.device == "cpu"]
    candidate.call_ahead(on_cpu)
    failures = itertools.chain(
        (check(candidate, case) for case in on_cpu),
        (check_property(candidate, *promised) for promised in plan.properties),
        # Last, because right code may crash or hang on a device that has no values.
        (check(candidate, case) for case in edges if case.recipe.device == "meta"),
    )
    return next(filter(None, failures), None)


def _loops(candidate: Candidate, ordinary: list[Case]) -> Failure | None:
    """Work is compared between calls that differ in the size of one axis, and in nothing else."""
    for way in dict.fromkeys(case.recipe.way for case in ordinary if case.counted):
        alike = [case for case in ordinary if case.recipe.way == way]
        small, *larger = [case for case in alike if case.counted]
        choices = {repr(case.draw.options): case.draw.options for case in alike}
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
    if least.error or outcome.work - least.work < MORE_WORK:
        return None
    # A long branch that only some inputs take makes one step. A loop makes more than one.
    if not least.work < work_at(size // 2) < outcome.work and work_at(2 * size) <= outcome.work:
        return None
    growth = {small.recipe.sizes[axis]: least.work, size: outcome.work}
    return Failure("loops", large, outcome, axis, frames=outcome.busiest, work_by_size=growth)


def check(candidate: Candidate, case: Case) -> Failure | None:
    """The first stage of one call that goes wrong. Each stage relies on those before it."""
    if not case.draw.is_usable:
        return None
    outcome = candidate.outcome(case)
    if breach := outcome.breach:
        kind = "device" if breach.kind == "device" else "forbidden"
        return Failure(kind, case, outcome, breach.text, frames=breach.frames)
    results = outcome.results(case.exercise)
    if case.recipe.device == "meta":
        return _stray_result(case, outcome, results or [])
    # An error that is raised after the answer has returned comes from its backward pass.
    if outcome.error and (not outcome.form or outcome.error.kind != "raised"):
        return Failure("runs", case, outcome, frames=outcome.error.frames)
    if results is None:
        return Failure("returns", case, outcome)
    named = list(zip(case.exercise.outputs, results, case.expected, strict=True))
    return (
        _shapes(case, outcome, named)
        or _values(case, outcome, named)
        or _initial_values(case, outcome)
        or _distribution(candidate, case)
        or _changed_input(case, outcome)
        or _gradients(case, outcome, results[0])
        or _attached_buffer(case, outcome)
        or _types(case, outcome, named)
    )


def _stray_result(case: Case, outcome: Response, results: list[Returned]) -> Failure | None:
    """Right code may need values, which the meta device does not have. So no error counts."""
    for name, item in zip(case.exercise.outputs, results, strict=False):
        if item.type == "Tensor" and item.device != "meta":
            return Failure("device", case, outcome, name, item=item)
    return None


def _shapes(case: Case, outcome: Response, named: Named) -> Failure | None:
    for name, item, expected in named:
        needs_tensor = case.type_of(name) not in ("number", "plain")
        if item.shape is None or (needs_tensor and item.type != "Tensor"):
            return Failure("returns", case, outcome, name, item=item)
        if item.values is None or item.shape != expected.shape:
            return Failure("shape", case, outcome, name, expected, item.values, item=item)
        if plain.is_boxed(item.values) != plain.is_boxed(expected):
            return Failure("returns", case, outcome, name, item=item)
    return None


def _values(case: Case, outcome: Response, named: Named) -> Failure | None:
    if case.draw.known and case.draw.known.is_random:
        return None
    # The last result is often a step towards the others, so that its errors explain theirs.
    for name, item, expected in reversed(named):
        assert item.values is not None
        within = tolerance(case, item, name)
        wrong = differs(item.values, expected, within, coarse=item.dtype != "float64")
        if wrong.any():
            return Failure("values", case, outcome, name, expected, item.values, wrong)
    return None


def _changed_input(case: Case, outcome: Response) -> Failure | None:
    if not outcome.changed:
        return None
    return Failure("inputs unchanged", case, outcome, outcome.changed[0])


def _attached_buffer(case: Case, outcome: Response) -> Failure | None:
    for name in outcome.attached:
        if name not in case.draw.call.get("may be attached", ()):
            return Failure("detached", case, outcome, name)
    return None


def _types(case: Case, outcome: Response, named: Named) -> Failure | None:
    for name, item, _ in named:
        if case.exercise.returns == "dict" and item.type != "float":
            return Failure("floats", case, outcome, name, item=item)
        if not _has_type(item, case.type_of(name)):
            return Failure("dtype", case, outcome, name, item=item)
    return None


def _has_type(item: Returned, wanted: str) -> bool:
    if wanted == "float":
        return item.dtype in TOLERANCE
    return wanted in ("number", "plain", item.dtype)


def _initial_values(case: Case, outcome: Response) -> Failure | None:
    for name, expected in (case.draw.known.initial if case.draw.known else {}).items():
        actual = outcome.arrays.get(f"initial {name}", np.zeros(0))
        if actual.shape != expected.shape:
            actual = np.full(expected.shape, np.nan)
        if (wrong := differs(actual, expected, TOLERANCE["float64"], coarse=False)).any():
            return Failure("initial values", case, outcome, name, expected, actual, wrong)
    return None


def _distribution(candidate: Candidate, case: Case) -> Failure | None:
    if case.draw.known is None or case.draw.known.spread is None:
        return None
    samples = candidate.samples(case)
    if spread.agrees(samples, case.draw.known.spread):
        return None
    outcome = candidate.outcome(case)
    return Failure("distribution", case, outcome, case.recipe.sampled, actual=samples)


def tolerance(case: Case, item: Returned, result: str = "") -> float:
    """For one of the results, by default the first."""
    wanted = case.type_of(result or next(iter(case.exercise.outputs)))
    if wanted in ("number", "plain"):
        return TOLERANCE[case.recipe.dtype if case.draw.known else "float64"]
    if not wanted.startswith("float"):
        return 0
    dtype = "float64" if item.dtype == wanted == case.recipe.dtype == "float64" else "float32"
    return min(TOLERANCE[dtype] * case.exercise.regime(case.recipe.regime).slack, WIDEST_TOLERANCE)


def differs(actual: np.ndarray, expected: np.ndarray, within: float, coarse: bool) -> np.ndarray:
    """True where they differ, and at NaN. `coarse` allows for cancellation among large numbers."""
    if plain.is_boxed(expected):
        return np.array(not plain.same(actual[()], expected[()], within))
    with np.errstate(all="ignore"):
        gap = np.abs(actual - expected)
        if gap.max(initial=0) <= within:  # as nearly always, and far quicker to see
            return gap > within
        size = np.where(np.isfinite(expected), np.abs(expected), 0)
        allowed = within * (1 + (size.max(initial=0) if coarse else size))
        return ~((gap <= allowed) | (actual == expected))


def _gradients(case: Case, outcome: Response, item: Returned) -> Failure | None:
    if outcome.error:
        return Failure("gradient", case, outcome, frames=outcome.error.frames)
    found = wrong_gradient(case, outcome, item, case.gradients)
    if found and (steps := case.exercise.also_valid):
        keywords = case.draw.options | dict(steps)
        other = case.exercise.differentiate(case.draw.arrays, case.cotangents, **keywords)[1]
        return found if wrong_gradient(case, outcome, item, other) else None
    if found and not case.draw.known and not case.is_edge and not case.recipe.readable:
        _refuse_a_cut_reference(found)
    return found


def _refuse_a_cut_reference(failure: Failure) -> None:
    """If a finite difference of the loop reference sides with the answer, it is itself wrong."""
    case, name, step = failure.case, failure.subject, 1e-6
    assert failure.wrong is not None and failure.actual is not None
    index = tuple(np.argwhere(failure.wrong)[0])

    def weighted_sum(shift: float) -> float:
        moved = case.draw.arrays[name].astype(float)
        moved[index] += shift
        results = case.exercise.evaluate(case.draw.arrays | {name: moved}, **case.draw.options)
        return sum(float((r * w).sum()) for r, w in zip(results, case.cotangents, strict=True))

    slope = (weighted_sum(step) - weighted_sum(-step)) / (2 * step)
    if abs(slope - case.gradients[name][index]) > 100 * abs(slope - failure.actual[index]):
        code = case.exercise.reference.__code__
        raise UsageError(
            f"{code.co_filename}:{code.co_firstlineno}: the loop reference of {case.exercise.name} "
            f"loses the gradient of {name}. In place of `math`, use exp, log, sqrt and tanh from "
            "vqalab.engine.model.loops."
        )


def wrong_gradient(
    case: Case, outcome: Response, item: Returned, gradients: Arrays
) -> Failure | None:
    within = min(GRADIENT_SLACK * (tolerance(case, item) or TOLERANCE["float32"]), WIDEST_TOLERANCE)
    if case.recipe.regime in ("huge", "shifted"):
        within = 1e30  # an accepted epsilon moves the gradient here, so it need only be finite
    for name, expected in gradients.items():
        actual = outcome.arrays.get(f"∂{name}")
        if actual is None or actual.shape != expected.shape:
            actual = np.zeros_like(expected)
        if name in case.draw.unchecked:
            expected = np.where(case.draw.unchecked[name], 0, expected)
            actual = np.where(case.draw.unchecked[name], 0, actual)
        if (wrong := differs(actual, expected, within, coarse=True)).any():
            return Failure("gradient", case, outcome, name, expected, actual, wrong)
    return None


class _NoResults(Exception):
    pass


def check_property(candidate: Candidate, promise: Property, case: Case) -> Failure | None:
    if not case.draw.is_usable:
        return None
    exercise, outcome = case.exercise, candidate.outcome(case)

    def run(arrays: Arrays) -> Arrays:
        nonlocal outcome
        if arrays is not case.draw.arrays:
            outcome = candidate.call(case, arrays)
        if (values := outcome.values(exercise)) is None:
            raise _NoResults
        return dict(zip(exercise.outputs, values, strict=True))

    try:
        with np.errstate(all="ignore"):
            if promise.holds(exercise, case.draw, run):
                return None
    except (_NoResults, IndexError, ValueError):  # no results, or ones of the wrong shape
        pass
    frames = outcome.error.frames if outcome.error else []
    return Failure("property", case, outcome, promise=promise, frames=frames)
