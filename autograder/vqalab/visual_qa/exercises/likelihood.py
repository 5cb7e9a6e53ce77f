"""Log-probabilities of candidate answers, and a loss on them."""

import numpy as np

from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.properties import order_is_irrelevant, padding_changes_nothing, sums_to_one
from vqalab.engine.sources.loops.drawing import Drawing
from vqalab.engine.sources.loops.reference import LoopMistake, LoopReference, mistake
from vqalab.engine.sources.loops.scalars import (
    Batch,
    Matrix,
    Step,
    Tokens,
    Vector,
    dot,
    each,
    exp,
    log,
    log_softmax,
    log_sum_exp,
    mean,
    softmax,
    total,
)
from vqalab.visual_qa.exercises import slips
from vqalab.visual_qa.exercises.slips import same


def _wrong_normalisers() -> list[LoopMistake]:
    return [
        mistake(name, hint, normalise=normalise)
        for name, hint, normalise in [
            ("log-missing", "You use probabilities, not their logarithms.", softmax),
            ("softmax-missing", "You use the raw scores, without normalising them.", same),
            (
                "softmax-missing",
                "You subtract the largest score, which does not normalise them.",
                lambda row: [score - max(row) for score in row],
            ),
            (
                "softmax-twice",
                "You apply a softmax, and then a log-softmax on top of it.",
                lambda row: log_softmax(softmax(row)),
            ),
            (
                "sigmoid-for-softmax",
                "You use a sigmoid of each score, so they do not compete.",
                lambda row: [log(slips.sigmoid(score)) for score in row],
            ),
            (
                "log-of-softmax",
                "You take the logarithm after the softmax. A probability that rounds to 0 has "
                "lost its logarithm by then: stay in log space.",
                lambda row: each(log, softmax(row)),
            ),
        ]
    ]


def option_logprobs(
    encoding: Matrix, options: Batch, *, match: Step = dot, normalise: Step = log_softmax
) -> Matrix:
    return [
        normalise([match(option, dialog) for option in candidates])
        for dialog, candidates in zip(encoding, options, strict=True)
    ]


def _option_inputs(draw: Drawing) -> None:
    encoding = draw.data("encoding", "B d")
    draw.scale_dot_products(draw.data("options", "B C d"), encoding)


OPTION_LOGPROBS = LoopReference(
    "option_logprobs",
    axes={"B": "round", "C": "option", "d": ""},
    inputs=_option_inputs,
    outputs={"out": "B C"},
    reference=option_logprobs,
    no_loops="B C",
    regimes=("huge", "shifted", "zeros"),
    properties=(sums_to_one("out", "options", log=True), order_is_irrelevant("C", "options")),
    mistakes=(
        *_wrong_normalisers(),
        mistake(
            "softmax-over-batch",
            "Your probabilities sum to 1 over the batch, not over the options.",
            normalise=same,
            after=lambda _, scores: slips.along(log_softmax, 0, scores),
        ),
        mistake(
            "softmax-over-everything",
            "Your probabilities sum to 1 over the whole batch at once.",
            normalise=same,
            after=lambda _, scores: scores - log_sum_exp(scores.ravel()),
        ),
        mistake(
            "softmax-over-size-one",
            "Every option gets probability 1. The softmax runs over an axis of size 1: print the "
            "shape of the scores that it gets.",
            normalise=lambda row: [0.0] * len(row),
        ),
        mistake(
            "view-for-transpose",
            slips.VIEW_HINT,
            before=lambda inputs: {"options": slips.reshaped(inputs["options"])},
        ),
        mistake(
            "log-of-softmax",
            "Your log-probabilities stop at a floor, so unlikely options tie. An epsilon hides "
            "the underflow but does not cure it: stay in log space.",
            fits=lambda _, right, got: (
                (got[0].min() < -9 and np.allclose(got[0], right[0].clip(got[0].min()), atol=0.7))
                or np.allclose(got[0], right[0], atol=1e-4)
            ),
        ),
        *slips.wrong_similarity("match"),
    ),
)


def sequence_logprob(
    logits: Batch,
    targets: Tokens,
    *,
    normalise: Step = log_softmax,
    counts: Step = lambda word: word != 0,
    pool: Step = total,
) -> Vector:
    return [
        pool([normalise(row)[word] for row, word in zip(rows, words, strict=True) if counts(word)])
        for rows, words in zip(logits, targets, strict=True)
    ]


def _sequence_inputs(draw: Drawing) -> None:
    logits = draw.data("logits", "B L V")
    draw.tokens("targets", "B L", vocabulary="V")
    draw.amplify(logits, logits)
    if draw.regime == "shifted":
        logits -= draw.thousands()


def _normalised_over(axis: int) -> Step:
    return lambda inputs: {"logits": slips.along(log_softmax, axis, inputs["logits"])}


def _until_padding(inputs: Arrays) -> Arrays:
    return {"targets": inputs["targets"] * (inputs["targets"] != 0).cumprod(axis=1)}


_MEAN = "You average over the tokens. The probability of a sequence is a product, so logs add up."
SEQUENCE_LOGPROB = LoopReference(
    "sequence_logprob",
    axes={"B": "answer", "L": "token", "V": ""},
    inputs=_sequence_inputs,
    outputs={"out": "B"},
    reference=sequence_logprob,
    no_loops="B L",
    regimes=("gaps", "empty", "huge", "shifted", "zeros"),
    forbidden=r"\w*cross_entropy(_loss)?|nll_loss\w*",
    properties=(padding_changes_nothing("L"), order_is_irrelevant("L", "positions")),
    mistakes=(
        mistake("padding-counted", "You score the padding tokens too.", counts=lambda _: True),
        mistake("mean-not-sum", _MEAN, pool=mean),
        mistake("mean-not-sum", _MEAN, pool=mean, counts=lambda _: True),
        mistake(
            "mask-inverted",
            "Your mask is the wrong way round: you score the padding alone.",
            counts=lambda word: word == 0,
        ),
        mistake(
            "word-taken-for-padding",
            "You drop token 1 too. Only token 0 is padding.",
            counts=lambda word: word > 1,
        ),
        mistake(
            "shifted-again",
            "You shift the targets by one position. They are already shifted.",
            before=lambda a: {"logits": a["logits"][:, :-1], "targets": a["targets"][:, 1:]},
        ),
        *(
            mistake(
                f"softmax-over-{what}",
                f"Your softmax runs over the {what}, not over the vocabulary.",
                before=_normalised_over(axis),
                normalise=same,
            )
            for axis, what in enumerate(["batch", "positions"])
        ),
        mistake(
            "padding-left-out-of-softmax",
            "Your softmax leaves out word 0. It runs over all V words.",
            normalise=lambda row: [0.0, *log_softmax(row[1:])],
        ),
        mistake(
            "best-word-scored",
            "You score the likeliest word at each position, not the target.",
            normalise=lambda row: [max(log_softmax(row))] * len(row),
        ),
        mistake(
            "log-missing",
            "You return the probability, not its logarithm.",
            after=lambda _, out: np.exp(out),
        ),
        mistake(
            "assumes-trailing-padding",
            "You stop at the first padding token. Words may follow it.",
            before=_until_padding,
        ),
        *_wrong_normalisers(),
    ),
)


def _regret(true: float, distractors: Vector) -> float:
    return log_sum_exp([true, *distractors]) - true


def contrastive_loss(
    true_logprob: Vector, distractor_logprobs: Matrix, *, loss: Step = _regret
) -> float:
    return mean([*map(loss, true_logprob, distractor_logprobs)])


def _contrastive_inputs(draw: Drawing) -> None:
    for name, axes in [("true_logprob", "B"), ("distractor_logprobs", "B K")]:
        values = draw.put(name, axes, 2 * draw.numbers(axes) - 4.5)
        draw.amplify(values, np.array(8.5))
    if draw.regime == "shifted":
        shifts = np.array([draw.thousands() for _ in values])
        draw.arrays["true_logprob"] -= shifts
        values -= shifts[:, None]


CONTRASTIVE_LOSS = LoopReference(
    "contrastive_loss",
    axes={"B": "round", "K": "distractor"},
    inputs=_contrastive_inputs,
    outputs={"loss": ""},
    reference=contrastive_loss,
    no_loops="B K",
    regimes=("huge", "shifted"),
    properties=(order_is_irrelevant("K", "distractors"), order_is_irrelevant("B", "rounds")),
    mistakes=(
        *(
            mistake(name, hint, loss=loss)
            for name, hint, loss in [
                (
                    "truth-not-in-sum",
                    "The true answer is missing from your sum, so the loss can fall for ever.",
                    lambda true, others: log_sum_exp(others) - true,
                ),
                (
                    "truth-not-subtracted",
                    "You do not subtract the true answer's log-probability.",
                    lambda true, others: _regret(true, others) + true,
                ),
                (
                    "truth-not-subtracted",
                    "You add the true answer's log-probability, where it is subtracted.",
                    lambda true, others: _regret(true, others) + 2 * true,
                ),
                (
                    "max-for-logsumexp",
                    "You take the best score, where the logarithm of a sum is asked for.",
                    lambda true, others: max(true, *others) - true,
                ),
                (
                    "pairwise-loss",
                    "You compare the truth with each distractor alone. They share one sum.",
                    lambda true, others: mean([_regret(true, [other]) for other in others]),
                ),
                (
                    "pairwise-loss",
                    "You compare the truth with each distractor alone. They share one sum.",
                    lambda true, others: total(_regret(true, [other]) for other in others),
                ),
                (
                    "mean-not-sum",
                    "You average inside the logarithm, where a sum is asked for.",
                    lambda true, others: _regret(true, others) - log(len(others) + 1),
                ),
                (
                    "mean-not-sum",
                    "You average the distractors' log-probabilities. Each has a term in the sum.",
                    lambda true, others: _regret(true, [mean(others)]),
                ),
                (
                    "wrong-target",
                    "You reward the last distractor. Where does the truth stand in your row?",
                    lambda true, others: _regret(true, others) + true - others[-1],
                ),
                (
                    "wrong-target",
                    "You reward the first distractor. Where does the truth stand in your row?",
                    lambda true, others: _regret(true, others) + true - others[0],
                ),
                (
                    "log-missing",
                    "You use the true answer's probability, not its logarithm.",
                    lambda true, others: -exp(-_regret(true, others)),
                ),
            ]
        ),
        mistake(
            "mean-missing",
            "You return one loss for each round. Return their mean.",
            after=lambda a, _: [*map(_regret, a["true_logprob"], a["distractor_logprobs"])],
        ),
        mistake(
            "softmax-over-batch",
            "Your sum runs over the batch, not over a round's candidates.",
            after=lambda a, _: (
                slips.along(log_sum_exp, 0, np.c_[tuple(a.values())])[None]
                - a["true_logprob"][:, None]
            ).mean(),
        ),
    ),
)
