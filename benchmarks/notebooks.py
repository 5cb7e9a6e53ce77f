"""Run each lesson top to bottom in a real kernel, alone in an empty folder, and report its time.

Example: python benchmarks/notebooks.py a2 --save build/lessons
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

from vqalab_staff.lessons.stubs import make_stub

ROOT = Path(__file__).parent.parent
SOLUTIONS = ROOT / "solutions"


def run(lesson: Path, solved: bool) -> tuple[nbformat.NotebookNode, float]:
    """The executed notebook, and its kernel's CPU seconds. A cell that raises stops the run."""
    text = lesson.read_text(encoding="utf-8")
    notebook = jupytext.reads(text if solved else make_stub(text, lesson.name), "py:percent")
    notebook.cells.append(nbformat.v4.new_code_cell("__import__('time').process_time()"))
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "lesson")
        folder.mkdir()
        environment = dict(os.environ)
        if lesson.parent == SOLUTIONS:
            shutil.copy(SOLUTIONS / "course.toml", folder)
        else:  # its checks follow from its solutions, and it trains with its earlier lessons
            environment["VQALAB_COURSE"] = str(lesson.parent)
        NotebookClient(notebook, kernel_name="python3").execute(cwd=folder, env=environment)
    return notebook, float(notebook.cells.pop().outputs[0].data["text/plain"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lesson", nargs="?", default="a", help="the start of a name, as a2 or t")
    parser.add_argument("--unsolved", action="store_true", help="run them as students get them")
    parser.add_argument("--save", type=Path, help="a folder for the executed notebooks")
    options = parser.parse_args()
    folders = [SOLUTIONS, *ROOT.glob("courses/*/solutions")]
    lessons = sorted(file for each in folders for file in each.glob(f"{options.lesson}*.py"))
    if not lessons:
        parser.error(f"no lesson starts with '{options.lesson}'")
    faults = 0
    print(f"{'lesson':24}{'CPU s':>7}{'wall s':>8}{'pictures':>10}{'checks passed':>15}")
    for lesson in lessons:
        start = time.perf_counter()
        notebook, cpu = run(lesson, solved=not options.unsolved)
        wall = time.perf_counter() - start
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        pictures = sum("image/png" in output.get("data", {}) for output in outputs)
        checks = [cell for cell in notebook.cells if "check" in cell.metadata.get("tags", [])]
        passed = sum(": passed" in cell.outputs[-1].data["text/plain"] for cell in checks)
        print(f"{lesson.stem:24}{cpu:7.1f}{wall:8.1f}{pictures:10}{passed:10} of {len(checks)}")
        faults += passed != (0 if options.unsolved else len(checks))
        for output in outputs:
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            is_waiting = not options.unsolved and text.startswith("This cell")
            if output.get("name") == "stderr" or "could not be trained" in text or is_waiting:
                faults += 1
                print(text)
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            nbformat.write(notebook, options.save / f"{lesson.stem}.ipynb")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
