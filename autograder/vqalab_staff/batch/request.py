"""From what a TA typed to a whole request: what is left out, the grades folder supplies."""

import os
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from vqalab.engine.facade import Course, load_course
from vqalab.errors import UsageError
from vqalab_staff.batch.guard import is_scratch, other_class
from vqalab_staff.batch.plan import assignments_of, is_other_assignment
from vqalab_staff.batch.roll import Roll
from vqalab_staff.grades.records import Request, Run
from vqalab_staff.grades.store import Store, find_student
from vqalab_staff.hidden import secret_seed
from vqalab_staff.people.roster import has_repositories
from vqalab_staff.people.times import read_time, zone_of

EVERYTHING = "all"  # for -k


@dataclass(frozen=True)
class Typed:
    """The arguments of `grade`. None is what was left out."""

    sources: list[Path]
    course: Path | None = None
    seed: int | None = None
    pattern: str | None = None
    training: bool = True
    roster: Path | None = None
    no_roster: bool = False
    require_sandbox: bool = False
    nbgrader: Path | None = None
    as_of: str | None = None


def settle(typed: Typed, store: Store, only: Collection[str]) -> tuple[Request, bool]:
    """The request, and whether it starts the folder afresh, for another class or assignment."""
    if not store.has_run():
        if not (typed.sources or _names_repositories(typed)):
            raise UsageError(
                "Name the SUBMISSIONS: a folder of students, or a download. "
                "Or give a --roster with a column headed 'Repository'."
            )
        return _as_typed(typed), False
    before = store.run()
    request = _inherit(typed, before, store, bool(only))
    course = load_course(Path(request.course)).select(request.pattern, request.training)
    if only and typed.as_of:
        request = _as_of_for_some(request, before, store, only)
    if not typed.sources:
        if request.from_repositories and is_other_assignment(before, course):
            raise UsageError(
                f"{store.folder} holds repositories as they were fetched for another assignment. "
                "Name a new folder."
            )
        return request, False
    with ExitStack() as stack:
        # The folder's roster may be another class's. But without it, a group seems a student.
        roster = request.roster if before.teams else _absolute(typed.roster)
        named = Request(request.sources, request.course, request.seed, roster=roster)
        roll = Roll(named, course, store, stack, before, only)
        if only:
            return _for_some(request, before, roll, only), False
        is_other = is_other_assignment(before, course) or other_class(store, before, roll.hand_ins)
    if is_other and not store.standing_decisions():
        return _as_typed(typed), True
    return request, False


def _as_typed(typed: Typed) -> Request:
    course, file = _course(typed.course)
    pattern = None if typed.pattern == EVERYTHING else typed.pattern
    selected = course.select(pattern)
    return Request(
        sources=[str(path.absolute()) for path in typed.sources],
        course=file,
        seed=secret_seed(course) if typed.seed is None else typed.seed,
        pattern=pattern,
        training=typed.training,
        roster=_absolute(typed.roster),
        require_sandbox=typed.require_sandbox,
        nbgrader=_absolute(typed.nbgrader),
        seed_is_secret=typed.seed is None,
        from_repositories=_names_repositories(typed),
        as_of=typed.as_of and _time(typed.as_of, selected),
    )


def _names_repositories(typed: Typed) -> bool:
    return bool(not typed.sources and typed.roster and has_repositories(typed.roster))


def _time(text: str, course: Course) -> str:
    time = read_time(text, zone_of(course), date_alone=True)
    if not time.tzinfo:
        raise UsageError(f"The course names no timezone, so add an offset: '{text} +01:00'.")
    if not time.second:
        time = time.replace(second=59)  # a commit at 23:59:30 was made by 23:59
    return time.isoformat()


def _as_of_for_some(request: Request, before: Run, store: Store, only: Collection[str]) -> Request:
    """With --student, the time is for these students and their groups alone."""
    assert request.as_of
    chosen = [m for wanted in only for m in before.team_of(find_student(wanted, before.students))]
    holders = {*chosen, *(store.record(student).holder for student in chosen)} - {""}
    own_as_of = request.own_as_of | dict.fromkeys(sorted(holders), request.as_of)
    return replace(request, as_of=before.request.as_of, own_as_of=own_as_of)


def _inherit(typed: Typed, before: Run, store: Store, is_for_some: bool) -> Request:
    earlier = before.request
    if not (typed.course or os.environ.get("VQALAB_COURSE")) and Path(earlier.course).is_file():
        typed = replace(typed, course=Path(earlier.course))
    is_secret = earlier.seed_is_secret or bool(os.environ.get("VQALAB_SEED"))
    if typed.seed is None and (is_for_some or not is_secret):
        request = _as_typed(replace(typed, seed=earlier.seed))
        request = replace(request, seed_is_secret=earlier.seed_is_secret)
    else:
        request = _as_typed(typed)

    sources = request.sources or earlier.sources
    request = replace(
        request,
        sources=sources,
        roster=None if typed.no_roster else request.roster or earlier.roster,
        nbgrader=request.nbgrader or earlier.nbgrader,
        from_repositories=earlier.from_repositories or (request.from_repositories and not sources),
        as_of=request.as_of or earlier.as_of,
        own_as_of=earlier.own_as_of,
        own_sources={
            student: source
            for student, source in earlier.own_sources.items()
            if is_for_some or (source not in sources and Path(source).exists())
        },
    )
    if is_for_some:  # they are graded as the rest of the class was
        return replace(
            request,
            pattern=earlier.pattern if typed.pattern is None else request.pattern,
            training=typed.training and earlier.training,
            require_sandbox=typed.require_sandbox or earlier.require_sandbox,
        )
    if typed.pattern is None and earlier.pattern and not is_scratch(store, before):
        return replace(request, pattern=",".join(assignments_of(before.course)))
    return request


def _for_some(request: Request, before: Run, roll: Roll, only: Collection[str]) -> Request:
    """With --student, the class keeps its sources, and the named ones count for these students."""
    names = roll.names | {student: name for student, name in before.students.items() if name}
    chosen = {find_student(wanted, before.students | names) for wanted in only}
    if before.students.keys() <= chosen:  # there is no rest of the class
        return replace(request, own_sources={})
    own_sources = dict(before.request.own_sources)
    for student in chosen & roll.hand_ins.keys():
        hand_in = roll.hand_ins[student]
        own_sources[hand_in.holder] = hand_in.source
        if request.sources == before.request.sources:
            del own_sources[hand_in.holder]
    return replace(request, sources=before.request.sources, own_sources=own_sources)


def _course(path: Path | None) -> tuple[Course, str]:
    course = load_course(path)
    file = path if path and path.is_file() else course.folder / "course.toml"
    return course, str(file.absolute())


def _absolute(path: Path | None) -> str | None:
    return str(path.absolute()) if path else None
