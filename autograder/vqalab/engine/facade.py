"""All that the staff's package may use of the engine.

Importing this module does not import torch. A name that needs it is loaded when it is asked for.
"""

import importlib
from typing import TYPE_CHECKING, Any

from vqalab.contents import (
    INDEX,
    RECORDED,
    RECORDED_CHECKS,
    declared_files,
    read_checks,
    settings_in,
    undeclared_files,
)
from vqalab.course import (
    DEFAULT_LIBRARIES,
    Assignment,
    Course,
    LatePolicy,
    Limits,
    did_you_mean,
    load_course,
)
from vqalab.grading.catalogue import OwnChecks, catalogue_of, own_checks
from vqalab.grading.cells import parse
from vqalab.grading.checks import TOLERANCE
from vqalab.grading.derived.checks_file import Declaration, fault_in, imported_modules
from vqalab.grading.derived.exercise import Derived
from vqalab.grading.derived.recording import record
from vqalab.grading.judge import Judge
from vqalab.grading.processes import Launcher
from vqalab.grading.source import SourceFile, Statement, is_notebook
from vqalab.grading.submission import (
    MAX_FILE_BYTES,
    MAX_FILES,
    Submission,
    assemble,
    is_ignored,
    read_submission,
)
from vqalab.grading.suite import (
    Case,
    Plan,
    Suite,
    derived_plan,
    properties_of,
    public_suite,
    recipes,
    sample,
    with_sizes,
)
from vqalab.results import Result, Verdict, looks_at, notes_on
from vqalab.specs.catalogue import installed_catalogue
from vqalab.specs.declared import Gate, PlainTest, Promise, Rules, WrongAnswer
from vqalab.specs.draw import Draw
from vqalab.specs.exercise import Exercise
from vqalab.specs.plain import encode, is_boxed
from vqalab.specs.project import Project

if TYPE_CHECKING:
    from vqalab.grading.calling import train_with
    from vqalab.grading.derived.planning import LONG, Planner
    from vqalab.grading.derived.solution import agree, quietly
    from vqalab.grading.live import LiveJudge
    from vqalab.grading.project.steps import predict

__all__ = [
    "DEFAULT_LIBRARIES",
    "INDEX",
    "LONG",
    "MAX_FILES",
    "MAX_FILE_BYTES",
    "RECORDED",
    "RECORDED_CHECKS",
    "TOLERANCE",
    "Assignment",
    "Case",
    "Course",
    "Declaration",
    "Derived",
    "Draw",
    "Exercise",
    "Gate",
    "Judge",
    "LatePolicy",
    "Launcher",
    "Limits",
    "LiveJudge",
    "OwnChecks",
    "PlainTest",
    "Plan",
    "Planner",
    "Project",
    "Promise",
    "Result",
    "Rules",
    "SourceFile",
    "Statement",
    "Submission",
    "Suite",
    "Verdict",
    "WrongAnswer",
    "agree",
    "assemble",
    "catalogue_of",
    "declared_files",
    "derived_plan",
    "did_you_mean",
    "encode",
    "fault_in",
    "imported_modules",
    "installed_catalogue",
    "is_boxed",
    "is_ignored",
    "is_notebook",
    "load_course",
    "looks_at",
    "notes_on",
    "own_checks",
    "parse",
    "predict",
    "properties_of",
    "public_suite",
    "quietly",
    "read_checks",
    "read_submission",
    "recipes",
    "record",
    "sample",
    "settings_in",
    "train_with",
    "undeclared_files",
    "with_sizes",
]

_NEEDING_TORCH = {
    "LONG": "vqalab.grading.derived.planning",
    "LiveJudge": "vqalab.grading.live",
    "Planner": "vqalab.grading.derived.planning",
    "agree": "vqalab.grading.derived.solution",
    "predict": "vqalab.grading.project.steps",
    "quietly": "vqalab.grading.derived.solution",
    "train_with": "vqalab.grading.calling",
}

if not TYPE_CHECKING:  # so that mypy still refuses a name that is not here

    def __getattr__(name: str) -> Any:
        if name not in _NEEDING_TORCH:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_NEEDING_TORCH[name]), name)
