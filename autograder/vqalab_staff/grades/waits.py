"""What a student's marks can wait for, and the commands that settle it. `waiting.py` finds it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TypeVar

Who = TypeVar("Who")


class Cause(str, Enum):
    """As `accept --cause` takes it. The order is that in which a TA best settles them."""

    UNGRADED = "ungraded"
    ASSIGNMENT = "assignment"
    PARTIAL = "partial"
    SETTINGS = "settings"
    ROSTER = "roster"
    GROUP = "group"
    REPOSITORY = "repository"
    VERSIONS = "versions"
    FILES = "files"
    NOT_STARTED = "not-started"
    UNREADABLE = "unreadable"
    MISSING = "missing"
    EXTENDED = "extended"
    DOUBT = "doubt"
    DECISION = "decision"
    UNTIMED = "untimed"
    LATE = "late"
    TIME = "time"
    UNMARKED = "unmarked"
    SLIP_DAYS = "slip-days"

    @property
    def can_be_accepted(self) -> bool:
        return self not in _WITHOUT_A_MARK


# With these there is no mark yet that a person could stand behind.
_WITHOUT_A_MARK = {
    Cause.UNGRADED,
    Cause.ASSIGNMENT,
    Cause.PARTIAL,
    Cause.UNREADABLE,
    Cause.UNMARKED,
    Cause.SLIP_DAYS,
}
# Nothing was handed in, so accepting gives 0.
ABSENT = {Cause.MISSING, Cause.EXTENDED}
# With these it is not known yet how late a student was, and so how many slip days they spent.
OF_UNKNOWN_LATENESS = {
    *ABSENT,
    Cause.UNGRADED,
    Cause.UNREADABLE,
    Cause.GROUP,
    Cause.REPOSITORY,
    Cause.UNTIMED,
    Cause.LATE,
    Cause.TIME,
}


@dataclass(frozen=True)
class Command:
    """A command on a grades folder. A word in capitals is for the TA to fill in."""

    name: str
    arguments: tuple[str, ...] = ()  # those after the folder
    options: tuple[str, ...] = ()

    @property
    def takes_the_parent(self) -> bool:
        """Whether it is given the folder that holds all the term's folders."""
        return self.name == "term"

    def spelt(self, folder: Path) -> str:
        return " ".join(filter(None, self.around(folder)))

    def around(self, folder: Path) -> tuple[str, str, str]:
        """What precedes the folder, the folder, and what follows.

        For a shell, in which a student's id or file stays one word and no option.
        """
        before: tuple[str, ...] = ()
        after = (*self.arguments, *self.options)
        if self.name == "grade":
            before, after = (*self.arguments, "--out"), self.options
        elif any(argument.startswith("-") for argument in self.arguments):
            before, after = (*self.options, "--"), self.arguments
        if self.takes_the_parent:
            folder = folder.parent if folder.name else folder.absolute().parent
        start = shlex.join(["vqalab-staff", self.name, *before])
        return start, shlex.quote(str(folder)), shlex.join(after)


@dataclass(frozen=True)
class Wait:
    """One reason why a student's marks are not final."""

    cause: Cause
    text: str
    commands: tuple[Command, ...] = ()  # any one of them settles it
    parts: tuple[str, ...] = ()  # the exercises, gates or open problems that it is about


def for_everyone(cause: Cause) -> tuple[Command, ...]:
    """What settles one cause for many students at once."""
    if cause == Cause.UNMARKED:
        return Command("answers", ("answers.csv",)), Command("import-marks", ("answers.csv",))
    return (Command("accept", (), ("--cause", cause.value)),) if cause.can_be_accepted else ()


def by_cause(everyone: Iterable[tuple[Who, list[Wait]]]) -> dict[Cause, list[tuple[Who, Wait]]]:
    """Who waits for each cause, in the order of the causes."""
    found: dict[Cause, list[tuple[Who, Wait]]] = {cause: [] for cause in Cause}
    for who, waits in everyone:
        for wait in waits:
            found[wait.cause].append((who, wait))
    return {cause: own for cause, own in found.items() if own}
