"""The two errors that a command reports in one sentence, and help with wording them."""

import difflib
import io
import os
import sys
from collections.abc import Callable, Iterable


class UsageError(Exception):
    """The input is wrong. The message says what to change."""


class GraderFault(Exception):
    """The grader itself failed. This is never scored against a student."""


def printable(text: str) -> str:
    """Replace what could steer a terminal, or break XML, by a visible escape."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() or character in "\n\t" else ascii(character)[1:-1]
        for character in text
    )


def _print_any_character() -> None:
    """On Windows a pipe is cp1252, which lacks the symbols that hints use."""
    encoding = None if os.environ.get("PYTHONIOENCODING") else "utf-8"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def run_app(app: Callable[[], object]) -> None:
    """Run a command line, turning expected errors into one sentence and exit status 2."""
    _print_any_character()
    try:
        app()
    except (UsageError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except GraderFault as error:
        print(f"The grader failed, not the submission: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name."""
    names = list(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"; did you mean '{close[0]}'?" if close else f"; choose from {', '.join(names)}."
