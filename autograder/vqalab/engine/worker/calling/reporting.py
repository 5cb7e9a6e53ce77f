"""One call of an answer, and a report of what it did. A torch solution is called the same way."""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vqalab.engine.model import plain
from vqalab.engine.model.exercise import Arrays, group_inputs
from vqalab.engine.worker.calling.invocation import (
    Invocation,
    Unfit,
    as_argument,
    require_same_names,
)
from vqalab.engine.worker.calling.observing import Observer, quote

MAX_RESULTS, MAX_RESULT_NUMBERS = 12, 200_000
_SAMPLED_NUMBERS = 200  # of one tensor, in each of many calls


def call(answer: Any, request: dict, arrays: Arrays, reply: dict, results: Arrays) -> None:
    if "call" not in request:
        _call_with_arrays(answer, request, arrays, reply, results)
    elif request["repeats"]:
        rows = [_sample(answer, request, arrays) for _ in range(request["repeats"])]
        if len({row.shape for row in rows}) == 1:
            results["samples"] = np.stack(rows)
    else:
        _call_by_signature(answer, request, arrays, reply, results)


def observed(run: Callable[[], Any], request: dict, reply: dict) -> Any:
    """Run under the exercise's rules, and add to the reply what was seen."""
    on_meta = request.get("device") == "meta"
    observer = Observer(request["forbidden"], on_meta, request.get("references", ""))
    try:
        with observer, observer.counting() if request.get("count") else contextlib.nullcontext():
            returned = run()
    finally:
        reply["breach"] = observer.breach
    reply["work"] = observer.calls + observer.lines.total()
    if observer.lines:
        reply["busiest"] = [quote(*observer.lines.most_common(1)[0][0])]
    return returned


def _call_by_signature(
    answer: Any, request: dict, arrays: Arrays, reply: dict, results: Arrays
) -> None:
    how = request["call"]
    invocation = Invocation(answer, request, arrays)
    results |= {f"initial {name}": values for name, values in invocation.initial.items()}
    returned = observed(invocation.run, request, reply)
    with torch._C.DisableTorchFunction():  # a tensor subclass has no say from here on
        items = invocation.outputs(returned)
        if items is None:
            _describe_results(returned, reply, results)
            reply["count"] = reply["count"] if reply["form"] != "one" else 0
            reply["items"] = reply["items"][:1]
            return
        reply |= {"form": "one" if len(items) == 1 else "tuple", "count": len(items), "items": []}
        for index, (item, is_plain) in enumerate(zip(items, how["plain"], strict=True)):
            if is_plain and not (item is None and how["never None"][index]):
                reply["items"].append({"plain": plain.encode(item, results)})
            else:
                reply["items"].append(_describe_item(item, str(index), results))
        if request["device"] == "cpu":
            reply["changed"] = [name for name in invocation.changed() if name not in how["changes"]]
        if request["gradients"]:
            buffers = [f"self.{name}" for name in how["buffers"]]
            reply["attached"] = [n for n in buffers if getattr(invocation.now(n), "grad_fn", None)]
            results |= _gradients(items, _cotangents(arrays), invocation.leaves)


def _sample(answer: Any, request: dict, arrays: Arrays) -> np.ndarray:
    """The numbers of one call: its results and gradients, or else its module's initial values."""
    invocation = Invocation(answer, request, arrays)
    if request["sampled"] == "initial values":
        numbers = list(invocation.initial.values())
    else:
        items = invocation.outputs(invocation.run()) or []
        gradients = _gradients(items, _cotangents(arrays), invocation.leaves)
        numbers = [torch.as_tensor(item).numpy(force=True) for item in items]
        for name in request["call"]["differentiated"] if request["gradients"] else ():
            numbers.append(gradients.get(f"∂{name}", np.zeros_like(arrays[name])))
    flat = [array.ravel()[:: math.ceil(array.size / _SAMPLED_NUMBERS) or 1] for array in numbers]
    return np.concatenate([np.zeros(0), *flat])


def train_with(train: Callable, parts: Mapping[str, Any], inputs: Arrays) -> Arrays:
    """An author's gate: tensors in, and a tensor or a dict of them out."""
    torch.manual_seed(0)
    predictions = train(
        dict(parts), {name: torch.from_numpy(each) for name, each in inputs.items()}
    )
    named = predictions if isinstance(predictions, Mapping) else {"": predictions}
    return {name: torch.as_tensor(values).numpy(force=True) for name, values in named.items()}


def _cotangents(arrays: Arrays) -> list[np.ndarray]:
    return [array for name, array in arrays.items() if name[0] == "∂"]


def _call_with_arrays(
    answer: Any, request: dict, arrays: Arrays, reply: dict, results: Arrays
) -> None:
    """The call of an exercise that has a loop reference."""
    given = {name: array for name, array in arrays.items() if name[0] != "∂"}
    _, parameters = group_inputs(given)
    device = request["device"]
    leaves: dict[str, Tensor] = {}
    if parameters:
        answer = _built(answer, request["sizes"], parameters, device)
        leaves = {f"self.{name}": value for name, value in answer.named_parameters()}
    tensors = dict(leaves)
    for name in (name for name in given if not name.startswith("self.")):
        tensors[name], leaf = as_argument(given[name], request)
        if leaf is not None:
            leaves[name] = leaf
    arguments, _ = group_inputs({name: tensors[name] for name in given})

    returned = observed(lambda: answer(*arguments.values(), **request["options"]), request, reply)
    with torch._C.DisableTorchFunction():  # a tensor subclass has no say from here on
        items = _describe_results(returned, reply, results)
        if device == "cpu":
            reply["changed"] = [
                name for name, array in given.items() if not _is_unchanged(tensors[name], array)
            ]
        if request["gradients"]:
            results |= _gradients(items, _cotangents(arrays), leaves)


def _is_unchanged(tensor: Tensor, array: np.ndarray) -> bool:
    now = tensor.numpy(force=True)
    return now.shape == array.shape and now.tobytes() == array.tobytes()


def _built(kind: Callable, sizes: list[int], weights: Arrays, device: str) -> nn.Module:
    """The student's module with the grader's weights, matched by name."""
    module = kind(*sizes)
    if not isinstance(module, nn.Module):
        raise Unfit("It is not an nn.Module.")
    parameters = dict(module.named_parameters(remove_duplicate=False))
    require_same_names(parameters, weights)
    if len(set(map(id, parameters.values()))) < len(parameters):
        raise Unfit("One layer stands under two names.")
    for name, parameter in parameters.items():
        parameter.data = torch.from_numpy(weights[name].copy())
    if device != "cpu" or next(module.buffers(), None) is not None:
        module.to(device, parameter.dtype)
    return module


def _describe_results(returned: Any, reply: dict, results: Arrays) -> list:
    items, reply["form"] = [returned], "one"
    if isinstance(returned, dict):
        items, reply["form"] = list(returned.values()), "dict"
        reply["keys"] = [str(key)[:40] for key in returned][:MAX_RESULTS]
    elif isinstance(returned, tuple | list):
        items, reply["form"] = list(returned), "list" if isinstance(returned, list) else "tuple"
    reply["count"], reply["items"] = len(items), []
    for index, item in enumerate(items[:MAX_RESULTS]):
        reply["items"].append(_describe_item(item, str(index), results))
    return items


def _describe_item(item: Any, key: str, results: Arrays) -> dict[str, Any]:
    about: dict[str, Any] = {"type": type(item).__name__[:40]}
    if isinstance(item, Tensor):
        about = {"type": "Tensor", "device": item.device.type, "shape": list(item.shape)}
        about["dtype"] = str(item.dtype).removeprefix("torch.")
        if not item.is_meta and item.numel() <= MAX_RESULT_NUMBERS:
            results[key] = _dense(item.detach()).double().numpy(force=True)
    elif isinstance(item, np.ndarray | np.generic | float | int):
        array = np.asarray(item)
        about |= {"device": "cpu", "shape": list(array.shape), "dtype": array.dtype.name}
        if array.dtype.kind in "biuf" and array.size <= MAX_RESULT_NUMBERS:
            results[key] = array.astype(float)
        if isinstance(item, float):
            about["type"] = "float"
    return about


def _gradients(items: list, cotangents: list[np.ndarray], leaves: dict[str, Tensor]) -> Arrays:
    """The gradients of Σ result · cotangent. A leaf that none reaches is left out."""
    results, weights = [], []
    for item, cotangent in zip(items, cotangents, strict=False):
        if isinstance(item, Tensor) and item.requires_grad and item.shape == cotangent.shape:
            results.append(_dense(item))
            weights.append(torch.from_numpy(cotangent.copy()))
    leaves = {name: leaf for name, leaf in leaves.items() if leaf.requires_grad}
    if not results or not leaves:
        return {}
    found = torch.autograd.grad(results, list(leaves.values()), weights, allow_unused=True)
    return {
        f"∂{name}": _dense(gradient).numpy(force=True)
        for name, gradient in zip(leaves, found, strict=True)
        if gradient is not None
    }


def _dense(tensor: Tensor) -> Tensor:
    return tensor.to_dense() if tensor.is_sparse else tensor
