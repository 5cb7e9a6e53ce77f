"""The worker's side of a plain test: the answer's objects stay here, and are used by number."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vqalab.engine.model import plain
from vqalab.engine.model.plain import Arrays
from vqalab.engine.worker.calling.mirror import Mirror
from vqalab.engine.worker.calling.observing import observed

_OPERATIONS: dict[str, Callable] = {
    "call": lambda function, args, kwargs: function(*args, **kwargs),
    "get": getattr,
    "set": setattr,
    "item": operator.getitem,
    "length": len,
    "list": list,
    "contains": operator.contains,
    "truth": bool,
}
_VALUES = (list, tuple, dict, set, frozenset, bytes, np.ndarray)


class ObjectServer:
    def __init__(self) -> None:
        self._objects: list[Any] = []
        self._mirror = Mirror(prefix="worker")

    def serve(self, answer: Any, request: dict, arrays: Arrays, reply: dict, sent: Arrays) -> None:
        self._mirror.take(request["tensors"], arrays)
        self._mirror.forget(request["forgotten"])
        arguments = plain.decode(
            request["arguments"],
            arrays,
            answer=lambda _: answer,
            remote=self._objects.__getitem__,
            shared=self._mirror.tensors.__getitem__,
            dtype=lambda name: getattr(torch, name),
            device=torch.device,
        )
        operation = (_OPERATIONS | {"backward": _backward})[request["operation"]]
        torch.manual_seed(request["seed"])
        with torch.set_grad_enabled(request["grad"]):
            result = observed(lambda: operation(*arguments), request, reply)
        if isinstance(result, Iterator):  # as `parameters()` gives
            result = list(result)
        # The lists and dicts among the arguments go back too, as the call may have changed them.
        after = arguments[1:] if request["operation"] == "call" else []
        reply["value"] = plain.encode([result, after], sent, self._by_number)
        reply["tensors"] = self._mirror.news(sent)

    def _by_number(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return {"shared": self._mirror.name_of(value)}
        if isinstance(value, torch.dtype):
            return {"dtype": str(value).removeprefix("torch.")}
        if isinstance(value, _VALUES) and not isinstance(value, nn.Module):
            return None
        self._objects.append(value)
        return {"remote": len(self._objects) - 1}


def _backward(result: Tensor, cotangent: Tensor, inputs: list[Tensor]) -> list[Tensor | None]:
    """The inputs' gradients, for the test's own graph. A module's parameters keep theirs."""
    kept = [each.grad for each in inputs]
    for each in inputs:
        each.grad = None
    result.backward(cotangent, retain_graph=True)
    found = [each.grad for each in inputs]
    for each, gradient in zip(inputs, kept, strict=True):
        each.grad = gradient
    return found
