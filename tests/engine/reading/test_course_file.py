"""Reading `course.toml`."""

import pytest

from vqalab.engine.facade import load_course
from vqalab.errors import UsageError

TWO_ESSAYS = """
[assignments.alone]
open_problems = { essay = 1 }

[assignments.together]
open_problems = { report = 1 }
"""


def course_from(folder, text):
    (folder / "course.toml").write_bytes(text.encode())
    return load_course(folder)


def test_an_assignment_says_whether_it_is_for_groups(tmp_path):
    course = course_from(tmp_path, TWO_ESSAYS + "groups = true\n")
    assert [assignment.groups for assignment in course.assignments] == [False, True]
    assert course.select("together").assignments[0].groups
    assert course.only(["report"]).assignments[0].groups


def test_groups_is_true_or_false(tmp_path):
    with pytest.raises(UsageError, match=r"together\.groups must be true or false"):
        course_from(tmp_path, TWO_ESSAYS + 'groups = "yes"\n')


def test_line_ends_of_cr_alone_are_named(tmp_path):
    with pytest.raises(UsageError, match="its lines end in CR alone"):
        course_from(tmp_path, TWO_ESSAYS.replace("\n", "\r"))


def test_the_line_ends_of_windows_are_read(tmp_path):
    course = course_from(tmp_path, TWO_ESSAYS.replace("\n", "\r\n"))
    assert course.open_problems == {"essay": 1, "report": 1}
