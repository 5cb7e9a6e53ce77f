"""A mapping that does its work late: most of a course's own checks take torch, and some seconds."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

Value = TypeVar("Value")
LOCK = threading.RLock()  # an author's code runs in one thread at a time


class LazyMapping(Mapping[str, Value]):
    """Its names are found, and each value is made, when first needed."""

    def __init__(self, names: Callable[[], Iterable[str]], make: Callable[[str], Value]) -> None:
        self._find_names, self._make = names, functools.cache(make)

    @functools.cached_property
    def _names(self) -> dict[str, None]:
        with LOCK:
            return dict.fromkeys(self._find_names())

    def __getitem__(self, name: str) -> Value:
        if name not in self._names:
            raise KeyError(name)
        with LOCK:
            return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
