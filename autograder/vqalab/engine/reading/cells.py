"""What IPython makes of a cell's text. Nothing here runs a student's code."""

import ast
import re

# These reach only programs, the screen or IPython's own settings, none of which a worker has.
OUTWARD_MAGICS = frozenset(
    """
    pip conda mamba micromamba uv system sx sc bash sh script perl ruby python python2 python3 pypy
    cmd ls ll cat pwd html javascript js latex markdown svg matplotlib config load_ext reload_ext
    autoreload aimport pinfo pinfo2 pdoc psource who whos history xmode pdb debug precision load
    tensorboard
    """.split()  # noqa: SIM905
)
# These run their argument as Python, and only report on it.
MEASURING_MAGICS = frozenset({"time", "timeit", "prun", "capture"})
# IPython reads a cell anew for each line with a magic. This bounds their number times its length.
MAX_MAGIC_WORK = 20_000_000

_RUNS_ITS_BODY = re.compile(r"\A(\s*)%%(?:time|capture|prun)(?!\w).*")
_MAGIC_LINE = re.compile(r"^[ \t]*[%!?]|=[ \t]*[%!]|\?[ \t]*$", re.MULTILINE)
# In a cell of one line, IPython needs no % before a magic.
_BARE_MAGIC = re.compile(r"\s*(?=(pip|conda|run|cd|env|time|timeit|ls|load_ext) .*\s*\Z)")


def parse(text: str) -> ast.Module | SyntaxError:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("nested too deeply, or not text")


def parses(text: str) -> bool:
    return not isinstance(parse(text), SyntaxError)


def has_magics(text: str) -> bool:
    return bool(_MAGIC_LINE.search(text))


def cell_as_python(text: str) -> str:
    """The Python that IPython runs for a cell, with each line where the student sees it."""
    # `%%time` and its like run the rest of the cell as it is. Without them, each statement of it
    # can fail alone, and an error has its line.
    while _RUNS_ITS_BODY.match(text):
        text = _RUNS_ITS_BODY.sub(r"\1", text)
    if parses(text) or len(text) * len(_MAGIC_LINE.findall(text)) > MAX_MAGIC_WORK:
        return text
    if bare := _BARE_MAGIC.match(text):
        text = f"{bare[0]}%{text[bare.end() :]}"

    from IPython.core.inputtransformer2 import TransformerManager  # slow, and seldom needed

    blank_lines = text[: len(text) - len(text.lstrip())].count("\n")
    try:
        return "\n" * blank_lines + TransformerManager().transform_cell(text).rstrip("\n")
    except Exception:  # its tokenizer raises many kinds; the parser will name the line
        return text
