"""Cells that nbgrader's metadata marks as solutions, rewritten with the markers of a lesson.

So the stubs, the notebooks and the audit need to know of markers alone.
"""

import ast
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vqalab.errors import UsageError

_OPENING = re.compile(r"\s*#\s*(%%|<codecell>|In\[|\+)")  # in any of jupytext's formats
_METADATA = re.compile(r"""nbgrader["']?\s*[=:.{]""", re.IGNORECASE)
_KEYS = {
    *("solution", "grade", "task", "locked"),
    *("grade_id", "points", "schema_version", "checksum", "cell_type"),
}
_MARKER = re.compile(r"[\s#=]*(BEGIN|END) (SOLUTION|MARK SCHEME|HIDDEN TESTS)[\s#=]*")
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITIONS = _FUNCTIONS | ast.ClassDef


@dataclass(frozen=True)
class Line:
    number: int  # in the lesson as it was written, counted from 1
    text: str


@dataclass(frozen=True)
class _Cover:
    """The markers that a line is to lie between. A SOLUTION leaves a stub; the other, nothing."""

    kind: str
    indent: str


_WHOLE_CODE, _WHOLE_PROSE = _Cover("SOLUTION", ""), _Cover("SOLUTION", "# ")
_DROPPED = "MARK SCHEME"


def with_markers(lines: list[Line], file: str) -> list[Line]:
    """The lesson's lines. No cell is a solution by its metadata any more."""
    unread = {line for line in lines if _OPENING.match(line.text) and _METADATA.search(line.text)}
    if not unread:
        return lines
    rewritten = []
    for own, cell in _cells(lines):
        about = cell.metadata.get("nbgrader")
        is_clear = isinstance(about, dict) and about.keys() <= _KEYS
        if is_clear:
            unread.discard(own[0])
        rewritten += _rewritten(own, cell) if is_clear and about.get("solution") else own
    if unread:
        raise UsageError(
            f"{file}:{min(line.number for line in unread)}: nbgrader's metadata cannot be read, so "
            'the cell may be a solution. Write it as in # %% nbgrader={"solution": true}.'
        )
    return rewritten


def _cells(lines: list[Line]) -> Iterator[tuple[list[Line], Any]]:
    """By jupytext's own reader, which takes seconds to import, but knows every spelling."""
    from jupytext.cell_reader import DoublePercentScriptCellReader

    while lines:
        reader = DoublePercentScriptCellReader({"extension": ".py"}, "python")
        cell, length = reader.read([line.text for line in lines])
        yield lines[:length], cell
        lines = lines[length:]


def _rewritten(lines: list[Line], cell: Any) -> list[Line]:
    """As in nbgrader, markers in the cell say what is secret. Without them, all of it is."""
    opening, *body = lines
    is_code = cell.cell_type == "code"
    if not any("BEGIN SOLUTION" in line.text for line in body):
        if is_code:
            body = _split_one_liners(body)
            body = _covered(body, _code_covers(body))
        else:
            body = _covered(body, [_WHOLE_PROSE] * len(body))
    kept = {key: cell.metadata[key] for key in ("tags", "problem") if key in cell.metadata}
    if is_code and any(isinstance(node, _DEFINITIONS) for node in _statements(body)):
        kept["tags"] = list(dict.fromkeys([*kept.get("tags", []), "exercise"]))
    words = ["# %%"] if is_code else ["# %%", f"[{cell.cell_type}]"]
    words += [f"{key}={json.dumps(value)}" for key, value in kept.items()]
    return [Line(opening.number, " ".join(words)), *body]


def _statements(lines: list[Line]) -> list[ast.stmt]:
    try:
        return ast.parse("\n".join(line.text for line in lines)).body
    except (SyntaxError, ValueError):
        return []


def _definitions(body: list[ast.stmt]) -> Iterator[_DEFINITIONS]:
    """Each class comes before its methods."""
    for node in body:
        if isinstance(node, _DEFINITIONS):
            yield node
        if isinstance(node, ast.ClassDef):
            yield from _definitions(node.body)


def _split_one_liners(lines: list[Line]) -> list[Line]:
    """In `def f(x): return x`, the answer gets a line of its own."""
    lines = list(lines)
    for node in reversed(list(_definitions(_statements(lines)))):
        answer = node.body[1:] if ast.get_docstring(node) else node.body
        for first in reversed(node.body[: len(node.body) - len(answer) + 1]):
            line = lines[first.lineno - 1]
            before = line.text.encode()[: first.col_offset].decode()
            if before.strip():
                indent = _indent(lines[node.lineno - 1]) + "    "
                parts = before.rstrip("; "), indent + line.text.removeprefix(before)
                lines[first.lineno - 1 : first.lineno] = [Line(line.number, p) for p in parts]
    return lines


def _code_covers(lines: list[Line]) -> list[_Cover | None]:
    """None for the lines that stay: signatures, docstrings, and the imports that those need."""
    marked, statements = _marked(lines), _statements(lines)
    statements = [node for node in statements if node.lineno - 1 not in marked]
    if not any(isinstance(node, _DEFINITIONS) for node in statements):
        return [_WHOLE_CODE] * len(lines)
    covers: dict[int, _Cover | None] = dict.fromkeys(range(len(lines)), _Cover(_DROPPED, ""))
    for node in _definitions(statements):
        has_methods = isinstance(node, ast.ClassDef) and any(_definitions(node.body))
        indent = _indent(lines[node.body[0].lineno - 1])
        covers |= dict.fromkeys(
            _span(node), _Cover(_DROPPED if has_methods else "SOLUTION", indent)
        )
        covers |= dict.fromkeys(set(_heading(node, lines)) - marked)
    kept = " ".join(lines[index].text for index, cover in covers.items() if not cover)
    used = set(re.findall(r"\w+", kept))
    for each in statements:
        is_alone = sum(each.lineno - 1 in _span(other) for other in statements) == 1
        if isinstance(each, ast.Import | ast.ImportFrom) and is_alone and _bound_by(each) & used:
            covers |= dict.fromkeys(_span(each))
    return list(covers.values())


def _bound_by(node: ast.Import | ast.ImportFrom) -> set[str]:
    return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}


def _span(node: ast.stmt) -> range:
    """The indices of its lines, with any decorators."""
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    return range(first - 1, node.end_lineno or first)


def _heading(node: _DEFINITIONS, lines: list[Line]) -> list[int]:
    """The signature and docstring. A comment below the signature belongs to the answer."""
    above = range(_span(node).start, _span(node.body[0]).start)
    signature = [index for index in above if lines[index].text.strip()[:1] not in ("", "#")]
    return [*signature, *(_span(node.body[0]) if ast.get_docstring(node) else ())]


def _indent(line: Line) -> str:
    return line.text.removesuffix(line.text.lstrip())


def _marked(lines: list[Line]) -> set[int]:
    """The indices of a mark scheme's or hidden tests' lines."""
    ends = [index for index, line in enumerate(lines) if _MARKER.fullmatch(line.text)]
    pairs = zip(ends[::2], ends[1::2], strict=False)
    return {index for first, last in pairs for index in range(first, last + 1)}


def _covered(lines: list[Line], covers: list[_Cover | None]) -> list[Line]:
    """Markers cannot nest, so the cell's own give way to these."""
    pairs = [
        pair for pair in zip(lines, covers, strict=True) if not _MARKER.fullmatch(pair[0].text)
    ]
    covered = []
    for cover, group in itertools.groupby(pairs, key=lambda pair: pair[1]):
        run = [line for line, _ in group]
        filled = [index for index, line in enumerate(run) if line.text.strip()]
        if cover and filled:
            for index, end in ((filled[-1] + 1, "END"), (filled[0], "BEGIN")):
                run.insert(index, Line(run[0].number, f"{cover.indent}### {end} {cover.kind}"))
        covered += run
    return covered
