"""Holding a gate's parts to their rules, in the first call of each."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from vqalab.engine.worker.calling.observing import observed


@contextlib.contextmanager
def watched(parts: dict[str, Any], forbidden: Mapping[str, str], reply: dict) -> Iterator[None]:
    """`forbidden` has a pattern for each part that is to be watched."""
    with contextlib.ExitStack() as undo:
        for name, pattern in forbidden.items():
            part = parts[name]
            if not isinstance(part, type):
                undo.callback(parts.__setitem__, name, part)
                parts[name] = _watched_once(part, pattern, reply)
            elif forward := getattr(part, "forward", None):
                undo.callback(setattr, part, "forward", forward)
                part.forward = _watched_once(forward, pattern, reply)  # type: ignore[attr-defined]
        yield


def _watched_once(function: Callable, pattern: str, reply: dict) -> Callable:
    is_first = True

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_first
        if not is_first:
            return function(*args, **kwargs)
        is_first = False
        seen: dict[str, Any] = {}
        returned = observed(lambda: function(*args, **kwargs), {"forbidden": pattern}, seen)
        reply["breach"] = reply.get("breach") or seen["breach"]
        return returned

    return call
