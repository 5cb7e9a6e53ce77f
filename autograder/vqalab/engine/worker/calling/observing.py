"""Watching a student's code while it runs: its loops, and what it calls."""

import contextlib
import functools
import linecache
import os
import re
import sys
import sysconfig
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_PACKAGE = Path(__file__).parents[3]  # as tracebacks spell it, with links unresolved
COURSE_CODE = "<course>"  # the file name under which a course's own code runs in a worker
_NOT_THEIRS = (f"{_PACKAGE}{os.sep}", sysconfig.get_path("stdlib"), "<frozen", COURSE_CODE)
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_PACKAGED_COURSE = re.compile(r"[/\\]vqalab_staff[/\\](courses|solutions)[/\\]")
_OPTIMISERS = "torch.optim."
# These take tensors from two devices on a GPU, too.
_MAY_MIX_DEVICES = re.compile(r"to|copy_|new_\w+|\w+_as|index_put_?|__setitem__")


@functools.cache
def is_students(filename: str) -> bool:
    if _PACKAGED_COURSE.search(filename):  # a release tries its oracles and mistakes as answers
        return True
    return not filename.startswith(_NOT_THEIRS) and not _INSTALLED.search(filename)


def own_frames(frames: Iterable[tuple[FrameType, int]]) -> list[list]:
    """File, line and code of the student's last frames, outermost first."""
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    own = dict.fromkeys(place for place in places if is_students(place[0]))
    return [quote(*place) for place in own][-4:]


def quote(filename: str, line: int) -> list:
    return [filename, line, linecache.getline(filename, line).strip()[:200]]


def _a_gpu_would_refuse(function_name: str, arguments: list[Any]) -> bool:
    """The meta device lets tensors from the CPU mix with its own, as a GPU does not."""
    listed = [item for each in arguments if isinstance(each, list | tuple) for item in each]
    tensors = [each for each in [*arguments, *listed] if isinstance(each, torch.Tensor)]
    on_cpu = [tensor.is_cpu and tensor.dim() > 0 for tensor in tensors]
    if not (any(on_cpu) and any(tensor.is_meta for tensor in tensors)):
        return False
    if function_name == "__getitem__":  # the index may be on the CPU, but not what is indexed
        return on_cpu[0]
    return not _MAY_MIX_DEVICES.fullmatch(function_name)


class Observer(TorchFunctionMode):
    """Sees each torch call of an answer and, when it counts work, each of its lines."""

    def __init__(self, forbidden: str, on_meta: bool, off_limits: Sequence[str] = ()) -> None:
        super().__init__()
        self._off_limits = tuple(off_limits)  # the folders of loop references
        self.forbidden, self.on_meta = re.compile(forbidden), on_meta
        self.calls = 0
        self.lines: Counter[tuple[str, int]] = Counter()
        self.breach: dict[str, Any] | None = None

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", "?").partition(".")[0], kwargs or {}
        self.calls += 1
        if self.forbidden.fullmatch(name):
            self._note("forbidden", name)
        # An optimiser is Python that makes ordinary calls, so it is known by where they come from.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.startswith(_OPTIMISERS) and self.forbidden.fullmatch(caller[len(_OPTIMISERS) :]):
            self._note("forbidden", caller)
        if not self.on_meta:
            return func(*args, **kwargs)
        if _a_gpu_would_refuse(name, [*args, *kwargs.values()]):
            self._note("device", name)
        try:
            return func(*args, **kwargs)
        except NotImplementedError:
            if name not in ("to", "cpu"):
                raise
            return torch.ones(args[0].shape, dtype=args[0].dtype)  # a copy that has no values

    def _note(self, kind: str, text: str) -> None:
        frames = own_frames(reversed(list(traceback.walk_stack(sys._getframe()))))
        self.breach = self.breach or {"kind": kind, "text": text, "frames": frames[-1:]}

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        previous, in_threads = sys.gettrace(), threading.gettrace()
        sys.settrace(self._on_call)
        threading.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)
            threading.settrace(in_threads)

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Callable | None:
        filename = frame.f_code.co_filename
        if not self.breach and filename.startswith(self._off_limits):
            self._note("forbidden", "the loop reference")
        return self._on_line if is_students(filename) else None

    def _on_line(self, frame: FrameType, event: str, _: Any) -> Callable:
        self.lines[frame.f_code.co_filename, frame.f_lineno] += 1
        return self._on_line


def unobserved(oracle: Any) -> Any:
    """An author's function or module, whose torch calls do not count as the student's."""
    if isinstance(oracle, type):
        return type(oracle.__name__, (oracle,), {"forward": unobserved(oracle.forward)})  # type: ignore[attr-defined]

    @functools.wraps(oracle)
    def call(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return oracle(*args, **kwargs)

    return call


def observed(run: Callable[[], Any], request: dict, reply: dict) -> Any:
    """Run under the exercise's rules, and add to the reply what was seen."""
    on_meta = request.get("device") == "meta"
    observer = Observer(request["forbidden"], on_meta, request.get("off_limits", ()))
    try:
        with observer, observer.counting() if request.get("count") else contextlib.nullcontext():
            returned = run()
    finally:
        reply["breach"] = observer.breach
    reply["work"] = observer.calls + observer.lines.total()
    if observer.lines:
        reply["busiest"] = [quote(*observer.lines.most_common(1)[0][0])]
    return returned
