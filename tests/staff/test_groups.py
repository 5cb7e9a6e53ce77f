"""Pairs and groups: one hand-in, and marks for every member."""

import shutil

import pytest

from staff_support import (
    RIGHT,
    WRONG_METRICS,
    WRONG_RANK,
    a4,
    causes,
    essay,
    mark_essays,
    read_csv,
    rows,
    small_a4,
    staff,
    totals,
    unzipped,
    write,
    write_csv,
    zipped,
)
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.store import Store

pytestmark = pytest.mark.usefixtures("quick_judge")

ROSTER = """ID,Name,Group,Submitted
s1,Synthetic One,Pair 1,2027-02-02 12:00
s2,Synthetic Two,pair 1,
s3,Synthetic Three,Pair 2,
s4,Synthetic Four,Pair 2,
s5,Synthetic Five,Pair 2,
s6,Synthetic Six,Pair 3,
s7,Synthetic Seven,Pair 3,
s8,Synthetic Eight,,
"""
CLASS = {
    "s1/a4.py": RIGHT + essay("Ask people."),
    "s3/a4.py": WRONG_RANK,
    "s4/a4.py": WRONG_METRICS,
    "pair-3/a4.py": WRONG_RANK,
    "s8/a4.py": RIGHT,
}
TOTALS = {"s1": 6.3, "s2": 6.3, "s3": 3, "s4": 4, "s5": None, "s6": 3, "s7": 3, "s8": 7}
ROUTINE = ("untimed", "unmarked")


def grade(root, source, roster, **settings):
    write(root, {"roster.csv": roster})
    options = "--roster", root / "roster.csv", "--course", small_a4(root, **settings)
    staff(*a4(source, root / "out", *options))
    return root / "out"


@pytest.fixture(scope="module")
def graded(tmp_path_factory, quick_judge):
    root = tmp_path_factory.mktemp("groups")
    return grade(root, write(root / "class", CLASS), ROSTER, groups=True)


@pytest.fixture
def out(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "out")


def test_every_member_gets_the_marks_and_the_lateness(graded):
    assert totals(graded) == TOTALS
    assert "hand-in of the group Pair 1" in (graded / "s2/report.html").read_text()


def test_tutorial_groups_share_nothing(tmp_path):
    roster = "ID,Group\ns1,Monday\ns2,Monday\n"
    out = grade(tmp_path, write(tmp_path / "class", {"s1/a4.py": RIGHT}), roster)
    assert totals(out) == {"s1": 7, "s2": None}
    assert "set `groups = true`" in rows(out)["s2"]["notes"]


def test_a_groups_hand_in_needs_an_assignment_for_groups(graded, tmp_path):
    options = "--roster", graded.parent / "roster.csv", "--course", small_a4(tmp_path)
    said = staff(*a4(graded.parent / "class", tmp_path / "out", *options), status=2)
    assert "pair-3 is named for a group" in said and not (tmp_path / "out").exists()


def test_different_hand_ins_are_listed_until_one_is_chosen(out):
    assert causes(out, besides=ROUTINE) == {
        "s3": ["group"],
        "s4": ["group"],
        "s5": ["group", "missing"],
    }
    assert "different hand-ins, from s3, s4" in rows(out)["s5"]["notes"]
    assert "s3, s4" in staff("choose", out, "s5", "s6", status=2)
    staff("choose", out, "s5", "s4")
    staff("regrade", out)
    assert totals(out) == TOTALS | {"s3": 4, "s5": 4}
    assert not causes(out, besides=ROUTINE)
    staff("undo", out, 1)
    assert totals(out) == TOTALS


def test_marks_and_extensions_are_shared_unless_made_alone(out):
    staff("mark", out, "s6", "gt_rank", 1, "--reason", "Was away", "--alone")
    assert "s6 keeps the mark" in staff("mark", out, "s7", "gt_rank", 2, "--reason", "Nearly")
    staff("extend", out, "s1", "--days", 1, "--alone")
    assert totals(out) == TOTALS | {"s1": 7, "s6": 4, "s7": 5}
    assert "Was away" not in (out / "s7/report.html").read_text()
    staff("extend", out, "s1", "--days", 1)
    assert totals(out)["s2"] == 7


def test_a_mark_that_formgrader_cleared_for_one_member_stays_cleared(out):
    book = Book.open(Store(out))
    book.mark(book.record("s6"), "gt_rank", None, by="formgrader", shared=False)
    book.save()
    assert "s6 keeps the mark" in staff("mark", out, "s7", "gt_rank", 2, "--reason", "Nearly")
    assert totals(out) == TOTALS | {"s7": 5}


def test_an_adjustment_is_personal_unless_made_for_the_group(out):
    staff("adjust", out, "s6", "--points", -1, "--reason", "Did little")
    staff("adjust", out, "s6", "--points", 2, "--reason", "Found a slip", "--group")
    assert totals(out) == TOTALS | {"s6": 4, "s7": 5}
    refused = staff("adjust", out, "s8", "--points", 1, "--reason", "?", "--group", status=2)
    assert "shares no hand-in" in refused


def test_a_group_has_one_row_to_mark(out, tmp_path):
    staff("answers", out, sheet := tmp_path / "answers.csv")
    table = read_csv(sheet)
    assert [row["ID"] for row in table] == ["s1", "s3", "s4", "s6", "s8"]
    assert table[0]["Name"] == "Synthetic One; Synthetic Two"
    staff("import-marks", out, write_csv(sheet, [table[0] | {"Mark": 3}]))
    assert [rows(out)[student]["open_problems"] for student in ("s1", "s2")] == ["2.7", "2.7"]


def test_new_partners_do_not_inherit_decisions_unasked(out, tmp_path):
    staff("mark", out, "s1", "better_evaluation", 4)
    write(tmp_path, {"new.csv": ROSTER.replace("Five,Pair 2", "Five,Pair 1")})
    printed = staff("grade", "--out", out, "--roster", tmp_path / "new.csv", status=2)
    assert "groups of s1 have changed" in printed and totals(out) == TOTALS


def test_a_student_in_two_groups_is_refused(graded, tmp_path):
    write(tmp_path, {"roster.csv": ROSTER + "s8,Synthetic Eight,Pair 3,\n"})
    arguments = a4(graded.parent / "class", tmp_path / "out", "--roster", tmp_path / "roster.csv")
    assert "puts s8 in two groups, in rows 9 and 10" in staff(*arguments, status=2)


def test_canvas_names_a_groups_files_for_one_member(tmp_path):
    download = {"pair_1_102_9001_a4.py": RIGHT, "pair2_103_9002_a4.py": WRONG_RANK}
    write(tmp_path, {"submissions.zip": zipped(download)})
    gradebook = "Student,ID,Section,Ranking (5),Group\nPoints Possible,,,11,\n" + "".join(
        f"Synthetic {number},{number},A,,Pair {(number - 99) // 2}\n" for number in range(101, 105)
    )
    out = grade(tmp_path, tmp_path / "submissions.zip", gradebook, groups=True)
    mark_essays(out, {"101": 4, "104": 1})
    staff("export", out, tmp_path / "roster.csv")
    filled = read_csv(tmp_path / "roster-filled.csv")[1:]
    assert [row["Ranking (5)"] for row in filled] == ["11.00", "11.00", "4.00", "4.00"]

    staff("adjust", out, "102", "--points", -1, "--reason", "Did little")
    staff("feedback", out, tmp_path / "feedback.zip")
    files = unzipped(tmp_path / "feedback.zip")
    assert list(files) == ["report_102_9001_report.py", "report_103_9002_report.py"]
    assert b"Exercises: 7 / 7" in files["report_102_9001_report.py"]
    assert b"Did little" not in files["report_102_9001_report.py"]


def test_moodles_group_numbers_are_not_taken_for_participants(tmp_path):
    download = {
        "Pair 1_33_assignsubmission_file/a4.py": RIGHT,
        "Pair 2_31_assignsubmission_file/a4.py": WRONG_RANK,
        "Dissolved_35_assignsubmission_file/a4.py": WRONG_METRICS,
    }
    write(tmp_path, {"download.zip": zipped(download)})
    worksheet = "Identifier,Full name,Group,Grade,Maximum Grade\n" + "".join(
        f"Participant {n},Synthetic {n},Pair {(n - 29) // 2},,11\n" for n in range(31, 36)
    )
    out = grade(tmp_path, tmp_path / "download.zip", worksheet, due="")
    assert totals(out) == {"31": 7, "32": 7, "33": 3, "34": 3, "35": None, "Dissolved 35": 4}
    assert "not on the roster" in rows(out)["Dissolved 35"]["notes"]
    assert "groups = true" not in rows(out)["35"]["notes"]  # the other groups do share their work
    mark_essays(out, {"31": 4, "34": 1, "Dissolved 35": 2})
    staff("accept", out, "Dissolved 35")
    staff("export", out, tmp_path / "roster.csv")
    filled = read_csv(tmp_path / "roster-filled.csv")
    assert [row["Grade"] for row in filled] == ["11.00", "11.00", "4.00", "4.00", ""]

    staff("adjust", out, "31", "--points", -1, "--reason", "Did little")
    assert "Synthetic 35 (35): Nothing was" in staff("feedback", out, tmp_path / "feedback.zip")
    files = unzipped(tmp_path / "feedback.zip")
    # In a group assignment Moodle takes each number for a group's.
    ending = "_assignsubmission_file_report.html"
    assert set(files) == {name + ending for name in ("Pair 1_33", "Pair 2_31", "Dissolved_35")}
    assert b"11 / 11" in files["Pair 1_33" + ending] and b"4 / 11" in files["Pair 2_31" + ending]
    assert b"Did little" not in files["Pair 1_33" + ending]
