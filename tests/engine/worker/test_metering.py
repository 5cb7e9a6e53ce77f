"""What a project's work is counted as."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from vqalab.authoring import WorkMeter


def work_of(run):
    with WorkMeter() as meter:
        run()
    return meter.work


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Linear(5, 7), (2, 3, 5)),
        (nn.Conv2d(4, 6, 3, stride=2), (2, 4, 9, 9)),
        (nn.ConvTranspose2d(4, 6, 3), (2, 4, 5, 5)),
        (nn.GRUCell(5, 7), (3, 5)),
    ],
)
def test_products_count_forward_and_backward_as_in_torchs_own_counter(layer, shape):
    def step():
        layer(torch.ones(shape, requires_grad=True)).sum().backward()

    with FlopCounterMode(display=False) as theirs:
        step()
    assert work_of(step).flops == theirs.get_total_flops() > 0


def test_fused_operators_count_as_their_products_do():
    q, lstm = torch.ones(2, 3, 5, 8), nn.LSTM(4, 6)
    attention = work_of(lambda: F.scaled_dot_product_attention(q, q, q))
    assert attention.flops == work_of(lambda: (q @ q.mT) @ q).flops
    assert work_of(lambda: lstm(torch.ones(3, 2, 4))).flops == 2 * (3 * 2) * 4 * 6 * (4 + 6)


def test_inference_mode_hides_nothing():
    layer, x = nn.Linear(5, 7), torch.ones(3, 5)
    assert work_of(torch.inference_mode()(lambda: layer(x))).flops == 2 * 3 * 5 * 7


def test_a_batch_costs_its_own_numbers_and_a_view_none():
    data, rows = torch.ones(1000, 10), torch.arange(3)
    assert work_of(lambda: data[rows]).numbers == 3 + 3 * 10
    assert work_of(lambda: data.T[2:]).numbers == 0
    assert work_of(lambda: data.sum()).numbers == data.numel() + 1
