"""An author's plain tests. They run in the judge; whatever they do to the answer, in the worker."""

import builtins
import contextlib
import traceback
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from vqalab.engine.checking.candidate import Candidate
from vqalab.engine.checking.responses import Event, ask
from vqalab.engine.model import plain
from vqalab.engine.model.exercise import Test
from vqalab.engine.model.plain import Arrays
from vqalab.engine.worker.calling.mirror import Mirror
from vqalab.engine.worker.randomness import seeded
from vqalab.errors import UsageError

MOST_REQUESTS = 20_000  # of one test, which may loop until the answer says stop


class _Ended(BaseException):
    """The worker is gone, or a rule was broken. No test can catch this."""


def first_failing_test(
    candidate: Candidate, seed: int, with_hidden: bool
) -> tuple[Test, str, Event | None] | None:
    """With it come its complaint, and the answer's own error if that ended it."""
    link = _Link(candidate)
    for test in candidate.exercise.tests:
        # A public test has the inputs that the student saw, and in the hidden suite others too.
        seeds = [seed] if test.is_hidden else dict.fromkeys([0, seed])
        for each in seeds if with_hidden or not test.is_hidden else ():
            link.requests = 0
            try:
                with seeded(zlib.crc32(f"{each} {test.name}".encode())):
                    test.function(Remote(link, {"answer": 0}))
            except (KeyboardInterrupt, UsageError):
                raise
            except BaseException as error:  # pytest's own failures are no Exceptions
                is_secret = with_hidden and each != 0
                told = Test(test.name, test.function, test.is_hidden or is_secret)
                return told, _complaint(error, test), getattr(error, "event", None)
    return None


def _complaint(error: BaseException, test: Test) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [f.line for f in frames if f.filename == test.function.__code__.co_filename and f.line]
    kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
    return "\n\n".join([*(f"  {line}" for line in own[-1:]), f"{kind}{error}"[:1000]]).strip("\n")


class _Link:
    is_provisional = False

    def __init__(self, candidate: Candidate) -> None:
        self._candidate, self.requests = candidate, 0
        self._mirror = Mirror("judge", weakref.WeakValueDictionary())
        self._reply: dict[str, Any] = {}

    def handle(self, request: dict[str, Any], arrays: Arrays) -> Any:
        """As a Session, so that `ask` reads the errors, and the rest of the reply is kept."""
        self._reply, results = self._candidate.session.handle(request, arrays)
        return self._reply, results

    def do(self, operation: str, *arguments: Any) -> Any:
        self.requests += 1
        if self.requests > MOST_REQUESTS:
            raise _Ended(f"The test had not ended after {MOST_REQUESTS:,} uses of your answer.")
        arrays: Arrays = {}
        request = {
            "do": "test",
            "name": self._candidate.exercise.name,
            "seconds": self._candidate.seconds,
            "forbidden": self._candidate.exercise.forbidden,
            "operation": operation,
            "arguments": plain.encode(list(arguments), arrays, self._by_number),
            "tensors": self._mirror.news(arrays),
            "forgotten": self._mirror.dropped(),
            "grad": torch.is_grad_enabled(),
            "seed": int(torch.randint(2**31, ())),  # so that `torch.manual_seed` has its effect
        }
        outcome = ask(self, request, arrays)
        self._candidate.unseen = self._candidate.unseen or outcome.unseen
        if event := outcome.breach or outcome.error:
            self._candidate.is_spent = outcome.is_lost
            raise _as_exception(event)
        result, after = self._received(outcome.arrays)
        if operation == "call":
            _copy_changes(list(arguments[1:]), after)
        return result

    def _by_number(self, value: Any) -> Any:
        if isinstance(value, Remote):
            return value._number
        if isinstance(value, Tensor):
            return {"shared": self._mirror.name_of(value)}
        if isinstance(value, torch.dtype | torch.device):
            return {type(value).__name__: str(value).removeprefix("torch.")}
        if callable(value):
            raise UsageError(
                f"A test of {self._candidate.exercise.name} gives the answer {value!r}. Only plain "
                "values and tensors reach a worker. To build more there, use `call=`."
            )
        return None

    def _received(self, arrays: Arrays) -> Any:
        news = self._reply["tensors"]
        inputs = [each for each in self._mirror.tensors.values() if each.requires_grad]
        inputs = [each for each in inputs if self._mirror.name_of(each).startswith("judge")]
        held = self._mirror.take(news, arrays)
        for tensor in list(held):
            name = self._mirror.name_of(tensor)
            if tensor.requires_grad and not news[name]["is leaf"]:
                with torch.enable_grad():
                    held.append(_Computed.apply(self, tensor, *inputs))
                self._mirror.replace(name, held[-1])
        return plain.decode(
            self._reply["value"],
            arrays,
            remote=lambda number: Remote(self, {"remote": int(number)}),
            shared=self._mirror.tensors.__getitem__,
            dtype=lambda name: {str(t): t for t in _DTYPES}[f"torch.{name}"],
        )


_DTYPES = [each for each in vars(torch).values() if isinstance(each, torch.dtype)]


def _as_exception(event: Event) -> BaseException:
    """Of the answer's own type where that is built in, so that a test can expect it."""
    kind = getattr(builtins, event.type, None)
    if not (isinstance(kind, type) and issubclass(kind, Exception)):
        kind = RuntimeError
    error: Any = _Ended(event.text)
    if event.kind == "raised":
        with contextlib.suppress(TypeError):  # a few types need more than a text
            error = kind(event.text)
    error.event = event
    return error


def _copy_changes(mine: Any, theirs: Any) -> None:
    """Change the test's lists and dicts in place, as the answer changed its copies."""
    args, kwargs = mine
    pairs = [*zip(args, theirs[0], strict=True), *((kwargs[n], theirs[1][n]) for n in kwargs)]
    for given, after in pairs:
        if isinstance(given, list):
            given[:] = after
        elif isinstance(given, dict | set):
            given.clear()
            given.update(after)


class _Computed(torch.autograd.Function):
    """A result whose graph is in the worker."""

    @staticmethod
    def forward(context: Any, link: _Link, values: Tensor, *inputs: Tensor) -> Tensor:
        result = values.detach().clone()
        context.link, context.inputs, context.result = link, list(inputs), result
        return result

    @staticmethod
    def backward(context: Any, cotangent: Tensor) -> Any:
        found = context.link.do("backward", context.result, cotangent, context.inputs)
        return None, None, *found


class Remote:
    """The answer, or an object that it made."""

    _link: _Link
    _number: dict[str, int]

    def __init__(self, link: _Link, number: dict[str, int]) -> None:
        vars(self).update(_link=link, _number=number)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._link.do("call", self, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._link.do("get", self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._link.do("set", self, name, value)

    def __getitem__(self, key: Any) -> Any:
        return self._link.do("item", self, key)

    def __len__(self) -> int:
        return self._link.do("length", self)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._link.do("list", self))

    def __contains__(self, item: Any) -> bool:
        return self._link.do("contains", self, item)

    def __bool__(self) -> bool:
        return self._link.do("truth", self)
