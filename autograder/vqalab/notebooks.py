"""The cells of a saved notebook. Only the standard library is used, so a broken kit can too."""

import json
from dataclasses import dataclass
from typing import Any


class NotANotebook(Exception):
    """The message completes "FILE could not be read: "."""


@dataclass(frozen=True)
class SavedCell:
    text: str
    is_code: bool
    stored: dict[str, Any]  # the whole cell, of which nothing else has been checked


def saved_cells(content: str | bytes) -> list[SavedCell]:
    try:
        return [
            SavedCell("".join(cell["source"]), cell["cell_type"] == "code", cell)
            for cell in json.loads(content)["cells"]
        ]
    except (ValueError, RecursionError) as error:
        raise NotANotebook(f"it is cut short or damaged ({error})") from error
    except (KeyError, TypeError) as error:
        raise NotANotebook("it is not a notebook of format 4") from error
