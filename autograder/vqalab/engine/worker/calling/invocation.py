"""An answer made ready for one call by its signature: its module built, its arguments in place."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vqalab.engine.model import plain
from vqalab.engine.model.exercise import Arrays, group_inputs


class Unfit(Exception):
    """The answer cannot be called as its stub was."""


def require_same_names(parameters: Mapping[str, Tensor], weights: Arrays) -> None:
    for name in [*weights, *parameters]:
        if name not in parameters:
            raise Unfit(f"It has no parameter {name}.")
        if name not in weights:
            raise Unfit(f"It has a parameter {name}, which the docstring does not.")
        if (shape := tuple(parameters[name].shape)) != weights[name].shape:
            raise Unfit(f"Its {name} has shape {shape}; expected {weights[name].shape}.")


def as_argument(array: np.ndarray, request: dict[str, Any]) -> tuple[Tensor, Tensor | None]:
    """The tensor to pass, and the leaf behind it if its gradient is wanted."""
    tensor, leaf = torch.from_numpy(array.copy()).to(request["device"]), None
    if request["gradients"] and tensor.is_floating_point():
        leaf = tensor.requires_grad_()
        tensor = leaf.clone()  # no leaf, so that a change in place runs and can be seen
    if request["strided"]:  # every second number of a tensor that is twice as large
        tensor = torch.stack([tensor, tensor], dim=-1)[..., 1]
    return tensor, leaf


def apply(function: Callable, names: list[list[str]], values: Mapping[str, Any]) -> Any:
    """`names` lists the positional arguments, then those that are passed by keyword."""
    positional, keywords = names
    return function(*(values[name] for name in positional), **{n: values[n] for n in keywords})


class Invocation:
    def __init__(self, answer: Callable, request: dict[str, Any], arrays: Arrays) -> None:
        self.how, self.callee = request["call"], answer
        self._arrays = {name: each for name, each in arrays.items() if name[0] not in "∂#"}
        self._options = plain.decode(request["options"], arrays)
        self.values = plain.decode(request["options"], arrays, tensor=torch.from_numpy)
        self.values |= self.how["sizes"]
        self.leaves: dict[str, Tensor] = {}
        self.initial: Arrays = {}
        for name, array in self._arrays.items():
            if not name.startswith("self."):
                self.values[name] = self._argument(name, array, request)
        if self.how["constructor"]:
            self.callee = self._built(answer, request["device"])

    def _argument(self, name: str, array: np.ndarray, request: dict[str, Any]) -> Any:
        if name in self.how["numpy"]:
            return array.copy()
        tensor, leaf = as_argument(array, request)
        if leaf is not None:
            self.leaves[name] = leaf
        return tensor

    def _built(self, kind: Callable, device: str) -> Any:
        """With the case's parameters and buffers, matched by name."""
        module = apply(kind, self.how["constructor"], self.values)
        if not self.how["is module"]:
            return module
        if not isinstance(module, nn.Module):
            raise Unfit("It is not an nn.Module.")
        _, given = group_inputs(self._arrays)
        buffers = dict(module.named_buffers())
        for name in self.how["buffers"]:
            if name not in buffers:
                raise Unfit(f"It has no buffer {name}. `register_buffer` makes one.")
        state = dict(module.named_parameters()) | {n: buffers[n] for n in self.how["buffers"]}
        require_same_names(state, given)
        for name in self.how["initial"]:
            self.initial[name] = state[name.removeprefix("self.")].numpy(force=True).astype(float)
        module.to(getattr(torch, self.how["dtype"]))
        state = _state_of(module)
        for name, array in given.items():
            state[name].data = torch.from_numpy(array.copy())
        module.to(device).train(self.how["training"])
        self.leaves |= {f"self.{name}": each for name, each in module.named_parameters()}
        return module

    def run(self) -> Any:
        return apply(self.callee, self.how["arguments"], self.values)

    def now(self, name: str) -> Any:
        """An input, a parameter or a buffer, as the call has left it."""
        if not name.startswith("self."):
            return self.values[name]
        return self._final_state.get(name.removeprefix("self."))

    @cached_property
    def _final_state(self) -> dict[str, Tensor]:
        return _state_of(self.callee)

    def changed(self) -> list[str]:
        before = {
            name: array if name in self.how["numpy"] else plain.TensorValue(array)
            for name, array in self._arrays.items()
        }
        return [
            name
            for name, value in (before | self._options).items()
            if _written(self.now(name)) != _written(value)
        ]

    def outputs(self, returned: Any) -> list[Any] | None:
        """What was returned, then what was to change in place. None for a wrong number of them."""
        count = self.how["returns"]
        if count > 1 and not (isinstance(returned, tuple | list) and len(returned) == count):
            return None
        items = list(returned) if count > 1 else [returned][:count]
        return items + [self.now(name) for name in self.how["changes"]]


def _state_of(module: Any) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def _written(value: Any) -> tuple[str, list]:
    arrays: Arrays = {}
    tree = plain.encode(value, arrays)
    return repr(tree), [(array.shape, array.tobytes()) for array in arrays.values()]
