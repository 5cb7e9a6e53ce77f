"""A `.py` file or a notebook, cut into top-level statements. Nothing here runs a student's code."""

import ast
import bisect
import functools
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from vqalab.engine.reading.cells import cell_as_python, has_magics, parse, parses
from vqalab.engine.reading.encodings import decode_script
from vqalab.engine.reading.statements import Effort, Statement, describe, describe_import
from vqalab.notebooks import NotANotebook, saved_cells

MAX_CODE_CHARACTERS = 1_000_000
MAX_SYNTAX_ERRORS = 200
_REMEMBERED_CELLS, _LONGEST_REMEMBERED = 512, 5000  # the second in characters

# Browsers and editors add an ending of their own to a file that they take for text.
SCRIPT_ENDINGS = (".py", ".py.txt")
NOTEBOOK_ENDINGS = (".ipynb", ".ipynb.json", ".ipynb.txt")

_STARTS_STATEMENT = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
_DEFINITION = re.compile(r"^(?:def|class)\s+(\w+)", re.MULTILINE)
_CODE_IN_PROSE = re.compile(r"^(def|class|import|from) ", re.MULTILINE)
_RAISES = re.compile(r"raise\b")
_UNFINISHED = re.compile("never closed|unterminated triple|EOF")
_SAVED_PASS = re.compile(r"(\w+): passed\b")

Made = TypeVar("Made")


class Unreadable(Exception):
    """The message completes "FILE could not be read: "."""


@dataclass(frozen=True)
class History:
    """What a notebook records of its use. Cells are counted from 1."""

    turns: dict[int, int] = field(default_factory=dict)  # the execution count of those that ran
    passes: dict[str, int] = field(default_factory=dict)  # the cell whose output says "passed"
    prose: frozenset[int] = frozenset()  # markdown and raw cells that hold code


@dataclass(frozen=True)
class SourceFile:
    path: str
    statements: list[Statement]
    cells: list[tuple[int, int]] = field(default_factory=list)  # first line, and cell number
    text: str = ""  # a script as it is; of a notebook, the Python of its cells
    history: History = field(default_factory=History)

    def locate(self, line: int) -> tuple[int | None, int]:
        """The cell, if this is a notebook, and the line as the student's editor counts it."""
        if not self.cells:
            return None, line
        start, cell = self.cells[max(bisect.bisect(self.cells, (line + 1, 0)) - 1, 0)]
        return cell, line - start + 1

    def is_copy_of_any(self, files: Mapping[str, bytes]) -> bool:
        """Whether it is one of these scripts, under any name and with any line endings."""
        scripts = [content for path, content in files.items() if path.endswith(".py")]
        if not scripts or is_notebook(self.path):
            return False
        words = self.text.split()
        return any(words == decode_script(script).split() for script in scripts)

    def place(self, line: int) -> str:
        cell, line = self.locate(line)
        return f"{self.path}, cell {cell}" if cell else f"{self.path}:{line}"


def is_notebook(path: str) -> bool:
    return path.lower().endswith(NOTEBOOK_ENDINGS)


def read_source(path: str, content: bytes) -> SourceFile:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the parser's remarks on a student's escapes
        if is_notebook(path):
            return _read_notebook(path, content)
        text = decode_script(content)
        if "\0" in text:
            raise Unreadable("it is not UTF-8 text")
        _refuse_if_long(len(text))
        text = _plain(text)
        return SourceFile(path, list(_statements(text, with_magics=True)), text=text)


def _refuse_if_long(characters: int) -> None:
    if characters > MAX_CODE_CHARACTERS:
        raise Unreadable(f"it holds more than {MAX_CODE_CHARACTERS:,} characters of code")


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).encode(errors="replace").decode()


def _read_notebook(path: str, content: bytes) -> SourceFile:
    try:
        cells = saved_cells(content)
    except NotANotebook as error:
        raise Unreadable(str(error)) from error
    numbered = {
        number: _plain(cell.text)
        for number, cell in enumerate(cells, start=1)
        if cell.is_code or (_CODE_IN_PROSE.search(cell.text) and parses(cell.text))
    }
    _refuse_if_long(sum(map(len, numbered.values())))

    starts, line = [], 1
    blocks: list[tuple[int, str]] = []  # the first line, and the Python, of what runs as one
    for number, text in numbered.items():
        python = _cell_as_python(text)
        if blocks and _continues(blocks[-1][1], text, python):
            python = text
            blocks[-1] = blocks[-1][0], f"{blocks[-1][1]}\n{text}"
        else:
            blocks.append((line, python))
        starts.append((line, number))
        line += python.count("\n") + 1

    statements: list[Statement] = []
    for start, python in blocks:
        cell = [statement.moved_down(start - 1) for statement in _cell_statements(python)]
        statements += _reached(cell, earlier=statements)
    _refuse_if_broken(sum(statement.syntax_error is not None for statement in statements))
    prose = frozenset(number for number in numbered if not cells[number - 1].is_code)
    text = "\n".join(python for _, python in blocks)
    history = _history([cell.stored for cell in cells], prose)
    return _without_spare_prose(SourceFile(path, statements, starts, text, history))


def _reached(cell: list[Statement], earlier: list[Statement]) -> list[Statement]:
    """A `raise` ends its cell. Below one, only a name that has no meaning yet is given one."""
    stop = next((index for index, s in enumerate(cell) if _RAISES.match(s.text)), None)
    if stop is None:
        return cell
    ran = cell[: stop + 1]
    taken = _given_a_meaning([*earlier, *ran])
    return ran + [s for s in cell[stop + 1 :] if s.binds and not s.binds & taken]


def _given_a_meaning(statements: list[Statement]) -> set[str]:
    return {name for s in statements if s.effort != Effort.STUB for name in s.binds}


def _continues(before: str, text: str, python: str) -> bool:
    """Whether a cell is the rest of a definition that was split: it means nothing by itself."""
    if not text.lstrip("\n")[:1].isspace() or not parses(f"{before}\n{text}"):
        return False
    try:
        compile(python, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return True
    return not parses(before) or bool(re.match(r"\s*def \w+\(self\b", python))


def _history(cells: list[dict[str, Any]], prose: frozenset[int]) -> History:
    turns, passes = {}, {}
    for number, cell in enumerate(cells, start=1):
        if isinstance(turn := cell.get("execution_count"), int):
            turns[number] = turn
        try:
            shown = "".join(cell["outputs"][0]["data"]["text/plain"])
        except (LookupError, TypeError):
            continue
        if saved := _SAVED_PASS.match(shown):
            passes[saved[1]] = number
    return History(turns, passes, prose)


def _without_spare_prose(file: SourceFile) -> SourceFile:
    """Code in a cell that became markdown counts only where no code cell does its job."""
    if not file.history.prose:
        return file
    code = [s for s in file.statements if file.locate(s.line)[0] not in file.history.prose]
    taken = _given_a_meaning(code)
    lines = {s.line for s in code}
    kept = [s for s in file.statements if s.line in lines or (s.binds and not s.binds & taken)]
    return replace(file, statements=kept)


def _refuse_if_broken(errors: int) -> None:
    if errors > MAX_SYNTAX_ERRORS:
        raise Unreadable(f"it has more than {MAX_SYNTAX_ERRORS} syntax errors")


def _statements(text: str, with_magics: bool = False) -> tuple[Statement, ...]:
    lines = text.split("\n")
    tree = parse(text)
    if isinstance(tree, SyntaxError):
        return tuple(_recover(lines, with_magics))
    return tuple(_describe_all(tree, lines, first_line=1))


def _remembering(read: Callable[[str], Made]) -> Callable[[str], Made]:
    """Most cells are the course's, and so the same in every student's notebook."""
    remembered = functools.lru_cache(_REMEMBERED_CELLS)(read)
    return lambda text: remembered(text) if len(text) <= _LONGEST_REMEMBERED else read(text)


_cell_as_python, _cell_statements = _remembering(cell_as_python), _remembering(_statements)


def _recover(lines: list[str], with_magics: bool) -> Iterator[Statement]:
    """Parse piece by piece, so that a syntax error costs only the statement that holds it."""
    starts = [
        index
        for index, line in enumerate(lines)
        if index == 0 or (_STARTS_STATEMENT.match(line) and not lines[index - 1].startswith("@"))
    ] + [len(lines)]
    piece = errors = 0
    while piece < len(starts) - 1:
        start = starts[piece]
        # A string or a bracket may run on in column 0, but not into the next definition.
        for end in range(piece + 1, min(piece + 100, len(starts))):
            text = "\n".join(lines[start : starts[end]])
            if with_magics and has_magics(text):  # a script that was saved from a notebook
                text = cell_as_python(text)
            tree = parse(text)
            goes_on = isinstance(tree, SyntaxError) and _UNFINISHED.search(tree.msg)
            if not goes_on or starts[end] == len(lines) or _DEFINITION.match(lines[starts[end]]):
                break
        if isinstance(tree, SyntaxError):
            end, errors = piece + 1, errors + 1
            _refuse_if_broken(errors)
            yield _broken("\n".join(lines[start : starts[end]]), start + 1, tree)
        else:
            yield from _describe_all(tree, text.split("\n"), start + 1)
        piece = end


def _broken(text: str, line: int, error: SyntaxError) -> Statement:
    defined = _DEFINITION.findall(text)
    names = frozenset(defined or re.findall(r"\A(\w+)\s*=", text))
    effort = Effort.DEFINITION if defined else Effort.OTHER
    where = line + (error.lineno or 1) - 1
    return Statement(
        line, text, names, frozenset(), effort, syntax_error=(where, error.msg), holds_state=False
    )


def _describe_all(tree: ast.Module, lines: list[str], first_line: int) -> Iterator[Statement]:
    for node in tree.body:
        start = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        line = first_line + start - 1
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from describe_import(node, line)
            continue
        own = [text.encode() for text in lines[start - 1 : node.end_lineno]]
        own[-1] = own[-1][: node.end_col_offset]
        own[0] = own[0][node.col_offset :]
        text = b"\n".join(own).decode()
        try:
            yield describe(node, text, line)
        except (SyntaxError, RecursionError) as error:
            yield _broken(text, line, SyntaxError(getattr(error, "msg", "nested too deeply")))
