"""How much of a course a release holds. Only `--through` moves the cut."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from vqalab.engine.facade import Course, settings_in
from vqalab.errors import UsageError
from vqalab.kit.stamp import STAMP_FILE, Stamp
from vqalab_staff.archives import HISTORY_FILE, Files, root_for, write_folder, write_generated
from vqalab_staff.lessons import weeks
from vqalab_staff.release.history import Releases
from vqalab_staff.words import some

ALL = "all"
KIT_FILE, KIT_FOLDER = "vqalab-student.zip", "vqalab-student/"
_ASK = "Say how far to release: `vqalab-staff release --through NAME`, or `--through all`."


@dataclass(frozen=True)
class Cut:
    whole: Course
    course: Course  # what is released of it
    through: str  # its last assignment, or ALL

    @property
    def released(self) -> list[str]:
        return _names(self.course)

    def told(self, history: Releases) -> str:
        """What goes out, and what does not."""
        new = [name for name in self.released if history.released and name not in history.released]
        news = f" New in this kit: {some(new)}." if new else ""
        if self.through == ALL:
            return f"Releasing the whole course.{news}"
        withheld = _names(self.whole)[len(self.released) :]
        held = f" Held back: {some(withheld)}." if withheld else ""
        return (
            f"Releasing through {self.through}.{news}{held} "
            "That cut is kept until --through moves it, and --through all lifts it."
        )

    def write(self, root: Path, generated: Files) -> None:
        """The staff's own folders keep what they have of the later weeks."""
        if self.course.assignments == self.whole.assignments:
            write_generated(root, generated)
        else:
            settings = {"assignments/course.toml": weeks.settings_of(self.whole)}
            write_folder(root, generated | settings)


def cut_of(whole: Course, history: Releases, out: Path, through: str = "") -> Cut:
    """The cut that was asked for, or else that of the last release."""
    if through:
        return _cut_at(whole, through)
    if not history.through:
        history = _from_evidence(whole, history, out)
    if history.through == ALL:
        return _cut_at(whole, ALL)
    if history.through not in _names(whole):
        raise UsageError(
            f"The last release went through {history.through}, which course.toml no longer lists. "
            + _ASK
        )
    cut = _cut_at(whole, history.through)
    if new := [name for name in cut.released if name not in history.released]:
        raise UsageError(
            f"{some(new)} now comes before the cut at {cut.through}, and has not been released. "
            f"To release it, say `--through {cut.through}`. To hold it back, move it further down "
            "in course.toml."
        )
    return cut


def _cut_at(whole: Course, through: str) -> Cut:
    if through.lower() == ALL:
        return Cut(whole, whole, ALL)
    course = weeks.through(whole, through)
    return Cut(whole, course, course.assignments[-1].name)


def _from_evidence(whole: Course, history: Releases, out: Path) -> Releases:
    """Where no cut is recorded, the last kit shows it.

    Stubs show only that there was one: those of later weeks may be older than the release.
    """
    names, stamp = _names(whole), _stamp_in(out / KIT_FILE)
    if stamp and stamp.title == whole.title and history.kits[-1:] in ([], stamp.history[-1:]):
        is_whole = set(names) <= set(stamp.assignments)
        return Releases(history.kits, ALL if is_whole else stamp.assignments[-1], stamp.assignments)
    stubs = root_for(whole, out) / "assignments"
    listed = settings_in(stubs).get("assignments", {})
    made = [name for name in listed if (stubs / f"{name}.py").is_file()]
    was_cut = 0 < len(made) < len(listed)
    if len(names) > 1 and (history.kits or was_cut):
        hint = f" The stubs in {stubs} go up to {made[-1]}." if was_cut else ""
        raise UsageError(
            f"This course has been released before, but neither {HISTORY_FILE} nor a kit in {out} "
            f"says how far.{hint} {_ASK}"
        )
    return Releases(through=ALL)


def _stamp_in(kit: Path) -> Stamp | None:
    try:
        with zipfile.ZipFile(kit) as archive:
            return Stamp.from_bytes(archive.read(KIT_FOLDER + STAMP_FILE), kit)
    except (OSError, KeyError, zipfile.BadZipFile, zlib.error, UsageError):
        return None


def _names(course: Course) -> list[str]:
    return [assignment.name for assignment in course.assignments]
