"""Cutting the installed course's modules of checks down to what some exercises need."""

import ast
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from vqalab.engine.facade import Exercise, Slicer, installed_catalogue
from vqalab.files import PACKAGE_FOLDER
from vqalab_staff.archives import Files


def checks_file(exercise: Exercise) -> Path:
    """Of an installed exercise."""
    assert exercise.specified_in
    return exercise.specified_in


def checks_of(source: str, exercises: Collection[str]) -> str | None:
    """A module of checks, cut down to what these exercises need. None if it has none of them."""
    module = Slicer(source)
    specified = {
        i: name for i, node in enumerate(module.statements) if (name := _specified_by(node))
    }
    wanted = [index for index, name in specified.items() if name in exercises]
    if not wanted:
        return None
    return module.without(_needed(module, specified) - _needed(module, wanted))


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
        module = Slicer(package[name].decode())
        before, after = (
            _needed(module, (), _words_beside(name, files | lessons)) for files in (package, kept)
        )
        kept[name] = module.without(before - after).encode()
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


def _needed(module: Slicer, statements: Iterable[int], names: Iterable[str] = ()) -> set[int]:
    """Imports, and statements that run for their effect, always are."""
    definitions = ast.FunctionDef | ast.ClassDef | ast.Assign | ast.AnnAssign
    always = [i for i, node in enumerate(module.statements) if not isinstance(node, definitions)]
    return module.needed_by([*always, *statements], names)


def _words_beside(name: str, files: Files) -> set[str]:
    others = (text for other, text in files.items() if other != name and other.endswith(".py"))
    return {word.decode() for text in others for word in re.findall(rb"\w+", text)}
