"""A hand-in means what Python makes of it; where that is open, both sides are told."""

import json
import subprocess
import sys

import pytest

import forms
from staff_support import RIGHT, a4, result, staff, totals, write
from support import REPO, SOLUTIONS
from vqalab.engine.facade import Judge, assemble, read_submission
from vqalab.engine.reading.readings import other_readings
from vqalab_staff.hidden import hidden_suite
from vqalab_staff.release.notebooks import source_notebook

CASES = REPO / "tests" / "cases"  # all model-written
LISTED = {
    "name-reused-later": "cell 4 binds eps again",
    "never-run-below": "cell 3 was never run",
    "order-base": "cell 3 was run before cell 2",
    "patched-wrong": "cell 4 changes what the answer uses",
} | ({"py312-print": "SyntaxError in Python 3.1"} if sys.version_info < (3, 12) else {})
WRONG = {"scripted-forbidden": "off-limits"}


@pytest.fixture(scope="module")
def judge(course):
    with Judge(course.select(training=False), hidden_suite(2)) as judge:
        yield judge


def graded(judge, folder):
    found = judge.grade(read_submission(folder, judge.course))
    return [verdict for verdict in found.verdicts if verdict.status != "not_started"], found.notes


@pytest.mark.parametrize("folder", sorted((CASES / "hand-ins").iterdir()), ids=lambda f: f.name)
def test_a_form_gets_its_mark_or_is_listed(judge, folder):
    verdicts, notes = graded(judge, folder)
    if folder.name in LISTED:
        assert [verdict.score for verdict in verdicts] == [0]
        assert LISTED[folder.name] in " ".join(notes)
    elif folder.name in WRONG:
        assert [(v.score, v.mistake) for v in verdicts] == [(0, WRONG[folder.name])]
    else:
        assert ({verdict.status for verdict in verdicts}, notes) == ({"passed"}, [])


@pytest.mark.parametrize(
    ("case", "says", "never_says"),
    [
        ("all-nan", "Your result holds NaN", "plus nan"),
        ("fixed-size", "passes at C = 100, and fails above", "same size"),
        ("softmax-over-one", "softmax along an axis of size 1", "W_v."),
        ("mask-not-shown", "False]", "[[True, True]]"),
        ("wrong-and-loops", "loops over N", "right"),
    ],
)
def test_feedback_says_only_what_it_has_shown(judge, case, says, never_says):
    message = graded(judge, CASES / "diagnoses" / case)[0][-1].message
    assert says in message
    assert never_says not in message.partition("Inputs:")[0 if case != "mask-not-shown" else 2]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_the_grader_agrees_with_real_python_and_ipython(public_judge, seed):
    is_right, verdict, files = forms.compare(public_judge, seed)
    assert verdict.score == is_right * verdict.max_score, files


def verdict_on(judge, files):
    files = {path: text.encode() for path, text in files.items()}
    return judge.verdict(assemble(files, judge.course), "gt_rank")


def notebook_of(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


SCALED = f"{RIGHT}\nplain = gt_rank\ndef gt_rank(*a, **k):\n    return plain(*a, **k) * one()\n"
ONE, TWO = "def one():\n    return 1\n", "def one():\n    return 2\n"
FLAGS = """import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--one", default=1)
flags = parser.parse_args()
def one():
    return flags.one
"""
FOR_TYPES = """from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from rarelib import Whole
def one() -> Whole:
    return 1
"""


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": FLAGS + SCALED},
        {"a.py": FOR_TYPES + SCALED},
        {"a.ipynb": notebook_of(ONE, SCALED, "raise SystemExit('old')\n" + TWO)},
        {"a.ipynb": notebook_of(SCALED, "raise NotImplementedError\n" + ONE)},
        {"a.py": "from tools.math import one\n" + SCALED, "tools/math.py": ONE},
    ],
    ids=["argparse", "types", "a raise ends its cell", "a stray raise", "named as Python's own"],
)
def test_what_cannot_spoil_an_answer_costs_nothing_and_lists_nobody(judge, files):
    verdict = verdict_on(judge, files)
    assert (verdict.status, list(verdict.doubts)) == ("passed", [])


def test_a_right_answer_below_a_raise_does_not_replace_a_wrong_one(judge):
    files = {"a.ipynb": notebook_of(TWO, SCALED, "raise SystemExit\n" + ONE)}
    assert verdict_on(judge, files).score == 0


def test_a_later_star_import_that_spoils_an_answer_is_listed(judge):
    files = {"a.ipynb": notebook_of(ONE, SCALED, "from plots import *"), "plots.py": TWO}
    verdict = verdict_on(judge, files)
    assert verdict.score == 0
    assert "cell 3 imports `*`" in " ".join(verdict.doubts)


def test_of_a_solved_lesson_only_the_answers_run(course):
    for assignment in course.assignments:
        notebook = json.dumps(source_notebook(course, assignment)).encode()
        submission = assemble({f"{assignment.name}.ipynb": notebook}, course)
        for name in assignment.exercises:
            (program,) = submission.versions[name]
            assert [statement.text for statement in program.statements if statement.runs] == []
            assert list(other_readings(program, name)) == []


@pytest.mark.slow
@pytest.mark.parametrize("command", [["test", ".", "-k", "gt_rank"], ["submit"]])
def test_the_student_is_warned_before_handing_in(tmp_path, monkeypatch, command):
    notebook = CASES / "hand-ins" / "never-run-below" / "a4_ranking.ipynb"
    write(tmp_path, {notebook.name: notebook.read_bytes()})
    monkeypatch.setenv("VQALAB_COURSE", str(SOLUTIONS))
    command = [sys.executable, "-m", "vqalab", *command]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "cell 3 was never run" in " ".join(said.split())


@pytest.mark.slow
def test_a_verdict_does_not_outlive_the_libraries(tmp_path, monkeypatch):
    answer = "from rarelib import same\n" + RIGHT + "\ngt_rank = same(gt_rank)\n"
    write(tmp_path, {"class/s1/a4_ranking.py": answer})
    libraries, out = tmp_path / "site-packages", tmp_path / "out"
    libraries.mkdir()
    monkeypatch.syspath_prepend(libraries)
    staff(*a4(tmp_path / "class", out))
    assert "rarelib" in " ".join(result(out, "s1")["notes"])
    assert "could not be loaded" in " ".join(result(out, "s1")["notes"])

    write(libraries, {"rarelib.py": "def same(function):\n    return function\n"})
    monkeypatch.syspath_prepend(libraries)  # clears the import system's caches
    staff("regrade", out)
    assert "could not be loaded" not in " ".join(result(out, "s1")["notes"])
    assert totals(out) == {"s1": 7}
