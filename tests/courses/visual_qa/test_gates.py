"""One seed of each kind of outcome. benchmarks/gates.py measures the spread over many."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from safetensors.torch import load_file

from gate_answers import BROKEN, OFFICIAL, STYLES, altered
from vqalab.data.dataset import generate_split
from vqalab.files import cache_folder
from vqalab.models.catalog import blueprint
from vqalab.visual_qa.gates import GATES, training
from vqalab.visual_qa.gates.exams import DIALOG_SCENES, assess, make_exam
from vqalab.visual_qa.gates.pretrained import WEIGHTS
from vqalab.visual_qa.gates.pretraining import pretrain
from vqalab.visual_qa.gates.training import train_and_predict

pytestmark = pytest.mark.slow

SEED = 2**70 + 1


def sit(gate, parts):
    exam = make_exam(gate, SEED)
    return assess(gate, exam, train_and_predict(gate, {**OFFICIAL, **parts}, exam.inputs))


def shorten(monkeypatch, gate, steps):
    monkeypatch.setitem(training.SCHEDULES, gate, replace(training.SCHEDULES[gate], steps=steps))


@pytest.mark.parametrize("gate", GATES)
def test_right_answers_in_another_style_pass(gate):
    result = sit(gate, {part: STYLES["second style"][part] for part in GATES[gate].parts})
    assert result.passed, result.message


@pytest.mark.parametrize(
    ("gate", "fault", "headline"),
    [
        ("ibowimg", "zeroed image", "beat the no-image prior"),
        ("san", "uniform attention", "attend to the object"),
        ("san", "softmax over the batch", "ignore the rest of the batch"),
        ("generative", "constant scores", "reach twice a random ranking"),
        ("memory_network", "sees the current round", "ignore this round and later ones"),
        ("late_fusion", "no history", "use the history"),
        ("lstm_product", "NaN scores", "stopped at step 1"),
        ("relations", "returns its input", "answer spatial questions"),
    ],
)
def test_a_broken_model_fails_and_is_told_why(gate, fault, headline):
    result = sit(gate, BROKEN[gate, fault])
    assert not result.passed
    assert headline in result.message.partition("\n")[0]
    assert GATES[gate].parts[0] in result.message
    assert result.is_certain == headline.startswith("ignore")


def test_a_detached_part_fails_rather_than_raises():
    result = sit("ibowimg", altered("ConcatFusion", lambda part, v, q: part(v, q).detach()))
    assert not result.passed and "no gradient" in result.message


def test_the_order_and_values_of_a_students_layers_change_nothing(monkeypatch):
    class Reversed(STYLES["second style"]["SANLayer"]):
        forward = OFFICIAL["SANLayer"].forward

        def __init__(self, d, k):
            super().__init__(d, k)
            self.W_P.weight.data.fill_(7)

    shorten(monkeypatch, "san", 10)
    inputs = make_exam("san", SEED).inputs
    first, second = (
        train_and_predict("san", p, inputs) for p in (OFFICIAL, {"SANLayer": Reversed})
    )
    assert np.array_equal(first["scores"], second["scores"])


@pytest.mark.parametrize("gate", ["san", "memory_network"])
def test_whatever_the_worker_sends_gets_a_verdict(gate):
    exam = make_exam(gate, SEED)
    shape = (len(exam.inputs["test/scene"]), exam.answers)
    noise = np.random.RandomState(0).uniform(-1, 1, shape)
    truth = np.eye(exam.answers)[np.tile(exam.key["answer"], len(exam.sittings))]
    for scores in (
        np.zeros(shape),
        np.zeros(shape, bool),
        np.zeros(shape, complex),
        np.zeros(0),
        noise.T,
        noise * 1.7e308,
        np.where(truth, np.inf, 0),
        np.where(truth, 1, np.nan),
        truth,  # the same under every image and history, so it cannot have used them
    ):
        for steps in (np.array([1, 1]), np.array("text"), np.array([[1, 2], [3, 4]])):
            result = assess(gate, exam, {"scores": scores, "steps": steps})
            assert not result.passed and result.message
            assert np.isfinite(list(result.measures.values())).all()
    assert not assess(gate, exam, {}).passed


@pytest.mark.parametrize("gate", GATES)
def test_an_exam_is_small_and_holds_no_label_and_no_seed(gate):
    inputs = make_exam(gate, SEED).inputs
    held_out = {name.removeprefix("test/") for name in inputs if name.startswith("test/")}
    assert held_out <= {"features", "scene", "tokens", "history", "visible"}
    assert inputs["seed"][0] not in (SEED % 2**31, SEED % 2**32)
    assert sum(array.nbytes for array in inputs.values()) < 4e6


def test_no_history_gives_away_a_held_out_answer():
    inputs = make_exam("late_fusion", SEED).inputs
    rounds = generate_split("gate dialogs", SEED, DIALOG_SCENES).rounds
    scene, turn = inputs["test/scene"], inputs["test/visible"].sum(axis=1)
    assert len(set(zip(scene, turn, strict=True))) == DIALOG_SCENES  # one round of each dialog
    is_real = (inputs["test/history"] == rounds.history[5 * scene]).all(axis=2)
    assert is_real[:DIALOG_SCENES][inputs["test/visible"][:DIALOG_SCENES]].all()
    assert is_real[~inputs["test/visible"]].mean() < 0.03  # a decoy matches by chance alone


def test_another_seed_sets_other_scenes_and_none_is_cached():
    first, second = (make_exam("ibowimg", seed).inputs for seed in (SEED, SEED + 1))
    assert not np.array_equal(first["test/features"], second["test/features"])
    assert first["seed"] != second["seed"]
    assert not list(cache_folder().rglob(f"*{SEED}*"))


def test_the_judges_side_needs_no_torch_and_the_list_of_gates_no_data():
    script = """if True:
        import sys, vqalab.visual_qa.gates
        assert "vqalab.data" not in sys.modules
        from vqalab.visual_qa.gates.exams import assess, make_exam
        assess("san", make_exam("san", 0), {})
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("gate", GATES)
def test_a_gate_trains_the_students_own_parts(gate, monkeypatch):
    """Each is called in training and, where it gives floats, a gradient flows back through it."""
    reached = set()

    def noting(name):
        def call(part, *arguments):
            returned = part(*arguments)
            first = returned[0] if isinstance(returned, tuple) else returned
            if first.requires_grad:
                first.register_hook(lambda _: reached.add(name))
            elif not first.is_floating_point():
                reached.add(name)
            return returned

        return altered(name, call)[name]

    shorten(monkeypatch, gate, 2)
    used = blueprint(GATES[gate].model).parts
    train_and_predict(gate, {name: noting(name) for name in used}, make_exam(gate, SEED).inputs)
    assert reached == set(used)


def test_pretraining_makes_the_layers_that_are_shipped():
    shipped = {name: each.shape for name, each in load_file(WEIGHTS).items()}
    made = {name: each.shape for g in GATES for name, each in pretrain(g, OFFICIAL, 1).items()}
    assert made == shipped
