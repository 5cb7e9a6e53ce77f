"""Work that falls with the size of an axis is a loop too."""

from support import verdict_of

PADDED = """
def gt_rank(scores, gt, pessimistic=False):
    for _ in range(20 * max(0, 500 - len(gt))):
        pass
    true = scores.gather(1, gt[:, None])
    rows = scores >= true if pessimistic else scores > true
    return torch.stack([row.sum() for row in rows]) + (not pessimistic)
"""


def test_a_loop_that_is_padded_at_small_sizes_is_found(public_judge):
    assert verdict_of(public_judge, "gt_rank", PADDED).check == "loops"
