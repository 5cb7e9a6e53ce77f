"""Give each member of a group the group's hand-in. Where there are several, nobody guesses."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from vqalab_staff.grades.records import Decision
from vqalab_staff.intake.hand_ins import HandIn
from vqalab_staff.intake.tree import Refused
from vqalab_staff.intake.versions import content_of, digest, read_contents
from vqalab_staff.people.roster import Enrolled, group_key
from vqalab_staff.words import some


@dataclass
class Shared:
    hand_ins: dict[str, HandIn]  # by student
    teams: dict[str, str] = field(default_factory=dict)  # as `Run.teams`
    holders: dict[str, list[str]] = field(default_factory=dict)  # by student: who handed it in
    rivals: dict[str, list[str]] = field(default_factory=dict)  # by student: the group's hand-ins
    contents: dict[str, str] = field(default_factory=dict)  # by student: a digest of those
    notes: dict[str, str] = field(default_factory=dict)


def share(
    found: dict[str, HandIn], roster: dict[str, Enrolled], decisions: list[Decision]
) -> Shared:
    chosen = [d for d in decisions if d.kind == "hand-in" and not d.undone]
    members: dict[str, list[str]] = defaultdict(list)
    for student, enrolled in roster.items():
        if enrolled.group:
            members[group_key(enrolled.group)].append(student)
    handed_in: dict[str, dict[str, HandIn]] = defaultdict(dict)  # by group and holder
    shared = Shared({})
    by_groups = {h.source for h in found.values() if _is_moodles_group(h, members)}
    for holder, hand_in in found.items():
        is_numbered_by_group = hand_in.origin == "moodle" and hand_in.source in by_groups
        if is_numbered_by_group and not _is_moodles_group(hand_in, members):
            # The roster lacks this group, and its number may be a participant's.
            stranger = f"{hand_in.name} {holder}"
            shared.hand_ins[stranger] = replace(hand_in, student=stranger)
        elif group := _group_of(hand_in, roster, members):
            handed_in[group][holder] = hand_in
        else:
            shared.hand_ins[holder] = hand_in
    for group, own in handed_in.items():
        choices = [d for d in chosen if d.student in members[group] and d.value in own]
        choice = choices[-1] if choices else None
        _settle(shared, [roster[student] for student in members[group]], own, choice)
    shared.hand_ins = dict(sorted(shared.hand_ins.items()))
    return shared


def _is_moodles_group(hand_in: HandIn, members: dict[str, list[str]]) -> bool:
    """Moodle names and numbers a group's files by the group."""
    return hand_in.origin == "moodle" and group_key(hand_in.name) in members


def _group_of(hand_in: HandIn, roster: dict[str, Enrolled], members: dict[str, list[str]]) -> str:
    if _is_moodles_group(hand_in, members):
        return group_key(hand_in.name)
    if hand_in.student in roster:
        return group_key(roster[hand_in.student].group)
    return group_key(hand_in.student) if group_key(hand_in.student) in members else ""


def _settle(
    shared: Shared, team: list[Enrolled], own: dict[str, HandIn], choice: Decision | None
) -> None:
    group = team[0].group
    essences = {holder: _essence(own[holder]) if len(own) > 1 else "" for holder in own}
    content = digest(repr(sorted(essences.items())).encode())
    filled = [holder for holder in own if essences[holder]]  # an empty folder is no rival
    counting = [choice.value] if choice else filled or list(own)
    is_one = len({essences[holder] for holder in counting}) == 1
    for member in team:
        student = member.student
        if len(own) > 1:
            shared.rivals[student], shared.contents[student] = list(own), content
        if choice and len(own) > 1 and choice.answer != content:
            shared.notes[student] = (
                f"The hand-ins of the group {group} have changed since decision "
                f"{choice.number}. `choose` one again."
            )
        if is_one:
            hand_in = own[student if student in counting else counting[0]]
            shared.holders[student] = [h for h in counting if _is_personal(own[h], group)]
            if len(team) > 1:
                shared.teams[student] = group
        else:
            shared.notes[student] = (
                f"The group {group} has different hand-ins, from {some(list(own))}. Until you "
                "`choose` one, each counts only for the student who handed it in."
            )
            if student not in own or not _is_personal(own[student], group):
                continue
            hand_in = own[student]
        shared.hand_ins[student] = replace(hand_in, student=student, name=member.name)


def _is_personal(hand_in: HandIn, group: str) -> bool:
    """Whether it came under a member's id."""
    came_under = hand_in.name if hand_in.origin == "moodle" else hand_in.student
    return group_key(came_under) != group_key(group)


def _essence(hand_in: HandIn) -> str:
    try:
        contents = read_contents(hand_in)
    except Refused as cause:
        return str(cause)
    documents = sorted(file.size for file in contents.documents)
    is_empty = not (contents.files or contents.unread or contents.notes)
    return "" if is_empty else f"{content_of(contents.files)} {documents}"
