"""With --nbgrader the folder owns every mark: formgrader enters them, and nbgrader exports them."""

import random
import re
import shutil
import subprocess
import sys

import pytest

from nbgrader_support import (
    A4,
    PROBLEM,
    comment_in_formgrader,
    exported_by_nbgrader,
    in_formgrader,
    shown_in_formgrader,
)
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

COURSE = f"""
[late]
percent_per_day = 10

[assignments.{A4}]
exercises = {{ gt_rank = 4, ranking_metrics = 3 }}
open_problems = {{ {PROBLEM} = 4 }}
due = 2026-02-01T23:59:00+01:00
"""
FILES = {
    "class/late/a4.py": RIGHT + essay("Ask people."),
    "class/wrong/a4.py": WRONG_RANK + essay(),
    "roster.csv": "ID,Name,Submitted\n"
    'late,"Late, Synthetic",2026-02-03 09:30\nwrong,Synthetic Wrong,2026-02-01 09:30\n',
    "sheet.csv": "Student,ID,Section,Ranking (1)\nPoints Possible,,,11\nL,late,,\nW,wrong,,\n",
}
BY_RUBRIC = "--criteria", "1,1,1,0,0", "--reason", "Well argued"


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


def agreed(root, student):
    """The one grade. Both exports have it at once; the pages on both sides after a `regrade`."""
    out, sheet = root / "out", root / "upload.csv"
    theirs = exported_by_nbgrader(root)[student]
    sheet.unlink(missing_ok=True)
    staff("export", out, root / "sheet.csv", "--out", sheet)
    (ours,) = (row for row in read_csv(sheet) if row["ID"] == student)
    assert float(ours["Ranking (1)"]) == theirs
    staff("regrade", out)
    assert exported_by_nbgrader(root)[student] == shown_in_formgrader(root, student) == theirs
    assert float(rows(out)[student]["final_total"]) == theirs
    assert result(out, student)["final_total"] == pytest.approx(theirs)
    page = (out / student / "report.html").read_text()
    assert float(re.search(r'id="in-all">([\d.]+)', page)[1]) == theirs
    return theirs


def problem_of(root, student):
    staff("regrade", root / "out")
    (problem,) = result(root / "out", student)["open_problems"]
    return problem["score"], problem["comment"], [mark for _, mark, _ in problem["criteria"]]


def test_an_exercise_marked_in_formgrader_and_cleared_again(root):
    in_formgrader(root, "wrong", "gt_rank", 2)
    assert agreed(root, "wrong") == 5
    in_formgrader(root, "wrong", "gt_rank", None)
    assert agreed(root, "wrong") == 3


def test_nbgraders_own_command_exports_final_marks_alone(root):
    def export():
        command = [sys.executable, "-m", "nbgrader", "export"]
        said = subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout
        return said, [row["score"] for row in read_csv(root / "grades.csv")]

    said, scores = export()
    assert scores == ["", "3.0"] and f"Not marked yet: {PROBLEM}" in said
    in_formgrader(root, "late", PROBLEM, 4)
    assert export()[1] == ["8.8", "3.0"]
    assert [row["score"] for row in read_csv(root / "grades-earlier.csv")] == scores
    assert agreed(root, "late") == 8.8


@pytest.mark.parametrize(
    ("decision", "grade"),
    [
        (["mark", "gt_rank", 2, "--reason", "Why"], 4.8),
        (["handed-in", "2026-02-02 09:30"], 7.2),
        (["extend", "--days", 2], 8),
        (["adjust", "--points", -50, "--reason", "Why"], 0.8),
    ],
)
def test_a_decision_reaches_nbgrader(root, decision, grade):
    staff("mark", root / "out", "late", PROBLEM, 1)
    staff(decision[0], root / "out", "late", *decision[1:])
    assert shown_in_formgrader(root, "late") == grade
    assert agreed(root, "late") == grade
    staff("undo", root / "out", 2)
    assert agreed(root, "late") == 6.4


def test_a_decision_that_fails_does_not_reach_nbgrader(root):
    with full_disk(after=3):
        staff("mark", root / "out", "wrong", "gt_rank", 2, "--reason", "Why", status=2)
    assert agreed(root, "wrong") == 3


def test_new_points_reach_nbgrader(root):
    write(root, {"solutions/course.toml": COURSE.replace("metrics = 3", "metrics = 9")})
    assert exported_by_nbgrader(root)["wrong"] is None
    staff("regrade", root / "out")
    assert exported_by_nbgrader(root)["wrong"] == shown_in_formgrader(root, "wrong") == 9
    assert read_csv(root / "nbgrader.csv")[0]["max_score"] == "17.0"


def test_a_comment_is_written_corrected_and_removed_on_either_side(root):
    def comment():
        staff("regrade", root / "out")
        return result(root / "out", "wrong")["comments"].get("gt_rank")

    for text in ("Count form 1.", "Count from 1.", ""):
        comment_in_formgrader(root, "wrong", "answer-gt_rank", text)
        assert comment() == (text or None)
    comment_in_formgrader(root, "wrong", "answer-gt_rank", "Count from 0.")
    staff("comment", root / "out", "wrong", "gt_rank", "Count from 1.")
    assert comment() == "Count from 1."
    assert "Count from 1." in (root / "out/class.html").read_text()
    staff("comment", root / "out", "wrong", "gt_rank", "")
    assert comment() is None


def test_another_number_keeps_the_comment_and_the_criteria(root):
    staff("mark", root / "out", "late", PROBLEM, 3, *BY_RUBRIC)
    in_formgrader(root, "late", PROBLEM, 3.5)
    assert problem_of(root, "late") == (3.5, "Well argued", [1, 1, 1, 0, 0])
    staff("mark", root / "out", "late", PROBLEM, 2)
    assert problem_of(root, "late") == (2, "Well argued", [1, 1, 1, 0, 0])
    staff("mark", root / "out", "late", PROBLEM, 2, "--criteria", "none", "--reason", "Brief")
    assert problem_of(root, "late") == (2, "Brief", [])


def test_the_rosters_names_reach_nbgrader(root):
    exported_by_nbgrader(root)
    names = [(row["first_name"], row["last_name"]) for row in read_csv(root / "nbgrader.csv")]
    assert names == [("Synthetic", "Late"), ("Synthetic", "Wrong")]


def test_the_later_mark_counts_on_whichever_side(root):
    staff("mark", root / "out", "wrong", "gt_rank", 1, "--reason", "Why")
    in_formgrader(root, "wrong", "gt_rank", 2)
    assert agreed(root, "wrong") == 5
    staff("mark", root / "out", "wrong", "gt_rank", 3)
    assert agreed(root, "wrong") == 6
    in_formgrader(root, "wrong", "gt_rank", 2)
    assert agreed(root, "wrong") == 5


def test_marks_that_were_given_apart_wait(root):
    (root / "gradebook.db").rename(root / "elsewhere.db")
    staff("mark", root / "out", "wrong", "gt_rank", 1, "--reason", "Why")
    (root / "elsewhere.db").rename(root / "gradebook.db")
    in_formgrader(root, "wrong", "gt_rank", 2)
    assert exported_by_nbgrader(root)["wrong"] is None
    staff("accept", root / "out", "wrong")
    assert agreed(root, "wrong") == 5


def test_the_same_number_confirms_a_mark_whose_answer_has_changed(root):
    in_formgrader(root, "late", PROBLEM, 4)
    write(root, {"class/late/a4.py": RIGHT + essay("Ask more people.")})
    assert "has changed since it was marked" in staff(*a4(root / "class", root / "out"))
    assert exported_by_nbgrader(root)["late"] is None
    with open_gradebook(root) as gradebook:
        assert gradebook.find_grade(PROBLEM, A4, A4, "late").needs_manual_grade
    in_formgrader(root, "late", PROBLEM, 4)
    assert agreed(root, "late") == 8.8


def test_a_new_gradebook_takes_no_mark_away(root, released):
    in_formgrader(root, "late", PROBLEM, 4, extra=1)
    assert agreed(root, "late") == 9.6
    shutil.copy(released / "gradebook.db", root)
    assert agreed(root, "late") == 9.6


def test_a_folder_that_is_gone_stops_the_export(root):
    (root / "out").rename(root / "moved")
    with pytest.raises(SystemExit, match="grades-folders"):
        exported_by_nbgrader(root)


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
        lambda: staff("handed-in", out, "late", "2026-02-05 09:30"),
        lambda: staff("extend", out, "late", "--days", 1),
        lambda: staff("regrade", out),
    ]
    for step in random.Random(seed).sample(steps, len(steps)):
        step()
    assert agreed(root, "late") == 5.55  # (2 + 1 + 3.5) less 30%, plus 1
