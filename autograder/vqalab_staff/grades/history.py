"""The marks after each command that changed them, and what differs between two such states."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vqalab.errors import UsageError
from vqalab_staff.grades.formats import PUBLIC_FORMAT
from vqalab_staff.grades.marks import Marks
from vqalab_staff.grades.store import Damaged, Store, as_json, read_json

State = dict[str, dict[str, Any]]  # student -> what -> value


def state_of(marks: Marks) -> dict[str, Any]:
    state: dict[str, Any] = {"who": marks.who, "status": marks.status, "total": marks.total}
    for verdict in marks.verdicts:
        state[verdict.name] = f"{verdict.score:g} ({verdict.status_in_words})"
    state |= {problem.name: problem.score for problem in marks.open_problems}
    return state | {"adjustment": marks.adjustment or None, "late": -marks.late_penalty or None}


def states_in(folder: Path) -> list[Path]:
    """Other files, such as a cloud drive's conflicted copies, are not part of the history."""
    files = (folder / "history").glob("*.json")
    return sorted((f for f in files if f.stem.isdecimal()), key=lambda file: int(file.stem))


def read_state(path: Path) -> State:
    """A file of `history/`, or a grades folder's latest."""
    files = [path] if path.is_file() else states_in(path)
    if not files:
        raise UsageError(f"{path} holds no finished run.")
    return read_json(files[-1], lambda stored: dict(stored["students"]), "Delete it.")


def last_state(folder: Path) -> State:
    """Empty if there is none that can be read: no mark depends on the history."""
    try:
        return read_state(folder) if states_in(folder) else {}
    except Damaged:
        return {}


def remember(store: Store, state: State) -> None:
    if last_state(store.folder) != state:
        files = states_in(store.folder)
        number = int(files[-1].stem) + 1 if files else 1
        text = as_json({"students": state}, PUBLIC_FORMAT)
        store.write(store.folder / "history" / f"{number}.json", text)


def differences(old: State, new: State) -> Iterator[tuple[str, str, Any, Any]]:
    """(who, what, before, after) for each change."""
    for student in new | old:
        before, after = old.get(student, {}), new.get(student, {})
        changed = [what for what in after | before if before.get(what) != after.get(what)]
        if "status" in changed:
            changed = ["status", "total"]
        for what in changed:
            if what != "who":
                yield (after or before)["who"], what, before.get(what), after.get(what)
