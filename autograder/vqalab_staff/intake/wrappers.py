"""Find the level at which a source has its students, below any folders that only wrap them."""

from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from vqalab.engine.facade import Course, is_ignored
from vqalab.errors import UsageError
from vqalab_staff.intake.platforms import looks_downloaded
from vqalab_staff.intake.tree import DAMAGE, MAX_DEPTH, Item, in_zip, on_disk
from vqalab_staff.intake.unpack import unpack
from vqalab_staff.intake.unread import definitions
from vqalab_staff.people.sheet import plain, same_id

_MOST_VERSIONS = 2  # more files with the same answers are likelier a class than one student's


def owner_of(item: Item) -> str | None:
    """The student whom a folder, zip or file is named for, outside a platform's download."""
    if not item.open:
        return item.name
    return PurePosixPath(item.name).stem if item.is_zip or not is_ignored(item.name) else None


def is_handout(item: Item, course: Course) -> bool:
    names = {*course.homes.values(), "assignments", "notebooks", "release", "vqalab"}
    return PurePosixPath(item.name).stem in names


@dataclass
class Download:
    """A folder or zip that the TA named."""

    path: Path
    course: Course
    stack: ExitStack  # it closes the zips
    known: Collection[str]  # the ids and groups that are expected, each as `same_id` gives it

    def items(self) -> list[Item]:
        root = on_disk(self.path)
        if not (root.children or root.is_zip):
            raise UsageError(f"{self.path} is neither a folder nor a zip.")
        try:
            items = self._inside(root)
        except DAMAGE as error:
            raise UsageError(f"{self.path} cannot be read ({error}). Download it again.") from error
        for _ in range(MAX_DEPTH):
            if not (wrappers := self._wrappers(root, items)):
                break
            items = self._unwrap(items, wrappers)

        mine = [item.name for item in items if is_handout(item, self.course)]
        if mine and 2 * len(mine) >= sum(bool(owner_of(item)) for item in items):
            raise UsageError(
                f"{self.path} holds {mine[0]}, so it looks like one student's work. "
                "Name the folder that has a folder for each student, as in by-mail/1042/."
            )
        return items

    def _inside(self, item: Item) -> list[Item]:
        if item.is_zip and item.open:
            item = in_zip(item.name, self.stack.enter_context(item.open()))
        children = item.children() if item.children else ()
        visible = (c for c in children if not c.name.startswith((".", "__MACOSX", "__pycache__")))
        return sorted(visible, key=lambda child: child.name)

    def _peek(self, item: Item) -> list[Item]:
        try:
            return self._inside(item)
        except (*DAMAGE, UsageError):
            return []  # then it is one student's, and their result will say what is wrong

    def _is_known(self, item: Item) -> bool:
        owner = owner_of(item) or ""
        return bool(owner) and (same_id(owner) in self.known or plain(owner) in self.known)

    def _wrappers(self, root: Item, items: list[Item]) -> list[Item]:
        owned = [item for item in items if owner_of(item) or looks_downloaded(item)]
        if not owned or any(map(looks_downloaded, owned)):
            return []
        if len(owned) == 1:
            return owned if self._is_wrapper(root, owned[0]) else []
        folders = [item for item in owned if item.children and not self._is_known(item)]
        if 2 * len(folders) <= len(owned):
            return []
        inside = [(folder, self._peek(folder)) for folder in folders]
        sections = [
            folder
            for folder, children in inside
            if any(map(self._is_known, children))
            or (children and all(map(looks_downloaded, children)))
        ]
        if 2 * len(sections) >= len(owned):
            return sections
        # Students name their own subfolders alike, but no two sections have the same students.
        names = Counter(c.name for _, children in inside for c in children if c.children)
        if max(names.values(), default=1) == 1:
            crowded = [(f, rivals) for f, c in inside if (rivals := self._rival_folders(c))]
            if 2 * len(crowded) >= len(owned):
                raise self._ambiguous(*crowded[0])
        return []

    def _is_wrapper(self, root: Item, only: Item) -> bool:
        """Whether the only folder or zip holds the class, and is not a class of one."""
        within = self._peek(only)
        if within and root.is_zip and f"{only.name}.zip" == root.name:
            return True
        known_within = sum(map(self._is_known, within))
        if self._is_known(only):
            return known_within > 1
        if known_within or any(map(looks_downloaded, within)) or self._rival_folders(within):
            return True
        owned = [item for item in within if owner_of(item)]
        if len(owned) == 1 and (owned[0].children or owned[0].is_zip):
            return not is_handout(owned[0], self.course) and self._is_wrapper(only, owned[0])
        rivals = self._rivals(owned)
        numbers = tuple(name.partition("_")[0] for name in self.course.homes.values())
        are_versions = len(rivals) <= _MOST_VERSIONS and any(
            item.name.lower().startswith(numbers) for item in rivals
        )
        if rivals and not are_versions and not any(is_handout(i, self.course) for i in owned):
            raise self._ambiguous(only, rivals)
        return False

    def _rival_folders(self, items: list[Item]) -> list[Item]:
        """Several hand-ins side by side, with no code of the folder's own."""
        owned = [item for item in items if owner_of(item)]
        if any(is_handout(i, self.course) or not (i.children or i.is_zip) for i in owned):
            return []
        return self._rivals(owned)

    def _rivals(self, items: list[Item]) -> list[Item]:
        """Those that answer one and the same exercise, if there are several."""
        if len(items) < 2:
            return []
        holders: dict[str, list[Item]] = {}
        for item in items:
            try:
                files = unpack([item]).files.values()
            except UsageError:
                continue
            for name in self.course.homes.keys() & {n for f in files for n in definitions(f)}:
                holders.setdefault(name, []).append(item)
                if len(holders[name]) > _MOST_VERSIONS:
                    return holders[name]
        return next((found for _, found in sorted(holders.items()) if len(found) > 1), [])

    def _unwrap(self, items: list[Item], wrappers: list[Item]) -> list[Item]:
        found = [item for item in items if item not in wrappers]
        homes = {owner_of(item) or item.name: self.path.name for item in found if owner_of(item)}
        for wrapper in wrappers:
            for item in self._peek(wrapper):
                owner = owner_of(item)
                if owner and homes.setdefault(owner, wrapper.name) != wrapper.name:
                    raise UsageError(
                        f"{self.path} has {owner} in both {homes[owner]} and {wrapper.name}. "
                        "If these are two students, rename one; otherwise remove one."
                    )
                found.append(item)
        return found

    def _ambiguous(self, folder: Item, rivals: list[Item]) -> UsageError:
        return UsageError(
            f"In {self.path}, {folder.name} holds {rivals[0].name} and {rivals[1].name}, which "
            "answer the same exercises: they may be two students, or one student's versions. "
            "Give a --roster, or name the folders that hold the students."
        )
