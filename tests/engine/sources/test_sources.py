"""What checking and diagnosis may ask of every source, and that each kind keeps to it."""

import zipfile
from dataclasses import replace

import pytest

from small_course import FILES, LESSON
from staff_support import write
from support import REPO
from vqalab.engine.diagnosis.probes import behaves_like
from vqalab.engine.facade import (
    Case,
    LiveJudge,
    assemble,
    catalogue_of,
    load_course,
    public_suite,
)
from vqalab_staff.hidden.recordings import recording


@pytest.fixture(scope="module")
def courses(tmp_path_factory):
    """The staff's folder, its recording, and the recording that the second release made."""
    authored, recorded, stored = (tmp_path_factory.mktemp("course") for _ in range(3))
    write(authored, FILES)
    write(recorded, recording(load_course(authored)))
    write(recorded, {"course.toml": FILES["solutions/course.toml"]})
    with zipfile.ZipFile(REPO / "tests/second_release_recording.zip") as archive:
        archive.extractall(stored)
    folders = {"solution": authored, "recording": recorded, "stored recording": stored}
    return {kind: load_course(folder) for kind, folder in folders.items()}


@pytest.fixture(params=["loop reference", "solution", "recording", "stored recording"])
def exercise(request, course, courses):
    if request.param == "loop reference":
        return catalogue_of(course).exercises["affinity"]
    return catalogue_of(courses[request.param]).exercises["centre"]


@pytest.fixture
def typical(exercise):
    return Case(exercise, *exercise.source.plan(0, is_secret=False)[0])


def test_each_planned_case_has_an_expected_result_of_the_stated_form(exercise):
    cases = [Case(exercise, *each) for each in exercise.source.plan(0, is_secret=False)]
    assert any(case.counted for case in cases) and any(case.is_edge for case in cases)
    for case in cases:
        shapes = [case.recipe.shape(output.axes) for output in case.inputs.outputs]
        assert [result.shape for result in case.expected.results] == shapes


def test_a_typical_case_has_gradients_and_independent_rows(exercise, typical):
    assert not typical.is_edge
    assert list(typical.gradients) == list(typical.inputs.floats)
    assert exercise.source.has_independent_rows


def test_probes_tell_each_mistake_from_a_right_answer(exercise, typical):
    probes = [Case(exercise, recipe) for recipe in exercise.source.probes(typical.recipe)]
    assert len(probes) >= 3 and exercise.mistakes
    for mistake in exercise.mistakes:
        assert not all(behaves_like(mistake, case, case.solved.results) for case in probes)


def test_the_result_depends_on_each_input(typical):
    for name, array in typical.inputs.arrays.items():
        other = typical.solved.other_values(name)
        assert other.shape == array.shape and typical.solved.depends_on(name, other)


def test_shrinking_gives_a_small_case_in_round_numbers(exercise, typical):
    def with_two_rows(recipe):
        return recipe if recipe.sizes[exercise.batch] >= 2 else None

    smallest = exercise.source.shrink(typical.recipe, with_two_rows)
    assert smallest.readable and Case(exercise, smallest).is_usable
    assert smallest.sizes == dict.fromkeys(exercise.axes, 1) | {exercise.batch: 2}
    assert exercise.source.shrink(typical.recipe, lambda _: None) is None


def test_a_recipe_that_was_not_recorded_makes_no_case(courses):
    exercise = catalogue_of(courses["recording"]).exercises["centre"]
    recipe, _ = exercise.source.plan(0, is_secret=False)[0]
    assert not Case(exercise, replace(recipe, sizes={"N": 77, "d": 2})).is_usable


@pytest.mark.parametrize(
    "name, old, new, mistake",
    [
        ("centre", "", "", None),
        ("centre", "dim=1", "dim=0", "by-column"),
        ("centre", ", keepdim=True", "", "axes-confused"),
        ("centre", "return x -", "[row.sum() for row in x]; return x -", "python-loop"),
        ("Scale", "", "", None),
        ("Scale", "x * self.weight", "x * 1", "unused-layer"),
        ("Scale", "torch.ones(d)", "torch.zeros(d)", "initial-values"),
        ("Tally", "", "", None),
        ("Tally", "return self.total", "return -self.total", "wrong-sign"),
    ],
)
def test_a_solution_and_its_recordings_say_the_same(courses, name, old, new, mistake):
    files = {"one.py": LESSON.replace(old, new).encode()}
    live, recorded, stored = (
        LiveJudge(course, public_suite()).verdict(assemble(files, course), name)
        for course in courses.values()
    )
    assert (live.status, live.mistake) == ("failed" if old else "passed", mistake), live.message
    assert recorded == live
    assert (stored.score, stored.mistake) == (live.score, mistake)  # another NumPy may draw others
