"""What a student's code may import and read of what ships.

A worker holds no more than that, and on Linux it can read no more. These rules give the same
verdict on other systems and in a notebook, and say why.
"""

import builtins
import contextlib
import errno
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vqalab.engine.reading.shipped import NOTEBOOK_MODULES, PACKAGE, Shipped, module_of
from vqalab.files import PACKAGE_FOLDER

_RULE = "An answer may use what the lessons' scripts import, and nothing else of the kit."


class WithheldModule(ImportError):
    @classmethod
    def named(cls, module: str) -> "WithheldModule":
        return cls(f"You use {module}, which is off limits.\n\n{_RULE}")


def complaint_about(error: BaseException) -> str | None:
    """If this error comes of reaching for what is withheld."""
    if isinstance(error, PermissionError) and isinstance(error.filename, str):
        file = Path(_spelt(error.filename))
        if file.is_relative_to(_spelt(PACKAGE_FOLDER)):
            return f"You read the kit's file {file.name}, which is off limits.\n\n{_RULE}"
    return str(error) if isinstance(error, WithheldModule) else None


@dataclass(frozen=True)
class Reach:
    """With no arguments, it withholds nothing."""

    packages: Set[str] = frozenset()  # of what ships, by their top-level names
    offered: Set[str] = frozenset()  # modules in them
    declared: Set[str] = frozenset()  # the modules that lie beside the lessons
    own: Set[str] = frozenset()  # top-level names under which the student has handed in code

    @classmethod
    def of(cls, shipped: Shipped, offered: Collection[str]) -> "Reach":
        always = {PACKAGE, *NOTEBOOK_MODULES}
        return cls(shipped.packages, always | _modules(offered), _modules(shipped.declared))

    def beside(self, own: Collection[str]) -> "Reach":
        return replace(self, own=set(own) - {PACKAGE})

    def withholds(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package not in self.packages or package in self.own:
            return False
        # A package is passed through on the way to what it offers.
        return not any(f"{each}.".startswith(f"{module}.") for each in self.offered)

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
            inner = [f"{name}.{each}" for each in fromlist or ()]
            self._refuse(filter(self.withholds, [name]))
            try:
                module = usual(name, globals, locals, fromlist, level)
            except ModuleNotFoundError:
                self._refuse(filter(self._is_left_out, [name]))
                raise
            self._refuse(filter(self._is_left_out, inner))
            self._refuse(filter(self.withholds, sys.modules.keys() & inner))
            return module

        builtins.__import__ = importing
        try:
            yield
        finally:
            builtins.__import__ = usual

    def _is_left_out(self, module: str) -> bool:
        """As the rest of a package is, of which a student has handed in one edited file."""
        return module in self.declared and module not in self.offered and module not in sys.modules

    def _refuse(self, modules: Iterable[str]) -> None:
        if found := sorted(modules):
            raise WithheldModule.named(found[-1])


def _modules(paths: Iterable[str]) -> set[str]:
    return {module_of(path) for path in paths if path.endswith(".py")}


def close_folders(closed: Sequence[Path], but: Sequence[Path]) -> None:
    """In place of Landlock, for what Python opens. The innermost folder that is named decides."""
    rules = [(folder, False) for folder in but] + [(folder, True) for folder in closed]
    prefixes = {_spelt(folder) + os.sep: is_closed for folder, is_closed in rules}
    innermost_first = sorted(prefixes, key=len, reverse=True)

    def audit(event: str, arguments: tuple) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = _spelt(arguments[0])
        if prefixes.get(next(filter(path.startswith, innermost_first), "")):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    sys.addaudithook(audit)


def _spelt(path: Any) -> str:
    return os.path.normcase(os.path.realpath(os.fsdecode(path)))
