"""What the mathematics promises. These use the answer's own results, and never the reference."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from vqalab.engine.model.closeness import Results
from vqalab.engine.model.inputs import Inputs
from vqalab.engine.model.plain import Arrays

Axes = Mapping[str, str]  # of each output
Caller = Callable[[Arrays], Arrays]  # inputs in, the answer's results out


@dataclass(frozen=True)
class Property:
    promise: str
    holds: Callable[[Axes, Inputs, Caller], bool]
    is_edge: bool = False


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-3, equal_nan=True)


def sums_to_one(result: str, over: str, log: bool = False) -> Property:
    def holds(_: Axes, inputs: Inputs, run: Caller) -> bool:
        weights = run(inputs.arrays)[result]
        sums = (np.exp(weights) if log else weights).sum(axis=-1)
        return _same(sums, np.ones_like(sums))

    return Property(f"{f'exp({result})' if log else result} sums to 1 over the {over}", holds)


def zero_where_masked(result: str, mask: str) -> Property:
    def holds(_: Axes, inputs: Inputs, run: Caller) -> bool:
        return not run(inputs.arrays)[result][~inputs.arrays[mask]].any()

    return Property(f"{result} is exactly 0 where {mask} is false", holds, is_edge=True)


def _follows(axis: str, pick: Callable[[int], np.ndarray], promise: str) -> Property:
    """Rearranging the inputs along an axis rearranges the results alike. Index -1 is padding."""

    def rearranged(array: np.ndarray, axes: str, index: np.ndarray) -> np.ndarray:
        if axis not in axes.split():
            return array
        position = axes.split().index(axis)
        padding = np.zeros_like(array.take([0], axis=position))
        return np.concatenate([array, padding], axis=position).take(index, axis=position)

    def holds(outputs: Axes, inputs: Inputs, run: Caller) -> bool:
        index = pick(inputs.recipe.sizes[axis])
        before = run(inputs.arrays)
        after = run({n: rearranged(a, inputs.axes[n], index) for n, a in inputs.arrays.items()})
        return all(
            _same(after[name], rearranged(before[name], axes, index))
            for name, axes in outputs.items()
        )

    return Property(promise, holds)


def rows_are_independent(batch: str, rows: int = 5) -> Property:
    def pick(size: int) -> np.ndarray:
        return size - 1 - np.arange(rows) % max(size - 1, 1)  # leaves the first row out

    return _follows(batch, pick, "a row's result does not depend on the rest of the batch")


def has_independent_rows(
    batch: str, outputs: Axes, tried: Iterable[Inputs], results_of: Callable[[Inputs], Results]
) -> bool:
    """Whether the right results keep that promise on all of these inputs."""
    if not batch or not all(axes.split()[:1] == [batch] for axes in outputs.values()):
        return False
    promise = rows_are_independent(batch)

    def run(inputs: Inputs, arrays: Arrays) -> Arrays:
        return dict(zip(outputs, results_of(inputs.with_arrays(arrays)), strict=True))

    try:
        return all(promise.holds(outputs, each, partial(run, each)) for each in tried)
    except (ArithmeticError, LookupError, ValueError):
        return False


def order_is_irrelevant(axis: str, items: str) -> Property:
    promise = f"reordering the {items} reorders their results and changes nothing else"
    return _follows(axis, lambda size: np.roll(np.arange(size), 1), promise)


def padding_changes_nothing(axis: str, extra: int = 2) -> Property:
    def pick(size: int) -> np.ndarray:
        return np.concatenate([np.arange(size), np.full(extra, -1)])

    return _follows(axis, pick, "more padding changes nothing")
