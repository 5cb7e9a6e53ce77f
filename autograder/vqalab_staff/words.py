"""Wording that the staff's messages share."""

from collections.abc import Sequence

_MOST_NAMED = 5


def some(names: Sequence[str], separator: str = ", ") -> str:
    """The first few, and how many follow."""
    more = len(names) - _MOST_NAMED
    return separator.join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def points(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}".rstrip("0").rstrip(".")


def counted(number: float, thing: str) -> str:
    return f"{number:g} {thing}" if number == 1 else f"{number:g} {thing}s"


def spelt_out(name: str) -> str:
    """A mistake or a heading, as people read it."""
    return name.replace("_", " ")
