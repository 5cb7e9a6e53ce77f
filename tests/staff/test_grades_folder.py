"""Ordinary slips with a grades folder: no mark changes or vanishes unless a TA asked for that."""

import itertools
import json
import shutil
import subprocess
import sys

import pytest

from staff_support import (
    RIGHT,
    SEED,
    WRONG_METRICS,
    WRONG_RANK,
    a4,
    causes,
    essay,
    finals,
    full_disk,
    full_disk_at,
    mark_essays,
    read_csv,
    result,
    rows,
    small_a4,
    snapshot,
    staff,
    totals,
    write,
    write_csv,
)
from support import REPO, SOLUTIONS
from vqalab.engine.facade import load_course
from vqalab_staff.intake import answers
from vqalab_staff.intake.answers import Prose

pytestmark = pytest.mark.usefixtures("quick_judge")

CLASS = {
    "s1/a4.py": RIGHT + essay("Ask people."),
    "s2/a4.py": WRONG_RANK + essay("Ask twice."),
    "s3/old.py": WRONG_RANK,
    "s3/new.py": RIGHT,
}
ROSTER = """ID,Name,Submitted
s1,Synthetic One,2027-02-03 09:30
s2,Synthetic Two,2027-02-01 09:30
s3,Synthetic Three,2027-02-01 09:30
s4,Synthetic Four,
"""
GRADEBOOK = """Student,ID,Section,Ranking (501),Essay (502)
Points Possible,,,11,10
Synthetic One,s1,A,,9
Synthetic Two,s2,A,,
Synthetic Four,s4,A,2,
"""
TOTALS = {"s1": 5.6, "s2": 3, "s3": 3, "s4": None}


@pytest.fixture
def out(tmp_path):
    write(tmp_path, {"roster.csv": ROSTER, "gradebook.csv": GRADEBOOK})
    options = "--roster", tmp_path / "roster.csv", "--course", small_a4(tmp_path)
    staff(*a4(write(tmp_path / "class", CLASS), tmp_path / "out", *options))
    assert totals(tmp_path / "out") == TOTALS
    return tmp_path / "out"


def refused(out, *arguments):
    """What a command says when it stops. It must leave the folder as it was."""
    before = snapshot(out)
    said = staff(*arguments, status=2)
    assert snapshot(out) == before
    return said


def adjust(out, status=0):
    return staff("adjust", out, "s2", "--points", 1, "--reason", "Found a slip", status=status)


def test_one_more_student_leaves_the_class_as_it_was(out, tmp_path):
    by_mail = write(tmp_path / "by-mail", {"s4/a4.py": RIGHT})
    staff("grade", by_mail, "--out", out, "--student", "s4")
    assert totals(out) == TOTALS | {"s4": 7}
    staff("regrade", out)
    assert totals(out) == TOTALS | {"s4": 7}


def test_a_source_that_would_drop_the_class_is_refused(out, tmp_path):
    by_mail = write(tmp_path / "by-mail", {"s4/a4.py": RIGHT})
    assert "s1, s2, s3 would go" in refused(out, *a4(by_mail, out))


def test_the_roster_is_remembered(out, tmp_path):
    staff(*a4(tmp_path / "class", out))
    assert totals(out) == TOTALS
    assert "handed in would go" in refused(out, *a4(tmp_path / "class", out, "--no-roster"))
    (tmp_path / "roster.csv").unlink()
    assert "From the folder's copies" in staff("regrade", out)
    assert totals(out) == TOTALS


def test_decisions_do_not_pass_to_another_assignment_or_class(out, tmp_path):
    adjust(out)
    staff("handed-in", out, "s1", "2027-02-02 08:00")
    said = refused(out, "grade", tmp_path / "class", "--out", out, "-k", "a2")
    assert "were made for a4_ranking" in said and "--yes" in said
    others = write(tmp_path / "next-year", {f"s{n}/a4.py": WRONG_METRICS for n in (1, 2, 3)})
    assert "another class" in refused(out, *a4(others, out))


def test_only_a_folder_without_decisions_or_a_roster_takes_another_class(out, tmp_path):
    others = write(tmp_path / "next-year", {"t1/a4.py": RIGHT, "t2/a4.py": WRONG_METRICS})
    assert "another class" in refused(out, *a4(others, out))
    scratch = tmp_path / "scratch"
    staff(*a4(tmp_path / "class", scratch))
    staff(*a4(others, scratch))
    assert totals(scratch) == {"t1": 7, "t2": 4}


def test_a_part_is_not_exported_as_the_whole(out, tmp_path):
    staff("grade", "--out", out, "-k", "gt_rank")
    export = "export", out, tmp_path / "gradebook.csv", "--column"
    assert "left out ranking_metrics" in refused(tmp_path, *export, "Ranking")
    automatic = "--marks", "automatic"
    assert "left out ranking_metrics" in refused(tmp_path, *export, "Ranking", *automatic)
    assert "not stretched" in refused(tmp_path, *export, "Ranking", *automatic, "--yes")
    assert "Filled in 2 marks" in staff(*export, "Essay", *automatic, "--yes", "--replace")


@pytest.mark.parametrize("command", [["show"], ["extend", "s1", "--days", 1]])
def test_a_copy_without_the_records_loses_nothing(out, command):
    shutil.rmtree(out / ".records")
    said = refused(out, command[0], out, *command[1:])
    assert ".records is missing" in said and "regrade" in said
    staff("regrade", out)
    assert totals(out) == TOTALS


@pytest.mark.parametrize("command", ["show", "regrade"])
def test_lost_decisions_are_noticed(out, command):
    adjust(out)
    older = (out / "decisions.json").read_bytes()
    adjust(out)
    (out / "decisions.json").write_bytes(older)
    assert "decisions.json is older than the marks" in refused(out, command, out)
    (out / "decisions.json").unlink()
    assert "decisions.json is missing" in refused(out, command, out)


def test_a_decision_that_fails_at_any_write_is_not_recorded(out):
    before = snapshot(out)
    for written in itertools.count():
        with full_disk(after=written):
            said = adjust(out, status=None)
        if "No decision was recorded" not in said:
            break
        assert snapshot(out) == before
    assert written >= 7
    assert totals(out) == TOTALS | {"s2": 4}


def test_a_run_for_one_student_is_finished_by_grading_that_student(out, tmp_path):
    again = "grade", write(tmp_path / "class", {"s2/a4.py": RIGHT}), "--out", out, "--student"
    with full_disk_at("grades.csv"):  # its verdicts are kept
        staff(*again, "s2", status=2)
    staff(*again, "s1")
    mark_essays(out, {"s1": 4})
    assert causes(out)["s2"] == ["ungraded"]
    said = staff("export", out, tmp_path / "gradebook.csv", "--column", "Ranking")
    assert "(s2): The last run did not finish" in said and "Filled in 1 mark " in said
    staff(*again, "s2")
    assert causes(out)["s2"] == ["unmarked"]
    assert totals(out) == TOTALS | {"s2": 7}


@pytest.mark.parametrize("name", ["1.json", "1 (conflicted copy).json"])
def test_no_mark_depends_on_the_history(out, name):
    (out / "history" / name).write_text("")
    adjust(out)
    assert totals(out) == TOTALS | {"s2": 4}
    assert "Found a slip" in staff("show", out)


def test_an_impossible_time_is_refused(out):
    assert "2000 to 2100" in refused(out, "handed-in", out, "s1", "9999-12-31 23:59-10:00")


def test_commands_that_read_write_nothing(out, tmp_path):
    mark_essays(out, {"s2": 4})
    (out / ".lock").unlink(missing_ok=True)
    (out / "class.html").unlink()
    before = snapshot(out, dates=True)
    staff("show", out)
    staff("show", out, "s1", "--unpack", tmp_path / "look")
    staff("diff", out)
    staff("answers", out, tmp_path / "answers.csv")
    staff("export", out, tmp_path / "gradebook.csv", "--column", "Ranking")
    staff("feedback", out, tmp_path / "mail")
    assert snapshot(out, dates=True) == before


def test_a_mark_above_the_new_points_is_listed(out, tmp_path):
    staff("mark", out, "s2", "gt_rank", 4, "--reason", "Unclear handout")
    small_a4(tmp_path, gt_rank=2)
    assert "gt_rank is worth 2, but was marked 4 of 4" in staff("regrade", out)
    staff("mark", out, "s2", "gt_rank", 2, "--reason", "Unclear handout")
    assert (totals(out)["s2"], causes(out)["s2"]) == (5, ["unmarked"])


def test_an_older_sheet_does_not_undo_a_newer_mark(out, tmp_path):
    sheet = tmp_path / "answers.csv"
    staff("answers", out, sheet)
    write_csv(sheet, [row | {"Mark": 3.5} for row in read_csv(sheet)])
    staff("mark", out, "s2", "better_evaluation", 4)
    assert "marked anew since the sheet" in staff("import-marks", out, sheet)
    assert [rows(out)[s]["better_evaluation"] for s in ("s1", "s2")] == ["3.5", "4"]


def test_a_mark_for_an_answer_that_has_changed_is_listed(out, tmp_path):
    for student in ("s1", "s2"):
        staff("mark", out, student, "better_evaluation", 4)
    changes = {"s1/a4.py": WRONG_METRICS + essay("Ask people."), "s2/a4.py": RIGHT + essay("No.")}
    write(tmp_path / "class", changes)
    staff("regrade", out)
    assert (finals(out)["s1"], finals(out)["s2"]) == (
        8.8,
        7,
    )  # the folder's copies are as they were
    staff("grade", tmp_path / "class", "--out", out)
    assert rows(out)["s1"]["notes"] == ""
    assert "The answer to better_evaluation has changed" in rows(out)["s2"]["notes"]


def test_choosing_for_one_student_moves_no_classmate(out, tmp_path):
    small_a4(tmp_path, gt_rank=2)
    staff("choose", out, "s3", "new.py")
    assert totals(out) == TOTALS | {"s3": 7}


def test_a_mark_by_hand_settles_rival_versions(out):
    assert causes(out)["s3"] == ["versions", "unmarked"]
    staff("mark", out, "s3", "gt_rank", 4, "--reason", "The newer file")
    assert (rows(out)["s3"]["gt_rank"], causes(out)["s3"]) == ("4", ["unmarked"])


def test_the_course_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = staff(*a4(write(tmp_path / "class", {"s1/a4.py": RIGHT}), tmp_path / "out"))
    assert f"Course: {load_course(SOLUTIONS).title} ({SOLUTIONS / 'course.toml'})" in said


def test_every_decision_records_who_made_it(out, monkeypatch):
    monkeypatch.setenv("VQALAB_TA", "Synthetic TA")
    adjust(out)
    staff("undo", out, 1, "--by", "Another TA")
    (decision,) = json.loads((out / "decisions.json").read_text())["decisions"]
    assert (decision["by"], decision["undone_by"]) == ("Synthetic TA", "Another TA")


def test_an_upload_to_canvas_holds_nothing_that_could_set_a_mark_back(out, tmp_path):
    mark_essays(out, {"s1": 4, "s2": 1})
    staff("export", out, tmp_path / "gradebook.csv", "--column", "Ranking")
    assert (tmp_path / "gradebook-filled.csv").read_text().splitlines() == [
        "Student,ID,Section,Ranking (501)",
        "Points Possible,,,11",
        "Synthetic One,s1,A,8.80",
        "Synthetic Two,s2,A,4.00",
    ]


@pytest.mark.parametrize("others", ["", "[assignments.a2]\nexercises = { attention_entropy = 3 }"])
def test_an_assignment_with_only_open_problems(tmp_path, others):
    settings = f"""{others}
[late]
percent_per_day = 10
[assignments.a4_ranking]
open_problems = {{ better_evaluation = 4 }}
due = 2027-02-01T23:59:00+01:00
"""
    write(tmp_path, {"course.toml": settings, "roster.csv": ROSTER, "gradebook.csv": GRADEBOOK})
    work = {"s1/a4.py": essay("Ask people."), "s2/a4.py": essay(), "s3/essay.pdf": "%PDF"}
    out, sheet = tmp_path / "out", tmp_path / "answers.csv"
    options = "--course", tmp_path / "course.toml", "--roster", tmp_path / "roster.csv"
    staff(
        "grade", write(tmp_path / "class", work), "--out", out, "-k", "a4", "--seed", SEED, *options
    )
    assert [row["status"] for row in rows(out).values()] == [*["graded"] * 3, "missing"]
    assert causes(out) == {"s1": ["unmarked"], "s3": ["unmarked"], "s4": ["missing"]}
    staff("answers", out, sheet)
    table = read_csv(sheet)
    assert (table[0]["Answer"], "essay.pdf" in table[2]["Answer"]) == ("Ask people.", True)
    write_csv(sheet, [row | {"Mark": row["Mark"] or 4} for row in table])
    staff("import-marks", out, sheet)
    assert [result(out, s)["open_total"] for s in ("s1", "s2", "s3")] == [3.2, 0, 4]
    export = "export", out, tmp_path / "gradebook.csv", "--column", "Essay"
    assert "Synthetic One (s1) has 9, and here 8.00" in refused(tmp_path, *export)
    staff(*export, "--replace")
    filled = read_csv(tmp_path / "gradebook-filled.csv")
    assert [row["Essay (502)"] for row in filled[1:3]] == ["8.00", "0.00"]


def test_a_class_of_documents_is_known_again_and_a_changed_one_is_listed(tmp_path):
    settings = """[assignments.a4_ranking]
open_problems = { better_evaluation = 4 }
due = 2027-02-01T23:59:00+01:00
"""
    write(tmp_path, {"course.toml": settings})
    source = write(tmp_path / "class", {f"s{n}/essay.pdf": "%PDF" * n for n in (1, 2, 3)})
    out = tmp_path / "out"
    grade = a4(source, out, "--course", tmp_path / "course.toml")
    staff(*grade)
    staff("handed-in", out, "s1", "2027-02-01 09:30")
    staff(*grade)
    assert causes(out) == {student: ["unmarked"] for student in ("s1", "s2", "s3")}
    write(source, {"s1/essay.pdf": "%PDF, written later"})
    assert "has changed since its time was given" in staff(*grade)


@pytest.mark.slow
@pytest.mark.parametrize("added", ["", "# %%\nx = 1\n\n# %% [markdown]\n#\n# More.\n\n"])
def test_a_usual_script_is_read_as_jupytext_reads_it(course, monkeypatch, added):
    stub = "# YOUR ANSWER HERE\n"
    scripts = {file.name: file.read_text() for file in (REPO / "assignments").glob("*.py")}
    assert all(map(answers._is_usual, scripts.values()))
    files = {n: s.replace(stub, f"# A\n#\n#  B\n\n{added}").encode() for n, s in scripts.items()}
    found = Prose(course).answers(files)
    assert found.keys() == course.open_problems.keys() and all(found.values())
    monkeypatch.setattr(answers, "_is_usual", lambda _: False)
    assert Prose(course).answers(files) == found


@pytest.mark.slow
def test_reading_a_class_imports_no_slow_library(out):
    source = write(out.parent / "class", {"s1/a4.py": RIGHT + essay("Ask more people.")})
    grade = "grade", source, "--out", out
    command = [sys.executable, "-X", "importtime", "-m", "vqalab_staff.cli", *grade]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "0 new verdicts" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    slow = {"nbgrader", "nbformat", "jupytext", "sqlalchemy", "IPython", "matplotlib", "torch"}
    assert "jinja2" in imported and not imported & slow


@pytest.mark.parametrize("marker", ["# %%", "#%%"])
def test_an_answer_in_a_script_is_read_without_its_comment_marks(marker):
    script = (RIGHT + essay("Ask people.")).replace("# %%", marker)
    found = Prose(load_course(SOLUTIONS)).answers({"a4.py": script.encode()})
    assert found == {"better_evaluation": "Ask people."}


@pytest.mark.parametrize(
    "script",
    [
        "# %% [markdown] problem='better_evaluation'\n# Ask people.\n",
        '# %% [md] problem="better_evaluation"\n# Ask people.\n',
        '# %% [markdown] problem="better_evaluation"\n"""\nAsk people.\n"""\n',
        'x = 1\r# %% [markdown] problem="better_evaluation"\r# Ask people.\r',
    ],
)
def test_an_answer_is_found_however_its_script_was_saved(script):
    found = Prose(load_course(SOLUTIONS)).answers({"a4.py": script.encode()})
    assert found == {"better_evaluation": "Ask people."}


@pytest.mark.parametrize("nbgrader", [{}, None, "text"])
def test_an_answer_is_found_whatever_another_cells_metadata_holds(nbgrader):
    cells = [
        {"cell_type": "markdown", "id": "a", "metadata": {"nbgrader": nbgrader}, "source": "Hi"},
        {"cell_type": "markdown", "id": "better_evaluation", "metadata": {}, "source": "Ask."},
    ]
    notebook = json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": cells})
    found = Prose(load_course(SOLUTIONS)).answers({"a4.ipynb": notebook.encode()})
    assert found == {"better_evaluation": "Ask."}
