"""Every model by name: the parts that it needs, how it is built and how it is trained."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from vqalab.data import Split, load_dataset
from vqalab.errors import UsageError
from vqalab.models import dialog, moving, vqa
from vqalab.models.training import Examples, Model, OnStep, Schedule, fit

Parts = Mapping[str, Any]  # an exercise's name -> the student's function or class

LECTURE_VQA = Schedule(1000, max_gradient_norm=1.0)
LECTURE_DIALOG = Schedule(300)
MOVING_VQA = Schedule(1500, learning_rate=1e-2, max_gradient_norm=1.0)
MOVING_DIALOG = Schedule(1500, learning_rate=5e-3, max_gradient_norm=1.0)


@dataclass(frozen=True)
class Trained:
    title: str
    model: Model
    curve: list[float]  # the training loss at each step


@dataclass(frozen=True)
class Blueprint:
    title: str
    make: Callable[..., Any]  # takes the parts below, in order
    parts: tuple[str, ...] = ()
    schedule: Schedule = LECTURE_DIALOG

    def build(self, parts: Parts, **sizes: Any) -> Any:
        if missing := [name for name in self.parts if name not in parts]:
            raise UsageError(f"{self.title} needs {' and '.join(missing)}.")
        return self.make(*(parts[name] for name in self.parts), **sizes)

    def finished(self, model: Model, curve: list[float], steps: int) -> Trained:
        """Refuses a model whose training `fit` cut short."""
        if len(curve) < steps:
            raise UsageError(
                f"The loss of {self.title} was NaN, infinite or without a gradient at step "
                f"{len(curve) + 1}. Check {' and '.join(self.parts)}."
            )
        return Trained(self.title, model, curve)


VQA_MODELS = {
    "ibowimg": Blueprint("iBOWIMG", vqa.IBowImg, ("bag_of_words", "ConcatFusion"), LECTURE_VQA),
    "lstm_product": Blueprint("LSTM + image", vqa.LstmProduct, ("ProductFusion",), LECTURE_VQA),
    "san": Blueprint("SAN", vqa.StackedAttention, ("SANLayer",), LECTURE_VQA),
    "hiecoatt": Blueprint(
        "HieCoAtt", vqa.HierarchicalCoAttention, ("phrase_features", "CoAttention"), LECTURE_VQA
    ),
    "moving": Blueprint("Moving attention", moving.MovingAttention, ("relocate",), MOVING_VQA),
}
ENCODERS = {
    "none": Blueprint("No history", dialog.NoHistory),
    "lf": Blueprint("LF", dialog.LateFusion, ("concat_history",)),
    "hre": Blueprint("HRE", dialog.HierarchicalRecurrent),
    "mn": Blueprint("MN", dialog.MemoryNetwork, ("memory_attention",)),
    "moving": Blueprint(
        "Moving attention", moving.MovingEncoder, ("relocate", "memory_attention"), MOVING_DIALOG
    ),
}
DECODERS = {
    "disc": Blueprint("disc", dialog.Discriminative, ("option_logprobs",)),
    "gen": Blueprint("gen", dialog.Generative, ("sequence_logprob",)),
    "contrastive": Blueprint(
        "gen + contrastive", dialog.Contrastive, ("sequence_logprob", "contrastive_loss")
    ),
}


def blueprint(name: str) -> Blueprint:
    """A VQA model such as "san" ("san3" has three hops), or "ENCODER+DECODER", as "mn+disc"."""
    if name in VQA_MODELS:
        return VQA_MODELS[name]
    if match := re.fullmatch(r"san([1-9]\d?)", name):
        make = partial(vqa.StackedAttention, hops=int(match[1]))
        return replace(VQA_MODELS["san"], title=f"{match[1]}-hop SAN", make=make)
    first, _, second = name.partition("+")
    if first not in ENCODERS or second not in DECODERS:
        raise UsageError(
            f"There is no model {name!r}. Choose from {', '.join(VQA_MODELS)}, or join an encoder "
            f"({', '.join(ENCODERS)}) and a decoder ({', '.join(DECODERS)}) with a plus sign."
        )
    encoder, decoder = ENCODERS[first], DECODERS[second]

    def compose(*parts: Any, width: int = 64, **sizes: int) -> dialog.DialogModel:
        split = len(encoder.parts)
        return dialog.DialogModel(
            encoder.make(*parts[:split], width=width, **sizes), decoder.make(*parts[split:], width)
        )

    title = f"{encoder.title}, {decoder.title}"
    return Blueprint(title, compose, encoder.parts + decoder.parts, encoder.schedule)


def examples_for(model: Model, split: Split) -> tuple[Examples, np.ndarray]:
    """The split's dialog rounds or its questions, whichever the model takes, and their answers."""
    if isinstance(model, dialog.DialogModel):
        rounds = split.rounds
        inputs = (rounds.tokens, rounds.history, rounds.visible)
        return Examples(split.features, rounds.scene, inputs), rounds.answer
    questions = split.questions
    return Examples(split.features, questions.scene, (questions.tokens,)), questions.answer


def train(
    name: str | Blueprint,
    parts: Parts,
    *,
    steps: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
    without: tuple[str, ...] = (),
    on_step: OnStep | None = None,
) -> Trained:
    """Build a model from the student's parts and train it on the course's data.

    `steps` and `learning_rate` replace those of its usual schedule. `without` names kinds of
    object, such as "red circle", whose scenes are left out. For a model of your own, pass a
    `Blueprint` in place of the name.
    """
    chosen, split = blueprint(name) if isinstance(name, str) else name, load_dataset().train
    schedule = chosen.schedule
    if steps is not None:
        schedule = replace(schedule, steps=steps)
    if learning_rate is not None:
        schedule = replace(schedule, learning_rate=learning_rate)
    torch.manual_seed(seed)
    model = chosen.build(parts).to(device)
    examples, answers = examples_for(model, split)
    kept = ~split.holds(without)[examples.scene]
    if schedule.steps < 1 or not kept.any():
        raise UsageError("Training needs at least one step and one scene.")
    curve = fit(model, examples.select(kept), answers[kept], schedule, seed, on_step)
    return chosen.finished(model, curve, schedule.steps)
