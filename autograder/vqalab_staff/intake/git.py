"""Running git on a student's repository.

Nothing is checked out, and git never opens a student's repository: it borrows the objects into an
empty one of ours. So no hook, filter or setting of theirs can run.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from vqalab.errors import UsageError
from vqalab_staff.intake.tree import MB, Refused
from vqalab_staff.words import some

MAX_SECONDS = 300  # for one command of git's, such as fetching a repository
NO_DEFAULT_BRANCH = "The default branch has no commit."
_MAX_REFS_BYTES = 16 * MB
_HASH = re.compile(r"[0-9a-f]{40}")
_BRANCH = re.compile(r"refs/(?:heads|remotes)/(.+)")
_NOT_IN_A_REF = re.compile(r"[^\w/-]")
_SETTINGS = (f"core.hooksPath={os.devnull}", "gc.auto=0", "maintenance.auto=false")
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",  # not ext::, which runs a command
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
}


def git(folder: Path, *arguments: str, given: str = "", fine: Collection[int] = (0,)) -> bytes:
    """Run git in a bare repository of ours. A failure raises `Refused`, with git's words."""
    if not shutil.which("git"):
        raise UsageError("Reading repositories needs git, which is not installed.")
    options = [word for setting in _SETTINGS for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", f"--git-dir={folder}", "--bare", *options, *arguments],
            env=os.environ | _ENVIRONMENT,
            input=given.encode(),
            capture_output=True,
            timeout=MAX_SECONDS,
            start_new_session=True,  # without a terminal, ssh cannot wait for a password
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"git did not finish within {MAX_SECONDS} seconds.") from None
    if done.returncode not in fine:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Refused(f"git says: {said.removeprefix('fatal: ')[:300].rstrip('.')}.")
    return done.stdout


def make_empty(folder: Path) -> None:
    for name in ("objects/info", "refs/heads"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")


@dataclass(frozen=True)
class Repository:
    """One of ours, with a student's commits."""

    folder: Path
    head: str  # the default branch's last commit
    branches: dict[str, str]  # each one's last commit, by its name
    cut_off: frozenset[str]  # the commits whose parents a shallow clone lacks


def borrow(theirs: Path, ours: Path) -> Repository:
    """Make `ours` a repository with the commits of `theirs`, a `.git` folder or a bare one."""
    objects = theirs / "objects"
    if theirs.is_symlink() or objects.is_symlink() or not objects.is_dir():
        raise Refused("It is no git repository of its own, but a link or a worktree.")
    if (objects / "info/alternates").exists() or any(map(Path.is_symlink, objects.rglob("*"))):
        raise Refused("The repository takes its objects from elsewhere. Clone it again.")
    refs = _refs(theirs)
    branches = {found[1]: refs[ref] for ref in refs if (found := _BRANCH.fullmatch(ref))}
    head = _text(theirs / "HEAD")
    head = refs.get(head.removeprefix("ref: "), head)
    if not _HASH.fullmatch(head):
        if branches:
            raise Refused(f"{NO_DEFAULT_BRANCH} The work may be on {some(list(branches))}.")
        raise Refused("The repository has no commit that can be read.")
    make_empty(ours)
    (ours / "objects/info/alternates").write_bytes(os.fsencode(objects.resolve()))
    (ours / "HEAD").write_text(f"{head}\n")
    tips = {_NOT_IN_A_REF.sub("_", name): tip for name, tip in branches.items()}
    packed = "".join(f"{tip} refs/heads/{name}\n" for name, tip in tips.items())
    (ours / "packed-refs").write_bytes(packed.encode())
    if shallow := _text(theirs / "shallow"):
        (ours / "shallow").write_text(f"{shallow}\n")
    return Repository(ours, head, branches, frozenset(shallow.split()))


def _refs(folder: Path) -> dict[str, str]:
    """Those that name a commit, and not another ref."""
    packed = (line.partition(" ") for line in _text(folder / "packed-refs").split("\n"))
    refs = {name: tip for tip, _, name in packed}
    for file in (folder / "refs").rglob("*"):
        if file.is_file():
            refs[file.relative_to(folder).as_posix()] = _text(file)
    return {name: tip for name, tip in sorted(refs.items()) if _HASH.fullmatch(tip)}


def _text(file: Path) -> str:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _MAX_REFS_BYTES:
        return ""
    return file.read_text(encoding="utf-8", errors="replace").strip()
