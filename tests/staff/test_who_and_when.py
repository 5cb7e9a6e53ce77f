"""Nobody is merged or dropped by a guess, and a deadline is the student's own."""

import unicodedata

import pytest

from staff_support import (
    RIGHT,
    WRONG_RANK,
    a4,
    causes,
    mark_essays,
    rows,
    small_a4,
    staff,
    totals,
    write,
    zipped,
)

pytestmark = pytest.mark.usefixtures("quick_judge")


def grade(root, files, roster=None, status=0, source="class", **settings):
    options = ["--course", small_a4(root, **settings)]
    if roster:
        options += ["--roster", write(root, {"roster.csv": roster}) / "roster.csv"]
    write(root, {source: zipped(files)}) if source.endswith(".zip") else write(root / source, files)
    return staff(*a4(root / source, root / "out", *options), status=status)


@pytest.mark.parametrize(
    ("right", "wrong", "students"),
    [
        ("ann_2027_03_a4.py", "bob_2027_03_a4.py", ["ann_2027_03_a4", "bob_2027_03_a4"]),
        ("monday_1_4567_89_a4.py", "tuesday_1_4999_90_a4.py", ["4567", "4999"]),
        ("class/ann/a4.py", "class/bob/a4.py", ["ann", "bob"]),
        ("term/sec1/ann/a4.py", "term/sec1/bob/a4.py", ["ann", "bob"]),
    ],
)
@pytest.mark.parametrize("source", ["class", "submissions.zip"])
def test_two_students_stay_two(tmp_path, right, wrong, students, source):
    grade(tmp_path, {right: RIGHT, wrong: WRONG_RANK}, source=source)
    assert totals(tmp_path / "out") == dict(zip(students, (7, 3), strict=True))


def test_sections_are_refused_until_a_roster_says_who_the_students_are(tmp_path):
    files = {f"{path}/a4.py": RIGHT for path in ("sec1/ann", "sec1/bob", "sec2/cy", "sec2/di")}
    assert "sec1 holds ann and bob" in grade(tmp_path, files, status=2)
    assert not (tmp_path / "out").exists()
    grade(tmp_path, files, "ID\nann\nbob\ncy\ndi\n")
    assert totals(tmp_path / "out") == dict.fromkeys(("ann", "bob", "cy", "di"), 7)


def test_an_empty_folder_in_a_zip_is_listed(tmp_path):
    said = grade(tmp_path, {"ann/a4.py": RIGHT, "bob/": ""}, source="submissions.zip")
    assert rows(tmp_path / "out")["bob"]["status"] == "unreadable"
    assert "unreadable (1)\n  bob: " in said


def download(*names):
    return {f"{name}_{n}_assignsubmission_file/a4.py": RIGHT for n, name in enumerate(names, 1)}


def test_moodles_overrides_and_extensions_count(tmp_path):
    due, later = '"Monday, 1 February 2027, 11:59 PM"', "Friday, 12 February 2027, 11:59 PM"
    came = '"Wednesday, 3 February 2027, 9:30 AM"'
    extended = f'"Submitted for grading - Extension granted until: {later}"'
    worksheet = f"""Identifier,Full name,Status,Due date,Last modified (submission)
Participant 1,One,Submitted for grading,"{later}",{came}
Participant 2,Two,{extended},{due},{came}
Participant 3,Three,Submitted for grading - 1 day 9 hours late,{due},{came}
"""
    grade(tmp_path, download("One", "Two", "Three"), worksheet)
    assert totals(tmp_path / "out") == {"1": 7, "2": 7, "3": 5.6}


def test_another_heading_for_the_time_is_read(tmp_path):
    grade(tmp_path, {"s1/a4.py": RIGHT}, "ID,Submission time\ns1,2027-02-02 09:30\n")
    assert totals(tmp_path / "out") == {"s1": 6.3}


def test_a_due_date_with_no_times_read_waits(tmp_path):
    worksheet = """ID,Vollständiger Name,Bewertung,Bestwertung,Zuletzt geändert (Abgabe)
Teilnehmer/in1,Eins,,"10,00","Mittwoch, 3. Februar 2027, 09:30"
"""
    assert "but no time of hand-in" in grade(tmp_path, download("Eins"), worksheet)
    assert "but no time of hand-in" in (tmp_path / "out/class.html").read_text()
    assert causes(tmp_path / "out") == {"1": ["untimed", "unmarked"]}


def test_an_extension_across_a_change_of_the_clocks(tmp_path):
    files, roster = {"s1/a4.py": RIGHT}, "ID,Submitted\ns1,2027-11-01 23:30+01:00\n"
    out, due = tmp_path / "out", "2027-10-29T23:59:00+02:00"
    grade(tmp_path, files, roster, due=due)
    staff("extend", out, "s1", "--until", "2027-11-01")
    assert "Name the `timezone`" in rows(out)["s1"]["notes"]
    small_a4(tmp_path, 'timezone = "Europe/Berlin"', due)
    staff("regrade", out)
    assert (totals(out)["s1"], causes(out)["s1"]) == (7, ["unmarked"])
    staff("extend", out, "s1", "--days", 3)
    assert totals(out)["s1"] == 7


def test_an_offset_after_gmt_is_read(tmp_path):
    roster = "ID,Submitted\ns1,2027-02-02 04:28 GMT +5:30\ns2,2027-02-02 04:30 GMT +5:30\n"
    grade(tmp_path, {"s1/a4.py": RIGHT, "s2/a4.py": RIGHT}, roster)
    assert totals(tmp_path / "out") == {"s1": 7, "s2": 6.3}


def test_a_name_matches_however_it_is_spelt(tmp_path):
    name = unicodedata.normalize("NFD", "Costa, Émile")
    worksheet = f'Identifier,Full name,Grade,Maximum Grade\nParticipant 1,"{name}",,11.00\n'
    grade(tmp_path, download("Costa, Émile"), worksheet, due="")
    staff("mark", tmp_path / "out", "Emile Costa", "gt_rank", 1, "--reason", "Why")
    mark_essays(tmp_path / "out", {"costa émile": 2})
    staff("export", tmp_path / "out", tmp_path / "roster.csv")
    assert ",6.00,11.00" in (tmp_path / "roster-filled.csv").read_text()
