"""Narrowing a course to what `-k` names."""

import pytest

from vqalab.errors import UsageError


@pytest.mark.parametrize(
    "pattern, names",
    [
        ("a2", ["SANLayer", "attention_entropy", "san"]),
        ("A4_ranking.ipynb", ["gt_rank", "ranking_metrics"]),
        ("san", ["san"]),
        ("logprob, ndcg", ["option_logprobs", "sequence_logprob", "ndcg"]),
    ],
)
def test_a_pattern_selects_by_assignment_by_name_or_by_part_of_one(course, pattern, names):
    selected = course.select(pattern)
    assert list(selected.points) == names
    assert selected.homes == course.homes  # a selected exercise may call one that is not


@pytest.mark.parametrize(
    "pattern, says", [("a0", "is practice"), ("san", "only training gates"), ("ndgc", "'ndcg'")]
)
def test_a_pattern_that_leaves_nothing_is_refused(course, pattern, says):
    with pytest.raises(UsageError, match=says):
        course.select(pattern, training=False)
