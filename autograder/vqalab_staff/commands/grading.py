"""Commands that run students' code."""

import functools
import tempfile
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vqalab.engine.facade import did_you_mean
from vqalab.errors import UsageError
from vqalab_staff.batch import guard
from vqalab_staff.batch.jobs import suite_for
from vqalab_staff.batch.request import Typed, settle
from vqalab_staff.batch.roll import hand_ins_of
from vqalab_staff.batch.run import Batch
from vqalab_staff.commands import Grades, Student, Yes
from vqalab_staff.grades.book import Book, editing
from vqalab_staff.grades.marks import has_failed
from vqalab_staff.grades.records import Request
from vqalab_staff.grades.store import Store, find_student
from vqalab_staff.intake.repositories import Collected
from vqalab_staff.intake.unpack import copy_out
from vqalab_staff.intake.versions import read_work
from vqalab_staff.people.roster import read_roster, with_partners
from vqalab_staff.reports import terminal
from vqalab_staff.reports.publish import publish

Only = Annotated[
    list[str] | None, Option("--student", help="Grade only this student. May be repeated.")
]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, help="Students at a time.", show_default="by cores and memory"),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Grade on the workers of this private Dask cluster.")
]


def grade(
    submissions: Annotated[
        list[Path] | None,
        Argument(
            metavar="[SUBMISSIONS]...",
            show_default="those of the last run",
            help="A folder with a folder for each student, or a download from Canvas or Moodle. "
            "If a student is in several, the last one counts. "
            "Leave it out to grade the repositories that the roster names.",
        ),
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the grades go.")] = ...,  # type: ignore[assignment]
    pattern: Annotated[
        str | None,
        Option("-k", metavar="NAME", help="Assignments or exercises, as in a1,a2; or all."),
    ] = None,
    no_training: Annotated[bool, Option("--no-training", help="Skip gates and projects.")] = False,
    roster: Annotated[
        Path | None,
        Option(
            metavar="CSV", help="A list of the class, a Canvas gradebook or a Moodle worksheet."
        ),
    ] = None,
    student: Only = None,
    seed: Annotated[
        int | None, Option(min=0, help="The hidden suite's seed.", show_default="the secret one")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    require_sandbox: Annotated[
        bool, Option("--require-sandbox", help="Stop if students' code cannot be confined.")
    ] = False,
    nbgrader: Annotated[
        Path | None,
        Option(metavar="ROOT", help="Also write the marks to the nbgrader course in this folder."),
    ] = None,
    course: Annotated[
        Path | None,
        Option(help="A course.toml, its folder or a course's name.", show_default="the nearest"),
    ] = None,
    no_roster: Annotated[bool, Option("--no-roster", help="Forget the folder's roster.")] = False,
    yes: Yes = False,
    as_of: Annotated[
        str | None,
        Option(
            metavar="TIME",
            help="Grade git repositories as they stood then. Students can forge a commit's date.",
        ),
    ] = None,
    collect: Annotated[
        bool, Option("--collect", help="Fetch the roster's repositories again.")
    ] = False,
) -> None:
    """Grade a class with the hidden suite.

    Run it again to resume, or after any change: only what changed is graded again.
    What you leave out, such as the roster, is taken from the last run into DIR.

    Example: vqalab-staff grade submissions.zip --out grades/a2 -k a2 --roster gradebook.csv
    """
    typed = Typed(
        sources=submissions or [],
        course=course,
        seed=seed,
        pattern=pattern,
        training=not no_training,
        roster=roster,
        no_roster=no_roster,
        require_sandbox=require_sandbox,
        nbgrader=nbgrader,
        as_of=as_of,
    )
    _grade(typed, Store(out), student or (), jobs, scheduler, yes=yes, collect=collect)


def regrade(
    folder: Grades,
    student: Only = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Annotated[
        bool, Option("--force", help="Judge everything again, also where a verdict stands.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Repeat the last `grade`, with its seed and options.

    Use it after you change a check, course.toml or a hand-in. Only what changed is graded again.

    Example: vqalab-staff regrade grades/a2
    """
    Store(folder).run()
    _grade(None, Store(folder), student or (), jobs, scheduler, force, yes)


def _grade(
    typed: Typed | None,
    store: Store,
    only: Collection[str],
    jobs: int | None,
    scheduler: str | None,
    force: bool = False,
    yes: bool = False,
    collect: bool = False,
) -> None:
    """With nothing typed, the last run is repeated."""
    with ExitStack() as stack:
        # Taken once. A new folder is made as late as can be, so that bad input leaves none.
        lock = functools.cache(lambda: stack.enter_context(store.locked(create=True)))
        if store.has_run():
            lock()
        request, is_fresh = settle(typed, store, only) if typed else (store.run().request, False)
        if collect and not request.from_repositories:
            raise UsageError("--collect is for repositories that the roster names.")
        if typed and request.from_repositories:
            lock()
            _collect(request, store, only, again=collect)
        batch = Batch(request, store, stack, only, force)
        if not yes:
            batch.book.require_decisions()
        if not (yes or is_fresh):
            _stop_in_doubt(batch, is_repeat=not typed)
        lock()
        terminal.say(f"Course: {batch.course.title} ({request.course})")
        if request.roster:
            terminal.say(f"Roster: {request.roster}")
        if request.as_of:
            terminal.say(f"As of {request.as_of}, by commit dates, which students can forge.")
        try:
            with editing(store, batch.book) as book:
                with terminal.progress() as advance:
                    tally = batch.grade(jobs, scheduler, advance, terminal.say)
                overview = publish(store, book, batch.reported)
        except KeyboardInterrupt:
            terminal.say("Stopped. The results so far are kept: the same command resumes.")
            raise typer.Exit(130) from None
        terminal.warn(tally.remarks)
        terminal.say(f"{tally.judged} new verdicts; {tally.reused} still stood.\n")
        terminal.summary(store, overview)
    if tally.faults:
        raise typer.Exit(2)


def _stop_in_doubt(batch: Batch, is_repeat: bool) -> None:
    doubts = " ".join(guard.doubts(batch.store, batch.plan, batch.book.decisions, is_repeat))
    if doubts:
        raise UsageError(
            f"Nothing in {batch.store.folder} was changed. {doubts} "
            "If that is what you want, add --yes. Other work needs a folder of its own."
        )


def _collect(request: Request, store: Store, only: Collection[str], again: bool) -> None:
    """Fetch what has not been fetched. Only `again` lets a later push in."""
    file = Path(request.roster) if request.roster else None
    if not (file and file.exists()):
        return
    students = store.run().students if store.has_run() else {}
    roster, collected = read_roster(file, students, canvas=False), Collected(store.folder)
    names = {student: enrolled.name for student, enrolled in roster.items()}
    chosen = {find_student(wanted, names) for wanted in only} or set(roster)
    addresses = {roster[each].repository for each in with_partners(chosen, roster.values())} - {""}
    if wanted := [address for address in addresses if again or not collected.state(address).time]:
        terminal.say(f"Fetching {len(wanted)} of the roster's repositories.")
        collected.fetch(wanted, file.parent)


def replay(
    folder: Grades,
    student: Student,
    name: Annotated[
        str | None, Argument(help="An exercise.", show_default="the first that failed")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask before running the code.")] = False,
) -> None:
    """Run a student's failing call again, in the debugger.

    The student's code runs UNCONFINED, with all your rights. Read it first.

    Example: vqalab-staff replay grades/a2 1042 standardize
    """
    store = Store(folder)
    book = Book.open(store)
    run = book.run
    record = book.record(find_student(student, run.students))
    result = record.result(run.course)
    verdicts = result.verdicts if result else []
    failed = [v.name for v in verdicts if has_failed(v)]
    if not (name or failed):
        raise UsageError(f"{record.student} has no failure to replay.")
    name = name or failed[0]
    if name not in run.course.points:
        raise UsageError(f"'{name}' was not graded{did_you_mean(name, run.course.points)}")
    with hand_ins_of(store, [record.student]) as hand_ins:
        work = read_work(hand_ins[record.student], run.course, book.standing(record.student))
    terminal.say(
        f"Warning: this runs {record.student}'s code unconfined, with all your rights, "
        "and with no limit on time or memory.",
        "bold red",
    )
    if not yes:
        typer.confirm("Have you read the code, and want to go on?", abort=True)
    from vqalab.engine.facade import LiveJudge

    with tempfile.TemporaryDirectory() as copy:  # the debugger lists code from files
        work.submission.root = Path(copy)
        copy_out(work.files, work.submission.root)
        verdict = LiveJudge(run.course, suite_for(run.request.seed)).replay(work.submission, name)
    terminal.say(f"{name}: {verdict.status}, {verdict.score:g} of {verdict.max_score:g}", "bold")
