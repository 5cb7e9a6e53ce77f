"""The student's command line. The commands themselves are in `kit` and `experiments`."""

import importlib.util
from typing import Annotated

import typer

from vqalab.errors import run_app
from vqalab.kit import commands
from vqalab.kit.stamp import version_line
from vqalab.kit.submit import submit
from vqalab.kit.testing import test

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


app.command()(test)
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
