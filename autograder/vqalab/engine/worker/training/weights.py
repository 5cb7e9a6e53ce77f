"""The numbers that a trained model can reach, whether or not `parameters()` lists them."""

import dis
import gc
import sys
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vqalab.engine.worker.calling.observing import is_students

# Settings such as a kernel's size lie in tuples too. So few Python numbers are no weights.
FREE_PYTHON_NUMBERS = 1000
_LONGEST_PATH = 100
_CONTAINERS = (list, tuple, set, frozenset, deque)
# A library's other objects are not opened: a logger or a progress bar leads to the whole process.
_OPENED_LIBRARIES = {"builtins", "collections", "functools", "types", "torch", "numpy"}
_MODULE_TABLES = ("_parameters", "_buffers", "_modules")

Held = tuple[str, Any]  # the path by which an object is reached, and the object


@dataclass
class Weights:
    tensors: list[Tensor] = field(default_factory=list)  # each covers a whole storage
    sizes: Counter[str] = field(default_factory=Counter)  # by path


def weights_of(model: Any) -> Weights:
    """Breadth first, so that each tensor goes by its shortest path. Shared memory counts once."""
    weights, in_python = Weights(), Counter[str]()
    seen: dict[int, Any] = {}  # holds each object, so that its id is not used again
    addresses: set[int] = set()
    queue: deque[Held] = deque([("model", model)])
    while queue:
        path, value = queue.popleft()
        path = path[:_LONGEST_PATH]
        if isinstance(value, int | float | complex | str | None) or id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, Tensor | np.ndarray):
            address, size, whole = _memory_of(value)
            if address not in addresses:
                addresses.add(address)
                weights.sizes[path] += size
                weights.tensors += whole
        in_python[path] += _python_numbers_in(value)
        queue += _inside(path, value)
    if in_python.total() > FREE_PYTHON_NUMBERS:
        weights.sizes += in_python
    return weights


def _memory_of(value: Tensor | np.ndarray) -> tuple[int, int, list[Tensor]]:
    """Where it starts, how many numbers it holds, and for a dense tensor, all of those."""
    if isinstance(value, np.ndarray):
        while isinstance(value.base, np.ndarray):
            value = value.base
        return value.ctypes.data, value.size, []
    if nn.parameter.is_lazy(value) or value.is_meta:
        return id(value), 0, []
    if value.layout != torch.strided or value.is_quantized or value.is_nested:
        return id(value), value.numel(), []
    whole = torch.empty(0, dtype=value.dtype, device=value.device).set_(value.untyped_storage())
    return whole.data_ptr(), whole.numel(), [whole]


def _python_numbers_in(value: Any) -> int:
    if isinstance(value, bytes | bytearray):
        return len(value)
    if not isinstance(value, (dict, *_CONTAINERS)):
        return 0
    items = value.values() if isinstance(value, dict) else value
    return sum(isinstance(item, int | float | np.number) for item in items)


def _inside(path: str, value: Any) -> Iterator[Held]:
    if isinstance(value, FunctionType):
        yield from _read_by(path, value)
    elif isinstance(value, type):
        for kind in value.__mro__:
            if _is_theirs(kind):
                yield from _attributes(kind.__name__, kind)
    elif isinstance(value, ModuleType | FrameType | CodeType):
        return
    elif isinstance(value, nn.Module | Tensor) or _is_theirs(type(value)):
        yield path, type(value)
        yield from _attributes(path, value)
        # Slots, and the items of a subclass of list or dict.
        attributes = getattr(value, "__dict__", None)
        yield from ((path, each) for each in gc.get_referents(value) if each is not attributes)
    elif isinstance(value, np.ndarray):
        yield from ((path, each) for each in (value.flat if value.dtype == object else ()))
    elif type(value).__module__.partition(".")[0] in _OPENED_LIBRARIES:
        yield from ((path, each) for each in gc.get_referents(value))


def _attributes(path: str, owner: Any) -> Iterator[Held]:
    for name, value in list(getattr(owner, "__dict__", {}).items()):
        if name in _MODULE_TABLES and isinstance(value, dict):
            yield from ((f"{path}.{inner}", each) for inner, each in value.items())
        else:
            yield f"{path}.{name}", value


def _read_by(path: str, function: FunctionType) -> Iterator[Held]:
    """Its closure and defaults; and if it is the student's, the global names that it reads."""
    code = function.__code__
    yield from zip(code.co_freevars, function.__closure__ or (), strict=True)
    yield path, (function.__defaults__, function.__kwdefaults__)
    yield from _attributes(function.__name__, function)
    if not is_students(code.co_filename):
        return
    instructions = list(_instructions(code))
    names = [each.argval for each in instructions if each.opname == "LOAD_GLOBAL"]
    words = {each.argval for each in instructions if each.opcode in dis.hasname}
    for name in dict.fromkeys(names):
        value = function.__globals__.get(name)
        yield name, value
        if isinstance(value, ModuleType) and _is_their_module(value):  # as in `helpers.TABLE`
            yield from ((f"{name}.{word}", vars(value).get(word)) for word in sorted(words))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _is_theirs(kind: type) -> bool:
    """A notebook has no file, and a helper that was imported may have left `sys.modules`."""
    module = sys.modules.get(kind.__module__)
    return module is None or kind.__module__ == "__main__" or _is_their_module(module)


def _is_their_module(module: ModuleType) -> bool:
    file = vars(module).get("__file__")
    return isinstance(file, str) and is_students(file)
