"""An answer as the checks see it: something to call, wherever it lives, that gives Outcomes."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from vqalab.engine.judging.launcher import Worker, WorkerLost
from vqalab.engine.model import plain, spread
from vqalab.engine.model.exercise import Arrays, Exercise
from vqalab.engine.sources.suite import Case
from vqalab.engine.worker import wire
from vqalab.engine.worker.wire import Message

Frame = tuple[str, int, str]  # file, line, code


class Session(Protocol):
    """A Worker, or a Runner in this process."""

    def handle(self, request: dict[str, Any], arrays: Arrays) -> Message: ...


@dataclass(frozen=True)
class Event:
    """An exception, the end of a worker, or a breach of the rules."""

    kind: str
    type: str
    text: str
    frames: list[Frame]


@dataclass(frozen=True)
class Returned:
    """One returned thing. Only numbers have a shape, and values."""

    type: str
    dtype: str
    device: str
    shape: tuple[int, ...] | None
    values: np.ndarray | None


@dataclass
class Response:
    error: Event | None = None
    breach: Event | None = None
    form: str = ""  # "one", "tuple", "list" or "dict"; empty if the answer did not return
    count: int = 0
    keys: list[str] = field(default_factory=list)
    items: list[Returned] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    arrays: Arrays = field(default_factory=dict)
    work: int = 0
    busiest: list[Frame] = field(default_factory=list)
    printed: str = ""
    mishaps: list[Event] = field(default_factory=list)  # of a load; each frame is a statement
    attached: list[str] = field(default_factory=list)  # buffers that have kept the call's graph

    @property
    def is_lost(self) -> bool:
        """Whether the worker has ended. No exception was seen then, so the error has no type."""
        return self.error is not None and not self.error.type

    def results(self, exercise: Exercise) -> list[Returned] | None:
        """The items in the order of the exercise's outputs; None if they do not match up."""
        if exercise.returns == "dict":
            by_key = dict(zip(self.keys, self.items, strict=False))
            same_keys = self.form == "dict" and set(by_key) == set(exercise.outputs)
            return [by_key[key] for key in exercise.outputs] if same_keys else None
        forms = ("one",) if len(exercise.outputs) == 1 else ("tuple", "list")
        fits = self.form in forms and self.count == len(self.items) == len(exercise.outputs)
        return self.items if fits else None

    def values(self, exercise: Exercise) -> list[np.ndarray] | None:
        found = [item.values for item in self.results(exercise) or [] if item.values is not None]
        return found if len(found) == len(exercise.outputs) else None


def ask(session: Session, request: dict[str, Any], arrays: Arrays) -> Response:
    try:
        answer = session.handle(request, arrays)
    except WorkerLost as lost:
        answer = {"error": lost.error}, {}
    return _response((request, arrays), answer)


def _response(question: Message, answer: Message) -> Response:
    """A student's code can write the reply, so each field is forced into its type."""
    (request, arrays), (reply, results) = question, answer
    call = request.get("call", {})
    passed = [*call.get("arguments", ()), *(call.get("constructor") or ())]
    given = list(dict.fromkeys([*arrays, *(name for names in passed for name in names)]))
    try:
        return Response(
            error=_event(reply.get("error")),
            breach=_event(reply.get("breach")),
            form=_text(reply.get("form", "")),
            count=int(reply.get("count", 0)),
            keys=[_text(key) for key in reply.get("keys", [])[:20]],
            items=[
                _item(about, results.get(str(index)), results)
                for index, about in enumerate(reply.get("items", [])[:20])
            ],
            changed=[name for name in given if name in reply.get("changed", [])],
            attached=[name for name in arrays if name in reply.get("attached", [])],
            arrays=results,
            work=int(reply.get("work", 0)),
            busiest=_frames(reply.get("busiest", [])),
            printed=_text(reply.get("printed", "")),
            mishaps=[e for e in map(_event, reply.get("mishaps", [])[:100]) if e and e.frames],
        )
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return Response(error=Event("died", "", "it wrote to the grader's pipe", []))


def _text(value: Any) -> str:
    return str(value)[:1000].encode(errors="replace").decode()


def _frames(frames: Any) -> list[Frame]:
    return [(_text(file), int(line) % 10**7, _text(code)) for file, line, code in frames[-4:]]


def _event(about: Any) -> Event | None:
    if about is None:
        return None
    texts = [_text(about.get(key, "")) for key in ("kind", "type", "text")]
    return Event(texts[0], texts[1], texts[2], _frames(about["frames"]))


def _item(about: Any, values: np.ndarray | None, arrays: Arrays) -> Returned:
    if "plain" in about:
        return Returned("plain", "", "cpu", (), plain.boxed(plain.decode(about["plain"], arrays)))
    shape = tuple(int(size) for size in about["shape"][:20]) if "shape" in about else None
    if values is not None:
        shape, values = values.shape, values.astype(float, copy=False)
    texts = [_text(about.get(key, "")) for key in ("type", "dtype", "device")]
    return Returned(texts[0], texts[1], texts[2], shape, values)


class Candidate:
    def __init__(self, session: Session, exercise: Exercise, seconds: float) -> None:
        self.session, self.exercise, self.seconds = session, exercise, seconds
        self.is_spent = False  # after a crash or a time-out, nothing more is asked of it
        self.is_provisional = isinstance(session, Worker) and session.is_provisional
        self._seen: dict[Case, Response] = {}

    @cached_property
    def _references(self) -> str:
        """The folder of the loop references, which an answer may not call."""
        return str(Path(self.exercise.inputs.__code__.co_filename).parent)

    def outcome(self, case: Case) -> Response:
        if case not in self._seen:
            self._seen[case] = self.call(case)
        return self._seen[case]

    def work(self, case: Case, options: dict[str, Any]) -> Response:
        """A counted case, called with these options in place of its own."""
        if case.draw.call or options == case.draw.options:  # the first has cases for each way
            return self.outcome(case)
        twin = case.but()
        twin.draw.options = options
        return self.call(twin)

    def samples(self, case: Case) -> np.ndarray:
        """A row of numbers for each of many calls; empty if the answer does not give as many."""
        batches = [
            self.call(case, repeats=spread.SAMPLES_AT_ONCE).arrays.get("samples", np.zeros(0))
            for _ in range(spread.SAMPLES // spread.SAMPLES_AT_ONCE)
        ]
        is_regular = len({batch.shape for batch in batches}) == 1 and batches[0].ndim == 2
        return np.concatenate(batches).astype(float) if is_regular else np.zeros(0)

    def call(
        self, case: Case, arrays: Arrays | None = None, prints: bool = False, repeats: int = 0
    ) -> Response:
        """Run a case afresh. With other `arrays` in place of its own, there are no gradients."""
        if self.is_spent or not case.draw.is_usable:
            return Response(error=Event("spent", "", "", []))
        request, sent = self._message(case, arrays, prints, repeats)
        return self._noted(ask(self.session, request, sent))

    def call_ahead(self, cases: list[Case]) -> None:
        """Have many outcomes made at once, which is quicker than taking turns with the worker.

        A worker that ends in a bundle cannot say at which call, so only a provisional one gets any.
        """
        if not self.is_provisional:
            return
        wanted = [case for case in cases if case.draw.is_usable and case not in self._seen]
        if self.is_spent or not wanted:
            return
        questions = [self._message(case) for case in wanted]
        request, arrays = wire.bundle(questions)
        request |= {"do": "bundle", "seconds": self.seconds}
        try:
            answers = wire.unbundle(self.session.handle(request, arrays))
        except (WorkerLost, ValueError):
            self.is_spent = True
            return
        for case, question, answer in zip(wanted, questions, answers, strict=False):
            self._seen[case] = self._noted(_response(question, answer))

    def _noted(self, outcome: Response) -> Response:
        if outcome.error and outcome.error.kind not in ("raised", "unfit"):
            self.is_spent = True
        return outcome

    def _message(
        self, case: Case, arrays: Arrays | None = None, prints: bool = False, repeats: int = 0
    ) -> Message:
        exercise, recipe = self.exercise, case.recipe
        cotangents = case.cotangents if arrays is None else []
        request: dict[str, Any] = {
            "do": "call",
            "name": exercise.name,
            "seconds": self.seconds,
            "sizes": recipe.shape(exercise.constructor),
            "options": case.draw.options,
            "device": recipe.device,
            "strided": recipe.regime == "strided",
            "gradients": bool(cotangents),
            "forbidden": exercise.forbidden,
            "count": case.counted and arrays is None,
            "prints": prints,
        }
        weights = {f"∂{index}": cotangent for index, cotangent in enumerate(cotangents)}
        sent = (arrays or case.draw.arrays) | weights
        if case.draw.call:
            request["options"] = plain.encode(case.draw.options, sent)
            request |= {"call": case.draw.call, "repeats": repeats, "sampled": recipe.sampled}
        else:
            request["references"] = self._references
        return request, sent
