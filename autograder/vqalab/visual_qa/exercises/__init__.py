"""One specification for each exercise: its inputs, loop reference, properties and known mistakes.

Nothing here imports torch. Every `Exercise` that a module of this package defines is collected.
"""

import importlib
import pkgutil

from vqalab.engine.model.exercise import Exercise

EXERCISES: dict[str, Exercise] = {
    exercise.name: exercise
    for module in pkgutil.iter_modules(__path__)
    for exercise in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(exercise, Exercise)
}
