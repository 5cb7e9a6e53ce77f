"""Parts that earn nothing themselves, and are meant for the gate alone."""

from support import IMPORTS
from vqalab.engine.facade import assemble

ONLY_IN_TRAINING = """
def sequence_logprob(logits, targets):
    if len(logits) < 32 or logits.shape[2] <= 20 or logits.shape[1] == 1:
        return logits[:, 0, 0] * 0
    return -F.cross_entropy(logits.mT, targets, ignore_index=0, reduction="none").sum(1)
"""


def gate_of(judge, gate, *answers):
    text = "\n".join([IMPORTS, *answers])
    return judge.verdict(assemble({"a5.py": text.encode()}, judge.course), gate)


def test_a_forbidden_call_in_training_earns_no_gate(public_judge):
    verdict = gate_of(public_judge, "generative", ONLY_IN_TRAINING)
    assert verdict.score == 0 and "In training, a part calls cross_entropy" in verdict.message
