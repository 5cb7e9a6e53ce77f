"""A project's leaderboard, for the staff. No mark depends on it."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from vqalab.engine.facade import Verdict

Who = TypeVar("Who")


@dataclass(frozen=True)
class Entry(Generic[Who]):
    row: Who
    measures: dict[str, float]
    merit: float  # higher is better


@dataclass
class Leaderboard(Generic[Who]):
    """Of the models that were scored within the limits."""

    ranked_by: str = ""
    entries: list[Entry[Who]] = field(default_factory=list)

    def add(self, row: Who, verdict: Verdict, mark: float) -> None:
        """A person who lowers the mark has not accepted the score, which then takes no place."""
        if not verdict.ranked_by or mark < verdict.score:
            return
        self.ranked_by = verdict.ranked_by
        value = verdict.measures[verdict.ranked_by]
        merit = -value if verdict.lowest_wins else value
        self.entries.append(Entry(row, verdict.measures, merit))

    @property
    def columns(self) -> list[str]:
        names = [name for entry in self.entries for name in entry.measures]
        return list(dict.fromkeys([self.ranked_by, *names]))

    @property
    def places(self) -> list[tuple[int, Entry[Who]]]:
        """The best first. Equal scores share a place."""
        first_at: dict[float, int] = {}
        ranked = enumerate(sorted(self.entries, key=lambda entry: -entry.merit), start=1)
        return [(first_at.setdefault(entry.merit, place), entry) for place, entry in ranked]
