"""Right answers in many styles, and wrong ones, through every front end.

The two "blind" files in tests/answers were written by a model that had only the stubs.
"""

from collections import Counter

import pytest

from support import answer_file, listed_answers, solution_of, verdict_of
from vqalab.engine.facade import LiveJudge, assemble, public_suite
from vqalab.visual_qa.exercises import EXERCISES

pytestmark = pytest.mark.slow

RIGHT = listed_answers("blind_right.py.txt") + listed_answers("styles_right.py.txt")
RIGHT += [(name, "the solution", solution_of(name)) for name in EXERCISES]
WRONG = listed_answers("blind_wrong.py.txt")
UNNAMED = {"lets one_hot guess the size of the vocabulary"}


def labelled(answers):
    return [pytest.param(*answer, id=f"{answer[0]}: {answer[1]}") for answer in answers]


@pytest.fixture(scope="module")
def every_front_end(public_judge, course):
    """The terminal's verdict, once pytest and a notebook are seen to give the same."""
    live = LiveJudge(course, public_judge.suite)

    def verdict(name, code):
        text, namespace = answer_file(name, code), {"__name__": "__main__"}
        in_terminal = verdict_of(public_judge, name, code)
        assert live.verdict(assemble({"answer.py": text.encode()}, course), name) == in_terminal
        # The file that the loader read is still in linecache, as a cell's text is in a kernel.
        exec(compile(f"from __future__ import annotations; {text}", "answer.py", "exec"), namespace)
        in_notebook = live.verdict(namespace, name)
        for field in ("status", "score", "mistake", "check", "headline", "snippet"):
            assert getattr(in_notebook, field) == getattr(in_terminal, field)
        return in_terminal

    return verdict


def test_every_exercise_has_three_right_answers():
    counts = Counter(name for name, *_ in RIGHT)
    assert min(counts[name] for name in EXERCISES) >= 3


@pytest.mark.parametrize("name, label, code", labelled(RIGHT))
def test_a_right_answer_passes(every_front_end, hidden_judge, name, label, code):
    for verdict in (every_front_end(name, code), verdict_of(hidden_judge, name, code)):
        assert (verdict.status, verdict.score) == ("passed", verdict.max_score), verdict.message


def test_another_seed_misses_no_edge_case_that_the_usual_one_shows(course):
    name, _, code = next(each for each in WRONG if each[1] == "finds ties with isclose")
    assert verdict_of(LiveJudge(course, public_suite(100)), name, code).status == "failed"


@pytest.mark.parametrize("name, label, code", labelled(WRONG))
def test_a_wrong_answer_fails_by_name(every_front_end, name, label, code):
    verdict = every_front_end(name, code)
    assert verdict.status == "failed"
    assert (verdict.mistake is None) == (label in UNNAMED), verdict.message
    assert label not in UNNAMED or verdict.score == 0  # it is wrong on ordinary inputs
