"""The numbers behind a failure: the inputs, and what the answer gave beside what it should."""

import ast

import numpy as np

from vqalab.engine.checking.failure import Failure
from vqalab.engine.checking.responses import Returned
from vqalab.engine.model import plain, spread
from vqalab.engine.model.case import Case

_MOST_NUMBERS = 40
_MOST_DIGITS = 17  # they tell any two floats apart
_BRIEF_CHARACTERS = 16  # a longer option is listed with the inputs


def numbers(array: np.ndarray, digits: int = 4) -> str:
    if plain.is_boxed(array):
        return plain.shown(array[()])
    if array.ndim:
        return f"[{', '.join(numbers(row, digits) for row in array)}]"
    return str(array) if array.dtype.kind in "bi" else f"{array + 0:.{digits}g}"


def use_of_the_answer(case: Case) -> str:
    """The docstring of an author's `call=`, which alone says what the inputs and results are."""
    driver = case.exercise.driver or {}
    for node in ast.parse(driver.get("source", "")).body:
        if isinstance(node, ast.FunctionDef) and node.name == driver["function"]:
            return ast.get_docstring(node) or ""
    return ""


def _sizes(case: Case) -> str:
    sizes = []
    for axis, noun in case.exercise.axes.items():
        if axis not in case.inputs.call.idle_axes:
            size = case.recipe.sizes[axis]
            plural = "" if size == 1 else "s"
            sizes.append(f"{size} {noun}{plural}" if noun else f"{axis} = {size}")
    sizes += [
        f"{name}={value!r}" for name, value in case.inputs.options.items() if _is_brief(value)
    ]
    if case.inputs.call.has_modes:
        sizes.append(f"the module in {'training' if case.inputs.call.training else 'eval'} mode")
    if len(sizes) < 2:
        return sizes[0] if sizes else "these inputs"
    return f"{', '.join(sizes[:-1])} and {sizes[-1]}"


def _is_brief(value: object) -> bool:
    return len(repr(value)) <= _BRIEF_CHARACTERS


def _axes(axes: str) -> str:
    return f"({', '.join(axes.split())})"


def _side_by_side(actual: np.ndarray, expected: np.ndarray, digits: int = 4) -> str:
    return f"  yours     {numbers(actual, digits)}\n  expected  {numbers(expected, digits)}"


def evidence(failure: Failure) -> str:
    case, subject = failure.case, failure.subject
    actual, expected = failure.actual, failure.expected
    given = f"With {_sizes(case)}"
    if failure.check == "loops":
        steps = [f"{work} at {subject} = {size}" for size, work in failure.work_by_size.items()]
        return f"Lines run and torch calls made: {', and '.join(steps)}."
    if failure.check == "distribution":
        return f"{given}, {_of_the_spread(failure)}"
    if failure.item:
        return f"{given}, {_of_a_result(failure, failure.item)}"
    if failure.check == "returns":
        return _of_the_form(failure)
    if failure.check == "device":
        return f"With inputs on another device, `{subject}` meets a tensor that is on the CPU."
    if failure.wrong is None or expected is None or actual is None:
        dtype = f", in {case.recipe.dtype}" if case.inputs.floats else ""
        return f"It happens with {_sizes(case)}{dtype}."
    if plain.is_boxed(expected):
        return f"{given}, {subject} is\n{_side_by_side(actual, expected)}"
    return f"{given}, {_of_the_values(failure, actual, expected, failure.wrong)}"


def _of_the_spread(failure: Failure) -> str:
    summary = failure.case.expected.spread
    assert summary is not None and failure.actual is not None
    compared = f"{spread.SAMPLES:,} calls were compared with as many of the solution."
    found = spread.first_difference(failure.actual, summary)
    if found is None:
        return f"{compared} Yours are not all finite numbers of one shape."
    return (
        f"{compared} Sorted, and read at even steps, the values of {found.statistic} are\n"
        + _side_by_side(found.actual, found.expected, digits=3)
    )


def _of_the_form(failure: Failure) -> str:
    """How many results there are, or under which keys."""
    call, outcome = failure.case.inputs.call, failure.outcome
    names = list(failure.case.exercise.outputs)[: call.returns]
    if call.keys:
        has = f"the keys {outcome.keys}" if outcome.form == "dict" else "no dict"
        return f"You return {has}; expected the keys {names}."
    has = "one thing" if outcome.form == "one" else f"a {outcome.form} of {outcome.count}"
    wanted = _axes(" ".join(names)) if len(names) > 1 else "a tensor"
    return f"You return {has}; expected {wanted}."


def _of_a_result(failure: Failure, item: Returned) -> str:
    """Its type, shape, dtype or device."""
    case, subject = failure.case, failure.subject
    actual, expected = failure.actual, failure.expected
    axes, wanted_type = case.output(subject).axes, case.output(subject).type
    scalar = "a number" if wanted_type == "number" else "a tensor of shape ()"
    shape = expected.shape if expected is not None else ()
    has, wanted = {
        "shape": (f"shape {item.shape}", f"{_axes(axes)} = {shape}"),
        "dtype": (f"dtype {item.dtype}", wanted_type),
        "device": (f"device {item.device}", "meta, which stands for a GPU here"),
        "floats": (f"type {item.type}", "float"),
    }.get(failure.check, (f"type {item.type}", "a tensor" if axes else scalar))
    sentence = f"{subject} has {has}; expected {wanted}."
    if actual is None or expected is None or max(actual.size, expected.size) > _MOST_NUMBERS:
        return sentence
    # Where the values decide a length, as with the indices of what is kept, they say most.
    has_free_length = len(shape) == 1 and axes not in case.exercise.axes
    return f"{sentence}\n{_side_by_side(actual, expected)}" if has_free_length else sentence


def _of_the_values(
    failure: Failure, actual: np.ndarray, expected: np.ndarray, wrong: np.ndarray
) -> str:
    case, subject = failure.case, failure.subject
    is_of_an_input = failure.check in ("gradient", "initial values")
    axes = case.inputs.axes[subject] if is_of_an_input else case.output(subject).axes
    label = f"{subject}.grad" if failure.check == "gradient" else subject
    index = tuple(np.argwhere(wrong)[0]) if expected.ndim else ()
    nouns = ["index" if a.isdigit() else case.exercise.axes.get(a) or a for a in axes.split()]
    where = ", ".join(f"{noun} {position}" for noun, position in zip(nouns, index, strict=True))
    yours, right, digits = actual[index], expected[index], 4
    while digits < _MOST_DIGITS and numbers(yours, digits) == numbers(right, digits):
        digits += 1
    first = f"{numbers(yours, digits)}; expected {numbers(right, digits)}."
    if not index:
        return f"{label} is {first}"
    if expected.size > _MOST_NUMBERS:
        return f"{label}[{where}] is {first}"
    whole = f"{label} {_axes(axes)} is\n{_side_by_side(actual, expected, digits)}"
    return f"{whole}\nThey first differ at [{where}]: {first}" if expected.size > 1 else whole


def listed_inputs(case: Case, with_values: bool) -> str:
    lines = []
    for name, array in case.inputs.arrays.items():
        shown = with_values and array.size <= _MOST_NUMBERS and case.recipe.device == "cpu"
        digits = 14 if case.recipe.regime == "close" else 6
        value = numbers(array, digits) if shown else f"shape {array.shape}"
        lines.append((f"{name} {_axes(case.inputs.axes[name])}", value))
    for name, option in case.inputs.options.items():
        if not _is_brief(option):
            lines.append((name, plain.shown(option)))
    if not lines:
        return ""
    width = max(len(label) for label, _ in lines)
    return "\n".join(["Inputs:", *(f"  {label:{width}}  {value}" for label, value in lines)])
