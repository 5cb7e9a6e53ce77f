"""`course.toml`: which exercises and gates there are, what they are worth, and the limits."""

import difflib
import math
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import tomli

from vqalab.engine.model.catalogue import DEFAULT, Catalogue, installed_catalogue
from vqalab.engine.reading import course_folder as contents
from vqalab.errors import UsageError
from vqalab.files import PACKAGE_FOLDER

FORMAT = 1
DEFAULT_LIBRARIES = ("einops",)
# A name on PyPI, perhaps with versions. No option or address, which pip would act on.
_LIBRARY = re.compile(r"[A-Za-z0-9][\w.-]*( ?(==|>=|<=|~=|!=|<|>) ?[\w.*]+,?)*", re.ASCII)
_SETTINGS = (
    "format",
    "title",
    "timezone",
    "libraries",
    "files",
    "catalogue",
    "late",
    "limits",
    "assignments",
)
_PLACES = ("solutions/course.toml", "assignments/course.toml", "course.toml")
# Where the staff's wheel keeps solutions/ and courses/, which a checkout has at its top.
_PACKAGED = PACKAGE_FOLDER.parent / "vqalab_staff"
_FIRST_COURSE = "visual-qa"  # the name of the one in solutions/


@dataclass(frozen=True)
class Limits:
    call_cpu_seconds: float = 5
    gate_cpu_seconds: float = 60
    memory_mb: float = 2048


@dataclass(frozen=True)
class LatePolicy:
    percent_per_day: float = 0
    grace_minutes: float = 0
    max_days: float = math.inf
    slip_days: float = 0  # each student's, for the term; late work spends them before any penalty


@dataclass(frozen=True)
class Assignment:
    """One file of the course. The three mappings go from a name to its points."""

    name: str
    exercises: Mapping[str, float]
    gates: Mapping[str, float]
    open_problems: Mapping[str, float]
    due: datetime | None = None
    groups: bool = False  # whether students may hand it in together

    @property
    def selectable(self) -> list[str]:
        """What -k selects it by. Open problems go with the exercises, where there are any."""
        return [*self.exercises, *self.gates] or [*self.open_problems]


@dataclass(frozen=True)
class Course:
    folder: Path
    title: str
    assignments: tuple[Assignment, ...]
    limits: Limits
    late: LatePolicy
    # Every exercise of the whole course, in order, with its assignment. `select` keeps all of it,
    # because a selected exercise may call one that is not selected. Projects are here too.
    homes: Mapping[str, str]
    # What answers may import besides vqalab's own dependencies, each as pip takes it.
    libraries: tuple[str, ...] = DEFAULT_LIBRARIES
    timezone: str | None = None  # such as "Europe/Berlin"

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def is_packaged(self) -> bool:
        """Whether this course came with the wheel, so that nothing may be written beside it."""
        return self.folder.is_relative_to(_PACKAGED)

    @property
    def output_name(self) -> str:
        """What keeps a wheel's further course apart from its first in a working folder, else ""."""
        return self.folder.parent.name if self.folder.is_relative_to(_PACKAGED / "courses") else ""

    @property
    def exercises(self) -> dict[str, float]:
        return {name: points for a in self.assignments for name, points in a.exercises.items()}

    @property
    def gates(self) -> dict[str, float]:
        return {name: points for a in self.assignments for name, points in a.gates.items()}

    @property
    def projects(self) -> dict[str, float]:
        """The gates that a student writes as they do an exercise, and that so have a home."""
        return {name: points for name, points in self.gates.items() if name in self.homes}

    @property
    def written(self) -> list[str]:
        """What a student defines in code: the exercises and the projects."""
        return [*self.exercises, *self.projects]

    def written_in(self, assignment: Assignment) -> list[str]:
        return [name for name in (*assignment.exercises, *assignment.gates) if name in self.homes]

    @property
    def open_problems(self) -> dict[str, float]:
        return {name: points for a in self.assignments for name, points in a.open_problems.items()}

    @property
    def points(self) -> dict[str, float]:
        """The automatic points: exercises first, then gates."""
        return self.exercises | self.gates

    def select(self, pattern: str | None = None, training: bool = True) -> "Course":
        """Narrow the course to the comma-separated names in `pattern`, with or without gates."""
        names = {name for assignment in self.assignments for name in assignment.selectable}
        if pattern:
            names = {name for word in pattern.split(",") for name in self._named(word.strip())}
        if pattern and not names:
            raise UsageError(
                f"'{pattern}' is practice, and has nothing to mark. Run its notebook or its file."
            )
        if not training:
            names -= set(self.gates)
        if not names:
            chosen = f"'{pattern}' names" if pattern else "The course has"
            raise UsageError(f"{chosen} only training gates, which --no-training skips.")
        return self.only(names)

    def only(self, names: Collection[str]) -> "Course":
        """The course with just these exercises and gates."""
        narrowed = (
            replace(
                assignment,
                exercises={n: p for n, p in assignment.exercises.items() if n in names},
                gates={n: p for n, p in assignment.gates.items() if n in names},
            )
            for assignment in self.assignments
            if any(name in names for name in assignment.selectable)
        )
        return replace(self, assignments=tuple(narrowed))

    def _named(self, word: str) -> list[str]:
        """An exercise, a gate or an assignment (`a2` will do); failing those, a part of a name."""
        wanted = word.lower().removesuffix(".py").removesuffix(".ipynb")
        for assignment in self.assignments:
            if wanted in (assignment.name.lower(), assignment.name.lower().split("_")[0]):
                return assignment.selectable
        found = [name for name in self.points if name.lower() == wanted]
        found = found or [name for name in self.points if wanted in name.lower()]
        if not found:
            known = [*self.points, *(assignment.name for assignment in self.assignments)]
            raise UsageError(
                f"No exercise, gate or assignment is called '{word}'{did_you_mean(word, known)}"
            )
        return found


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name."""
    names = list(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"; did you mean '{close[0]}'?" if close else f"; choose from {', '.join(names)}."


def load_course(path: Path | None = None) -> Course:
    """Read a `course.toml`, the one in a folder, or that of the installed course of this name.

    The default is $VQALAB_COURSE, else the nearest one from the working folder upwards, else the
    one that came with the package.
    """
    named = path or os.environ.get("VQALAB_COURSE")
    file = _named_file(Path(named)) if named else _nearest_file()
    try:
        return _parse(tomli.loads(file.read_text(encoding="utf-8-sig")), file.resolve().parent)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not a valid course file: {error}") from error


def _named_file(path: Path) -> Path:
    if path.is_file():
        return path
    installed = _installed_courses()
    if file := _first_file([path]) or installed.get(str(path)):
        return file
    names = f" The installed courses are {', '.join(installed)}." if installed else ""
    raise UsageError(f"There is no course.toml at {path}.{names}")


def _nearest_file() -> Path:
    here = Path.cwd()
    if file := _first_file(
        [here, *here.parents, PACKAGE_FOLDER, _PACKAGED, *PACKAGE_FOLDER.parents[:2]]
    ):
        return file
    raise UsageError(f"There is no course.toml at {here}.")


def _first_file(folders: Iterable[Path]) -> Path | None:
    files = (folder / place for folder in folders for place in _PLACES)
    return next((file for file in files if file.is_file()), None)


def _installed_courses() -> dict[str, Path]:
    """Each one's course.toml, by name. A student's kit has none."""
    if not _PACKAGED.is_dir():
        return {}
    top = _PACKAGED if (_PACKAGED / "solutions").is_dir() else PACKAGE_FOLDER.parents[1]
    folders = {_FIRST_COURSE: top} | {each.name: each for each in sorted(top.glob("courses/*"))}
    files = {name: folder / "solutions/course.toml" for name, folder in folders.items()}
    return {name: file for name, file in files.items() if file.is_file()}


def _parse(document: dict[str, Any], folder: Path) -> Course:
    if "slip_days" in document:
        raise ValueError("slip_days belongs below [late].")
    _table(document, "the file", _SETTINGS)
    if document.get("format", FORMAT) != FORMAT:
        raise ValueError(f"its format is {document['format']}, and this vqalab reads {FORMAT}.")
    zone = _zone(document.get("timezone"))
    entries = _table(document.get("assignments", {}), "assignments")
    installed = _catalogue(document.get("catalogue", DEFAULT))
    files = document.get("files", [])
    if not isinstance(files, list) or not all(isinstance(each, str) and each for each in files):
        raise ValueError('files must be a list, as in files = ["helpers.py", "data/"].')

    exercises = [*contents.own_exercises(folder, document), *installed.exercises]
    own_gates = contents.own_gates(folder)
    assignments = tuple(
        _assignment(name, entry, zone, exercises, [*own_gates, *installed.gates])
        for name, entry in entries.items()
    )
    projects = contents.own_projects(document)
    homes = {name: each.name for each in assignments for name in each.exercises}
    homes |= {name: each.name for each in assignments for name in each.gates if name in projects}
    if not homes and not any(assignment.open_problems for assignment in assignments):
        raise ValueError("it lists no exercise or open problem.")
    listed = [name for a in assignments for name in (*a.exercises, *a.gates, *a.open_problems)]
    for name in listed:
        if listed.count(name) > 1:
            raise ValueError(f"it lists {name} twice.")
        is_installed = name not in own_gates and name not in homes
        if is_installed and (absent := set(installed.parts.get(name, ())) - set(homes)):
            raise ValueError(f"the gate {name} needs the exercise {min(absent)}.")
    return Course(
        folder=folder,
        title=str(document.get("title", "vqalab")),
        assignments=assignments,
        limits=_limits(document.get("limits", {})),
        late=_late_policy(document.get("late", {})),
        homes=homes,
        libraries=_libraries(document.get("libraries", list(DEFAULT_LIBRARIES))),
        timezone=zone.key if zone else None,
    )


def _assignment(
    name: str, entry: Any, zone: ZoneInfo | None, known_exercises: list[str], known_gates: list[str]
) -> Assignment:
    _table(entry, name, ("exercises", "gates", "projects", "open_problems", "due", "groups"))
    groups = entry.get("groups", False)
    if not isinstance(groups, bool):
        raise ValueError(f"{name}.groups must be true or false, without quotes, not {groups!r}.")
    due = _due(entry.get("due"), name, zone)
    exercises, gates, projects, problems = (
        _numbers(entry.get(kind, {}), f"{name}.{kind}")
        for kind in ("exercises", "gates", "projects", "open_problems")
    )
    solved = f"A new one is a def or class in {name}.py, with ### BEGIN SOLUTION in it."
    _require_known(exercises, known_exercises, f"{name}.exercises", solved)
    declared = "A new one is a Gate in checks.py. A Project is listed under `projects`."
    _require_known(gates, known_gates, f"{name}.gates", declared)
    return Assignment(name, exercises, gates | projects, problems, due, groups)


def _limits(table: Any) -> Limits:
    limits = _numbers(table, "limits", [each.name for each in fields(Limits)])
    if not all(limits.values()):
        raise ValueError("every limit must be above 0.")
    return Limits(**limits)


def _late_policy(table: Any) -> LatePolicy:
    late = _numbers(table, "late", [each.name for each in fields(LatePolicy)])
    if late.get("slip_days", 0) % 1:
        raise ValueError("late.slip_days must be a whole number.")
    return LatePolicy(**late)


def _catalogue(module: Any) -> Catalogue:
    try:
        if isinstance(module, str):
            return installed_catalogue(module)
    except (ImportError, AttributeError, TypeError):
        pass
    raise ValueError(f'catalogue must be "" or a module with a CATALOGUE, not {module!r}.')


def _require_known(names: Iterable[str], known: Collection[str], where: str, remedy: str) -> None:
    for name in names:
        if name not in known:
            guess = did_you_mean(name, known) if difflib.get_close_matches(name, known) else "."
            raise ValueError(f"{where} has the unknown name '{name}'{guess} {remedy}")


def _zone(name: Any) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (KeyError, ValueError, TypeError, OSError):
        raise ValueError(
            f'no time zone is called {name!r}. Write it as in timezone = "Europe/Berlin". '
            "Windows knows the zones only after `pip install tzdata`."
        ) from None


def _due(value: Any, name: str, zone: ZoneInfo | None) -> datetime | None:
    if value is None:
        return None
    if not isinstance(value, datetime) or not (value.tzinfo or zone):
        raise ValueError(
            f"{name}.due needs a date, a time and a UTC offset, without quotes, as in "
            "2027-02-01T23:59:00+01:00. If the course names its timezone, leave the offset out."
        )
    due = value if value.tzinfo else value.replace(tzinfo=zone)
    return due.replace(tzinfo=timezone(due.utcoffset() or timedelta()))  # as JSON gives it back


def _libraries(value: Any) -> tuple[str, ...]:
    example = 'as in libraries = ["einops", "scipy>=1.11"]'
    if not isinstance(value, list):
        raise ValueError(f"libraries must be a list, {example}.")
    for library in value:
        if not isinstance(library, str) or not _LIBRARY.fullmatch(library):
            raise ValueError(f"{library!r} is not the name of a library, {example}.")
    return tuple(value)


def _table(value: Any, where: str, known: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be a table of names and values.")
    for key in value:
        if known is not None and key not in known:
            raise ValueError(f"{where} has the unknown name '{key}'{did_you_mean(key, known)}")
    return value


def _numbers(value: Any, where: str, known: Collection[str] | None = None) -> dict[str, float]:
    for key, number in _table(value, where, known).items():
        if type(number) not in (int, float) or not 0 <= number <= 1e6:
            raise ValueError(f"{where}.{key} must be a number from 0 to a million, not {number!r}.")
    return dict(value)
