"""Who waits, the commands that settle it, and that nothing but final marks leaves."""

import shlex
import shutil
import subprocess
import sys
from datetime import datetime
from unittest.mock import patch

import pytest

from staff_support import (
    RIGHT,
    SEED,
    WRONG_METRICS,
    WRONG_RANK,
    a4,
    essay,
    read_csv,
    result,
    rows,
    small_a4,
    snapshot,
    staff,
    unzipped,
    write,
    write_csv,
    zipped,
)
from support import solution_text
from vqalab_staff.batch.opening import open_book
from vqalab_staff.grades.store import Store

pytestmark = pytest.mark.usefixtures("quick_judge")

PROBLEM, BLANK, ON_TIME = "better_evaluation", essay(), "2027-02-01 12:00"
CLASS = {
    "fine/a4.py": RIGHT + BLANK,
    "essay/a4.py": RIGHT + essay("Ask people."),
    "torn/one.py": WRONG_RANK + BLANK,
    "torn/two's.py": RIGHT + BLANK,
    "untimed/a4.py": WRONG_METRICS + BLANK,
    "-scan/a4.rar": "Rar!",
    "stranger/a4.py": RIGHT + BLANK,
}
TIMES = dict.fromkeys(["fine", "essay", "torn", "-scan"], ON_TIME) | {"untimed": "", "absent": ""}
CAUSES = {
    "fine": [],
    "essay": ["unmarked"],
    "torn": ["versions"],
    "untimed": ["untimed"],
    "-scan": ["unreadable"],
    "absent": ["missing"],
    "stranger": ["roster", "untimed"],
}


def roster(times):
    return "ID,Submitted\n" + "".join(f"{student},{time}\n" for student, time in times.items())


def gradebook(points=11, cells=None):
    body = "".join(f"S,{student},A,{(cells or {}).get(student, '')},\n" for student in CAUSES)
    return f"Student,ID,Section,Ranking (1),Essay (2)\nPoints Possible,,,{points},4\n{body}"


def grade(root, files=CLASS, times=TIMES, **settings):
    write(root, {"roster.csv": roster(times), "gradebook.csv": gradebook()})
    options = "--roster", root / "roster.csv", "--course", small_a4(root, **settings)
    staff(*a4(write(root / "class", files), root / "out", *options))
    return root / "out"


@pytest.fixture
def out(tmp_path):
    return grade(tmp_path)


def waits(out, student):
    return open_book(Store(out)).marks(student).waits


def causes(out):
    book = open_book(Store(out))
    return {s: [wait.cause.value for wait in book.marks(s).waits] for s in book.run.students}


def export(out, *options, status=0):
    return staff("export", out, out.parent / "gradebook.csv", *options, status=status)


def exported(out, *options):
    file = out.parent / "upload.csv"
    file.unlink(missing_ok=True)
    export(out, "--column", "Ranking", "--out", file, *options)
    return {row["ID"]: float(row["Ranking (1)"]) for row in read_csv(file)[1:]}


def test_every_command_and_file_knows_the_same_students_as_waiting(out, tmp_path):
    assert causes(out) == CAUSES
    assert {student: result(out, student)["waiting"] for student in CAUSES} == CAUSES
    assert [student for student, row in rows(out).items() if row["final_total"]] == ["fine"]
    assert exported(out) == {"fine": 7}
    assert "Waiting (6 of 7)" in staff("feedback", out, tmp_path / "feedback.zip")
    assert set(unzipped(tmp_path / "feedback.zip")) == {"fine.html", "mail-merge.csv"}
    staff("term", out, "--out", tmp_path / "term.csv")
    assert [row["student"] for row in read_csv(tmp_path / "term.csv") if row["total"]] == ["fine"]
    assert "not final" in (out / "torn/report.html").read_text()
    assert "not final" not in (out / "fine/report.html").read_text()


def test_each_command_that_is_offered_settles_its_cause(out, tmp_path):
    write(tmp_path, {"all.csv": roster(TIMES | {"stranger": ON_TIME})})
    write(tmp_path / "by-mail", {f"{student}/a4.py": RIGHT for student in ("-scan", "absent")})
    filled_in = {
        "POINTS": 2,
        "YYYY-MM-DD HH:MM": ON_TIME,
        "ROSTER.csv": tmp_path / "all.csv",
        "FOLDER": tmp_path / "by-mail",
    }
    offered = [(s, wait, c) for s in CAUSES for wait in waits(out, s) for c in wait.commands]
    assert len(offered) == 16
    for number, (student, wait, command) in enumerate(offered):
        copy = shutil.copytree(out, tmp_path / f"copy {number}")
        _, *words = shlex.split(command.spelt(copy))
        staff(*(filled_in.get(word, word) for word in words))
        assert wait.cause.value not in causes(copy)[student], words


def test_the_list_can_be_emptied(out):
    for cause in ("untimed", "missing", "roster"):
        staff("accept", out, "--cause", cause)
    staff("accept", out, "torn", "--by", "Synthetic TA")
    staff("mark", out, "essay", PROBLEM, 4)
    assert "Every mark is final" in staff("mark", "--", out, "-scan", "all", 9)
    final = {"fine": 7, "essay": 11, "torn": 3, "untimed": 4, "-scan": 9, "absent": 0}
    assert exported(out) == final | {"stranger": 7}
    assert "Synthetic TA" in staff("show", out, "torn")
    assert 'id="in-all">9 / 11' in (out / "-scan/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["essay"], "no mark to keep"),
        (["--cause", "unreadable"], "no mark to keep"),
        (["fine"], "None of these is waiting"),
        (["torn", "--cause", "untimed"], "None of these is waiting for untimed"),
        ([], "Name a STUDENT"),
    ],
)
def test_only_a_present_mark_can_be_accepted(out, arguments, message):
    assert message in staff("accept", out, *arguments, status=2)
    assert not (out / "decisions.json").exists()


def test_an_acceptance_lapses_with_the_hand_in_or_a_verdict(out, tmp_path):
    staff("accept", out, "untimed", "torn", "absent")
    staff(*a4(tmp_path / "class", out))
    assert [causes(out)[student] for student in ("untimed", "torn", "absent")] == [[], [], []]
    write(tmp_path / "class", {"untimed/notes.pdf": "%PDF", "absent/a4.py": RIGHT + BLANK})
    assert "1 new (absent); 1 changed (untimed)" in staff(*a4(tmp_path / "class", out))
    assert "untimed" in causes(out)["untimed"] and not causes(out)["torn"]
    assert rows(out)["absent"]["total"] == "7"
    small_a4(tmp_path, gt_rank=2)
    staff("regrade", out)
    assert causes(out)["torn"] == ["versions"]


def test_an_unreadable_hand_in_is_marked_part_by_part_and_pays_for_lateness(tmp_path):
    out = grade(tmp_path, {"scan/a4.pdf": "%PDF"}, {"scan": "2027-02-02 12:00"})
    for name, points in (("gt_rank", 4), ("ranking_metrics", 3), (PROBLEM, 3)):
        assert causes(out) == {"scan": ["unreadable"]}
        staff("mark", out, "scan", name, points)
    assert rows(out)["scan"]["final_total"] == "9"
    staff("show", out, "scan", "--unpack", tmp_path / "look")
    assert (tmp_path / "look/scan/a4.pdf").read_text() == "%PDF"
    staff(*a4(write(tmp_path / "class", {"scan/a4.py": WRONG_RANK}), out))
    assert set(causes(out)["scan"]) == {"decision"}


def test_nothing_is_awaited_of_an_excused_student_and_nothing_leaves(out, tmp_path):
    for student in ("fine", "essay", "absent"):
        staff("excuse", out, student)
    staff("accept", out, "torn")
    assert [causes(out)[student] for student in ("fine", "essay", "absent")] == [[], [], []]
    assert exported(out) == {"torn": 3}
    assert "Excused, and so left alone" in staff("feedback", out, tmp_path / "feedback.zip")
    assert set(unzipped(tmp_path / "feedback.zip")) == {"torn.html", "mail-merge.csv"}
    staff("term", out, "--out", tmp_path / "term.csv")
    (row,) = (row for row in read_csv(tmp_path / "term.csv") if row["student"] == "fine")
    assert (row["a4_ranking"], row["out_of"]) == ("", "0")
    staff("undo", out, 1)
    assert exported(out) == {"fine": 7, "torn": 3}


def moodle(root, download, worksheet):
    write(root, {"download.zip": zipped(download), "worksheet.csv": worksheet})
    options = "--roster", root / "worksheet.csv", "--course", small_a4(root)
    staff(*a4(root / "download.zip", root / "out", *options))
    return root / "out"


def test_a_partners_extension_in_moodle_is_put_before_a_person(tmp_path):
    worksheet = """Identifier,Full name,Status,Group,Last modified (submission)
Participant 1,One,"Extension granted until: Friday, 5 February 2027, 11:59 PM",P,2027-02-03 12:00
Participant 2,Two,,P,2027-02-03 12:00
"""
    out = moodle(tmp_path, {"P_9_assignsubmission_file/a4.py": RIGHT + BLANK}, worksheet)
    assert causes(out) == {"1": [], "2": ["time"]}
    staff(*shlex.split(waits(out, "2")[0].commands[0].spelt(out))[1:])
    assert [row["final_total"] for row in rows(out).values()] == ["7", "7"]


def test_another_assignments_worksheet_gives_nobody_a_strangers_mark(tmp_path):
    worksheet = f"Identifier,Full name,Last modified (submission)\nParticipant 1,Two,{ON_TIME}\n"
    out = moodle(tmp_path, {"One_1_assignsubmission_file/a4.py": RIGHT + BLANK}, worksheet)
    assert causes(out) == {"1": ["roster"]}


def test_taking_all_who_are_missing_spares_an_open_extension(out):
    staff("extend", out, "absent", "--until", "2099-01-01")
    assert "Nobody is waiting for missing" in staff("accept", out, "--cause", "missing", status=2)


def test_canvass_late_work_waits_also_with_an_extension(tmp_path):
    download = {"one_101_1_a4.py": RIGHT + BLANK, "two_LATE_102_2_a4.py": RIGHT + BLANK}
    source = write(tmp_path, {"submissions.zip": zipped(download)}) / "submissions.zip"
    out = tmp_path / "out"
    staff(*a4(source, out, "--course", small_a4(tmp_path)))
    staff("extend", out, "102", "--days", 1)
    assert causes(out) == {"101": [], "102": ["late"]}
    staff("handed-in", out, "102", "2027-01-04 12:00")
    assert causes(out)["102"] == ["time"]
    staff("handed-in", out, "102", "2027-02-04 12:00")
    assert rows(out)["102"]["final_total"] == "5.6"


def test_a_change_of_the_settings_holds_the_marks_until_it_is_applied(out, tmp_path):
    small_a4(tmp_path, due="2027-01-30T23:59:00+01:00")
    assert "other due dates" in export(out, "--column", "Ranking", status=2)
    staff("regrade", out)
    assert exported(out) == {"fine": 5.6}


def test_a_conflicted_copy_holds_those_whom_it_decides_on_and_a_backup_nobody(out, tmp_path):
    staff("accept", out, "torn")
    other = shutil.copytree(out, tmp_path / "other")
    staff("adjust", other, "fine", "--points", 1, "--reason", "Why")
    shutil.copy(out / "decisions.json", out / "decisions-backup.json")
    shutil.copy(other / "decisions.json", out / "decisions (conflicted copy).json")
    assert exported(out) == {"torn": 3}


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [(11, ["--marks", "automatic"], "not stretched"), (7, [], "--marks automatic or --marks both")],
)
def test_a_column_that_is_worth_another_part_is_refused(out, points, options, message):
    write(out.parent, {"gradebook.csv": gradebook(points)})
    assert message in export(out, "--column", "Ranking", *options, status=2)


def test_the_automatic_part_does_not_wait_for_open_problems(out):
    write(out.parent, {"gradebook.csv": gradebook(7)})
    assert exported(out, "--marks", "automatic") == {"fine": 7, "essay": 7}


def test_a_part_is_not_stretched_even_on_request(out):
    said = staff("grade", "--out", out, "-k", "gt_rank")
    assert "left out ranking_metrics" in said and "wrong files" not in said
    assert "not stretched" in export(out, "--column", "Ranking", "--yes", status=2)


def test_no_export_replaces_another(out, tmp_path):
    staff("mark", out, "essay", PROBLEM, 4)
    export(out, "--column", "Ranking")
    first = (tmp_path / "gradebook-filled.csv").read_bytes()
    for _ in range(2):
        assert "gradebook-filled-2.csv" in export(out, "--column", "Essay", "--marks", "open")
    assert (tmp_path / "gradebook-filled.csv").read_bytes() == first
    said = export(out, "--column", "Ranking", "--out", tmp_path / "roster.csv", status=2)
    assert "exists already" in said


def test_other_marks_in_the_column_stop_the_export(out):
    staff("accept", out, "torn")
    write(out.parent, {"gradebook.csv": gradebook(cells={"fine": "7.0", "torn": 6, "essay": 2})})
    assert "(torn) has 6, and here 3.00" in export(out, "--column", "Ranking", status=2)
    assert exported(out, "--keep") == {"fine": 7}
    assert exported(out, "--replace") == {"fine": 7, "torn": 3}


@pytest.mark.parametrize(
    ("now", "is_shown"), [("2027-02-01", False), ("2027-02-04", False), ("2027-02-07", True)]
)
def test_the_rubric_stays_out_while_anyones_deadline_is_open(tmp_path, now, is_shown):
    out = grade(write(tmp_path, {"a4_ranking.py": solution_text("a4_ranking")}))
    today = datetime.fromisoformat(f"{now}T12:00+00:00")
    with patch("vqalab_staff.people.times.now", return_value=today):
        staff("mark", out, "essay", PROBLEM, 3, "--criteria", "1,1,1,0,0", "--reason", "Sound")
        staff("extend", out, "absent", "--days", 4)
        assert ("held back" in staff("feedback", out, tmp_path / "reports")) != is_shown
    for file in (tmp_path / "reports/essay.html", *(out / "essay").iterdir()):
        assert ("two distinct" in file.read_text()) == is_shown
        assert "Sound" in file.read_text()


def test_a_sheet_gives_corrects_and_removes_a_comment_without_a_mark(out, tmp_path):
    for number, text in enumerate(("Say moer.", "Say more.", "")):
        staff("answers", out, sheet := tmp_path / f"answers-{number}.csv")
        (row,) = (row for row in read_csv(sheet) if row["ID"] == "essay")
        mark = 2 if number else ""
        staff("import-marks", out, write_csv(sheet, [row | {"Comment": text, "Mark": mark}]))
        assert result(out, "essay")["comments"].get(PROBLEM, "") == text
        assert rows(out)["essay"][PROBLEM] == str(mark)


KILLED = """
import itertools, os, sys
from vqalab_staff.cli import main
count, limit, replace = itertools.count(), int(sys.argv.pop()), os.replace
os.replace = lambda *files: os._exit(9) if next(count) == limit else replace(*files)
main()
"""


@pytest.mark.parametrize("writes", range(4))
def test_a_killed_import_leaves_no_report_at_odds_with_the_decisions(out, tmp_path, writes):
    staff("answers", out, sheet := tmp_path / "answers.csv")
    write_csv(sheet, [row | {"Mark": row["Mark"] or 4} for row in read_csv(sheet)])
    command = [sys.executable, "-c", KILLED, "import-marks", out, sheet, str(writes)]
    assert subprocess.run(command, check=False).returncode == 9
    decided = open_book(Store(out)).marks("essay").final_total
    assert decided == (11 if writes else None)
    assert (
        not (out / "essay/result.json").exists() or result(out, "essay")["final_total"] == decided
    )
    assert "are behind" in staff("show", out)
    staff("regrade", out)
    assert result(out, "essay")["final_total"] == decided


def test_next_weeks_files_change_nothing_until_grade_is_told_to_take_them(out, tmp_path):
    before = snapshot(out)
    write(tmp_path / "class", dict.fromkeys(CLASS, "x = 1"))
    write(tmp_path, {"roster.csv": roster(dict.fromkeys(TIMES, "2027-02-08 12:00"))})
    staff("regrade", out)
    assert "No hand-in or row of the roster is new" in staff("grade", "--out", out)
    assert "another week's" in staff(*a4(tmp_path / "class", out), status=2)
    said = staff("grade", "--out", out, "--roster", tmp_path / "roster.csv", status=2)
    assert "the same work at another time" in said
    assert snapshot(out) == before


def test_a_lost_copy_stops_the_regrade_and_gives_nobody_zero(out, tmp_path):
    shutil.rmtree(out / "hand-ins")
    before = snapshot(out)
    assert "is missing or damaged" in staff("regrade", out, status=2)
    assert snapshot(out) == before
    staff(*a4(tmp_path / "class", out))
    staff("regrade", out)
    assert causes(out) == CAUSES


def test_a_new_upload_after_work_by_mail_waits(out, tmp_path):
    by_mail = write(tmp_path / "by-mail", {"fine/a4.py": WRONG_METRICS + BLANK})
    staff("grade", by_mail, "--out", out, "--student", "fine")
    staff(*a4(tmp_path / "class", out))
    assert rows(out)["fine"]["final_total"] == "4"
    staff(*a4(write(tmp_path / "class", {"fine/a4.py": WRONG_RANK + BLANK}), out))
    (wait,) = waits(out, "fine")
    staff(*shlex.split(wait.commands[0].spelt(out))[1:])
    assert rows(out)["fine"]["final_total"] == "3"


def test_a_tutorial_group_shares_nothing(tmp_path):
    write(tmp_path, {"roster.csv": "ID,Group\ns1,Monday\ns2,Monday\n"})
    options = "--roster", tmp_path / "roster.csv", "--course", small_a4(tmp_path, due="")
    source = write(tmp_path / "class", {"s1/a4.py": RIGHT + BLANK})
    assert "`groups = true`" in staff(*a4(source, tmp_path / "out", *options))
    assert causes(tmp_path / "out") == {"s1": [], "s2": ["missing"]}
    named = write(tmp_path / "named", {"Monday/a4.py": RIGHT})
    assert "named for a group" in staff(*a4(named, tmp_path / "other", *options), status=2)


A1, A2 = solution_text("a1_fusion"), solution_text("a2_stacked_attention")
THREE = """
[assignments.a1_fusion]
exercises = { bag_of_words = 3 }
[assignments.a2_stacked_attention]
exercises = { attention_entropy = 3 }
[assignments.a4_ranking]
exercises = { gt_rank = 4, ranking_metrics = 3 }
"""


def without_k(root, files, status=0):
    write(root, {"course.toml": THREE})
    options = "--out", root / "out", "--course", root, "--seed", SEED
    return staff("grade", write(root / "class", files), *options, status=status)


def test_without_k_the_assignment_that_was_handed_in_is_graded(tmp_path):
    files = {"s1/a4.py": RIGHT, "s2/a4.py": WRONG_RANK, "s3/a2.py": A2}
    assert "Grading: a4_ranking" in without_k(tmp_path, files)
    assert [row["final_total"] for row in rows(tmp_path / "out").values()] == ["7", "3", ""]
    assert result(tmp_path / "out", "s1")["max_score"] == 7


@pytest.mark.parametrize(
    "files",
    [{"s1/a4.py": RIGHT, "s1/a2.py": A2, "s2/a2.py": A2}, {"s1/a.py": "x = 1", "s2/b.py": ""}],
)
def test_without_k_an_unclear_download_stops(tmp_path, files):
    assert "with -k" in without_k(tmp_path, files, status=2)
    assert not (tmp_path / "out").exists()


def test_without_k_the_whole_course_is_graded_and_waits(tmp_path):
    without_k(tmp_path, {"s1/a1.py": A1, "s1/a2.py": A2, "s1/a4.py": RIGHT, "s2/a4.py": RIGHT})
    assert causes(tmp_path / "out") == {"s1": ["assignment"], "s2": ["assignment"]}
    staff("grade", "--out", tmp_path / "out", "-k", "all")
    assert [row["final_total"] for row in rows(tmp_path / "out").values()] == ["13", "7"]
