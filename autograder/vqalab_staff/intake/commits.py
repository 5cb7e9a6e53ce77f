"""A repository's commits: which were its latest at some time, their files, and when those came.

A commit counts from its own date, on whichever side of a merge it lies. The order of a merge's
parents says nothing: `git pull` puts the work that was pushed first on the second side.
"""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import partial

from vqalab.engine.facade import is_ignored
from vqalab_staff.intake.git import Repository, git
from vqalab_staff.intake.tree import Item, Refused

LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LATEST = 2**32  # seconds since 1970: a commit may claim any date
_FILE_MODES, _SUBMODULE_MODE = ("100644", "100755"), "160000"
_DIFF = "diff-tree", "-r", "-z", "--no-renames"


class Elsewhere(OSError):
    """The repository only points to this file or folder."""


IN_LFS = "it is a pointer to Git LFS, whose files are not fetched"
_IN_SUBMODULE = "it is a submodule or a nested repository, whose files are not in this one"


def may_hold_code(name: str) -> bool:
    return not is_ignored(name) or name.lower().endswith(".zip")


@dataclass(frozen=True)
class _Node:
    time: datetime
    parents: list[str]


class CommitGraph:
    """The commits of all branches, read once."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        tips = "".join(f"{tip}\n" for tip in (repository.head, *repository.branches.values()))
        options = "--topo-order", "--timestamp", "--parents", "--ignore-missing", "--stdin"
        self.nodes: dict[str, _Node] = {}  # children come before their parents
        for line in git(repository.folder, "rev-list", *options, given=tips).decode().splitlines():
            seconds, hash_, *parents = line.split()
            time = datetime.fromtimestamp(min(int(seconds), _LATEST), timezone.utc)
            self.nodes[hash_] = _Node(time, parents)
        if repository.head not in self.nodes:
            raise Refused("The repository has no commit that can be read.")

    def leading_to(self, tip: str) -> list[str]:
        """It and all of its ancestors, children first."""
        reached = {tip}
        for hash_, node in self.nodes.items():
            if hash_ in reached:
                reached.update(node.parents)
        return [hash_ for hash_ in self.nodes if hash_ in reached]

    def tips(self, head: str, time: datetime | None) -> list["Commit"]:
        """The last commits by then on the way to `head`, newest first.

        There are several where lines of work had diverged, and were merged only later.
        """
        tips, passed = [], set[str]()
        for hash_ in self.leading_to(head):
            node = self.nodes[hash_]
            if hash_ not in passed:
                if time and node.time > time:
                    continue
                tips.append(Commit(self, hash_))
            passed.update(node.parents)
        return sorted(tips, key=lambda tip: tip.time, reverse=True)

    def fork_of(self, commits: Collection["Commit"]) -> "Commit | None":
        """The last commit that leads to all of these."""
        shared = set.intersection(*(set(self.leading_to(commit.hash)) for commit in commits))
        return next((Commit(self, hash_) for hash_ in self.nodes if hash_ in shared), None)


@dataclass(frozen=True)
class Commit:
    history: CommitGraph = field(compare=False, repr=False)
    hash: str
    _listings: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)

    @property
    def time(self) -> datetime:
        return self.history.nodes[self.hash].time

    @property
    def root(self) -> Item:
        return Item("", children=partial(self._entries, self.hash))

    def last_changes(self, paths: Collection[str]) -> dict[str, datetime]:
        """When each file's present content was committed; under "", this commit's own time.

        A path that git does not know, such as one within a zip, has that time too. One process.
        """
        nodes, ancestry = self.history.nodes, self.history.leading_to(self.hash)
        steps = [(hash_, parent) for hash_ in ancestry for parent in nodes[hash_].parents or [""]]
        changed = self._changes(steps, paths)
        times = dict.fromkeys(["", *paths], self.time)
        for path in set(paths) & set().union(*changed.values()):
            holders, origins = {self.hash}, []
            for hash_ in (hash_ for hash_ in ancestry if hash_ in holders):
                alike = [p for p in nodes[hash_].parents if path not in changed[hash_, p]]
                holders.update(alike)
                if not alike:
                    origins.append(nodes[hash_].time)
            times[path] = min(origins)
        return times

    def superseded(self, paths: Collection[str]) -> list[str]:
        """Those of the files that later commits of the default branch have changed."""
        step = self.history.repository.head, self.hash
        if step[0] == self.hash:
            return []
        return sorted(self._changes([step], paths)[step] & set(paths))

    def files_matching(self, *patterns: str) -> list[str]:
        """Those with a line that one of these extended regular expressions matches."""
        options = [word for pattern in patterns for word in ("-e", pattern)]
        command = "grep", "-l", "-z", "-E", "--no-color", *options, self.hash, "--"
        found = git(self.history.repository.folder, *command, fine=(0, 1))
        return [name.partition(":")[2] for name in _fields(found)]

    def has_ever_held(self, path: str) -> bool:
        command = "rev-list", "-1", "--full-history", self.hash, "--", path
        return bool(git(self.history.repository.folder, *command))

    def _changes(
        self, steps: list[tuple[str, str]], paths: Collection[str]
    ) -> dict[tuple[str, str], set[str]]:
        """For each commit and parent, those of the files that differ between the two."""
        changed: dict[tuple[str, str], set[str]] = {step: set() for step in steps}
        if not paths:
            return changed
        given = "".join(f"{hash_} {parent}".strip() + "\n" for hash_, parent in steps)
        command = *_DIFF, "--root", "--always", "--stdin", "--", *paths
        fields = iter(_fields(git(self.history.repository.folder, *command, given=given)))
        upcoming, current = iter(steps), set[str]()
        for each in fields:
            if each.startswith(":"):  # a file's modes and hashes, before its name
                current.add(next(fields))
            else:
                current = changed[next(upcoming)]
        return changed

    def _entries(self, tree: str) -> Iterator[Item]:
        if tree not in self._listings:
            self._listings[tree] = git(self.history.repository.folder, "ls-tree", "-l", "-z", tree)
        for entry in _fields(self._listings[tree]):
            details, _, name = entry.partition("\t")
            mode, kind, hash_, size = details.split()
            if name in (".", "..") or re.search(r"[/\\]", name):
                continue  # git itself makes no such name
            if kind == "tree":
                yield Item(name, children=partial(self._entries, hash_))
            elif mode == _SUBMODULE_MODE:
                yield Item(name, children=_submodule)
            elif mode in _FILE_MODES and size.isdecimal():
                yield Item(name, int(size), partial(self._open, name, hash_))
            else:
                yield Item(name)  # a link

    def _open(self, name: str, blob: str) -> io.BytesIO:
        content = git(self.history.repository.folder, "cat-file", "blob", blob)
        if content.startswith(LFS_POINTER) and may_hold_code(name):
            raise Elsewhere(IN_LFS)
        return io.BytesIO(content)


def _submodule() -> list[Item]:
    raise Elsewhere(_IN_SUBMODULE)


def _fields(output: bytes) -> list[str]:
    return [each for each in output.decode(errors="replace").split("\0") if each]
