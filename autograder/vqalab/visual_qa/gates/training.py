"""The worker's side of a gate: build a small model from the student's parts, train it, predict."""

import math
import zlib
from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from vqalab.data.language import PAD
from vqalab.models.catalog import Parts, blueprint
from vqalab.models.training import Examples, Model, Schedule, fit, predict
from vqalab.visual_qa.gates import GATES
from vqalab.visual_qa.gates.pretrained import load_pretrained

WIDTH = 32
CURVE_POINTS = 25
SCHEDULES = {  # steps, learning rate, batch size, largest gradient norm
    "ibowimg": Schedule(150, 4e-2, 64),
    "lstm_product": Schedule(100, 3e-2, 64),
    "san": Schedule(120, 2.5e-2, 64, 1.0),
    "hiecoatt": Schedule(80, 1e-2, 32),
    "late_fusion": Schedule(100, 2e-2, 32),
    "memory_network": Schedule(100, 2e-2, 32),
    "generative": Schedule(80, 3e-2, 32),
    "relations": Schedule(200, 1.5e-2, 64),
}
PREDICTION_BATCH = 128
# Uniform attention and kernels at first: a random preference makes the moving model stick.
_START_AT_ZERO = ("look.target.weight", "look.kernel.weight")


@torch.no_grad()
def initialize(model: nn.Module, seed: int) -> None:
    """Draw each parameter from the seed and its name alone, whatever a layer's `__init__` drew."""
    for name, parameter in model.named_parameters():
        generator = torch.Generator().manual_seed(zlib.crc32(name.encode(), seed))
        if parameter.ndim < 2 or name in _START_AT_ZERO:
            parameter.zero_()
            if "bias_ih" in name:  # an LSTM learns sooner when its forget gate starts open
                parameter.chunk(4)[1].fill_(2)
        elif name.endswith("embedding.weight"):
            parameter.normal_(generator=generator)[PAD] = 0
        else:
            bound = math.sqrt(3 / parameter[0].numel())  # outputs vary as much as inputs
            parameter.uniform_(-bound, bound, generator=generator)


def _examples(inputs: Mapping[str, np.ndarray], split: str) -> Examples:
    arguments = [inputs[f"{split}/tokens"].astype(np.int64)]
    if f"{split}/history" in inputs:
        arguments += [inputs[f"{split}/history"].astype(np.int64), inputs[f"{split}/visible"]]
    return Examples(inputs[f"{split}/features"], inputs[f"{split}/scene"], tuple(arguments))


def fresh_model(name: str, parts: Parts, inputs: Mapping[str, np.ndarray], seed: int) -> Model:
    gate = GATES[name]
    sizes = {"regions": inputs["train/features"].shape[1]} if gate.is_dialog else {}
    if gate.kernel_size:
        sizes["kernel_size"] = gate.kernel_size
    torch.manual_seed(seed)
    model = blueprint(gate.model).build(parts, width=WIDTH, **sizes)
    initialize(model, seed)
    return model


def train_on(
    model: Model, inputs: Mapping[str, np.ndarray], schedule: Schedule, seed: int
) -> list[float]:
    answers = inputs["train/answer"].astype(np.int64)
    return fit(model, _examples(inputs, "train"), answers, schedule, seed)


def train_and_predict(
    name: str, parts: Parts, inputs: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Scores for the exam's test rows, the learning curve, and the steps done and planned."""
    schedule, seed = SCHEDULES[name], int(inputs["seed"][0])
    model = fresh_model(name, parts, inputs, seed)
    load_pretrained(model, name)
    losses = train_on(model, inputs, schedule, seed)
    stretches = np.array_split(losses, CURVE_POINTS)
    return {
        "scores": predict(model, _examples(inputs, "test"), PREDICTION_BATCH),
        "curve": np.array([stretch.mean() for stretch in stretches if len(stretch)]),
        "steps": np.array([len(losses), schedule.steps]),
    }
