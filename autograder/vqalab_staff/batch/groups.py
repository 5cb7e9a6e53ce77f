"""Give each member of a group the group's hand-in. Where there are several, nobody guesses."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab_staff.archives import digest
from vqalab_staff.batch.holdings import Holdings
from vqalab_staff.grades.records import Decision
from vqalab_staff.intake.copies import Copy
from vqalab_staff.people.roster import Enrolled, group_key
from vqalab_staff.words import some


@dataclass
class Shared:
    hand_ins: dict[str, Copy]  # by student
    teams: dict[str, str] = field(default_factory=dict)  # as `Run.teams`
    holders: dict[str, list[str]] = field(default_factory=dict)  # by student: who handed it in
    rivals: dict[str, list[str]] = field(default_factory=dict)  # by student: the group's hand-ins
    contents: dict[str, str] = field(default_factory=dict)  # by student: a digest of those
    doubts: dict[str, str] = field(default_factory=dict)


def share(holdings: Holdings, course: Course, decisions: list[Decision]) -> Shared:
    """A roster's groups may be tutorials, so only an assignment for groups shares any work."""
    found, roster = holdings.hand_ins, holdings.roster
    members: dict[str, list[str]] = defaultdict(list)
    for student, row in roster.items():
        if row.group:
            members[group_key(row.group)].append(student)
    by_groups = {copy.source for copy in found.values() if _is_moodles_group(copy, members)}
    if not (by_groups or all(assignment.groups for assignment in course.assignments)):
        _refuse_groups([holder for holder in found if holder not in roster], members, course)
        return Shared(dict(found))

    shared = Shared({})
    handed_in: dict[str, dict[str, Copy]] = defaultdict(dict)  # by group and holder
    for holder, copy in found.items():
        is_numbered_by_group = copy.origin == "moodle" and copy.source in by_groups
        if is_numbered_by_group and not _is_moodles_group(copy, members):
            # The roster lacks this group, and its number may be a participant's.
            shared.hand_ins[f"{copy.name} {holder}"] = copy
        elif group := _group_of(copy, roster, members):
            handed_in[group][holder] = copy
        else:
            shared.hand_ins[holder] = copy
    chosen = [d for d in decisions if d.kind == "hand-in" and not d.undone]
    for group, own in handed_in.items():
        choices = [d for d in chosen if d.student in members[group] and d.value in own]
        choice = choices[-1] if choices else None
        _settle(shared, [roster[student] for student in members[group]], own, choice)
    shared.hand_ins = dict(sorted(shared.hand_ins.items()))
    return shared


def _refuse_groups(holders: list[str], groups: Collection[str], course: Course) -> None:
    if named := [holder for holder in holders if group_key(holder) in groups]:
        alone = next(assignment for assignment in course.assignments if not assignment.groups)
        raise UsageError(
            f"The hand-in {named[0]} is named for a group. If groups work together, write "
            f"`groups = true` below [assignments.{alone.name}] in course.toml."
        )


def _is_moodles_group(copy: Copy, groups: Collection[str]) -> bool:
    """Moodle names and numbers the files by the group, if its assignment is set for groups."""
    return copy.origin == "moodle" and group_key(copy.name) in groups


def _group_of(copy: Copy, roster: dict[str, Enrolled], groups: Collection[str]) -> str:
    if _is_moodles_group(copy, groups):
        return group_key(copy.name)
    if copy.holder in roster:
        return group_key(roster[copy.holder].group)
    return group_key(copy.holder) if group_key(copy.holder) in groups else ""


def _settle(
    shared: Shared, team: list[Enrolled], own: dict[str, Copy], choice: Decision | None
) -> None:
    group = team[0].group
    content = digest(repr(sorted((holder, copy.essence) for holder, copy in own.items())).encode())
    filled = [holder for holder, copy in own.items() if copy.essence]  # an empty one is no rival
    counting = [choice.value] if choice else filled or list(own)
    is_one = len({own[holder].essence for holder in counting}) == 1
    for member in team:
        student = member.student
        if len(own) > 1:
            shared.rivals[student], shared.contents[student] = list(own), content
        if choice and len(own) > 1 and choice.answer != content:
            shared.doubts[student] = (
                f"The hand-ins of the group {group} have changed since decision {choice.number}."
            )
        if is_one:
            copy = own[student if student in counting else counting[0]]
            shared.holders[student] = [h for h in counting if _is_personal(own[h], group)]
            if len(team) > 1:
                shared.teams[student] = group
        else:
            shared.doubts[student] = (
                f"The group {group} has different hand-ins, from {some(list(own))}. Until you "
                "choose one, each counts only for the student who handed it in."
            )
            if student not in own or not _is_personal(own[student], group):
                continue
            copy = own[student]
        shared.hand_ins[student] = replace(copy, name=member.name)


def _is_personal(copy: Copy, group: str) -> bool:
    """Whether it came under a member's id."""
    came_under = copy.name if copy.origin == "moodle" else copy.holder
    return group_key(came_under) != group_key(group)
