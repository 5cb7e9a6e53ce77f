"""Families of mistakes that several exercises share, as replacements for a reference's steps."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from vqalab.engine.model.plain import Arrays
from vqalab.engine.sources.loops.reference import LoopMistake, mistake
from vqalab.engine.sources.loops.scalars import (
    Mask,
    Matrix,
    Vector,
    attend,
    columns,
    dot,
    each,
    exp,
    log_softmax,
    mean,
    multiply,
    power,
    softmax,
    total,
    weighted_sum,
)


def same(x: Any) -> Any:
    return x


def first(x: Any, *_: Any) -> Any:
    return x


def second(_: Any, y: Any) -> Any:
    return y


def along(function: Callable[[Any], Any], axis: int, array: np.ndarray) -> np.ndarray:
    """Apply a function of one vector all along an axis."""
    return np.apply_along_axis(function, axis, array)


def sigmoid(x: float) -> float:
    return 1 / (1 + exp(-x))


def unit(vector: Vector) -> Vector:
    """The vector at length 1; a zero vector stays zero."""
    length = power(dot(vector, vector), 0.5)
    return [x / length for x in vector] if length else vector


def wrong_activation(where: str, *steps: str) -> Iterator[LoopMistake]:
    """The tanh that each of `steps` applies is left out, or another function."""
    hint = f"The tanh is missing from {where}."
    yield mistake("tanh-missing", hint, **dict.fromkeys(steps, same))
    others = {
        "a ReLU": lambda x: max(x, 0),
        "a sigmoid": sigmoid,
        "a clamp": lambda x: max(-1, min(x, 1)),
        "two tanhs in a row": lambda x: math.tanh(math.tanh(x)),
    }
    for label, function in others.items():
        hint = f"You use {label} for {where}, where the equation has one tanh."
        yield mistake("wrong-activation", hint, **dict.fromkeys(steps, function))


def extra_activation(allowed: str = "") -> Iterator[LoopMistake]:
    """Something is applied to a result that should be returned as it is."""
    functions: dict[str, Callable[[Any], Any]] = {
        "softmax": partial(along, softmax, -1),
        "log-softmax": partial(along, log_softmax, -1),
        "tanh": np.tanh,
        "ReLU": partial(np.maximum, 0),
        "sigmoid": np.vectorize(sigmoid),
    }
    for label, function in functions.items():
        if label != allowed:
            name = "extra-softmax" if "softmax" in label else "extra-activation"
            hint = f"You apply a {label} to the result, which the equation does not have."
            yield mistake(name, hint, after=lambda _, out, function=function: function(out))


def wrong_softmax(items: str, *steps: str) -> Iterator[LoopMistake]:
    """Ways to turn scores into attention over `items`, in place of `attend`."""

    def over_batch(scores: Matrix, mask: Mask | None = None) -> Matrix:
        return columns(attend(columns(scores), mask and columns(mask)))

    def over_all(scores: Matrix, mask: Mask | None = None) -> Matrix:
        flat = attend([[*itertools.chain(*scores)]], mask and [[*itertools.chain(*mask)]])
        return np.reshape(flat, np.shape(scores)).tolist()

    def using(normalise: Callable[[Vector], Vector]) -> Callable[..., Matrix]:
        return partial(attend, normalise=normalise)

    def hard(row: Vector) -> Vector:
        return [float(i == np.argmax(row)) for i in range(len(row))]

    mine = f"Your attention over the {items}"
    for name, hint, step in [
        (
            "softmax-over-batch",
            f"Your attention sums to 1 over the batch, not over the {items}. Which axis of your "
            f"scores counts the {items}?",
            over_batch,
        ),
        ("softmax-over-everything", f"{mine} sums to 1 over the whole batch at once.", over_all),
        (
            "softmax-over-size-one",
            f"{mine} is 1 everywhere. The softmax runs over an axis of size 1: print the shape of "
            "the scores that it gets.",
            using(lambda row: [1.0] * len(row)),
        ),
        ("softmax-missing", f"{mine} is the raw scores, with no softmax.", using(same)),
        ("softmax-missing", f"{mine} is exp(scores), not normalised.", using(partial(each, exp))),
        (
            "softmax-missing",
            f"{mine} divides the raw scores by their sum, which is no softmax.",
            using(lambda row: [x / total(row) for x in row]),
        ),
        (
            "sigmoid-for-softmax",
            f"{mine} is a sigmoid of each score, so the {items} do not compete.",
            using(partial(each, sigmoid)),
        ),
        ("log-softmax-for-softmax", f"{mine} holds log-probabilities.", using(log_softmax)),
        ("softmax-twice", f"{mine} has two softmaxes.", using(lambda row: softmax(softmax(row)))),
        (
            "scores-negated",
            f"{mine} favours the lowest score.",
            using(lambda row: softmax([-x for x in row])),
        ),
        (
            "extra-activation",
            f"{mine} squashes the scores with a tanh before the softmax.",
            using(lambda row: softmax(each(math.tanh, row))),
        ),
        ("hard-attention", f"{mine} gives everything to the best score.", using(hard)),
        (
            "uniform-attention",
            f"{mine} is the same everywhere: the scores play no part.",
            using(lambda row: [1 / len(row)] * len(row)),
        ),
    ]:
        yield mistake(name, hint, **dict.fromkeys(steps, step))


def wrong_masking(step: str, mask: str, hidden: str) -> Iterator[LoopMistake]:
    """Ways to keep attention off the `hidden` items that do not."""

    def afterwards(scores: Matrix, kept: Mask) -> Matrix:
        return [multiply(softmax(row), real) for row, real in zip(scores, kept, strict=True)]

    def zero_scores(scores: Matrix, kept: Mask) -> Matrix:
        return [multiply(row, real) for row, real in zip(scores, kept, strict=True)]

    def inverted(scores: Matrix, kept: Mask) -> Matrix:
        return attend(scores, [[not real for real in row] for row in kept])

    def inverted_fits(inputs: Arrays, _: list[np.ndarray], results: list[np.ndarray]) -> bool:
        # A row with no padding is then all masked, which each way of masking treats differently.
        real = inputs[mask] & ~inputs[mask].all(axis=1, keepdims=True)
        return any(r.shape == real.shape and not r[real].any() and r.any() for r in results)

    zero = f"You give {hidden} a score of 0, which still earns attention. What is exp(0)?"
    flipped = f"Your mask is the wrong way round: only {hidden} get attention."
    for name, hint, replacement in [
        ("padding-attended", f"You let {hidden} receive attention.", lambda s, _: attend(s)),
        (
            "mask-after-softmax",
            "You mask only after the softmax, so the rest sums to less than 1. By then the "
            f"{hidden} have taken their share.",
            afterwards,
        ),
        ("mask-scores-zero", zero, lambda s, kept: attend(zero_scores(s, kept))),
        ("mask-scores-zero", zero, lambda s, kept: afterwards(zero_scores(s, kept), kept)),
        ("mask-inverted", flipped, inverted),
    ]:
        yield mistake(name, hint, **{step: replacement})
    yield mistake("mask-inverted", flipped, fits=inverted_fits)


def wrong_similarity(step: str) -> Iterator[LoopMistake]:
    """Scores that are not the plain dot product."""
    scaled = "You scale the scores by {}. This dot product is not scaled."
    for name, hint, replacement in [
        ("scaled-scores", scaled.format("1/√d"), lambda a, b: dot(a, b) / len(a) ** 0.5),
        ("scaled-scores", scaled.format("1/d"), lambda a, b: dot(a, b) / len(a)),
        ("scaled-scores", scaled.format("√d"), lambda a, b: dot(a, b) * len(a) ** 0.5),
        (
            "cosine-scores",
            "Your scores are cosines, where the dot product is asked for. Lengths matter too.",
            lambda a, b: dot(unit(a), unit(b)),
        ),
    ]:
        yield mistake(name, hint, **{step: replacement})


def _averaged(weights: Vector, vectors: Matrix) -> Vector:
    return [x / len(vectors) for x in weighted_sum(weights, vectors)]


def wrong_reads(items: str, *steps: str) -> list[LoopMistake]:
    """Ways to pool vectors under attention, in place of `weighted_sum`."""
    ignored = f"You pool the {items} without their attention weights."
    return [
        mistake(name, hint, **dict.fromkeys(steps, step))
        for name, hint, step in [
            (
                "mean-not-sum",
                f"You average the weighted {items}. The weights already sum to 1.",
                _averaged,
            ),
            ("attention-unused", ignored, lambda _, vectors: [*map(mean, columns(vectors))]),
            ("attention-unused", ignored, lambda _, vectors: [*map(total, columns(vectors))]),
            (
                "hard-attention",
                f"You read only the best of the {items}, not their weighted sum.",
                lambda weights, vectors: vectors[np.argmax(weights)],
            ),
        ]
    ]


def wrong_bias(*names: str) -> Iterator[LoopMistake]:
    which = "" if names == ("bias",) else f" ({', '.join(names)})"
    for name, what, factor in [
        ("bias-missing", "never added", 0),
        ("bias-repeated", "added twice", 2),
        ("bias-subtracted", "subtracted", -1),
    ]:
        yield mistake(
            name,
            f"The bias{which} is {what}.",
            before=lambda inputs, factor=factor: {n: inputs[n] * factor for n in names},
        )


def mixed_up_layers(a: str, b: str) -> Iterator[LoopMistake]:
    """One layer serves as both, or each stands in the other's place."""

    def standing_in(layers: dict[str, str], inputs: Arrays) -> Arrays:
        return {
            f"self.{place}.{part}": inputs.get(f"self.{layer}.{part}", np.zeros(len(weight)))
            for place, layer in layers.items()
            for weight in [inputs[f"self.{layer}.weight"]]
            for part in ("weight", "bias")
        }

    for used, unused in [(a, b), (b, a)]:
        hint = f"You use {used} twice and {unused} never. Each layer has weights of its own."
        yield mistake("layer-reused", hint, before=partial(standing_in, {unused: used}))
    hint = f"{a} and {b} have changed places."
    yield mistake("layers-swapped", hint, before=partial(standing_in, {a: b, b: a}))


def reshaped(array: np.ndarray) -> np.ndarray:
    """The array that, transposed, equals what `view` makes of this one's last two axes."""
    *batch, rows, width = array.shape
    return array.reshape(*batch, width, rows).swapaxes(-1, -2)


VIEW_HINT = (
    "You reshape where the axes should change places. `view` and `reshape` keep the numbers in "
    "their order, and so deal them out to the wrong rows."
)
