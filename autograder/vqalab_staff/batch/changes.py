"""What `grade` takes into a folder that it did not hold before."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from vqalab_staff.batch.holdings import Holdings
from vqalab_staff.grades.records import Run
from vqalab_staff.words import some


def changes(before: Run, now: Holdings) -> Iterator[str]:
    if before.hand_ins is not None:
        were = {holder: (copy.digest, copy.late) for holder, copy in before.hand_ins.items()}
        are = {holder: (copy.digest, copy.late) for holder, copy in now.hand_ins.items()}
        yield from _differences("Hand-ins", were, are)
    rows = {row.student: replace(row, row=0) for row in before.roster}
    yield from _differences("Roster", rows, {s: replace(r, row=0) for s, r in now.roster.items()})


def _differences(what: str, old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    kinds = {
        "new": [key for key in new if key not in old],
        "changed": [key for key in new if key in old and new[key] != old[key]],
        "gone": [key for key in old if key not in new],
    }
    if told := [f"{len(keys)} {kind} ({some(keys)})" for kind, keys in kinds.items() if keys]:
        yield f"{what}: {'; '.join(told)}."
