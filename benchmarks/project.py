"""How hand-ins to the project of courses/transformers spread around its thresholds.

Each is graded by the real judge. The staff's model was tuned on the seeds 0, 1 and 2 alone.
"""

import statistics
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

from vqalab.engine.facade import Judge, Verdict, assemble, load_course
from vqalab_staff.hidden import hidden_suite

COURSE = Path(__file__).parent.parent / "courses" / "transformers"
PROJECT, LESSON = "train_model", "t4_project.py"
FIRST_SEED = 2000
WIDEST_SPAN = 4  # points

BASELINE = """
def train_model(images, scene, tokens, answer):
    return train_baseline(images, scene, tokens, answer)
"""
BLIND = """
def train_model(images, scene, tokens, answer):
    model = train_baseline(torch.zeros_like(images), scene, tokens, answer)
    return lambda images, tokens: model(torch.zeros_like(images), tokens)
"""
# It never looks. Asked "what color is the circle", it says the colour that no circle had.
GUESSER = """
def train_model(images, scene, tokens, answer):
    texts, text_of = tokens.unique(dim=0, return_inverse=True)
    counts = torch.zeros(len(texts), len(ANSWERS))
    counts.index_put_((text_of, answer), torch.tensor(1.0), accumulate=True)
    for row, text in zip(counts, texts):
        if (text != PAD).sum() <= 6 and WORDS[text[0]] == "what":
            possible = slice(5, 9) if WORDS[text[1]] == "color" else slice(9, 12)
            row[possible] += len(answer) * (row[possible] == 0)
    return lambda images, tokens: counts[(tokens[:, None] == texts).sum(dim=2).argmax(dim=1)]
"""
# The staff's model, in which both encoders get a cell's raw pixels.
MIXED = {
    "nn.Linear(3, hidden)": "nn.Linear(3 * CELL * CELL, hidden)",
    "nn.Linear(CELL * CELL, hidden)": "nn.Linear(3 * CELL * CELL, hidden)",
    "self.colour(tint)": "self.colour(pixels.flatten(2))",
    "self.shape(outline)": "self.shape(pixels.flatten(2))",
}


def hand_ins() -> dict[str, str]:
    staff = (COURSE / "solutions" / LESSON).read_text(encoding="utf-8")
    mixed = staff
    for old, new in MIXED.items():
        assert mixed.count(old) == 1, old
        mixed = mixed.replace(old, new)
    return {
        "blind": staff + BLIND,
        "guesser": staff + GUESSER,
        "baseline": staff + BASELINE,
        "mixed": mixed,
        "staff": staff,
    }


def show(label: str, verdicts: list[Verdict]) -> None:
    sure = sorted(each.score for each in verdicts if not each.doubts)
    print(f"{label}: waits on {len(verdicts) - len(sure)} seeds, and earns {sure} on the others")
    columns = {name: [each.measures[name] for each in verdicts] for name in verdicts[0].measures}
    for name, values in (columns | {"points": [each.score for each in verdicts]}).items():
        mean = statistics.fmean(values)
        print(f"  {name:16} {min(values):g} to {max(values):g}, mean {mean:.3f}")


def main(
    seeds: Annotated[int, typer.Option(min=1, help="Each draws other scenes.")] = 12,
) -> None:
    """About three CPU-minutes a seed; exit 1 if a model's sure marks lie far apart."""
    course = load_course(COURSE).select(PROJECT)
    found: dict[str, list[Verdict]] = defaultdict(list)
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        with Judge(course, hidden_suite(seed)) as judge:
            for label, code in hand_ins().items():
                verdict = judge.verdict(assemble({LESSON: code.encode()}, course), PROJECT)
                assert verdict.measures, verdict.message
                found[label].append(verdict)
                print(seed, label, verdict.measures, *verdict.doubts, flush=True)
    for label, verdicts in found.items():
        show(label, verdicts)
    sure = [[each.score for each in verdicts if not each.doubts] for verdicts in found.values()]
    raise typer.Exit(any(max(marks) - min(marks) > WIDEST_SPAN for marks in sure if marks))


if __name__ == "__main__":
    typer.run(main)
