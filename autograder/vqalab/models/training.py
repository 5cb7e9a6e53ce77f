"""The one training loop, and the examples that it is fed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

OnStep = Callable[[int, int, float], object]  # steps done, steps in all, the last batch's loss


class Model(nn.Module):
    """`forward(features, *inputs)` scores every answer; `loss` says how to learn that."""

    def loss(self, answer: Tensor, *inputs: Tensor) -> Tensor:
        return F.cross_entropy(self(*inputs), answer)


@dataclass(frozen=True)
class Schedule:
    """Adam with a learning rate that falls linearly to zero, after a warm-up if there is one."""

    steps: int
    learning_rate: float = 3e-3
    batch_size: int = 128
    max_gradient_norm: float | None = None
    warmup_steps: int = 1

    def rate_at(self, step: int) -> float:
        warmth = min(1, (step + 1) / self.warmup_steps)
        return self.learning_rate * warmth * (1 - step / self.steps)


@dataclass(frozen=True)
class Examples:
    """Rows of model inputs. Rows about the same scene share its features."""

    features: np.ndarray  # one entry per scene
    scene: np.ndarray  # one entry per row, like each of `inputs`
    inputs: tuple[np.ndarray, ...] = ()

    def __len__(self) -> int:
        return len(self.scene)

    def select(self, rows: np.ndarray) -> "Examples":
        inputs = tuple(each[rows] for each in self.inputs)
        return replace(self, scene=self.scene[rows], inputs=inputs)

    def batch(self, rows: np.ndarray, model: nn.Module) -> list[Tensor]:
        """The arguments of `model.forward` for these rows, on the model's device."""
        like = next(model.parameters())
        features = torch.tensor(self.features[self.scene[rows]]).to(like)
        return [features, *(torch.tensor(each[rows], device=like.device) for each in self.inputs)]


def _batches(size: int, batch_size: int, seed: int) -> Iterator[np.ndarray]:
    """Shuffled epochs without end, from a generator that the model cannot disturb."""
    generator = np.random.RandomState(seed)
    while True:
        order = generator.permutation(size)
        for start in range(0, max(size - batch_size, 0) + 1, batch_size):
            yield order[start : start + batch_size]


def fit(
    model: Model,
    examples: Examples,
    answers: np.ndarray,
    schedule: Schedule,
    seed: int = 0,
    on_step: OnStep | None = None,
) -> list[float]:
    """Train in place and return each step's loss.

    The list is cut short at a loss that cannot be learnt from: one that is not finite, or that a
    part has detached from the weights.
    """
    # In order of name, so that not even rounding depends on the order in which layers were made.
    parameters = [parameter for _, parameter in sorted(model.named_parameters())]
    optimizer = torch.optim.Adam(parameters, schedule.learning_rate, fused=True)
    batches = _batches(len(examples), schedule.batch_size, seed)
    curve = []
    model.train()
    for step in range(schedule.steps):
        optimizer.param_groups[0]["lr"] = schedule.rate_at(step)
        rows = next(batches)
        answer = torch.tensor(answers[rows], device=parameters[0].device)
        loss = model.loss(answer, *examples.batch(rows, model))
        if not (loss.requires_grad and loss.isfinite()):
            break
        curve.append(loss.item())
        optimizer.zero_grad()
        loss.backward()
        if schedule.max_gradient_norm:
            nn.utils.clip_grad_norm_(parameters, schedule.max_gradient_norm, foreach=True)
        optimizer.step()
        if on_step:
            on_step(step + 1, schedule.steps, curve[-1])
    model.eval()
    return curve


@torch.no_grad()
def predict(model: nn.Module, examples: Examples, batch_size: int = 64) -> np.ndarray:
    """The score of every answer, for every row."""
    # Even batches, because a last one of a single row would trip a bare `squeeze()` by chance.
    batches = np.array_split(np.arange(len(examples)), math.ceil(len(examples) / batch_size))
    return torch.cat([model(*examples.batch(rows, model)) for rows in batches]).cpu().numpy()
