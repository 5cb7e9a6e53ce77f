"""The files of a hand-in that are not graded, and which of them may hold work all the same."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from vqalab.engine.facade import is_named_for

MAX_TEXT_BYTES = 2**20  # a larger file is not searched for definitions

_DOCUMENTS = {
    *(".txt", ".text", ".md", ".rtf", ".tex", ".html", ".htm", ".mht", ".mhtml", ".eml"),
    *(".pdf", ".doc", ".docx", ".odt", ".pages", ".url", ".webloc", ".gdoc"),
}
_PICTURES = {".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".heic", ".bmp", ".tif", ".tiff"}
_DATA = {".pt", ".pth", ".safetensors", ".npy", ".npz", ".pkl", ".csv", ".log", ".xml", ".toml"}
# What a kit or a tool puts into any hand-in.
_FURNITURE = {"readme", "license", "licence", "requirements", "constraints", "timestamp"}
_DEFINITION = re.compile(rb"\b(?:def|class)[ \t]+(\w+)[ \t]*[(:]")


@dataclass(frozen=True)
class Unread:
    path: str
    size: int
    defines: frozenset[str] = frozenset()

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix.lower()

    @property
    def stem(self) -> str:
        return PurePosixPath(self.path).stem.lower()

    @property
    def is_document(self) -> bool:
        return self.suffix in _DOCUMENTS and self.stem not in _FURNITURE

    @property
    def may_hold_prose(self) -> bool:
        """A written answer may also be a photograph of a page."""
        return self.is_document or self.suffix in _PICTURES

    @property
    def is_data(self) -> bool:
        return self.suffix in _DATA

    @property
    def may_be_text(self) -> bool:
        return self.size <= MAX_TEXT_BYTES and self.suffix not in _PICTURES | _DATA

    def may_hold(self, exercise: str, assignment: str) -> bool:
        if self.is_document or exercise in self.defines:
            return True
        return is_named_for(self.path, assignment) and self.suffix not in _PICTURES | _DATA


def definitions(content: bytes) -> frozenset[str]:
    """The functions and classes that a text seems to define."""
    return frozenset(name.decode() for name in _DEFINITION.findall(content))
