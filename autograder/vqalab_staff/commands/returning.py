"""Commands that carry the marks elsewhere. They change nothing in the grades folder."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.archives import Files, write_folder, zipped
from vqalab_staff.batch.roll import hand_ins_of
from vqalab_staff.commands import Grades, Yes
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.marks import Marks
from vqalab_staff.grades.store import Store
from vqalab_staff.grades.term import outdated
from vqalab_staff.intake.own_code import OwnCode
from vqalab_staff.intake.versions import read_work
from vqalab_staff.reports import bundles, terminal
from vqalab_staff.reports.gradebooks import Grade, fill
from vqalab_staff.reports.overview import Overview
from vqalab_staff.words import some


class Part(str, Enum):
    automatic = "automatic"
    open = "open"
    both = "both"


class Route(str, Enum):
    canvas = "canvas"
    moodle = "moodle"
    mail = "mail"


Target = Annotated[Path, Argument(metavar="OUT", help="A new .zip or folder.")]


def finished(folder: Path, in_part: bool, in_term: bool = False) -> Book:
    """The marks of a folder, if they are fit to leave it."""
    book = Book.open(Store(folder))
    if not book.run.finished:
        raise UsageError(f"The last run did not finish. Run `vqalab-staff regrade {folder}`.")
    if book.run.unexamined and not in_part:
        raise UsageError(
            f"{folder} was last graded without {some(book.run.unexamined)}, so a part would pass "
            "for the whole. Grade it again with -k and the assignment's name, or add --yes."
        )
    if not in_term and (cause := outdated(book)):
        raise UsageError(cause)
    return book


def export(
    folder: Grades,
    sheet: Annotated[
        Path,
        Argument(metavar="SHEET", help="A Canvas gradebook, Moodle worksheet or sheet of ids."),
    ],
    out: Annotated[
        Path | None, Option(help="The sheet to upload.", show_default="SHEET-filled.csv")
    ] = None,
    column: Annotated[
        str | None, Option(help="A part of the heading of the column to fill.")
    ] = None,
    points: Annotated[
        float | None, Option(min=0, max=1e6, help="The column's points, if the sheet lacks them.")
    ] = None,
    marks: Annotated[
        Part, Option(help="The automatic total, the open problems, or their sum.")
    ] = Part.automatic,
    only_column: Annotated[
        bool, Option("--only-column", help="Leave out other marks, so that none is set back.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Fill in a Canvas gradebook, a Moodle worksheet or a plain sheet of ids, as CSV.

    Students are matched by id, and marks are scaled to the column's points. No other cell changes.

    Example: vqalab-staff export grades/a2 gradebook.csv --column "Assignment 2"
    """
    out = out or sheet.with_name(f"{sheet.stem}-filled.csv")
    book = finished(folder, yes or marks == Part.open)
    run = book.run
    if marks == Part.automatic and not run.course.points:
        marks = Part.both  # there are only open problems
    book.store.refuse_as_output(out)
    if marks != Part.automatic and not run.course.open_problems:
        raise UsageError("What was graded here has no open problems.")
    overview = Overview.of(book)
    grades = [_grade(book.marks(student), marks) for student in run.students]
    counted = {
        Part.automatic: run.course.points,
        Part.open: run.course.open_problems,
        Part.both: run.worth,
    }
    own_points = sum(counted[marks].values())
    filled = fill(sheet, grades, column, points, only_column, (run.heading, own_points))
    write_atomically(out, filled.text)
    terminal.warn(filled.remarks + overview.warnings)
    if not run.request.training:
        terminal.say("These marks leave out the training gates (--no-training).", "yellow")
    if marks == Part.automatic and run.course.open_problems:
        terminal.say("These marks leave out the open problems. --marks both adds them.", "yellow")
    if own_points < filled.points == sum(run.worth.values()):
        terminal.say(
            f"Before you upload: the column is worth as much as exercises and open problems "
            f"together, so {own_points:g} points were stretched to {filled.points:g}. "
            "You probably want --marks both.",
            "bold red",
        )
    if doubtful := [row.who for row in overview.to_look_at if row.total is not None]:
        terminal.say(f"Filled in, but still in need of a look: {'; '.join(doubtful)}.", "yellow")
    if filled.risk:
        terminal.say(filled.risk, "yellow")
    terminal.say(
        f"Filled in {filled.count} marks under '{filled.column}', "
        f"scaled to its {filled.points:g} points, in {out}.",
        "bold",
    )


def _grade(marks: Marks, part: Part) -> Grade:
    record = marks.record
    who = record.student, record.name_in_download or record.name, record.origin
    if marks.result is None or marks.total is None:
        return Grade(*who, None, f"the hand-in is {marks.status}")
    earned, most = (0.0, 0.0) if part == Part.open else (marks.total, marks.result.max_score)
    if part != Part.automatic:
        if marks.unmarked:
            return Grade(*who, None, f"{marks.unmarked[0]} is not marked yet")
        earned += marks.open_total or 0
        most += sum(problem.max_score for problem in marks.open_problems)
    return Grade(*who, earned / most if most else 0)


def feedback(
    folder: Grades,
    out: Target,
    route: Annotated[
        Route | None,
        Option("--for", help="How they go back.", show_default="as the hand-ins came, else mail"),
    ] = None,
    yes: Yes = False,
) -> None:
    """Bundle all reports for Canvas's or Moodle's bulk upload, or for a mail merge.

    Example: vqalab-staff feedback grades/a2 feedback.zip
    """
    book = finished(folder, yes)
    everyone = [book.marks(student) for student in book.run.students]
    origins = {marks.record.origin for marks in everyone}
    route = route or next((each for each in Route if each.value in origins), Route.mail)
    if route != Route.mail and out.suffix.lower() != ".zip":
        raise UsageError(f"{route.value.title()} takes a zip. Name one, as in feedback.zip.")
    bundle = bundles.BY_ROUTE[route.value](book, [marks for marks in everyone if marks.result])
    if not bundle.files:
        raise UsageError(f"No report can go by {route.value}. {' '.join(bundle.remarks[:3])}")
    _write(out, bundle.files)
    terminal.warn(bundle.remarks)
    for who, what in (
        ([marks.who for marks in everyone if not marks.result], "No report, as ungraded"),
        ([marks.who for marks in everyone if marks.unmarked], "Open problems await a mark"),
        ([marks.who for marks in everyone if marks.concerns], "Still in need of a look"),
    ):
        if who:
            terminal.say(f"{what}: {some(who)}.", "yellow")
    terminal.say(f"Wrote {out}. {bundle.next_step}", "bold")


def export_code(folder: Grades, out: Target) -> None:
    """Write only the students' own code, in the layout that JPlag and MOSS read.

    A group has one folder. vqalab judges no similarity.

    Example: vqalab-staff export-code grades/a2 build/a2-code
    """
    book = Book.open(Store(folder))
    run, own_code = book.run, OwnCode(book.run.course)
    graded = [student for student in run.students if book.record(student).status == "graded"]
    files = {f"base/{name}": text.encode() for name, text in own_code.base.items()}
    written = 0
    with hand_ins_of(book.store, graded) as hand_ins:
        for student in (student for student in graded if run.leader_of(student) == student):
            work = read_work(hand_ins[student], run.course, book.standing(student))
            name = book.store.student_folder("+".join(run.team_of(student))).name.replace(" ", "_")
            texts = own_code.of(work.submission)
            files |= {f"submissions/{name}/{file}": text.encode() for file, text in texts.items()}
            written += bool(texts)
    if not written:
        raise UsageError(f"Nobody in {folder} has written any code.")
    _write(out, files)
    if not own_code.base:
        terminal.say("The lessons were not found, so the given code is left in.", "yellow")
    terminal.say(f"Wrote the code of {written} hand-ins to {out / 'submissions'}.", "bold")


def _write(out: Path, files: Files) -> None:
    if out.exists():  # it may be the download, or hold a report that no longer belongs
        raise UsageError(f"{out} exists already. Delete it, or name another.")
    if out.suffix.lower() == ".zip":
        write_atomically(out, zipped(files))
    else:
        write_folder(out, files)
