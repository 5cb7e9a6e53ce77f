"""`vqalab-staff release --through`."""

import json
import re
import zipfile

import pytest

from kit_support import A1, A3, Staff, run_in, unzip
from support import solution_text
from vqalab.errors import UsageError
from vqalab.visual_qa.exercises import EXERCISES
from vqalab_staff.archives import read_folder
from vqalab_staff.lessons.weeks import through
from vqalab_staff.release.build import build
from vqalab_staff.release.history import Releases, read_history

pytestmark = pytest.mark.slow

LIST_CHECKS = """
import json
from vqalab.engine.facade import load_course
from vqalab.visual_qa.exercises import EXERCISES
from vqalab.engine.facade import public_suite
public_suite().prepare(load_course().select(training=False))
mistakes = {name: len(exercise.mistakes) for name, exercise in EXERCISES.items()}
print(json.dumps([list(load_course().exercises), mistakes]))
"""


def written_hints(exercises):
    return {mistake.hint for name in exercises for mistake in EXERCISES[name].mistakes}


@pytest.mark.parametrize("last", ["a2", "a5"])  # a5 and a6 share a module of checks
def test_a_kit_has_all_of_its_weeks_and_nothing_of_a_later_one(tmp_path, course, last):
    kit = unzip(Staff(tmp_path).release(last), tmp_path)
    released = list(through(course, last).exercises)
    listed, mistakes = json.loads(run_in(kit, "-c", LIST_CHECKS).stdout)
    assert listed == released
    assert mistakes == {name: len(EXERCISES[name].mistakes) for name in released}

    later = course.exercises.keys() - set(released)
    files = read_folder(kit)
    checks = b"".join(files[name] for name in files if "/exercises/" in name).decode()
    assert not [hint for hint in written_hints(later) - written_hints(released) if hint in checks]
    assert not [name for name in later if re.search(rf"def _?{name}\b", checks)]
    for assignment in {course.homes[name] for name in later}:
        assert not [name for name in files if assignment in name]
        assert assignment.encode() not in files["assignments/course.toml"]
        assert assignment.encode() not in files["vqalab/course.toml"]


def test_a_week_is_released_while_later_ones_are_unfinished(tmp_path):
    staff = Staff(tmp_path)
    staff.correct("course.toml", "gates = { ibowimg = 2, lstm_product = 2 }", "")
    staff.correct(f"{A3}.py", "### END SOLUTION", "")
    (tmp_path / "solutions/a6_reasoning.py").unlink()
    said = []
    build(staff.course, tmp_path / "dist", "", said.append, "a1")
    with zipfile.ZipFile(tmp_path / "dist/vqalab-student.zip") as kit:
        stamp = json.loads(kit.read("vqalab-student/vqalab/kit/stamp.json"))
    assert stamp["assignments"] == ["a0_primer", A1]
    assert f"kit 1 ({stamp['history'][0]})" in "".join(said)
    recorded = Releases(stamp["history"], A1, stamp["assignments"])
    assert read_history(staff.course, tmp_path / "dist") == recorded
    with zipfile.ZipFile(tmp_path / "dist/vqalab-gradescope.zip") as archive:
        assert b"SANLayer" not in archive.read("course.toml")


def test_a_later_answer_in_an_earlier_lesson_stops_the_release(tmp_path):
    answer = "torch.tanh(Q @ W_b @ V.transpose(1, 2))"
    assert answer in solution_text(A3)
    staff = Staff(tmp_path)
    staff.correct(f"{A1}.py", "\n# ## ", f"\n# {answer}\n# ## ")
    with pytest.raises(UsageError, match=f"holds an answer, from solutions/{A3}.py"):
        build(staff.course, tmp_path / "dist", "", print, "a1")


def test_a_kit_gets_a_new_number_only_when_it_has_changed(tmp_path):
    staff = Staff(tmp_path)
    first = staff.release("a1").read_bytes()
    assert staff.release("a1").read_bytes() == first and len(staff.history) == 1
    staff.correct(f"{A1}.py", "\n# ## ", "\n# ## Corrected: ")
    assert staff.release("a1").name == "kit 2.zip"


def test_what_cannot_be_released_is_named(tmp_path):
    staff = Staff(tmp_path)
    with pytest.raises(UsageError, match="not 'a9'"):
        through(staff.course, "a9")
    staff.correct("course.toml", "gates = { san = 4 }", "")
    staff.correct("course.toml", "ibowimg = 2", "san = 4")
    with pytest.raises(UsageError, match="The gate san needs SANLayer, from a2"):
        through(staff.course, "a1")
