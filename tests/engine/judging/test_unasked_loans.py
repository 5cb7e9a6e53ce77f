"""A placeholder does not buy the use of its exercise's reference."""

from support import edited, verdict_of

CALLER = """
def option_logprobs(encoding, options):
    shown = torch.ones_like(options[..., 0], dtype=torch.bool)
    return memory_attention(options, encoding, shown)[1].log()
"""


def test_a_mark_that_is_owed_to_a_placeholders_reference_is_doubted(public_judge):
    placeholder = "def memory_attention(memory, query, visible):\n    return query, visible\n"
    verdict = verdict_of(public_judge, "option_logprobs", placeholder + CALLER)
    assert verdict.score and "reference for memory_attention" in verdict.doubts[0]


def test_a_real_attempt_costs_once_and_nobody_waits(public_judge):
    attempt = edited("memory_attention", "softmax(dim=1)", "softmax(dim=0)")
    verdict = verdict_of(public_judge, "option_logprobs", attempt + CALLER)
    assert verdict.score and not verdict.doubts
