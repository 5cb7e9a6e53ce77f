"""Running experiments in a terminal: progress, tables, CSV files and figures."""

import csv
import io
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

import torch
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column
from rich.table import Table as RichTable

from vqalab.data import load_split
from vqalab.engine.judging.saved_parts import load_parts
from vqalab.engine.reading.course_file import load_course
from vqalab.errors import UsageError, did_you_mean
from vqalab.experiments.bench import Bench
from vqalab.experiments.definitions import EXPERIMENTS, Experiment
from vqalab.files import write_atomically
from vqalab.models.evaluation import Table
from vqalab.pictures import png
from vqalab.visual_qa.photos import PHOTOS


def list_experiments() -> None:
    homes = load_course().homes
    listing = RichTable(Column("Name", no_wrap=True), "Shows", "Needs", box=box.SIMPLE_HEAD)
    for name, experiment in EXPERIMENTS.items():
        files = sorted({homes.get(part, part).split("_")[0] for part in experiment.parts})
        listing.add_row(name, experiment.summary, " ".join(files))
    listing.add_row(PHOTOS, "The VQA models on real photographs, from --data", "a1, a2 or a3")
    Console().print(listing, "Run one with: vqalab experiment NAME", highlight=False)


def run(
    names: Sequence[str],
    source: Path,
    out: Path,
    *,
    device: str,
    seeds: int,
    steps: int | None,
    split: str = "test",
) -> None:
    """Everything that can be refused is refused before any training begins."""
    chosen = _choose(names)
    require_device(device)
    load_split(split)
    needed = dict.fromkeys(part for experiment in chosen.values() for part in experiment.parts)
    parts = load_parts(source, list(needed))
    out.mkdir(parents=True, exist_ok=True)
    console = Console(markup=False, highlight=False)
    benches = [
        Bench(parts, parts.fingerprint, seed, device, steps, split=split) for seed in range(seeds)
    ]
    for name, experiment in chosen.items():
        with blaming(experiment.parts):
            tables = [_measure(experiment, bench) for bench in benches]
            average = {
                label: {column: mean(table[label][column] for table in tables) for column in row}
                for label, row in tables[0].items()
            }
            figures = experiment.draw(benches[0], average)
        by_seed = {str(seed): table for seed, table in enumerate(tables)}
        files = {f"{name}.csv": _csv(by_seed | ({"mean": average} if seeds > 1 else {})).encode()}
        files |= {f"{name}-{stem}.png": png(figure) for stem, figure in figures.items()}
        for file, content in files.items():
            write_atomically(out / file, content)
        averaged = f", mean of {seeds} seeds" if seeds > 1 else ""
        console.print(f"{experiment.summary} ({split} scenes{averaged})")
        console.print(rendered(average), f"Wrote to {out}: {', '.join(files)}\n")


def _choose(names: Sequence[str]) -> dict[str, Experiment]:
    for name in names:
        if name != "all" and name not in EXPERIMENTS:
            known = [*EXPERIMENTS, PHOTOS]
            raise UsageError(f"No experiment is called '{name}'{did_you_mean(name, known)}")
    return EXPERIMENTS if "all" in names else {name: EXPERIMENTS[name] for name in names}


def require_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise UsageError(f"PyTorch cannot use the device '{device}' here: {cause}") from error


@contextmanager
def blaming(parts: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except (UsageError, OSError):
        raise
    except Exception as error:  # the student's parts may raise anything
        last = traceback.format_exception_only(error)[-1].strip()
        raise UsageError(
            f"The experiment stopped with {last}\n"
            f"To find the cause, run: vqalab test -k {','.join(parts)}"
        ) from error


def _measure(experiment: Experiment, bench: Bench) -> Table:
    """A bar while a model trains, and a line when it is done, which also suits a log file."""
    console = Console(stderr=True, markup=False, highlight=False)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Measuring", total=None)

        def on_step(title: str, done: int, total: int, loss: float) -> None:
            label = f"{title}, seed {bench.seed}"
            progress.update(
                task, description=f"{label}: loss {loss:.2f}", completed=done, total=total
            )
            if done == total:
                console.print(f"Trained {label}: {total} steps, last loss {loss:.2f}")
                progress.reset(task, description="Measuring")

        bench.on_step = on_step
        return experiment.measure(bench)


def rendered(table: Table) -> RichTable:
    columns = [Column(name, justify="right") for name in next(iter(table.values()))]
    shown = RichTable("", *columns, box=box.SIMPLE_HEAD, collapse_padding=True)
    for label, row in table.items():
        shown.add_row(
            label, *(f"{v:,}" if isinstance(v, int) else f"{v:.3f}" for v in row.values())
        )
    return shown


def _csv(by_seed: dict[str, Table]) -> str:
    rows = [
        {"name": label, "seed": seed} | {column: round(value, 4) for column, value in row.items()}
        for seed, table in by_seed.items()
        for label, row in table.items()
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
