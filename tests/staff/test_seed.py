"""A course's seed is drawn once, and never again behind the staff's back."""

import json

import pytest

from staff_support import RIGHT, small_a4, staff, write

pytestmark = pytest.mark.usefixtures("quick_judge")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.delenv("VQALAB_SEED", raising=False)
    monkeypatch.chdir(tmp_path)
    small_a4(tmp_path / "solutions")
    return write(tmp_path, {"class/s1/a4.py": RIGHT, "examples/class/s1/a4.py": RIGHT})


def seed_of(out):
    return json.loads((out / "run.json").read_text())["seed"]


def test_a_new_course_draws_one_and_a_folder_keeps_it(root):
    staff("grade", "class", "--out", "out")
    drawn = int((root / "solutions/.seed").read_text())
    (root / "solutions/.seed").unlink()
    staff("grade", "class", "--out", "out")
    assert seed_of(root / "out") == drawn and not (root / "solutions/.seed").exists()


@pytest.mark.parametrize("sign", ["releases.txt", "release/a4_ranking/a4_ranking.ipynb"])
def test_a_released_course_stops_without_its_seed(root, sign):
    write(root, {sign: "0123456789ab\n"})
    assert str(root / "solutions/.seed") in staff("grade", "class", "--out", "out", status=2)
    assert not (root / "out").exists()
    assert "A new seed" in staff("seed")
    assert "keeps the seed" in staff("seed")
    staff("grade", "class", "--out", "out")
    assert seed_of(root / "out") == int((root / "solutions/.seed").read_text())


def test_a_second_release_stops_without_the_seed(root):
    write(root, {"releases.txt": "0123456789ab\n"})
    assert "The secret seed is missing" in staff("release", "--through", "all", status=2)


def test_the_example_class_needs_no_seed_and_lends_none(root):
    write(root, {"releases.txt": "0123456789ab\n"})
    staff("grade", "examples/class", "--out", "out")
    assert "The secret seed is missing" in staff("grade", "class", "--out", "out", status=2)


def test_a_course_outside_a_folder_solutions_is_known_as_released_too(root):
    flat = small_a4(root / "flat").parent
    write(flat, {"releases.txt": "0123456789ab\n"})
    for command in (["grade", "class", "--out", "out"], ["release", "--through", "all"]):
        assert "The secret seed is missing" in staff(*command, "--course", flat, status=2)
    assert not (flat / ".seed").exists()
