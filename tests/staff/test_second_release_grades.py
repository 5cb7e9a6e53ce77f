"""What a TA stored with the second release opens whole, and keeps its marks.

That release (0a2e936) made all of second_release_grades.zip: a grades folder with a group, a
rubric and work that came by mail, nbgrader's gradebook and settings, and the filled gradebook. One
entry in formgrader, of extra credit for s4, had not been read yet. Only the paths were replaced.
"""

import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from nbgrader_support import A4, exported_by_nbgrader, shown_in_formgrader
from staff_support import WRONG_RANK, read_csv, rows, snapshot, staff, write
from support import solution_text
from vqalab.engine.facade import load_course
from vqalab_staff.archives import write_folder
from vqalab_staff.release.notebooks import generate

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_judge")]

FINAL = {"s1": 8, "s2": 9, "s3": 11, "s4": 6.5, "s5": 4}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = tmp_path_factory.mktemp("stored")
    with zipfile.ZipFile(Path(__file__).with_name("second_release_grades.zip")) as archive:
        archive.extractall(root)
    write(root, {f"solutions/{A4}.py": solution_text(A4)})
    write_folder(root, generate(load_course(root)))
    return root


@pytest.fixture
def root(stored, tmp_path):
    root = shutil.copytree(stored, tmp_path / "course")
    run = root / "grades/run.json"
    run.write_text(run.read_text().replace("/COURSE", root.as_posix()))
    return root


def set_for_groups(root):
    settings = root / "solutions/course.toml"
    settings.write_text(settings.read_text() + "groups = true\n")


def finals(out):
    return {student: float(row["final_total"]) for student, row in rows(out).items()}


def test_it_is_read_as_it_is(root):
    before = snapshot(root / "grades", dates=True)
    shown = staff("show", root / "grades", "s2")
    assert "Well argued\n\nCite a paper." in shown and "two distinct" in shown
    staff("export", root / "grades", root / "gradebook.csv", "--out", root / "again.csv")
    assert read_csv(root / "again.csv") == read_csv(root / "gradebook-filled.csv")
    staff("answers", root / "grades", root / "answers.csv")
    assert read_csv(root / "answers.csv")[0]["Answer"] == "Ask people."
    assert snapshot(root / "grades", dates=True) == before


def test_a_regrade_asks_for_the_setting_that_groups_need(root):
    assert "`groups = true`" in staff("regrade", root / "grades", status=2)
    set_for_groups(root)
    staff("regrade", root / "grades")
    assert finals(root / "grades") == FINAL
    for source in ("class", "by-mail"):
        shutil.rmtree(root / source)
    staff("regrade", root / "grades")
    assert finals(root / "grades") == FINAL


def test_another_download_under_the_same_name_is_not_taken_for_its_own(root):
    set_for_groups(root)
    write(root, {"class/s1/a4.py": WRONG_RANK})
    before = snapshot(root / "grades")
    assert "no longer in" in staff("regrade", root / "grades", status=2)
    assert snapshot(root / "grades") == before


def test_its_gradebook_loses_the_trigger_and_exports_the_folders_marks(root):
    assert "Added a line" in staff("comment", root / "grades", "s3", "gt_rank", "Neat.")
    assert finals(root / "grades") == FINAL
    assert exported_by_nbgrader(root) == FINAL
    assert {student: shown_in_formgrader(root, student) for student in FINAL} == FINAL
    with closing(sqlite3.connect(root / "gradebook.db")) as database:
        assert not database.execute(
            "SELECT * FROM sqlite_master WHERE name LIKE 'vqalab%'"
        ).fetchall()
    staff("comment", root / "grades", "s3", "gt_rank", "")
    assert finals(root / "grades") == FINAL
