"""Python that reproduces a failure when it is pasted below the student's answer."""

import ast
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from vqalab.engine.checking.checks import Failure
from vqalab.engine.model.exercise import group_inputs
from vqalab.engine.sources.suite import Case

_MOST_NUMBERS = 2000
_NOT_ASSERTED = ("distribution", "initial values", "detached")


def _tensor(array: np.ndarray, dtype: str | None = None, more: str = "") -> str:
    values = re.sub(r"\b(nan|inf)\b", r"torch.\1", repr(array.tolist()))
    dtype = dtype or array.dtype.name
    if dtype.startswith("float") or "." in values:
        more = f", dtype=torch.{dtype}{more}"
    return f"torch.tensor({values}{more})"


def _arguments(positional: list[str], keywords: list[str]) -> str:
    return ", ".join([*positional, *(f"{name}={name}" for name in keywords)])


def _close(actual: str, expected: str) -> str:
    return f"torch.testing.assert_close({actual}, {expected}, rtol=1e-5, atol=1e-5)"


def _variable(name: str) -> str:
    return name.replace("self.", "module.")


def snippet(failure: Failure) -> str | None:
    """It ends in the call that raises, or in an assertion that fails."""
    draw, subject = failure.case.draw, failure.subject
    if failure.promise or sum(array.size for array in draw.arrays.values()) > _MOST_NUMBERS:
        return None
    if failure.check == "device" and not failure.item:
        return None  # the meta device lets some of these pass that a GPU would not
    if draw.call.get("driver") or failure.check in _NOT_ASSERTED:
        return None
    set_up, call = _set_up_and_call(failure)
    variable = _variable(subject)
    if failure.check != "inputs unchanged":
        return "\n".join([*set_up, call, *_assertion(failure)])
    if subject in draw.arrays:
        copy = "copy" if subject in draw.call.get("numpy", ()) else "clone"
        before, assertion = f"{variable}.{copy}()", _close(variable, "before")
    else:
        before, assertion = repr(draw.options[subject]), f"assert {variable} == before"
    return "\n".join([*set_up, f"before = {before}", call, assertion])


def run_through(caller: Callable[..., object], text: str, scope: dict[str, Any]) -> None:
    """Run a snippet up to its call, which becomes `caller(answer, *arguments, **keywords)`."""
    statements = ast.parse(text).body
    while not ast.unparse(statements[-1]).startswith("result = "):
        statements.pop()
    call = next(node for node in ast.walk(statements[-1]) if isinstance(node, ast.Call))
    call.func, call.args = ast.Name("__caller__", ast.Load()), [call.func, *call.args]
    code = compile(ast.fix_missing_locations(ast.Module(statements, [])), "<snippet>", "exec")
    exec(code, scope | {"__caller__": caller})


def _written(failure: Failure, name: str) -> str:
    """An input or a parameter, as the answer was given it."""
    array, recipe = failure.case.draw.arrays[name], failure.case.recipe
    more = ', device="meta"' if recipe.device == "meta" else ""
    if "self." in name:
        return _tensor(array, more=more)
    error = failure.outcome.error
    with_gradients = failure.check == "gradient" or (error and "requires grad" in error.text)
    if with_gradients and array.dtype.kind == "f":
        more += ", requires_grad=True"
    text = _tensor(array, more=more)
    return f"torch.stack([{text}] * 2, -1)[..., 1]" if recipe.regime == "strided" else text


def _set_up_and_call(failure: Failure) -> tuple[list[str], str]:
    exercise, draw, call = failure.case.exercise, failure.case.draw, failure.case.draw.call
    arguments, parameters = group_inputs({name: _written(failure, name) for name in draw.arrays})
    lines = ["import torch"]
    for name, value in arguments.items():
        written = value if isinstance(value, str) else f"[{', '.join(value)}]"
        lines.append(f"{name} = {written}")
    if call:  # it has a torch solution, and is called by its signature
        lines += [f"{name} = {value!r}" for name, value in draw.options.items()]
        lines += [f"{name} = {size}" for name, size in call["sizes"].items()]
        lines += [f"{name} = {name}.numpy()" for name in call["numpy"]]
        given, sizes = _arguments(*call["arguments"]), _arguments(*call["constructor"] or ([], []))
    else:
        given = ", ".join([*arguments, *(f"{n}={value}" for n, value in draw.options.items())])
        sizes = ", ".join(map(str, failure.case.recipe.shape(exercise.constructor)))
    if not parameters and not call.get("constructor"):
        return lines, f"result = {exercise.name}({given})"
    mode = "" if call.get("training", True) else ".eval()"
    lines.append(f"module = {exercise.name}({sizes}){mode}")
    if parameters:
        lines.append("module.load_state_dict({")
        lines += [f'    "{name}": {value},' for name, value in parameters.items()]
        lines.append("}, assign=True, strict=False)" if call else "}, assign=True)")
    return lines, f"result = module({given})"


def _results(case: Case) -> list[str]:
    """An expression for each of the exercise's outputs."""
    names, call = case.exercise.outputs, case.draw.call
    if case.exercise.returns == "dict":
        return [f'result["{name}"]' for name in names]
    count = call.get("returns", len(names))
    returned = ["result"] if count == 1 else [f"result[{index}]" for index in range(count)]
    return [*returned, *map(_variable, call.get("changes", ()))]


def _assertion(failure: Failure) -> list[str]:
    case, subject, names = failure.case, failure.subject, list(failure.case.exercise.outputs)
    if failure.check == "gradient":
        return _assertion_of_a_gradient(failure)
    if not subject:
        return [f"assert {_right_form(case)}"] if failure.check == "returns" else []
    index, kind = names.index(subject), case.type_of(subject)
    result = _results(case)[index]
    if failure.check == "device":
        return [f"assert {result}.is_meta"]
    if failure.check == "floats":
        return [f"assert isinstance({result}, float)"]
    if kind == "plain":
        expected = repr(case.expected[index][()])
        if "torch.tensor" not in expected:
            return [f"expected = {expected}", f"assert {result} == expected"]
    elif kind == "number":
        result = f"torch.as_tensor({result}).double()"
        expected = _tensor(case.expected[index], "float64")
    else:
        expected = _tensor(case.expected[index], "float32" if kind == "float" else kind)
    return [f"expected = {expected}", _close(result, "expected")]


def _right_form(case: Case) -> str:
    names = case.exercise.outputs
    if len(names) < 2:
        return "isinstance(result, torch.Tensor)"
    if case.exercise.returns == "dict":
        return f"sorted(result) == {sorted(names)}"
    return f"type(result) is tuple and len(result) == {case.draw.call.get('returns', len(names))}"


def _assertion_of_a_gradient(failure: Failure) -> list[str]:
    case = failure.case
    weighted = zip(_results(case), case.cotangents, strict=True)
    terms = [f"({result} * {_tensor(weights)}).sum()" for result, weights in weighted]
    backward = f"({' + '.join(terms)}).backward()"
    if failure.expected is None:
        return [backward]
    gradient = f"{_variable(failure.subject)}.grad"
    unchecked = case.draw.unchecked.get(failure.subject, np.array(False))
    if unchecked.any():
        gradient += f".masked_fill({_tensor(unchecked)}, 0)"
    return [backward, _close(gradient, _tensor(failure.expected, case.recipe.dtype))]
