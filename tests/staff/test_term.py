"""Several grades folders as one term: totals, slip days, and who is who."""

import shutil

import pytest

from staff_support import (
    RIGHT,
    SEED,
    causes,
    finals,
    read_csv,
    result,
    snapshot,
    staff,
    totals,
    write,
)
from vqalab.engine.facade import load_course
from vqalab.errors import UsageError

pytestmark = pytest.mark.usefixtures("quick_judge")

# The order of the due dates is not that of the names.
COURSE = """
[late]
percent_per_day = 10
slip_days = 3

[assignments.a4_ranking]
exercises = { gt_rank = 4 }
due = 2027-02-01T23:59:00+01:00

[assignments.a3_metrics]
exercises = { ranking_metrics = 3 }
due = 2027-02-11T23:59:00+01:00
"""
DAYS_LATE = {"prompt": (0, 0), "twice": (2, 2), "spent": (4, 1), "absent": (None, 3)}


def grade(root, name, roster, students):
    write(root / name, {f"{student}/a4.py": RIGHT for student in students})
    write(root, {"course.toml": COURSE, f"{name}.csv": roster})
    options = "--roster", root / f"{name}.csv", "--course", root, "--seed", SEED
    return staff("grade", root / name, "--out", root / "grades" / name, "-k", name, *options)


@pytest.fixture(scope="module")
def graded(tmp_path_factory, quick_judge):
    root = tmp_path_factory.mktemp("term")
    for turn, name in enumerate(("a4", "a3")):
        late = {student: days[turn] for student, days in DAYS_LATE.items()}
        roster = "ID,Name,Submitted\n" + "".join(
            f"{student},=Synthetic {student},2027-02-{10 * turn + 1 + (days or 0):02} 12:00\n"
            for student, days in late.items()
        )
        grade(root, name, roster, [student for student in late if late[student] is not None])
    return root / "grades"


@pytest.fixture
def grades(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "grades")


def term(grades, *columns):
    staff("term", grades, "--out", grades.parent / "term.csv")
    table = read_csv(grades.parent / "term.csv")
    return {row["student"]: [row[column] for column in columns] for row in table}


def test_slip_days_are_spent_in_order_of_due_date_before_any_penalty(grades):
    staff("accept", grades / "a4", "absent")
    assert term(grades, "a4_ranking", "a3_metrics", "total", "out_of", "slip_days_left") == {
        "prompt": ["4", "3", "7", "7", "3"],
        "twice": ["4", "2.7", "6.7", "7", "0"],
        "spent": ["3.6", "2.7", "6.3", "7", "0"],
        "absent": ["0", "3", "3", "7", "0"],
    }
    assert term(grades, "name", "notes")["absent"] == ["'=Synthetic absent", ""]
    assert "Slip days left after this: 1." in (grades / "a4/twice/report.html").read_text()
    assert "Slip days left after this: 0." in (grades / "a3/twice/report.html").read_text()
    assert "Slip days left after this: 3." in (grades / "a4/absent/report.html").read_text()
    before = snapshot(grades)
    staff("term", grades / "a3", grades / "a4")
    staff("regrade", grades / "a3")
    assert snapshot(grades) == before


def test_late_work_waits_while_an_earlier_assignment_may_spend_slip_days(grades):
    assert term(grades, "a4_ranking", "a3_metrics", "total", "notes")["absent"] == [
        *["", "", ""],
        "a4_ranking: waiting (missing); a3_metrics: waiting (slip-days)",
    ]
    assert causes(grades / "a3") == {"absent": ["slip-days"]}


def test_no_late_mark_leaves_before_the_slip_days_are_counted(grades, tmp_path):
    sheet = write(tmp_path, {"ids.csv": "twice\n"}) / "ids.csv"
    assert "not counted yet" in staff("export", grades / "a3", sheet, status=2)
    assert not (tmp_path / "ids-filled.csv").exists()
    assert finals(grades / "a3") == dict.fromkeys(DAYS_LATE) | {"prompt": 3}
    assert "not counted yet" in staff("feedback", grades / "a3", tmp_path / "mail")
    assert [row["ID"] for row in read_csv(tmp_path / "mail/mail-merge.csv")] == ["prompt"]
    assert "not counted yet" in (grades / "a3/twice/report.html").read_text()
    assert result(grades / "a3", "twice")["slip_days_left"] is None
    assert "No folder holds a4_ranking" in staff("term", grades / "a3", status=2)


def test_an_appeal_gives_slip_days_back_to_later_work(grades, tmp_path):
    staff("term", grades)
    assert "waits for `vqalab-staff term`" in staff("extend", grades / "a4", "twice", "--days", 1)
    sheet = write(tmp_path, {"ids.csv": "twice\n"}) / "ids.csv"
    assert "changed in an earlier folder" in staff("export", grades / "a3", sheet, status=2)
    assert "changed in an earlier folder" in staff("show", grades / "a3")
    assert "Slip days changed these marks" in staff("term", grades)
    assert totals(grades / "a3")["twice"] == 3
    staff("export", grades / "a3", sheet)
    assert (tmp_path / "ids-filled.csv").read_text() == "ID,a3_metrics\ntwice,3.00\n"


def test_assignments_in_one_folder_share_the_balance(graded, tmp_path):
    out = tmp_path / "out"
    staff(
        "grade",
        graded.parent / "a4",
        "--out",
        out,
        "--course",
        graded.parent,
        "--seed",
        SEED,
        "-k",
        "all",
    )
    staff("handed-in", out, "twice", "2027-02-03 12:00", "-k", "a4")
    staff("handed-in", out, "twice", "2027-02-13 12:00", "-k", "a3")
    assert totals(out)["twice"] == 6.7
    assert result(out, "twice")["slip_days"] == {"a4_ranking": 2, "a3_metrics": 1}


def test_two_folders_of_one_assignment_are_refused(grades):
    shutil.copytree(grades / "a4", grades / "a4-backup")
    assert "both have marks of" in staff("term", grades, status=2)


def test_moodles_numbers_change_from_one_assignment_to_the_next(tmp_path):
    for name, numbers in (("a4", (31, 32)), ("a3", (32, 31))):
        roster = "Identifier,Full name,Email address\n" + "".join(
            f"Participant {n},Synthetic Twin,twin{i}@example.org\n" for i, n in enumerate(numbers)
        )
        grade(tmp_path, name, roster, ["Synthetic Twin_31_assignsubmission_file"])
        staff("accept", tmp_path / "grades" / name, "--cause", "untimed")
    assert term(tmp_path / "grades", "a4_ranking", "a3_metrics") == {
        "twin0@example.org": ["4", ""],
        "twin1@example.org": ["", "3"],
    }


def test_a_student_under_two_ids_is_joined_or_listed(tmp_path):
    gradebook = "Student,ID,SIS Login ID\nOne Synthetic,101,s1\nTwo Synthetic,102,s2\n"
    grade(tmp_path, "a4", gradebook, ["101", "102"])
    grade(tmp_path, "a3", "ID,Name\ns1,Synthetic One\nx2,Synthetic Two\n", ["s1", "x2"])
    for name in ("a4", "a3"):
        staff("accept", tmp_path / "grades" / name, "--cause", "untimed")
    table = term(tmp_path / "grades", "total", "notes")
    assert table["101"] == ["7", ""] and "may be the same student as x2" in table["102"][1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("slip_days = 2\n", r"below \[late\]"), (COURSE.replace("= 3\n", "= 1.5\n"), "whole number")],
)
def test_slip_days_that_are_misplaced_or_broken(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        load_course(write(tmp_path, {"course.toml": text}))
