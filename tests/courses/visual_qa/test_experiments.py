"""`vqalab experiment`, on a few dozen scenes and a few steps."""

import csv
import shutil

import pytest
from matplotlib.image import imread
from typer import Typer
from typer.testing import CliRunner

from gate_answers import OFFICIAL
from support import REPO, SOLUTIONS, solution_text, with_answer
from vqalab.data import dataset
from vqalab.errors import UsageError
from vqalab.experiments import figures, measures
from vqalab.experiments.bench import Bench
from vqalab.experiments.command import experiment
from vqalab.experiments.definitions import EXPERIMENTS


@pytest.fixture(autouse=True, scope="module")
def small_data(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VQALAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(dataset, "TRAINING_SCENES", 40)
        patch.setattr(dataset, "TEST_SCENES", 40)
        yield


@pytest.fixture
def run(tmp_path):
    app = Typer()
    app.command()(experiment)

    def invoke(*arguments, source=SOLUTIONS):
        words = ["--from", source, "--out", tmp_path / "out", "--steps", 2, *arguments]
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output

    return invoke


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_without_a_name_it_lists_them_all(run):
    listing = run()
    assert all(f"  {name} " in listing for name in EXPERIMENTS)


@pytest.mark.slow
def test_every_experiment_prints_its_table_and_writes_csv_and_figures(run, tmp_path):
    printed, out = run("all"), tmp_path / "out"
    for name in EXPERIMENTS:
        rows = read(out / f"{name}.csv")
        assert len(rows) >= 2 and all(row["name"] in printed for row in rows)
        assert not [row for row in rows if "nan" in row.values()]
        pictures = list(out.glob(f"{name}-*.png"))
        assert pictures and all(imread(picture).std() > 0.05 for picture in pictures)
    assert len(read(out / "dialog.csv")) == 3 + 7
    sizes = [int(row["total"]) for row in read(out / "parameters.csv")]
    assert sizes == [1_025_000, 2_049_000, 1_048_576_000 + 1000, 7_318_504]
    assert float(read(out / "entropy.csv")[-1]["overall"]) == pytest.approx(4.159, abs=1e-3)
    knows_truth, knows_near_misses = read(out / "ndcg.csv")[-2:]
    assert float(knows_truth["MRR"]) == 1 > float(knows_near_misses["MRR"])
    assert float(knows_truth["NDCG"]) < float(knows_near_misses["NDCG"])


def test_the_split_decides_which_scenes_are_scored(run, tmp_path):
    tables = []
    for split in ("validation", "test"):
        assert f"({split} scenes)" in " ".join(run("history", "--split", split).split())
        tables.append(read(tmp_path / "out" / "history.csv"))
    assert all(one != other for one, other in zip(*tables, strict=True))


def test_a_model_is_reused_until_its_parts_or_settings_change(run, tmp_path, monkeypatch):
    monkeypatch.setenv("VQALAB_CACHE", str(tmp_path / "cache"))
    file, table = tmp_path / "a2.py", tmp_path / "out" / "entropy.csv"
    file.write_text(source := solution_text("a2_stacked_attention"), encoding="utf-8")
    assert "Trained SAN, seed 0" in run("entropy", source=file)
    first = read(table)

    entropy = "def attention_entropy(p):\n    return -(p * p.log()).sum(1)"
    file.write_text(with_answer(source, entropy), encoding="utf-8")
    printed = run("entropy", "--seeds", 2, source=file)
    assert "seed 0" not in printed and "Trained SAN, seed 1" in printed
    by_seed = {row["seed"]: row for row in read(table) if row["name"] == "hop 1"}
    assert by_seed["0"] == first[0]
    mean = (float(by_seed["0"]["count"]) + float(by_seed["1"]["count"])) / 2
    assert float(by_seed["mean"]["count"]) == pytest.approx(mean, abs=1e-4)

    assert "Trained" in run("entropy", "--steps", 1, source=file)
    file.write_text(source.replace("attended + u", "attended + 2 * u"), encoding="utf-8")
    assert "Trained" in run("entropy", source=file)


def test_parts_that_are_not_started_are_named_before_any_training(run, tmp_path):
    shutil.copytree(SOLUTIONS, tmp_path / "work")
    shutil.copy(REPO / "assignments" / "a3_coattention.py", tmp_path / "work")
    with pytest.raises(UsageError, match=r"Not started.*phrase_features.*CoAttention"):
        run("hops", "vqa", source=tmp_path / "work")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dialogue"], "did you mean 'dialog'"),
        (["vqa", "--device", "abacus"], "cannot use the device 'abacus'"),
        (["vqa", "--device", "cuda:99"], "cannot use the device 'cuda:99'"),
        (["vqa", "--split", "train"], "Choose validation or test"),
        (["vqa", "--from", "nowhere"], "nowhere"),
    ],
)
def test_a_wrong_argument_is_named(run, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        run(*arguments)


def test_a_part_that_raises_is_reported_with_the_way_to_find_it(run, tmp_path):
    file = tmp_path / "a2.py"
    source = solution_text("a2_stacked_attention").replace("attended + u", "attended @ u")
    file.write_text(source, encoding="utf-8")
    with pytest.raises(UsageError, match=r"(?s)RuntimeError.*vqalab test -k SANLayer"):
        run("hops", source=file)


def test_hiding_the_history_changes_only_a_model_that_reads_it():
    bench = Bench(OFFICIAL, steps=20)
    blind, reading = (
        measures.by_history_length(bench.trained(n)) for n in ("none+disc", "hre+disc")
    )
    assert len(set(blind.values())) == 1 < len(set(reading.values()))


def test_figures_cope_with_a_first_round_and_a_single_step():
    trained = Bench(OFFICIAL, steps=1).trained("moving+gen")
    titles = [axes.get_title() for axes in figures.attention_figure(trained, [0]).axes]
    assert titles == ["scene", "first look", "after moving", "no earlier round"]
    assert len(figures.candidates_figure(trained, 0).axes[1].patches) == 10
    assert len(figures.curves_figure({"one": trained.curve}).axes[0].lines[0].get_xdata()) == 1
