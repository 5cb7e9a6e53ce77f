"""Scripted and compiled functions run as the Python that they were written in, to be observed."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import torch

COMPILER = "torch._dynamo"
_COMPILERS_CORE = f"{COMPILER}.eval_frame"


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """`torch.jit.script`, `torch.jit.trace` and `torch.compile` change nothing in here."""
    scripted: Any = torch.jit.ScriptFunction
    call_scripted, switch = scripted.__call__, torch.jit._state._enabled
    was_enabled = switch.enabled

    def call_source(function: Any, *args: Any, **kwargs: Any) -> Any:
        # A notebook has scripted its function before the check starts.
        if source := getattr(function, "_torchdynamo_inline", None):
            return source(*args, **kwargs)
        return call_scripted(function, *args, **kwargs)

    # Only a notebook can have compiled anything: a worker starts with the compiler turned off.
    may_have_compiled = _COMPILERS_CORE in sys.modules and "TORCHDYNAMO_DISABLE" not in os.environ
    eager = torch.compiler.set_stance("force_eager") if may_have_compiled else None
    scripted.__call__, switch.enabled = call_source, False
    try:
        with eager or contextlib.nullcontext():
            yield
    finally:
        scripted.__call__, switch.enabled = call_scripted, was_enabled


class _PostponedCompiler(ModuleType):
    """Stands for the compiler, and imports it at the first use of anything but `disable`."""

    __file__ = None  # `inspect` asks every module for this

    def disable(self, function: Callable | None = None, *_: Any, **__: Any) -> Callable:
        return function or self.disable  # without one, it serves as a decorator

    def __getattr__(self, name: str) -> Any:
        return getattr(import_compiler(), name)


def postpone_compiler() -> None:
    """The meta device imports the compiler only to turn it off, which doubles a worker's start."""
    sys.modules.setdefault(COMPILER, _PostponedCompiler(COMPILER))


def import_compiler() -> ModuleType:
    if isinstance(sys.modules.get(COMPILER), _PostponedCompiler):
        del sys.modules[COMPILER]
        vars(torch).pop("_dynamo", None)
    return importlib.import_module(COMPILER)
