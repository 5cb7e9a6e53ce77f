"""One specification for each exercise: its inputs, loop reference, properties and known mistakes.

Nothing here imports torch. Every `LoopReference` that one of these modules defines is collected.
"""

import importlib
import pkgutil

from vqalab.engine.sources.loops.reference import LoopReference
from vqalab.engine.sources.loops.source import loop_exercise

REFERENCES: dict[str, LoopReference] = {
    reference.name: reference
    for module in pkgutil.iter_modules(__path__)
    for reference in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(reference, LoopReference)
}


EXERCISES = {name: loop_exercise(reference) for name, reference in REFERENCES.items()}
