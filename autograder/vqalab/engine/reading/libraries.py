"""The libraries that answers import: which are allowed, and which this machine has."""

import ast
import functools
import importlib.util
import io
import re
import sys
import tokenize
from collections.abc import Collection, Iterable
from importlib import metadata
from pathlib import Path

OLDEST_PYTHON = (3, 10)
# Every kit and every grader has these, or, for Colab's own, nothing depends on them.
_ALWAYS_THERE = frozenset(
    {"torch", "numpy", "jaxtyping", "matplotlib", "IPython", "typing_extensions", "vqalab"}
    | {"google", "__main__", *sys.stdlib_module_names}
)


def is_always_there(module: str) -> bool:
    return module in _ALWAYS_THERE


def is_allowed(module: str, libraries: Collection[str]) -> bool:
    """Whether a top-level module belongs to vqalab's own needs, or to one of these libraries."""
    allowed = {_project(library) for library in libraries}
    if is_always_there(module) or _project(module) in allowed:
        return True
    return any(_project(project) in allowed for project in _projects_by_module().get(module, []))


def _project(requirement: str) -> str:
    """The name in a requirement, spelt as PyPI compares it."""
    return re.sub(r"[-_.]+", "-", re.split(r"[ =<>~!]", requirement)[0]).lower()


_projects_by_module = functools.cache(metadata.packages_distributions)


@functools.cache
def platform_stamp() -> str:
    """The versions that every verdict depends on."""
    python = ".".join(map(str, sys.version_info[:2]))
    return f"Python {python}, torch {metadata.version('torch')}, NumPy {metadata.version('numpy')}"


def library_stamp(modules: Iterable[str]) -> list[object]:
    """Changes when one of these modules is installed, upgraded or removed, or what it may need."""
    further = sorted({module for module in modules if not is_always_there(module)})
    if not further:
        return []
    installed = sorted(path.name for folder in sys.path for path in Path(folder).glob("*-info"))
    return [installed, *map(_installed_as, further)]


def _installed_as(module: str) -> tuple[int, int] | None:
    try:
        spec = importlib.util.find_spec(module)  # finds a top-level module without running it
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    about = Path(spec.origin).stat() if spec.has_location and spec.origin else None
    return (about.st_mtime_ns, about.st_size) if about else (0, 0)


def needs_newer_python(text: str) -> bool:
    """Whether code that parses here would not on the oldest Python that a grader may have."""
    try:
        ast.parse(text, feature_version=OLDEST_PYTHON)
    except SyntaxError:
        return True
    # The parser lets the freer f-strings of Python 3.12 pass for any version.
    quotes: list[str] = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        if kind == "FSTRING_END":
            quotes.pop()
        elif quotes and kind != "FSTRING_MIDDLE":
            breaks_line = kind == "NL" and len(quotes[-1]) == 1
            if breaks_line or any(mark in token.string for mark in ("\\", *quotes)):
                return True
        if kind == "FSTRING_START":
            quotes.append(token.string.lstrip("fFrR"))
    return False
