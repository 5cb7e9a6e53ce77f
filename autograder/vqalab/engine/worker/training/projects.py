"""The worker's side of a project. Each step is a gate's trainer, and a request of its own."""

import os
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vqalab.engine.model.plain import Arrays
from vqalab.engine.worker.calling.invocation import Unfit
from vqalab.engine.worker.randomness import seeded
from vqalab.engine.worker.training.weights import weights_of
from vqalab.engine.worker.wire import MAX_REPLY_BYTES

MODEL = "the trained model"  # its key among the answers, which no exercise can have
BATCH_SIZE = 256
_PATHS_NAMED = 3


def clock(name: str, answers: dict[str, Any], inputs: Arrays) -> Arrays:
    """The CPU time of this process with all of its threads, and of children that have ended."""
    times = os.times()
    seconds = times.user + times.system + times.children_user + times.children_system
    return {"seconds": np.array(seconds)}


def train(name: str, answers: dict[str, Any], inputs: Arrays) -> Arrays:
    """Gives the model's size under "", and that of its largest pieces under their paths."""
    model = answers[name](*map(torch.from_numpy, inputs.values()))
    if not callable(model) or isinstance(model, type):
        kind = "a class" if isinstance(model, type) else type(model).__name__
        raise Unfit(f"{name} must return the trained model, and returns {kind}.")
    answers[MODEL] = model
    sizes = weights_of(model).sizes
    largest = {path: np.array(size) for path, size in sizes.most_common(_PATHS_NAMED)}
    return largest | {"": np.array(sizes.total())}


def predict(name: str, answers: dict[str, Any], inputs: Arrays) -> Arrays:
    model = answers[MODEL]
    if isinstance(model, nn.Module):
        model.eval()
    tensors = weights_of(model).tensors
    before = [_bytes_of(tensor) for tensor in tensors]
    predictions = _predictions(model, inputs)
    has_learnt = before != [_bytes_of(tensor) for tensor in tensors]
    return {"predictions": predictions, "has learnt": np.array(has_learnt)}


def predict_untrained(name: str, answers: dict[str, Any], inputs: Arrays) -> Arrays:
    """With noise in place of the weights. They are put back, as a notebook may hold them too."""
    tensors = [each for each in weights_of(answers[MODEL]).tensors if each.is_floating_point()]
    trained = [tensor.clone() for tensor in tensors]
    try:
        with seeded(0):
            for tensor in tensors:
                tensor.normal_()
        return {"predictions": _predictions(answers[MODEL], inputs)}
    finally:
        for tensor, values in zip(tensors, trained, strict=True):
            tensor.copy_(values)


def _bytes_of(tensor: Tensor) -> bytes:
    return tensor.view(torch.uint8).numpy(force=True).tobytes() if tensor.numel() else b""


def _predictions(model: Any, inputs: Arrays) -> np.ndarray:
    columns = [torch.from_numpy(array).split(BATCH_SIZE) for array in inputs.values()]
    with seeded(0), torch.no_grad():
        outputs = [_checked(model(*batch), len(batch[0])) for batch in zip(*columns, strict=True)]
    if len({output.shape[1:] for output in outputs}) > 1:
        raise Unfit("Your model's rows have another shape in one batch than in the next.")
    predictions = torch.cat(outputs).numpy(force=True)
    if predictions.nbytes > MAX_REPLY_BYTES // 2:
        raise Unfit(f"Your model's predictions, of shape {predictions.shape}, are too large.")
    return predictions


def _checked(output: Any, n_rows: int) -> Tensor:
    if not isinstance(output, Tensor) or output.is_complex():
        raise Unfit(f"Your model must return one real tensor, and returns {type(output).__name__}.")
    if output.shape[:1] != (n_rows,):
        shape = tuple(output.shape)
        raise Unfit(f"Your model must return a row for each of {n_rows} examples, not {shape}.")
    return output.float() if output.is_floating_point() else output
