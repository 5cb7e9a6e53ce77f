"""A course's own code in a worker, which gets its text and no more of `checks.py` than it needs."""

import ast
import importlib
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from vqalab.engine.model.exercise import Code
from vqalab.engine.worker.calling.observing import COURSE_CODE, unobserved

_made: dict[str, dict] = {}


def course_function(code: Code, provided: Mapping[str, bytes]) -> Callable:
    if "module" in code:
        return getattr(importlib.import_module(code["module"]), code["function"])
    if (source := code["source"]) not in _made:
        with helpers_importable(provided):
            _made[source] = vars(module_from(source, "course_checks", COURSE_CODE))
    return _made[source][code["function"]]


def module_from(source: str | ast.Module, name: str, filename: str) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)  # dataclasses look a class's module up
    if isinstance(source, str):
        linecache.cache[filename] = (0, None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def helpers_importable(
    files: Mapping[str, bytes], filename: Callable[[str], str] = f"{COURSE_CODE}/{{}}".format
) -> Iterator[None]:
    """While this lasts, an import finds these modules, and none of a student's of the same name."""
    paths = {_module_name(path): path for path in files if path.endswith(".py")}
    packages = {name.rsplit(".", n)[0] for name in paths for n in range(1, name.count(".") + 1)}
    names = {*paths, *packages}

    class Finder:
        def find_spec(self, name: str, *_: object) -> object:
            if name not in names:
                return None
            return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

        def create_module(self, _: object) -> None:
            return None

        def exec_module(self, module: ModuleType) -> None:
            if path := paths.get(module.__name__):
                module.__file__ = filename(path)
                exec(compile(files[path], filename(path), "exec", dont_inherit=True), vars(module))

    finder, shadowed = Finder(), {name: sys.modules.pop(name) for name in names & set(sys.modules)}
    sys.meta_path.insert(0, finder)  # type: ignore[arg-type]
    try:
        yield
    finally:
        sys.meta_path.remove(finder)  # type: ignore[arg-type]
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(shadowed)


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def stand_in_for(name: str, code: Code, provided: Mapping[str, bytes]) -> Any:
    """A module's function makes one for the exercise of this name. A text has the oracle itself."""
    function = course_function(code, provided)
    return function(name) if "module" in code else unobserved(function)
