"""How fast a class is graded, and whether kills or load change a mark. Run it on an idle machine.

Every figure is a ratio of two wall-clock times from this one run. Linux only.

    python benchmarks/batch.py                      # all parts
    python benchmarks/batch.py jobs --students 6    # one part, smaller
"""

import argparse
import csv
import functools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import nbformat
import psutil

from vqalab.engine.facade import load_course
from vqalab_staff.archives import write_folder
from vqalab_staff.nbgrader.filing import open_gradebook
from vqalab_staff.release.build import register
from vqalab_staff.release.notebooks import generate, notebook_path

COURSE = load_course(Path(__file__).parent.parent / "solutions")
SEED = 1
ROUNDS = 3
CORES = sorted(os.sched_getaffinity(0))
os.environ.update(VQALAB_COURSE=str(COURSE.folder), VQALAB_SEED="987654321012345")
os.environ["OMP_NUM_THREADS"] = "1"


@dataclass
class Timing:
    seconds: float
    judge_mb: float  # the peak of the command and its jobs, without the workers
    finished: bool


def timed(command, cores, folder=None, kill_after=None) -> Timing:
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            stdout=log,
            stderr=log,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
        )
        while process.poll() is None:
            if kill_after and time.perf_counter() - start > kill_after:
                process.kill()
                process.wait()
                return Timing(kill_after, 0, finished=False)
            with suppress(psutil.Error):
                judge = psutil.Process(process.pid)
                peak = max(peak, sum(p.memory_info().rss for p in (judge, *judge.children())))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
    return Timing(time.perf_counter() - start, peak / 2**20, finished=True)


@functools.cache
def notebooks(pattern, training):
    return generate(COURSE.select(pattern, training))


def make_class(folder, students, pattern, training=False, slips=False, untidy=False):
    """Whole notebooks, as nbgrader collects them. No two students have the same code anywhere."""
    files = notebooks(pattern, training)
    for assignment in COURSE.select(pattern, training).assignments:
        source, handed_in = (
            nbformat.reads(files[notebook_path(step, assignment.name)].decode(), 4)
            for step in ("source", "release")
        )
        answers = {cell.id: cell.source for cell in source.cells if cell.id.startswith("answer-")}
        for student in range(students):
            for cell in (cell for cell in handed_in.cells if cell.id in answers):
                cell.source = answers[cell.id].replace(
                    "### BEGIN SOLUTION", f"_student = {student}"
                )
                if slips and student % 2:
                    cell.source = cell.source.replace("dim=1", "dim=0")
                if untidy:  # setting an attribute may be a patch, so no worker is shared
                    cell.source += "\n\nx = torch.ones(2)\nx.requires_grad = True"
            name = f"s{student:03}/{assignment.name}/{assignment.name}.ipynb"
            write_folder(folder, {name: nbformat.writes(handed_in, version=4).encode()})
    return folder


def grade(source, out, pattern, training=False, jobs=1, **how) -> Timing:
    command = [sys.executable, "-m", "vqalab_staff.cli", "grade", source, "--out", out]
    options = [
        "--jobs",
        jobs,
        *["--no-training"] * (not training),
        *["-k", pattern or "all", "--seed", SEED],
    ]
    return timed([*command, *options], cores=jobs, **how)


def scores(out):
    with (out / "grades.csv").open() as file:
        return {row["student"]: float(row["score"]) for row in csv.DictReader(file)}


def report(what, value, target, met):
    print(f"{'met   ' if met else 'MISSED'} {what}: {value} (target: {target})", flush=True)


class Benchmark:
    def __init__(self, root, options):
        self.root, self.options = root, options

    def complete(self, training, jobs=1):
        """Seconds a student for complete, right submissions, start-up included."""
        students = self.options.trained if training else self.options.students
        source, out = self.root / f"class-{training}", Path(tempfile.mkdtemp(dir=self.root))
        if not source.exists():
            make_class(source, students, self.options.k, training)
        seconds = grade(source, out, self.options.k, training, jobs).seconds
        full = sum(COURSE.select(self.options.k, training).points.values())
        assert list(scores(out).values()) == [full] * students
        return seconds / students

    def startup(self):
        imports, students = [], []
        for _ in range(ROUNDS):  # by turns, as a shared machine's pace drifts
            imports += [timed([sys.executable, "-c", "import torch"], 1).seconds for _ in range(5)]
            students.append(self.complete(training=False))
        ours, torch = statistics.median(students), statistics.median(imports)
        value = f"{ours / torch:.2f}× ({ours:.2f} s against {torch:.2f} s)"
        report("one submission against `import torch`", value, "≤ 0.55×", ours <= 0.55 * torch)

    def messy(self):
        """What the tidy, right hand-ins of the other parts leave out. There is no target."""
        students, tidy = self.options.students, self.complete(training=False)
        for kind in ("slips", "untidy"):
            source = make_class(self.root / kind, students, self.options.k, **{kind: True})
            seconds = grade(source, self.root / f"{kind}-out", self.options.k).seconds / students
            print(f"       {kind}: {seconds / tidy:.2f}× ({seconds:.2f} s against {tidy:.2f} s)")

    def jobs(self):
        one, two = self.complete(False), self.complete(False, jobs=2)
        value = f"{one / two:.2f}× ({two:.2f} s a submission against {one:.2f} s)"
        report("two jobs against one", value, "≥ 1.7×", one >= 1.7 * two)

    def properties(self):
        self.against_nbgrader(training=False, target=35)

    def training(self):
        self.against_nbgrader(training=True, target=7)

    def against_nbgrader(self, training, target):
        """nbgrader starts a kernel for each notebook, so a few students show its pace."""
        course, students = COURSE.select(self.options.k, training), self.options.nbgrader
        root = self.root / f"nbgrader-{training}"
        write_folder(root, notebooks(self.options.k, training))
        register(course, root)
        make_class(root / "submitted", students, self.options.k, training)
        nbgrader = [sys.executable, "-m", "nbgrader", "autograde"]
        before = self.complete(training)
        # Its own start-up would be shared by a whole class, so it is taken off.
        idle = timed([*nbgrader, "--help"], 1, root).seconds
        spent = sum(timed([*nbgrader, a.name], 1, root).seconds - idle for a in course.assignments)
        with open_gradebook(root) as gradebook:
            marks = [student.score for student in gradebook.students]
        assert marks == [sum(course.points.values())] * students, marks
        ours, theirs = (before + self.complete(training)) / 2, spent / students
        value = f"{theirs / ours:.1f}× ({ours:.2f} s a submission against {theirs:.1f} s)"
        what = f"throughput against nbgrader, {'with training' if training else 'properties'}"
        report(what, value, f"≥ {target}×", theirs >= target * ours)

    def scale(self):
        few, runs = self.options.few, []
        for students in (few, 10 * few):
            source = make_class(self.root / f"scale-{students}", students, "a4")
            runs.append(grade(source, self.root / f"scale-{students}-out", "a4"))
        small, large = runs
        ratio = large.seconds / small.seconds
        value = f"{ratio:.1f}× ({large.seconds:.1f} s against {small.seconds:.1f} s)"
        report(f"time for {10 * few} against {few}, a4", value, "≤ 11×", ratio <= 11)
        value = f"{large.judge_mb:.0f} MB against {small.judge_mb:.0f} MB"
        report("the judge's memory", value, "≤ 1.2×", large.judge_mb <= 1.2 * small.judge_mb)

    def steady(self):
        """Half of these answers are wrong, and all train a model."""
        source = make_class(self.root / "steady", self.options.trained, "a2", True, slips=True)

        def run(name, **how):
            return grade(source, self.root / name, "a2", True, jobs=min(2, len(CORES)), **how)

        def same(name):
            files = [*(self.root / "unbroken").glob("s*/result.json")]
            others = [self.root / name / file.parent.name / file.name for file in files]
            return [f.read_text() for f in files] == [f.read_text() for f in others]

        whole, kills = run("unbroken").seconds, 0
        assert len(set(scores(self.root / "unbroken").values())) == 2
        while kills < 5:  # a run that ends first is begun again
            if run("killed", kill_after=random.uniform(0.1, 0.8) * whole).finished:
                (self.root / "killed").rename(tempfile.mkdtemp(dir=self.root))
                kills = 0
            else:
                kills += 1
        run("killed")
        report("killed five times, then resumed", f"same: {same('killed')}", True, same("killed"))

        hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in CORES]
        try:
            slower = run("loaded").seconds / whole
        finally:
            for hog in hogs:
                hog.kill()
        value = f"same: {same('loaded')} ({slower:.1f}× as long)"
        report("beside a load on every core", value, True, same("loaded"))


def main():
    parts = ["startup", "messy", "jobs", "properties", "training", "scale", "steady"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("-k", help="narrow the course, in the first five parts")
    parser.add_argument("--students", type=int, default=40, help="graded without training")
    parser.add_argument("--trained", type=int, default=6, help="graded with training")
    parser.add_argument("--nbgrader", type=int, default=5, help="graded by nbgrader")
    parser.add_argument("--few", type=int, default=30, help="compared with ten times as many")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part called {min(unknown)}")
    with tempfile.TemporaryDirectory() as root:
        benchmark = Benchmark(Path(root), options)
        for part in options.parts or parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
