"""Parts to put through the gates: the solutions, the same in another style, and broken ones."""

import math

import torch
from torch import nn
from torch.nn import functional as F

from support import SOLUTIONS
from vqalab.engine.facade import load_course
from vqalab.engine.judging.saved_parts import load_parts

OFFICIAL = load_parts(SOLUTIONS, load_course(SOLUTIONS).exercises)


def softmax(scores):
    weights = (scores - scores.amax(dim=1, keepdim=True).detach()).exp()
    return weights / weights.sum(dim=1, keepdim=True)


def bag_of_words(tokens, embedding):
    counts = F.one_hot(tokens, len(embedding)).sum(dim=1).to(embedding)
    return counts[:, 1:] @ embedding[1:]


class ConcatFusion(OFFICIAL["ConcatFusion"]):
    def forward(self, v, q):
        on_q, on_v = self.classifier.weight.split([q.shape[1], self.img_fc.out_features], dim=1)
        return q @ on_q.T + self.img_fc(v).tanh() @ on_v.T + self.classifier.bias


class ProductFusion(OFFICIAL["ProductFusion"]):
    def forward(self, v, q):
        v = v / ((v * v).sum(dim=1, keepdim=True).sqrt() + 1e-8)
        return self.classifier(self.q_fc(q).tanh() * self.img_fc(v).tanh())


class SANLayer(nn.Module):
    def __init__(self, d, k):
        super().__init__()
        self.W_P, self.W_Q, self.W_I = nn.Linear(k, 1), nn.Linear(d, k), nn.Linear(d, k, bias=False)

    def forward(self, v, u):
        h = (v @ self.W_I.weight.T + self.W_Q(u)[:, None].expand(-1, v.shape[1], -1)).tanh()
        p = softmax(h @ self.W_P.weight[0] + self.W_P.bias)
        return u + torch.bmm(p[:, None], v)[:, 0], p


def phrase_conv(x, weight, bias):
    n, t, d = x.shape
    padded = torch.cat([x, x.new_zeros(n, weight.shape[2], d)], dim=1)
    return bias + sum(padded[:, j : j + t] @ weight[:, :, j].T for j in range(weight.shape[2]))


def phrase_features(x, weights, biases, mask):
    one, two, three = (phrase_conv(x, w, b) for w, b in zip(weights, biases, strict=True))
    return torch.where(mask[..., None], one.maximum(two).maximum(three).tanh(), 0)


def affinity(Q, V, W_b):
    return torch.bmm(Q, W_b @ V.mT).tanh()


class CoAttention(OFFICIAL["CoAttention"]):
    def forward(self, Q, V, mask):
        C, v, q = affinity(Q, V, self.W_b) * mask[..., None], self.W_v(V), self.W_q(Q)
        a_v = softmax(self.w_hv((v + torch.einsum("ntr,ntk->nrk", C, q)).tanh())[..., 0])
        scores = self.w_hq((q + torch.einsum("ntr,nrk->ntk", C, v)).tanh())[..., 0]
        a_q = softmax(scores.masked_fill(~mask, -1e9))
        return (a_q[:, None] @ Q)[:, 0], (a_v[:, None] @ V)[:, 0], a_q, a_v


def concat_history(history, visible):
    tokens = history.masked_fill(~visible[..., None], 0).view(len(history), -1)
    place = ((tokens != 0).cumsum(dim=1) - 1).clamp(min=0)
    return torch.zeros_like(tokens).scatter_add(1, place, tokens)


def memory_attention(memory, query, visible):
    scores = torch.where(visible, (memory * query[:, None]).sum(dim=2), -1e9)
    alpha = torch.where(visible, softmax(scores), 0)
    return (alpha[..., None] * memory).sum(dim=1), alpha


def option_logprobs(encoding, options):
    scores = torch.bmm(options, encoding.view(len(encoding), -1, 1))[..., 0]
    return scores - scores.logsumexp(dim=1, keepdim=True)


def sequence_logprob(logits, targets):
    chosen = (logits * F.one_hot(targets, logits.shape[2])).sum(dim=2)
    return (chosen - logits.logsumexp(dim=2)).masked_fill(targets == 0, 0).sum(dim=1)


def relocate(attention, kernel):
    k = kernel.shape[1]
    windows = F.unfold(attention[:, None], k, padding=k // 2)
    return (kernel.flatten(1)[:, None] @ windows).view(attention.shape)


STYLES = {
    "solutions": OFFICIAL,
    "second style": {name: globals().get(name, part) for name, part in OFFICIAL.items()},
}


def altered(name, change):
    """The official part, with each call passed through `change(part, *arguments)`."""
    part = OFFICIAL[name]
    if not isinstance(part, type):
        return {name: lambda *arguments: change(part, *arguments)}

    class Altered(part):
        def forward(self, *arguments):
            return change(super().forward, *arguments)

    return {name: Altered}


def blind(part, v, q):
    return part(0 * v, q)


def constant(part, *arguments):
    return 0 * part(*arguments)


def not_a_number(part, *arguments):
    return math.nan * part(*arguments)


def averaged(regions):
    """Regions that are all their mean: any attention over them is as good as uniform."""
    return regions.mean(dim=1, keepdim=True).expand_as(regions)


def one_round_more(visible):
    return F.pad(visible, (1, -1), value=True)


class SoftmaxOverBatch(OFFICIAL["SANLayer"]):
    def forward(self, v, u):
        p = self.W_P((self.W_I(v) + self.W_Q(u)[:, None]).tanh())[..., 0].softmax(dim=0)
        return u + (p[..., None] * v).sum(dim=1), p


SCORERS = {
    "ibowimg": "ConcatFusion",
    "lstm_product": "ProductFusion",
    "late_fusion": "option_logprobs",
    "memory_network": "option_logprobs",
    "generative": "sequence_logprob",
}
# (gate, fault) -> the parts that replace official ones
BROKEN = {
    ("ibowimg", "zeroed image"): altered("ConcatFusion", blind),
    ("lstm_product", "zeroed image"): altered("ProductFusion", blind),
    ("san", "zeroed image"): altered("SANLayer", blind),
    ("hiecoatt", "zeroed image"): altered("CoAttention", lambda f, Q, V, m: f(Q, 0 * V, m)),
    ("san", "uniform attention"): altered("SANLayer", lambda f, v, u: f(averaged(v), u)),
    ("hiecoatt", "uniform attention"): altered(
        "CoAttention", lambda f, Q, V, mask: (f(Q, V, mask)[0], V.mean(dim=1), None, None)
    ),
    ("san", "softmax over the batch"): {"SANLayer": SoftmaxOverBatch},
    **{(gate, "constant scores"): altered(part, constant) for gate, part in SCORERS.items()},
    **{(gate, "NaN scores"): altered(part, not_a_number) for gate, part in SCORERS.items()},
    ("late_fusion", "sees the current round"): altered(
        "concat_history", lambda f, history, visible: f(history, one_round_more(visible))
    ),
    ("memory_network", "sees the current round"): altered(
        "memory_attention", lambda f, memory, q, visible: f(memory, q, one_round_more(visible))
    ),
    ("late_fusion", "no history"): altered("concat_history", constant),
    ("memory_network", "no history"): altered(
        "memory_attention", lambda f, memory, query, visible: f(0 * memory, query, visible)
    ),
    ("relations", "returns its input"): {"relocate": lambda attention, kernel: attention},
}
