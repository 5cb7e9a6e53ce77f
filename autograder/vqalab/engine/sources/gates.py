"""An author's `Gate` as the engine's."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from vqalab.engine.model.declared import Gate
from vqalab.engine.model.gate import Assessment, GateSpec
from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.project import Project
from vqalab.engine.sources.checks_file import ChecksFile, fault_in
from vqalab.engine.worker.randomness import seeded
from vqalab.errors import UsageError

_MOST_NAMED = 2  # parts, in a verdict's first line


@dataclass(frozen=True)
class _Exam:
    inputs: Arrays
    key: Any


def gate_spec(gate: Gate, checks: ChecksFile) -> GateSpec:
    where = checks.place_of(gate)
    if not gate.at_least and not gate.at_most:
        raise UsageError(f"{where}: the gate {gate.name} cannot fail. Give it at_least or at_most.")
    if isinstance(gate.invariants, str) or set(gate.invariants) - {*gate.at_least, *gate.at_most}:
        raise UsageError(f"{where}: `invariants` must list measures of at_least or at_most.")
    trainer = checks.code_of(checks.name_of(gate.train, where))

    def assess(exam: _Exam, outputs: Arrays) -> Assessment:
        tensors = {name: torch.from_numpy(np.array(array)) for name, array in outputs.items()}
        try:
            with seeded(0):
                scored = gate.score(tensors.get("", tensors), exam.key)
            measures = {name: float(value) for name, value in scored.items()}
        except Exception as error:  # the predictions may have any shape
            return unscored("the model", error)
        for name in {*gate.at_least, *gate.at_most} - set(measures):
            raise UsageError(f"{where}: `score` gives no measure called '{name}'.")
        return _held_against(gate, measures)

    return GateSpec(parts_of(gate), exam_setter(gate, checks, _exam_from), assess, trainer)


def exam_setter(declared: Gate | Project, checks: ChecksFile, exam_from: Callable) -> Callable:
    """From a seed to the exam that is made of what the author's `data` gives for it."""

    def set_exam(seed: int) -> Any:
        try:
            with seeded(seed):
                return exam_from(declared.data(seed % 2**32))  # NumPy's generators take no more
        except Exception as error:
            line = int(checks.place_of(declared).rpartition(":")[2])
            raise fault_in(checks.file, error, line) from error

    return set_exam


def _exam_from(made: Any) -> _Exam:
    inputs, key = made
    return _Exam(as_arrays(inputs), key)


def as_arrays(tensors: Mapping[str, Any]) -> Arrays:
    return {name: torch.as_tensor(values).numpy(force=True) for name, values in tensors.items()}


def unscored(model: str, error: Exception) -> Assessment:
    cause = f"{type(error).__name__}: {error}"[:300]
    return Assessment(False, f"What {model} predicts cannot be scored.\n\n{cause}")


def parts_of(gate: Gate) -> tuple[str, ...]:
    return tuple(gate.parts.split() if isinstance(gate.parts, str) else gate.parts)


def _held_against(gate: Gate, measures: Mapping[str, float]) -> Assessment:
    demands = [(n, "at least", v, measures[n] >= v) for n, v in gate.at_least.items()]
    demands += [(n, "at most", v, measures[n] <= v) for n, v in gate.at_most.items()]
    lines = [
        f"  {name}: {measures[name]:.3f}, needs {bound} {limit:g}{'' if holds else '  ✗'}"
        for name, bound, limit, holds in demands
    ]
    has_passed = all(holds for *_, holds in demands)
    names = parts_of(gate)
    parts = " and ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} parts"
    verdict = "learns" if has_passed else "falls short"
    headline = f"A model with your {parts} {verdict}."
    finite = {name: round(value, 4) for name, value in measures.items() if math.isfinite(value)}
    is_certain = any(name in gate.invariants for name, *_, holds in demands if not holds)
    return Assessment(has_passed, "\n".join([headline, "", *lines]), finite, is_certain=is_certain)
