"""Running an author's solution on a recipe's inputs, and keeping only what it settles."""

import contextlib
import io
import math
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vqalab.engine.model import plain, spread
from vqalab.engine.model.declared import Between, WrongAnswer
from vqalab.engine.model.draw import Draw, Known, Recipe, disturbed
from vqalab.engine.model.exercise import Arrays
from vqalab.engine.sources.solutions import values
from vqalab.engine.sources.solutions.signature import Inputs, called_by_name
from vqalab.engine.sources.solutions.values import Unusable
from vqalab.engine.worker.calling import reporting
from vqalab.engine.worker.calling.invocation import Invocation, apply
from vqalab.engine.worker.seeding import seeded

# A right answer rounds otherwise. So the solution must stay this close to itself when its inputs
# move by a hair, or its dtype changes: a quarter of what an answer is allowed.
_STEADY = {"float64": 2.5e-6, "float32": 5e-5}
_HAIR = {"float64": 1e-9, "float32": 1e-6}
_STEEP = 0.01  # a gradient at which an input surely matters
_LARGE = 20  # a size at which no mistake is recorded: each has shown on a smaller case
_RANDOM_CALLS = 200  # of a solution that draws numbers, to see whether they reach its result
_BUILDS = 3  # of a module, to see which initial values are the same each time


@dataclass
class Form:
    """What the solution returns and changes, in all of its cases."""

    returns: int = 1
    changes: list[str] = field(default_factory=list)
    plain: list[bool] = field(default_factory=lambda: [True])
    never_none: list[bool] = field(default_factory=lambda: [False])
    buffers: list[str] = field(default_factory=list)  # those that a call changes
    precision: str = "float64"  # float32 for a solution that runs in nothing else


@dataclass
class Output:
    results: list[np.ndarray]
    items: list[dict[str, Any]]
    gradients: Arrays
    attached: list[str]  # buffers that have kept the call's graph


@contextlib.contextmanager
def quietly(seed: int) -> Iterator[None]:
    with seeded(seed), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with torch.enable_grad(), np.errstate(all="ignore"):
            yield


class Solution:
    def __init__(self, answer: Any, inputs: Inputs, mistakes: Sequence[WrongAnswer]) -> None:
        self.answer, self.inputs, self.mistakes = answer, inputs, mistakes
        self.rules, self.form = inputs.rules, Form()

    def drawn(self, recipe: Recipe) -> Draw:
        """The inputs alone. Raises whatever the author's code does."""
        dtype = "float32" if self.form.precision == "float32" else recipe.dtype
        with quietly(recipe.seed):
            draw = self.inputs.draw(recipe, dtype)
            draw.call |= {
                "returns": self.form.returns,
                "changes": self.form.changes,
                "plain": self.form.plain,
                "never None": self.form.never_none,
                "buffers": self.form.buffers,
                "initial": [],
                "differentiated": [],
            }
            if self.inputs.is_module:
                self._add_state(draw, dtype)
        return draw

    def built(self, draw: Draw) -> nn.Module:
        arrays = {name: plain.TensorValue(array) for name, array in draw.arrays.items()}
        known = plain.detached(draw.options | arrays, tensor=torch.from_numpy) | draw.call["sizes"]
        return apply(self.answer, draw.call["constructor"], known)

    def _add_state(self, draw: Draw, dtype: str) -> None:
        module, recipe = self.built(draw), draw.recipe
        setting = values.Setting(recipe.sizes, (), "ordinary", recipe.readable)
        buffers = dict(module.named_buffers())
        state = dict(module.named_parameters()) | {n: buffers[n] for n in self.form.buffers}
        for name, tensor in state.items():
            rule, shape = self.rules.inputs.get(f"self.{name}"), tuple(tensor.shape)
            if isinstance(rule, Between):
                array = values.in_range(rule, shape, False, setting)
            elif rule:
                array = np.array(called_by_name(rule, recipe.sizes))
            elif name in buffers:
                array = tensor.numpy(force=True).copy()
            else:
                # Scaled so that nothing saturates, by a power of 2 so that round numbers stay so.
                scale = 2.0 ** -round(math.log2(math.prod(shape[1:])) / 2)
                array = np.array(values.numbers(shape, recipe.readable) * scale)
            array = array.astype(dtype) if array.dtype.kind == "f" else array
            draw.put(f"self.{name}", " ".join(map(str, shape)), array)
        if self.form.buffers:
            self._warm_buffers(draw)

    def _warm_buffers(self, draw: Draw) -> None:
        """As a call in training has left them, on other inputs: no guess at what they may hold."""
        arrays = {
            name: np.array(3 * disturbed(array)) if _is_float_input(name, array) else array
            for name, array in draw.arrays.items()
        }
        with contextlib.suppress(Exception):  # such as a batch of one, which eval mode takes
            invocation = self.invocation(replace(draw, call=draw.call | {"training": True}), arrays)
            invocation.run()
            for name in (f"self.{name}" for name in self.form.buffers):
                array = invocation.now(name).numpy(force=True).copy()
                if name not in self.rules.inputs and np.isfinite(array).all():
                    draw.arrays[name] = np.array(array.round(2)) if draw.recipe.readable else array

    def _request(self, draw: Draw, sent: Arrays, **changes: Any) -> dict[str, Any]:
        return {
            "call": draw.call,
            "options": plain.encode(draw.options, sent),
            "device": draw.recipe.device,
            "strided": draw.recipe.regime == "strided",
            "gradients": any(name[0] == "∂" for name in sent),
            "forbidden": "",
            "repeats": 0,
            "sampled": draw.recipe.sampled,
        } | changes

    def _callee(self, answer: Any) -> Any:
        driver = self.rules.call
        return (lambda *args, **kwargs: driver(answer, *args, **kwargs)) if driver else answer

    def invocation(self, draw: Draw, arrays: Arrays) -> Invocation:
        sent = dict(arrays)
        return Invocation(self._callee(self.answer), self._request(draw, sent), sent)

    def run(
        self,
        draw: Draw,
        arrays: Arrays | None = None,
        cotangents: Sequence[np.ndarray] = (),
        answer: Any = None,
        seed: int = 0,
    ) -> Output:
        """As a worker calls an answer."""
        sent = (draw.arrays if arrays is None else arrays) | _named(cotangents)
        reply: dict[str, Any] = {}
        found: Arrays = {}
        with quietly(seed):
            callee = self._callee(answer or self.answer)
            reporting.call(callee, self._request(draw, sent), sent, reply, found)
        if reply["breach"] or reply["count"] != len(self.form.plain):
            raise Unusable("it does not return the same kind of result each time")
        results = []
        for index, item in enumerate(reply["items"]):
            if "plain" in item:
                results.append(plain.boxed(plain.decode(item["plain"], found)))
            elif str(index) in found:
                results.append(found[str(index)].copy())
            elif draw.recipe.device == "cpu":
                raise Unusable("a result is too large, or no number")
        gradients = {name[1:]: array for name, array in found.items() if name[0] == "∂"}
        return Output(results, reply["items"], gradients, reply.get("attached", []))

    def _spread(self, draw: Draw, cotangents: Sequence[np.ndarray], answer: Any) -> np.ndarray:
        sent, found = draw.arrays | _named(cotangents), dict[str, np.ndarray]()
        # Not a worker's seed: the two samples must be independent.
        with quietly(zlib.crc32(f"spread {draw.recipe.seed}".encode())):
            request = self._request(draw, sent, repeats=spread.SAMPLES)
            reporting.call(self._callee(answer), request, sent, {}, found)
        if "samples" not in found or not np.isfinite(found["samples"]).all():
            raise Unusable("its random results are not numbers of one shape")
        return spread.summarise(found["samples"])

    def solved(self, recipe: Recipe) -> Draw:
        """Raises where the solution does, and Unusable where it leaves the result open."""
        draw = self.drawn(recipe)
        first = self.run(draw)
        types = [self._type(item, draw) for item in first.items]
        if recipe.device != "cpu":
            if any(item.get("device") != recipe.device for item in first.items):
                raise Unusable("it leaves the device")
            draw.known = Known([], types, [""] * len(types))
            return draw
        if not all(map(_is_settled, first.results)):
            raise Unusable("it gives NaN or infinity")
        known = draw.known = Known(first.results, types, self._axes(draw, first))
        again = (self.run(draw, seed=seed).results for seed in (1, 2, 3))
        repeats = all(agree(first.results, each, 0) for each in again)
        known.is_random = not repeats or self._draws_random_numbers(draw)
        self._add_gradients(draw, known)
        if self.inputs.is_module and self.rules.initial_values:
            self._add_initial_values(draw, known)
        if recipe.sampled:
            known.spread = self._spread(draw, known.cotangents, self.answer)
        elif not known.is_random:
            self._keep_if_steady(draw, known)
        return draw

    def add_clues(self, draw: Draw) -> None:
        """Which inputs matter, and what each of the author's mistakes makes of a solved draw."""
        known, recipe = draw.known, draw.recipe
        if known is None or recipe.device != "cpu" or (known.is_random and not recipe.sampled):
            return
        if not recipe.sampled:
            known.sensitive = [name for name in draw.arrays if self._matters(draw, name)]
        if max(recipe.sizes.values(), default=0) >= _LARGE:
            return
        for mistake in self.mistakes:
            with contextlib.suppress(Exception):  # a wrong answer may raise
                known.variants[mistake.name] = (
                    self._spread(draw, known.cotangents, mistake.answer)
                    if recipe.sampled
                    else self.run(draw, answer=mistake.answer).results
                )

    def _draws_random_numbers(self, draw: Draw) -> bool:
        """A small result may repeat by chance, as when dropout drops nothing four times."""
        with quietly(0):
            invocation = self.invocation(draw, draw.arrays)
            before = torch.get_rng_state()
            first = plain.boxed(plain.detached(invocation.outputs(invocation.run())))
            if torch.equal(before, torch.get_rng_state()):
                return False
            for _ in range(_RANDOM_CALLS):
                invocation = self.invocation(draw, draw.arrays)
                again = plain.boxed(plain.detached(invocation.outputs(invocation.run())))
                if not agree([first], [again], 0):
                    return True
        return False

    def _type(self, item: dict[str, Any], draw: Draw) -> str:
        if item.get("type") != "Tensor":
            return "plain" if "plain" in item else "number"
        if not item["dtype"].startswith("float"):
            return item["dtype"]
        follows_inputs = draw.has_floats and self.form.precision == "float64"
        return item["dtype"] if follows_inputs and item["dtype"] == draw.recipe.dtype else "float"

    def _axes(self, draw: Draw, run: Output) -> list[str]:
        annotated = self.inputs.result_axes(draw.recipe.way, self.form.returns)
        annotated += [draw.axes.get(name, "").split() for name in self.form.changes]
        return [
            " ".join(axes if len(axes) == result.ndim else map(str, result.shape))
            for axes, result in zip(annotated, run.results, strict=True)
        ]

    def _add_gradients(self, draw: Draw, known: Known) -> None:
        changes_input = any(not name.startswith("self.") for name in self.form.changes)
        if not self.rules.gradients or changes_input or not draw.has_floats:
            return
        with quietly(draw.recipe.seed + 1):
            cotangents = [values.numbers(r.shape, draw.recipe.readable) for r in known.results]
        for index in range(self.form.returns, len(cotangents)):
            cotangents[index] = np.zeros_like(cotangents[index])  # buffers carry no gradient
        try:
            output = self.run(draw, cotangents=cotangents)
        except Exception:  # it leaves torch, or works in place
            return
        gradients, draw.call["may be attached"] = output.gradients, output.attached
        if gradients and all(np.isfinite(each).all() for each in gradients.values()):
            known.cotangents = cotangents
            known.gradients = {} if known.is_random else gradients
            draw.call["differentiated"] = list(gradients)

    def _add_initial_values(self, draw: Draw, known: Known) -> None:
        """Those that are the same at every build. Random ones are compared only if asked for."""
        draw.call["initial"] = [name for name in draw.arrays if name.startswith("self.")]
        builds = []
        for seed in range(_BUILDS):
            with quietly(seed):
                builds.append(self.invocation(draw, draw.arrays).initial)
        for name, array in builds[0].items():
            if all(np.array_equal(array, other[name]) for other in builds):
                known.initial[name] = array
        if draw.recipe.sampled != "initial values":
            draw.call["initial"] = list(known.initial)

    def _keep_if_steady(self, draw: Draw, known: Known) -> None:
        """Leave out what rounding decides: a tie, a kink, or a difference of large numbers."""
        dtype = draw.call["dtype"]
        has_exact_twin = dtype == "float32" and self.form.precision == "float64"
        # Round numbers tie by accident. Elsewhere a tie is the author's, and meant.
        may_jump = not (has_exact_twin or (draw.recipe.readable and draw.regime == "ordinary"))
        if may_jump and not known.gradients:
            return
        runs = [self._in_float64(draw, known)] if has_exact_twin else self._nudged(draw, known)
        if not may_jump and not all(agree(r.results, known.results, _STEADY[dtype]) for r in runs):
            raise Unusable("rounding decides its result")
        gradients = list(known.gradients.values())
        if not all(agree(list(r.gradients.values()), gradients, _STEADY[dtype]) for r in runs):
            known.gradients = {}

    def _in_float64(self, draw: Draw, known: Known) -> Output:
        exact = replace(draw, call=draw.call | {"dtype": "float64"})
        doubles = {name: array.astype(float) for name, array in _floats_of(draw).items()}
        return self.run(exact, draw.arrays | doubles, known.cotangents)

    def _nudged(self, draw: Draw, known: Known) -> list[Output]:
        """With its floats moved by a hair, one way and then the other."""
        floats, hair, chance = _floats_of(draw), _HAIR[draw.call["dtype"]], np.random.default_rng(0)
        hairs = {name: hair * chance.uniform(-1, 1, a.shape) for name, a in floats.items()}
        runs = []
        for sign in (1, -1):
            moved = {n: np.array(a + sign * hairs[n], dtype=a.dtype) for n, a in floats.items()}
            with contextlib.suppress(Exception):  # at the end of its range
                runs.append(self.run(draw, draw.arrays | moved, known.cotangents))
        return runs

    def _matters(self, draw: Draw, name: str) -> bool:
        assert draw.known
        if np.abs(draw.known.gradients.get(name, 0)).max(initial=0) > _STEEP:
            return True  # which spares a run for each of a large module's parameters
        try:
            moved = self.run(draw, draw.arrays | {name: disturbed(draw.arrays[name])})
        except Exception:
            return False
        return not agree(moved.results, draw.known.results, 1e-3)


def _named(cotangents: Sequence[np.ndarray]) -> Arrays:
    return {f"∂{index}": cotangent for index, cotangent in enumerate(cotangents)}


def _floats_of(draw: Draw) -> Arrays:
    return {name: array for name, array in draw.arrays.items() if array.dtype.kind == "f"}


def _is_float_input(name: str, array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and not name.startswith("self.")


def _is_settled(result: np.ndarray) -> bool:
    """−inf may be meant, as in a mask or a logarithm."""
    if plain.is_boxed(result):
        return plain.same(result[()], plain.detached(result[()]), 0)  # NaN is not
    return not (np.isnan(result) | np.isposinf(result)).any()


def agree(a: Sequence[np.ndarray], b: Sequence[np.ndarray], within: float) -> bool:
    def close(x: np.ndarray, y: np.ndarray) -> bool:
        if plain.is_boxed(x) or plain.is_boxed(y):
            return plain.same(x[()], y[()], within)
        scale = 1 + np.abs(y[np.isfinite(y)]).max(initial=0)
        return x.shape == y.shape and np.allclose(x, y, rtol=0, atol=within * scale)

    return len(a) == len(b) and all(map(close, a, b))


def is_number(value: Any) -> bool:
    numeric = isinstance(value, Tensor | np.ndarray | np.number | float | int)
    return numeric and not isinstance(value, bool)
