"""Searches what students get for answers, model answers, hidden checks and the secret seed."""

import ast
import bisect
import html
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vqalab.engine.facade import Course, OwnChecks, WrongAnswer, own_checks
from vqalab.errors import UsageError
from vqalab_staff.archives import Files, read_folder
from vqalab_staff.lessons.stubs import find_regions, lesson_file, lesson_files, read_lesson
from vqalab_staff.release.bundles import STAFF

# Shorter pieces occur by chance. Lengths are counted without white space.
_SHORTEST_ANSWER = 24
_SHORTEST_OF_AN_AUTHOR = 12  # whose whole answer may be `x / 2`
_SHORTEST_CHECK = 150
_SHORTEST_PROSE = 50
SHORTEST_SEED = 8
# What may differ between a secret and a copy of it: layout, comment signs, quotes and emphasis.
_LAYOUT = re.compile(r"""[\s#"'*`]""")

_ONLY_NAMES = re.compile(r"[\w.,]+")  # as `self.running_mean`, which recorded cases must name too
_VQALABS_OWN = re.compile(r"(public/)?vqalab(_staff)?/(?!recorded/)|kit\.py$")


@dataclass(frozen=True)
class Secret:
    kind: str
    origin: str
    text: str  # without layout
    is_authors: bool = False  # then vqalab's own files can hold it only by chance

    @property
    def is_answer(self) -> bool:
        """The other secrets may go to Gradescope."""
        return self.kind.endswith("answer")


def _bare(text: str) -> str:
    return _LAYOUT.sub("", text)


def find_secrets(course: Course, seed: int) -> list[Secret]:
    secrets = [Secret("the secret seed", "", str(seed))] if len(str(seed)) >= SHORTEST_SEED else []
    authors_lessons = {course.homes[name] for name in course.projects}
    if own := own_checks(course):
        secrets += _in_checks(own)
        authors_lessons.update(own.homes.values())
    for name in (assignment.name for assignment in course.assignments):
        text, file = read_lesson(course, name), lesson_file(course, name)
        secrets += _in_lesson(text, file, name in authors_lessons)
    for name, content in read_folder(STAFF.parent, "vqalab_staff/hidden", "*.py").items():
        secrets += [Secret("a hidden check", f"{name}:{n}", t) for n, t in _runs(content.decode())]
    return secrets


def _in_lesson(text: str, file: str, is_authors: bool) -> Iterator[Secret]:
    lines = text.split("\n")
    try:
        pieces = list(_pieces(text))
    except SyntaxError as error:
        raise UsageError(f"{file}:{error.lineno}: {error.msg}.") from error
    if is_authors:
        pieces = [(line, code) for line, code in pieces if not _ONLY_NAMES.fullmatch(code)]
    for region in find_regions(text, file):
        inside = range(region.first + 2, region.last + 1)  # counted from 1
        if region.is_code:
            kind, found = "an answer", [(line, code) for line, code in pieces if line in inside]
            # However short an answer is, its longest piece counts.
            shortest = min(_SHORTEST_ANSWER, max((len(code) for _, code in found), default=0))
            if is_authors:
                shortest = max(shortest, _SHORTEST_OF_AN_AUTHOR)
        else:
            kind, shortest = "a model answer", _SHORTEST_PROSE
            found = [(line, _bare(lines[line - 1])) for line in inside]
        for line, piece in found:
            if len(piece) >= shortest:
                yield Secret(kind, f"{file}:{line}", piece, is_authors)


def _in_checks(own: OwnChecks) -> Iterator[Secret]:
    """A mistake is an answer but for a slip."""
    for each in own.checks.declarations:
        is_mistake = isinstance(each.value, WrongAnswer)
        if is_mistake or getattr(each.value, "is_hidden", False):
            code = ast.get_source_segment(own.checks.text, own.checks.statements[each.statement])
            kind = "a mistaken answer" if is_mistake else "a hidden check"
            yield Secret(kind, each.where, _bare(code or ""), is_authors=True)


def _runs(source: str) -> Iterator[tuple[int, str]]:
    """A run of lines from each line on: a hidden check may share a line or two with public ones."""
    lines = [_bare(line) for line in source.split("\n")]
    imports = [n for n in ast.parse(source).body if isinstance(n, ast.Import | ast.ImportFrom)]
    start = max((node.end_lineno or 0 for node in imports), default=0)
    for index in range(start, len(lines)):
        for run in itertools.accumulate(lines[index:] if lines[index] else []):
            if len(run) >= _SHORTEST_CHECK:
                yield index + 1, run
                break


def _pieces(source: str) -> Iterator[tuple[int, str]]:
    """What each statement computes, with its line, so that renaming the result hides nothing."""
    lines = source.encode().split(b"\n")
    for statement in ast.walk(ast.parse(source)):
        value = getattr(statement, "value", None) or getattr(statement, "test", None)
        if isinstance(statement, ast.stmt) and value and not isinstance(value, ast.Constant):
            spanned = lines[value.lineno - 1 : value.end_lineno]
            spanned[-1] = spanned[-1][: value.end_col_offset]
            spanned[0] = spanned[0][value.col_offset :]
            yield value.lineno, _bare(b"".join(spanned).decode())


def outside_markers(course: Course) -> Files:
    """The lessons with their marked regions blanked: a leak there is named by the line to edit."""
    files = {}
    for file, lesson in lesson_files(course).items():
        lines = lesson.decode().split("\n")
        for region in find_regions(lesson.decode(), file):
            lines[region.first : region.last + 1] = [""] * (region.last + 1 - region.first)
        files[file] = "\n".join(lines).encode()
    return files


def find_leaks(files: Files, secrets: list[Secret]) -> list[str]:
    leaks: dict[str, str] = {}
    for name, content in files.items():
        is_vqalabs = _VQALABS_OWN.match(name)
        sought = [secret for secret in secrets if not (secret.is_authors and is_vqalabs)]
        for place, text in _readable(name, content):
            lines = [_bare(line) for line in text.split("\n")]
            ends, whole = list(itertools.accumulate(map(len, lines))), "".join(lines)
            for secret in sought:
                start = whole.find(secret.text)
                if start >= 0:
                    where = f"{place}{bisect.bisect_right(ends, start) + 1}"
                    origin = f", from {secret.origin}" if secret.origin else ""
                    leaks.setdefault(where, f"{where} holds {secret.kind}{origin}")
    return list(leaks.values())


def _readable(name: str, content: bytes) -> Iterator[tuple[str, str]]:
    """A file's text as a reader would see it, in parts, each with the start of its address."""
    text = content.decode(errors="replace")
    if name.endswith(".ipynb"):
        notebook = json.loads(text)
        for number, cell in enumerate(notebook.pop("cells"), 1):
            yield f"{name}, cell {number}, line ", "".join(cell.pop("source"))
            yield f"{name}, outputs or metadata of cell {number}, line ", _strings(cell)
        yield f"{name}, metadata, line ", _strings(notebook)
    elif name.endswith(".html"):
        shown = re.sub(r"<[^>]*>", lambda tag: "\n" * tag[0].count("\n"), text)
        yield f"{name}:", html.unescape(shown)
    else:
        yield f"{name}:", text


def _strings(value: Any) -> str:
    if isinstance(value, dict | list):
        return "".join(map(_strings, value.values() if isinstance(value, dict) else value))
    return str(value)


def refuse_leaks(files: Files, secrets: list[Secret]) -> None:
    if leaks := find_leaks(files, secrets):
        listed = "".join(f"\n  {leak}" for leak in leaks)
        raise UsageError(f"Nothing was released, because students would get:{listed}")
