"""Making the inputs of a loop reference from a recipe."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vqalab.engine.model.recipe import Recipe

# The far end of "in the thousands". A mask of -10,000 does not hide anything from this score.
LOWEST_SCORE = -9998


@dataclass
class Drawing:
    """Collects one call's inputs, in the order of the arguments.

    A name like "self.W_I.weight" is a module's parameter; "weights[0]" is an item of a list.
    """

    recipe: Recipe
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    axes: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # keyword arguments, not tensors
    unchecked: dict[str, np.ndarray] = field(default_factory=dict)  # where no gradient is compared

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.recipe.seed)
        self.regime = self.recipe.regime

    def put(self, name: str, axes: str, array: np.ndarray) -> np.ndarray:
        self.arrays[name], self.axes[name] = array, axes
        return array

    def numbers(self, axes: str) -> np.ndarray:
        """Of either sign, and never so small that an accepted epsilon would show."""
        shape = self.recipe.shape(axes)
        if self.recipe.readable:
            return self.random.choice([-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2], shape)
        return self.random.uniform(0.25, 1.5, shape) * self.random.choice([-1, 1], shape)

    def data(self, name: str, axes: str) -> np.ndarray:
        values = self.numbers(axes) * (6 if self.regime == "wide" else 1)
        if self.regime == "zeros":
            values[self.random.random(values.shape) < 0.3] = 0
            values[self.random.random(values.shape[:-1]) < 0.4] = 0
        return self.put(name, axes, values)

    def weights(self, name: str, axes: str, fan_in: str = "1") -> np.ndarray:
        """Scaled so that no tanh saturates and hides what came before it."""
        scale = math.prod(self.recipe.shape(fan_in)) ** -0.5
        if self.recipe.readable:
            scale = 2 ** math.floor(math.log2(scale))
        return self.put(name, axes, self.numbers(axes) * scale)

    def linear(self, name: str, d_in: str, d_out: str, bias: bool = True) -> None:
        self.weights(f"self.{name}.weight", f"{d_out} {d_in}", d_in)
        if bias:
            self.weights(f"self.{name}.bias", d_out, "4")

    def real_items(self, axes: str, anywhere: bool = False) -> np.ndarray:
        """A mask. Each row has a real item, except that "empty" takes one row's away."""
        *rows, length = self.recipe.shape(axes)
        counts = self.random.integers(1, length + 1, (*rows, 1))
        mask = np.arange(length) < counts
        if anywhere or self.regime == "gaps":
            mask = self.random.permuted(mask, axis=-1)
        if self.regime == "empty":
            mask[self.random.integers(len(mask))] = False
        return mask

    def tokens(self, name: str, axes: str, vocabulary: str, anywhere: bool = False) -> np.ndarray:
        (n_words,) = self.recipe.shape(vocabulary)
        # Every second case lacks the last word, which exposes a size that is guessed from the ids.
        end = max(n_words - self.recipe.seed % 2, 2)
        words = self.random.integers(1, end, self.recipe.shape(axes)) % n_words
        return self.put(name, axes, words * self.real_items(axes, anywhere))

    def distinct_scores(self, axes: str) -> np.ndarray:
        """Rows of scores without a tie."""
        n_rows, length = self.recipe.shape(axes)
        order = self.random.permuted(np.tile(np.arange(length), (n_rows, 1)), axis=1)
        if self.regime == "close":
            return 1 + order * (1e-12 if self.recipe.dtype == "float64" else 2**-22)
        spacing = 1000 if self.regime == "huge" else 0.5
        return (order - self.random.integers(0, length + 1, (n_rows, 1))) * spacing

    def thousands(self) -> int:
        return 1000 * int(self.random.integers(3, 9))

    def amplify(self, values: np.ndarray, scores: np.ndarray) -> None:
        """In the "huge" regime, scale `values` until the `scores` made of them are thousands."""
        if self.regime == "huge":
            factor = self.thousands() / max(np.abs(scores).max(), 0.5)
            values *= max(factor // 100, 1) * 100

    def scale_dot_products(self, items: np.ndarray, query: np.ndarray) -> None:
        """Bring the dot products of (B, K, d) items with a (B, d) query into the regime's range."""
        if not self.recipe.readable:
            query /= query.shape[1] ** 0.5
        self.amplify(query, np.einsum("bkd,bd->bk", items, query))
        if self.regime == "shifted":
            items[..., 0], query[:, 0] = 1, LOWEST_SCORE
