"""An author's `promise` as a Property."""

import inspect
from typing import Any

import numpy as np

from vqalab.engine.model import plain
from vqalab.engine.model.declared import Promise
from vqalab.engine.model.inputs import Inputs, Output
from vqalab.engine.model.properties import Axes, Caller, Property


def property_of(promise: Promise) -> Property:
    def holds(_: Axes, inputs: Inputs, run: Caller) -> bool:
        import torch  # a kit's judge does without it until here

        pairs = zip(run(inputs.arrays).values(), inputs.outputs, strict=True)
        results = [_as_written(*pair) for pair in pairs][: inputs.call.returns]
        tensors = {name: plain.TensorValue(array) for name, array in inputs.arrays.items()}
        known = inputs.recipe.sizes | inputs.options | tensors
        known["result"] = results[0] if len(results) == 1 else tuple(results)
        wanted = {n: known[n] for n in inspect.signature(promise.holds).parameters if n in known}
        try:
            return bool(promise.holds(**plain.detached(wanted, tensor=torch.from_numpy)))
        except Exception:  # a wrong result may have any shape
            return False

    return Property(promise.text, holds)


def _as_written(array: np.ndarray, output: Output) -> Any:
    if not output.is_tensor:
        return array[()]
    return plain.TensorValue(array.astype("float64" if output.type == "float" else output.type))
