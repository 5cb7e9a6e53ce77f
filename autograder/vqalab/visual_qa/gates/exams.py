"""The judge's side of a gate: set the exam, keep the labels, mark what comes back. NumPy only."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from vqalab.data import ANSWERS, DIALOG_ANSWERS, QUESTION_TYPES, TEMPLATES, Split, load_dataset
from vqalab.data.cache import Arrays
from vqalab.data.dataset import generate_split
from vqalab.data.dialogs import ROUNDS, draw_candidates
from vqalab.data.draw import Draw
from vqalab.data.features import GRID
from vqalab.data.scoring import lookup_scores
from vqalab.engine.model.gate import Assessment
from vqalab.visual_qa.gates import GATES, GatedModel
from vqalab.visual_qa.gates.floors import FLOORS, dialog_measures, question_measures

QUESTION_SCENES = 400
DIALOG_SCENES = 512  # whole batches, so that every sitting of a round has the same neighbours
_CELLS = ((0, 1, 2), (3, 4), (5, 6, 7))  # the rows, or columns, of regions that make up each cell
_RECALL = [TEMPLATES.index(f"what {topic} is it") for topic in ("color", "shape")]


@dataclass(frozen=True)
class Exam:
    """`inputs` is all that the worker gets. Its test rows are the sittings, one after another."""

    inputs: Arrays = field(repr=False)
    sittings: tuple[str, ...]  # the same questions each time, with one thing changed
    key: Arrays = field(repr=False)
    answers: int  # how many scores each test row needs


def make_exam(name: str, seed: int) -> Exam:
    """The course's training scenes, and questions on new scenes drawn from the seed."""
    gate = GATES[name]
    if gate.is_dialog:
        return _dialog_exam(seed, gate.reads_history)
    return _question_exam(seed, gate)


def assess(name: str, exam: Exam, outputs: Mapping[str, np.ndarray]) -> Assessment:
    """Hold what the worker sent, which may be anything, against the gate's floors."""
    parts = " and ".join(GATES[name].parts)
    scores, steps = np.asarray(outputs.get("scores")), np.asarray(outputs.get("steps"))
    if steps.shape == (2,) and steps.dtype.kind == "i" and 0 <= steps[0] < steps[1]:
        return Assessment(
            False,
            f"Training stopped at step {steps[0] + 1}: the loss was NaN, infinite or had no "
            f"gradient.\nCheck {parts} for a detached result, log(0), a division by zero, or a "
            "softmax over nothing but -inf.",
        )
    shape = (len(exam.inputs["test/scene"]), exam.answers)
    if scores.shape != shape or scores.dtype.kind != "f":
        return Assessment(
            False,
            f"The model's scores are not floating-point numbers of shape {shape}.\n"
            f"Check the shape and dtype of the result of {parts}.",
            is_certain=True,
        )
    if not np.isfinite(scores).all():
        return Assessment(
            False,
            "The model gave NaN or infinite scores.\n"
            f"Check {parts} on large inputs, such as a trained model produces.",
        )
    sittings = dict(zip(exam.sittings, np.split(scores, len(exam.sittings)), strict=True))
    measures = (dialog_measures if GATES[name].is_dialog else question_measures)(sittings, exam.key)
    missed = [floor for floor in FLOORS[name] if not floor.is_cleared(measures)]
    lines = [floor.describe(measures) for floor in FLOORS[name]]
    if missed:
        headline = f"The model missed a floor: {missed[0].title}."
        lines = [headline, *lines, f"{missed[0].suggests} Check {parts}."]
    else:
        main = "MRR" if GATES[name].is_dialog else "accuracy"
        lines = [f"The model learnt: {main} {measures[main]:.3f} on new scenes.", *lines]
    is_certain = any(floor.is_invariant for floor in missed)
    return Assessment(not missed, "\n".join(lines), measures, is_certain=is_certain)


def _per_cell(features: Float[np.ndarray, "S 64 34"]) -> Float[np.ndarray, "S 9 34"]:
    """The mean over each cell of the scene: a seventh of the regions, and of the work."""
    mean = np.array([np.isin(range(GRID), cell) / len(cell) for cell in _CELLS], dtype=np.float32)
    return np.kron(mean, mean) @ features.astype(np.float32)


@lru_cache(maxsize=2)
def _scenes(name: str, seed: int, size: int) -> tuple[Split, Arrays]:
    """New scenes, which are never stored, and the inputs that all exams on them share."""
    held_out = generate_split(name, seed, size)
    train, test = _per_cell(load_dataset().train.features), _per_cell(held_out.features)
    mean, spread = train.mean(axis=(0, 1)), train.std(axis=(0, 1)) + 1e-3
    return held_out, {
        # Not the seed itself, from which the worker could generate the labels.
        "seed": np.array([int(Draw(seed, "weights").unit() * 2**31)]),
        "train/features": ((train - mean) / spread).astype(np.float16),
        "test/features": ((test - mean) / spread).astype(np.float16),
    }


def _question_exam(seed: int, gate: GatedModel) -> Exam:
    held_out, shared = _scenes("gate questions", seed, QUESTION_SCENES)
    train, test = load_dataset().train.questions, held_out.questions
    wanted = [QUESTION_TYPES.index(name) for name in gate.question_types or QUESTION_TYPES]
    taught = np.flatnonzero(np.isin(train.type, wanted))
    if gate.stressed_type:
        stressed = np.flatnonzero(train.type == QUESTION_TYPES.index(gate.stressed_type))
        taught = np.concatenate([taught, stressed, stressed])
    asked = np.flatnonzero(np.isin(test.type, wanted))
    order = np.array(Draw(seed, "gate order").shuffled(range(len(asked))))
    scenes = {
        "plain": test.scene[asked],
        "other image": (test.scene[asked] + 1) % QUESTION_SCENES,
        "other order": test.scene[asked[order]],
    }
    inputs = {
        "train/scene": train.scene[taught].astype(np.int32),
        "train/tokens": train.tokens[taught].astype(np.uint8),
        "train/answer": train.answer[taught].astype(np.uint8),
        "test/scene": np.concatenate(list(scenes.values())),
        "test/tokens": test.tokens[np.concatenate([asked, asked, asked[order]])].astype(np.uint8),
    }
    key = {
        "answer": test.answer[asked],
        "type": test.type[asked],
        "order": order,
        "prior": lookup_scores(train.type, train.answer, test.type[asked], len(ANSWERS)),
        "lookup": lookup_scores(train.tokens, train.answer, test.tokens[asked], len(ANSWERS)),
    }
    return Exam(shared | inputs, tuple(scenes), key, len(ANSWERS))


def _dialog_exam(seed: int, with_history: bool) -> Exam:
    held_out, shared = _scenes("gate dialogs", seed, DIALOG_SCENES)
    train, test = load_dataset().train.rounds, held_out.rounds
    draw = Draw(seed, "gate rounds")
    early = np.flatnonzero(train.visible.sum(axis=1) <= 2)  # short histories are quick to read
    taught = early[:4000]
    if with_history:
        # The history alone answers one question in twelve. Repeated, these make up half, and are
        # learnt within the few steps that a gate has.
        recall = early[np.isin(train.template[early], _RECALL)]
        taught = np.concatenate([early[: 2 * len(recall)], recall, recall])
    # One round of each dialog, or a later round's history would give its answer away. Every second
    # dialog offers a question that the history answers, if it has one.
    is_recall = np.isin(test.template, _RECALL)
    asked = [
        draw.pick([row for row in dialog if number % 2 and is_recall[row]] or dialog)
        for number, dialog in enumerate(np.arange(len(test)).reshape(-1, ROUNDS).tolist())
    ]
    # Rounds of training dialogs stand in for the current round and later ones.
    visible, past = test.visible[asked], test.history[asked]
    decoys = [train.history[[draw.pick(range(len(train))) for _ in asked]] for _ in range(2)]
    histories = {"plain": np.where(visible[..., None], past, decoys[0])}
    if with_history:
        histories["other future"] = np.where(visible[..., None], past, decoys[1])
        histories["other past"] = decoys[0]
    inputs: Arrays = {
        "train/scene": train.scene[taught].astype(np.int32),
        "train/tokens": train.tokens[taught].astype(np.uint8),
        "train/history": train.history[taught].astype(np.uint8),
        "train/visible": train.visible[taught],
        "train/answer": train.answer[taught].astype(np.uint8),
        "test/scene": np.tile(test.scene[asked], len(histories)),
        "test/tokens": np.tile(test.tokens[asked], (len(histories), 1)).astype(np.uint8),
        "test/history": np.concatenate(list(histories.values())).astype(np.uint8),
        "test/visible": np.tile(visible, (len(histories), 1)),
    }
    key = {
        "answer": test.answer[asked],
        "candidates": draw_candidates(test.answer[asked], test.template[asked], train, draw),
        "recall": is_recall[asked],
        "popularity": np.bincount(train.answer, minlength=len(DIALOG_ANSWERS)),
    }
    return Exam(shared | inputs, tuple(histories), key, len(DIALOG_ANSWERS))
