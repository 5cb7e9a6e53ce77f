"""What the staff's commands print. A student's text is never taken for markup or an escape."""

import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from vqalab.engine.facade import Verdict
from vqalab.errors import printable
from vqalab_staff.grades import history
from vqalab_staff.grades.marks import Marks, has_failed
from vqalab_staff.grades.records import Decision
from vqalab_staff.grades.store import Store
from vqalab_staff.reports.overview import Overview
from vqalab_staff.reports.phrases import circumstances, what_was_decided
from vqalab_staff.words import points, some

_SMALL_CLASS = 20  # students: a smaller one is listed, and a larger one shows its progress


def _text(text: str) -> Text:
    encoding = Console().encoding  # a log on Windows cannot hold every name
    return Text(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def say(text: str = "", style: str = "") -> None:
    Console().print(_text(text), style=style, soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(warning, "yellow")


def after_the_fact() -> suppress:
    """For what is printed once a change stands: an error then would invite a second attempt."""
    return suppress(OSError)


def table(headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    grid = Table(box=None, pad_edge=False)
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        cells = (points(cell) if cell is None or type(cell) is float else str(cell) for cell in row)
        grid.add_row(*map(_text, cells))
    Console().print(grid)


@contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and a line for each tenth in a log."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # It redraws only when told to: a thread of its own would not be safe to fork with.
    bar = Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("Grading")

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total, refresh=True)
        if not (bar.disable and total >= _SMALL_CLASS and done):
            return
        if done * 10 // total > (done - 1) * 10 // total:
            console.print(f"{done} of {total}", highlight=False)

    with bar:
        yield advance


def summary(store: Store, overview: Overview) -> None:
    if len(overview.rows) <= _SMALL_CLASS:
        table(("Student", "Status", "Total"), ((r.who, r.status, r.total) for r in overview.rows))
        say()
    counts = ", ".join(f"{count} {status}" for status, count in overview.statuses.items())
    if overview.totals:
        mean, median = points(round(overview.mean, 1)), points(overview.median)
        counts += f". Mean {mean} and median {median}, of {points(overview.max_score)}"
    say(f"{counts}.", "bold")
    if overview.untouched:
        say(f"Nobody started {', '.join(overview.untouched)}. To leave them out, use -k.", "yellow")
    if overview.to_look_at:
        say(f"\nNeed a look ({len(overview.to_look_at)}):", "bold yellow")
        for row in overview.to_look_at:
            say(f"  {row.who}: " + " ".join(" ".join(row.concerns).split()))
        say()
    if overview.to_mark:
        say(f"Open problems await a mark: {some(overview.to_mark)}.")
    warn(overview.warnings)
    run = store.run()
    if not run.sandboxed:
        say(
            "Students' code ran WITHOUT A SANDBOX: it could read and change your files.", "bold red"
        )
    if overview.totals:
        say(f"Confinement: {', '.join(run.confinement) or 'none'}.")
    say(f"Marks: {store.folder / 'grades.csv'}   Report: {store.folder / 'class.html'}")


def _outcome(marks: Marks, verdict: Verdict) -> str:
    return "overruled below" if verdict.name in marks.by_hand else marks.label(verdict)


def _out_of(mark: float | None, most: float) -> str:
    return f"{points(mark) or '?'} / {points(most)}"


def student(marks: Marks) -> None:
    """All that is needed to answer a question about a mark."""
    say(f"{marks.who}: {marks.status}", "bold")
    for concern in marks.concerns:
        say(f"Needs a look: {concern}", "yellow")
    if not marks.result or marks.total is None:
        return
    say("\n".join([f"Graded from {', '.join(marks.result.files)}", *circumstances(marks), ""]))
    lines = [(v.name, _out_of(v.score, v.max_score), _outcome(marks, v)) for v in marks.verdicts]
    lines += [("", f"{c.points:+g}", c.reason) for c in marks.adjustments + marks.penalties]
    lines.append(("Total", _out_of(marks.total, marks.result.max_score), ""))
    for problem in marks.open_problems:
        mark = _out_of(problem.score, problem.max_score)
        lines.append((problem.name, mark, f"open problem. {problem.comment}"))
        lines += [("", _out_of(own, most), text) for text, own, most in problem.criteria]
    if marks.open_penalty:
        lines.append(("", f"-{points(marks.open_penalty)}", "lateness, off the open problems"))
    if marks.open_problems and not marks.unmarked:
        most = marks.result.max_score + sum(problem.max_score for problem in marks.open_problems)
        lines.append(("In all", _out_of(marks.grand_total, most), ""))
    table(("", "Points", ""), lines)
    for name, comment in marks.comments.items():
        say(f"Comment on {name}: {comment}")
    for verdict in marks.verdicts:
        if has_failed(verdict):
            say(f"\n{verdict.name}  {verdict.where}", "bold")
            say(textwrap.indent(marks.message(verdict), "  "))


def differences(old: history.State, new: history.State) -> None:
    if rows := list(history.differences(old, new)):
        table(("Student", "What", "Before", "After"), rows)
        if any(what == "total" for _, what, *_ in rows) and history.has_open_marks(new):
            say("These totals and penalties leave out the open problems. `show` adds them.")
    else:
        say("No mark changed.")


def decisions(made: Iterable[Decision]) -> None:
    rows = ((d.number, d.made[:10], d.by, d.student, what_was_decided(d), d.remark) for d in made)
    table(("Decision", "Made", "By", "Student", "What", "Reason"), rows)
