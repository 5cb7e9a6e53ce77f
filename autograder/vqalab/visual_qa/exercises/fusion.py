"""Bag of words, and three ways to fuse an image with a question."""

from itertools import takewhile
from typing import Any

import numpy as np

from vqalab.engine.model.properties import order_is_irrelevant, padding_changes_nothing
from vqalab.engine.sources.loops.drawing import Drawing
from vqalab.engine.sources.loops.reference import LoopReference, mistake
from vqalab.engine.sources.loops.scalars import (
    Batch,
    Matrix,
    Step,
    Tokens,
    Vector,
    add,
    columns,
    dot,
    each,
    mean,
    multiply,
    tanh,
    total,
)
from vqalab.visual_qa.exercises import slips
from vqalab.visual_qa.exercises.slips import same, unit


def _words(question: list[int]) -> list[int]:
    return [token for token in question if token != 0]


def bag_of_words(
    tokens: Tokens, embedding: Matrix, *, words: Step = _words, pool: Step = total
) -> Matrix:
    return [
        [pool([feature[word] for word in words(question)]) for feature in columns(embedding)]
        for question in tokens
    ]


def _bag_inputs(draw: Drawing) -> None:
    draw.tokens("tokens", "N T", vocabulary="V")
    draw.data("embedding", "V d")


_PRESENCE = "You record which words occur, not how often. A repeated word counts each time."
_MEAN = "You average the embeddings, where their sum is asked for."
BAG_OF_WORDS = LoopReference(
    "bag_of_words",
    axes={"N": "question", "T": "token", "V": "", "d": ""},
    inputs=_bag_inputs,
    outputs={"out": "N d"},
    reference=bag_of_words,
    no_loops="N T",
    regimes=("gaps", "empty", "zeros"),
    forbidden="embedding_bag",
    properties=(padding_changes_nothing("T"), order_is_irrelevant("T", "words")),
    mistakes=(
        mistake(
            "padding-counted",
            "You add row 0 of the embedding for each padding token. That row need not be zero, "
            "and `padding_idx` only stops its gradient.",
            words=same,
        ),
        mistake("presence-not-counts", _PRESENCE, words=lambda question: set(question) - {0}),
        mistake("presence-not-counts", _PRESENCE, words=set),
        mistake("mean-not-sum", _MEAN, pool=mean),
        mistake("mean-not-sum", _MEAN, pool=mean, words=same),
        mistake("max-not-sum", "You take a maximum, not a sum.", pool=lambda x: max(x, default=0)),
        mistake(
            "mask-inverted",
            "Your mask is the wrong way round: you add up the padding alone.",
            words=lambda question: [token for token in question if token == 0],
        ),
        mistake(
            "word-taken-for-padding",
            "You drop token 1 too. Only token 0 is padding.",
            words=lambda question: [token for token in question if token > 1],
        ),
        mistake(
            "index-off-by-one",
            "You look each word up one row too early. Token i has row i.",
            words=lambda question: [token - 1 for token in _words(question)],
        ),
        mistake(
            "assumes-trailing-padding",
            "You stop at the first padding token. Words may follow it.",
            words=lambda question: takewhile(bool, question),
        ),
    ),
)


def _join(question: Vector, image: Vector) -> Vector:
    return [*question, *image]


def concat_fusion(
    self: Any, v: Matrix, q: Matrix, *, squash: Step = tanh, join: Step = _join
) -> Matrix:
    return [
        self.classifier(join(question, each(squash, self.img_fc(image))))
        for image, question in zip(v, q, strict=True)
    ]


def _concat_inputs(draw: Drawing) -> None:
    draw.data("v", "N d_v")
    draw.data("q", "N d_q")
    draw.linear("img_fc", "d_v", "d")
    draw.linear("classifier", "d_q+d", "A")


_HEAD_AXES = {"N": "example", "d_v": "", "d_q": "", "d": "", "A": ""}
CONCAT_FUSION = LoopReference(
    "ConcatFusion",
    axes=_HEAD_AXES,
    constructor="d_v d_q d A",
    inputs=_concat_inputs,
    outputs={"logits": "N A"},
    reference=concat_fusion,
    no_loops="N",
    regimes=("zeros",),
    mistakes=(
        mistake(
            "concatenation-order",
            "You put the image before the question. The classifier's weights expect the order "
            "of the docstring.",
            join=lambda question, image: _join(image, question),
        ),
        mistake(
            "tanh-misplaced",
            "Your tanh covers the question too. Only the image goes through it.",
            before=lambda inputs: {"q": np.tanh(inputs["q"])},
        ),
        mistake(
            "tanh-misplaced",
            "Your tanh comes before img_fc, not after it.",
            before=lambda inputs: {"v": np.tanh(inputs["v"])},
            squash=same,
        ),
        mistake(
            "extra-normalisation",
            "You normalise v, which this head does not.",
            before=lambda inputs: {"v": slips.along(unit, 1, inputs["v"])},
        ),
        *slips.wrong_activation("the image code", "squash"),
        *slips.extra_activation(),
        *slips.wrong_bias("self.img_fc.bias"),
        *slips.wrong_bias("self.classifier.bias"),
    ),
)


def _unit_rows(v: Matrix) -> Matrix:
    return [unit(image) for image in v]


def product_fusion(
    self: Any,
    v: Matrix,
    q: Matrix,
    *,
    normalise: Step = _unit_rows,
    squash_image: Step = tanh,
    squash_question: Step = tanh,
    fuse: Step = multiply,
) -> Matrix:
    logits = []
    for image, question in zip(normalise(v), q, strict=True):
        image_code = each(squash_image, self.img_fc(image))
        question_code = each(squash_question, self.q_fc(question))
        logits.append(self.classifier(fuse(image_code, question_code)))
    return logits


def _product_inputs(draw: Drawing) -> None:
    v = draw.data("v", "N d_v")
    draw.data("q", "N d_q")
    draw.linear("img_fc", "d_v", "d")
    draw.linear("q_fc", "d_q", "d")
    draw.linear("classifier", "d", "A")
    if draw.regime == "tiny":
        v *= 2e-3 / np.abs(v).max(axis=1, keepdims=True)
    draw.unchecked["v"] = np.abs(v).max(axis=1, keepdims=True) < 0.1


def _divided_by(length: Step) -> Step:
    return lambda v: [[x / (length(image) or 1) for x in image] for image in v]


PRODUCT_FUSION = LoopReference(
    "ProductFusion",
    axes=_HEAD_AXES,
    constructor="d_v d_q d A",
    inputs=_product_inputs,
    outputs={"logits": "N A"},
    reference=product_fusion,
    no_loops="N",
    regimes=("zeros", "tiny"),
    mistakes=(
        mistake("norm-missing", "You do not scale v to length 1.", normalise=same),
        mistake(
            "norm-over-batch",
            "You normalise each feature over the batch. Each image has a length of its own.",
            normalise=lambda v: columns(_unit_rows(columns(v))),
        ),
        mistake(
            "norm-over-batch",
            "You divide by one length for the whole batch. Each image has a length of its own.",
            normalise=same,
            before=lambda inputs: {"v": inputs["v"] / np.linalg.norm(inputs["v"])},
        ),
        *(
            mistake(
                "wrong-norm",
                f"You divide v by {what}, not by its Euclidean length.",
                normalise=_divided_by(length),
            )
            for what, length in {
                "the sum of its magnitudes": lambda x: total(map(abs, x)),
                "its squared length": lambda x: dot(x, x),
                "its largest magnitude": lambda x: max(map(abs, x)),
                "its root mean square": lambda x: (dot(x, x) / len(x)) ** 0.5,
            }.items()
        ),
        mistake(
            "norm-detached",
            "Your values are right, but no gradient flows through the length of v.",
            normalise=_divided_by(lambda x: float(dot(x, x)) ** 0.5),
        ),
        mistake(
            "norm-misplaced",
            "You normalise after img_fc. It is v itself that has length 1.",
            normalise=same,
            squash_image=same,
            fuse=lambda image, question: multiply(each(tanh, unit(image)), question),
        ),
        mistake(
            "extra-normalisation",
            "You normalise the question too. Only the image is scaled.",
            before=lambda inputs: {"q": slips.along(unit, 1, inputs["q"])},
        ),
        mistake("sum-not-product", "You add the two codes, where they are multiplied.", fuse=add),
        mistake(
            "tanh-misplaced",
            "You apply one tanh to the product. Each code has its own, before they meet.",
            squash_image=same,
            squash_question=same,
            fuse=lambda image, question: each(tanh, multiply(image, question)),
        ),
        *slips.wrong_activation("the image code", "squash_image"),
        *slips.wrong_activation("the question code", "squash_question"),
        *slips.wrong_activation("both codes", "squash_image", "squash_question"),
        *slips.mixed_up_layers("img_fc", "q_fc"),
        *slips.extra_activation(),
    ),
)


def bilinear_fusion(v: Matrix, q: Matrix, weight: Batch, bias: Vector) -> Matrix:
    return [
        [
            dot(image, [dot(row, question) for row in matrix]) + offset
            for matrix, offset in zip(weight, bias, strict=True)
        ]
        for image, question in zip(v, q, strict=True)
    ]


def _bilinear_inputs(draw: Drawing) -> None:
    draw.data("v", "N d_v")
    draw.data("q", "N d_q")
    draw.weights("weight", "A d_v d_q", fan_in="d_v d_q")
    draw.weights("bias", "A")


BILINEAR_FUSION = LoopReference(
    "bilinear_fusion",
    axes={"N": "example", "d_v": "", "d_q": "", "A": ""},
    inputs=_bilinear_inputs,
    outputs={"out": "N A"},
    reference=bilinear_fusion,
    no_loops="N",
    regimes=("zeros",),
    forbidden="(bi|_tri)linear",
    mistakes=(
        mistake(
            "weight-transposed",
            "You pair v with the weight's last axis, and q with its middle one.",
            before=lambda inputs: {"weight": inputs["weight"].swapaxes(1, 2)},
        ),
        mistake(
            "view-for-transpose",
            "Your pairs of features are flattened in another order than the weight is.",
            before=lambda inputs: {"weight": slips.reshaped(inputs["weight"])},
        ),
        mistake(
            "view-for-transpose",
            slips.VIEW_HINT,
            before=lambda inputs: {
                "weight": np.moveaxis(
                    inputs["weight"].reshape(*inputs["weight"].shape[1:], -1), -1, 0
                )
            },
        ),
        mistake(
            "diagonal-only",
            "You pair feature i of the image with feature i of the question alone. Every pair "
            "has a weight.",
            before=lambda inputs: {"weight": inputs["weight"] * np.eye(inputs["v"].shape[1])},
        ),
        mistake(
            "mean-not-sum",
            "You average over the pairs of features, where their sum is asked for.",
            before=lambda inputs: {"weight": inputs["weight"] / inputs["weight"][0].size},
        ),
        *(
            mistake(
                "bias-repeated",
                "You add the bias inside a sum, so it counts once for each term.",
                before=lambda inputs, axes=axes: {
                    "bias": inputs["bias"] * np.prod(inputs["weight"].shape[axes])
                },
            )
            for axes in (slice(1, 2), slice(2, 3), slice(1, 3))
        ),
        *slips.wrong_bias("bias"),
        *slips.extra_activation(),
    ),
)
