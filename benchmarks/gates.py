"""What the training gates cost, and how right and broken models spread around their floors."""

import functools
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import torch
import typer

from vqalab.engine.facade import Assessment, trainings_of_a_gate
from vqalab.models.catalog import Parts, train
from vqalab.visual_qa.gates import GATES
from vqalab.visual_qa.gates.exams import assess, make_exam
from vqalab.visual_qa.gates.floors import FLOORS
from vqalab.visual_qa.gates.training import train_and_predict

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from gate_answers import BROKEN, OFFICIAL, STYLES

exam_of = functools.lru_cache(maxsize=100)(make_exam)


def sit(gate: str, parts: Parts, seed: int) -> list[Assessment]:
    """Its trainings, of which the last decides. These gates take all their seeds from the exam."""

    def once(exam_seed: int, _: int) -> Assessment:
        exam = exam_of(gate, exam_seed)
        return assess(gate, exam, train_and_predict(gate, parts, exam.inputs))

    return trainings_of_a_gate(once, seed)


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
        assert sit(gate, OFFICIAL, 0)[-1].passed
        seconds[gate] = time.process_time() - start
    seconds["all gates"] = sum(seconds[gate] for gate in GATES)
    print("| Gate | CPU-seconds | Share of one full SAN training |\n|---|---|---|")
    for label, spent in seconds.items():
        print(f"| {label} | {spent:.2f} | {spent / yardstick:.2f} |")


def spread(gate: str, label: str, by_seed: list[list[Assessment]]) -> str:
    """One row: the passes, and the range of each floor's measure above its baseline."""
    every = [each for trainings in by_seed for each in trainings]
    cells = [
        f"{sum(trainings[-1].passed for trainings in by_seed)} of {len(by_seed)}",
        f"{sum(each.passed for each in every)} of {len(every)}",
    ]
    measured = [each.measures for each in every if each.measures]
    for floor in FLOORS[gate]:
        values = [m[floor.measure] - floor.level(m) + floor.margin for m in measured]
        cells.append(f"{min(values):.2f} to {max(values):.2f}" if values else "")
    return f"| `{gate}` | {label} | {' | '.join(cells)} |"


def main(
    seeds: Annotated[int, typer.Option(min=0, help="Seeds for right answers.")] = 0,
    broken_seeds: Annotated[int, typer.Option(min=0, help="Seeds for each broken model.")] = 0,
    first_seed: Annotated[int, typer.Option(min=0, help="Those below 100 served to tune.")] = 100,
    only: Annotated[list[str] | None, typer.Option(help="A gate to measure; repeatable.")] = None,
) -> None:
    """Time the gates or, given seeds, measure their spread; exit 1 if a verdict is wrong.

    Right answers in two styles take turns.

    Example: python benchmarks/gates.py --seeds 100 --broken-seeds 10
    """
    torch.set_num_threads(1)
    if not (seeds or broken_seeds):
        return costs()
    styles = list(STYLES.values())
    found: dict[str, dict[str, list]] = {gate: defaultdict(list) for gate in only or GATES}
    for turn in range(max(seeds, broken_seeds)):
        for gate, rows in found.items():
            if turn < seeds:
                rows["right"].append(sit(gate, styles[turn % len(styles)], first_seed + turn))
            for (name, fault), parts in BROKEN.items():
                if name == gate and turn < broken_seeds:
                    rows[fault].append(sit(gate, {**OFFICIAL, **parts}, first_seed + turn))
    wrong = 0
    for gate, rows in found.items():
        titles = ["Gate", "Parts", "Seeds passed", "Trainings passed"]
        titles += [f"{floor.title} ({floor.margin:.2f})" for floor in FLOORS[gate]]
        print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
        for label, by_seed in rows.items():
            wrong += sum(trainings[-1].passed != (label == "right") for trainings in by_seed)
            print(spread(gate, label, by_seed))
    raise typer.Exit(1 if wrong else 0)


if __name__ == "__main__":
    typer.run(main)
