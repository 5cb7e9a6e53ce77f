"""A reference in the place of an earlier answer, so that a mistake costs once."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vqalab.engine.sources.loops.reference import LoopReference


def stand_in(reference: LoopReference) -> Callable:
    """A loop reference as a torch function, to serve in place of a wrong answer."""
    signature = inspect.signature(reference.reference)

    def call(*args: Any, **kwargs: Any) -> Any:
        tensors, options = _tensors_and_options(signature.bind(*args, **kwargs).arguments)
        tracer = sys.gettrace()
        sys.settrace(None)  # these loops, and this use of the reference, are not the student's
        try:
            results = _Reference.apply(reference, list(tensors), options, *tensors.values())
        finally:
            sys.settrace(tracer)
        if reference.returns == "dict":
            return dict(zip(reference.outputs, map(float, results), strict=True))
        return results if len(results) > 1 else results[0]

    return call


def _tensors_and_options(arguments: Mapping[str, Any]) -> tuple[dict[str, Tensor], dict[str, bool]]:
    """A list's tensors are named as Inputs names them: "weights[0]"."""
    tensors, options = {}, {}
    for name, value in arguments.items():
        if isinstance(value, Tensor | np.ndarray):
            tensors[name] = torch.as_tensor(value)
        elif isinstance(value, bool):
            options[name] = value
        else:
            tensors |= {f"{name}[{index}]": item for index, item in enumerate(value)}
    return tensors, options


class _Reference(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, reference: LoopReference, names: list[str], options: dict, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        arrays = dict(zip(names, map(_values_of, tensors), strict=True))
        context.reference, context.arrays, context.options = reference, arrays, options
        like = next((each for each in tensors if each.is_floating_point()), tensors[0])
        return tuple(_as_tensor(result, like) for result in reference.evaluate(arrays, **options))

    @staticmethod
    def backward(context: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        weights = [each.numpy() for each in cotangents]
        _, found, _ = context.reference.differentiate(context.arrays, weights, **context.options)
        gradients = [
            torch.tensor(found[name].astype(array.dtype)) if name in found else None
            for name, array in context.arrays.items()
        ]
        return None, None, None, *gradients  # the first three arguments are no tensors


def _values_of(tensor: Tensor) -> np.ndarray:
    if tensor.is_meta:  # it has none, and any will do
        tensor = torch.ones_like(tensor, device="cpu")
    return tensor.numpy(force=True)


def _as_tensor(result: np.ndarray, like: Tensor) -> Tensor:
    keeps_dtype = result.dtype.kind == "f" and like.is_floating_point()
    return torch.tensor(result).to(like.device, like.dtype if keeps_dtype else None)
