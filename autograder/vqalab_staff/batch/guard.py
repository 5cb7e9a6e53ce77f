"""What a run would do to a folder's marks that the TA may not have meant."""

from collections.abc import Iterator

from vqalab_staff.batch.plan import RunPlan, assignments_of, is_other_assignment
from vqalab_staff.batch.roll import Roll
from vqalab_staff.grades.records import Decision, Run
from vqalab_staff.grades.store import Store
from vqalab_staff.intake.hand_ins import HandIn
from vqalab_staff.intake.versions import content_in
from vqalab_staff.people.roster import are_two_people
from vqalab_staff.words import some

_A_FEW = 3  # fewer students than this may well all have handed in again


def doubts(
    store: Store, plan: RunPlan, decisions: list[Decision], is_repeat: bool
) -> Iterator[str]:
    """What needs the TA's word. A repeat has the same sources as the last run."""
    before, roll = plan.before, plan.roll
    standing = [decision for decision in decisions if not decision.undone]
    yield from _untimed(store, plan)
    if not before:
        if standing:
            yield "Without run.json, nothing says that its decisions are about this work."
        return
    yield from _misapplied(before, roll, standing)
    yield from _regrouped(before, plan.run, standing)
    if not plan.only and not is_repeat:
        yield from _reassigned(store, before, roll, standing)
        yield from _dropped(store, before, roll)
    if plan.others and before.course.points != plan.course.points:
        yield f"The marks of {some(plan.others)} would be for other exercises than now."


def is_scratch(store: Store, run: Run) -> bool:
    """Whether the folder holds nothing but what the hand-ins give again."""
    return not (run.request.roster or run.request.nbgrader or store.standing_decisions())


def other_class(store: Store, before: Run, hand_ins: dict[str, HandIn]) -> str | None:
    """Why these hand-ins seem to be another class's than the folder's."""
    shared = [student for student in hand_ins if student in before.students]
    if 2 * len(shared) < min(len(hand_ins), len(before.students)):
        return f"only {len(shared)} of the {len(hand_ins)} students were here before"
    least = 1 if _is_replaced(before, hand_ins) else _A_FEW
    compared = 0
    for student in shared:
        if earlier := store.record(student).content:
            if content_in(hand_ins[student]) == earlier:
                return None
            compared += 1
    return "every hand-in is another than before" if compared >= least else None


def _is_replaced(before: Run, hand_ins: dict[str, HandIn]) -> bool:
    sources = {hand_in.source for hand_in in hand_ins.values()}
    return bool(before.request.sources) and sources.isdisjoint(before.request.sources)


def _has_changed(store: Store, student: str, hand_in: HandIn) -> bool:
    earlier = store.record(student).content
    return bool(earlier) and content_in(hand_in) != earlier


def _misapplied(before: Run, roll: Roll, standing: list[Decision]) -> Iterator[str]:
    """Decisions that would count for another assignment or class."""
    if not standing:
        return
    old, new = assignments_of(before.course), assignments_of(roll.course)
    unbound = [d for d in standing if not d.subject and d.kind not in ("choose", "hand-in")]
    if is_other_assignment(before, roll.course) or (old != new and unbound):
        yield (
            f"Its decisions ({_numbers(unbound or standing)}) were made for {some(old)}, "
            f"and would count for {some(new)}."
        )
    for student in sorted({decision.student for decision in standing}):
        was, now = before.students.get(student, ""), roll.names.get(student, "")
        if are_two_people(was, now):
            yield f"The decisions about {was} ({student}) would count for {now}."


def _reassigned(store: Store, before: Run, roll: Roll, standing: list[Decision]) -> Iterator[str]:
    """Decisions that would count for other hand-ins than they were made for."""
    if standing and (cause := other_class(store, before, roll.hand_ins)):
        yield f"Its decisions ({_numbers(standing)}) seem to be about another class: {cause}."
    elif _is_replaced(before, roll.hand_ins):
        decided = {d.student for d in standing if d.kind != "extend"} & roll.hand_ins.keys()
        if changed := [s for s in sorted(decided) if _has_changed(store, s, roll.hand_ins[s])]:
            yield f"The decisions about {some(changed)} were made for other hand-ins than these."


def _regrouped(before: Run, now: Run, standing: list[Decision]) -> Iterator[str]:
    """Decisions about a group's hand-in that would count for other students than they did."""
    moved = [
        decision
        for decision in standing
        if decision.is_shared and before.team_of(decision.student) != now.team_of(decision.student)
    ]
    if moved:
        students = some(sorted({decision.student for decision in moved}))
        yield (
            f"The groups of {students} have changed, so the decisions ({_numbers(moved)}) would "
            "count for their new partners, and no longer for the old."
        )


def _dropped(store: Store, before: Run, roll: Roll) -> Iterator[str]:
    """Marks that would go because a source was left out."""
    sources = {*roll.request.sources, *roll.request.own_sources.values()}
    if {*before.request.sources, *before.request.own_sources.values()} <= sources:
        return
    absent = [student for student in before.students if student not in roll.hand_ins]
    if is_scratch(store, before) and len(absent) < len(roll.hand_ins):
        return  # the class again, from another place
    if gone := [student for student in absent if store.record(student).status == "graded"]:
        yield (
            f"The marks of {some(gone)} would go, as their hand-ins are not among these. "
            "To add to the class, name the earlier sources too, or use --student."
        )


def _untimed(store: Store, plan: RunPlan) -> Iterator[str]:
    """Late penalties and extensions that would go."""
    before, roll = plan.before, plan.roll
    dated = {assignment.name for assignment in roll.course.assignments if assignment.due}
    if before and before.request.course != roll.request.course:
        undated = set(assignments_of(roll.course)) - dated
        if lost := [a.name for a in before.course.assignments if a.due and a.name in undated]:
            yield f"{some(lost)} would lose its due date, which {roll.request.course} lacks."
    if not dated:
        return
    without_time, without_deadline = [], []
    for student, now in plan.times.items():
        record = store.record(student)
        if record.submitted and not (now.submitted or roll.hand_ins[student].commit):
            without_time.append(student)
        if (record.due and not now.due) or (record.extended and not now.extended):
            without_deadline.append(student)
    if without_time:
        yield f"The times at which {some(without_time)} handed in would go, with any penalties."
    if without_deadline:
        yield f"The roster's own deadlines for {some(without_deadline)} would go."


def _numbers(decisions: list[Decision]) -> str:
    return some([str(decision.number) for decision in decisions])
