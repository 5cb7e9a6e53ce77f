"""What specifies an exercise, and how its loop reference is run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from vqalab.engine.model.draw import REGIMES, Draw, Recipe, Regime
from vqalab.engine.model.loops import Linear, Scalar, Tape, record

if TYPE_CHECKING:
    from vqalab.engine.model.properties import Property

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Mistake:
    """A known way to go wrong, described by how it behaves. Several may share a name."""

    name: str
    hint: str  # the first sentence says what is wrong; the rest points to the idea
    steps: Mapping[str, Any] = field(default_factory=dict)  # replaced in the loop reference
    before: Callable[[Arrays], Arrays] | None = None  # gives the inputs to replace
    after: Callable[..., Any] | None = None  # takes the inputs, then each result; gives new ones
    # For a mistake with no one outcome: do the inputs, the right results and the answer's fit it?
    fits: Callable[[Arrays, list[np.ndarray], list[np.ndarray]], bool] | None = None


def mistake(name: str, hint: str, **changes: Any) -> Mistake:
    """A Mistake whose other keywords are the steps of the reference to replace."""
    hooks = {hook: changes.pop(hook, None) for hook in ("before", "after", "fits")}
    return Mistake(name, hint, changes, **hooks)


@dataclass(frozen=True)
class Test:
    """A function that is given the answer, and raises if it is wrong."""

    name: str
    function: Callable[[Any], object]
    is_hidden: bool = False


@dataclass(frozen=True)
class Exercise:
    name: str
    axes: Mapping[str, str]  # the batch first; each with the noun for what it counts, if any
    inputs: Callable[[Draw], None]
    outputs: Mapping[str, str]  # each result's name and axes
    reference: Callable[..., Any]
    no_loops: str  # the axes with which Python-level work may not grow
    long: int = 40  # the size that each of those axes has in one public case
    # "floats" carry gradients; "tokens" keep dtype and device; a "metric" may be NumPy.
    returns: Literal["floats", "tokens", "metric", "dict"] = "floats"
    constructor: str = ""  # for a module: the axes whose sizes `__init__` takes
    regimes: tuple[str, ...] = ()  # the edge cases that the docstring names
    forbidden: str = ""  # a pattern for the names of torch functions that are off limits
    odd_axes: str = ""
    # True for sizes at which a filter is larger than its input, which is an edge case.
    overhangs: Callable[[dict[str, int]], bool] = lambda _: False
    properties: Sequence["Property"] = ()
    mistakes: Sequence[Mistake] = ()
    # Steps of the reference that give the same values and another valid gradient.
    also_valid: Mapping[str, Any] = field(default_factory=dict)
    tests: Sequence[Test] = ()

    @property
    def batch(self) -> str:
        return next(iter(self.axes), "")

    def regime(self, name: str) -> Regime:
        return REGIMES[name]

    def draw(self, recipe: Recipe) -> Draw:
        draw = Draw(recipe)
        self.inputs(draw)
        for name, array in draw.arrays.items():
            if array.dtype.kind == "f":
                draw.arrays[name] = array.astype(recipe.dtype) + 0  # + 0 turns -0.0 into 0.0
        return draw

    def evaluate(self, arrays: Arrays, **keywords: Any) -> list[np.ndarray]:
        """The reference's results. Keywords are the call's options, and steps to replace."""
        lists = {name: array.tolist() for name, array in arrays.items()}
        return [np.array(result) for result in self._run(lists, keywords)]

    def differentiate(
        self, arrays: Arrays, cotangents: Sequence[np.ndarray], **keywords: Any
    ) -> tuple[list[np.ndarray], Arrays, bool]:
        """The results, the gradients of Σ result · cotangent, and whether those are unique."""
        tape = Tape()
        leaves = {
            name: np.frompyfunc(lambda x: record(x, tape), 1, 1)(array)
            for name, array in arrays.items()
            if array.dtype.kind == "f"
        }
        lists = {name: array.tolist() for name, array in (arrays | leaves).items()}
        results = [np.array(result, dtype=object) for result in self._run(lists, keywords)]
        for result, cotangent in zip(results, cotangents, strict=True):
            for scalar, weight in zip(result.flat, cotangent.ravel().tolist(), strict=True):
                if isinstance(scalar, Scalar):
                    scalar.gradient += weight
        tape.backward()
        tape.clear()  # the tape and its scalars refer to each other
        gradients = {
            name: np.array([scalar.gradient for scalar in leaf.flat]).reshape(leaf.shape)
            for name, leaf in leaves.items()
        }
        return [result.astype(float) for result in results], gradients, tape.smooth

    def _run(self, lists: dict[str, Any], keywords: dict[str, Any]) -> Sequence[Any]:
        arguments, parameters = group_inputs(lists)
        if self.constructor:
            module = SimpleNamespace(**parameters)
            for name, weight in parameters.items():
                if (layer := name.removesuffix(".weight")) != name:
                    setattr(module, layer, Linear(weight, parameters.get(f"{layer}.bias")))
            arguments = {"self": module, **arguments}
        results = self.reference(**arguments, **keywords)
        return results if len(self.outputs) > 1 else [results]


def group_inputs(inputs: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split named inputs into a call's arguments, with lists put together, and parameters."""
    arguments: dict[str, Any] = {}
    parameters = {}
    for name, value in inputs.items():
        if name.startswith("self."):
            parameters[name.removeprefix("self.")] = value
        elif name.endswith("]"):
            arguments.setdefault(name.partition("[")[0], []).append(value)
        else:
            arguments[name] = value
    return arguments, parameters
