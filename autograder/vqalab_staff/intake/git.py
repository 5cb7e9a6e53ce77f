"""A repository as it stood at some time, read from git's objects.

Nothing is checked out, and git never opens a student's repository: it borrows the objects into an
empty one of ours. So no hook, filter or setting of theirs can run.
"""

import io
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from vqalab.errors import UsageError
from vqalab_staff.intake.tree import MB, Item, Refused

MAX_SECONDS = 300  # for one command of git's, such as fetching a repository
_MAX_REFS_BYTES = 16 * MB
_HASH = re.compile(r"[0-9a-f]{40}")
_LATEST = 2**32  # seconds since 1970: a commit may claim any date
_FILE_MODES = ("100644", "100755")
_SETTINGS = (f"core.hooksPath={os.devnull}", "gc.auto=0", "maintenance.auto=false")
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",  # not ext::, which runs a command
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
}


def git(folder: Path, *arguments: str) -> bytes:
    """Run git in a bare repository of ours. A failure raises `Refused`, with git's words."""
    if not shutil.which("git"):
        raise UsageError("Reading repositories needs git, which is not installed.")
    options = [word for setting in _SETTINGS for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", f"--git-dir={folder}", "--bare", *options, *arguments],
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=MAX_SECONDS,
            start_new_session=True,  # without a terminal, ssh cannot wait for a password
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"git did not finish within {MAX_SECONDS} seconds.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Refused(f"git says: {said.removeprefix('fatal: ')[:300].rstrip('.')}.")
    return done.stdout


def make_empty(folder: Path) -> None:
    for name in ("objects/info", "refs/heads"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")


def borrow(theirs: Path, ours: Path) -> Path:
    """Make `ours` a repository with the commits of `theirs`, a `.git` folder or a bare one."""
    objects = theirs / "objects"
    if theirs.is_symlink() or objects.is_symlink() or not objects.is_dir():
        raise Refused("It is no git repository of its own, but a link or a worktree.")
    if (objects / "info/alternates").exists() or any(map(Path.is_symlink, objects.rglob("*"))):
        raise Refused("The repository takes its objects from elsewhere. Clone it again.")
    head = _head(theirs)
    make_empty(ours)
    (ours / "objects/info/alternates").write_bytes(os.fsencode(objects.resolve()))
    (ours / "refs/heads/main").write_text(f"{head}\n")
    if shallow := _text(theirs / "shallow"):
        (ours / "shallow").write_text(f"{shallow}\n")
    return ours


def _head(folder: Path) -> str:
    head = _text(folder / "HEAD")
    if head.startswith("ref: refs/") and ".." not in head:
        name = head.removeprefix("ref: ")
        packed = re.search(rf"^(\w+) {re.escape(name)}$", _text(folder / "packed-refs"), re.M)
        head = _text(folder / name) or (packed[1] if packed else "")
    if not _HASH.fullmatch(head):
        raise Refused("The repository has no commit that can be read.")
    return head


def _text(file: Path) -> str:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _MAX_REFS_BYTES:
        return ""
    return file.read_text(encoding="utf-8", errors="replace").strip()


@dataclass(frozen=True)
class Commit:
    repository: Path
    hash: str

    @classmethod
    def as_of(cls, repository: Path, time: datetime | None) -> "Commit":
        """The last one by then. A side branch counts from when it was merged."""
        limit = [f"--min-age={int(time.timestamp())}"] if time else []
        found = git(repository, "rev-list", "-1", "--first-parent", *limit, "HEAD", "--")
        if not found:
            shallow = ", or it is a shallow clone" if (repository / "shallow").exists() else ""
            raise Refused(f"The repository has no commit by {time:%Y-%m-%d %H:%M %z}{shallow}.")
        return cls(repository, found.decode().strip())

    @property
    def root(self) -> Item:
        return Item("", children=partial(self._entries, self.hash))

    def last_change(self, paths: Collection[str]) -> datetime:
        """When one of these files last changed; failing those, any file."""
        command = "rev-list", "-1", "--first-parent", "--timestamp", self.hash, "--"
        found = git(self.repository, *command, *paths) or git(self.repository, *command)
        return datetime.fromtimestamp(min(int(found.split()[0]), _LATEST), timezone.utc)

    def is_superseded(self, paths: Collection[str]) -> bool:
        """Whether a later commit changes one of these files."""
        command = "rev-list", "-1", "--first-parent", f"{self.hash}..HEAD", "--", *paths
        return bool(paths and git(self.repository, *command))

    def _entries(self, tree: str) -> Iterator[Item]:
        listing = git(self.repository, "ls-tree", "-l", "-z", tree).decode(errors="replace")
        for entry in filter(None, listing.split("\0")):
            details, _, name = entry.partition("\t")
            mode, kind, hash_, size = details.split()
            if name in (".", "..") or re.search(r"[/\\]", name):
                continue  # git itself makes no such name
            if kind == "tree":
                yield Item(name, children=partial(self._entries, hash_))
            elif mode in _FILE_MODES and size.isdecimal():
                yield Item(name, int(size), partial(self._open, hash_))
            else:
                yield Item(name)  # a link or a submodule

    def _open(self, blob: str) -> io.BytesIO:
        return io.BytesIO(git(self.repository, "cat-file", "blob", blob))
