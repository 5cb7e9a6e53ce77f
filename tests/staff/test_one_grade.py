"""With --nbgrader, what is decided on either side shows on both."""

import random
import re
import shutil
import subprocess
import sys

import pytest
from nbgrader.plugins import CsvExportPlugin

from staff_support import (
    RIGHT,
    WRONG_RANK,
    a4,
    essay,
    full_disk,
    read_csv,
    result,
    rows,
    staff,
    write,
)
from support import solution_text
from vqalab.engine.facade import load_course
from vqalab_staff.archives import write_folder
from vqalab_staff.nbgrader.filing import open_gradebook
from vqalab_staff.release.build import register
from vqalab_staff.release.notebooks import generate

pytestmark = pytest.mark.usefixtures("quick_judge")

A4, PROBLEM = "a4_ranking", "better_evaluation"
COURSE = f"""
[late]
percent_per_day = 10

[assignments.{A4}]
exercises = {{ gt_rank = 4, ranking_metrics = 3 }}
open_problems = {{ {PROBLEM} = 4 }}
due = 2027-02-01T23:59:00+01:00
"""
FILES = {
    "class/late/a4.py": RIGHT + essay("Ask people."),
    "class/wrong/a4.py": WRONG_RANK + essay(),
    "roster.csv": "ID,Name,Submitted\n"
    'late,"Late, Synthetic",2027-02-03 09:30\nwrong,Synthetic Wrong,2027-02-01 09:30\n',
    "sheet.csv": "Student,ID,Section,Ranking (1)\nPoints Possible,,,11\nL,late,,\nW,wrong,,\n",
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    files = {"solutions/course.toml": COURSE, f"solutions/{A4}.py": solution_text(A4)}
    root = write(tmp_path_factory.mktemp("released"), files | FILES)
    course = load_course(root)
    register(course, root)
    write_folder(root, generate(course))
    return root


@pytest.fixture
def root(released, tmp_path):
    root = shutil.copytree(released, tmp_path / "course")
    options = "--course", root, "--roster", root / "roster.csv", "--nbgrader", root
    staff(*a4(root / "class", root / "out", *options))
    return root


def in_formgrader(root, student, cell, score, extra=None):
    """The writes of formgrader's page for a submission."""
    with open_gradebook(root) as gradebook:
        grade = gradebook.find_grade(cell, A4, A4, student)
        grade.manual_score, grade.extra_credit, grade.needs_manual_grade = score, extra, False
        gradebook.db.commit()


def exported_by_nbgrader(root):
    with open_gradebook(root) as gradebook:
        CsvExportPlugin(to=str(root / "nbgrader.csv")).export(gradebook)
    return {row["student_id"]: row for row in read_csv(root / "nbgrader.csv")}


def agreed(root, student):
    """The one grade. The exports are right at once; the folder's files after a `regrade`."""
    out = root / "out"
    theirs = round(float(exported_by_nbgrader(root)[student]["score"]), 2)
    staff("export", out, root / "sheet.csv", "--marks", "both")
    (ours,) = (row for row in read_csv(root / "sheet-filled.csv") if row["ID"] == student)
    assert float(ours["Ranking (1)"]) == theirs
    staff("regrade", out)
    assert round(float(exported_by_nbgrader(root)[student]["score"]), 2) == theirs
    row, found = rows(out)[student], result(out, student)
    assert float(row["total"]) + float(row["open_problems"]) == pytest.approx(theirs)
    assert found["total"] + found["open_total"] == pytest.approx(theirs)
    page = (out / student / "report.html").read_text()
    shown = re.findall(r'id="(?:total|open-total)">([\d.]+)', page)
    assert sum(map(float, shown)) == pytest.approx(theirs)
    return theirs


def test_an_exercise_marked_in_formgrader(root):
    in_formgrader(root, "wrong", "gt_rank", 2)
    assert agreed(root, "wrong") == 5


def test_a_late_students_open_problem_marked_in_formgrader(root):
    in_formgrader(root, "late", PROBLEM, 4)
    subprocess.run([sys.executable, "-m", "nbgrader", "export"], cwd=root, check=True)
    assert float(read_csv(root / "grades.csv")[0]["score"]) == pytest.approx(8.8)
    assert agreed(root, "late") == 8.8


@pytest.mark.parametrize(
    ("decision", "grade"),
    [
        (["mark", "gt_rank", 2, "--reason", "Why"], 4.8),
        (["handed-in", "2027-02-02 09:30"], 7.2),
        (["extend", "--days", 2], 8),
        (["adjust", "--points", -50, "--reason", "Why"], 0.8),
    ],
)
def test_a_decision_reaches_nbgrader(root, decision, grade):
    staff("mark", root / "out", "late", PROBLEM, 1)
    staff(decision[0], root / "out", "late", *decision[1:])
    assert agreed(root, "late") == grade
    staff("undo", root / "out", 2)
    assert agreed(root, "late") == 6.4


def test_a_decision_that_fails_does_not_reach_nbgrader(root):
    with full_disk(after=5):
        staff("mark", root / "out", "wrong", "gt_rank", 2, "--reason", "Why", status=2)
    assert agreed(root, "wrong") == 3


def test_new_points_reach_nbgrader(root):
    write(root, {"solutions/course.toml": COURSE.replace("metrics = 3", "metrics = 9")})
    staff("regrade", root / "out")
    row = exported_by_nbgrader(root)["wrong"]
    assert (float(row["score"]), float(row["max_score"])) == (9, 17)


def test_a_comment_reaches_the_report(root):
    with open_gradebook(root) as gradebook:
        gradebook.find_comment("answer-gt_rank", A4, A4, "wrong").manual_comment = "Count from 1."
        gradebook.db.commit()
    staff("regrade", root / "out")
    assert "Count from 1." in (root / "out/wrong/report.html").read_text()


def test_a_blank_open_problem_has_0_and_an_unmarked_one_is_named(root):
    said = staff("export", root / "out", root / "sheet.csv", "--marks", "both")
    assert f"(late): left alone, as {PROBLEM} is not marked yet" in said
    assert agreed(root, "wrong") == 3


def test_the_rosters_names_reach_nbgrader(root):
    names = [(row["first_name"], row["last_name"]) for row in exported_by_nbgrader(root).values()]
    assert sorted(names) == [("Synthetic", "Late"), ("Synthetic", "Wrong")]


def test_marks_that_conflict_are_listed(root):
    staff("mark", root / "out", "wrong", "gt_rank", 1, "--reason", "Why")
    in_formgrader(root, "wrong", "gt_rank", 2)
    assert agreed(root, "wrong") == 5
    assert "then 2 by formgrader" in rows(root / "out")["wrong"]["notes"]


def test_the_documented_feedback_command_renews_the_pages(root, repo):
    (line,) = re.findall(
        r"^nbgrader generate_feedback.*", (repo / "docs/release.md").read_text(), re.M
    )
    command = [sys.executable, "-m", *line.replace("a2_stacked_attention", A4).split()]
    page = write(root, {f"feedback/wrong/{A4}/{A4}.html": "Old"}) / f"feedback/wrong/{A4}/{A4}.html"
    shutil.copy(root / f"autograded/wrong/{A4}/timestamp.txt", page.parent)
    staff("mark", root / "out", "wrong", "gt_rank", 1, "--reason", "A fair start")
    subprocess.run(command, cwd=root, check=True)
    assert "A fair start" in page.read_text()


@pytest.mark.parametrize("seed", range(5))
def test_any_order_gives_one_grade(root, seed):
    out = root / "out"
    steps = [
        lambda: in_formgrader(root, "late", PROBLEM, 3, extra=0.5),
        lambda: in_formgrader(root, "late", "ranking_metrics", 1),
        lambda: staff("mark", out, "late", "gt_rank", 2, "--reason", "Why"),
        lambda: staff("adjust", out, "late", "--points", 1, "--reason", "Why"),
        lambda: staff("handed-in", out, "late", "2027-02-05 09:30"),
        lambda: staff("extend", out, "late", "--days", 1),
        lambda: staff("regrade", out),
    ]
    for step in random.Random(seed).sample(steps, len(steps)):
        step()
    assert agreed(root, "late") == 5.55  # (2 + 1 + 3.5) less 30%, plus 1
    assert rows(out)["late"]["notes"] == ""
