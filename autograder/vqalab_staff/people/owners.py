"""Whose hand-in a name stands for, where a tool has put the same words around every id."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from vqalab_staff.people.sheet import plain, same_id

_WORD = re.compile(r"[^\s_.-]+")

_Frame = tuple[str, str]  # what comes before an id, and what after


def owners(holders: Collection[str], ids: Collection[str]) -> dict[str, str]:
    """For each name of a hand-in, the student: `vqa-a4-ada` is the roster's `ada`.

    The words around an id must be those that other hand-ins have too, so that `mary-ann` is not
    taken for `ann`. A name stands for itself if it is an id, or holds none, or if two hand-ins
    would be one student's.
    """
    spellings = {same_id(each): each for each in sorted(ids)}
    owner = {holder: holder for holder in holders}
    exact = {h for h in owner if same_id(h) in spellings or same_id(plain(h)) in spellings}
    readings: dict[_Frame, dict[str, str]] = defaultdict(dict)
    for holder in owner.keys() - exact:
        for frame, inner in _readings(holder):
            if same_id(inner) in spellings:
                readings[frame][holder] = spellings[same_id(inner)]

    found: dict[str, str] = {}
    taken: list[_Frame] = []
    for frame in sorted(readings, key=lambda f: (-len(readings[f]), len(f[1]), len(f[0]), f)):
        new = {holder: id_ for holder, id_ in readings[frame].items() if holder not in found}
        sharing = sum(_is_within(holder, frame) for holder in owner)
        is_usual = len(new) > 1 or (not found and 2 * sharing > len(owner))
        is_longer = any(frame[0].startswith(a) and frame[1].endswith(b) for a, b in taken)
        if is_usual and not is_longer:
            found |= new
            taken.append(frame)
    claims = Counter(map(same_id, [*exact, *found.values()]))
    return owner | {holder: id_ for holder, id_ in found.items() if claims[same_id(id_)] == 1}


def _readings(name: str) -> Iterator[tuple[_Frame, str]]:
    """Each run of its words, with what is around it."""
    for first, last in itertools.combinations_with_replacement(_WORD.finditer(name), 2):
        start, end = first.start(), last.end()
        yield (name[:start].casefold(), name[end:].casefold()), name[start:end]


def _is_within(name: str, frame: _Frame) -> bool:
    return name.casefold().startswith(frame[0]) and name.casefold().endswith(frame[1])
