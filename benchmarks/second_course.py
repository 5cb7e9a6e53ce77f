"""Right and wrong programs against the checks and gates of courses/transformers.

Example: python benchmarks/second_course.py gates --seeds 100 --broken-seeds 10
"""

import functools
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import typer

from vqalab.engine.facade import (
    Assessment,
    Gate,
    Judge,
    assemble,
    own_checks,
    public_suite,
    quietly,
    train_with,
    trainings_of_a_gate,
)
from vqalab_staff.commands.mutating import tried_mutants
from vqalab_staff.hidden import hidden_suite

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from second_course_answers import BLIND, EQUIVALENT, STYLES, course, with_answer

FIRST_SEED = 5000  # nothing was tuned on these
# For each gate, pieces of the solution and what replaces them.
BROKEN = {
    "own_loop": {
        "blind": ("self.look(regions) * self.ask", "self.look(0 * regions) * self.ask"),
        "deaf": ("return torch.tensor(rows),", "return 0 * torch.tensor(rows),"),
        "unmended": (
            "self.classifier(responses.amax(dim=1))",
            "super().forward(regions, tokens, real)",
        ),
        "steps uphill": ('weight -= group["lr"]', 'weight += group["lr"]'),
    },
    "written_answers": {
        "blind": ("return patches.flatten(3)", "return 0 * patches.flatten(3)"),
        "sees the future": ("(places <= places[:, None])", "(places[:, None] >= 0)"),
    },
    "one_space": {
        "blind": ("self.image_tower(images).mean", "self.image_tower(0 * images).mean"),
        "rewards the negative": ("(positive - negative)", "(negative - positive)"),
        "ignores the negatives": ("(per_row * is_false).sum()", "(0 * per_row).sum()"),
        "swaps nothing": ("negatives[:, 0], negatives[:, 2] = tokens[:, 2], tokens[:, 0]", "pass"),
    },
}

app = typer.Typer(help=__doc__, add_completion=False)


def loaded(lessons: dict[str, bytes]) -> dict[str, object]:
    names: dict[str, object] = {}
    for text in lessons.values():
        exec(text, names)
    return names


def broken(old: str, new: str) -> dict[str, bytes]:
    lessons = STYLES["solutions"]
    assert b"".join(lessons.values()).count(old.encode()) == 1, old
    return {name: text.replace(old.encode(), new.encode()) for name, text in lessons.items()}


@functools.lru_cache(maxsize=5)
def exam_of(name: str, seed: int) -> Any:
    return own_checks(course()).catalogue.gates[name].set_exam(seed)


def sit(name: str, parts: dict[str, object], exam_seed: int, torch_seed: int) -> Assessment:
    own, exam = own_checks(course()), exam_of(name, exam_seed)
    (gate,) = own.checks.about(name, Gate)
    with quietly(torch_seed):
        outputs = train_with(gate.train, parts, exam.inputs)
    return own.catalogue.gates[name].assess(exam, outputs)


@app.command()
def gates(
    seeds: int = 100, broken_seeds: int = 10, first: int = FIRST_SEED, only: str = ""
) -> None:
    """The spreads of right models, whose two styles take turns, and of broken ones."""
    styles = [loaded(lessons) for lessons in STYLES.values()]
    found, seconds = defaultdict(list), defaultdict(float)
    for turn in range(max(seeds, broken_seeds)):
        for name in [only] if only else BROKEN:
            models = {"right": styles[turn % len(styles)]} if turn < seeds else {}
            if turn < broken_seeds:
                models |= {label: loaded(broken(*pair)) for label, pair in BROKEN[name].items()}
            for label, parts in models.items():
                start = time.process_time()
                trainings = trainings_of_a_gate(functools.partial(sit, name, parts), first + turn)
                seconds[name, label] += time.process_time() - start
                found[name, label].append(trainings)
        print(f"Done with the seed {first + turn}", file=sys.stderr, flush=True)
    faults = 0
    for (name, label), by_seed in found.items():
        passes = sum(trainings[-1].passed for trainings in by_seed)
        faults += passes != len(by_seed) * (label == "right")
        every = [each for trainings in by_seed for each in trainings]
        print(f"{name}, {label}: passes on {passes} of {len(by_seed)} seeds")
        print(f"  trainings that pass: {sum(each.passed for each in every)} of {len(every)}")
        print(f"  CPU-seconds a seed: {seconds[name, label] / len(by_seed):.1f}")
        for measure in every[0].measures:
            values = [each.measures[measure] for each in every]
            print(f"  {measure}: {min(values):.2f} to {max(values):.2f}")
    raise typer.Exit(int(faults > 0))


@app.command()
def seeds(count: int = 20, first: int = FIRST_SEED) -> None:
    """Both styles must pass every exercise's hidden checks, whatever the seed."""
    exercises, faults = course().select(None, training=False), 0
    for seed in range(first, first + count):
        with Judge(exercises, hidden_suite(seed)) as judge:
            for style, lessons in STYLES.items():
                result = judge.grade(assemble(lessons, exercises))
                print(f"{seed} {style}: {result.score:g} of {result.max_score:g}", flush=True)
                for verdict in (each for each in result.verdicts if each.status != "passed"):
                    faults += 1
                    print(verdict.name, verdict.message)
    raise typer.Exit(int(faults > 0))


@app.command()
def mutants(only: str = "") -> None:
    """Each must fail the hidden suite, or be listed as equivalent with its reason."""
    exercises, total, equivalent, faults = course().select(only, training=False), 0, 0, 0
    with Judge(exercises, hidden_suite(FIRST_SEED)) as judge:
        for name in exercises.exercises:
            for place, mutant, passes in tried_mutants(judge, name):
                is_listed = mutant.change in EQUIVALENT.get(name, {})
                total, equivalent = total + 1, equivalent + (passes and is_listed)
                if passes and not is_listed:
                    faults += 1
                    print(f"{place}: {name} passes as  {mutant.change}", flush=True)
    print(f"{total} mutants: {equivalent} equivalent, {faults} that survive, the rest killed")
    raise typer.Exit(int(faults > 0))


@app.command()
def answers() -> None:
    """Those that were written without the checks, in the kit's suite and in the hidden one."""
    faults = 0
    for suite in (public_suite(), hidden_suite(FIRST_SEED)):
        counts: dict[str, int] = defaultdict(int)
        with Judge(course(), suite) as judge:
            for kind, name, label, code in BLIND:
                verdict = judge.verdict(assemble(with_answer(name, code), course()), name)
                counts[f"{kind} {verdict.status}"] += 1
                counts["named"] += verdict.mistake is not None
                faults += (verdict.status == "passed") != (kind == "right")
                said = verdict.mistake or verdict.headline
                print(f"{kind} {name}: {label} -> {verdict.status} {verdict.score:g} {said}")
        print(dict(counts), flush=True)
    raise typer.Exit(int(faults > 0))


if __name__ == "__main__":
    app()
