"""The runs behind the lessons' claims: a model, perhaps with one part changed, and a budget."""

import inspect
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

from vqalab.engine.facade import load_course
from vqalab.engine.judging.saved_parts import load_parts
from vqalab.experiments.bench import train_once, without_prose
from vqalab.models.catalog import Trained, blueprint

SOLUTIONS = Path(__file__).parent.parent / "solutions"
ANSWERS = load_parts(SOLUTIONS, load_course(SOLUTIONS).homes)

SHORT = {"steps": 600, "learning_rate": 3e-3}
LONG = {"steps": 1500, "learning_rate": 1e-2}
VERY_LONG = {"steps": 5000, "learning_rate": 1e-2}
DIALOG = {"steps": 300, "learning_rate": 3e-3}
DIALOG_LONG = {"steps": 1000, "learning_rate": 5e-3}
HELD_OUT = ("red circle", "blue square")


# Parts that take the place of an exercise.


class SumFusion(ANSWERS["ProductFusion"]):
    def forward(self, v, q):
        return self.classifier(self.img_fc(F.normalize(v, dim=1)).tanh() + self.q_fc(q).tanh())


class UniformHop(ANSWERS["SANLayer"]):
    def forward(self, v, u):
        return v.mean(dim=1) + u, torch.full(v.shape[:2], 1 / v.shape[1])


def stay(attention, kernel):
    return attention


def read_every_round(memory, query, visible):
    return ANSWERS["memory_attention"](memory, query, torch.ones_like(visible))


def join_every_round(history, visible):
    return ANSWERS["concat_history"](history, torch.ones_like(visible))


# Changes to a model that has been built.


def hidden_layer(model):
    joined, answers = model.fusion.classifier.in_features, model.fusion.classifier.out_features
    model.fusion.classifier = nn.Sequential(
        nn.Linear(joined, 64), nn.ReLU(), nn.Linear(64, answers)
    )


def no_tally(model):
    model.look.tally = lambda match: torch.zeros_like(match[:, :1])


@dataclass(frozen=True)
class Run:
    model: str
    settings: dict
    swaps: dict = field(default_factory=dict)
    change: Callable | None = None


RUNS = {
    "ibowimg": Run("ibowimg", SHORT),
    "product": Run("lstm_product", SHORT),
    "ibowimg, very long": Run("ibowimg", VERY_LONG),
    "product, very long": Run("lstm_product", VERY_LONG),
    "sum for product": Run("lstm_product", VERY_LONG, {"ProductFusion": SumFusion}),
    "hidden layer": Run("ibowimg", VERY_LONG, change=hidden_layer),
    "san": Run("san", SHORT),
    "san, long": Run("san", LONG),
    "uniform attention": Run("san", SHORT, {"SANLayer": UniformHop}),
    "one hop": Run("san1", SHORT),
    "three hops": Run("san3", SHORT),
    "hiecoatt": Run("hiecoatt", SHORT),
    "moving, long": Run("moving", LONG),
    "no move": Run("moving", LONG, {"relocate": stay}),
    "no tally": Run("moving", LONG, change=no_tally),
    "held-out pairs": Run("moving", LONG | {"without": HELD_OUT}),
    **{name: Run(name, DIALOG) for name in ("none+disc", "lf+disc", "hre+disc", "mn+disc")},
    **{name: Run(name, DIALOG) for name in ("lf+gen", "hre+gen", "mn+gen")},
    "mn leaks": Run("mn+disc", DIALOG, {"memory_attention": read_every_round}),
    "lf leaks": Run("lf+disc", DIALOG, {"concat_history": join_every_round}),
    **{name: Run(name, DIALOG) for name in ("moving+gen", "moving+contrastive")},
    **{f"{name}, long": Run(name, DIALOG_LONG) for name in ("mn+disc", "moving+disc")},
}


@cache
def trained(name: str, seed: int) -> Trained:
    """A run's model, from the cache unless its code or settings have changed."""
    run = RUNS[name]
    usual = blueprint(run.model)

    def make(*parts):
        model = usual.make(*parts)
        if run.change:
            run.change(model)
        return model

    def report(done: int, total: int, _loss: float) -> None:
        if done == total:
            seconds = time.process_time() - start
            print(f"Trained {name}, seed {seed}: {seconds:.0f} CPU-seconds", file=sys.stderr)

    own_code = [inspect.getsource(each) for each in (*run.swaps.values(), run.change) if each]
    identity = run.model, list(map(without_prose, own_code)), ANSWERS.fingerprint(usual.parts)
    start = time.process_time()
    chosen = replace(usual, make=make)
    return train_once(chosen, ANSWERS | run.swaps, identity, report, seed=seed, **run.settings)
