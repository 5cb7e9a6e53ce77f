"""Cutting the installed course's modules of checks down to what some exercises need."""

import ast
import re
from collections.abc import Collection
from pathlib import Path

from vqalab.engine.facade import Exercise, installed_catalogue
from vqalab.files import PACKAGE_FOLDER
from vqalab_staff.archives import Files


def checks_file(exercise: Exercise) -> Path:
    """Of an installed exercise."""
    assert exercise.specified_in
    return exercise.specified_in


def checks_of(source: str, exercises: Collection[str]) -> str | None:
    """A module of checks, cut down to what these exercises need. None if it has none of them."""
    statements = ast.parse(source).body
    specified = [node for node in statements if _specified_by(node)]
    wanted = [node for node in specified if _specified_by(node) in exercises]
    if not wanted:
        return None
    return _without(source, _reached(specified, statements) - _reached(wanted, statements))


def keep_checks(package: Files, exercises: Collection[str], lessons: Files) -> Files:
    """The package without other exercises' references and mistakes, or what only they used."""
    kept, shared = dict(package), []
    installed = installed_catalogue().exercises.values()
    folders = tuple({f"{_in_a_kit(checks_file(each).parent)}/" for each in installed})
    for name in (n for n in package if n.startswith(folders) and n.endswith(".py")):
        source = package[name].decode()
        if not any(map(_specified_by, ast.parse(source).body)):
            shared.append(name)
        elif (needed := checks_of(source, exercises)) is None:
            del kept[name]
        else:
            kept[name] = needed.encode()
    for name in shared:
        source = package[name].decode()
        statements = ast.parse(source).body
        before, after = (
            _reached(_used_elsewhere(name, statements, files | lessons), statements)
            for files in (package, kept)
        )
        kept[name] = _without(source, before - after).encode()
    return kept


def _in_a_kit(path: Path) -> str:
    return path.resolve().relative_to(PACKAGE_FOLDER.parent).as_posix()


def _specified_by(node: ast.stmt) -> str | None:
    """The name in `X = LoopReference("name", ...)`."""
    call = getattr(node, "value", None)
    if isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] == "LoopReference":
        named = [keyword.value for keyword in call.keywords if keyword.arg == "name"]
        return getattr([*call.args, *named][0], "value", None)
    return None


def _binds(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Assign):  # by its targets: a comprehension's names are its own
        return {name for target in node.targets for name in _names(target, ast.Store)}
    if isinstance(node, ast.AnnAssign):
        return _names(node.target, ast.Store)
    return set()


def _names(node: ast.AST, use: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _reached(start: list[ast.stmt], statements: list[ast.stmt]) -> set[ast.stmt]:
    """These statements, those that run for their effect, and all that they need."""
    reached = [*start, *(node for node in statements if not _binds(node))]
    for node in reached:  # the list grows as it is read
        used = _names(node, ast.Load)
        reached += [other for other in statements if _binds(other) & used and other not in reached]
    return set(reached)


def _used_elsewhere(name: str, statements: list[ast.stmt], files: Files) -> list[ast.stmt]:
    others = (text for other, text in files.items() if other != name and other.endswith(".py"))
    words = {word.decode() for text in others for word in re.findall(rb"\w+", text)}
    return [node for node in statements if _binds(node) & words]


def _without(source: str, statements: Collection[ast.stmt]) -> str:
    """Each goes together with the comments, decorators and blank lines above it."""
    lines, unwanted = source.split("\n"), {(node.lineno, node.col_offset) for node in statements}
    kept, start = [], 0
    for node in ast.parse(source).body:
        if (node.lineno, node.col_offset) not in unwanted:
            kept += lines[start : node.end_lineno]
        start = node.end_lineno or start
    return "\n".join(kept + lines[start:])
