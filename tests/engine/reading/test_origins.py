"""Where an exercise or a gate gets its checks. `course.toml` says so, and no lesson's comment."""

import re

import pytest

from staff_support import write
from support import SOLUTIONS
from vqalab.engine.facade import catalogue_of, installed_catalogue, load_course, own_checks
from vqalab.errors import UsageError

DECLARED = 'catalogue = "vqalab.visual_qa"\n'
RANKING = (SOLUTIONS / "a4_ranking.py").read_text(encoding="utf-8")
OWN_NDCG = """
def ndcg(gain: float) -> float:
    ### BEGIN SOLUTION
    return gain / 2
    ### END SOLUTION
"""
GATE = """
from vqalab.authoring import Gate
def train(parts, inputs): ...
NAME = "{name}"
Gate({spelt}, ["ndcg"], train, train, train, at_least={{"accuracy": 1}})
"""


def course_with(folder, top, lesson, listing, assignment="week", checks=None):
    settings = f"{top}[assignments.{assignment}]\n{listing}\n"
    write(folder, {"solutions/course.toml": settings, f"solutions/{assignment}.py": lesson})
    write(folder, {"checks.py": checks} if checks else {})
    return load_course(folder)


def known_mistakes(course):
    return sum(len(catalogue_of(course).exercises[name].mistakes) for name in course.exercises)


@pytest.mark.parametrize("top", [DECLARED, ""], ids=["declared", "undeclared"])
@pytest.mark.parametrize("spelt", ["vqalab . lesson", "elsewhere"])
def test_no_comment_in_a_lesson_drops_the_known_mistakes(tmp_path, course, top, spelt):
    lessons = {file.name: file.read_text(encoding="utf-8") for file in SOLUTIONS.glob("*.py")}
    settings = (SOLUTIONS / "course.toml").read_text(encoding="utf-8")
    write(tmp_path, {name: text.replace("vqalab.lesson", spelt) for name, text in lessons.items()})
    write(tmp_path, {"course.toml": re.sub(r"(?m)^catalogue = .*\n", top, settings)})
    edited = load_course(tmp_path)
    assert own_checks(edited) is None
    assert known_mistakes(edited) == known_mistakes(course) > 400


@pytest.mark.parametrize(
    "top, spelt",
    [(DECLARED, "elsewhere"), ("", "vqalab.lesson"), ("", "vqalab . lesson")],
    ids=["declared", "undeclared", "undeclared, with spaces"],
)
def test_a_renamed_lesson_keeps_the_catalogues_checks(tmp_path, top, spelt):
    lesson = RANKING.replace("vqalab.lesson", spelt)
    course = course_with(tmp_path, top, lesson, "exercises = { gt_rank = 1 }")
    assert catalogue_of(course).exercises["gt_rank"] is installed_catalogue().exercises["gt_rank"]


@pytest.mark.parametrize(
    "top",
    [DECLARED + 'own = ["ndcg"]\n', 'catalogue = ""\n', ""],
    ids=["own", "none", "undeclared"],
)
def test_an_author_may_use_one_of_the_catalogues_names(tmp_path, top):
    course = course_with(tmp_path, top, OWN_NDCG, "exercises = { ndcg = 1 }")
    assert own_checks(course).homes == {"ndcg": "week"}
    assert list(catalogue_of(course).exercises["ndcg"].outputs) == ["result"]


@pytest.mark.parametrize(
    "top, lesson, says",
    [
        ('own = "ndcg"\n', OWN_NDCG, "own must be a list"),
        ('own = ["ndgc"]\n', OWN_NDCG, "own has the unknown name 'ndgc'; did you mean 'ndcg'"),
        ('own = ["ndcg"]\n', "", "A new one is a def or class in week.py"),
        ('catalogue = "nowhere"\n', OWN_NDCG, "a module with a CATALOGUE, not 'nowhere'"),
    ],
)
def test_a_declaration_that_cannot_hold_is_refused(tmp_path, top, lesson, says):
    with pytest.raises(UsageError, match=says):
        course_with(tmp_path, top, lesson, "exercises = { ndcg = 1 }")


def course_with_gate(folder, top, declared, listed, spelt="NAME"):
    listing = "exercises = { ndcg = 1 }\n" + (f"gates = {{ {listed} = 1 }}" if listed else "")
    checks = GATE.format(name=declared, spelt=spelt)
    return course_with(folder, top, OWN_NDCG, listing, checks=checks)


@pytest.mark.parametrize("listed", ["halving", ""], ids=["listed", "practice"])
def test_a_gate_is_found_however_checks_py_spells_its_name(tmp_path, listed):
    course = course_with_gate(tmp_path, 'catalogue = ""\n', "halving", listed)
    assert catalogue_of(course).parts["halving"] == ("ndcg",)


def test_a_listed_gate_that_nothing_declares_is_named(tmp_path):
    course = course_with_gate(tmp_path, 'catalogue = ""\n', "halving", "halvnig")
    with pytest.raises(UsageError, match="unknown name 'halvnig'; did you mean 'halving'"):
        dict(catalogue_of(course).parts)


@pytest.mark.parametrize("top", ['own = ["ndcg", "san"]\n', ""], ids=["declared", "undeclared"])
def test_an_authors_gate_may_replace_the_catalogues(tmp_path, top):
    course = course_with_gate(tmp_path, top, "san", "san", spelt='"san"')
    assert catalogue_of(course).parts["san"] == ("ndcg",)


def test_it_does_not_do_so_unless_own_says_so(tmp_path):
    course = course_with_gate(tmp_path, 'own = ["ndcg"]\n', "san", "")
    with pytest.raises(UsageError, match=r"checks.py:5: the catalogue has a gate san too"):
        dict(catalogue_of(course).parts)
