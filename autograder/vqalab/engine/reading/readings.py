"""The other things that a file may have meant to its author than what it means when it is run."""

import builtins
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from vqalab.engine.reading.program import Program
from vqalab.engine.reading.statements import ANY_NAME, Effort, Statement

MOST_CUTS = 6
_ALTERS = "changes what the answer uses"


@dataclass(frozen=True)
class Reading:
    program: Program
    cause: str  # a sentence, to which the share that this reading earns is added
    # Whether it is worth a person's time also where it earns less.
    is_rival: bool = False


def other_readings(program: Program, name: str) -> Iterator[Reading]:
    """The likeliest first. An ordinary file has none."""
    yield from _as_it_was_run(program)
    yield from _before_later_changes(program, name)
    file = program.files[0]
    guards = [s for s in program.statements if "__name__" in s.uses and s.binds & program.uses]
    if guards and not file.cells:
        cause = f"{file.place(guards[0].line)} does not run when the file is imported."
        yield Reading(replace(program, as_main=True), f"{cause} Run as a script, the answer earns")


def _as_it_was_run(program: Program) -> Iterator[Reading]:
    file = program.files[0]

    def turn(statement: Statement) -> int | None:
        return file.history.turns.get(file.locate(statement.line)[0] or 0)

    # An import means the same whenever it ran, and its cell is the one most often run again.
    imports = [s for s in program.statements if s.imports and not program.files[1:]]
    others = [s for s in program.statements if s not in imports]
    ran = sorted((s for s in others if turn(s) is not None), key=lambda s: turn(s) or 0)
    if not ran or ran == others:
        return
    bindings = Counter(name for s in others if s.effort != Effort.STUB for name in s.binds)
    contested = [s for s in others if s.runs or any(bindings[name] > 1 for name in s.binds)]
    if never := [s for s in [*contested, *others] if turn(s) is None]:
        cause = f"{file.place(never[0].line)} was never run."
    else:
        first, second = next(pair for pair in zip(ran, others, strict=True) if pair[0] != pair[1])
        cause = f"{file.place(first.line)} was run before cell {file.locate(second.line)[0]}."
    yield Reading(
        program.with_statements([*imports, *ran]),
        f"{cause} With the cells as they were run, the answer earns",
        is_rival=bool(contested),
    )


def _before_later_changes(program: Program, name: str) -> Iterator[Reading]:
    """The answer as it stood before each statement below it that rebinds or alters something."""
    file, statements, needed = program.files[0], program.statements, program.uses
    bound = set(vars(builtins))  # `sum = 0` rebinds a name too
    is_answered = False
    changes: dict[int, str] = {}  # by position, what it does
    for index, statement in enumerate(statements):
        rebound = statement.binds & needed & bound
        if is_answered and rebound:
            changes[index] = f"binds {min(rebound)} again"
        elif is_answered and ANY_NAME in statement.binds:
            changes[index] = "imports `*`, which may bind any name again"
        elif is_answered and statement.runs and not statement.binds & needed:
            changes[index] = _ALTERS
        bound |= statement.binds
        is_answered |= name in statement.binds and statement.effort != Effort.STUB

    cuts = sorted(changes, reverse=True)
    if len(cuts) > MOST_CUTS:  # those that name a name are the likeliest, and the first undoes all
        likeliest = sorted(cuts[:-1], key=lambda index: changes[index] == _ALTERS)
        cuts = sorted([*likeliest[: MOST_CUTS - 1], cuts[-1]], reverse=True)
    for cut in cuts:
        kept = [s for index, s in enumerate(statements) if index < cut or index not in changes]
        cause = f"{file.place(statements[cut].line)} {changes[cut]}, further down."
        yield Reading(program.with_statements(kept), f"{cause} Before that, the answer earns")
