"""From a platform's download to its filled sheet."""

import shutil

import pytest

from staff_support import (
    RIGHT,
    WRONG_METRICS,
    WRONG_RANK,
    a4,
    causes,
    course_with_due_date,
    mark_essays,
    rows,
    staff,
    totals,
    write,
    zipped,
)

pytestmark = pytest.mark.usefixtures("quick_judge")

RANK_ONLY, METRICS_ONLY = RIGHT.split("\ndef ranking_metrics")

CANVAS_DOWNLOAD = {
    "onesynthetic_101_9001_a4_ranking.py": WRONG_METRICS,
    "onesynthetic_101_9002_report.pdf": "%PDF",
    "合成二_LATE_102_9003_work.zip": zipped({"a4.py": RIGHT, "timestamp.txt": "2020-01-01 0:00"}),
    "threesynthetic_103_9004_a4_ranking.py": RIGHT,
    "threesynthetic_103_10005_a4_ranking-1.py": WRONG_RANK,  # the later upload, though worse
    "foursynthetic_104_9006_part-1.py": RANK_ONLY,
    "foursynthetic_104_9007_part-2.py": "def ranking_metrics" + METRICS_ONLY,
    "fivesynthetic_105_link.html": "<a>",
    "dropped_199_9008_a4.py": RIGHT,
}
GRADEBOOK = """\
Student,ID,SIS Login ID,Section,Ranking (501),Essay (502),Current Score
,,,,Manual Posting,,
    Points Possible,,,,20.00,10.00,(read only)
"One, Synthetic",101,s1,A,{},7.50,75.00
合成 二,102,s2,A,{},,
"Three, Synthetic",103,s3,A,{},EX,
"Four, Synthetic",104,s4,A,{},,
"Five, Synthetic",105,s5,A,,,
"Six, Synthetic",106,s6,A,,,
"Student, Test",107,f00d,A,,,
"""


def test_canvas(tmp_path):
    blank = GRADEBOOK.format(*[""] * 4)
    write(tmp_path, {"submissions.zip": zipped(CANVAS_DOWNLOAD), "gradebook.csv": blank})
    out, sheet = tmp_path / "out", tmp_path / "gradebook.csv"
    course = course_with_due_date(tmp_path)
    staff(*a4(tmp_path / "submissions.zip", out, "--roster", sheet, "--course", course))
    assert totals(out) == {
        "101": 4,
        "102": 7,
        "103": 3,
        "104": 7,
        "105": None,
        "106": None,
        "199": 7,
    }
    assert "Canvas says that it was late, but not by how much" in rows(out)["102"]["notes"]
    assert "uploaded after" in rows(out)["103"]["notes"]
    assert "link.html" in rows(out)["105"]["notes"]

    assert causes(out, besides=["unmarked"]) == {
        "102": ["late"],
        "103": ["files"],
        "105": ["unreadable"],
        "106": ["missing"],
        "199": ["roster"],
    }

    assert "is on time" in staff("handed-in", out, "合成", "2026-02-02 08:00")
    assert "Canvas says" not in staff("handed-in", out, "合成", "2027-02-02 08:00")
    assert causes(out)["102"] == ["unmarked"]
    export = "export", out, sheet, "--column", "ranking"
    assert "No mark is final yet" in staff(*export, status=2)

    printed = staff(*export, "--marks", "automatic", "--whole-sheet")
    filled = tmp_path / "gradebook-filled.csv"
    assert filled.read_text() == GRADEBOOK.format("11.43", "18.00", "", "20.00")
    assert sheet.read_text() == blank
    assert "dropped (199): has no row" in printed and "scaled from 7" in printed
    assert "Three, Synthetic (103): a4_ranking-1.py was uploaded after" in printed
    assert "Six, Synthetic (106): Nothing was handed in" in printed

    whole = write(tmp_path, {"whole.csv": blank.replace("20.00", "11.00")}) / "whole.csv"
    refused = staff("export", out, whole, "--column", "ranking", "--marks", "automatic", status=2)
    assert "hold only 7 of those points" in refused

    # The grades are enough: the download and the course may be on another machine.
    (tmp_path / "submissions.zip").unlink()
    course.unlink()
    moved = shutil.move(out, tmp_path / "moved")
    mark_essays(moved, {"101": 3, "103": 4})
    staff("accept", moved, "103", "106")
    printed = staff("export", moved, sheet, "--column", "501")
    assert (tmp_path / "gradebook-filled-2.csv").read_text().splitlines() == [
        "Student,ID,SIS Login ID,Section,Ranking (501)",
        "    Points Possible,,,,20.00",
        '"One, Synthetic",101,s1,A,12.73',  # (4 + 3) of (7 + 4)
        '"Three, Synthetic",103,s3,A,12.73',
        '"Six, Synthetic",106,s6,A,0.00',
    ]
    assert "Four, Synthetic (104): Not marked yet: better_evaluation" in printed
    assert filled.read_text() == GRADEBOOK.format("11.43", "18.00", "", "20.00")


def test_canvas_renames_a_helper_that_is_uploaded_again(tmp_path):
    files = {
        "onesynthetic_101_1_utils.py": "rank = None",
        "onesynthetic_101_2_utils-1.py": RANK_ONLY.replace("def gt_rank", "def rank"),
        "onesynthetic_101_3_a4-1.py": "from utils import rank\n"
        "def gt_rank(*args, **options): return rank(*args, **options)",
    }
    write(tmp_path, {"submissions.zip": zipped(files)})
    staff(*a4(tmp_path / "submissions.zip", tmp_path / "out"))
    assert totals(tmp_path / "out") == {"101": 4}
    assert "utils-1.py was uploaded after utils.py" in rows(tmp_path / "out")["101"]["notes"]


MOODLE_DOWNLOAD = {
    "Synthétique Un_31_assignsubmission_file_/a4.py": WRONG_METRICS,
    "Synthétique Un_31_assignsubmission_onlinetext_/onlinetext.html": "<p>",
    "Синтетик Два_32_assignsubmission_file/code.zip": zipped({"a4.py": RIGHT}),
    "Synthetic Three_33_assignsubmission_file_a4.py": WRONG_RANK,
}
WORKSHEET = (
    "\ufeffIdentifier;Full name;Grade;Maximum Grade;Last modified (submission);Feedback\r\n"
    'Participant 31;Synthétique Un;{};10,00;Monday, 1 February 2027, 11:58 PM;"Good;\nthanks"\r\n'
    "Participant 32;Синтетик Два;{};10,00;Wednesday, 3 February 2027, 9:30 AM;\r\n"
    "Participant 33;Synthetic Three;{};10,00;Sunday, 31 January 2027, 1:00 PM;\r\n"
    "Participant 34;Synthetic Four;;10,00;-;\r\n"
)


def test_moodle(tmp_path):
    blank = WORKSHEET.format(*[""] * 3)
    write(tmp_path, {"download.zip": zipped(MOODLE_DOWNLOAD), "worksheet.csv": blank})
    out, sheet = tmp_path / "out", tmp_path / "worksheet.csv"
    course = course_with_due_date(tmp_path)
    staff(*a4(tmp_path / "download.zip", out, "--roster", sheet, "--course", course))
    assert totals(out) == {"31": 4, "32": 5.6, "33": 3, "34": None}
    mark_essays(out, {"31": 4, "32": 2, "33": 0})
    staff("export", out, sheet, "--out", tmp_path / "upload.csv")
    assert (tmp_path / "upload.csv").read_bytes().decode() == WORKSHEET.format(
        "7,27", "6,55", "2,73"
    )
