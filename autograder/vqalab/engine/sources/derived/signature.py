"""From a signature and an author's rules to the arguments of one call."""

import inspect
import itertools
import random
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vqalab.engine.model import plain
from vqalab.engine.model.declared import Between, Rules
from vqalab.engine.model.inputs import Call, Inputs, Passed
from vqalab.engine.model.recipe import Recipe
from vqalab.engine.sources.derived import values
from vqalab.engine.sources.derived.shapes import (
    LEADING_AXES,
    Shape,
    alternatives,
    choices_for,
    names_in,
    shape_in,
    shapes_within,
)
from vqalab.engine.sources.derived.values import Circumstances, Unusable
from vqalab.errors import did_you_mean

MOST_COMBINATIONS = 8  # beyond that, options are varied one at a time, and a few times together
MOST_CHOICES = 50
DRAWN = object()  # the choice of an input that is drawn afresh for each case
TRAINING, LEADING = "<training>", "<leading axes>"
_ALL_LEADING = max(LEADING_AXES, key=len)
_EMPTY = inspect.Parameter.empty


class Unspecified(Exception):
    """The signature and the rules do not say enough, or contradict each other."""


@dataclass
class Argument:
    parameter: inspect.Parameter
    annotation: Any  # without its `| None`
    shape: Shape | None
    choices: list[Any]
    rule: Any = None  # a range or a function, for the choice DRAWN


def called_by_name(function: Callable, known: Mapping[str, Any]) -> Any:
    names = inspect.signature(function).parameters
    return function(**{name: known[name] for name in names if name in known})


def _is_drawn(rule: Any) -> bool:
    return callable(rule) or isinstance(rule, Between)


def _needs(function: Callable) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in _named(parameters) if each.default is _EMPTY]


def _named(parameters: Any) -> list[inspect.Parameter]:
    return [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]


def _signature(function: Callable, skipped: int) -> tuple[list[inspect.Parameter], Any]:
    signature = inspect.signature(inspect.unwrap(function), eval_str=True)
    return _named(list(signature.parameters.values())[skipped:]), signature.return_annotation


class Signature:
    def __init__(self, solution: Any, rules: Rules, has_modes: bool) -> None:
        self.rules = rules
        self.is_module = False
        self.constructor: list[inspect.Parameter] | None = None
        if rules.call:
            self.arguments, self.returned = _signature(rules.call, 1)
        elif inspect.isclass(solution):
            self.is_module = issubclass(solution, nn.Module)
            forward = getattr(solution, "forward", None)
            method = forward if self.is_module else vars(solution).get("__call__")
            if method in (None, nn.Module.forward):
                raise Unspecified("it has no `forward`. Say with `call=` how it is used")
            self.constructor = _signature(solution.__init__, 1)[0]
            self.arguments, self.returned = _signature(method, 1)
        else:
            self.arguments, self.returned = _signature(solution, 0)
        parameters = {each.name: each for each in [*(self.constructor or []), *self.arguments]}
        self.axes = self._axes(parameters)
        self.inputs = {n: self._input(p) for n, p in parameters.items() if n not in self.axes}
        for name, each in self.inputs.items():
            if each.choices[0] is DRAWN and not each.shape and each.rule is None:
                self.axes.append(f"len({name})")
        self.allowed = {
            axis: list(rules.inputs[axis]) for axis in self.axes if axis in rules.inputs
        }
        for name in [*rules.inputs, *(name for edge in rules.edges.values() for name in edge)]:
            if name not in (*self.inputs, *self.axes) and not name.startswith("self."):
                known = did_you_mean(name, [*self.inputs, *self.axes])
                raise Unspecified(f"it has no input or axis '{name}'{known}")
        self.ways = self._ways(has_modes)

    def _axes(self, parameters: Mapping[str, inspect.Parameter]) -> list[str]:
        """Names in shapes, and those that a rule asks for. An option used in a sum is none."""
        ordered = [*self.arguments, *(self.constructor or [])]
        shapes = [shape for each in ordered for shape in shapes_within(each.annotation, each.name)]
        self.is_variadic = any("..." in shape.axes for shape in shapes)
        names = list(_ALL_LEADING) if self.is_variadic else []
        for axis in (axis for shape in shapes for axis in shape.axes):
            names += [name for name in names_in(axis) if name == axis or name not in parameters]
        returned = [axis for shape in shapes_within(self.returned, "") for axis in shape.axes]
        names += [axis for axis in returned if axis in parameters]
        looped = [parameters[name] for name in self.rules.no_loops.split() if name in parameters]
        names += [each.name for each in looped if each.annotation is int]
        in_edges = [rule for edge in self.rules.edges.values() for rule in edge.values()]
        for rule in [*self.rules.inputs.values(), *in_edges]:
            if callable(rule):
                names += [name for name in _needs(rule) if name not in parameters]
            elif isinstance(rule, Between):
                ends = [end for end in (rule.low, rule.high) if isinstance(end, str)]
                names += [n for end in ends for n in names_in(end) if n not in parameters]
        # The function that draws an input also decides the sizes that its shape leaves unnamed.
        drawn = [each for each in ordered if callable(self.rules.inputs.get(each.name))]
        shapes = [shape for each in drawn for shape in shapes_within(each.annotation, each.name)]
        free = {axis for shape in shapes for axis in shape.unnamed}
        return [name for name in dict.fromkeys(names) if name not in free]

    def _input(self, parameter: inspect.Parameter) -> Argument:
        name, members = parameter.name, alternatives(parameter.annotation)
        annotation = next(each for each in members if each is not type(None))
        found = Argument(parameter, annotation, shape_in(annotation, name), [DRAWN])
        optional = [None] if type(None) in members or parameter.default is None else []
        if name in self.rules.inputs:
            rule = self.rules.inputs[name]
            if _is_drawn(rule):
                found.rule, found.choices = rule, [DRAWN, *optional]
            else:
                found.choices = list(rule) if isinstance(rule, list | range) else [rule]
            if not 0 < len(found.choices) <= MOST_CHOICES:
                raise Unspecified(f"{name} needs from 1 to {MOST_CHOICES} choices, or a function")
        elif found.shape:
            found.choices += optional
        elif (choices := choices_for(annotation, parameter.default)) is not None:
            found.choices = choices + [each for each in optional if each not in choices]
        elif values.can_draw(annotation) and not (optional and annotation is str):
            found.choices += optional
        elif parameter.default is None:
            found.choices = [None]
        else:
            raise Unspecified(
                f'nothing says what {name} may be. Give it a type such as Float[Tensor, "N d"] '
                f'or list[str], or write exercise("{self.rules.name}", inputs={{"{name}": ...}}) '
                "in checks.py"
            )
        return found

    def _ways(self, has_modes: bool) -> list[dict[str, Any]]:
        """Combinations of options. Each choice is in one at least. The first has the defaults."""
        choices = {name: each.choices for name, each in self.inputs.items()}
        choices[TRAINING] = [True, False] if has_modes else [True]
        choices[LEADING] = list(LEADING_AXES) if self.is_variadic else [()]
        counts = [len(each) for each in choices.values()]
        if np.prod(counts, dtype=float) <= MOST_COMBINATIONS:
            picks = list(itertools.product(*map(range, counts)))
        else:
            first, chance = (0,) * len(counts), random.Random(0)
            picks = [first]
            for place, count in enumerate(counts):
                picks += [(*first[:place], n, *first[place + 1 :]) for n in range(1, count)]
            picks.append(tuple(min(1, count - 1) for count in counts))
            picks += [tuple(chance.randrange(count) for count in counts) for _ in range(4)]
        return [
            {name: each[index] for (name, each), index in zip(choices.items(), pick, strict=True)}
            for pick in dict.fromkeys(picks)
        ]

    def draw(self, recipe: Recipe, dtype: str) -> Inputs:
        """The arguments, without a module's parameters. The global generators must be seeded."""
        way, edge = self.ways[recipe.way], self.rules.edges.get(recipe.regime, {})
        if any(recipe.sizes[axis] not in sizes for axis, sizes in self.allowed.items()):
            raise Unusable("a size is not among those allowed")
        known: dict[str, Any] = dict(recipe.sizes)
        given = Circumstances(known, way[LEADING], recipe.regime, recipe.readable)
        rules = {n: each.rule for n, each in self.inputs.items() if way[n] is DRAWN}
        fixed = {name: way[name] for name in self.inputs if name not in rules}
        for name, rule in edge.items():
            rules.pop(name, None)
            fixed.pop(name, None)
            if _is_drawn(rule):
                rules[name] = rule
            else:
                fixed[name] = rule
        known |= plain.detached(fixed, tensor=torch.from_numpy)
        # A function may ask for any input that has none, and for those before it.
        for name in sorted(rules, key=lambda name: callable(rules[name])):
            known[name] = self._drawn(name, rules[name], given)
        if self.rules.where and not called_by_name(self.rules.where, known):
            raise Unusable("`where` is false")

        arrays, axes, options = {}, {}, {}
        for name, each in self.inputs.items():
            value = _cast(plain.detached(known[name]), dtype)
            if each.shape and isinstance(value, list):
                value = plain.TensorValue(_cast(np.array(value, _dtype_of(each.shape)), dtype))
            array = value.array if isinstance(value, plain.TensorValue) else value
            if isinstance(array, np.ndarray):
                arrays[name], axes[name] = (
                    array,
                    " ".join(self._axes_of(name, array.shape, given)),
                )
            else:
                options[name] = value
        return Inputs(recipe, self._call(recipe, way, known, dtype), arrays, axes, options)

    def _axes_of(self, name: str, sizes: tuple[int, ...], given: Circumstances) -> list[str]:
        """As its annotation names them, and else as numbers."""
        shape = self.inputs[name].shape
        if shape is None:
            return list(map(str, sizes))
        axes = shape.expanded(given.leading)
        for index, size in enumerate(sizes[: len(axes)]):
            if axes[index] in shape.unnamed and axes[index] not in self.axes:
                axes[index] = str(size)
        if sizes != given.sizes(replace(shape, axes=tuple(axes))):
            raise Unusable(f"{name} has shape {sizes}, unlike its annotation")
        return axes

    def _drawn(self, name: str, rule: Any, given: Circumstances) -> Any:
        each = self.inputs[name]
        if callable(rule):
            return called_by_name(rule, given.known)
        if each.shape:
            array = values.array_of(each.shape, given, rule)
            return array if each.shape.is_numpy else torch.from_numpy(array)
        if rule:
            has_whole_default = type(each.parameter.default) is int and each.annotation is not float
            is_whole = each.annotation is int or has_whole_default
            return values.in_range(rule, (), is_whole, given).item()
        return values.plain_value(each.annotation, given.known[f"len({name})"], given, name)

    def _call(self, recipe: Recipe, way: dict, known: dict, dtype: str) -> Call:
        parameters = [*(self.constructor or []), *self.arguments]
        idle = set(_ALL_LEADING) - set(way[LEADING]) if self.is_variadic else set()
        return Call(
            _passed(self.arguments, known),
            dtype,
            sizes={p.name: recipe.sizes[p.name] for p in parameters if p.name in recipe.sizes},
            numpy=[name for name in self.inputs if isinstance(known[name], np.ndarray)],
            constructor=None if self.constructor is None else _passed(self.constructor, known),
            is_module=self.is_module,
            training=way[TRAINING],
            has_modes=not all(each[TRAINING] for each in self.ways),
            idle_axes=sorted(idle | {axis for axis in self.axes if axis.startswith("len(")}),
        )

    def result_axes(self, way: int, count: int) -> list[list[str]]:
        """Of each thing returned, as far as the annotation says."""
        annotations = typing.get_args(self.returned) if count > 1 else [self.returned]
        shapes = [shape_in(each, "result") for each in annotations] + [None] * count
        return [each.expanded(self.ways[way][LEADING]) if each else [] for each in shapes[:count]]

    def sizes_in(self, edge: str) -> dict[str, int]:
        """Those that an edge case fixes, by name or by the tensors that it spells out."""
        sizes = {}
        for name, value in self.rules.edges.get(edge, {}).items():
            if name in self.axes:
                sizes[name] = value
                continue
            shape = self.inputs[name].shape
            if shape and isinstance(value, Tensor | np.ndarray | list):
                axes = shape.expanded(LEADING_AXES[0])
                sizes |= dict(zip(axes, np.shape(value), strict=False))
        return {axis: size for axis, size in sizes.items() if axis in self.axes}


def _dtype_of(shape: Shape) -> str:
    return {"float": "float64", "int": shape.dtype, "bool": "bool"}[shape.kind]


def _cast(value: Any, dtype: str) -> Any:
    """With all the floats of its tensors and arrays in this dtype."""
    arrays: dict[str, np.ndarray] = {}
    tree = plain.encode(value, arrays)
    cast = {name: a.astype(dtype) if a.dtype.kind == "f" else a for name, a in arrays.items()}
    return plain.decode(tree, cast)


def _passed(parameters: list[inspect.Parameter], known: Mapping[str, Any]) -> Passed:
    """By position, and by keyword. An option at its default is left out, so that is tested."""
    positional, keywords, has_gap = [], [], False
    for each in parameters:
        value = known[each.name]
        if type(value) is type(each.default) and plain.same(value, each.default, 0):
            has_gap = True
        elif has_gap or each.kind is each.KEYWORD_ONLY:
            keywords.append(each.name)
        else:
            positional.append(each.name)
    return [positional, keywords]
