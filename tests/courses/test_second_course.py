"""courses/transformers, and what it needs of the authoring surface.

Drawing all of its cases takes a minute, so these tests keep to the cheaper exercises.
`benchmarks/second_course.py` runs every answer, mutant and gate.
"""

import json
import re
import shutil

import pytest

from second_course_answers import BLIND, FOLDER, STYLES, course, with_answer
from staff_support import write
from vqalab.authoring import Lab, output
from vqalab.engine.facade import Judge, LiveJudge, assemble, load_course, public_suite
from vqalab.errors import UsageError
from vqalab_staff.archives import read_folder
from vqalab_staff.hidden.recordings import recording
from vqalab_staff.lessons.stubs import stub_files
from vqalab_staff.release import audit
from vqalab_staff.release.notebooks import generate
from vqalab_staff.release.shortcuts import refuse_shortcuts

pytestmark = pytest.mark.slow

COSTLY = {"fit", "Mended", "Answerer", "Block", "MultiHeadAttention"}
CHEAP = [name for name in course().exercises if name not in COSTLY]
UNSCALED = (" / math.sqrt(q.shape[-1])", "")


@pytest.fixture(scope="module")
def judge():
    with Judge(course(), public_suite()) as judge:
        yield judge


def altered(*changes):
    lessons = {name: text.decode() for name, text in STYLES["solutions"].items()}
    for old, new in changes:
        assert "".join(lessons.values()).count(old) == 1, old
        lessons = {name: text.replace(old, new) for name, text in lessons.items()}
    return {name: text.encode() for name, text in lessons.items()}


def test_the_committed_stubs_are_up_to_date():
    committed = read_folder(FOLDER, "assignments")
    committed = {name: text for name, text in committed.items() if "/." not in name}
    assert committed == stub_files(course()), "Run `make release COURSE=courses/transformers`."


def test_what_students_get_holds_no_answer():
    files = stub_files(course()) | recording(course(), with_cases=False)
    assert audit.find_leaks(files, audit.find_secrets(course(), seed=0)) == []


def test_it_imports_only_the_public_surface():
    files = [FOLDER / "checks.py", *(FOLDER / "solutions").rglob("*.py")]
    code = "\n".join(file.read_text(encoding="utf-8") for file in files)
    imported = set(re.findall(r"(?:from|import) (vqalab\w*\.\w+)", code))
    assert imported == {"vqalab.authoring", "vqalab.data", "vqalab.models"}


@pytest.mark.parametrize("style", STYLES)
def test_both_styles_pass(judge, style):
    submission = assemble(STYLES[style], course())
    for name in CHEAP:
        verdict = judge.verdict(submission, name)
        assert verdict.status == "passed", verdict.message


@pytest.mark.parametrize(
    "kind, name, code",
    [
        pytest.param(kind, name, code, id=f"{kind} {name}: {label}")
        for kind, name, label, code in BLIND
        if name in CHEAP
    ],
)
def test_answers_that_were_written_without_the_checks(judge, kind, name, code):
    verdict = judge.verdict(assemble(with_answer(name, code), course()), name)
    assert verdict.status == {"right": "passed", "wrong": "failed"}[kind], verdict.message


@pytest.fixture(scope="module")
def notebooks():
    """Lesson 1 and the files beside it, solved and as students get them."""
    files = generate(course().select("t1"))
    return [
        {name.removeprefix(folder): text for name, text in files.items() if name.startswith(folder)}
        for folder in ("source/t1_training/", "release/t1_training/")
    ]


def test_an_untouched_notebook_has_nothing_started(notebooks):
    assert list(assemble(notebooks[1], course()).versions) == []


@pytest.mark.parametrize("edit", [b"", b"\nPEAK = 0.01\n"], ids=["as given", "toolbox edited"])
def test_a_notebooks_training_cells_raise_no_doubt(judge, notebooks, edit):
    solved = json.loads(notebooks[0]["t1_training.ipynb"])
    for cell in solved["cells"]:  # a student's copy has no hidden tests
        cell["source"] = "".join(cell["source"]).partition("### BEGIN HIDDEN")[0]
    files = notebooks[1] | {"t1_training.ipynb": json.dumps(solved).encode()}
    files["toolbox/choosing.py"] += edit
    for name in ("AdamW", "paired_bootstrap"):
        verdict = judge.verdict(assemble(files, course()), name)
        assert (verdict.status, verdict.doubts) == ("passed", []), verdict.message


def test_torchs_own_optimiser_is_off_limits(judge):
    code = "class AdamW(torch.optim.AdamW):\n    pass"
    verdict = judge.verdict(assemble(with_answer("AdamW", code), course()), "AdamW")
    assert (verdict.score, verdict.mistake) == (0, "off-limits")


def test_a_verdict_says_how_the_answer_was_used(judge):
    submission = assemble(altered((".masked_fill(has_ended, PAD)", "")), course())
    verdict = judge.verdict(submission, "greedy_decode")
    assert verdict.mistake == "runs-on" and "gets a model whose logits" in verdict.message


def test_a_mistake_costs_once_however_deep_it_lies(judge):
    submission = assemble(altered(UNSCALED, ("+ self.eps)", "+ 1)")), course())
    assert judge.verdict(submission, "attention").mistake == "unscaled"
    block = judge.verdict(submission, "Block")
    assert (block.status, block.doubts) == ("passed", [])
    assert "in place of your attention and LayerNorm" in block.message


def test_a_stand_in_hides_no_mistake_of_the_caller(judge):
    wrong_too = ("x = x + attended", "x = attended")
    verdict = judge.verdict(assemble(altered(UNSCALED, wrong_too), course()), "Block")
    assert (verdict.status, verdict.score) == ("failed", 0)


def test_a_module_stands_in_within_a_notebook_and_is_taken_out_again(judge):
    names = {}
    exec(altered(("[past, present]", "[present, past]"))["t2_transformer.py"], names)
    own, live = names["MultiHeadAttention"], LiveJudge(course(), judge.suite)
    assert live.verdict(names, "MultiHeadAttention").mistake == "past-comes-last"
    assert live.verdict(names, "Block").status == "passed"
    assert names["MultiHeadAttention"] is own


@pytest.mark.parametrize("gate", ["own_loop", "one_space"])
def test_a_gate_passes_the_solution(judge, gate):
    submission = assemble(STYLES["solutions"], course())
    passed = judge.verdict(submission, "warmup_cosine")
    judge.assume(submission, dict.fromkeys(COSTLY, passed))  # not checked here, for their cost
    verdict = judge.verdict(submission, gate)
    assert verdict.status == "passed", verdict.message


def test_a_model_that_sees_the_future_fails_its_gate(judge):
    leak = ("(places <= places[:, None])", "(places[:, None] >= 0)")
    submission = assemble(altered(leak), course())
    judge.assume(submission, dict.fromkeys(COSTLY, judge.verdict(submission, "patchify")))
    verdict = judge.verdict(submission, "written_answers")
    assert verdict.status == "failed"
    assert verdict.measures["share unchanged by later words"] == 0
    assert "further seeds" not in verdict.message


@pytest.mark.slow
def test_a_model_without_hard_negatives_retrieves_and_fails_its_gate(judge):
    unused = ("(per_row * is_false).sum()", "(0 * per_row).sum()")
    submission = assemble(altered(unused), course())
    judge.assume(submission, dict.fromkeys(COSTLY, judge.verdict(submission, "patchify")))
    verdict = judge.verdict(submission, "one_space")
    assert verdict.status == "failed"
    assert verdict.measures["R@1"] > 0.5


def test_an_oracle_that_would_pass_may_not_stand_in(tmp_path):
    lesson = """
def double(x: float) -> float:
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION
"""
    checks = """
from vqalab.authoring import between, exercise
def twice(x): return x + x
exercise("double", inputs={"x": between(0, 9)}, oracle=twice, stands_in=True)
"""
    settings = 'title = "T"\n[assignments.one]\nexercises = { double = 1 }'
    files = {"solutions/one.py": lesson, "solutions/course.toml": settings, "checks.py": checks}
    with pytest.raises(UsageError, match="students receive twice, which earns 100%"):
        refuse_shortcuts(load_course(write(tmp_path, files)))


def test_an_unused_layer_is_named_though_small_examples_lack_it(tmp_path):
    lesson = """
from jaxtyping import Float
from torch import Tensor, nn
class Stack(nn.Module):
    def __init__(self, d: int, layers: int):
        super().__init__()
        self.steps = nn.ModuleList(nn.Linear(d, d) for _ in range(layers))
    def forward(self, x: Float[Tensor, "layers d"]) -> Float[Tensor, " d"]:
        ### BEGIN SOLUTION
        return sum(step(x[0]) for step in self.steps)
        ### END SOLUTION
"""
    settings = 'title = "T"\n[assignments.one]\nexercises = { Stack = 1 }'
    files = {"solutions/one.py": lesson, "solutions/course.toml": settings}
    names = {}
    exec(lesson.replace("in self.steps)", "in self.steps[:2])"), names)
    judge = LiveJudge(load_course(write(tmp_path, files)), public_suite())
    assert judge.verdict(names, "Stack").mistake == "unused-layer"


def test_a_notebook_trains_with_the_saved_answers_of_another_lesson(tmp_path, monkeypatch):
    notes = []
    monkeypatch.setattr(output, "display", lambda data, raw: notes.append(data["text/plain"]))
    root = shutil.copytree(FOLDER, tmp_path / "course", ignore=shutil.ignore_patterns("dist"))
    monkeypatch.setenv("VQALAB_COURSE", str(root / "solutions"))
    monkeypatch.chdir(tmp_path)
    saved, notebook = tmp_path / "t1_training.py", {}
    lab = Lab(notebook)

    saved.write_bytes(altered(("return (step + 1) / warmup", "return 0"))["t1_training.py"])
    assert lab.parts("warmup_cosine") is None
    assert "waits for warmup_cosine" in notes[-1] and "t1_training" in notes[-1]

    saved.write_bytes(STYLES["solutions"]["t1_training.py"])
    parts = lab.parts("warmup_cosine", "AdamW")
    assert parts["warmup_cosine"](0, 2, 6) == 0.5 and lab.holds(parts)

    notebook["warmup_cosine"] = lambda step, warmup, total: 1
    assert not lab.holds(parts) and "Run that first" in notes[-1]
