"""What the tests of `vqalab-staff` share: a way to run it, and small hand-ins."""

import copy
import csv
import errno
import io
import itertools
import json
import os
import sys
import zipfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from unittest.mock import patch

from support import REPO, SOLUTIONS

EXAMPLES = REPO / "examples" / "class"
SEED = 987654321012
COMMAND = [sys.executable, "-m", "vqalab_staff.cli"]

# Hand-ins for a4_ranking, where gt_rank is worth 4 points and ranking_metrics 3.
RIGHT = (EXAMPLES / "two-versions" / "a4_ranking-final.py").read_text()
WRONG_RANK = (EXAMPLES / "two-versions" / "a4_ranking.py").read_text()
WRONG_METRICS = (EXAMPLES / "subtly-wrong" / "a4_ranking.py").read_text()
UNTOUCHED = (EXAMPLES / "untouched" / "a4_ranking.py").read_text()


def staff(*arguments, status=0):
    """Run the command line in this process, and return what it printed. None is any status."""
    from vqalab_staff.cli import main

    output = io.StringIO()
    with (
        patch.object(sys, "argv", ["vqalab-staff", *map(str, arguments)]),
        patch.dict(os.environ, COLUMNS="200"),
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        try:
            main()
        except SystemExit as ended:
            assert status in (None, ended.code or 0), output.getvalue()
    return output.getvalue()


def a4(source, out, *more):
    """The arguments that grade a4_ranking."""
    return ["grade", source, "--out", out, "-k", "a4", "--seed", SEED, "--jobs", 1, *more]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def course_with_due_date(folder):
    """A copy of course.toml in which a4_ranking is due on 1 February 2027, at 23:59 in UTC+1."""
    heading = "[assignments.a4_ranking]\n"
    text = (SOLUTIONS / "course.toml").read_text()
    dated = text.replace(heading, f"{heading}due = 2027-02-01T23:59:00+01:00\n")
    return write(folder, {"course.toml": dated}) / "course.toml"


def result(out, student):
    return json.loads((out / student / "result.json").read_text())


def rows(out):
    with (out / "grades.csv").open(encoding="utf-8", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def totals(out):
    return {name: float(row["total"]) if row["total"] else None for name, row in rows(out).items()}


def finals(out):
    """The marks that may leave. None is a student who is waiting."""
    cells = {student: row["final_total"] for student, row in rows(out).items()}
    return {student: float(cell) if cell else None for student, cell in cells.items()}


def causes(out, besides=()):
    """Who is waiting, and for which causes."""
    from vqalab_staff.batch.opening import open_book
    from vqalab_staff.grades.store import Store

    book = open_book(Store(out))
    found = {
        student: [w.cause.value for w in book.marks(student).waits if w.cause.value not in besides]
        for student in book.run.students
    }
    return {student: own for student, own in found.items() if own}


def mark_essays(out, marks):
    for student, mark in marks.items():
        staff("mark", out, student, "better_evaluation", mark)


def snapshot(folder, dates=False):
    """Every file's content. With `dates`, also a file that was made and deleted again shows."""
    paths = [folder, *folder.rglob("*")]
    if dates:
        return {path: path.stat().st_mtime_ns for path in paths}
    return {path: path.read_bytes() for path in paths if path.is_file() and path.name != ".lock"}


def read_csv(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write_csv(file, table):
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, table[0])
        writer.writeheader()
        writer.writerows(table)
    return file


def essay(text="YOUR ANSWER HERE"):
    return f'\n# %% [markdown] problem="better_evaluation"\n# {text}\n'


def small_a4(folder, top="", due="2027-02-01T23:59:00+01:00", gt_rank=4, groups=False):
    """A course of a4_ranking, with 7 automatic points and an open problem of 4, and of a2."""
    text = f"""{top}
[late]
percent_per_day = 10

[assignments.a2_stacked_attention]
exercises = {{ attention_entropy = 3 }}

[assignments.a4_ranking]
exercises = {{ gt_rank = {gt_rank}, ranking_metrics = 3 }}
open_problems = {{ better_evaluation = 4 }}
{f"due = {due}" if due else ""}
{"groups = true" if groups else ""}
"""
    return write(folder, {"course.toml": text}) / "course.toml"


_OUTCOMES = {}


@contextmanager
def judging_once():
    """The real judge sees each piece of code once, and its verdicts are used again.

    A judge takes seconds to start. The tests of the grades folder need hundreds of runs.
    """
    from vqalab.engine.facade import catalogue_of
    from vqalab_staff.batch import jobs

    graders = {}

    def outcome(setup, task, name):
        code = task.submission.fingerprint(name, catalogue_of(setup.course).parts)
        key = setup.seed, name, setup.course.points[name], code
        if key not in _OUTCOMES:
            grader = graders.setdefault(repr(setup.course.points), jobs.TaskRunner(setup))
            _OUTCOMES[key] = grader.carry_out(replace(task, names=[name]))
        return copy.deepcopy(_OUTCOMES[key])

    def grade_here(setup, tasks, _jobs):
        for task in tasks:
            outcomes = [outcome(setup, task, name) for name in task.names]
            verdicts = [verdict for each in outcomes for verdict in each.verdicts]
            yield replace(outcomes[0], student=task.student, verdicts=verdicts)

    with patch("vqalab_staff.batch.run.grade_here", grade_here):
        yield
    for grader in graders.values():
        grader.close()


@contextmanager
def full_disk(after=0):
    """Writes fail, once this many have succeeded."""
    count = itertools.count()

    def fsync(_descriptor):
        if next(count) >= after:
            raise OSError(errno.ENOSPC, "No space left on device")

    with patch("os.fsync", fsync):
        yield


@contextmanager
def full_disk_at(name):
    """A grades folder's file of this name, or any in a folder of this name, cannot be written."""
    from vqalab_staff.grades.store import write_atomically

    def write_unless_named(path, content):
        if name in (path.name, path.parent.name):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_atomically(path, content)

    with patch("vqalab_staff.grades.store.write_atomically", write_unless_named):
        yield


def unzipped(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
