"""What a TA stored with the first release opens whole, and keeps its marks.

That release (05dd79a) made all of first_release_grades.zip: course.toml, the notebook that s1
filled in, the grades folder with every kind of decision, and the filled gradebook. Only the paths
in run.json were then replaced, by /COURSE.
"""

import json
import zipfile
from pathlib import Path

import pytest

from staff_support import RIGHT, read_csv, result, rows, snapshot, staff, totals, write

pytestmark = pytest.mark.usefixtures("quick_judge")

TOTALS = {"s1": 6.3, "s2": 5.5, "s3": 4.9, "s4": None, "s5": None}


@pytest.fixture
def out(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("first_release_grades.zip")) as archive:
        archive.extractall(tmp_path)
    run = tmp_path / "grades/run.json"
    run.write_text(run.read_text().replace("/COURSE", tmp_path.as_posix()))
    return run.parent


def exported(out):
    sheet = out.parent / "again.csv"
    staff("export", out, out.parent / "gradebook.csv", "--whole-sheet", "--out", sheet)
    return sheet.read_bytes()


def decisions(out):
    return json.loads((out / "decisions.json").read_text())["decisions"]


def test_it_is_read_as_it_is(out):
    before = snapshot(out, dates=True)
    shown = staff("show", out)
    assert "Found a slip" in shown and "(undone)" in shown and "behind" not in shown
    assert "Well argued" in staff("show", out, "s1")
    assert "better_evaluation" in staff("diff", out)
    assert exported(out) == (out.parent / "gradebook-filled.csv").read_bytes()
    assert snapshot(out, dates=True) == before


def test_a_regrade_keeps_every_mark_and_decision(out):
    decided, written = decisions(out), [row["open_problems"] for row in rows(out).values()]
    staff("regrade", out)
    assert totals(out) == TOTALS
    assert [row["open_problems"] for row in rows(out).values()] == written
    assert [rows(out)[student]["notes"] for student in ("s1", "s2", "s3")] == [""] * 3
    assert [result(out, s)["files"] for s in ("s1", "s3")] == [["a4_ranking.ipynb"], ["new.py"]]
    assert all(a.items() <= b.items() for a, b in zip(decided, decisions(out), strict=True))
    assert exported(out) == (out.parent / "gradebook-filled.csv").read_bytes()
    staff("answers", out, out.parent / "answers.csv")
    assert read_csv(out.parent / "answers.csv")[0]["Answer"].startswith("Ask people to rate")


def test_a_decision_or_one_more_student_moves_nobody_else(out):
    staff("undo", out, 1)
    assert totals(out) == TOTALS | {"s1": 5.6}
    by_mail = write(out.parent / "by-mail", {"s5/a4.py": RIGHT})
    staff("grade", by_mail, "--out", out, "--student", "s5")
    assert totals(out) == TOTALS | {"s1": 5.6, "s5": 7}


def test_its_lost_decisions_are_noticed(out):
    (out / "decisions.json").unlink()
    assert "decisions.json is missing" in staff("show", out, status=2)
