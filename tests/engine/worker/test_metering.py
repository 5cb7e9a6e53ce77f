"""What a project's work is counted as."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.flop_counter import FlopCounterMode

from vqalab.authoring import WorkMeter
from vqalab.engine.worker.randomness import seeded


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


def padded_encoder():
    """In eval mode, torch runs it on nested tensors."""
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    is_padding = torch.tensor([[False, False, True], [False, True, True]])
    with torch.no_grad():
        return nn.TransformerEncoder(layer, 2).eval()(torch.randn(2, 3, 8), None, is_padding)


def packed_lstm():
    words = nn.utils.rnn.pack_padded_sequence(torch.randn(3, 2, 4), [3, 1])
    lstm = nn.LSTM(4, 5, num_layers=2, bidirectional=True)
    lstm(words)[0].data.sum().backward()
    return lstm.weight_ih_l0.grad


def averaged_copy():
    model = nn.Sequential(nn.LazyConv2d(2, 3), nn.BatchNorm2d(2), nn.Dropout())
    for (batch,) in DataLoader(TensorDataset(torch.randn(4, 1, 5, 5)), 2, shuffle=True):
        model(batch).sum().backward()
        torch.optim.AdamW(model.parameters(), foreach=True).step()
    return torch.optim.swa_utils.AveragedModel(model)(batch)


def sparse_step():
    embedding = nn.Embedding(9, 2, sparse=True)
    embedding(torch.tensor([1, 4])).sum().backward()
    torch.optim.SparseAdam(embedding.parameters()).step()
    return embedding.weight


def recomputed_in_half_precision():
    layer = nn.Linear(3, 3)
    with torch.autocast("cpu"):
        checkpoint(layer, torch.randn(2, 3), use_reentrant=False).sum().backward()
    return layer.weight.grad


def mapped_gradients():
    return torch.func.vmap(torch.func.grad(lambda x: (x @ x.T).sum()))(torch.randn(2, 3, 4))


@torch.inference_mode()
def inferred():
    x = F.interpolate(torch.randn(2, 3, 4, 4), scale_factor=2).permute(0, 2, 3, 1).reshape(2, -1, 3)
    return torch.tensor(nn.GRU(3, 2)(x.contiguous().double().float())[0].softmax(1).tolist())


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize(
    "run",
    [
        padded_encoder,
        packed_lstm,
        averaged_copy,
        sparse_step,
        recomputed_in_half_precision,
        mapped_gradients,
        inferred,
    ],
)
def test_counting_changes_no_result(run):
    with seeded(0):
        expected = run()
    with seeded(0), WorkMeter() as meter:
        counted = run()
    assert meter.work.calls > 0
    torch.testing.assert_close(counted, expected)
