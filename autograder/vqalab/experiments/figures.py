"""The pictures that experiments save and lessons show. Nothing here touches pyplot's state."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float, UInt8
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vqalab.data import ANSWERS, DIALOG_ANSWERS, Rounds, decode, load_split
from vqalab.data.dialogs import ROUNDS
from vqalab.data.features import GRID
from vqalab.data.scenes import SIZE
from vqalab.data.scoring import candidate_places
from vqalab.models.catalog import Trained
from vqalab.models.dialog import DialogModel
from vqalab.models.evaluation import Table, attention

MARKED, PLAIN = "tab:orange", "tab:blue"
LEGIBLE = 11  # points, for text that carries a figure's meaning


def _chart(title: str, x_label: str, y_label: str, width: float = 8) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _columns(table: Table) -> list[str]:
    return list(dict.fromkeys(column for row in table.values() for column in row))


def bars_figure(
    table: Table, title: str, unit: str, columns: Sequence[str] | None = None
) -> Figure:
    """A group of bars for each column of the table, and a colour for each row."""
    columns = columns or _columns(table)
    figure, axes = _chart(title, "", unit, width=max(8, 3.5 + 0.24 * len(table) * len(columns)))
    width = 0.84 / len(table)
    for index, (label, row) in enumerate(table.items()):
        middles = np.arange(len(columns)) + (index - (len(table) - 1) / 2) * width
        bars = axes.bar(middles, [row.get(name, np.nan) for name in columns], width, label=label)
        axes.bar_label(bars, fmt=lambda value: f"{value:.2f}".removeprefix("0"), fontsize=7)
    axes.set_xticks(range(len(columns)), columns)
    return _with_legend(figure)


def lines_figure(table: Table, title: str, x_label: str, unit: str) -> Figure:
    """A line for each row of the table, through its columns."""
    figure, axes = _chart(title, x_label, unit)
    for label, row in table.items():
        axes.plot(list(row), list(row.values()), marker="o", label=label)
    return _with_legend(figure)


def curves_figure(curves: Mapping[str, Sequence[float]]) -> Figure:
    """Training losses, each smoothed over a fortieth of its steps."""
    figure, axes = _chart("Learning curves", "training step", "loss, in nats (running mean)")
    for label, losses in curves.items():
        window = max(len(losses) // 40, 1)
        smooth = np.convolve(losses, np.ones(window) / window, mode="valid")
        axes.plot(np.arange(window, len(losses) + 1), smooth, label=label)
    axes.set_ylim(bottom=0)
    return _with_legend(figure)


def draw_scene(
    axes: Axes, image: UInt8[np.ndarray, "32 32 3"], weights: Float[np.ndarray, " 64"] | None = None
) -> None:
    """A picture. With `weights`, each region is lit in proportion to its attention."""
    pixels = image / 255
    if weights is not None:
        light = np.clip(weights / max(weights.max(), 1e-9), 0, 1).reshape(GRID, GRID)
        pixels = pixels * (0.25 + 0.75 * np.kron(light, np.ones((SIZE // GRID,) * 2)))[..., None]
        axes.set_xlabel(f"brightest: {weights.max():.2f}", fontsize=10)
    axes.imshow(pixels, interpolation="nearest")
    axes.set(xticks=[], yticks=[])


def _draw_words(axes: Axes, words: list[str], levels: Mapping[str, np.ndarray]) -> None:
    weights = np.array([level[: len(words)] for level in levels.values()])
    axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (level, word), weight in np.ndenumerate(weights):
        style = {"ha": "center", "va": "center", "color": "white" if weight > 0.6 else "black"}
        axes.text(word, level, f"{weight:.2f}".removeprefix("0"), style, fontsize=LEGIBLE)
    axes.set_xticks(range(len(words)), words, fontsize=LEGIBLE)
    axes.set_yticks(range(len(levels)), [name.split()[0] for name in levels], fontsize=LEGIBLE)
    axes.set_title("attention over the words", fontsize=LEGIBLE)


def _earlier_rounds(rounds: Rounds, row: int) -> list[str]:
    return ["{}? {}".format(*rounds.text(earlier)) for earlier in range(row - row % ROUNDS, row)]


def _draw_rounds(axes: Axes, rounds: Rounds, row: int, weights: np.ndarray) -> None:
    lines = _earlier_rounds(rounds, row)
    colors = [MARKED if turn == rounds.referent[row] else PLAIN for turn in range(len(lines))]
    axes.barh(range(len(lines)), weights[: len(lines)], color=colors, alpha=0.45)
    for turn, line in enumerate(lines):
        axes.text(0.02, turn, f"{line}  ({weights[turn]:.2f})", va="center", fontsize=LEGIBLE)
    axes.set_yticks(range(len(lines)), [str(turn + 1) for turn in range(len(lines))])
    axes.set(xlim=(0, 1), ylim=(ROUNDS - 1.5, -0.5))
    remark = " (orange says what 'it' is)" if rounds.follow_up[row] else ""
    axes.set_title(
        f"attention over rounds{remark}" if lines else "no earlier round", fontsize=LEGIBLE
    )


def attention_figure(trained: Trained, rows: Sequence[int], split: str = "test") -> Figure:
    """For each question or round: the picture, and every map that the model attends by."""
    data, is_dialog = load_split(split), isinstance(trained.model, DialogModel)
    asked, answers = (data.rounds, DIALOG_ANSWERS) if is_dialog else (data.questions, ANSWERS)
    scores, maps = attention(trained, np.asarray(rows), split)
    over_words = [name for name in maps if name.endswith("words")]
    over_regions = [name for name in maps if name not in (*over_words, "rounds")]
    pictures = ["scene", *over_regions]
    # Text goes under the pictures: beside them, it would shrink with a narrow page.
    has_text = over_words or "rounds" in maps
    layout = [pictures, ["text"] * len(pictures)] if has_text else [pictures]
    heights = (2.6, 1.9)[: len(layout)]
    figure = Figure(figsize=(7.5, 0.4 + (0.3 + sum(heights)) * len(rows)), layout="constrained")
    legend = ": a brighter region has more attention" if over_regions else ""
    figure.suptitle(trained.title + legend, weight="bold", fontsize=12)
    lines = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for index, (line, row) in enumerate(zip(lines, rows, strict=True)):
        (question, truth), image = asked.text(row), data.images[asked.scene[row]]
        said = answers[scores[index].argmax()]
        line.suptitle(f"{question}?\ntruth: {truth}; model: {said}", fontsize=12)
        panels = line.subplot_mosaic(layout, height_ratios=heights)
        for name in pictures:
            draw_scene(panels[name], image, maps[name][index] if name in maps else None)
            panels[name].set_title(name, fontsize=LEGIBLE)
        if over_words:
            levels = {name: maps[name][index] for name in over_words}
            _draw_words(panels["text"], decode(asked.tokens[row]).split(), levels)
        elif "rounds" in maps:
            _draw_rounds(panels["text"], data.rounds, row, maps["rounds"][index])
    return figure


def candidates_figure(trained: Trained, row: int, top: int = 10, split: str = "test") -> Figure:
    """A round's scene and history, and the candidates that the model ranks highest."""
    data = load_split(split)
    rounds, candidates = data.rounds, data.candidates[row]
    scores, _ = attention(trained, np.array([row]), split)
    place = candidate_places(scores, rounds.answer[[row]], candidates[None])[0]
    best = candidates[np.argsort(-scores[0, candidates], kind="stable")[:top]]
    question, truth = rounds.text(row)
    figure = Figure(figsize=(9, 4), layout="constrained")
    figure.suptitle(
        f"{trained.title}: {question}?\nThe truth, '{truth}' (orange), has rank {place}"
    )
    panels = figure.subplot_mosaic("sc;hc", height_ratios=(2, 1))
    draw_scene(panels["s"], data.images[rounds.scene[row]])
    history = "\n".join(["Earlier rounds:", *(_earlier_rounds(rounds, row) or ["none"])])
    panels["h"].text(0, 1, history, va="top", fontsize=9)
    panels["h"].set_axis_off()
    colors = [MARKED if answer == rounds.answer[row] else PLAIN for answer in best]
    bars = panels["c"].barh(
        [DIALOG_ANSWERS[a] for a in best], np.exp(scores[0, best]), color=colors
    )
    panels["c"].bar_label(bars, fmt="%.3f", fontsize=8, padding=2)
    panels["c"].set(xlabel="probability", xlim=(0, 1.12))
    panels["c"].invert_yaxis()
    return figure
