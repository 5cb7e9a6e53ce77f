"""Random values for an input, from its annotation. They come from the global generators."""

import collections.abc
import random
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from vqalab.engine.model.declared import Between
from vqalab.engine.sources.derived.shapes import Shape, alternatives, shape_in, size_of

SCALES = {"wide": 6, "small": 0.01, "huge": 1000}
_ROUND_NUMBERS = [-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2]
_WORDS = "the a cat dog sat on red mat is it The Cat RED 42".split()  # noqa: SIM905
_ENDINGS = ["", "", "", "", ",", ".", "?", "!", "?!", "...", "'s", " ", "\n"]
_SEQUENCES = (list, collections.abc.Sequence, collections.abc.Iterable)
_MAPPINGS = (dict, collections.abc.Mapping)


class Unusable(Exception):
    """These sizes or inputs make no case."""


@dataclass(frozen=True)
class Circumstances:
    """What is fixed before a case's values are drawn."""

    known: Mapping[str, Any]  # the sizes, and the inputs so far
    leading: tuple[str, ...]
    regime: str
    is_readable: bool

    def sizes(self, shape: Shape) -> tuple[int, ...]:
        sizes = tuple(int(size_of(axis, self.known)) for axis in shape.expanded(self.leading))
        if min(sizes, default=1) < 1:
            raise Unusable("an axis would be empty")
        return sizes


def numbers(sizes: tuple[int, ...], is_readable: bool) -> np.ndarray:
    """Of either sign, and never so small that an accepted epsilon would show."""
    if is_readable:
        return np.array(np.random.choice(_ROUND_NUMBERS, sizes))
    return np.array(np.random.uniform(0.25, 1.5, sizes) * np.random.choice([-1, 1], sizes))


def array_of(shape: Shape, given: Circumstances, within: Between | None = None) -> np.ndarray:
    sizes = given.sizes(shape)
    if shape.kind == "bool":
        return _mask(sizes)
    if within:
        drawn = in_range(within, sizes, shape.kind == "int", given)
        return drawn.astype(shape.dtype) if shape.kind == "int" else drawn
    if shape.kind == "int":
        return np.array(np.random.randint(0, 5, sizes), dtype=shape.dtype)
    drawn = numbers(sizes, given.is_readable)
    drawn *= SCALES.get(given.regime, 1)
    if given.regime == "zeros":
        drawn *= np.random.random(sizes) < 0.7
        drawn *= (np.random.random((*sizes[:-1], 1)) < 0.7) if sizes else 1
    return np.array(drawn + 0)  # + 0 turns -0.0 into 0.0


def in_range(within: Between, sizes: tuple, is_whole: bool, given: Circumstances) -> np.ndarray:
    low, high = (size_of(end, given.known) for end in (within.low, within.high))
    if high < low:
        raise Unusable("a range would be empty")
    if is_whole:
        return np.array(np.random.randint(low, high + 1, sizes))
    shares = np.random.randint(1, 8, sizes) / 8 if given.is_readable else np.random.random(sizes)
    return np.array(low + (high - low) * np.array(shares))


def _mask(sizes: tuple[int, ...]) -> np.ndarray:
    """Nothing says whether true keeps or hides, so each row has both."""
    if not sizes or sizes[-1] == 1:
        raise Unusable("a mask of length 1 might hide a whole row")
    counts = np.random.randint(1, sizes[-1], (*sizes[:-1], 1))
    return np.random.random(sizes).argsort(axis=-1) < counts


def can_draw(annotation: Any) -> bool:
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (*_SEQUENCES, *_MAPPINGS, tuple, set):
        return bool(inner) and all(each is ... or can_draw(each) for each in inner)
    return annotation in (str, bytes, int, float, bool) or bool(shape_in(annotation, ""))


def plain_value(annotation: Any, length: int, given: Circumstances, owner: str) -> Any:
    """A text of `length` words, or a collection of so many items."""
    if annotation in (str, bytes):
        words = [random.choice(_WORDS) + random.choice(_ENDINGS) for _ in range(length)]
        return " ".join(words) if annotation is str else " ".join(words).encode()
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)

    def item(kind: Any) -> Any:
        return _item(alternatives(kind)[0], given, owner)

    if origin in _MAPPINGS:
        keys = list(dict.fromkeys(item(inner[0]) for _ in range(length)))
        if inner[1] is int:  # as in a vocabulary, where no two share a number
            ids = [0, *random.sample(range(1, len(keys) + 2), len(keys) - 1)]  # 0 is also false
            return dict(zip(keys, random.sample(ids, len(ids)), strict=True))
        return {key: item(inner[1]) for key in keys}
    if origin is tuple and inner[-1] is not ...:
        return tuple(map(item, inner))
    items = [item(inner[0]) for _ in range(length)]
    return origin(items) if origin in (tuple, set) else items


def _item(annotation: Any, given: Circumstances, owner: str) -> Any:
    if shape := shape_in(annotation, owner):
        array = array_of(shape, given)
        return array if shape.is_numpy else torch.from_numpy(array)
    if annotation is str:
        return random.choice(_WORDS)
    if annotation is int:
        return random.randrange(5)  # few enough that items repeat
    if annotation is bool:
        return random.random() < 0.5
    if annotation is float:
        return float(numbers((), given.is_readable))
    return plain_value(annotation, random.randint(1, 5), given, owner)
