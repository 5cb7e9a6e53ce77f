"""The rest of a TA's week: lateness, extensions, marks by hand, versions and replay."""

import csv
import shutil
import subprocess
from datetime import datetime, timedelta

import pytest

from staff_support import (
    COMMAND,
    RIGHT,
    WRONG_RANK,
    a4,
    causes,
    course_with_due_date,
    finals,
    result,
    rows,
    staff,
    totals,
    write,
)
from support import SOLUTIONS
from vqalab.engine.facade import LatePolicy
from vqalab_staff.cli import app
from vqalab_staff.grades.lateness import days_late, share_lost
from vqalab_staff.grades.store import Store

pytestmark = pytest.mark.usefixtures("quick_judge")

ESSAY = '\n# %% [markdown] problem="better_evaluation"\n# {}\n'
CLASS = {
    "prompt/a4.py": RIGHT + ESSAY.format("YOUR ANSWER HERE"),
    "late/a4.py": RIGHT + ESSAY.format("=Ask people.") + "\n# %% [markdown]\n# Or ask twice.\n",
    "collected/a4_ranking/a4.py": RIGHT,
    "collected/a4_ranking/timestamp.txt": "2027-02-01 23:30:00.000000 UTC",  # 00:30 in UTC+1
    "wrong/a4.py": WRONG_RANK,
    "torn/a4.py": WRONG_RANK + ESSAY.format("YOUR ANSWER HERE"),
    "torn/essay.pdf": "%PDF",
    "torn/new/a4 (1).py": RIGHT,
}
ROSTER = """ID,Name,Submitted
prompt,Synthetic Prompt,2027-02-02 00:10
late,Synthetic Läte,2027-02-03 09:30
collected,,
wrong,,
torn,,
absent,,
"""
TOTALS = {"prompt": 7, "late": 5.6, "collected": 6.3, "wrong": 3, "torn": 3, "absent": None}


@pytest.fixture(scope="module")
def graded(tmp_path_factory, quick_judge):
    root = write(tmp_path_factory.mktemp("week"), {"roster.csv": ROSTER})
    options = "--roster", root / "roster.csv", "--course", course_with_due_date(root)
    staff(*a4(write(root / "class", CLASS), root / "out", *options))
    return root


@pytest.fixture
def out(graded, tmp_path):
    return shutil.copytree(graded / "out", tmp_path / "out")


@pytest.mark.parametrize(
    ("minutes", "share"),
    [(-9, 0), (15, 0), (16, 0.1), (1455, 0.1), (1456, 0.2), (7215, 0.5), (7216, 1)],
)
def test_the_late_policy(minutes, share):
    policy, due = LatePolicy(percent_per_day=10, grace_minutes=15, max_days=5), datetime(2027, 2, 1)
    assert share_lost(days_late(due + timedelta(minutes=minutes), due, policy), policy) == share


def test_lateness_changes_the_total_and_not_the_score(out):
    assert totals(out) == TOTALS
    assert finals(out) == dict.fromkeys(TOTALS) | {"prompt": 7}
    assert (result(out, "late")["score"], result(out, "late")["late_penalty"]) == (7, 1.4)
    assert "2 days late, which costs 20%" in staff("show", out, "läte")


@pytest.mark.parametrize(
    ("decision", "total"),
    [
        (["extend", "--days", 1], 6.3),
        (["extend", "--until", "2027-02-03"], 7),
        (["extend", "--until", "2027-02-03 09:00", "-k", "a4"], 6.3),
        (["handed-in", "2027-02-01 12:00"], 7),
        (["handed-in", "2027-03-01 12:00"], 0),
        (["adjust", "--points", -0.5, "--reason", "Why"], 5.1),
        (["adjust", "--points", -50, "--reason", "Why"], 0),
        (["mark", "gt_rank", 2, "--reason", "Why"], 4),  # (2 + 3) less 20%
    ],
)
def test_a_decision_acts_at_once_survives_a_regrade_and_can_be_undone(out, decision, total):
    staff(decision[0], out, "late", *decision[1:])
    assert totals(out) == TOTALS | {"late": total}
    assert "0 new verdicts" in staff("regrade", out)
    assert result(out, "late")["total"] == total
    staff("undo", out, 1)
    assert totals(out) == TOTALS
    assert "(undone)" in staff("show", out)


def test_a_mark_by_hand_is_not_counted_twice_once_the_answer_passes(graded, out, tmp_path):
    staff("mark", out, "wrong", "gt_rank", 2, "--reason", "Half right")
    staff("adjust", out, "wrong", "--points", 1, "--reason", "Found a slip")
    resent = write(tmp_path / "by-mail", {"wrong/a4.py": RIGHT})
    staff(*a4(graded / "class", out, resent))
    assert (result(out, "wrong")["score"], result(out, "wrong")["total"]) == (7, 6)
    assert "gt_rank now earns 4" in rows(out)["wrong"]["notes"]


def test_a_doubt_lists_the_student_until_the_exercise_is_marked_by_hand(out):
    record = Store(out).record("wrong")
    record.kept["gt_rank"].verdict.doubts.append("It needs a library that is absent.")
    Store(out).save_record(record)
    assert causes(out)["wrong"] == ["doubt", "untimed", "unmarked"]
    assert "wrong: gt_rank: It needs a library" in staff("show", out)
    staff("mark", out, "wrong", "gt_rank", 4, "--reason", "Right on my machine")
    assert causes(out)["wrong"] == ["untimed", "unmarked"]


def test_open_problems_stay_apart(out):
    staff("mark", out, "late", "better_evaluation", 3, "--reason", "Well argued")
    found = result(out, "late")
    assert (found["score"], found["total"], found["open_total"]) == (7, 5.6, 2.4)
    assert "-0.6" in staff("show", out, "late")
    assert "Well argued" in (out / "late" / "report.html").read_text()
    # An untouched stub has 0. Where a PDF came with it, a person must look.
    assert [rows(out)[student]["open_problems"] for student in ("prompt", "torn")] == ["0", ""]


def test_open_problems_are_marked_in_a_sheet(out, graded, tmp_path):
    shutil.copy(SOLUTIONS / "a4_ranking.py", graded)  # the lesson shows where an answer ends
    sheet = tmp_path / "answers.csv"
    staff("answers", out, sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        table = {row["ID"]: row for row in csv.DictReader(file)}
    assert table["late"]["Answer"] == "'=Ask people.\n\nOr ask twice."
    assert [table[student]["Mark"] for student in ("late", "prompt", "wrong")] == ["", "0", ""]
    assert "may hold marks" in staff("answers", out, sheet, status=2)

    def import_marks(mark, status=0):
        table["late"] |= {"Mark": mark, "Comment": "Sound; brief"}
        with sheet.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, table["late"], delimiter=";")
            writer.writeheader()
            writer.writerows(table.values())
        return staff("import-marks", out, sheet, status=status)

    assert "row 3: '4,5' is no mark from 0 to 4" in import_marks("4,5", status=2)
    assert not (out / "decisions.json").exists()
    assert "Recorded 1 row; 1 had nothing new" in import_marks("2,5")
    assert "Recorded 0 rows" in import_marks("2,5")
    assert [rows(out)[s]["better_evaluation"] for s in ("late", "prompt")] == ["2.5", "0"]
    assert "Also handed in, and not read: essay.pdf" in table["torn"]["Answer"]
    assert table["torn"]["Mark"] == ""

    assert "Recorded 1 row;" in import_marks("3")  # second thoughts in the sheet count
    for student in ("late", "prompt"):
        staff("mark", out, student, "better_evaluation", 4)
    assert "marked anew since the sheet" in import_marks("3")
    assert [rows(out)[s]["better_evaluation"] for s in ("late", "prompt")] == ["4", "4"]


def test_choosing_between_versions(out, tmp_path):
    staff("show", out, "torn", "--unpack", tmp_path / "look")
    assert (tmp_path / "look/torn/new/a4 (1).py").read_text() == RIGHT
    assert causes(out)["torn"] == ["versions", "untimed", "unmarked"]
    staff("choose", out, "torn", "a4 (1).py")
    assert totals(out) == TOTALS | {"torn": 7}
    assert result(out, "torn")["files"] == ["new/a4 (1).py"]
    assert causes(out)["torn"] == ["untimed", "unmarked"]
    assert "0 new verdicts" in staff("regrade", out)
    assert totals(out)["torn"] == 7


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["extend", "synthetic", "--days", 1], "could be any of"),
        (["extend", "late"], "either --days or --until"),
        (["extend", "late", "--days", "inf"], "not a sensible number"),
        (["extend", "late", "--until", "2026-02-03"], "before the due date"),
        (["handed-in", "late", "03/02/2027 9:00"], "two dates"),
        (["adjust", "absent", "--points", 1, "--reason", "Why"], "is missing"),
        (["adjust", "late", "--points", "nan", "--reason", "Why"], "not a sensible number"),
        (["mark", "late", "gt_rank", 1], "give a --reason"),
        (["mark", "late", "better_evaluation", 5], "from 0 to 4"),
        (["mark", "late", "better", 1], "Nothing here is called"),
        (["choose", "torn", "b.py"], "a4.py, new/a4 (1).py"),
        (["choose", "late", "a4.py"], "No other file"),
        (["undo", 1], "No standing decision"),
        (["replay", "late"], "no failure to replay"),
    ],
)
def test_a_bad_decision_is_refused_and_not_recorded(out, command, message):
    assert message in staff(command[0], out, *command[1:], status=2)
    assert not (out / "decisions.json").exists()


def test_two_folders_are_compared(graded, out):
    staff("extend", out, "late", "--days", 2)
    changes = [line.split() for line in staff("diff", graded / "out", out).splitlines()[1:]]
    assert [change[3:] for change in changes] == [["exercises", "5.6", "7"], ["late", "-1.4"]]


@pytest.mark.slow
def test_replay_warns_asks_and_opens_the_debugger(out):
    def replay(typed):
        command = [*COMMAND, "replay", out, "wrong"]
        return subprocess.run(command, input=typed, capture_output=True, text=True)

    declined = replay("n\n")
    assert "unconfined" in declined.stdout and "(Pdb)" not in declined.stdout
    assert declined.returncode == 1
    accepted = replay("y\np 'axes', scores.dim()\ncontinue\n")
    assert "('axes', 2)" in accepted.stdout and "gt_rank: failed, 0 of 4" in accepted.stdout


@pytest.mark.parametrize("command", [c.callback.__name__ for c in app.registered_commands])
def test_every_help_has_an_example(command):
    command = command.replace("_", "-")
    assert f"vqalab-staff {command}" in staff(command, "--help").partition("Example")[2]
