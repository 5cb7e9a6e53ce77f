"""Whose files are whose, in a folder of students or a download from Canvas or Moodle."""

from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab_staff.intake.commits import Commit
from vqalab_staff.intake.platforms import Label, looks_downloaded, read_labels
from vqalab_staff.intake.tree import Item
from vqalab_staff.intake.wrappers import Download, is_handout, owner_of
from vqalab_staff.people.sheet import same_id


@dataclass
class HandIn:
    """One student's files, not yet read."""

    student: str  # the platform's id, or the name of the folder
    name: str = ""
    origin: str = "folder"  # or "canvas" or "moodle"
    late: bool = False  # Canvas says that a hand-in was late, but not by how much
    items: list[Item] = field(default_factory=list)
    uploads: dict[str, int] = field(default_factory=dict)  # Canvas numbers files as they arrive
    source: str = ""  # the folder or zip that the TA named
    commit: Commit | None = None  # if it is read from a repository's history
    until: datetime | None = None  # no later commit was seen
    problem: str = ""  # why it cannot be read at all
    doubts: list[str] = field(default_factory=list)  # why a person must look at it

    def contents(self) -> Iterable[Item]:
        """The student's own files: without the folder that only names the student."""
        for item in self.items:
            yield from item.children() if item.children else [item]

    def timestamps(self, course: Course) -> dict[str, str]:
        """nbgrader's `timestamp.txt`, by assignment; the one for all of them has the key "".

        In a download, zip or repository, such a file is the student's own word, and is not read.
        """
        if self.origin != "folder" or self.commit:
            return {}
        items = list(self.contents())
        if any(item.name == ".git" for item in items):
            return {}
        folders = {"": items} | {
            item.name: list(item.children())
            for item in items
            if item.children and item.name in course.homes.values()
        }
        stamps = {}
        for assignment, inside in folders.items():
            for item in inside:
                if item.name == "timestamp.txt" and item.open:
                    with item.open() as file:
                        stamps[assignment] = file.read(100).decode("utf-8-sig", "replace").strip()
        return stamps


def find_hand_ins(
    sources: Iterable[Path],
    course: Course,
    out: Path,
    stack: ExitStack,
    known: Collection[str] = (),
) -> tuple[dict[str, HandIn], list[str]]:
    """Every student's hand-in, and the names of what belongs to nobody.

    A student in a later source replaces the same student in an earlier one. `stack` closes zips.
    Where a name could be read in two ways, the ids that are `known` decide.
    """
    hand_ins: dict[str, HandIn] = {}
    strays: list[str] = []
    for source in sources:
        if source.resolve() == out.resolve():
            raise UsageError(f"{source} holds the hand-ins. Name another folder for the grades.")
        expected = {same_id(student) for student in (*known, *hand_ins)}
        items = Download(source, course, stack, expected).items()
        items = [item for item in items if source.resolve() / item.name != out.resolve()]
        found = _sort_out(items, course, expected, strays)
        if not found:
            raise UsageError(
                f"{source} holds no hand-in: it should have a folder for each student, "
                "or be a download from Canvas or Moodle."
            )
        for student, hand_in in found.items():
            hand_in.source = str(source)
            if earlier := hand_ins.get(student):
                hand_in.name = hand_in.name or earlier.name
            hand_ins[student] = hand_in
    return dict(sorted(hand_ins.items())), strays


def _sort_out(
    items: list[Item], course: Course, known: Collection[str], strays: list[str]
) -> dict[str, HandIn]:
    downloaded = [item for item in items if looks_downloaded(item)]
    others = [item for item in items if owner_of(item) and not looks_downloaded(item)]
    labels = read_labels(downloaded, sum(not is_handout(item, course) for item in others), known)
    found: dict[str, HandIn] = {}
    for item in items:
        if label := labels.get(item.name):
            hand_in = _from_platform(item, label)
        elif (owner := owner_of(item)) and not is_handout(item, course):
            hand_in = HandIn(owner, items=[item])
        else:
            strays.append(item.name)
            continue
        if (first := found.setdefault(hand_in.student, hand_in)) is not hand_in:
            _merge(first, hand_in)
    return found


def _from_platform(item: Item, label: Label) -> HandIn:
    own = replace(item, name=label.file or item.name)
    uploads = {} if label.upload is None else {own.name: label.upload}
    return HandIn(label.student, label.name, label.origin, label.late, [own], uploads)


def _merge(hand_in: HandIn, more: HandIn) -> None:
    """Add a further file of the same student."""
    hand_in.late |= more.late
    hand_in.name = hand_in.name or more.name
    if more.origin != "folder":
        hand_in.origin = more.origin
    item = more.items[0]
    if more.uploads:
        upload = more.uploads[item.name]
        if item.name in hand_in.uploads:
            item = replace(item, name=f"{upload}/{item.name}")
        hand_in.uploads[item.name] = upload
    hand_in.items.append(item)
