"""The three training gates. The judge makes the data and scores; a worker trains your parts.

Those of lessons 2 and 3 use the first course's loop and torch's own layers wherever an earlier
lesson's would serve, so that a mistake in one lesson costs nothing in the next.
"""

from dataclasses import fields, replace
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np
import torch
from jaxtyping import UInt8
from torch import Tensor, nn

from toolbox import choosing, matching, scenes, training, writing
from toolbox.scenes import EMPTY, Captions, Questions, pixels
from toolbox.training import Loss, Parts
from vqalab.data import KINDS, Split, load_dataset
from vqalab.data.dataset import generate_split
from vqalab.data.language import EOS
from vqalab.data.scenes import CELL
from vqalab.models.training import Examples, Model, Schedule, fit

Inputs = dict[str, Tensor]
Data = TypeVar("Data", Questions, Captions)

TEST_SCENES = 300
LOOKS = ("color", "shape")  # the types of question that the gates ask
LONGEST_LOOK = 6  # words in such a question
CHOOSING = {"steps": 300, "peak": 0.03, "batch_size": 32}
# Without the warm-up, some starts never learn where to look.
WRITING = Schedule(220, learning_rate=0.012, batch_size=24, max_gradient_norm=1.0, warmup_steps=40)
WRITING_WIDTH = 32
# In so few and so small batches, chance supplies too few hard negatives to do without your own.
MATCHING = Schedule(220, learning_rate=0.01, batch_size=16, max_gradient_norm=1.0, warmup_steps=20)
ROUNDING = 1e-3  # logits that differ by less are the same


def choosing_data(seed: int) -> tuple[Inputs, Tensor]:
    train, test = _looks(scenes.questions("train")), _looks(_new_questions(seed))
    shown = ["regions", "scene", "tokens"]
    return _packed(train, test, shown, taught=["label"]), test.label


def train_choosing(parts: Parts, inputs: Inputs) -> Tensor:
    train, test = _unpacked(Questions, inputs)
    model, loss_of = parts["Mended"](*choosing.SIZES), choosing.loss_on(parts, train)
    training.train(parts, model, loss_of, len(train), **CHOOSING)
    return choosing.choices(parts, model, test)


def score_choosing(chosen: Tensor, labels: Tensor) -> dict[str, Tensor]:
    return {"accuracy": (chosen.view_as(labels) == labels).float().mean()}


def writing_data(seed: int) -> tuple[Inputs, Tensor]:
    train = _tidied(_looks(scenes.questions("train")), load_dataset().train)
    test = _tidied(_looks(_new_questions(seed)), _new_scenes(seed))
    shown = ["images", "scene", "tokens"]
    return _packed(train, test, shown, taught=["sentence"]), test.sentence[:, 1:]


def train_writing(parts: Parts, inputs: Inputs) -> dict[str, Tensor]:
    train, test = _unpacked(Questions, inputs)
    model = writing.answerer(parts, WRITING_WIDTH)
    _train(model, writing.loss_on(train), len(train), WRITING)
    images = pixels(test.images)[test.scene]
    # Two answers that start alike. What follows must not change the logits at the start.
    answer = train.sentence[: len(test), :-1]
    other = torch.cat([answer[:, :1], torch.full_like(answer[:, 1:], EOS)], dim=1)
    with torch.no_grad():
        first, second = (model(images, test.tokens, each)[0][:, 0] for each in (answer, other))
    written = parts["greedy_decode"](model, images, test.tokens, writing.WRITTEN)
    return {"written": written, "change": (first - second).abs().amax(dim=1)}


def score_writing(outputs: dict[str, Tensor], sentences: Tensor) -> dict[str, Tensor]:
    is_right = (outputs["written"].view_as(sentences) == sentences).all(dim=1)
    return {
        "accuracy": is_right.float().mean(),
        "share unchanged by later words": (outputs["change"] < ROUNDING).float().mean(),
    }


def matching_data(seed: int) -> tuple[Inputs, dict[str, Tensor]]:
    train = _tidied(scenes.captions("train"), load_dataset().train)
    test = _tidied(scenes.captions_of(_new_scenes(seed)), _new_scenes(seed))
    inputs = _packed(train, test, ["images"], taught=["tokens", "content"])
    # Captions and rivals go in shuffled, so that a caption's place says nothing about its image.
    order = torch.randperm(2 * len(test))
    inputs["test tokens"] = torch.cat([test.tokens, test.rival])[order]
    key = {"places": order.argsort(), "content": test.content, "is false": test.rival_is_false}
    return inputs, key


def train_matching(parts: Parts, inputs: Inputs) -> Tensor:
    train, test = _unpacked(Captions, inputs)
    model = matching.dual_encoder({**parts, "Block": _TorchBlock})
    _train(model, matching.loss_on(parts, train, hard_negatives=True), len(train), MATCHING)
    with torch.no_grad():
        return model(pixels(test.images), test.tokens)


def score_matching(shuffled: Tensor, key: dict[str, Tensor]) -> dict[str, Tensor]:
    scores, rivals = shuffled[:, key["places"]].chunk(2, dim=1)
    prefers_truth = scores.diagonal() > rivals.diagonal()
    return {
        "R@1": (key["content"][scores.argmax(dim=1)] == key["content"]).float().mean(),
        "swap test": prefers_truth[key["is false"]].float().mean(),
    }


@lru_cache(maxsize=1)
def _new_scenes(seed: int) -> Split:
    return generate_split("gate", seed, TEST_SCENES)


def _new_questions(seed: int) -> Questions:
    return scenes.questions_of(_new_scenes(seed))


def _tidied(data: Data, split: Split) -> Data:
    """All objects of a kind look the same, so that a short training need not learn to see."""
    kinds = torch.tensor(split.cells).long()  # (S, 3, 3); that of an empty cell is -1, the last
    cells = _mean_cells()[kinds]  # (S, row, column, channel, 10, 10)
    return replace(data, images=cells.permute(0, 3, 1, 4, 2, 5).reshape(data.images.shape))


@cache
def _mean_cells() -> UInt8[Tensor, "13 3 10 10"]:
    """The mean picture of each kind of object in the training scenes, and of an empty cell."""
    rows = scenes.captions("train").images.split(CELL, dim=2)
    cells = torch.stack([cell for row in rows for cell in row.split(CELL, dim=3)], dim=1)
    kinds = torch.tensor(load_dataset().train.cells).flatten(1)  # (S, 9), as are the cells
    means = [cells[kinds == kind].float().mean(dim=0) for kind in (*range(len(KINDS)), EMPTY)]
    return torch.stack(means).round().byte()


def _looks(data: Questions) -> Questions:
    kept = data.of_type(*LOOKS)
    tokens = data.tokens[kept, :LONGEST_LOOK]
    rows = data.scene[kept], data.type[kept], tokens, data.label[kept], data.sentence[kept]
    return Questions(data.images, data.regions, *rows)


def _packed(train: Any, test: Any, shown: list[str], taught: list[str]) -> Inputs:
    """What a worker gets: the `shown` fields of both splits, and the `taught` ones of the first."""
    inputs = {f"train {name}": getattr(train, name) for name in shown + taught}
    inputs |= {f"test {name}": getattr(test, name) for name in shown}
    return inputs | {"seed": torch.randint(2**31, ())}


def _unpacked(kind: type, inputs: Inputs) -> list[Any]:
    """The two splits, with None for each field that was not sent. It also seeds torch."""
    torch.manual_seed(int(inputs["seed"]))
    names = [field.name for field in fields(kind)]
    return [kind(*(inputs.get(f"{split} {n}") for n in names)) for split in ("train", "test")]


def _train(model: nn.Module, loss_of: Loss, n_examples: int, schedule: Schedule) -> None:
    rows = np.arange(n_examples)
    no_features = Examples(features=np.zeros((n_examples, 0)), scene=rows)
    fit(_ByRows(model, loss_of), no_features, rows, schedule, seed=torch.initial_seed())


class _ByRows(Model):
    """For the first course's loop: the "answer" of an example is the number of its row."""

    def __init__(self, model: nn.Module, loss_of: Loss) -> None:
        super().__init__()
        self.model, self.loss_of = model, loss_of

    def loss(self, answer: Tensor, *inputs: Tensor) -> Tensor:
        return self.loss_of(self.model, answer)


class _TorchBlock(nn.TransformerEncoderLayer):
    def __init__(self, d: int, heads: int) -> None:
        super().__init__(d, heads, 4 * d, 0.0, "gelu", batch_first=True, norm_first=True)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, None]:
        return super().forward(x, src_key_padding_mask=~mask[:, 0]), None
