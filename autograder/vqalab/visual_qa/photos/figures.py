"""Photographs, their questions, and a model's attention drawn over them."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from vqalab.errors import printable
from vqalab.models.catalog import Trained
from vqalab.models.training import Examples
from vqalab.visual_qa.photos.backbone import GRID
from vqalab.visual_qa.photos.collection import Collection
from vqalab.visual_qa.photos.dataset import Photos
from vqalab.visual_qa.photos.images import open_photo
from vqalab.visual_qa.photos.vocabulary import answer_of

_SHOWN_SIDE = 320  # pixels
_ORANGE = (1.0, 0.4, 0.0)
_STRONGEST = 0.7  # opacity, so that what lies below can still be made out
_LINE_WIDTH, _MOST_LINES = 90, 2
_LIKELIEST = 3


class Asked(NamedTuple):
    photo: Image.Image
    text: str
    truth: str | None = None


def held_out_question(collection: Collection, row: int) -> Asked:
    question = collection.held_out[row]
    photo = open_photo(collection.files[question.image], _SHOWN_SIDE)
    return Asked(photo, question.text, answer_of(question))


def question_figure(asked: Asked) -> Figure:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    _caption(figure, asked.text, f"answer: {asked.truth}")
    _draw_photo(figure.subplots(), asked.photo)
    return figure


def held_out_attention(trained: Trained, photos: Photos, rows: Sequence[int]) -> Figure:
    asked = [held_out_question(photos.collection, row) for row in rows]
    examples = photos.held_out.select(np.array(rows))
    return attention_figure(trained, examples, asked, photos.vocabulary.answers)


@torch.no_grad()
def attention_figure(
    trained: Trained, examples: Examples, asked: Sequence[Asked], answers: Sequence[str]
) -> Figure:
    """A line for each question: the photograph, then each of the model's maps over its regions."""
    model: Any = trained.model
    inputs = examples.batch(np.arange(len(examples)), model)
    scores, maps = model.attend(*inputs) if hasattr(model, "attend") else (model(*inputs), {})
    maps = {name: each.cpu().numpy() for name, each in maps.items() if not name.endswith("words")}
    likeliest = scores.softmax(dim=1).topk(min(_LIKELIEST, len(answers)))

    figure = Figure(
        figsize=(max(9, 3 + 3 * len(maps)), 0.4 + 3.1 * len(asked)), layout="constrained"
    )
    legend = ": the more orange, the more attention" if maps else ""
    figure.suptitle(trained.title + legend, weight="bold", fontsize=12)
    lines = figure.subfigures(len(asked), squeeze=False)[:, 0]
    for row, (line, question) in enumerate(zip(lines, asked, strict=True)):
        ranked = zip(likeliest.indices[row].tolist(), likeliest.values[row].tolist(), strict=True)
        said = "model: " + ", ".join(f"{answers[index]} ({chance:.0%})" for index, chance in ranked)
        _caption(
            line, question.text, f"truth: {question.truth}; {said}" if question.truth else said
        )
        plain, *lit = line.subplots(1, 1 + len(maps), squeeze=False)[0]
        _draw_photo(plain, question.photo)
        for axes, (name, weights) in zip(lit, maps.items(), strict=True):
            _draw_photo(axes, question.photo, weights[row])
            axes.set_xlabel(f"{name}; highest: {weights[row].max():.2f}", fontsize=10)
    return figure


def _caption(figure: Any, *texts: str) -> None:
    lines = [textwrap.fill(printable(text), _LINE_WIDTH, max_lines=_MOST_LINES) for text in texts]
    figure.suptitle("\n".join(lines), fontsize=11, parse_math=False)  # a $ is only a dollar


def _draw_photo(
    axes: Axes, photo: Image.Image, weights: Float[np.ndarray, " R"] | None = None
) -> None:
    """With `weights` it is grey, and each region is coloured in proportion to its attention.

    Lighting the regions, as on the drawings, would hide attention that falls on a dark object.
    """
    shown = photo.copy()
    shown.thumbnail((2 * _SHOWN_SIDE, 2 * _SHOWN_SIDE))
    edges = (0, shown.width, shown.height, 0)
    axes.imshow(shown if weights is None else shown.convert("L").convert("RGB"), extent=edges)
    if weights is not None:
        share = np.clip(weights / max(weights.max(), 1e-9), 0, 1).reshape(GRID, GRID)
        tint = np.dstack([np.full((GRID, GRID, 3), _ORANGE), _STRONGEST * share])
        axes.imshow(tint, extent=edges, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
