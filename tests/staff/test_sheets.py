"""Rosters and gradebooks as spreadsheets save them, and times as people write them."""

import csv
import io
from datetime import timedelta, timezone

import pytest

from staff_support import write
from vqalab.errors import UsageError
from vqalab_staff.people.roster import read_class_sheet, read_roster
from vqalab_staff.people.times import read_time
from vqalab_staff.reports.columns import find_column
from vqalab_staff.reports.gradebooks import Filling, Grade

CANVAS = [
    ["Student", "ID", "SIS User ID", "Section", "Quiz (11)", "Ranking (12)", "Current Score"],
    ["    Points Possible", "", "", "", "5.00", "10.00", "(read only)"],
    ["One, Synthetic", "101", "102", "A", "4.50", "", "90.00"],
    ["Two, Synthetic", "102", "s002", "A", "=1+1", "", "0.00"],
]
MOODLE = [
    ["Identifier", "Full name", "Status", "Grade", "Maximum Grade", "Last modified (grade)"],
    ["Participant 101", "Synthetic One", "Submitted; late", "", "10.00", "-"],
    ["Participant 102", "Synthetic Two", "No submission", "", "10.00", "-"],
]
GERMAN = [
    ["ID", "Vollständiger Name", "Status", "Bewertung", "Bestwertung", "Zuletzt geändert"],
    ["Teilnehmer/in101", "Synthetic One", "Abgegeben", "", "10,00", "-"],
    ["Teilnehmer/in102", "Synthetic Two", "Keine Abgabe", "", "10,00", "-"],
]
SAVED = {
    "plain": {},
    "semicolons": {"delimiter": ";", "comma": True},
    "tabs": {"delimiter": "\t"},
    "windows": {"start": "\ufeff", "end": "\r\n"},
    "title": {"above": [["Marks, spring term"], []], "delimiter": ";", "comma": True},
    "padded title": {"above": [["Student", "", "", "", "", ""]]},
    "empty rows": {"between": [["", "", ""], []]},
}


def save(rows, delimiter=",", comma=False, start="", end="\n", above=(), between=()):
    rows = [[c.replace(".", ",") if comma else c for c in row] for row in rows]
    text = io.StringIO()
    rows = [*above, *rows[:-1], *between, rows[-1], *between]
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(rows)
    return start + text.getvalue()


def with_cell(rows, row, column, text):
    rows = [list(cells) for cells in rows]
    rows[row][column] = text
    return rows


@pytest.fixture
def sheet(tmp_path):
    return lambda content: write(tmp_path, {"sheet.csv": content}) / "sheet.csv"


def grades(origin, share=4 / 7):
    waiting = Grade("102", "", "folder", None)
    return [Grade("101", "Synthetic One", origin, share), waiting]


def fill(path, grades, wanted=None):
    students = [grade.student for grade in grades]
    column = find_column(read_class_sheet(path), students, wanted, "a4_ranking")
    return Filling.of(column, column.points, grades)


def whole(filling):
    return filling.write(is_alone=False)


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(
    ("rows", "origin", "column", "cell"),
    [
        (CANVAS, "canvas", "rank", (2, 5, "5.71")),
        (MOODLE, "moodle", None, (1, 3, "5.71")),
        (GERMAN, "moodle", None, (1, 3, "5,71")),
    ],
    ids=["canvas", "moodle", "german"],
)
def test_one_cell_changes_and_the_file_keeps_its_form(sheet, how, rows, origin, column, cell):
    path = sheet(save(rows, **SAVED[how]))
    filled = fill(path, grades(origin), column)
    without_title = SAVED[how] | {"above": []}  # neither platform imports one
    assert whole(filled) == save(with_cell(rows, *cell), **without_title)
    assert (len(filled.marks), filled.remarks) == (1, [])
    assert list(read_roster(path, ["101"], origin == "canvas")) == ["101", "102"]


def test_folders_are_matched_by_whichever_id_they_are_named_by(sheet):
    by_sis = [Grade("102", "", "folder", 1), Grade("S002", "", "folder", 0)]
    expected = with_cell(with_cell(CANVAS, 2, 5, "10.00"), 3, 5, "0.00")
    assert whole(fill(sheet(save(CANVAS)), by_sis, "Ranking")) == save(expected)


def test_unmatched_rows_and_students_are_listed(sheet):
    some = [Grade("101", "one", "canvas", 1), Grade("999", "nine", "canvas", 1)]
    assert fill(sheet(save(CANVAS)), some, "Ranking").remarks == [
        "Row 4, Two, Synthetic (102): left alone, as no hand-in has this id.",
        "nine (999): has no row.",
    ]


def test_an_excused_student_stays_excused(sheet):
    text = save(with_cell(CANVAS, 2, 5, "EX"))
    assert whole(fill(sheet(text), grades("canvas"), "Ranking")) == text


def test_a_bonus_is_cut_to_what_moodle_takes(sheet):
    filled = fill(sheet(save(MOODLE)), grades("moodle", 1.2))
    assert whole(filled) == save(with_cell(MOODLE, 1, 3, "10.00"))
    assert "12.00 was cut to 10" in filled.remarks[0]


def test_a_groups_number_is_not_taken_for_a_participants(sheet):
    filled = fill(sheet(save(MOODLE)), [Grade("101", "Team Red", "moodle", 1)])
    assert (filled.marks, whole(filled)) == ({}, save(MOODLE))


@pytest.mark.parametrize(
    ("content", "origin", "column", "message"),
    [
        (save(CANVAS), "canvas", None, r"--column.*'Quiz \(11\)', 'Ranking \(12\)'"),
        (save(CANVAS), "canvas", "Essay", "--column"),
        (save(CANVAS), "canvas", "ID", "--column"),
        (save(with_cell(CANVAS, 1, 5, "1.000")), "canvas", "Ranking", "row 2: '1.000'"),
        (save(CANVAS).replace("10", "20"), "canvas", "Ranking", "No row"),
        (save(CANVAS), "moodle", "Ranking", "another platform"),
        (save(CANVAS).encode("utf-16"), "canvas", "Ranking", "CSV UTF-8"),
        ("a,b\n1,2\n", "canvas", None, "neither"),
        ("", "canvas", None, "neither"),
    ],
    ids=range(9),
)
def test_what_is_unclear_is_refused(sheet, content, origin, column, message):
    with pytest.raises(UsageError, match=message):
        fill(sheet(content), grades(origin), column)


@pytest.mark.parametrize(
    "text",
    [
        "s001\ns002\n",
        "ID\ns001\n\n s002 \n",
        "Class list\n\nName;Student ID\nOne;S001\nTwo;s002\n",
        "id,first_name,last_name\ns001,A,One\ns002,B,Two\ns002,B,Two\n",
        "student,group,room\ns001,1,2\ns002,1,2\n",
    ],
)
def test_rosters(sheet, text):
    assert list(read_roster(sheet(text), ["s001"], canvas=False)) == ["s001", "s002"]


def test_an_id_that_a_spreadsheet_took_for_a_number(sheet):
    assert list(read_roster(sheet("id\n42\n7.0\n"), ["0042", "7"], canvas=False)) == ["0042", "7"]


def test_the_roster_of_another_class_is_refused(sheet):
    with pytest.raises(UsageError, match="Nobody in"):
        read_roster(sheet("id\nx\n"), ["s001"], canvas=False)


ZONE = timezone(timedelta(hours=1))


@pytest.mark.parametrize(
    "text",
    [
        "2027-02-13 09:30",
        "2027-02-13T08:30:00Z",
        "2027-02-13 08:30:00.000000 UTC",
        "2027-02-13 10:30 UTC+2",
        "Saturday, 13 February 2027, 9:30 AM",
        "13.02.2027 09:30",
        "2/13/2027 9:30",
    ],
)
def test_times(text):
    assert read_time(text, ZONE).astimezone(ZONE).isoformat() == "2027-02-13T09:30:00+01:00"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2027 09:30", "two dates"),
        ("13 February 9:30", "two dates"),
        ("2027-02-13", "time of day"),
        ("2027-02-13 09:30 IST", "not a time"),
        ("soon", "not a time"),
        ("", "not a time"),
    ],
)
def test_a_time_is_never_guessed(text, message):
    with pytest.raises(UsageError, match=message):
        read_time(text, ZONE)
