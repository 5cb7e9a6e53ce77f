"""`vqalab-staff`: release the course, grade a class, and all that follows."""

import os
from collections.abc import Callable

# A judge's arrays are small: threads would only take cores from the other jobs, and hinder a fork.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import typer

from vqalab.errors import run_app
from vqalab_staff.commands import (
    accepting,
    deciding,
    grading,
    marking,
    mutating,
    open_problems,
    reading,
    releasing,
    returning,
    seeding,
    term,
)

app = typer.Typer(
    help="Release the course, grade a class and return the marks.\n\n"
    "Example: vqalab-staff grade examples/class --out build/grades -k all",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show local variables, such as the seed
)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Set up": (releasing.init, seeding.seed, mutating.mutate, releasing.release),
    "Grade": (grading.grade, grading.regrade),
    "Look": (reading.show, reading.diff, grading.replay, reading.export_code),
    "Decide": (
        accepting.accept,
        accepting.excuse,
        deciding.choose,
        deciding.extend,
        deciding.handed_in,
        marking.mark,
        marking.comment,
        marking.adjust,
        deciding.undo,
    ),
    "Open problems": (open_problems.answers, open_problems.import_marks),
    "Return the marks": (term.term, returning.export, returning.feedback),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    run_app(app)


if __name__ == "__main__":
    main()
