"""A student's file as notebook cells that are safe to show in formgrader."""

import re

import jupytext
import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_output

_MOST_CHARACTERS = 10_000  # of one output


def read_cells(name: str, content: bytes) -> list[NotebookNode]:
    """A file as cells. One that cannot be read has none: the judge has already said why."""
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    try:
        if ".ipynb" in name.lower().rpartition("/")[2]:
            stored = nbformat.reader.reads(text)
        else:
            stored = jupytext.reads(text, fmt="py:percent")
        cells = nbformat.convert(stored, 4).cells
        for cell in cells:
            cell.metadata, cell.source = NotebookNode(cell.get("metadata", {})), cell.source.strip()
            cell.outputs = [safe for output in cell.get("outputs", []) if (safe := _plain(output))]
        return [cell for cell in cells if cell.cell_type]
    except Exception:  # these parsers raise errors of many kinds on damaged files
        return []


def _plain(output: NotebookNode) -> NotebookNode | None:
    """Text and pictures only: formgrader would run a student's HTML with the staff's rights."""
    data = output.get("data", {})
    picture = "".join(str(data.get("image/png", "")).split())
    if re.fullmatch(r"[A-Za-z0-9+/=]+", picture):
        return new_output("display_data", {"image/png": picture})
    text = str(output.get("text") or data.get("text/plain", ""))[:_MOST_CHARACTERS]
    return new_output("stream", name="stdout", text=text) if text else None
