"""A course's exercises and gates by name. One is loaded for each course, and passed down."""

import functools
import hashlib
import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vqalab.engine.model.exercise import Exercise
from vqalab.engine.model.gate import GateSpec

DEFAULT = "vqalab.visual_qa"  # the module whose CATALOGUE serves when course.toml names none


@dataclass(frozen=True, eq=False)
class Catalogue:
    exercises: Mapping[str, Exercise] = field(default_factory=dict)
    gates: Mapping[str, GateSpec] = field(default_factory=dict)
    # For an exercise or a gate, digests of the course's code that its verdict depends on.
    digests: Callable[[str], list[str]] = lambda _: []
    # A worker can import this module, and have the loop references of `installed` stand in.
    module: str = ""
    installed: frozenset[str] = frozenset()
    parts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of each gate
    # Its modules and packages within `vqalab`, which a kit holds only if its course needs them.
    content: tuple[str, ...] = ()
    # For an author's exercise, the code of the oracle that stands in for it, or None.
    stand_ins: Mapping[str, Any] = field(default_factory=dict)

    def has_stand_in(self, name: str) -> bool:
        if name in self.installed:
            return not self.exercises[name].constructor
        return bool(self.stand_ins.get(name))


@functools.cache
def installed_catalogue(module: str = DEFAULT) -> Catalogue:
    """Empty for no module, and for the default in the kit of another course, which lacks it."""
    if not module or (module == DEFAULT and not importlib.util.find_spec(module)):
        return Catalogue()
    return importlib.import_module(module).CATALOGUE


@functools.cache
def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
