"""Whether an old kit may explain a lost mark. The staff's tools ask; it never changes a mark."""

import ast
import contextlib
import json
import re
import textwrap
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Any, TypedDict

from vqalab.engine.model.verdict import Verdict
from vqalab.kit.cells import Unsafe, read_cells
from vqalab.kit.reworded import EARLIER_DIGESTS
from vqalab.kit.stamp import HAND_IN_FILE, NOTEBOOK_KEY

_SAME_DOCSTRING = 0.6  # with fewer words in common, it is taken for the student's own
_MAX_DOCSTRING_WORDS = 5000
_LABEL = re.compile(r"kit \d{1,6} \([0-9a-f]{12}\), through [\w-]{1,80}", re.ASCII)
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Terms(TypedDict):
    """What an exercise or a gate asks for today."""

    digest: str
    docstring: str


def stale_notes(
    files: Mapping[str, bytes], verdicts: Iterable[Verdict], terms: Mapping[str, Terms]
) -> list[str]:
    """A note for each cause, naming the exercises and gates whose marks it may have cost."""
    lost = [v for v in verdicts if v.score < v.max_score and v.name in terms]
    briefs = kits_of(files) if lost else {}
    names_by_cause: dict[str, list[str]] = {}
    for verdict in lost:
        if cause := _cause(verdict, terms[verdict.name], files, briefs):
            names_by_cause.setdefault(cause, []).append(verdict.name)
    return [
        f"{', '.join(names)}: an old kit may explain the lost marks. {cause}"
        for cause, names in names_by_cause.items()
    ]


def kits_of(files: Mapping[str, bytes]) -> dict[str, dict[str, Any]]:
    """What each stamped file says of its kit. A student could have written anything there."""
    briefs = {}
    for name, content in files.items():
        with contextlib.suppress(*_DAMAGE):
            if name.lower().endswith(".ipynb"):
                brief = json.loads(content)["metadata"][NOTEBOOK_KEY]
            elif PurePosixPath(name).name == HAND_IN_FILE:
                brief = json.loads(content.splitlines()[1].removeprefix(b"#"))
            else:
                continue
            if _LABEL.fullmatch(brief["kit"]) and isinstance(brief["checks"], dict):
                briefs[name] = brief
    return briefs


def _cause(
    verdict: Verdict, terms: Terms, files: Mapping[str, bytes], briefs: dict[str, dict[str, Any]]
) -> str | None:
    # The answer's own notebook knows best. Otherwise the newest kit in the hand-in speaks.
    newest = max(briefs.values(), key=lambda each: int(each["kit"].split()[1]), default=None)
    brief = briefs.get(verdict.file or "", newest)
    if brief and verdict.name not in brief["checks"]:
        return f"The work was done in {brief['kit']}, which does not have this."
    current = terms["digest"], EARLIER_DIGESTS.get(terms["digest"], terms["digest"])
    if brief and brief["checks"][verdict.name] not in current:
        return f"The work was done in {brief['kit']}. The stub or the checks have changed since."
    if verdict.file and verdict.file in files:
        theirs = _docstring(verdict.name, verdict.file, files[verdict.file])
        if _is_earlier(theirs.split(), terms["docstring"].split()):
            return f"The docstring in {verdict.file} is not the current one."
    return None


def _docstring(name: str, file: str, content: bytes) -> str:
    try:
        cells = read_cells(file.lower(), content)
    except Unsafe:
        return ""
    found = [docstring_in(cell.text, name) for cell in cells if name in cell.defines]
    return found[-1] if found else ""


def docstring_in(code: str, name: str) -> str:
    """The docstrings of a function, or of a class and its methods."""
    try:
        tree = ast.parse(textwrap.dedent(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""
    return "\n".join(
        ast.get_docstring(node) or ""
        for definition in tree.body
        if getattr(definition, "name", None) == name
        for node in ast.walk(definition)
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    )


def _is_earlier(theirs: list[str], current: list[str]) -> bool:
    """Much like today's, yet without some of its words. Notes that a student adds do not count."""
    remaining = iter(theirs)
    if len(theirs) > _MAX_DOCSTRING_WORDS or all(word in remaining for word in current):
        return False
    return SequenceMatcher(None, theirs, current).ratio() >= _SAME_DOCSTRING
