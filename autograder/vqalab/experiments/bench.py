"""Where experiments get their models: each is trained once, and kept while nothing changes."""

import ast
import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from vqalab.data.cache import Arrays, cached
from vqalab.data.dataset import DATA_VERSION
from vqalab.files import cache_folder
from vqalab.models import catalog, dialog, moving, text, training, vqa
from vqalab.models.catalog import Blueprint, Parts, Trained, blueprint, train
from vqalab.models.training import OnStep


@dataclass
class Bench:
    parts: Parts
    # A hash of the code behind some parts. Without it, models are not kept on disk.
    fingerprint: Callable[[tuple[str, ...]], str] | None = None
    seed: int = 0
    device: str = "cpu"
    steps: int | None = None  # at most this many, for a quick look
    on_step: Callable[[str, int, int, float], object] | None = None  # title, done, total, loss
    split: str = "test"  # the scenes that models are scored on
    _models: dict[object, Trained] = field(default_factory=dict, init=False, repr=False)

    def trained(self, name: str, without: tuple[str, ...] = ()) -> Trained:
        """The model of this name, trained on the scenes that hold no object in `without`."""
        if (name, without) not in self._models:
            self._models[name, without] = self._train_or_load(name, without)
        return self._models[name, without]

    def _train_or_load(self, name: str, without: tuple[str, ...]) -> Trained:
        chosen = blueprint(name)
        steps = min(chosen.schedule.steps, self.steps or chosen.schedule.steps)
        settings: dict[str, Any] = {
            "steps": steps,
            "seed": self.seed,
            "device": self.device,
            "without": without,
        }
        on_step = partial(self.on_step, chosen.title) if self.on_step else None
        if self.fingerprint is None:
            return train(chosen, self.parts, on_step=on_step, **settings)
        identity = name, self.fingerprint(chosen.parts)
        return train_once(chosen, self.parts, identity, on_step, **settings)


def train_once(
    chosen: Blueprint,
    parts: Parts,
    identity: object,
    on_step: OnStep | None = None,
    **settings: Any,
) -> Trained:
    """`train`, with its result kept on disk. `identity` must follow the blueprint and parts."""

    def weights_and_curve() -> Arrays:
        fresh = train(chosen, parts, on_step=on_step, **settings)
        weights = {key: each.cpu().numpy() for key, each in fresh.model.state_dict().items()}
        return weights | {"curve": np.array(fresh.curve)}

    key = identity, sorted(settings.items()), _training_code(), DATA_VERSION, torch.__version__
    digest = hashlib.sha256(repr(key).encode()).hexdigest()
    stored = cached(cache_folder() / "models" / f"{digest[:24]}.npz", weights_and_curve)
    curve = stored.pop("curve").tolist()
    model = chosen.build(parts)
    model.load_state_dict({name: torch.tensor(each) for name, each in stored.items()})
    return Trained(chosen.title, model.to(settings.get("device", "cpu")).eval(), curve)


def without_prose(source: str) -> str:
    """Code without its comments and docstrings, so that editing those retires no model."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


@cache
def _training_code() -> list[str]:
    modules = (catalog, dialog, moving, text, training, vqa)
    return [without_prose(inspect.getsource(module)) for module in modules]
