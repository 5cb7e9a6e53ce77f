"""Every experiment by name: the models that it trains, its table and its figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from vqalab.data import QUESTION_TYPES, load_split
from vqalab.experiments import measures
from vqalab.experiments.bench import Bench
from vqalab.experiments.figures import (
    attention_figure,
    bars_figure,
    candidates_figure,
    curves_figure,
    lines_figure,
)
from vqalab.models.catalog import blueprint
from vqalab.models.evaluation import (
    Row,
    Table,
    answer_scores,
    dialog_baseline_scores,
    dialog_baselines,
    evaluate,
    vqa_baselines,
)

Figures = dict[str, Figure]

LECTURE_VQA = ("ibowimg", "lstm_product", "san", "hiecoatt")
DISCRIMINATIVE = ("none+disc", "lf+disc", "hre+disc", "mn+disc")
GENERATIVE = ("lf+gen", "hre+gen", "mn+gen")
HOPS = ("san1", "san", "san3")
SPATIAL = ("san", "hiecoatt", "moving")
ALL_DIALOG = (*DISCRIMINATIVE, *GENERATIVE, "moving+disc")
RANKED = ("mn+gen", "mn+disc", "moving+disc")
CONTRASTED = ("mn+gen", "mn+contrastive", "moving+gen", "moving+contrastive")
HELD_OUT = ("red circle", "blue square")
MRR_COLUMNS = ("MRR", "MRR it", "MRR other")


@dataclass(frozen=True)
class Experiment:
    summary: str
    models: tuple[str, ...]
    measure: Callable[[Bench], Table]
    draw: Callable[[Bench, Table], Figures]
    own_parts: tuple[str, ...] = ()  # exercises that it uses, beside those of its models

    @property
    def parts(self) -> tuple[str, ...]:
        of_models = (part for name in self.models for part in blueprint(name).parts)
        return tuple(dict.fromkeys([*of_models, *self.own_parts]))


def _each(bench: Bench, names: Iterable[str], row: Callable[..., Row] = evaluate) -> Table:
    return {trained.title: row(trained, split=bench.split) for trained in map(bench.trained, names)}


def _curves(bench: Bench, names: Iterable[str]) -> Figure:
    return curves_figure({trained.title: trained.curve for trained in map(bench.trained, names)})


def _questions(bench: Bench, *types: str) -> list[int]:
    """Questions of these types: the first ones, so that no example is picked for its looks."""
    questions = load_split(bench.split).questions
    rows: list[int] = []
    for name in types:
        of_type = np.flatnonzero(questions.type == QUESTION_TYPES.index(name)).tolist()
        rows.append(
            next(row for row in of_type if questions.scene[row] not in questions.scene[rows])
        )
    return rows


def _follow_ups(bench: Bench, opening: str, how_many: int) -> list[int]:
    """The first "it" questions that start so, have an answer, and follow three rounds or more."""
    rounds = load_split(bench.split).rounds
    late = np.flatnonzero(rounds.follow_up & rounds.visible[:, 2]).tolist()
    texts = {row: rounds.text(row) for row in late}
    return [r for r, (q, a) in texts.items() if q.startswith(opening) and a != "nothing"][:how_many]


def _draw_vqa(bench: Bench, table: Table) -> Figures:
    rows = _questions(bench, "color", "shape", "count")
    return {
        "accuracy": bars_figure(table, "Accuracy by question type", "accuracy"),
        "curves": _curves(bench, LECTURE_VQA),
        "san": attention_figure(bench.trained("san"), rows, bench.split),
        "hiecoatt": attention_figure(bench.trained("hiecoatt"), rows, bench.split),
    }


def _draw_dialog(bench: Bench, table: Table) -> Figures:
    title = "Ranking 100 candidates: all rounds, those with 'it', and the others"
    return {
        "mrr": bars_figure(table, title, "mean reciprocal rank", MRR_COLUMNS),
        "curves-disc": _curves(bench, DISCRIMINATIVE),
        "curves-gen": _curves(bench, GENERATIVE),
        "candidates": candidates_figure(
            bench.trained("mn+disc"), _follow_ups(bench, "what color", 1)[0], split=bench.split
        ),
    }


def _draw_parameters(bench: Bench, table: Table) -> Figures:
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    axes = figure.subplots()
    totals = [row["total"] for row in table.values()]
    axes.bar_label(axes.barh(list(table), totals, log=True), fmt="{:,.0f}", padding=3)
    axes.set(title="Width 1,024 and 1,000 answers", xlabel="parameters", xlim=(1e5, 2e10))
    axes.invert_yaxis()
    return {"sizes": figure}


def _draw_rounds(bench: Bench, table: Table) -> Figures:
    title = "Which round is read, when 'it' was not set by the latest"
    return {
        "weights": bars_figure(table, title, "mean attention"),
        "attention": attention_figure(
            bench.trained("mn+disc"), _follow_ups(bench, "what color", 3), bench.split
        ),
    }


def _draw_spatial(bench: Bench, table: Table) -> Figures:
    return {
        "accuracy": bars_figure(table, "Accuracy by question type", "accuracy"),
        "curves": _curves(bench, SPATIAL),
        "attention": attention_figure(
            bench.trained("moving"), _questions(bench, *["spatial"] * 4), bench.split
        ),
    }


def _draw_swapped(bench: Bench, table: Table) -> Figures:
    title, columns = "Does the dialog model look at the image?", ("right image", "swapped image")
    return {
        "mrr": bars_figure(table, title, "mean reciprocal rank", columns),
        "attention": attention_figure(
            bench.trained("moving+disc"), _follow_ups(bench, "what is", 3), bench.split
        ),
    }


def _measure_ndcg(bench: Bench) -> Table:
    of_models = {
        model.title: answer_scores(model, split=bench.split) for model in map(bench.trained, RANKED)
    }
    scorers = dialog_baseline_scores(bench.split) | of_models | measures.oracle_scores(bench.split)
    return {
        name: measures.mrr_and_ndcg(s, bench.parts["ndcg"], bench.split)
        for name, s in scorers.items()
    }


def _measure_pairs(bench: Bench) -> Table:
    return {
        blueprint(name).title: measures.unseen_pairs(
            bench.trained(name, HELD_OUT), bench.trained(name), HELD_OUT, bench.split
        )
        for name in SPATIAL
    }


def _bars(
    title: str, unit: str, columns: Sequence[str] | None = None
) -> Callable[[Bench, Table], Figures]:
    return lambda _, table: {"bars": bars_figure(table, title, unit, columns)}


EXPERIMENTS = {
    "vqa": Experiment(
        "Accuracy of the lecture's VQA models, by question type",
        LECTURE_VQA,
        lambda bench: vqa_baselines(bench.split) | _each(bench, LECTURE_VQA),
        _draw_vqa,
    ),
    "dialog": Experiment(
        "The lecture's dialog encoders and decoders, with 'it' questions apart",
        DISCRIMINATIVE + GENERATIVE,
        lambda bench: dialog_baselines(bench.split) | _each(bench, DISCRIMINATIVE + GENERATIVE),
        _draw_dialog,
    ),
    "entropy": Experiment(
        "Entropy of SAN's attention at each hop, in nats",
        ("san",),
        lambda b: measures.entropy_per_hop(b.trained("san"), b.parts["attention_entropy"], b.split),
        _bars("How widely SAN's attention spreads, by question type", "entropy, in nats"),
        ("attention_entropy",),
    ),
    "likelihood": Experiment(
        "MRR of generative decoders, by summed and by mean log-likelihood",
        GENERATIVE,
        lambda bench: _each(bench, GENERATIVE, measures.summed_and_mean),
        _bars("Ranking by an answer's summed or mean log-likelihood", "mean reciprocal rank"),
    ),
    "history": Experiment(
        "MRR on 'it' questions with the latest 0 to 4 rounds visible",
        DISCRIMINATIVE,
        lambda bench: _each(bench, DISCRIMINATIVE, measures.by_history_length),
        lambda _, table: {
            "mrr": lines_figure(
                table, "What history is worth", "latest rounds visible", "MRR on 'it' questions"
            )
        },
    ),
    "parameters": Experiment(
        "Parameters of the three fusion heads, at the papers' sizes",
        (),
        lambda bench: measures.head_sizes(bench.parts),
        _draw_parameters,
        ("ConcatFusion", "ProductFusion"),
    ),
    "hops": Experiment(
        "Accuracy of SAN with one, two and three hops",
        HOPS,
        lambda bench: {
            f"{hops}-hop SAN": evaluate(bench.trained(name), split=bench.split)
            for hops, name in enumerate(HOPS, 1)
        },
        _bars("Do more hops help? Accuracy by question type", "accuracy"),
    ),
    "rounds": Experiment(
        "The memory network's attention over rounds, when 'it' was not set by the latest",
        ("mn+disc",),
        lambda bench: measures.rounds_read(bench.trained("mn+disc"), bench.split),
        _draw_rounds,
    ),
    "spatial": Experiment(
        "Accuracy of moving attention against SAN and HieCoAtt, each on its own schedule",
        SPATIAL,
        lambda bench: vqa_baselines(bench.split) | _each(bench, SPATIAL),
        _draw_spatial,
    ),
    "swapped": Experiment(
        "MRR of each dialog model with the right image and with another scene's",
        ALL_DIALOG,
        lambda bench: _each(bench, ALL_DIALOG, measures.right_and_swapped),
        _draw_swapped,
    ),
    "contrastive": Experiment(
        "The generative decoder with and without the contrastive term",
        CONTRASTED,
        lambda bench: dialog_baselines(bench.split) | _each(bench, CONTRASTED),
        _bars("Does a contrastive term help generation?", "mean reciprocal rank", MRR_COLUMNS),
    ),
    "ndcg": Experiment(
        "MRR against NDCG, where a near miss has half the truth's relevance",
        RANKED,
        _measure_ndcg,
        _bars("MRR rewards the truth alone; NDCG also rewards near misses", "score"),
        ("ndcg",),
    ),
    "pairs": Experiment(
        f"Accuracy after training without any {' or '.join(HELD_OUT)}",
        SPATIAL,
        _measure_pairs,
        _bars(
            f"Trained without any {' or '.join(HELD_OUT)}", "accuracy on questions about an object"
        ),
    ),
}
