"""Stacked attention, and the entropy of an attention map."""

import math
from typing import Any

import numpy as np

from vqalab.engine.model.properties import order_is_irrelevant, padding_changes_nothing, sums_to_one
from vqalab.engine.sources.loops.drawing import LOWEST_SCORE, Drawing
from vqalab.engine.sources.loops.reference import LoopReference, mistake
from vqalab.engine.sources.loops.scalars import (
    Batch,
    Matrix,
    Step,
    Vector,
    add,
    attend,
    each,
    log,
    multiply,
    softmax,
    tanh,
    total,
    weighted_sum,
)
from vqalab.visual_qa.exercises import slips
from vqalab.visual_qa.exercises.slips import first, same, second


def san_layer(
    self: Any,
    v: Batch,
    u: Matrix,
    *,
    combine: Step = add,
    squash: Step = tanh,
    normalise: Step = attend,
    read: Step = weighted_sum,
    refine: Step = add,
) -> tuple[Matrix, Matrix]:
    scores = []
    for regions, query in zip(v, u, strict=True):
        guide = self.W_Q(query)
        hidden = [each(squash, combine(self.W_I(region), guide)) for region in regions]
        scores.append([self.W_P(h)[0] for h in hidden])
    p = normalise(scores)
    return [refine(read(p[n], v[n]), u[n]) for n in range(len(v))], p


def _san_inputs(draw: Drawing) -> None:
    draw.data("v", "N R d")
    draw.data("u", "N d")
    draw.linear("W_I", "d", "k", bias=False)
    draw.linear("W_Q", "d", "k")
    draw.linear("W_P", "k", "1")
    scorer = draw.arrays["self.W_P.weight"]
    draw.amplify(scorer, np.abs(scorer).sum())
    if draw.regime == "shifted":
        draw.arrays["self.W_P.bias"][:] = LOWEST_SCORE


SAN_LAYER = LoopReference(
    "SANLayer",
    axes={"N": "image", "R": "region", "d": "", "k": ""},
    constructor="d k",
    inputs=_san_inputs,
    outputs={"u′": "N d", "p": "N R"},
    reference=san_layer,
    no_loops="N R",
    regimes=("huge", "shifted", "zeros"),
    properties=(sums_to_one("p", "regions"), order_is_irrelevant("R", "regions")),
    mistakes=(
        mistake(
            "residual-missing",
            "Your u′ is the attended image alone. The next hop must still know the question.",
            refine=first,
        ),
        mistake("query-unchanged", "Your u′ is u: what was attended is lost.", refine=second),
        mistake("wrong-residual", "You multiply the attended image by u.", refine=multiply),
        mistake(
            "wrong-residual",
            "You average the attended image and u, where they are added.",
            refine=lambda read, query: [x / 2 for x in add(read, query)],
        ),
        mistake(
            "wrong-residual",
            "You subtract u from the attended image.",
            refine=lambda read, query: add(read, [-x for x in query]),
        ),
        mistake(
            "wrong-residual",
            "You add u once for each region. It stands outside the sum.",
            after=lambda a, refined, p: (refined + (p.shape[1] - 1) * a["u"], p),
        ),
        mistake(
            "extra-activation",
            "You apply a tanh to u′, which the equation does not have.",
            after=lambda _, refined, p: (np.tanh(refined), p),
        ),
        mistake(
            "scores-returned",
            "Your u′ is right, but in place of p you return its logarithm or the raw scores.",
            fits=lambda _, right, got: (
                np.allclose(got[0], right[0], atol=1e-4)
                and np.allclose(slips.along(softmax, 1, got[1]), right[1], atol=1e-4)
            ),
        ),
        mistake("product-not-sum", "You multiply W_I(v) by W_Q(u) in h.", combine=multiply),
        mistake(
            "tanh-misplaced",
            "You squash W_I(v) and W_Q(u) one by one. One tanh covers their sum.",
            combine=lambda region, guide: add(each(tanh, region), each(tanh, guide)),
            squash=same,
        ),
        mistake(
            "tanh-misplaced",
            "Your tanh covers W_I(v) alone. The query then shifts all scores alike, and is lost.",
            combine=lambda region, guide: add(each(tanh, region), guide),
            squash=same,
        ),
        *(
            mistake(
                "scaled-scores",
                f"You scale the scores by 1/√{axis}, which this layer does not.",
                before=lambda a, position=position: {
                    "self.W_P.weight": a["self.W_P.weight"]
                    / a["self.W_I.weight"].shape[position] ** 0.5
                },
            )
            for position, axis in enumerate("kd")
        ),
        *slips.wrong_reads("regions", "read"),
        *slips.wrong_softmax("regions", "normalise"),
        *slips.wrong_activation("h", "squash"),
        *slips.mixed_up_layers("W_I", "W_Q"),
    ),
)


def _surprise(share: float) -> float:
    return -share * log(share) if share else 0.0


def attention_entropy(p: Matrix, *, prepare: Step = same, term: Step = _surprise) -> Vector:
    return [total(each(term, prepare(row))) for row in p]


def _entropy_inputs(draw: Drawing) -> None:
    weights = np.abs(draw.numbers("N R")) ** (1 if draw.recipe.readable else 2)
    if draw.regime in ("zeros", "tiny"):
        weights *= np.where(draw.real_items("N R", True), 1, 1e-4 * (draw.regime == "tiny"))
    p = draw.put("p", "N R", weights / weights.sum(axis=1, keepdims=True))
    draw.unchecked["p"] = p == 0


ATTENTION_ENTROPY = LoopReference(
    "attention_entropy",
    axes={"N": "image", "R": "region"},
    inputs=_entropy_inputs,
    outputs={"out": "N"},
    reference=attention_entropy,
    no_loops="N R",
    long=140,  # an epsilon's error grows with R, and must not show in the hidden suite alone
    regimes=("zeros", "tiny"),
    forbidden="(special_)?entr",
    # Dividing a row by its sum, as torch.distributions does, changes nothing where rows sum to 1.
    also_valid={"prepare": lambda row: [x / total(row) for x in row]},
    properties=(order_is_irrelevant("R", "regions"), padding_changes_nothing("R")),
    mistakes=(
        *(
            mistake(
                "wrong-log-base",
                f"You use the logarithm to base {base}. Nats need the natural one.",
                after=lambda _, out, base=base: out / math.log(base),
            )
            for base in (2, 10)
        ),
        mistake(
            "softmax-twice",
            "You apply a softmax to p. It is a distribution already.",
            prepare=softmax,
        ),
        mistake(
            "softmax-twice",
            "You take the log-softmax of p. It is a distribution already.",
            after=lambda a, _: [
                -np.dot(row, np.log(softmax(row.tolist()))) for row in a["p"].astype(float)
            ],
        ),
        mistake("weights-missing", "You sum −ln p without weighting by p.", term=lambda x: -log(x)),
        mistake(
            "extra-normalisation",
            "You divide by ln R, the largest entropy possible. Return plain nats.",
            after=lambda a, out: out / np.log(a["p"].shape[1]),
        ),
        mistake("perplexity", "You return exp of the entropy.", after=lambda _, out: np.exp(out)),
        mistake(
            "sum-over-batch",
            "You sum over the images, not over the regions.",
            before=lambda inputs: {"p": inputs["p"].T},
        ),
        mistake(
            "zero-log-zero",
            "An entry that is 0 gives NaN. ln 0 is −inf, and 0 · inf is not 0 in floating point.",
            term=lambda share: -share * log(share),
        ),
        mistake(
            "epsilon-too-large",
            "Your epsilon is large enough to change the result. Keep it within the stated range.",
            fits=lambda a, right, got: np.abs(got[0] - right[0]).max() <= 0.011 * a["p"].shape[1],
        ),
    ),
)
