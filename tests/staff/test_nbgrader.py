"""The two routes into nbgrader's gradebook: its own `autograde`, and `grade --nbgrader`."""

import copy
import csv
import os
import shutil
import subprocess
import sys

import nbformat
import pytest

from release_support import (
    A2,
    LOOPING_ENTROPY,
    SEED,
    WRONG_ENTROPY,
    cell,
    read_notebook,
    small_course,
    solved,
)
from staff_support import causes, finals, result, staff, write
from support import solution_text
from vqalab.engine.facade import Result, Verdict
from vqalab.errors import UsageError
from vqalab_staff.archives import read_folder, write_folder
from vqalab_staff.lessons.stubs import make_stub
from vqalab_staff.nbgrader.filing import file_hand_in, open_gradebook
from vqalab_staff.nbgrader.restore import restore
from vqalab_staff.release import audit
from vqalab_staff.release.build import register
from vqalab_staff.release.notebooks import generate

pytestmark = pytest.mark.slow

NOTEBOOK = f"{A2}.ipynb"


def release_in(root, settings=""):
    course = small_course(root, settings=settings)
    register(course, root)
    generated = generate(course)
    write_folder(root, generated)
    return course, generated


def run(folder, module, *arguments):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = os.environ | {"IPYTHONDIR": str(folder / ".ipython")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def grades_of(root, student, field="score"):
    with open_gradebook(root) as gradebook:
        grades = gradebook.find_submission_notebook(A2, A2, student).grades
        return {grade.name: getattr(grade, field) for grade in grades}


def mark_by_hand(root, student, score):
    with open_gradebook(root) as gradebook:
        grade = gradebook.find_grade("how_many_hops", A2, A2, student)
        grade.manual_score, grade.needs_manual_grade = score, False
        gradebook.find_comment("how_many_hops", A2, A2, student).manual_comment = "Well argued."
        gradebook.db.commit()


def exported(root):
    run(root, "nbgrader", "export")
    rows = csv.DictReader((root / "grades.csv").read_text().splitlines())
    return {row["student_id"]: row["score"] for row in rows}


def without_metadata(notebook):
    for number, each in enumerate(notebook.cells):
        each.metadata, each.id = nbformat.NotebookNode(), f"saved-{number}"
    return notebook


def test_the_whole_round_gives_the_marks_of_grade(tmp_path):
    root, home = tmp_path / "course", tmp_path / "student"
    course, generated = release_in(root)
    for folder in (home, tmp_path / "exchange"):
        folder.mkdir()
    exchange = [
        f"--Exchange.root={tmp_path / 'exchange'}",
        f"--Exchange.cache={tmp_path / 'cache'}",
        "--course=vqalab",
    ]
    run(root, "nbgrader", "release_assignment", A2, *exchange)
    run(home, "nbgrader", "fetch_assignment", A2, *exchange)
    assert (home / A2 / NOTEBOOK).read_bytes() == generated[f"release/{A2}/{NOTEBOOK}"]

    # The exchange takes a student's name from their login, so only one can go through it.
    nbformat.write(solved(generated, how_many_hops="Two are enough."), home / A2 / NOTEBOOK)
    run(home, "nbgrader", "submit", A2, *exchange)
    run(root, "nbgrader", "collect", A2, *exchange)
    (collected,) = (root / "submitted").iterdir()
    collected.rename(root / "submitted/perfect")
    partial = solved(generated, attention_entropy=LOOPING_ENTROPY)
    partial.cells.append(copy.deepcopy(cell(partial, "SANLayer")))
    others = {
        f"partial/{A2}/{NOTEBOOK}": nbformat.writes(without_metadata(partial)).encode(),
        f"empty/{A2}/{NOTEBOOK}": generated[f"release/{A2}/{NOTEBOOK}"],
    }
    # A kit of another age beside the notebook, which must not stand in for the grader.
    others[f"perfect/{A2}/vqalab/__init__.py"] = b""
    write_folder(root / "submitted", others)

    run(root, "nbgrader", "autograde", A2)
    expected = {
        "perfect": {"SANLayer": 8, "attention_entropy": 3, "san": 4},
        "partial": {"SANLayer": 8, "attention_entropy": 0.75, "san": 4},
        "empty": {"SANLayer": 0, "attention_entropy": 0, "san": 0},
    }
    for student, scores in expected.items():
        assert grades_of(root, student) == scores | {"how_many_hops": 0}
        waiting = grades_of(root, student, "needs_manual_grade")["how_many_hops"]
        assert waiting == (student == "perfect")

    mark_by_hand(root, "perfect", 3.5)
    run(root, "nbgrader", "generate_feedback", A2)
    pages = read_folder(root / "feedback", pattern="*.html")
    assert b"Well argued." in pages[f"perfect/{A2}/{A2}.html"]
    # A student's own right answers are no leak.
    secrets = [s for s in audit.find_secrets(course, SEED) if s.kind != "an answer"]
    assert audit.find_leaks(pages, secrets) == []

    handed_in = read_folder(root / "submitted")
    run(root, "vqalab_staff.cli", "grade", "submitted", "--out", "grades", "--nbgrader", ".")
    assert read_folder(root / "submitted") == handed_in
    for student, scores in expected.items():
        found = result(root / "grades", student)
        assert {v["name"]: v["score"] for v in found["exercises"] + found["gates"]} == scores
    assert causes(root / "grades") == {"empty": ["not-started"]}
    assert exported(root).items() >= {"perfect": "18.5", "partial": "12.75", "empty": ""}.items()
    staff("accept", root / "grades", "empty")
    assert exported(root)["empty"] == "0.0"


def test_validate_runs_the_public_checks(tmp_path):
    _, generated = release_in(tmp_path)
    written = {"how_many_hops": "Two."}  # nbgrader also fails an open problem left blank
    notebooks = {
        "right": solved(generated, **written),
        "wrong": solved(generated, attention_entropy=WRONG_ENTROPY, **written),
        "untouched": read_notebook(generated[f"release/{A2}/{NOTEBOOK}"]),
    }
    said = {}
    for name, notebook in notebooks.items():
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
        said[name] = run(tmp_path, "nbgrader", "validate", f"{name}.ipynb")
    assert "Success!" in said["right"]
    assert "FAILED ON 1 CELL" in said["wrong"]
    assert "You use the logarithm to base 2" in said["wrong"]
    assert "FAILED ON 4 CELL" in said["untouched"]  # two exercises, a gate and an open problem


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    return root, *release_in(root, "due = 2027-02-01T23:59:00+01:00")


def result_of(student, entropy=3.0):
    status = "passed" if entropy == 3 else "failed"
    exercises = [
        Verdict("SANLayer", "passed", 8, 8),
        Verdict("attention_entropy", status, entropy, 3),
    ]
    return Result(student, "graded", 15, exercises, [Verdict("san", "passed", 4, 4)])


def graded_notebook(root, student):
    return nbformat.read(root / f"autograded/{student}/{A2}/{NOTEBOOK}", as_version=4)


def hand_in(root, student, files, submitted="2027-02-01 12:00"):
    """Grade one student into a folder of their own, and into the gradebook."""
    home = root / "classes" / student
    shutil.rmtree(home / "class", ignore_errors=True)
    write(home / "class" / student, files)
    write(home, {"roster.csv": f"ID,Submitted\n{student},{submitted}\n"})
    options = "--course", root, "--roster", home / "roster.csv", "--nbgrader", root, "--jobs", 1
    staff("grade", home / "class", "--out", home / "out", *options, "--yes")
    return home / "out"


def test_manual_marks_survive_a_regrade_and_a_new_release(released, quick_judge):
    root, course, generated = released

    def notebook(**changes):
        return {"Copy of A2.ipynb": nbformat.writes(solved(generated, **changes))}

    hand_in(root, "ada", notebook(how_many_hops="Two.", attention_entropy=WRONG_ENTROPY))
    assert "base 2" in cell(graded_notebook(root, "ada"), "attention_entropy").outputs[0].text
    mark_by_hand(root, "ada", 2.5)
    register(course, root)
    out = hand_in(root, "ada", notebook(how_many_hops="Two."))
    scores = {"SANLayer": 8, "attention_entropy": 3, "san": 4, "how_many_hops": 2.5}
    assert grades_of(root, "ada") == scores
    assert not any(grades_of(root, "ada", "needs_manual_grade").values())
    assert finals(out) == {"ada": 17.5}

    hand_in(root, "ada", notebook(how_many_hops="Three."))
    assert grades_of(root, "ada") == scores
    assert grades_of(root, "ada", "needs_manual_grade")["how_many_hops"]
    assert causes(out) == {"ada": ["decision"]}

    hand_in(root, "ada", {"essay.txt": "No code."})
    assert grades_of(root, "ada") == dict.fromkeys(scores, 0) | {"how_many_hops": 2.5}
    assert grades_of(root, "ada", "needs_manual_grade")["SANLayer"]
    assert causes(out) == {"ada": ["unreadable", "decision"]}  # the mark was for another answer


def test_code_from_the_script_and_prose_from_the_notebook_meet_in_formgrader(released):
    root, course, generated = released
    notebook = read_notebook(generated[f"release/{A2}/{NOTEBOOK}"])
    cell(notebook, "how_many_hops").source = "Two <script>alert(1)</script>"
    page = nbformat.v4.new_output("display_data", {"text/html": "<script>alert(2)</script>"})
    cell(notebook, "colab").outputs = [page]
    stub = make_stub(solution_text(A2), "")
    files = {
        NOTEBOOK: nbformat.writes(notebook).encode(),
        f"{A2}.py": f"{stub}\n# %%\n{WRONG_ENTROPY}\n".replace("\n", "\r\n").encode(),
        "cut short.ipynb": b'{"cells": [',
    }
    file_hand_in(course, root, result_of("bo", 0), files, None)
    graded = graded_notebook(root, "bo")
    assert cell(graded, "answer-attention_entropy").source == WRONG_ENTROPY
    assert cell(graded, "how_many_hops").source.startswith("Two ")
    assert "<script" not in nbformat.writes(graded)
    assert grades_of(root, "bo", "needs_manual_grade")["how_many_hops"]


def test_the_late_policy_reaches_nbgraders_own_column(released, quick_judge):
    root, _, generated = released
    hand_in(root, "cy", {NOTEBOOK: nbformat.writes(solved(generated))}, "2027-02-03 00:30")
    with open_gradebook(root) as gradebook:
        assert gradebook.find_submission(A2, "cy").late_submission_penalty == 3  # 2 days of 10%


def test_a_hand_in_for_another_assignment_changes_nothing(released):
    root, course, _ = released
    file_hand_in(
        course, root, result_of("di"), {"a4.py": solution_text("a4_ranking").encode()}, None
    )
    assert not (root / "autograded/di").exists()


def test_a_folder_without_a_release_is_refused(tmp_path):
    with pytest.raises(UsageError, match="vqalab-staff release"):
        file_hand_in(small_course(tmp_path), tmp_path, result_of("ed"), {}, None)


def test_damaged_cells_are_restored(released):
    *_, generated = released
    release = read_notebook(generated[f"release/{A2}/{NOTEBOOK}"])
    notebook = solved(generated)
    # nbgrader gives full marks to a test cell that it skips.
    cell(notebook, "SANLayer").metadata.tags = ["skip-execution"]
    cell(notebook, "answer-SANLayer").source += f"\n\n{WRONG_ENTROPY}"
    gone = ("answer-attention_entropy", "san", "check-san", "how_many_hops")
    restored = restore([c for c in notebook.cells if c.id not in gone], release)
    nbformat.validate(restored)
    labelled = {c.id: c.metadata for c in restored.cells if c.metadata}
    assert labelled == {c.id: c.metadata for c in release.cells if c.metadata}
    assert "NotImplementedError" not in cell(restored, "answer-attention_entropy").source
    assert cell(restored, "how_many_hops").source != "YOUR ANSWER HERE"
