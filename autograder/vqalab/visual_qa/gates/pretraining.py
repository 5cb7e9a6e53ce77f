"""Making `pretrained.safetensors`. Run it again after a change to the data or to a gate's model."""

from pathlib import Path
from typing import Annotated

import torch
import typer
from safetensors.torch import save
from torch import Tensor

from vqalab.engine.judging.saved_parts import load_parts
from vqalab.errors import run_app
from vqalab.files import write_atomically
from vqalab.models.catalog import Parts
from vqalab.models.training import Schedule
from vqalab.visual_qa.gates import GATES
from vqalab.visual_qa.gates.exams import make_exam
from vqalab.visual_qa.gates.pretrained import pretrained_layers
from vqalab.visual_qa.gates.training import fresh_model, train_on

SEED = 0


def pretrain(gate: str, parts: Parts, steps: int) -> dict[str, Tensor]:
    """Train the whole model on the course's training scenes, and keep the layers to be reused."""
    inputs = make_exam(gate, SEED).inputs
    model = fresh_model(gate, parts, inputs, SEED)
    losses = train_on(model, inputs, Schedule(steps, 1e-2, 64, max_gradient_norm=1.0), SEED)
    print(f"{gate}: the loss fell from {losses[0]:.2f} to {losses[-1]:.2f}.")
    return {
        f"{gate}.{layer}.{name}": parameter.detach().half()
        for layer in pretrained_layers(gate)
        for name, parameter in model.get_submodule(layer).named_parameters()
    }


def main(
    solutions: Annotated[Path, typer.Argument(help="The folder of the solved lessons.")],
    file: Annotated[Path, typer.Argument(help="Where to write the weights.")],
    steps: Annotated[int, typer.Option(min=1, help="Training steps for each gate.")] = 1000,
) -> None:
    """Example: python -m vqalab.visual_qa.gates.pretraining solutions pretrained.safetensors"""
    torch.set_num_threads(1)
    parts = load_parts(solutions, {part for gate in GATES.values() for part in gate.parts})
    weights: dict[str, Tensor] = {}
    for gate in filter(pretrained_layers, GATES):
        weights |= pretrain(gate, parts, steps)
    write_atomically(file, save(weights))


if __name__ == "__main__":
    run_app(lambda: typer.run(main))
