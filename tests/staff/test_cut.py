"""A release keeps the cut of the one before it."""

import json
import shutil
import zipfile

import pytest

from staff_support import staff, write, zipped
from vqalab.engine.facade import load_course
from vqalab.errors import UsageError
from vqalab.kit.stamp import STAMP_FILE, Stamp
from vqalab_staff.release import __main__ as regenerating
from vqalab_staff.release.cut import KIT_FILE, KIT_FOLDER, cut_of
from vqalab_staff.release.history import Releases, read_history, write_history

LESSON = '''# %%
from jaxtyping import Float
from torch import Tensor


# %%
def {name}_scaled(x: Float[Tensor, "N"]) -> Float[Tensor, "N"]:
    """Scale it."""
    ### BEGIN SOLUTION
    return x * x.abs().sum() + {number}
    ### END SOLUTION
'''
OLD_HISTORY = "# The kits released, oldest first.\n0123456789ab\nba9876543210\n"


def course_of(root, *names, folder="solutions"):
    tables = [f"[assignments.{name}]\nexercises = {{ {name}_scaled = 1 }}\n" for name in names]
    lessons = {f"{n}.py": LESSON.format(name=n, number=i + 1) for i, n in enumerate(names)}
    return load_course(write(root / folder, lessons | {"course.toml": "".join(tables)}))


def release(course, out, through=""):
    """What a release does about the cut, without its slow passes."""
    cut = cut_of(course, read_history(course, out), out, through)
    write_history(course, out, Releases(["0123456789ab"], cut.through, cut.released))
    return cut.released


def old_kit(out, assignments, last="ba9876543210"):
    stamp = Stamp("vqalab", "0.1", assignments, ["0123456789ab", last], {}, {})
    write(out, {KIT_FILE: zipped({KIT_FOLDER + STAMP_FILE: stamp.to_bytes()})})


@pytest.mark.slow
def test_a_plain_release_in_a_fresh_clone_keeps_the_cut(tmp_path):
    first, clone = tmp_path / "first", tmp_path / "clone"
    course_of(first, "a1", "a2")
    staff("release", "--course", first, "--out", first / "dist", "--through", "a1")
    shutil.copytree(first, clone, ignore=shutil.ignore_patterns("dist", "source", "gradebook.db"))
    said = staff("release", "--course", clone, "--out", clone / "dist")
    assert "Releasing through a1. Held back: a2." in said
    with zipfile.ZipFile(clone / "dist" / KIT_FILE) as kit:
        assert json.loads(kit.read(KIT_FOLDER + STAMP_FILE))["assignments"] == ["a1"]


@pytest.mark.parametrize("folder", ["solutions", "lessons"])
def test_only_through_moves_the_cut_whatever_the_output_folder(tmp_path, folder):
    course = course_of(tmp_path, "a1", "a2", "a3", folder=folder)
    asked = ["a1", "", "a2", "", "all", "", "a1", ""]
    released = [release(course, tmp_path / f"out{n}", each) for n, each in enumerate(asked)]
    assert list(map(len, released)) == [1, 1, 2, 2, 3, 3, 1, 1]


@pytest.mark.parametrize(("through", "last"), [("", "a3"), ("all", "a3"), ("a2", "a2")])
def test_a_new_assignment_goes_out_only_where_there_is_no_cut(tmp_path, through, last):
    release(course_of(tmp_path, "a1", "a2"), tmp_path, through)
    course = course_of(tmp_path, "a1", "a2", "a3")
    history = read_history(course, tmp_path)
    cut = cut_of(course, history, tmp_path)
    assert cut.released[-1] == last
    assert ("New in this kit: a3" in cut.told(history)) == (last == "a3")


@pytest.mark.parametrize(
    ("names", "told"),
    [
        (["a1", "a2_renamed", "a3"], "through a2, which course.toml no longer lists"),
        (["a1", "a3"], "through a2, which course.toml no longer lists"),
        (["a1", "exam", "a2", "a3"], "exam now comes before the cut"),
        (["a1", "a3", "a2"], "a3 now comes before the cut"),
    ],
)
def test_a_cut_that_no_longer_means_the_same_stops_the_release(tmp_path, names, told):
    release(course_of(tmp_path, "a1", "a2", "a3"), tmp_path, "a2")
    course = course_of(tmp_path, *names)
    with pytest.raises(UsageError, match=told):
        release(course, tmp_path)
    assert release(course, tmp_path, "all") == names


@pytest.mark.parametrize("history", [{"releases.txt": OLD_HISTORY}, {}])
@pytest.mark.parametrize(("held", "through"), [(["a1"], "a1"), (["a1", "a2"], "all")])
def test_a_cut_that_was_not_recorded_is_read_from_the_last_kit(tmp_path, history, held, through):
    course, out = course_of(write(tmp_path, history), "a1", "a2"), tmp_path / "dist"
    old_kit(out, held)
    assert cut_of(course, read_history(course, out), out).through == through


def test_a_cut_that_cannot_be_known_is_asked_for(tmp_path):
    course, out = course_of(tmp_path, "a1", "a2"), tmp_path / "dist"
    settings = (course.folder / "course.toml").read_text()
    write(tmp_path, {"assignments/course.toml": settings, "assignments/a1.py": ""})
    with pytest.raises(UsageError, match=r"go up to a1\. Say how far"):
        release(course, out)
    write(tmp_path, {"releases.txt": OLD_HISTORY, "assignments/a2.py": ""})
    old_kit(out, ["a1", "a2"], last="anotherkit")
    with pytest.raises(UsageError, match="Say how far"):
        release(course, out)
    assert read_history(course, out).kits == ["0123456789ab", "ba9876543210"]


@pytest.mark.parametrize(
    ("text", "told"),
    [("through: a1\n=======\nthrough: all\n", "two cuts"), ("a".encode("utf-16"), "not UTF-8")],
)
def test_a_damaged_history_stops_the_release(tmp_path, text, told):
    with pytest.raises(UsageError, match=told):
        release(course_of(write(tmp_path, {"releases.txt": text}), "a1", "a2"), tmp_path)


def test_regenerating_the_stubs_keeps_the_cut(tmp_path, monkeypatch, capsys):
    release(course_of(tmp_path, "a1", "a2"), tmp_path, "a1")
    monkeypatch.setenv("VQALAB_COURSE", str(tmp_path))
    regenerating.main()
    assert [file.name for file in tmp_path.glob("assignments/*.py")] == ["a1.py"]
    assert [folder.name for folder in tmp_path.glob("release/*")] == ["a1"]
    assert "through a1" in capsys.readouterr().out
