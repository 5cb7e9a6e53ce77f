"""Metrics for when more than one answer is good."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.properties import order_is_irrelevant
from vqalab.engine.sources.loops.drawing import Drawing
from vqalab.engine.sources.loops.reference import LoopReference, mistake
from vqalab.engine.sources.loops.scalars import Matrix, Step, Tokens, Vector, mean, total
from vqalab.visual_qa.exercises.slips import same


def _falling(scores: Vector) -> list[int]:
    return sorted(range(len(scores)), key=lambda option: -scores[option])


def _relevant(relevance: Vector) -> int:
    return len([value for value in relevance if value != 0])


def _dcg(gains: Vector, depth: int, discount: Step) -> float:
    return total(gain / discount(place) for place, gain in enumerate(gains[:depth], start=1))


def ndcg(
    scores: Matrix,
    relevance: Matrix,
    *,
    order: Step = _falling,
    depth: Step = _relevant,
    gain: Step = same,
    discount: Step = lambda place: math.log2(place + 1),
    ideal: Step = lambda gains: sorted(gains, reverse=True),
    ratio: Step = operator.truediv,
) -> Vector:
    results = []
    for row, values in zip(scores, relevance, strict=True):
        gains, K = [gain(value) for value in values], depth(values)
        achieved = _dcg([gains[option] for option in order(row)], K, discount)
        results.append(ratio(achieved, _dcg(ideal(gains), K, discount)))
    return results


def _ndcg_inputs(draw: Drawing) -> None:
    draw.put("scores", "N C", draw.distinct_scores("N C"))
    levels = draw.random.integers(1, 6, draw.recipe.shape("N C")) / 5
    if not draw.recipe.readable:
        levels = np.where(levels == 1, 1, draw.random.uniform(0.02, 1, levels.shape))
    if draw.regime == "tiny":  # however faint, a relevance counts towards K
        levels = levels * np.where(draw.random.random(levels.shape) < 0.5, 5e-3, 1)
    draw.put("relevance", "N C", levels * draw.real_items("N C", anywhere=True))


def _ndcg_at(inputs: Arrays, depth: int) -> Vector:
    return ndcg(inputs["scores"].tolist(), inputs["relevance"].tolist(), depth=lambda _: depth)


_DISCOUNT = "Your discount at place i is {}. Places count from 1; look at the docstring's."
NDCG = LoopReference(
    "ndcg",
    axes={"N": "round", "C": "option"},
    inputs=_ndcg_inputs,
    outputs={"out": "N"},
    reference=ndcg,
    no_loops="N C",
    returns="metric",
    regimes=("close", "huge", "tiny"),
    properties=(order_is_irrelevant("C", "options"),),
    mistakes=(
        mistake("not-cut-at-k", "You sum over all options. Only the first K count.", depth=len),
        *(
            mistake(
                "one-k-for-all-rounds",
                "You use one K for the whole batch. Each round has its own.",
                after=lambda a, _, pick=pick: _ndcg_at(a, pick((a["relevance"] != 0).sum(axis=1))),
            )
            for pick in (max, min, operator.itemgetter(0))
        ),
        *(
            mistake("wrong-k", f"Your cut-off is {what}, not the K of the docstring.", depth=depth)
            for what, depth in {
                "one place late": lambda values: _relevant(values) + 1,
                "one place early": lambda values: _relevant(values) - 1,
                "5": lambda _: 5,
                "10": lambda _: 10,
            }.items()
        ),
        mistake(
            "exponential-gain",
            "Your gain is 2^relevance − 1. VisDial uses the relevance itself.",
            gain=lambda value: 2**value - 1,
        ),
        mistake(
            "binary-gain", "You count each relevant option as 1, whatever its grade.", gain=bool
        ),
        *(
            mistake("wrong-discount", _DISCOUNT.format(what), discount=discount)
            for what, discount in {
                "log₂(i + 2)": lambda place: math.log2(place + 2),
                "log₂(i)": lambda place: max(math.log2(place), 1),
                "i": same,
                "i + 1": lambda place: place + 1,
                "1": lambda _: 1,
                "multiplied, not divided": lambda place: 1 / math.log2(place + 1),
            }.items()
        ),
        mistake(
            "sorted-wrong-way",
            "You sort from the lowest score up. A high score is good.",
            before=lambda inputs: {"scores": -inputs["scores"]},
        ),
        mistake(
            "indices-for-ranks",
            "You mix up ranks and sort indices. Indices say which option stands at each place.",
            order=lambda row: np.argsort(_falling(row)),
        ),
        mistake("not-normalised", "You return the DCG itself.", ratio=lambda dcg, _: dcg),
        mistake("ratio-inverted", "Your ratio is upside down.", ratio=lambda a, b: np.divide(b, a)),
        mistake(
            "ideal-not-sorted",
            "Your ideal DCG takes the relevances as they come, unsorted.",
            ideal=same,
            ratio=np.divide,
        ),
    ),
)


def _credit(matches: float) -> float:
    return min(1, matches / 3)


def _leave_one_out(agrees: Sequence[bool], credit: Step) -> float:
    others = [[*agrees[:person], *agrees[person + 1 :]] for person in range(len(agrees))]
    return mean([credit(total(nine)) for nine in others])


def vqa_accuracy(
    predictions: Sequence[int],
    answers: Tokens,
    *,
    agree: Step = operator.eq,
    average: Step = _leave_one_out,
    credit: Step = _credit,
) -> Vector:
    return [
        average([agree(answer, predicted) for answer in people], credit)
        for predicted, people in zip(predictions, answers, strict=True)
    ]


def _accuracy_inputs(draw: Drawing) -> None:
    (n_questions,) = draw.recipe.shape("N")
    predictions = draw.put("predictions", "N", draw.random.integers(4, size=n_questions))
    matches = draw.random.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 10], (n_questions, 1))
    agrees = draw.random.permuted(np.arange(10) < matches, axis=1)
    others = (predictions[:, None] + draw.random.integers(1, 5, agrees.shape)) % 5
    draw.put("answers", "N 10", np.where(agrees, predictions[:, None], others))


VQA_ACCURACY = LoopReference(
    "vqa_accuracy",
    axes={"N": "question"},
    inputs=_accuracy_inputs,
    outputs={"out": "N"},
    reference=vqa_accuracy,
    no_loops="N",
    returns="metric",
    mistakes=(
        *(
            mistake(name, hint, average=average)
            for name, hint, average in [
                (
                    "nobody-left-out",
                    "You count all ten answers at once. The benchmark averages over the ten ways "
                    "to leave one person out.",
                    lambda agrees, credit: credit(total(agrees)),
                ),
                (
                    "always-one-fewer",
                    "You take one match away for every person left out, also one who disagreed.",
                    lambda agrees, credit: credit(max(total(agrees) - 1, 0)),
                ),
                (
                    "one-subset-only",
                    "You leave out the last person alone. Each of the ten has a turn.",
                    lambda agrees, credit: credit(total(agrees[:9])),
                ),
                (
                    "share-of-people",
                    "You return the share of people who agree.",
                    lambda agrees, _: mean(agrees),
                ),
            ]
        ),
        mistake(
            "zero-taken-for-padding",
            "You leave a person out by giving them answer 0, which is an answer like any other.",
            fits=lambda a, right, got: (
                np.allclose(got[0][a["predictions"] != 0], right[0][a["predictions"] != 0])
                and (got[0] >= right[0] - 1e-6).all()
            ),
        ),
        mistake("cap-missing", "You do not cap the credit at 1.", credit=lambda count: count / 3),
        mistake("max-for-min", "Your credit is at least 1.", credit=lambda n: max(1, n / 3)),
        mistake(
            "integer-division",
            "You round count / 3 down, so one or two matches earn nothing.",
            credit=lambda count: min(1, count // 3),
        ),
        mistake(
            "zero-taken-for-padding",
            "You ignore answer 0. Here it is an answer like any other.",
            agree=lambda answer, predicted: answer == predicted != 0,
        ),
    ),
)
