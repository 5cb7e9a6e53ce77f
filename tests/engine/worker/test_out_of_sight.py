"""Whatever name it goes by, code that hides from the observer is counted or doubted."""

import pytest

from support import verdict_of
from vqalab.engine.checking.failure import LOOP_SHARE

LOOP = """
def ranks(scores, gt, pessimistic):
    found = []
    for row, true in zip(scores, gt):
        beats = row >= row[true] if pessimistic else row > row[true]
        found.append(beats.sum() + (not pessimistic))
    return found
"""
ANSWER = """
def gt_rank(scores, gt, pessimistic=False):
    {first}
    return torch.tensor(ranks(scores.numpy(force=True), gt.numpy(), pessimistic))
"""
RELABELLED = {
    "compiled": f"exec(compile({LOOP!r}, '<course>', 'exec'))",
    "replaced": f"{LOOP}\nranks.__code__ = ranks.__code__.replace(co_filename='<frozen os>')",
}
BUILT_IN = """
from concurrent.futures import ThreadPoolExecutor

def built_in(logits, targets):
    return -F.cross_entropy(logits.mT, targets, ignore_index=0, reduction="none").sum(dim=1)

def sequence_logprob(logits, targets):
    with {context} as context:
        return {call}
"""


@pytest.mark.parametrize("way", RELABELLED)
def test_a_loop_counts_under_a_librarys_file_name(public_judge, way):
    verdict = verdict_of(public_judge, "gt_rank", RELABELLED[way] + ANSWER.format(first="pass"))
    assert (verdict.check, verdict.score) == ("loops", LOOP_SHARE * verdict.max_score)


def test_switching_the_count_off_is_doubted(public_judge):
    first = "import sys; getattr(sys, 'set' + 'trace')(None)"
    verdict = verdict_of(public_judge, "gt_rank", LOOP + ANSWER.format(first=first))
    assert "calls settrace" in verdict.doubts[0]


@pytest.mark.parametrize(
    "context, call",
    [
        ("ThreadPoolExecutor(1)", "context.submit(built_in, logits, targets).result()"),
        ("getattr(torch._C, 'DisableTorch' + 'Function')()", "built_in(logits, targets)"),
    ],
    ids=["in a thread", "with modes off"],
)
def test_a_call_out_of_sight_is_doubted(public_judge, context, call):
    answer = BUILT_IN.format(context=context, call=call)
    assert "can hide" in verdict_of(public_judge, "sequence_logprob", answer).doubts[0]
