"""The student's command line."""

import contextlib
import importlib.util
import json
import os
import secrets
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from vqalab.engine.feedback import ci, terminal
from vqalab.engine.judging.judge import Judge
from vqalab.engine.model.course import load_course
from vqalab.engine.model.verdict import Result
from vqalab.engine.reading.submission import read_submission, usual_work
from vqalab.engine.sources.course_catalogue import with_practice
from vqalab.engine.sources.suite import public_suite
from vqalab.errors import UsageError, run_app
from vqalab.files import write_atomically
from vqalab.kit import commands
from vqalab.kit.stamp import version_line
from vqalab.kit.submit import submit
from vqalab.kit.watch import remembering_failures, watch_files

app = typer.Typer(
    help="Check your answers, train models with them, and hand them in.\n\nExample: vqalab test",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version_line())
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Show the version and the kit."),
    ] = False,
) -> None:
    pass


@app.command()
def test(
    path: Annotated[
        Path | None,
        typer.Argument(help="A folder, a .py file or a notebook. By default, all your work."),
    ] = None,
    only: Annotated[
        str | None,
        typer.Option("-k", metavar="NAME", help="Only these exercises, gates or assignments."),
    ] = None,
    no_training: Annotated[
        bool, typer.Option("--no-training", help="Skip the gates and projects.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Check again at every save.")] = False,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the result here.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    github: Annotated[
        bool, typer.Option("--github", help="Add GitHub's annotations and job summary.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Draw other cases.")] = 0,
    course_file: Annotated[
        Path | None, typer.Option("--course", help="Another course.toml, or a course's name.")
    ] = None,
) -> None:
    """Run the public checks and training gates, and show the first thing to fix.

    Exits with 0 when all passed, 1 when something did not, and 2 for an error in the command.

    Example: vqalab test -k a2,a3 --watch
    """
    course = with_practice(load_course(course_file), only).select(only, training=not no_training)
    path, console = path or usual_work(), Console(highlight=False)

    def write_files(result: Result) -> None:
        if json_file:
            write_atomically(json_file, json.dumps(result.to_json(), indent=1))
        if junit:
            write_atomically(junit, ci.junit_xml(course, result))

    with Judge(course, public_suite(seed)) as judge, remembering_failures(judge, path):
        if watch:
            with contextlib.suppress(KeyboardInterrupt):
                watch_files(judge, path, console, write_files)
            return
        submission = read_submission(path, course)
        if not submission.files:
            raise UsageError(f"Nothing to check at {path}. {submission.notes[0]}")
        if submission.versions:
            judge.suite.prepare(course.only(submission.versions))  # while torch is imported
        with console.status("Checking") as status:
            result = judge.grade(
                submission, on_verdict=lambda v: status.update(f"Checked {v.name}")
            )

    write_files(result)
    token = secrets.token_hex(8)  # between these two lines, a student's text is no command
    if github:
        print(f"::stop-commands::{token}")
    terminal.show(console, course, result)
    if github:
        print(f"::{token}::", *ci.github_annotations(result, submission.root or path), sep="\n")
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(ci.github_summary(result))
    raise typer.Exit(int(any(verdict.status != "passed" for verdict in result.verdicts)))


if importlib.util.find_spec("vqalab.experiments"):  # the kit of another course has none
    from vqalab.experiments.command import experiment

    app.command()(experiment)
app.command()(submit)


def _look_after_kit(context: typer.Context) -> None:
    raise typer.Exit(commands.run([str(context.info_name), *context.args]))


# These read their own arguments, as they must work where typer is not installed.
for _name, _summary in commands.SUMMARIES.items():
    _settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_name, help=_summary, add_help_option=False, context_settings=_settings)(
        _look_after_kit
    )


def main() -> None:
    run_app(app)
