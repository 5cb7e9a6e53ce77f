"""The grades folder's own copies of the hand-ins. All grading reads these, and never a download.

Each is a zip that is named for its content, so a new hand-in never overwrites an earlier one.
"""

import json
import re
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from vqalab.engine.facade import Course
from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.archives import Files, digest, zipped
from vqalab_staff.intake.hand_ins import HandIn
from vqalab_staff.intake.tree import DAMAGE, Refused
from vqalab_staff.intake.unpack import Contents, unpack
from vqalab_staff.intake.unread import Unread
from vqalab_staff.intake.versions import Choice, Work, read_work

FOLDER = "hand-ins"
_CODE, _ATTACHED, _INDEX = "code/", "attached/", "index.json"


@dataclass(frozen=True)
class Copy:
    """One hand-in as it was taken in: which zip has its files, and how it came."""

    holder: str  # the id or name that it came under, which may be a partner's or a group's
    digest: str  # of all that it holds
    content: str = ""  # as `Contents.content`
    essence: str = ""  # equal for partners who handed in the same; empty for an empty folder
    problem: str = ""  # why it cannot be read at all; it then has no zip
    doubts: list[str] = field(default_factory=list)  # why a person should look
    name: str = ""
    origin: str = "folder"
    source: str = ""  # the folder or zip that the TA named; empty for a roster's repository
    late: bool = False
    uploads: dict[str, int] = field(default_factory=dict)
    timestamps: dict[str, str] = field(default_factory=dict)  # as `HandIn.timestamps`
    # Of one that came with --student: the digest of the class's hand-in that it stands in for,
    # and the source in which the student has handed in yet another since.
    replaces: str = ""
    rival: str = ""
    # Of a repository: the commit, how far it was read, when each file was committed ("" stands
    # for the commit itself), and the files that later commits change.
    commit: str = ""
    until: str = ""
    committed: dict[str, str] = field(default_factory=dict)
    superseded: list[str] = field(default_factory=list)

    def resubmissions(self) -> list[tuple[str, str]]:
        """Pairs (later, earlier) of one file uploaded twice: Canvas renames x.py to x-1.py."""

        def original(name: str) -> str:
            return re.sub(r"-\d+(?=\.\w+$)", "", name.rpartition("/")[2])

        names = sorted(self.uploads, key=lambda name: self.uploads[name], reverse=True)
        return [
            (later, earlier)
            for index, later in enumerate(names)
            for earlier in names[index + 1 :]
            if original(later) == original(earlier)
        ]


class Copies:
    """New zips stay in a scratch folder until `keep`, so that bad input leaves no trace."""

    def __init__(self, grades: Path, stack: ExitStack) -> None:
        self._folder = grades / FOLDER
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))

    def take(self, hand_in: HandIn, course: Course) -> Copy:
        try:
            contents, problem = _read(hand_in), ""
            identity, essence = self._stage(contents), contents.essence
        except Refused as cause:
            contents, problem = Contents(), str(cause)
            identity, essence = digest(ascii(problem).encode()), problem
        commit, paths = hand_in.commit, list(contents.files)
        committed = commit.last_changes(paths) if commit else {}
        return Copy(
            holder=hand_in.student,
            digest=identity,
            content="" if problem else contents.content,
            essence=essence,
            problem=problem,
            doubts=list(hand_in.doubts),
            name=hand_in.name,
            origin=hand_in.origin,
            source=hand_in.source,
            late=hand_in.late,
            uploads=hand_in.uploads,
            timestamps={} if problem else hand_in.timestamps(course),
            commit=commit.hash if commit else "",
            until=hand_in.until.isoformat() if hand_in.until else "",
            committed={path: time.isoformat() for path, time in committed.items()},
            superseded=commit.superseded(paths) if commit else [],
        )

    def read(self, copy: Copy) -> Contents:
        """Raises `Refused` for a hand-in that could not be read when it came."""
        if copy.problem:
            raise Refused(copy.problem)
        staged, kept = self._scratch / _name(copy.digest), self._folder / _name(copy.digest)
        try:
            with zipfile.ZipFile(staged if staged.exists() else kept) as archive:
                return _unpacked({name: archive.read(name) for name in archive.namelist()})
        except (*DAMAGE, KeyError) as error:
            raise UsageError(
                f"{kept}, the copy of the hand-in of {copy.holder}, is missing or damaged. "
                "Restore it, or name the SUBMISSIONS to `grade` again."
            ) from error

    def work(self, copy: Copy, course: Course, choices: Sequence[Choice]) -> Work:
        return read_work(self.read(copy), course, copy.resubmissions(), choices)

    def keep(self, copies: Iterable[Copy]) -> None:
        for name in {_name(copy.digest) for copy in copies}:
            staged, kept = self._scratch / name, self._folder / name
            if staged.exists() and not (kept.is_file() and _are_equal(staged, kept)):
                write_atomically(kept, staged.read_bytes())

    def _stage(self, contents: Contents) -> str:
        files = _packed(contents)
        identity = digest(ascii([(name, digest(files[name])) for name in sorted(files)]).encode())
        (self._scratch / _name(identity)).write_bytes(zipped(files))
        return identity


def _name(identity: str) -> str:
    return f"{identity}.zip"


def _are_equal(one: Path, other: Path) -> bool:
    return one.read_bytes() == other.read_bytes()


def _read(hand_in: HandIn) -> Contents:
    if hand_in.problem:
        raise Refused(hand_in.problem)
    try:
        return unpack(hand_in.contents(), with_attachments=True)
    except PermissionError as error:
        raise Refused(f"The folder cannot be read: {error.strerror}.") from error


def _packed(contents: Contents) -> Files:
    unread = [[file.path, file.size, sorted(file.defines)] for file in contents.unread]
    index = json.dumps({"notes": contents.notes, "unread": unread}, indent=1)
    code = {_CODE + path: content for path, content in contents.files.items()}
    attached = {_ATTACHED + path: content for path, content in contents.attachments.items()}
    return code | attached | {_INDEX: index.encode()}


def _unpacked(files: Files) -> Contents:
    def under(folder: str) -> Files:
        return {n.removeprefix(folder): file for n, file in files.items() if n.startswith(folder)}

    index = json.loads(files[_INDEX])
    unread = [Unread(path, size, frozenset(defines)) for path, size, defines in index["unread"]]
    return Contents(under(_CODE), index["notes"], unread, under(_ATTACHED))
