"""Which commit is a student's work, and why a person may have to look at their repository."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from vqalab.engine.facade import Course, is_ignored
from vqalab_staff.archives import digest
from vqalab_staff.intake.commits import (
    IN_LFS,
    LFS_POINTER,
    Commit,
    CommitGraph,
    Elsewhere,
    may_hold_code,
)
from vqalab_staff.intake.excerpts import files_of
from vqalab_staff.intake.hand_ins import HandIn
from vqalab_staff.intake.tree import DAMAGE, MAX_DEPTH, Item, Refused
from vqalab_staff.intake.unpack import MAX_ITEMS, MAX_NOTES, unpack
from vqalab_staff.intake.versions import read_work
from vqalab_staff.words import some

_MOST_BRANCHES = 20  # that are not merged; each is read like a hand-in
_POINTER_SIZES = range(120, 1024)  # bytes
_STAFFS_SETTINGS = "solutions/course.toml"
# A marker, in a script or a notebook, and nbgrader's metadata in a script. No stub has either.
_SOLUTION_LINES = '^[[:space:]"]*#[#= ]*BEGIN SOLUTION', "^#.*%%.*nbgrader.*solution.: *[Tt]rue"


@dataclass(frozen=True)
class _Answers:
    """What a commit holds of the assignments that are being graded."""

    files: dict[str, str]  # a digest of each, by its path
    started: set[str]


class Inspection:
    """One repository, as it stood at a time."""

    def __init__(self, history: CommitGraph, course: Course, time: datetime | None) -> None:
        self.history, self.course, self.time = history, course, time
        self._read: dict[str, _Answers] = {}
        self._head = history.repository.head
        self._rivals = self._work_at(self._head, time)
        if not self._rivals:
            shallow = ", or it is a shallow clone" if history.repository.cut_off else ""
            raise Refused(f"The repository has no commit by {time:%Y-%m-%d %H:%M %z}{shallow}.")
        self.commit = self._rivals[0]

    def doubts(self) -> list[str]:
        return [*self._of_solutions(), *self._of_diverged_work(), *self._of_other_branches()]

    def of_time(self) -> list[str]:
        """Why the commits' dates may not tell whether the work was on time."""
        dues = sorted({each.due for each in self.course.assignments if each.due})
        passed = [due for due in dues if due < self.commit.time]
        ancestry = self.history.leading_to(self.commit.hash)
        earliest = [
            self.history.nodes[h].time for h in ancestry if h in self.history.repository.cut_off
        ]
        if passed and any(time > passed[0] for time in earliest):
            return ["The clone is shallow, so it does not show what was there at the due date."]
        diverged = (
            rivals for due in passed if len(rivals := self._work_at(self.commit.hash, due)) > 1
        )
        return [
            f"At the due date, the commits {_named(rivals)} held different work, which was merged "
            "only later. It may have been on time."
            for rivals in itertools.islice(diverged, 1)
        ]

    def _work_at(self, head: str, time: datetime | None) -> list[Commit]:
        """The commit that holds the work. Several, newest first, if each holds other work."""
        tips = self.history.tips(head, time)
        if len(tips) < 2:
            return tips
        at_fork = self._answers(self.history.fork_of(tips)).files
        rivals: list[Commit] = []
        for tip in tips:
            seen = [{}, at_fork, *(self._answers(rival).files for rival in rivals)]
            if self._answers(tip).files not in seen:
                rivals.append(tip)
        return rivals or tips[:1]

    def _answers(self, commit: Commit | None) -> _Answers:
        if not commit:
            return _Answers({}, set())
        if commit.hash not in self._read:
            self._read[commit.hash] = _answers_in(commit, self.course)
        return self._read[commit.hash]

    def _of_solutions(self) -> Iterator[str]:
        marked = [
            path for path in self.commit.files_matching(*_SOLUTION_LINES) if not is_ignored(path)
        ]
        if marked or self.commit.has_ever_held(_STAFFS_SETTINGS):
            where = f"in {some(marked)}" if marked else "or held them in an earlier commit"
            yield (
                f"The repository holds the course's solutions, {where}. "
                "It may be the staff's own, or a clone or fork of it."
            )

    def _of_diverged_work(self) -> Iterator[str]:
        if len(self._rivals) > 1:
            yield (
                f"At the --as-of time, the commits {_named(self._rivals)} held different work, "
                "which was merged only later. The first is graded."
            )

    def _of_other_branches(self) -> Iterator[str]:
        merged = set(self.history.leading_to(self.commit.hash))
        merged |= {tip.hash for tip in self.history.tips(self._head, self.time)}
        unmerged: dict[Commit, str] = {}
        for name, head in self.history.repository.branches.items():
            for tip in self.history.tips(head, self.time):
                if tip.hash not in merged:
                    unmerged.setdefault(tip, name)
        if len(unmerged) > _MOST_BRANCHES:
            yield f"Over {_MOST_BRANCHES} branches are not merged, and may hold work."
        elif names := sorted({name for tip, name in unmerged.items() if self._is_ahead(tip)}):
            yield (
                f"There is work on another branch, {some(names)}, which is not merged. "
                "Only the default branch is graded."
            )

    def _is_ahead(self, tip: Commit) -> bool:
        """Whether a branch has work of its own that is no abandoned draft."""
        theirs, graded = self._answers(tip), self._answers(self.commit)
        at_fork = self._answers(self.history.fork_of([tip, self.commit]))
        if theirs.files in ({}, graded.files, at_fork.files):
            return False
        if theirs.started - graded.started or graded.files in ({}, at_fork.files):
            return True
        return _last_change(tip, theirs) >= _last_change(self.commit, graded)


def _answers_in(commit: Commit, course: Course) -> _Answers:
    try:
        work = read_work(unpack(HandIn("", items=[commit.root]).contents()), course)
    except Refused:
        return _Answers({}, set())
    paths = {path for assignment in course.assignments for path in files_of(work, assignment)}
    files = {path: digest(work.files[path]) for path in paths}
    return _Answers(files, work.submission.versions.keys() & set(course.written))


def _last_change(commit: Commit, answers: _Answers) -> datetime:
    times = commit.last_changes(answers.files)
    return max(times[path] for path in answers.files)


def _named(commits: list[Commit]) -> str:
    return " and ".join(commit.hash[:7] for commit in commits)


def pointers_in(root: Item) -> dict[str, str]:
    """By its path, a doubt for each file or folder that may hold work, and is only pointed to."""
    found = filter(None, itertools.islice(_pointers(root, ""), MAX_ITEMS))
    return dict(itertools.islice(found, MAX_NOTES))


def _pointers(item: Item, path: str) -> Iterator[tuple[str, str] | None]:
    """With a None for each item, so that the caller can limit the search."""
    yield None
    try:
        if item.children and path.count("/") < MAX_DEPTH:
            folder = f"{path}/" if path else ""
            if not is_ignored(f"{folder}answer.py"):
                for child in item.children():
                    yield from _pointers(child, folder + child.name)
        elif item.open and item.size in _POINTER_SIZES and may_hold_code(item.name):
            with item.open() as file:
                if file.read(len(LFS_POINTER)) == LFS_POINTER:
                    raise Elsewhere(IN_LFS)
    except Elsewhere as cause:
        yield path, f"{path} may hold work, but {cause}."
    except DAMAGE:
        return  # reading the hand-in will say so
