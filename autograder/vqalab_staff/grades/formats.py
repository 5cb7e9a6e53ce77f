"""The stored form of a run, a record and the decisions, and the way from format 1 to today's."""

import math
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

import cattrs

from vqalab_staff.grades.records import Decision, Record, Run
from vqalab_staff.grades.waits import Cause

FORMAT = 2  # of run.json, decisions.json and the records
PUBLIC_FORMAT = 1  # of result.json and the history, which only ever gain fields

Stored = dict[str, Any]
Seen = dict[str, dict[str, Stored]]  # by student and assignment: see `nbgrader.formgrader`


# Of a decision's value, where that is neither a number nor a time.
_TYPES = {"choose": dict, "hand-in": str, "comment": str, "accept": list, "excuse": bool}


def _number(value: Any, _: type) -> float:
    """A whole number stays one, so that what is stored again has the same bytes."""
    if type(value) not in (int, float):
        raise TypeError(f"{value!r} is no number")
    return value


_converter = cattrs.Converter(detailed_validation=False)
_converter.register_structure_hook(float, _number)
_converter.register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text))


def stored_run(run: Run) -> Stored:
    stored: Stored = {"seed": run.request.seed} | asdict(run)  # the seed stands on top, for people
    # JSON has no infinity, which is what max_days is where the policy sets none.
    late = asdict(run.course.late)
    stored["course"]["late"] = {key: value for key, value in late.items() if value < math.inf}
    return stored


def run_from(stored: Stored) -> Run:
    if stored["format"] == 1 and stored.get("teams"):  # any roster's groups shared their work
        for assignment in stored["course"]["assignments"]:
            assignment["groups"] = True
    return _converter.structure(stored, Run)


def record_from(stored: Stored) -> Record:
    if stored["format"] == 1:
        cause = Cause.UNGRADED if stored["status"] == "ungraded" else Cause.FILES
        stored["doubts"] = [{"cause": cause, "text": text} for text in stored["staff_notes"]]
    return _converter.structure(stored, Record)


def stored_ledger(decisions: list[Decision], seen: Seen) -> Stored:
    stored: Stored = {"decisions": [asdict(decision) for decision in decisions]}
    return stored | ({"nbgrader": seen} if seen else {})


def ledger_from(stored: Stored) -> tuple[list[Decision], Seen]:
    decisions = _converter.structure(stored["decisions"], list[Decision])
    for decision in decisions:
        if not _is_sound(decision):
            raise ValueError(f"decision {decision.number} is {decision.kind} {decision.value!r}")
    if stored["format"] == 1:
        decisions = _with_one_comment(decisions)
    return decisions, stored.get("nbgrader", {})


def _is_sound(decision: Decision) -> bool:
    kind, value = decision.kind, decision.value
    for _text, *marks in decision.criteria or ():
        if len(marks) != 2 or any(type(mark) not in (int, float) for mark in marks):
            return False
    if kind in ("extend", "handed-in") and isinstance(value, str):
        return datetime.fromisoformat(value).tzinfo is not None
    if kind in _TYPES:
        return isinstance(value, _TYPES[kind])
    is_number = type(value) in (int, float) and math.isfinite(value)
    return is_number or (kind == "mark" and value is None)


def _with_one_comment(decisions: list[Decision]) -> list[Decision]:
    """Format 1 showed formgrader's comment beside a mark's reason. Now the later holds both."""
    latest: dict[tuple[str, str, str], str] = {}
    joined = []
    for decision in decisions:
        if decision.kind in ("mark", "comment") and not decision.undone:
            matter = decision.student, decision.subject
            if decision.remark or decision.kind == "comment":
                latest[(*matter, decision.kind)] = decision.remark
                texts = [latest.get((*matter, kind)) for kind in ("mark", "comment")]
                both = "\n\n".join(filter(None, texts))
                is_mark = decision.kind == "mark"
                decision = (
                    replace(decision, reason=both) if is_mark else replace(decision, value=both)
                )
        joined.append(decision)
    return joined
