"""Feeding a program to a worker statement by statement, so as to know which one went wrong."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from vqalab.engine.checking.responses import Event, Response, Session, ask
from vqalab.engine.model.course import Course
from vqalab.engine.reading.program import Program
from vqalab.engine.reading.statements import Statement
from vqalab.engine.sources.course_catalogue import catalogue_of

# A statement that has once used up its time is stopped sooner for the next exercise.
SECOND_CHANCE_SECONDS = 0.25
MOST_FATAL_STATEMENTS = 8
_PRELOADED = {"torch", "jaxtyping", "numpy"}


def _is_safe(program: Program, statement: Statement) -> bool:
    if statement.runs:
        return False
    if not statement.imports:
        return True
    has_helpers = len(program.files) > 1
    return not has_helpers and program.libraries_of(statement) <= _PRELOADED


class Feeder:
    """Loads the programs of one submission, and remembers its statements that do not end well."""

    def __init__(self, course: Course) -> None:
        self.seconds = course.limits.call_cpu_seconds
        self._names, self._stand_ins = list(course.homes), catalogue_of(course).stand_ins
        self.mishaps: list[Event] = []  # of the latest load
        self.fatal: dict[tuple[str, Statement], Event] = {}  # they end the worker: left out
        self._slow: set[tuple[str, Statement]] = set()

    def load(
        self, session: Session, programs: Mapping[str, Program], stand_ins: Sequence[str]
    ) -> Event | None:
        """The error, if an answer is not there at the end, or if the worker is not."""
        self.mishaps = []
        for name, program in programs.items():
            if error := self._load_one(session, name, program, stand_ins):
                return error
        return None

    def _load_one(
        self, session: Session, name: str, program: Program, stand_ins: Sequence[str]
    ) -> Event | None:
        # Those at the top go in one request. From the first that may end the worker, each has one.
        safe = list(itertools.takewhile(partial(_is_safe, program), program.statements))
        request = {
            "do": "load",
            "programs": {name: program.with_statements(safe).to_json()},
            "settings": {name: program.setting()},
            "stand_ins": {other: self._stand_ins[other] for other in stand_ins},
            "names": self._names,
            "seconds": self.seconds,
        }
        outcome = ask(session, request, {})
        self.mishaps += outcome.mishaps
        for statement in program.statements[len(safe) :]:
            if outcome.is_lost:
                break
            if ending := self.fatal.get((program.path, statement)):
                self.mishaps.append(ending)
            else:
                outcome = self._run(session, name, program.path, statement)
        return outcome.error

    def _run(self, session: Session, name: str, path: str, statement: Statement) -> Response:
        key = path, statement
        seconds = min(SECOND_CHANCE_SECONDS, self.seconds) if key in self._slow else self.seconds
        request = {"do": "run", "name": name, "line": statement.line, "text": statement.text}
        outcome = ask(session, request | {"seconds": seconds}, {})
        self.mishaps += outcome.mishaps
        if any(each.kind == "timeout" and each.frames[-1][0] == path for each in outcome.mishaps):
            self._slow.add(key)
        if outcome.error and outcome.is_lost:
            frame = path, statement.line, statement.text[:200]
            outcome.error = replace(outcome.error, frames=[frame])
            if len(self.fatal) < MOST_FATAL_STATEMENTS:
                self.fatal[key] = outcome.error
        return outcome
