"""A course's `checks.py`: what it declares, and cuts of it that hold no more than is needed."""

import ast
import functools
import linecache
import symtable
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from vqalab.engine.model.declared import Gate, PlainTest, Promise, Rules, WrongAnswer
from vqalab.engine.model.exercise import Exercise
from vqalab.engine.model.project import Project
from vqalab.errors import UsageError

Kind = TypeVar("Kind")
_DECLARATIONS = (Rules, WrongAnswer, Promise, PlainTest, Gate, Project, Exercise)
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


class ChecksFile:
    def __init__(self, file: Path, text: str) -> None:
        self.file, self.text = file, text
        try:
            self.statements = ast.parse(text).body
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

    @functools.cached_property
    def _bound(self) -> list[set[str]]:
        """The names that each statement binds."""
        return [_bound_by(statement) for statement in self.statements]

    def code_of(self, function: str) -> dict[str, str]:
        """For a worker: one function, and what it needs."""
        return {"function": function, "source": self.cut([], [function])}

    def name_of(self, function: Callable, where: str) -> str:
        """It must be defined in the file, or imported into it, to reach a worker."""
        name = getattr(function, "__name__", "")
        if not any(name in bound for bound in self._bound):
            raise UsageError(
                f"{where}: this needs a function with a `def` of its own, not a lambda."
            )
        return name

    def cut(self, statements: Collection[int], names: Iterable[str] = ()) -> str:
        """These statements and those that bind these names, with all that they need."""
        kept, wanted = set(statements), set(names)
        while True:
            wanted |= {name for index in kept for name in _read_by(self.statements[index])}
            binding = {index for index, bound in enumerate(self._bound) if bound & wanted}
            if binding <= kept:
                break
            kept |= binding
        lines = self.text.split("\n")
        pieces = []
        for statement in (self.statements[index] for index in sorted(kept)):
            first = min(
                each.lineno for each in [statement, *getattr(statement, "decorator_list", [])]
            )
            pieces.append("\n".join(lines[first - 1 : statement.end_lineno]) + "\n")
        return "\n\n".join(pieces)


def _bound_by(statement: ast.stmt) -> set[str]:
    """The names that it sets, or whose objects it changes, as `table[0] = 1` does."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Expr):
        owner = getattr(getattr(statement.value, "func", None), "value", None)
        return {owner.id} if isinstance(owner, ast.Name) and owner.id != "authoring" else set()
    names = set()
    for node in _outside_scopes(statement):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            names |= {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    return names


def _outside_scopes(node: ast.AST) -> Iterable[ast.AST]:
    yield node
    if not isinstance(node, ast.comprehension | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _outside_scopes(child)


def _read_by(statement: ast.stmt) -> set[str]:
    """Its global names. A test's argument may share the name of a solution, and is not that."""

    def globals_in(table: symtable.SymbolTable) -> set[str]:
        own = {
            each.get_name()
            for each in table.get_symbols()
            if each.is_global() and each.is_referenced()
        }
        return own.union(*map(globals_in, table.get_children()))

    return globals_in(symtable.symtable(ast.unparse(statement), "", "exec")) | {"*"}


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
