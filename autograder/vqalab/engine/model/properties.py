"""What the mathematics promises. These use the answer's own results, and never the reference."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from vqalab.engine.model.draw import Draw
from vqalab.engine.model.exercise import Arrays, Exercise

Caller = Callable[[Arrays], Arrays]  # inputs in, the answer's results out


@dataclass(frozen=True)
class Property:
    promise: str
    holds: Callable[[Exercise, Draw, Caller], bool]
    is_edge: bool = False


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-3, equal_nan=True)


def sums_to_one(result: str, over: str, log: bool = False) -> Property:
    def holds(_: Exercise, draw: Draw, run: Caller) -> bool:
        weights = run(draw.arrays)[result]
        sums = (np.exp(weights) if log else weights).sum(axis=-1)
        return _same(sums, np.ones_like(sums))

    return Property(f"{f'exp({result})' if log else result} sums to 1 over the {over}", holds)


def zero_where_masked(result: str, mask: str) -> Property:
    def holds(_: Exercise, draw: Draw, run: Caller) -> bool:
        return not run(draw.arrays)[result][~draw.arrays[mask]].any()

    return Property(f"{result} is exactly 0 where {mask} is false", holds, is_edge=True)


def _follows(axis: str, pick: Callable[[int], np.ndarray], promise: str) -> Property:
    """Rearranging the inputs along an axis rearranges the results alike. Index -1 is padding."""

    def rearranged(array: np.ndarray, axes: str, index: np.ndarray) -> np.ndarray:
        if axis not in axes.split():
            return array
        position = axes.split().index(axis)
        padding = np.zeros_like(array.take([0], axis=position))
        return np.concatenate([array, padding], axis=position).take(index, axis=position)

    def holds(exercise: Exercise, draw: Draw, run: Caller) -> bool:
        index = pick(draw.recipe.sizes[axis])
        before = run(draw.arrays)
        after = run({n: rearranged(a, draw.axes[n], index) for n, a in draw.arrays.items()})
        return all(
            _same(after[name], rearranged(before[name], axes, index))
            for name, axes in exercise.outputs.items()
        )

    return Property(promise, holds)


def rows_are_independent(batch: str, rows: int = 5) -> Property:
    def pick(size: int) -> np.ndarray:
        return size - 1 - np.arange(rows) % max(size - 1, 1)  # leaves the first row out

    return _follows(batch, pick, "a row's result does not depend on the rest of the batch")


def has_independent_rows(exercise: Exercise, draws: list[Draw], run: Callable) -> bool:
    """Whether the right results keep that promise. `run` takes a draw, and inputs in its place."""
    batch = exercise.batch
    if not batch or not all(axes.split()[:1] == [batch] for axes in exercise.outputs.values()):
        return False
    promise = rows_are_independent(batch)
    try:
        return all(promise.holds(exercise, draw, partial(run, draw)) for draw in draws)
    except (ArithmeticError, LookupError, ValueError):
        return False


def order_is_irrelevant(axis: str, items: str) -> Property:
    promise = f"reordering the {items} reorders their results and changes nothing else"
    return _follows(axis, lambda size: np.roll(np.arange(size), 1), promise)


def padding_changes_nothing(axis: str, extra: int = 2) -> Property:
    def pick(size: int) -> np.ndarray:
        return np.concatenate([np.arange(size), np.full(extra, -1)])

    return _follows(axis, pick, "more padding changes nothing")
