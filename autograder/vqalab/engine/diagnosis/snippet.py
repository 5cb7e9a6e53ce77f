"""Python that reproduces a failure when it is pasted below the student's answer."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from vqalab.engine.checking.failure import Failure
from vqalab.engine.model.case import Case
from vqalab.engine.model.inputs import Passed, group_inputs

_MOST_NUMBERS = 2000
_NOT_ASSERTED = ("distribution", "initial values", "detached")


def _tensor(array: np.ndarray, dtype: str | None = None, more: str = "") -> str:
    values = re.sub(r"\b(nan|inf)\b", r"torch.\1", repr(array.tolist()))
    dtype = dtype or array.dtype.name
    if dtype.startswith("float") or "." in values:
        more = f", dtype=torch.{dtype}{more}"
    return f"torch.tensor({values}{more})"


def _close(actual: str, expected: str) -> str:
    return f"torch.testing.assert_close({actual}, {expected}, rtol=1e-5, atol=1e-5)"


def _variable(name: str) -> str:
    return name.replace("self.", "module.")


def snippet(failure: Failure) -> str | None:
    """It ends in the call that raises, or in an assertion that fails."""
    inputs, subject = failure.case.inputs, failure.subject
    if failure.promise or sum(array.size for array in inputs.arrays.values()) > _MOST_NUMBERS:
        return None
    if failure.check == "device" and not failure.item:
        return None  # the meta device lets some of these pass that a GPU would not
    if failure.case.exercise.driver or failure.check in _NOT_ASSERTED:
        return None
    set_up, call = _set_up_and_call(failure)
    variable = _variable(subject)
    if failure.check != "inputs unchanged":
        return "\n".join([*set_up, call, *_assertion(failure)])
    if subject in inputs.arrays:
        copy = "copy" if subject in inputs.call.numpy else "clone"
        before, assertion = f"{variable}.{copy}()", _close(variable, "before")
    else:
        before, assertion = repr(inputs.options[subject]), f"assert {variable} == before"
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
    array, recipe = failure.case.inputs.arrays[name], failure.case.recipe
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
    answer, inputs = failure.case.exercise.name, failure.case.inputs
    call = inputs.call
    arguments, parameters = group_inputs({name: _written(failure, name) for name in inputs.arrays})
    lines = ["import torch"]
    for name, value in arguments.items():
        written = value if isinstance(value, str) else f"[{', '.join(value)}]"
        lines.append(f"{name} = {written}")
    settings = {name: repr(value) for name, value in (inputs.options | call.sizes).items()}
    spelt_out = settings if call.is_spelt_out else {}
    lines += [f"{name} = {value}" for name, value in settings.items() if name not in spelt_out]
    lines += [f"{name} = {name}.numpy()" for name in call.numpy]
    given = _arguments(call.arguments, spelt_out)
    if not call.constructor:
        return lines, f"result = {answer}({given})"
    mode = ".eval()" if call.training is False else ""
    lines.append(f"module = {answer}({_arguments(call.constructor, spelt_out)}){mode}")
    if parameters:
        lines.append("module.load_state_dict({")
        lines += [f'    "{name}": {value},' for name, value in parameters.items()]
        lines.append("}, assign=True)" if call.is_strict else "}, assign=True, strict=False)")
    return lines, f"result = module({given})"


def _arguments(names: Passed, spelt_out: Mapping[str, str]) -> str:
    positional, keywords = names
    written = [spelt_out.get(name, name) for name in positional]
    return ", ".join([*written, *(f"{name}={spelt_out.get(name, name)}" for name in keywords)])


def _results(case: Case) -> list[str]:
    """An expression for each of the exercise's outputs."""
    call = case.inputs.call
    if call.keys:
        return [f'result["{key}"]' for key in call.keys]
    returned = ["result"] if call.returns == 1 else [f"result[{n}]" for n in range(call.returns)]
    return [*returned, *map(_variable, call.changes)]


def _assertion(failure: Failure) -> list[str]:
    case, subject, names = failure.case, failure.subject, list(failure.case.exercise.outputs)
    if failure.check == "gradient":
        return _assertion_of_a_gradient(failure)
    if not subject:
        return [f"assert {_right_form(case)}"] if failure.check == "returns" else []
    index, kind = names.index(subject), case.output(subject).type
    result = _results(case)[index]
    if failure.check == "device":
        return [f"assert {result}.is_meta"]
    if failure.check == "floats":
        return [f"assert isinstance({result}, float)"]
    if kind == "plain":
        expected = repr(case.expected.results[index][()])
        if "torch.tensor" not in expected:
            return [f"expected = {expected}", f"assert {result} == expected"]
    elif kind == "number":
        result = f"torch.as_tensor({result}).double()"
        expected = _tensor(case.expected.results[index], "float64")
    else:
        expected = _tensor(case.expected.results[index], "float32" if kind == "float" else kind)
    return [f"expected = {expected}", _close(result, "expected")]


def _right_form(case: Case) -> str:
    names = case.exercise.outputs
    if len(names) < 2:
        return "isinstance(result, torch.Tensor)"
    if case.inputs.call.keys:
        return f"sorted(result) == {sorted(names)}"
    return f"type(result) is tuple and len(result) == {case.inputs.call.returns}"


def _assertion_of_a_gradient(failure: Failure) -> list[str]:
    case = failure.case
    weighted = zip(_results(case), case.inputs.cotangents, strict=True)
    terms = [f"({result} * {_tensor(weights)}).sum()" for result, weights in weighted]
    backward = f"({' + '.join(terms)}).backward()"
    if failure.expected is None:
        return [backward]
    gradient = f"{_variable(failure.subject)}.grad"
    unchecked = case.inputs.unchecked.get(failure.subject, np.array(False))
    if unchecked.any():
        gradient += f".masked_fill({_tensor(unchecked)}, 0)"
    return [backward, _close(gradient, _tensor(failure.expected, case.recipe.dtype))]
