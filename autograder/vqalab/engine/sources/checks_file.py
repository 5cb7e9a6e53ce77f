"""A course's `checks.py`: what it declares, and cuts of it that hold no more than is needed."""

import ast
import linecache
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from vqalab.engine.model.declared import Gate, PlainTest, Promise, Rules, WrongAnswer
from vqalab.engine.model.exercise import Code
from vqalab.engine.model.project import Project
from vqalab.engine.reading.slicing import Slicer
from vqalab.errors import UsageError

Kind = TypeVar("Kind")
_DECLARATIONS = (Rules, WrongAnswer, Promise, PlainTest, Gate, Project)
_CALLED_TO_DECLARE = ("exercise", "Gate", "Project")


@dataclass(frozen=True)
class Declaration:
    value: Any
    statement: int  # its place among the file's statements
    where: str

    @property
    def subject(self) -> str:
        """The exercise or gate that it is about."""
        return getattr(self.value, "exercise", None) or self.value.name


class ChecksFile(Slicer):
    def __init__(self, file: Path, text: str) -> None:
        self.file = file
        try:
            super().__init__(text)
        except SyntaxError as error:
            raise UsageError(f"{file}:{error.lineno}: {error.msg}.") from error
        self.declarations: list[Declaration] = []

    def run(self) -> None:
        """Statement by statement, so that a declaration needs no name, and no registry."""
        module = sys.modules["course_checks"] = ModuleType("course_checks")
        namespace, filename = vars(module), str(self.file)
        namespace["__file__"] = filename
        linecache.cache[filename] = (0, None, self.text.splitlines(keepends=True), filename)
        for index, statement in enumerate(self.statements):
            before = dict(namespace)
            try:
                if isinstance(statement, ast.Expr):
                    code = compile(ast.Expression(statement.value), filename, "eval")
                    made = [eval(code, namespace)]
                else:
                    exec(compile(ast.Module([statement], []), filename, "exec"), namespace)
                    made = [
                        each for name, each in namespace.items() if before.get(name) is not each
                    ]
            except Exception as error:
                raise fault_in(self.file, error, statement.lineno) from error
            where = f"{self.file}:{statement.lineno}"
            made = [item for each in made for item in (each if type(each) is list else [each])]
            known = [id(each.value) for each in self.declarations]
            for value in made:
                if isinstance(value, _DECLARATIONS) and id(value) not in known:
                    self.declarations.append(Declaration(value, index, where))
        self._refuse_lost_declarations()

    def _refuse_lost_declarations(self) -> None:
        for statement in self.statements:
            for node in ast.walk(statement) if isinstance(statement, ast.For | ast.If) else ():
                call = getattr(node, "value", None)
                if isinstance(call, ast.Call) and ast.unparse(call.func) in _CALLED_TO_DECLARE:
                    raise UsageError(
                        f"{self.file}:{call.lineno}: this would have no effect. "
                        "Write each declaration at the top level of the file."
                    )

    def about(self, name: str, kind: type[Kind]) -> list[Kind]:
        found = [each for each in self.declarations if each.subject == name]
        return [each.value for each in found if isinstance(each.value, kind)]

    def the_only(self, name: str, kind: type[Kind], noun: str) -> Kind:
        found = self.about(name, kind)
        if len(found) != 1:
            raise UsageError(f"{self.file} must declare the {noun} {name} once.")
        return found[0]

    def place_of(self, value: object) -> str:
        return next(each.where for each in self.declarations if each.value is value)

    def code_of(self, function: str) -> Code:
        """For a worker: one function, and what it needs."""
        return {"function": function, "source": self.cut([], [function])}

    def name_of(self, function: Callable, where: str) -> str:
        """It must be defined in the file, or imported into it, to reach a worker."""
        name = getattr(function, "__name__", "")
        if not self.binds(name):
            raise UsageError(
                f"{where}: this needs a function with a `def` of its own, not a lambda."
            )
        return name


def fault_in(file: Path, error: BaseException, line: int | None = None) -> UsageError:
    """An error in an author's file, at its line."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    line = lines[-1] if lines else getattr(error, "lineno", line)
    return UsageError(f"{file}:{line}: {traceback.format_exception_only(error)[-1].strip()}")


def imported_modules(text: str) -> Mapping[str, int]:
    """Each with the line of its import."""
    found: dict[str, int] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            found |= {alias.name: node.lineno for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            found[node.module] = node.lineno
    return found
