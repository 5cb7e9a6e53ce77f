"""What the training gates cost, and how right and broken models spread around their floors."""

import functools
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import torch
import typer

from vqalab.engine.model.gate import Assessment
from vqalab.models.catalog import Parts, train
from vqalab.visual_qa.gates import GATES
from vqalab.visual_qa.gates.exams import assess, make_exam
from vqalab.visual_qa.gates.floors import FLOORS
from vqalab.visual_qa.gates.training import train_and_predict

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from gate_answers import BROKEN, OFFICIAL, STYLES

exam_of = functools.lru_cache(maxsize=100)(make_exam)


def sit(gate: str, parts: Parts, seed: int) -> Assessment:
    exam = exam_of(gate, seed)
    return assess(gate, exam, train_and_predict(gate, parts, exam.inputs))


def costs() -> None:
    """CPU-seconds on one core, beside a yardstick measured in the same run."""
    train("ibowimg", OFFICIAL, steps=1)  # loads the data and the optimiser, as a warm judge has
    start = time.process_time()
    train("san", OFFICIAL, steps=100)
    yardstick = 10 * (time.process_time() - start)
    start = time.process_time()
    for gate in GATES:
        exam_of(gate, 0)
    seconds = {"setting the exams, once a class": time.process_time() - start}
    for gate in GATES:
        start = time.process_time()
        assert sit(gate, OFFICIAL, 0).passed
        seconds[gate] = time.process_time() - start
    seconds["all gates"] = sum(seconds[gate] for gate in GATES)
    print("| Gate | CPU-seconds | Share of one full SAN training |\n|---|---|---|")
    for label, spent in seconds.items():
        print(f"| {label} | {spent:.2f} | {spent / yardstick:.2f} |")


def spread(gate: str, label: str, results: Iterable[Assessment]) -> str:
    """One row: the passes, and the range of each floor's measure above its baseline."""
    passes, measured = zip(*((each.passed, each.measures) for each in results), strict=True)
    ranges = []
    for floor in FLOORS[gate]:
        values = [m[floor.measure] - floor.level(m) + floor.margin for m in measured if m]
        ranges.append(f"{min(values):.2f} to {max(values):.2f}" if values else "")
    return f"| `{gate}` | {label} | {sum(passes)} of {len(passes)} | {' | '.join(ranges)} |"


def main(
    seeds: Annotated[int, typer.Option(min=0, help="Seeds for each style of right answer.")] = 0,
    broken_seeds: Annotated[int, typer.Option(min=0, help="Seeds for each broken model.")] = 0,
    first_seed: Annotated[int, typer.Option(min=0, help="Those below 100 served to tune.")] = 100,
    only: Annotated[list[str] | None, typer.Option(help="A gate to measure; repeatable.")] = None,
) -> None:
    """Time the gates or, given seeds, measure their spread; exit 1 if a verdict is wrong.

    Example: python benchmarks/gates.py --seeds 30 --broken-seeds 10
    """
    torch.set_num_threads(1)
    if not (seeds or broken_seeds):
        return costs()
    wrong = 0
    for gate in only or GATES:
        floors = " | ".join(f"{floor.title} ({floor.margin:.2f})" for floor in FLOORS[gate])
        print(f"\n| Gate | Parts | Passes | {floors} |\n{'|---' * (3 + len(FLOORS[gate]))}|")
        models = [(style, parts, seeds, True) for style, parts in STYLES.items()]
        models += [
            (fault, {**OFFICIAL, **parts}, broken_seeds, False)
            for (name, fault), parts in BROKEN.items()
            if name == gate
        ]
        for label, parts, count, should_pass in models:
            chosen = range(first_seed, first_seed + count)
            if results := [sit(gate, parts, seed) for seed in chosen]:
                wrong += sum(result.passed != should_pass for result in results)
                print(spread(gate, label, results), flush=True)
    raise typer.Exit(1 if wrong else 0)


if __name__ == "__main__":
    typer.run(main)
