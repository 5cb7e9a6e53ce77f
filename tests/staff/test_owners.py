"""How the names of hand-ins and groups meet those of a roster."""

import pytest

from staff_support import write
from vqalab_staff.people.owners import owners
from vqalab_staff.people.roster import group_key, read_roster

IDS = ["ann", "Bo", "jo-ann", "7"]


@pytest.mark.parametrize(
    "matched",
    [
        {"c-a4-ann": "ann", "c-a4-bo": "Bo", "c-a4-jo-ann": "jo-ann"},
        {"c-a4-jo-ann": "jo-ann"},
        {"c-7-ann": "ann"},
        {"ann_hw4": "ann", "bo_hw4": "Bo"},
        {"mon-a4-ann": "ann", "mon-a4-bo": "Bo", "tue-a4-jo-ann": "jo-ann", "tue-a4-07": "7"},
        {"c-a4-bo": "Bo", "c-a4-7": "7", "c-a4-mary-ann": None},  # not on the roster
        {"c-a4-bo": "Bo", "c-a4-mary-ann": None},
        {"bo": None, "007": None, "mary-ann": None},
        {"c-a4-ann": None, "c-a4-bo": None, "c-a5-ann": None, "c-a5-bo": None},
        {"ann": None, "c-a4-ann": None, "c-a4-bo": "Bo"},
        {"joann": None, "hannah": None},
        {},
    ],
)
def test_a_name_is_a_students_or_stands_for_itself(matched):
    expected = {holder: student or holder for holder, student in matched.items()}
    assert owners(list(matched), IDS) == owners(list(matched)[::-1], IDS[::-1]) == expected


def test_a_group_is_one_however_a_spreadsheet_left_its_number(tmp_path):
    roster = write(tmp_path, {"r.csv": "ID,Group\na,09\nb,9\nc,9.0\nd,90\n"}) / "r.csv"
    groups = [entry.group for entry in read_roster(roster, ["9"], canvas=False).values()]
    assert groups == ["09", "09", "09", "90"]
    assert group_key("Team 09") == group_key("team_9")
    different = ["Team 1.1", "Team 11", "Team 1.01", "Team 101", "Team 10", "Team 1", "0"]
    assert len(set(map(group_key, different))) == len(different)
