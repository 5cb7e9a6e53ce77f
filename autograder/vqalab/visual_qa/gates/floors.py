"""What a gate measures, and what each measure has to reach. docs/gates.md has the evidence."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vqalab.data import QUESTION_TYPES
from vqalab.data.cache import Arrays
from vqalab.data.dialogs import CANDIDATES
from vqalab.data.scoring import candidate_places, correct

Measures = Mapping[str, float]

RANDOM_MRR = sum(1 / place for place in range(1, CANDIDATES + 1)) / CANDIDATES
ROUNDING = 1e-3  # two scores that differ by less are the same


def _share_unchanged(scores: np.ndarray, again: np.ndarray) -> float:
    with np.errstate(over="ignore"):
        return float(np.mean(np.abs(scores - again).max(axis=1) <= ROUNDING))


def question_measures(scores: Arrays, key: Arrays) -> dict[str, float]:
    def accuracy(scores: np.ndarray) -> float:
        return float(correct(scores, key["answer"]).mean())

    measures = {
        "accuracy": accuracy(scores["plain"]),
        "accuracy with swapped images": accuracy(scores["other image"]),
        "no-image prior": accuracy(key["prior"]),
        "question lookup": accuracy(key["lookup"]),
        "share unchanged": _share_unchanged(scores["plain"][key["order"]], scores["other order"]),
    }
    right = correct(scores["plain"], key["answer"])
    for index in np.unique(key["type"]):
        measures[f"{QUESTION_TYPES[index]} accuracy"] = float(right[key["type"] == index].mean())
    return measures


def dialog_measures(scores: Arrays, key: Arrays) -> dict[str, float]:
    def mrr(scores: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return float(np.mean(1 / candidate_places(scores, key["answer"], key["candidates"])[rows]))

    plain = scores["plain"]
    measures = {
        "MRR": mrr(plain),
        "answer popularity": mrr(np.broadcast_to(key["popularity"], plain.shape)),
    }
    if "other past" in scores:
        measures["MRR on 'it'"] = mrr(plain, key["recall"])
        measures["MRR with another history"] = mrr(scores["other past"], key["recall"])
        measures["share unchanged"] = _share_unchanged(plain, scores["other future"])
    return measures


@dataclass(frozen=True)
class Floor:
    """`measure` must reach `margin`, on top of the measure `baseline` if there is one."""

    title: str
    measure: str
    baseline: str | None
    margin: float
    suggests: str
    is_invariant: bool = False  # right parts clear it however badly the training went

    def level(self, measures: Measures) -> float:
        return self.margin + (measures[self.baseline] if self.baseline else 0)

    def is_cleared(self, measures: Measures) -> bool:
        return measures[self.measure] >= self.level(measures)

    def describe(self, measures: Measures) -> str:
        mark = "ok    " if self.is_cleared(measures) else "MISSED"
        found, needed = measures[self.measure], self.level(measures)
        return f"  {mark} {self.title}: {self.measure} {found:.3f}, needs {needed:.3f}"


# A failed gate explains the first floor that it missed, so the more telling ones come first.
_LOOKS = (
    Floor(
        "beat the no-image prior",
        "accuracy",
        "no-image prior",
        0.1,
        "It does little better than the commonest answer to each type of question, so the image "
        "or the question is lost on the way to the scores.",
    ),
    Floor(
        "beat a lookup by question text",
        "accuracy",
        "question lookup",
        0.1,
        "It knows no more than the question gives away, so the image is lost on the way.",
    ),
    Floor(
        "do worse with swapped images",
        "accuracy",
        "accuracy with swapped images",
        0.1,
        "It does as well with another scene's image, so it does not look at its own.",
    ),
)
# A softmax over the batch learns colours well on some seeds, so accuracy cannot expose it.
_ALONE = Floor(
    "ignore the rest of the batch",
    "share unchanged",
    None,
    0.95,
    "A question's scores change with the other questions of its batch. A softmax or a sum may run "
    "over axis 0, or a `view` may stand where a transpose belongs.",
    is_invariant=True,
)
_ATTENDS = Floor(
    "attend to the object",
    "color accuracy",
    None,
    0.8,
    "It names colours far less well than attention to the right object would. "
    "Attention may be uniform, normalised over the wrong axis, or blind to the question.",
)
_RANKS = (
    Floor(
        "reach twice a random ranking",
        "MRR",
        None,
        2 * RANDOM_MRR,
        "It ranks the answers no better than chance. Its scores may all tie, which counts against "
        "it, or have the wrong sign.",
    ),
    Floor(
        "beat ranking by popularity",
        "MRR",
        "answer popularity",
        0.04,
        "It has learnt no more than which answers are common, so its scores ignore the question.",
    ),
)
_CANNOT_CHEAT = Floor(
    "ignore this round and later ones",
    "share unchanged",
    None,
    1.0,
    "Its scores change with rounds that are not visible, so in training it read the answer. "
    "Remember the first round, where nothing is visible.",
    is_invariant=True,
)
_REMEMBERS = Floor(
    "use the history",
    "MRR on 'it'",
    "MRR with another history",
    0.15,
    "On 'what color is it' and 'what shape is it', another dialog's history serves it as well as "
    "its own, so the visible rounds are lost or scrambled.",
)
_MOVES = Floor(
    "answer spatial questions",
    "spatial accuracy",
    None,
    0.92,
    "It cannot find an object's neighbour, so each map is not being moved by its own kernel.",
)

FLOORS = {
    "ibowimg": _LOOKS,
    "lstm_product": _LOOKS,
    "san": (_ALONE, *_LOOKS, _ATTENDS),
    "hiecoatt": (_ALONE, *_LOOKS, _ATTENDS),
    "late_fusion": (_CANNOT_CHEAT, *_RANKS, _REMEMBERS),
    "memory_network": (_CANNOT_CHEAT, *_RANKS, _REMEMBERS),
    "generative": _RANKS,
    "relations": (_MOVES,),
}
