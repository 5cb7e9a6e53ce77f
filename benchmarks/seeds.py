"""On every seed, the right answers of tests/answers must pass, and the wrong ones fail.

Example: python benchmarks/seeds.py --seeds 10
"""

import sys
from pathlib import Path

import typer

from vqalab.engine.facade import Judge, load_course, public_suite
from vqalab_staff.hidden import hidden_suite

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import SOLUTIONS, listed_answers, solution_of, verdict_after_a_pass, verdict_of

COURSE = load_course(SOLUTIONS).select(training=False)
RIGHT = listed_answers("blind_right.py.txt") + listed_answers("styles_right.py.txt")
RIGHT += [(name, "the solution", solution_of(name)) for name in COURSE.points]
WRONG = listed_answers("blind_wrong.py.txt")


def misjudged(judge: Judge, answers: list, verdict, status: str) -> list[str]:
    return [
        f"{name} ({label})"
        for name, label, code in answers
        if verdict(judge, name, code).status != status
    ]


def main(seeds: int = 10, first_seed: int = 200) -> None:
    """Nothing was tuned on seeds from 200 on. benchmarks/gates.py does the same for the gates."""
    failures = 0
    for seed in range(first_seed, first_seed + seeds):
        for label, suite, verdict in (
            ("public", public_suite(seed), verdict_of),
            ("hidden", hidden_suite(seed), verdict_after_a_pass),
        ):
            with Judge(COURSE, suite) as judge:
                surprises = misjudged(judge, RIGHT, verdict, "passed")
                surprises += misjudged(judge, WRONG, verdict, "failed")
            outcome = ", ".join(surprises) or f"{len(RIGHT)} passed and {len(WRONG)} failed"
            print(f"seed {seed}, {label}: {outcome}", flush=True)
            failures += len(surprises)
    raise typer.Exit(1 if failures else 0)


if __name__ == "__main__":
    typer.run(main)
