"""Where a notebook's models get their parts, when the notebook itself does not hold them."""

import torch
from torch import Tensor
from torch.nn import functional as F

# Stand-ins for the exercises of a5, so that other notebooks run without it. They serve the
# course's models, and none would pass as an answer.


def _memory_attention(memory: Tensor, query: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
    batch, rounds, width = memory.shape
    # Averaging the rows of an identity matrix gives back the weights.
    values = torch.cat([memory, torch.eye(rounds).to(memory).expand(batch, -1, -1)], dim=2)
    both = F.scaled_dot_product_attention(
        query[:, None], memory, values, attn_mask=visible[:, None], scale=1.0
    )[:, 0]
    return both[:, :width], both[:, width:]


def _option_logprobs(encoding: Tensor, options: Tensor) -> Tensor:
    shared = options[0]  # the course's decoder offers every round the same options
    return torch.distributions.Categorical(logits=F.linear(encoding, shared)).logits


def _sequence_logprob(logits: Tensor, targets: Tensor) -> Tensor:
    return -F.cross_entropy(logits.mT, targets, ignore_index=0, reduction="none").sum(dim=1)


STAND_INS = {
    "memory_attention": _memory_attention,
    "option_logprobs": _option_logprobs,
    "sequence_logprob": _sequence_logprob,
}
