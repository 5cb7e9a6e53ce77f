"""Hand-ins that are git repositories: a folder of clones, or addresses in the roster."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import unquote, urlsplit

from vqalab.engine.facade import Course
from vqalab.files import write_atomically
from vqalab_staff.intake.commits import CommitGraph
from vqalab_staff.intake.doubts import Inspection, pointers_in
from vqalab_staff.intake.git import NO_DEFAULT_BRANCH, borrow, git, make_empty
from vqalab_staff.intake.hand_ins import HandIn
from vqalab_staff.intake.tree import Refused

_AT_ONCE = 8  # fetches
_FETCHED = "+HEAD:refs/heads/main", "+refs/heads/*:refs/remotes/origin/*"


def clone_in(hand_in: HandIn) -> Path | None:
    """The `.git` of a student's folder."""
    folder = hand_in.items[0].path if len(hand_in.items) == 1 else None
    return folder / ".git" if folder and (folder / ".git").exists() else None


def as_it_stood(
    hand_in: HandIn, theirs: Path, course: Course, scratch: Path, time: datetime | None
) -> HandIn:
    try:
        inspection = _inspect(theirs, course, scratch, time)
        commit = inspection.commit
        doubts = [*inspection.doubts(), *inspection.of_time(), *pointers_in(commit.root).values()]
    except Refused as cause:
        return replace(hand_in, items=[], problem=str(cause))
    return replace(hand_in, items=[commit.root], commit=commit, until=time, doubts=doubts)


def as_checked_out(hand_in: HandIn, theirs: Path, course: Course, scratch: Path) -> HandIn:
    """A clone's files as they are. Its history only shows whether they may not be the work."""
    doubts = list(pointers_in(hand_in.items[0]).values())
    if shutil.which("git"):
        with suppress(Refused):
            inspection = _inspect(theirs, course, scratch, None)
            doubts += inspection.doubts()
            pointers = pointers_in(inspection.commit.root)
            doubts += [pointers[path] for path in pointers if _is_empty(theirs.parent / path)]
    return replace(hand_in, doubts=doubts)


def _is_empty(path: Path) -> bool:
    """As a submodule's folder is in a plain clone."""
    return not (path.is_file() or any(path.glob("*")))


def _inspect(theirs: Path, course: Course, scratch: Path, time: datetime | None) -> Inspection:
    return Inspection(
        CommitGraph(borrow(theirs, Path(tempfile.mkdtemp(dir=scratch)))), course, time
    )


@dataclass(frozen=True)
class Fetched:
    """How the last attempt to fetch a repository went."""

    time: str = ""  # of the last that succeeded
    problem: str = ""


class Collected:
    """The grades folder's copies of the roster's repositories. A later push changes none."""

    def __init__(self, grades: Path) -> None:
        self.folder = grades / "repositories"

    def copy_of(self, address: str) -> Path:
        """Named by a digest, as an address may hold a password."""
        return self.folder / f"{hashlib.sha256(address.encode()).hexdigest()[:16]}.git"

    def state(self, address: str) -> Fetched:
        try:
            return Fetched(**json.loads((self.copy_of(address) / "fetched.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return Fetched()

    def fetch(self, addresses: Collection[str], beside: Path) -> None:
        """An address that is a relative path starts `beside` the roster."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(lambda address: self._fetch(address, beside), set(addresses)))

    def _fetch(self, address: str, beside: Path) -> None:
        copy, state = self.copy_of(address), self.state(address)
        make_empty(copy)
        options = "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--update-shallow"
        try:
            with tempfile.TemporaryDirectory() as scratch:
                source = _source(address, beside, Path(scratch))
                git(copy, "fetch", *options, "--", source, *_FETCHED)
            state = Fetched(datetime.now(timezone.utc).isoformat(" ", "minutes"))
        except Refused as cause:
            state = replace(state, problem=_problem(str(cause)))
        write_atomically(copy / "fetched.json", json.dumps(asdict(state)))

    def hand_in(
        self, student: str, address: str, course: Course, scratch: Path, time: datetime | None
    ) -> HandIn:
        hand_in, state = HandIn(student), self.state(address)
        if not state.time:
            problem = state.problem or "The repository has not been fetched. Use --collect."
            return replace(hand_in, problem=problem)
        fetched = datetime.fromisoformat(state.time)
        hand_in = as_it_stood(hand_in, self.copy_of(address), course, scratch, time)
        if state.problem:
            hand_in.doubts.append(f"{state.problem} The copy of {state.time} counts.")
        return replace(hand_in, until=min(time or fetched, fetched))


def _problem(cause: str) -> str:
    if "remote ref HEAD" in cause:
        return f"{NO_DEFAULT_BRANCH} The repository is empty, or the work is on another branch."
    if cause.startswith(NO_DEFAULT_BRANCH):
        return cause
    return f"The repository could not be reached. {cause}"


def _source(address: str, beside: Path, scratch: Path) -> str:
    """For a repository on this disk, git would start a program inside it. So it is borrowed."""
    is_file_url = address.lower().startswith("file://")
    # As git reads it: a colon before the first slash names a host, unless it ends a drive's letter.
    if not is_file_url and ":" in address.partition("/")[0][2:]:
        return address
    path = beside / (unquote(urlsplit(address).path) if is_file_url else address)
    if not path.is_dir():
        raise Refused("There is nothing at its address.")
    return str(borrow(path / ".git" if (path / ".git").exists() else path, scratch).folder)
