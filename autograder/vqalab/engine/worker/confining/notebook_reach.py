"""Whether an answer that a notebook has defined uses what a worker would not hold."""

import dis
import inspect
from collections.abc import Collection, Iterator, Mapping
from types import CodeType, ModuleType
from typing import Any

from vqalab.engine.worker.confining.reach import Reach


def withheld_in(
    answer: Any, scope: Mapping[str, Any], reach: Reach, replaced: Collection[str]
) -> str | None:
    """The first such module. It follows the global names that the notebook's own code reads."""
    seen, queue = {id(answer), *(id(scope.get(name)) for name in replaced)}, [answer]
    for value in queue:
        if reach.withholds(module := _module_of(value)):
            return module
        for inner in _used_by(value, scope):
            if id(inner) not in seen:
                seen.add(id(inner))
                queue.append(inner)
    return None


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return str(getattr(value, "__module__", ""))


def _used_by(value: Any, scope: Mapping[str, Any]) -> list[Any]:
    if isinstance(value, type):
        methods = [each for each in vars(value).values() if inspect.isfunction(each)]
        return [*value.__bases__, *methods]
    function = inspect.unwrap(value) if inspect.isfunction(value) else None
    if getattr(function, "__globals__", None) is not scope:
        return []
    return [scope[name] for name in _globals_read(function.__code__) if name in scope]  # type: ignore[union-attr]


def _globals_read(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_read(inner)
