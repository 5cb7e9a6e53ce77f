"""An author's `Project` as the engine's: its exam, and the share that predictions earn."""

import functools
import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import torch

from vqalab.engine.model.gate import Assessment
from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.project import Project, ProjectExam, ProjectSpec
from vqalab.engine.sources.checks_file import ChecksFile
from vqalab.engine.sources.gates import as_arrays, exam_setter, unscored
from vqalab.engine.worker.randomness import seeded
from vqalab.errors import UsageError

_TRAINER = {"module": "vqalab.engine.worker.training.projects", "function": "train"}


def project_spec(project: Project, checks: ChecksFile) -> ProjectSpec:
    where = checks.place_of(project)
    for fault in _faults_of(project):
        raise UsageError(f"{where}: in the project {project.name}, {fault}.")
    set_exam = exam_setter(project, checks, _exam_from)
    assess = functools.partial(_assess, project, where)
    return ProjectSpec((), set_exam, assess, _TRAINER, project)


def _faults_of(project: Project) -> Iterator[str]:
    if not (callable(project.data) and callable(project.score)):
        yield "`data` and `score` must be functions"
    if not (isinstance(project.measure, str) and isinstance(project.off_limits, str)):
        yield "`measure` and `off_limits` must be strings"
    for limit in ("max_parameters", "cpu_seconds"):
        if not _is_number(getattr(project, limit)) or getattr(project, limit) <= 0:
            yield f"`{limit}` must be a number above 0"
    if not _is_number(project.noise) or project.noise < 0:
        yield "`noise` must be a number, and not below 0"
    tables = [project.at_least, project.at_most]
    if not all(isinstance(table, Mapping) for table in tables) or sum(map(bool, tables)) != 1:
        yield "give either `at_least` or `at_most`, as in at_least={0.7: 0.5, 0.9: 1}"
    if not all(_is_number(each) for table in tables for pair in table.items() for each in pair):
        yield "each threshold and each share must be a number"
    shares = [share for _, share in project.thresholds]
    if shares != sorted(set(shares)) or shares[0] <= 0 or shares[-1] != 1:
        yield "the shares must lie above 0, rise with each harder threshold, and end at 1"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _exam_from(made: Any) -> ProjectExam:
    is_triple = isinstance(made, tuple | list) and len(made) == 3
    if not is_triple or not all(isinstance(each, Mapping) for each in made[:2]):
        raise TypeError("`data` must give (training, test, key), the first two as dicts of tensors")
    training, test, key = as_arrays(made[0]), as_arrays(made[1]), made[2]
    lengths = {len(array) if array.ndim else 0 for array in test.values()}
    if len(lengths) != 1 or 0 in lengths:
        raise ValueError("the test inputs of `data` must each have one row for each example")
    return ProjectExam(training, test, key)


def _assess(project: Project, where: str, exam: ProjectExam, outputs: Arrays) -> Assessment:
    """Without measures, the predictions could not be scored."""
    predictions = outputs.get("predictions", np.zeros(0))
    if np.isnan(predictions).any():
        advice = "Did the loss diverge? Try a lower learning rate, or clip the gradients."
        return Assessment(False, f"Your model predicts NaN.\n\n{advice}")
    try:
        with seeded(0):
            scored = project.score(torch.tensor(predictions), exam.key)
        measures = {str(name): float(value) for name, value in scored.items()}
    except Exception as error:  # the predictions may have any shape
        return unscored("your model", error)
    if project.measure not in measures:
        raise UsageError(f"{where}: `score` gives no measure called '{project.measure}'.")
    if not math.isfinite(measures[project.measure]):
        return Assessment(False, f"Your model's {project.measure} is {measures[project.measure]}.")
    # The share follows from the figure that is shown, so that the two never seem to disagree.
    shown = {name: round(value, 4) for name, value in measures.items() if math.isfinite(value)}
    share = project.share_for(shown[project.measure])
    return Assessment(share == 1, "", shown, share)
