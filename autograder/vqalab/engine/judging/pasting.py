"""Finding the kit's own functions in a part that fails its checks, and yet passes a gate."""

import ast
import functools
from collections.abc import Iterator, Mapping

from vqalab.engine.reading.program import Program
from vqalab.files import PACKAGE_FOLDER

FEWEST_NODES = 25  # two people may well write the same shorter body


def of_wrong_parts(parts: Mapping[str, Program | None], folders: tuple[str, ...]) -> Iterator[str]:
    """A doubt for each that holds a function of these folders of `vqalab`."""
    for name, program in parts.items():
        texts = [s.text for file in program.files for s in file.statements] if program else []
        bodies = [body for text in texts for body in _bodies(text)]
        if pasted := next(filter(None, map(_shipped(folders).get, bodies)), None):
            yield f"The model learns with {name}, which earns 0 and holds the kit's {pasted}."


@functools.cache
def _shipped(folders: tuple[str, ...]) -> dict[str, str]:
    files = [file for folder in folders for file in (PACKAGE_FOLDER / folder).rglob("*.py")]
    texts = [file.read_text(encoding="utf-8") for file in files]
    return {body: name for text in texts for body, name in _bodies(text).items()}


def _bodies(text: str) -> dict[str, str]:
    """The name of each function, by its body without docstring, comments or layout."""
    try:
        nodes = ast.walk(ast.parse(text))
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
        return {body: each.name for each in functions if (body := _body_of(each))}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}


def _body_of(function: ast.FunctionDef) -> str:
    """Empty for one that is too short to tell, or that only sets an object up."""
    statements = function.body[1:] if ast.get_docstring(function) else function.body
    body = ast.Module(statements, [])
    is_telling = function.name != "__init__" and len(list(ast.walk(body))) >= FEWEST_NODES
    return ast.dump(body) if is_telling else ""
