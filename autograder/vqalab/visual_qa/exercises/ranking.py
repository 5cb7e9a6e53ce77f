"""Ranks and the metrics that are built on them."""

import operator
import statistics
from collections.abc import Sequence

import numpy as np

from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.properties import order_is_irrelevant
from vqalab.engine.sources.loops.drawing import Drawing
from vqalab.engine.sources.loops.reference import LoopReference, mistake
from vqalab.engine.sources.loops.scalars import Matrix, Step, Vector, mean


def _rank(scores: Vector, true: int, pessimistic: bool) -> float:
    rank = 1
    for option, score in enumerate(scores):
        ties = pessimistic and score == scores[true] and option != true
        if score > scores[true] or ties:
            rank += 1
    return rank


def gt_rank(
    scores: Matrix,
    gt: Sequence[int],
    pessimistic: bool | None = None,
    *,
    rank: Step = _rank,
    default: bool = False,
) -> Vector:
    pessimistic = default if pessimistic is None else pessimistic
    return [rank(row, true, pessimistic) for row, true in zip(scores, gt, strict=True)]


def _rank_inputs(draw: Drawing) -> None:
    scores = draw.put("scores", "N C", draw.distinct_scores("N C"))
    n_rounds, n_options = scores.shape
    gt = draw.put("gt", "N", draw.random.integers(0, n_options, (n_rounds,)))
    # Ties are the point of this exercise, so they are ordinary: with the truth, and among others.
    for anchor in (draw.random.integers(n_options, size=n_rounds), gt):
        tied = draw.random.random(scores.shape) < 0.3
        np.copyto(scores, scores[np.arange(n_rounds), anchor, None], where=tied)
    draw.options = [{}, {"pessimistic": True}, {"pessimistic": False}][draw.recipe.seed % 3]


def _among_the_ties(inputs: Arrays, _: list[np.ndarray], got: list[np.ndarray]) -> bool:
    rows = list(zip(inputs["scores"].tolist(), inputs["gt"].tolist(), got[0], strict=True))
    return all(_rank(row, gt, False) <= rank <= _rank(row, gt, True) for row, gt, rank in rows)


GT_RANK = LoopReference(
    "gt_rank",
    axes={"N": "round", "C": "option"},
    inputs=_rank_inputs,
    outputs={"rank": "N"},
    reference=gt_rank,
    no_loops="N C",
    returns="metric",
    regimes=("close", "huge"),
    mistakes=(
        mistake(
            "zero-based-rank",
            "Your ranks start at 0. The best option has rank 1.",
            after=lambda _, ranks: ranks - 1,
        ),
        mistake(
            "zero-based-rank",
            "Without `pessimistic`, your ranks start at 0. The best option has rank 1.",
            rank=lambda row, true, pessimistic: _rank(row, true, pessimistic) - (not pessimistic),
        ),
        mistake(
            "sorted-wrong-way",
            "You count the options that score lower. A high score is good.",
            before=lambda inputs: {"scores": -inputs["scores"]},
        ),
        mistake(
            "truth-ties-with-itself",
            "With `pessimistic`, you count the true option as one of its own ties.",
            rank=lambda row, true, pessimistic: _rank(row, true, pessimistic) + pessimistic,
        ),
        mistake(
            "pessimistic-ignored",
            "You never count ties, also when `pessimistic` is true.",
            rank=lambda row, true, _: _rank(row, true, False),
        ),
        mistake(
            "ties-always-counted",
            "You count ties, also when `pessimistic` is false.",
            rank=lambda row, true, _: _rank(row, true, True),
        ),
        mistake("pessimistic-by-default", "Your `pessimistic` is true by default.", default=True),
        mistake(
            "zero-based-rank",
            "Your ranks start at 0, and you never count ties. The best option has rank 1.",
            rank=lambda row, true, _: _rank(row, true, False) - 1,
        ),
        mistake(
            "pessimistic-inverted",
            "You count ties when `pessimistic` is false, and not when it is true.",
            rank=lambda row, true, pessimistic: _rank(row, true, not pessimistic),
        ),
        mistake(
            "indices-for-ranks",
            "You return sort indices. They say which option stands at a place, and a rank says at "
            "which place an option stands.",
            fits=lambda a, _, got: all(
                any(0 <= i < len(row) and row[i] == np.sort(row)[::way][gt] for way in (1, -1))
                for row, gt, i in zip(a["scores"], a["gt"], got[0].astype(int) - 1, strict=True)
            ),
        ),
        mistake(
            "ties-by-position",
            "Among options that tie, your rank depends on where a sort happens to put them.",
            fits=_among_the_ties,
        ),
        mistake(
            "sorted-wrong-way",
            "You sort from the lowest score up. A high score is good.",
            fits=lambda a, right, got: _among_the_ties(a | {"scores": -a["scores"]}, right, got),
        ),
    ),
)


def _reciprocal(ranks: Vector) -> float:
    return mean([1 / rank for rank in ranks])


def ranking_metrics(
    ranks: Vector, *, centre: Step = mean, mrr: Step = _reciprocal, hit: Step = operator.le
) -> Vector:
    recalls = [mean([hit(rank, cutoff) for rank in ranks]) for cutoff in (1, 5, 10)]
    return [centre(ranks), mrr(ranks), *recalls]


def _metric_inputs(draw: Drawing) -> None:
    highest = 1000 if draw.regime == "wide" else 100
    around_cutoffs = draw.random.choice([1, 1, 2, 4, 5, 6, 9, 10, 11], draw.recipe.shape("N"))
    anywhere = draw.random.integers(1, highest + 1, around_cutoffs.shape)
    draw.put("ranks", "N", np.where(anywhere % 4 == 0, anywhere, around_cutoffs))


RANKING_METRICS = LoopReference(
    "ranking_metrics",
    axes={"N": "round"},
    inputs=_metric_inputs,
    outputs=dict.fromkeys(["mean rank", "MRR", "R@1", "R@5", "R@10"], ""),
    reference=ranking_metrics,
    no_loops="N",
    returns="dict",
    properties=(order_is_irrelevant("N", "rounds"),),
    mistakes=(
        mistake(
            "recall-in-percent",
            "Your recalls are percentages. Return fractions, from 0 to 1.",
            hit=lambda rank, cutoff: 100 * (rank <= cutoff),
        ),
        mistake(
            "counts-not-fractions",
            "Your recalls are counts. Return fractions, from 0 to 1.",
            after=lambda a, *out: (*out[:2], *(recall * len(a["ranks"]) for recall in out[2:])),
        ),
        mistake("cutoff-excluded", "A rank of exactly k counts towards R@k.", hit=operator.lt),
        mistake("cutoff-only", "R@k counts the ranks up to k, not k alone.", hit=operator.eq),
        *(
            mistake("recall-inverted", "You count the ranks beyond k, not within it.", hit=beyond)
            for beyond in (operator.gt, operator.ge)
        ),
        mistake(
            "reciprocal-of-mean",
            "Your MRR is 1 over the mean rank. Take the reciprocals first.",
            mrr=lambda ranks: 1 / mean(ranks),
        ),
        mistake(
            "integer-division",
            "Your reciprocals are rounded down to whole numbers.",
            mrr=lambda ranks: mean([1 // rank for rank in ranks]),
        ),
        mistake(
            "integer-division",
            "Your mean rank is rounded down to a whole number.",
            centre=lambda ranks: mean(ranks) // 1,
        ),
        mistake(
            "sum-not-mean",
            "Your MRR is a sum, not a mean.",
            mrr=lambda ranks: _reciprocal(ranks) * len(ranks),
        ),
        mistake(
            "zero-based-rank",
            "Your MRR adds 1 to each rank. Ranks already start at 1.",
            mrr=lambda ranks: _reciprocal([rank + 1 for rank in ranks]),
        ),
        mistake(
            "zero-based-rank",
            "You add 1 to each rank. Ranks already start at 1.",
            before=lambda inputs: {"ranks": inputs["ranks"] + 1},
        ),
        *(
            mistake("median-not-mean", "You report the median rank.", centre=median)
            for median in (statistics.median, statistics.median_low)
        ),
        mistake(
            "rounded",
            "You round the results. Return them in full.",
            fits=lambda _, right, got: all(
                abs(a - b) < 0.006 and abs(b - b.round(4)) < 1e-7
                for a, b in zip(right, got, strict=True)
            ),
        ),
    ),
)
