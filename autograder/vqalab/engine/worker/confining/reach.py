"""What a student's code may import and read of what ships.

A worker holds no more than that, and on Linux it can read no more. These rules give the same
verdict on other systems and in a notebook, and say why.
"""

import builtins
import contextlib
import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vqalab.engine.reading.shipped import NOTEBOOK_MODULES, PACKAGE, Shipped, module_of

_RULE = "An answer may use what the lessons' scripts import, and nothing else of the kit."


class WithheldModule(ImportError):
    @classmethod
    def named(cls, module: str) -> "WithheldModule":
        return cls(f"You use {module}, which is off limits.\n\n{_RULE}")


class WithheldFile(PermissionError):
    """One of the kit's."""


@dataclass
class Reach:
    packages: set[str]  # of what ships, by their top-level names
    modules: set[str]  # those in them that are offered

    @classmethod
    def of(cls, shipped: Shipped, offered: Collection[str]) -> "Reach":
        modules = {module_of(path) for path in offered if path.endswith(".py")}
        # A folder without an `__init__.py` is a package too.
        folders = {module.partition(".")[0] for module in modules}
        return cls(shipped.packages, {PACKAGE, *NOTEBOOK_MODULES, *modules, *folders})

    def withholds(self, module: str) -> bool:
        return module.partition(".")[0] in self.packages and module not in self.modules

    def beside(self, own: Collection[str]) -> "Reach":
        """For a hand-in with modules of these names. They are the student's, whatever ships."""
        return Reach(self.packages - (set(own) - {PACKAGE}), self.modules)

    @contextlib.contextmanager
    def over_imports(self, is_students: Callable[[str], bool]) -> Iterator[None]:
        """While this lasts, it holds for each `import` in a file of the student's."""
        usual = builtins.__import__

        def importing(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            is_shipped = not level and name.partition(".")[0] in self.packages
            if not (is_shipped and is_students(sys._getframe(1).f_code.co_filename)):
                return usual(name, globals, locals, fromlist, level)
            self._require(name)
            module = usual(name, globals, locals, fromlist, level)
            for inner in sys.modules.keys() & {f"{name}.{each}" for each in fromlist or ()}:
                self._require(inner)
            return module

        builtins.__import__ = importing
        try:
            yield
        finally:
            builtins.__import__ = usual

    def _require(self, module: str) -> None:
        leads_on = any(each.startswith(f"{module}.") for each in self.modules)
        if self.withholds(module) and not leads_on:
            raise WithheldModule.named(module)


def close_folders(closed: Sequence[Path], but: Sequence[Path]) -> None:
    """For good, Python opens no file in these. The innermost folder that is named decides."""
    rules = [(folder, False) for folder in but] + [(folder, True) for folder in closed]
    prefixes = {_spelt(folder) + os.sep: is_closed for folder, is_closed in rules}
    innermost_first = sorted(prefixes, key=len, reverse=True)

    def audit(event: str, arguments: tuple) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = _spelt(arguments[0])
        if prefixes.get(next(filter(path.startswith, innermost_first), "")):
            name = Path(path).name
            raise WithheldFile(f"You read the kit's file {name}, which is off limits.\n\n{_RULE}")

    sys.addaudithook(audit)


def _spelt(path: Any) -> str:
    return os.path.normcase(os.path.realpath(os.fsdecode(path)))
