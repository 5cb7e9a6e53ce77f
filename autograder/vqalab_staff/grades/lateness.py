"""A student's own deadline, when they handed in, and what that costs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo

from vqalab.engine.facade import Assignment, Course, LatePolicy
from vqalab_staff.grades.records import Decision, Record
from vqalab_staff.people.times import show_time
from vqalab_staff.words import counted

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Timing:
    """One student and one assignment."""

    due: datetime  # the student's own
    submitted: datetime | None
    days: int = 0
    share: float = 0  # of the marks earned, that is lost
    reason: str = ""
    doubt: str = ""
    slipped: int = 0  # how many of the `days` the student's slip days cover
    is_extended: bool = False


def days_late(submitted: datetime, due: datetime, policy: LatePolicy) -> int:
    """Each day or part of a day counts, from the end of the grace period.

    If both are in one named zone, the days are the calendar's, also when the clocks change.
    """
    grace = timedelta(minutes=policy.grace_minutes)
    passed = submitted.astimezone(timezone.utc) - due if due.tzinfo else submitted - due
    return max(1, math.ceil((submitted - due - grace) / _DAY)) if passed > grace else 0


def share_lost(days: int, policy: LatePolicy) -> float:
    return 1 if days > policy.max_days else min(1, days * policy.percent_per_day / 100)


def penalty_for(policy: LatePolicy, score: float, seconds_late: float) -> float:
    """In nbgrader's terms."""
    due = datetime.min
    days = days_late(due + timedelta(seconds=seconds_late), due, policy)
    return round(score * share_lost(days, policy), 4)


def has_penalties(policy: LatePolicy) -> bool:
    return policy.percent_per_day > 0 or policy.max_days < math.inf


def by_due_date(assignments: Iterable[Assignment]) -> list[Assignment]:
    """Those that have one, in the order in which they spend slip days."""
    dated = [(a.due, a.name, a) for a in assignments if a.due]
    return [assignment for *_, assignment in sorted(dated, key=lambda entry: entry[:2])]


def due_earlier(graded: Course, whole: Course) -> dict[str, list[str]]:
    """For each graded assignment, the others that may have spent slip days before it."""
    order = [a.name for a in by_due_date(whole.assignments) if a.selectable]
    here = [a.name for a in graded.assignments if a.name in order and whole.late.slip_days]
    earlier = {name: [o for o in order[: order.index(name)] if o not in here] for name in here}
    return {name: others for name, others in earlier.items() if others}


def timing_of(
    record: Record,
    assignment: Assignment,
    course: Course,
    decisions: list[Decision],
    slip_days: int = 0,
) -> Timing | None:
    """None without a due date. `slip_days` is what the student has left before it."""
    if not assignment.due:
        return None
    kinds = ("extend", "handed-in", "penalty")
    relevant = [d for d in decisions if d.kind in kinds and d.subject in ("", assignment.name)]
    said = {decision.kind: decision for decision in relevant}  # the last of each kind stands
    zone = course.zone or assignment.due.tzinfo
    common = assignment.due.astimezone(zone)
    try:
        due = _deadline(record, assignment, course, said.get("extend")).astimezone(zone)
        given = _handed_in(record, assignment, course, said.get("handed-in"))
        submitted = given.astimezone(zone) if given else None
        days = days_late(submitted, due, course.late) if submitted else 0
    except OverflowError:  # older versions stored any year
        doubt = "A decision holds an impossible time, and nothing is deducted: `undo` it."
        return Timing(common, None, doubt=doubt)

    slipped = min(days, slip_days)
    share, reason, doubt = share_lost(days - slipped, course.late), "", ""
    if given and submitted and (share or slipped):
        spent = f", less {counted(slipped, 'slip day')}" if slipped else ""
        reason = (
            f"{assignment.name} was {counted(days, 'day')} late{spent}, which costs {share:.0%}: "
            f"due {show_time(due)}, handed in {show_time(submitted)}"
        )
        if not course.zone and _may_be_the_clocks(given, due, course.late):
            doubt = (
                "If the clocks changed since the due date, the late penalty is a day too high. "
                "Name the `timezone` in course.toml, and run `regrade`."
            )
    last = relevant[-1] if relevant else None
    if last and last.kind == "penalty" and last.value != share:
        doubt = (
            f"nbgrader's late penalty of {last.value:.0%} counts, where the policy takes "
            f"{share:.0%}. To go by the policy, `undo` decision {last.number}."
        )
        share, reason = last.value, f"Lateness costs {last.value:.0%} of {assignment.name}"
    return Timing(due, submitted, days, share, reason, doubt, slipped, due > common)


def _deadline(
    record: Record, assignment: Assignment, course: Course, extension: Decision | None
) -> datetime:
    """The latest of the student's own due date and their extensions."""
    assert assignment.due
    zone = course.zone or assignment.due.tzinfo
    own = datetime.fromisoformat(record.due) if record.due else assignment.due
    dues = [own, datetime.fromisoformat(record.extended) if record.extended else own]
    if extension and isinstance(extension.value, str):
        dues.append(_time_in(extension, assignment, course.zone))
    elif extension:
        dues.append(min(own, assignment.due).astimezone(zone) + extension.value * _DAY)
    return max(dues)


def _handed_in(
    record: Record, assignment: Assignment, course: Course, decision: Decision | None
) -> datetime | None:
    if decision:
        return _time_in(decision, assignment, course.zone)
    stamp = record.submitted.get(assignment.name, record.submitted.get(""))
    return datetime.fromisoformat(stamp) if stamp else None


def _time_in(decision: Decision, assignment: Assignment, zone: tzinfo | None) -> datetime:
    """A time that was typed without a zone is in the course's, also if that was named later."""
    assert assignment.due
    time = datetime.fromisoformat(decision.value)
    is_local = decision.is_local
    if is_local is None:  # older versions gave such a time the due date's offset
        is_local = time.utcoffset() == assignment.due.utcoffset()
    return time.replace(tzinfo=zone) if zone and is_local else time


def _may_be_the_clocks(submitted: datetime, due: datetime, policy: LatePolicy) -> bool:
    """Whether the hand-in's offset is an hour behind the due date's, and that hour costs a day."""
    hour = timedelta(hours=1)
    is_behind = submitted.utcoffset() == (due.utcoffset() or timedelta()) - hour
    costs_a_day = days_late(submitted - hour, due, policy) < days_late(submitted, due, policy)
    return is_behind and costs_a_day and submitted.utcoffset() != timedelta()  # UTC has no seasons
