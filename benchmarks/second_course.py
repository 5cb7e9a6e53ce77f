"""Right and wrong programs against the checks and gates of courses/transformers.

Example: python benchmarks/second_course.py gates --seeds 30 --broken-seeds 10
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import typer

from vqalab.engine.facade import (
    Gate,
    Judge,
    assemble,
    own_checks,
    public_suite,
    quietly,
    train_with,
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


@app.command()
def gates(seeds: int = 30, broken_seeds: int = 10, only: str = "") -> None:
    """The spreads of right models, whose two styles take turns, and of broken ones."""
    own, faults = own_checks(course()), 0
    styles = [loaded(lessons) for lessons in STYLES.values()]
    for name in [only] if only else BROKEN:
        spec, (gate,) = own.catalogue.gates[name], own.checks.about(name, Gate)
        found, seconds = defaultdict(list), defaultdict(float)
        for turn in range(max(seeds, broken_seeds)):
            exam = spec.set_exam(FIRST_SEED + turn)
            models = {"right": styles[turn % len(styles)]} if turn < seeds else {}
            if turn < broken_seeds:
                models |= {label: loaded(broken(*pair)) for label, pair in BROKEN[name].items()}
            for label, parts in models.items():
                start = time.process_time()
                with quietly(0):
                    outputs = train_with(gate.train, parts, exam.inputs)
                seconds[label] += time.process_time() - start
                found[label].append(spec.assess(exam, outputs))
        for label, results in found.items():
            passes = sum(each.passed for each in results)
            faults += passes != len(results) * (label == "right")
            cost = seconds[label] / len(results)
            print(f"{name}, {label}: passes {passes} of {len(results)}, in {cost:.1f} CPU-s each")
            for measure in results[0].measures:
                values = [each.measures[measure] for each in results]
                print(f"  {measure}: {min(values):.2f} to {max(values):.2f}", flush=True)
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
