"""A dialog's history: joined into one sequence, or read as a memory."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from vqalab.engine.model.properties import (
    order_is_irrelevant,
    padding_changes_nothing,
    sums_to_one,
    zero_where_masked,
)
from vqalab.engine.sources.loops.drawing import Drawing
from vqalab.engine.sources.loops.reference import LoopReference, mistake
from vqalab.engine.sources.loops.scalars import (
    Batch,
    Mask,
    Matrix,
    Step,
    Tokens,
    attend,
    dot,
    weighted_sum,
)
from vqalab.visual_qa.exercises import slips
from vqalab.visual_qa.exercises.slips import same


def _words(tokens: Sequence[int]) -> list[int]:
    return [token for token in tokens if token != 0]


def concat_history(
    history: Sequence[Tokens], visible: Mask, *, words: Step = _words, arrange: Step = same
) -> Tokens:
    rows = []
    for rounds, shown in zip(history, visible, strict=True):
        row = []
        for tokens, is_visible in zip(rounds, shown, strict=True):
            if is_visible:
                row += words(tokens)
        rows.append([*arrange(row), *[0] * (len(rounds) * len(rounds[0]) - len(row))])
    return rows


def _history_inputs(draw: Drawing) -> None:
    draw.tokens(
        "history", "B T L", vocabulary="10" if draw.recipe.readable else "90000", anywhere=True
    )
    draw.put("visible", "B T", draw.real_items("B T", anywhere=True))


_PREFIX = mistake(
    "assumes-visible-prefix",
    "You take the first few rounds for the visible ones. Any set of rounds may be visible.",
    before=lambda inputs: {"visible": np.sort(inputs["visible"], axis=1)[:, ::-1]},
)
_PADDING_KEPT = "Padding stays between your tokens. All of it belongs at the end."
CONCAT_HISTORY = LoopReference(
    "concat_history",
    axes={"B": "dialog", "T": "round", "L": "token"},
    inputs=_history_inputs,
    outputs={"out": "B T*L"},
    reference=concat_history,
    no_loops="B T L",
    returns="tokens",
    regimes=("empty",),
    mistakes=(
        mistake(
            "hidden-rounds-included",
            "You keep the rounds that are not visible.",
            before=lambda inputs: {"visible": inputs["visible"] | True},
        ),
        mistake(
            "mask-inverted",
            "Your mask is the wrong way round: you keep the hidden rounds.",
            before=lambda inputs: {"visible": ~inputs["visible"]},
        ),
        _PREFIX,
        mistake("padding-not-moved", _PADDING_KEPT, words=same),
        mistake(
            "padding-not-moved",
            _PADDING_KEPT,
            before=lambda a: {
                "history": a["history"] * a["visible"][..., None],
                "visible": a["visible"] | True,
            },
            words=same,
        ),
        mistake(
            "padding-first",
            "Your padding stands before the tokens. It belongs at the end.",
            after=lambda _, rows: [np.roll(row, (row == 0).sum()) for row in rows],
        ),
        *(
            mistake(
                "sorted-by-token",
                "You sort the tokens by their ids, which scrambles the words.",
                arrange=lambda row, reverse=reverse: sorted(row, reverse=reverse),
            )
            for reverse in (True, False)
        ),
        mistake("order-reversed", "Your tokens come in reverse order.", arrange=lambda r: r[::-1]),
        mistake(
            "assumes-trailing-padding",
            "You end a round at its first padding token. Words may follow it.",
            words=lambda tokens: takewhile(bool, tokens),
        ),
        mistake(
            "assumes-trailing-padding",
            "You take a round's words to be its first tokens. Padding may stand anywhere.",
            words=lambda tokens: tokens[: len(_words(tokens))],
        ),
        mistake(
            "result-trimmed",
            "You cut the result at the longest dialog. Its length is always T · L.",
            after=lambda _, rows: rows[:, : (rows != 0).sum(axis=1).max()],
        ),
        mistake(
            "hidden-rounds-not-zeroed",
            "Your rows start right, but end in tokens where there should be padding.",
            fits=lambda _, right, got: np.array_equal(got[0] * (right[0] != 0), right[0]),
        ),
        mistake(
            "unstable-sort",
            "You keep the right tokens, but not in their order. A sort may reorder equal keys "
            "unless it is told not to, and does so from 17 elements on.",
            fits=lambda _, right, got: (
                np.array_equal(got[0] == 0, right[0] == 0)
                and np.array_equal(np.sort(got[0]), np.sort(right[0]))
                and (right[0].shape[1] > 16 or np.array_equal(got[0], right[0]))
            ),
        ),
    ),
)


def memory_attention(
    memory: Batch,
    query: Matrix,
    visible: Mask,
    *,
    match: Step = dot,
    normalise: Step = attend,
    read: Step = weighted_sum,
) -> tuple[Matrix, Matrix]:
    scores = [[match(fact, query[b]) for fact in facts] for b, facts in enumerate(memory)]
    alpha = normalise(scores, visible)
    return [*map(read, alpha, memory)], alpha


def _memory_inputs(draw: Drawing) -> None:
    memory, query = draw.data("memory", "B T d"), draw.data("query", "B d")
    visible = draw.put("visible", "B T", draw.real_items("B T", anywhere=True))
    draw.scale_dot_products(memory, query)
    if draw.regime == "shifted":
        memory[~visible, 0] = -1  # the hidden rounds score far above the visible ones


def _when_empty(weights: Step) -> Step:
    def normalise(scores: Matrix, visible: Mask) -> Matrix:
        rows = zip(scores, visible, attend(scores, visible), strict=True)
        return [alpha if any(shown) else weights(row) for row, shown, alpha in rows]

    return normalise


MEMORY_ATTENTION = LoopReference(
    "memory_attention",
    axes={"B": "dialog", "T": "round", "d": ""},
    inputs=_memory_inputs,
    outputs={"read": "B d", "alpha": "B T"},
    reference=memory_attention,
    no_loops="B T",
    regimes=("empty", "huge", "shifted", "zeros"),
    forbidden=r"\w*(scaled_dot_product|multi_head_attention|flex_attention)\w*",
    properties=(
        sums_to_one("alpha", "rounds"),
        zero_where_masked("alpha", "visible"),
        padding_changes_nothing("T"),
        order_is_irrelevant("T", "rounds"),
    ),
    mistakes=(
        *slips.wrong_masking("normalise", "visible", "hidden rounds"),
        mistake(
            "nan-with-no-round",
            "A dialog with no visible round gives NaN. A softmax over nothing but −inf is 0 / 0.",
            normalise=_when_empty(lambda row: [np.nan] * len(row)),
        ),
        *(
            mistake(
                "attends-with-no-round",
                "With no visible round you still attend. A softmax always sums to 1, however low "
                "the scores.",
                normalise=_when_empty(weights),
            )
            for weights in (lambda row: [1 / len(row)] * len(row), lambda row: attend([row])[0])
        ),
        mistake(
            "extra-residual",
            "You add the query to what was read. The model does that later.",
            after=lambda inputs, read, alpha: (read + inputs["query"], alpha),
        ),
        _PREFIX,
        *slips.wrong_similarity("match"),
        *slips.wrong_softmax("rounds", "normalise"),
        *slips.wrong_reads("rounds", "read"),
    ),
)
