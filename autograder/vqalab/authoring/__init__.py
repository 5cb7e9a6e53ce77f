"""All that a course builds on. docs/adding-an-exercise.md shows it in use.

In `checks.py`:  exercise, between, mistake, promise, test, Gate, Project
In a lesson:     Lab, WorkMeter
"""

from collections.abc import Callable
from typing import Any

from vqalab.authoring.lab import Lab
from vqalab.authoring.validating import validate
from vqalab.engine.model.declared import Between as between
from vqalab.engine.model.declared import Gate, PlainTest, Promise, WrongAnswer
from vqalab.engine.model.declared import Rules as exercise
from vqalab.engine.model.project import Project
from vqalab.engine.worker.training.metering import WorkMeter

__all__ = [
    "Gate",
    "Lab",
    "Project",
    "WorkMeter",
    "between",
    "exercise",
    "mistake",
    "promise",
    "test",
    "validate",
]


def mistake(exercise: str, hint: str) -> Callable[[Callable], WrongAnswer]:
    """Marks a wrong answer. A student whose answer behaves like it gets the hint."""
    return lambda answer: WrongAnswer(exercise, hint, answer)


def promise(exercise: str, text: str) -> Callable[[Callable], Promise]:
    """Marks a function of `result`, and of any inputs by name, that is true of right answers."""
    return lambda holds: Promise(exercise, text, holds)


def test(exercise: str, hidden: bool = False) -> Callable[[Callable[[Any], object]], PlainTest]:
    """Marks a function that takes the answer and asserts. Its docstring says what it asks."""
    return lambda function: PlainTest(exercise, function, hidden)
