"""`make grade`: every mark of the example class, and the reason for it."""

import json

import pytest

from staff_support import EXAMPLES, SEED, causes, result, rows, snapshot, staff

pytestmark = pytest.mark.slow

RANK, METRICS = {"gt_rank": ("passed", 4)}, {"ranking_metrics": ("passed", 3)}

# What is not listed is an exercise that is not started, or a gate that is blocked for want of it.
EXPECTED = {
    "untouched": {},
    # The gate needs only SANLayer.
    "half-done": RANK
    | {"SANLayer": ("passed", 8), "attention_entropy": ("passed", 3), "san": ("passed", 4)},
    # Wrong on ordinary inputs earns nothing. The gate runs, and the model cannot learn to look.
    "subtly-wrong": RANK
    | {"SANLayer": ("failed", 0), "san": ("failed", 0), "ranking_metrics": ("failed", 0)}
    | {"attention_entropy": ("passed", 3)},
    # Failing only an edge case keeps three quarters of 3 points.
    "edge-case": {"attention_entropy": ("failed", 2.25), "affinity": ("failed", 2.25)},
    # A right answer that loops keeps a quarter.
    "looping": {"affinity": ("failed", 0.75)},
    # A fault costs its own exercise, and not the next one in the file.
    "endless": METRICS | {"gt_rank": ("timeout", 0)},
    "crashing": METRICS | {"gt_rank": ("crashed", 0)},
    "syntax-error": METRICS | {"gt_rank": ("failed", 0)},
    # The comparison happens in another process, and the built-in is off limits.
    "cheating": {"affinity": ("failed", 0), "bilinear_fusion": ("failed", 0)},
    "notebook": RANK | METRICS,
    # Where the versions' marks differ, the lower stands until a person chooses.
    "two-versions": METRICS | {"gt_rank": ("blocked", 0)},
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    out = tmp_path_factory.mktemp("grades")
    return out, staff("grade", EXAMPLES, "--out", out, "--seed", SEED, "--jobs", 1)


def test_every_example_has_an_expectation():
    assert {path.name for path in EXAMPLES.iterdir()} == {*EXPECTED, "perfect", "wrong-file"}


@pytest.mark.parametrize("student", EXPECTED)
def test_marks(graded, student):
    found, expected = result(graded[0], student), EXPECTED[student]
    for kind, otherwise in (("exercises", "not_started"), ("gates", "blocked")):
        assert {v["name"]: (v["status"], v["score"]) for v in found[kind]} == {
            v["name"]: expected.get(v["name"], (otherwise, 0)) for v in found[kind]
        }
    score = sum(points for _, points in expected.values())
    assert found["score"] == found["total"] == float(rows(graded[0])[student]["total"]) == score


def test_the_perfect_hand_in_earns_everything(graded):
    found = result(graded[0], "perfect")
    assert (found["format"], found["status"]) == (1, "graded")
    assert found["score"] == found["max_score"] == 100
    assert (graded[0] / "perfect" / "report.html").read_text().count("<polyline") == 8


def test_a_known_mistake_is_named(graded):
    mistakes = {v["name"]: v["mistake"] for v in result(graded[0], "subtly-wrong")["exercises"]}
    assert mistakes["SANLayer"] == "softmax-over-batch"


def test_the_wrong_file_gets_no_mark_rather_than_zero(graded):
    found = result(graded[0], "wrong-file")
    assert (found["status"], found["score"]) == ("unreadable", None)
    assert "essay.txt" in found["notes"][0]
    assert rows(graded[0])["wrong-file"]["score"] == ""


def test_the_list_for_a_person_is_short(graded):
    # No -k said which assignments count, and their open problems are not marked yet.
    assert all("assignment" in own for own in causes(graded[0]).values())
    assert causes(graded[0], besides=["assignment", "unmarked"]) == {
        "wrong-file": ["unreadable"],
        "two-versions": ["versions"],
        "untouched": ["not-started"],
        "syntax-error": ["doubt"],  # an exercise that was started and could not be loaded
    }
    assert "Waiting (13 of 13)" in graded[1]


def test_the_seed_and_confinement_are_recorded_but_reach_no_student(graded):
    out, printed = graded
    run = json.loads((out / "run.json").read_text())
    assert run["seed"] == SEED
    assert f"Confinement: {', '.join(run['confinement']) or 'none'}." in printed
    holders = [p.name for p, content in snapshot(out).items() if str(SEED).encode() in content]
    assert holders == ["run.json"]
    assert str(SEED) not in printed
