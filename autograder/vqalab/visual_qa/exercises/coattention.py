"""The affinity of words and regions, and co-attention."""

from typing import Any

import numpy as np

from vqalab.engine.model.properties import (
    order_is_irrelevant,
    padding_changes_nothing,
    sums_to_one,
    zero_where_masked,
)
from vqalab.engine.sources.loops.drawing import LOWEST_SCORE, Drawing
from vqalab.engine.sources.loops.reference import LoopReference, mistake
from vqalab.engine.sources.loops.scalars import (
    Batch,
    Linear,
    Mask,
    Matrix,
    Step,
    Vector,
    add,
    attend,
    columns,
    dot,
    each,
    multiply,
    softmax,
    tanh,
    weighted_sum,
)
from vqalab.visual_qa.exercises import slips
from vqalab.visual_qa.exercises.slips import first, same, second


def affinity(Q: Batch, V: Batch, W_b: Matrix, *, match: Step = dot, squash: Step = tanh) -> Batch:
    C = []
    for words, regions in zip(Q, V, strict=True):
        projected = [weighted_sum(word, W_b) for word in words]
        C.append([[squash(match(word, region)) for region in regions] for word in projected])
    return C


def _affinity_inputs(draw: Drawing) -> None:
    draw.data("Q", "N T d_q")
    draw.data("V", "N R d_v")
    draw.weights("W_b", "d_q d_v", fan_in="d_q d_v")


_TRANSPOSED = "You use W_b transposed. Its rows go with the word, and its columns with the region."
AFFINITY = LoopReference(
    "affinity",
    axes={"N": "example", "T": "word", "R": "region", "d_q": "", "d_v": ""},
    inputs=_affinity_inputs,
    outputs={"C": "N T R"},
    reference=affinity,
    no_loops="N T R",
    regimes=("zeros",),
    properties=(order_is_irrelevant("R", "regions"), order_is_irrelevant("T", "words")),
    mistakes=(
        mistake("weight-transposed", _TRANSPOSED, before=lambda a: {"W_b": a["W_b"].T}),
        mistake(
            "view-for-transpose", slips.VIEW_HINT, before=lambda a: {"V": slips.reshaped(a["V"])}
        ),
        mistake(
            "scaled-scores",
            "You scale the sum by 1/√d_q. It is not scaled.",
            before=lambda inputs: {"W_b": inputs["W_b"] / len(inputs["W_b"]) ** 0.5},
        ),
        mistake(
            "tanh-misplaced",
            "Your tanh comes before the product with V. It covers the whole sum.",
            match=lambda word, region: dot(each(tanh, word), region),
            squash=same,
        ),
        *(
            mistake(
                "wrong-activation",
                "You use a softmax for the affinity, where the equation has a tanh.",
                squash=same,
                after=lambda _, C, axis=axis: slips.along(softmax, axis, C),
            )
            for axis in (1, 2)
        ),
        *slips.wrong_activation("the affinity", "squash"),
        *slips.wrong_similarity("match"),
        *slips.extra_activation(allowed="tanh"),
    ),
)


def _mix(weights: Vector, projected: Matrix, _: Linear) -> Vector:
    return weighted_sum(weights, projected)


def co_attention(
    self: Any,
    Q: Batch,
    V: Batch,
    mask: Mask,
    *,
    match: Step = dot,
    squash_affinity: Step = tanh,
    by_region: Step = columns,
    mix: Step = _mix,
    guide_regions: Step = add,
    guide_words: Step = add,
    squash_regions: Step = tanh,
    squash_words: Step = tanh,
    over_regions: Step = attend,
    over_words: Step = attend,
    read_regions: Step = weighted_sum,
    read_words: Step = weighted_sum,
) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    region_scores, word_scores = [], []
    for n, C in enumerate(affinity(Q, V, self.W_b, match=match, squash=squash_affinity)):
        regions, words = [*map(self.W_v, V[n])], [*map(self.W_q, Q[n])]
        H_v = [
            each(squash_regions, guide_regions(region, mix(column, words, self.W_q)))
            for region, column in zip(regions, by_region(C), strict=True)
        ]
        H_q = [
            each(squash_words, guide_words(word, mix(row, regions, self.W_v)))
            for word, row in zip(words, C, strict=True)
        ]
        region_scores.append([self.w_hv(h)[0] for h in H_v])
        word_scores.append([self.w_hq(h)[0] for h in H_q])
    a_v, a_q = over_regions(region_scores), over_words(word_scores, mask)
    return [*map(read_words, a_q, Q)], [*map(read_regions, a_v, V)], a_q, a_v


def _co_attention_inputs(draw: Drawing) -> None:
    mask = draw.real_items("N T")
    draw.data("Q", "N T d")[~mask] = 0
    draw.data("V", "N R d")
    draw.put("mask", "N T", mask)
    draw.unchecked["Q"] = ~mask[..., None]
    draw.weights("self.W_b", "d d", fan_in="d d")
    for layer, others in [("W_v", "R"), ("W_q", "T")]:
        draw.linear(layer, "d", "k")
        if not draw.recipe.readable:  # a sum over many items must not saturate the tanh
            draw.arrays[f"self.{layer}.weight"] /= draw.recipe.sizes[others] ** 0.5
    for layer in ("w_hv", "w_hq"):
        draw.linear(layer, "k", "1")
        scorer = draw.arrays[f"self.{layer}.weight"]
        draw.amplify(scorer, np.abs(scorer).sum())
        if draw.regime == "shifted":
            draw.arrays[f"self.{layer}.bias"][:] = LOWEST_SCORE


_SIDES = {
    "H_v": ["guide_regions"],
    "H_q": ["guide_words"],
    "H_v and H_q": ["guide_regions", "guide_words"],
}
CO_ATTENTION = LoopReference(
    "CoAttention",
    axes={"N": "example", "T": "word", "R": "region", "d": "", "k": ""},
    constructor="d k",
    inputs=_co_attention_inputs,
    outputs={"q̂": "N d", "v̂": "N d", "a_q": "N T", "a_v": "N R"},
    reference=co_attention,
    no_loops="N T R",
    regimes=("gaps", "huge", "shifted", "zeros"),
    properties=(
        sums_to_one("a_q", "words"),
        sums_to_one("a_v", "regions"),
        zero_where_masked("a_q", "mask"),
        padding_changes_nothing("T"),
        order_is_irrelevant("R", "regions"),
    ),
    mistakes=(
        *slips.wrong_masking("over_words", "mask", "padded words"),
        *slips.wrong_softmax("regions", "over_regions"),
        *slips.wrong_softmax("words", "over_words"),
        *slips.wrong_softmax("regions and words", "over_regions", "over_words"),
        *(
            mistake(name, hint.format(side), **dict.fromkeys(steps, step))
            for side, steps in _SIDES.items()
            for name, hint, step in [
                ("cross-term-missing", "The term with C is missing from {}.", first),
                ("own-term-missing", "The term without C is missing from {}.", second),
                ("product-not-sum", "You multiply the two terms of {}.", multiply),
            ]
        ),
        mistake(
            "view-for-transpose",
            slips.VIEW_HINT,
            by_region=lambda C: np.reshape(C, np.shape(C)[::-1]).tolist(),
        ),
        mistake(
            "layer-after-mixing",
            "You apply W_q and W_v after the sum with C, not before it. Their biases then escape "
            "the weighting.",
            mix=lambda weights, projected, layer: add(
                weighted_sum(weights, projected), [(1 - sum(weights)) * b for b in layer.bias]
            ),
        ),
        mistake("transpose-missing", "H_v needs C with its axes swapped.", by_region=same),
        mistake("weight-transposed", _TRANSPOSED, before=lambda a: {"self.W_b": a["self.W_b"].T}),
        *slips.wrong_activation("the affinity", "squash_affinity"),
        *slips.wrong_activation("H_v", "squash_regions"),
        *slips.wrong_activation("H_q", "squash_words"),
        *slips.wrong_activation("H_v and H_q", "squash_regions", "squash_words"),
        *slips.wrong_similarity("match"),
        *slips.wrong_reads("regions", "read_regions"),
        *slips.wrong_reads("words", "read_words"),
        *slips.wrong_reads("regions and words", "read_regions", "read_words"),
        *slips.mixed_up_layers("W_v", "W_q"),
        *slips.mixed_up_layers("w_hv", "w_hq"),
    ),
)
