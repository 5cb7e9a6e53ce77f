"""How long a student waits, in units of `python -c "import torch"`. Run it on an idle machine.

Example: python benchmarks/student.py
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOLUTIONS = Path(__file__).parent.parent / "solutions"
LESSON = "a2_stacked_attention.py"
REPEATS = 5


def seconds(command: list, status: int = 0) -> float:
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == status, run.stdout + run.stderr
    return time.perf_counter() - start


def test(folder: Path, *options: str) -> list:
    return [sys.executable, "-m", "vqalab", "test", folder, "--no-training", *options]


def from_save_to_verdict(folder: Path, versions: list[str]) -> list[float]:
    """Save a wrong and a right answer by turns, under a watcher of all twenty exercises."""
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    command, times = test(folder, "--watch"), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as watcher:
        verdicts = (line for line in watcher.stdout if line.startswith("Watching"))
        next(verdicts)
        for text in versions * REPEATS:
            start = time.perf_counter()
            (folder / LESSON).write_text(text, encoding="utf-8")
            next(verdicts)
            times.append(time.perf_counter() - start)
        watcher.terminate()
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        right, wrong = (shutil.copytree(SOLUTIONS, Path(root, name)) for name in ("right", "wrong"))
        os.environ["VQALAB_COURSE"] = str(right)
        text = (right / LESSON).read_text(encoding="utf-8")
        slip = text.replace("softmax(dim=1)", "softmax(dim=0)")
        (wrong / LESSON).write_text(slip, encoding="utf-8")
        commands = {
            "torch": ([sys.executable, "-c", "import torch"], 0),
            "one": (test(right, "-k", "SANLayer"), 0),
            "all": (test(right), 0),
            "failing": (test(wrong, "-k", "SANLayer"), 1),
        }
        rounds = [{key: seconds(*run) for key, run in commands.items()} for _ in range(REPEATS)]
        median = {key: statistics.median(each[key] for each in rounds) for key in commands}
        saves = from_save_to_verdict(right, [slip, text])
        median["watch"] = max(statistics.median(saves[turn::2]) for turn in (0, 1))
    print("| What | Seconds | Ratio | Target |\n|---|--:|--:|--:|")
    print(f"| `import torch` | {median['torch']:.2f} | | |")
    for label, key, unit, target in [
        ("One exercise", "one", "torch", 1.4),
        ("All twenty exercises", "all", "torch", 4),
        ("From save to verdict in `--watch`", "watch", "torch", 0.5),
        ("One that fails, against one that passes", "failing", "one", 2),
    ]:
        print(f"| {label} | {median[key]:.2f} | {median[key] / median[unit]:.2f} | {target} |")


if __name__ == "__main__":
    main()
