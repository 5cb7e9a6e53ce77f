"""An answer reaches what the lessons' scripts import, and nothing else that ships."""

import textwrap

import pytest

from staff_support import write
from support import answer_file, solution_of, verdict_of
from vqalab.engine.facade import Judge, LiveJudge, Shipped, assemble, load_course, public_suite
from vqalab.errors import UsageError
from vqalab.files import PACKAGE_FOLDER
from vqalab_staff.archives import write_folder
from vqalab_staff.hidden.recordings import recording
from vqalab_staff.release.build import build

REFERENCE = str(PACKAGE_FOLDER / "visual_qa/exercises/ranking.py")
WAYS = {
    "import": "from vqalab.data.scoring import summarize_places",
    "submodule": "from vqalab import models",
    "by name": "import importlib; importlib.import_module('vqalab.visual_qa.exercises')",
    "the worker's own": "from vqalab.engine.worker import wire",
    "file": f"open({REFERENCE!r}).read()",
}
# The names of all that is loaded of the course, also where `sys.modules` has forgotten it.
HELD = """
def held():
    import gc, types
    gc.unfreeze()
    functions = [each for each in gc.get_objects() if type(each) is types.FunctionType]
    files = {each.__code__.co_filename: each for each in functions}
    of_the_course = [file for file in files if "<course>" in file or "vqalab/visual_qa" in file]
    return {each.__name__ for each in functions if each.__code__.co_filename in of_the_course}
"""


def first_doing(name, code):
    """The solution, after this line."""
    head, _, body = solution_of(name).partition(":\n    ")
    return f"{head}:\n    {code}\n    {body}"


@pytest.mark.parametrize("way", WAYS)
def test_the_kit_is_off_limits_and_a_person_is_told(public_judge, way):
    verdict = verdict_of(public_judge, "ranking_metrics", first_doing("ranking_metrics", WAYS[way]))
    assert (verdict.score, verdict.check) == (0, "forbidden")
    assert "off limits" in verdict.headline and verdict.doubts


@pytest.mark.slow
def test_a_system_without_landlock_gives_the_same_verdicts(public_judge, monkeypatch):
    monkeypatch.setenv("VQALAB_CONFINE", "")
    with Judge(public_judge.course, public_judge.suite) as unconfined:
        for answer in (first_doing("ranking_metrics", code) for code in WAYS.values()):
            expected = verdict_of(public_judge, "ranking_metrics", answer)
            assert verdict_of(unconfined, "ranking_metrics", answer) == expected


def test_the_first_course_offers_nothing_of_the_kit(course):
    assert Shipped(course.folder).offered == []


def test_an_import_that_the_answer_does_not_use_costs_nothing(public_judge):
    unused = "from vqalab.models.evaluation import evaluate\nglobals()\n"
    verdict = verdict_of(public_judge, "gt_rank", unused + solution_of("gt_rank"))
    assert (verdict.status, verdict.doubts) == ("passed", [])


def test_the_kernel_refuses_what_python_is_not_asked_for(public_judge):
    if not public_judge.sandboxed:
        pytest.skip("this machine has no Landlock or no seccomp")
    code = f"import ctypes; assert ctypes.CDLL(None).open({REFERENCE.encode()!r}, 0) == -1"
    answer = first_doing("ranking_metrics", code)
    assert verdict_of(public_judge, "ranking_metrics", answer).status == "passed"


def test_a_re_check_holds_one_reference_and_the_next_check_none(public_judge):
    def holding(name, condition):
        return f"{HELD}\nHELD = held()\n{first_doing(name, f'assert {condition}')}"

    files = {
        "a3.py": holding("phrase_features", "'phrase_features' not in HELD"),
        "a4.py": holding("ranking_metrics", "not HELD"),
    }
    submission = assemble({n: text.encode() for n, text in files.items()}, public_judge.course)
    helped = public_judge.verdict(submission, "phrase_features")
    assert helped.status == "passed" and "in place of your phrase_conv" in helped.message
    assert public_judge.verdict(submission, "ranking_metrics").status == "passed"


def test_code_that_hides_from_the_count_waits_for_a_person(public_judge):
    answer = first_doing("ranking_metrics", "import sys; sys.settrace(None)")
    assert "settrace" in verdict_of(public_judge, "ranking_metrics", answer).doubts[0]


def test_a_part_that_uses_what_is_off_limits_earns_no_gate(public_judge):
    answer = "def option_logprobs(encoding, options):\n    import vqalab.lesson.parts\n"
    files = {"a5.py": answer_file("concat_history", solution_of("concat_history") + f"\n{answer}")}
    submission = assemble({"a5.py": files["a5.py"].encode()}, public_judge.course)
    verdict = public_judge.verdict(submission, "late_fusion")
    assert verdict.score == 0 and "option_logprobs uses what is off limits" in verdict.message


@pytest.mark.parametrize(
    "code",
    [
        "from vqalab.data.scoring import summarize_places as ranking_metrics",
        "from vqalab.data import scoring\nranking_metrics = lambda r: scoring.summarize_places(r)",
        first_doing("ranking_metrics", WAYS["import"]),
    ],
    ids=["bound", "called", "imported inside"],
)
def test_a_notebook_is_told_the_same(course, code):
    names = {"__name__": "__main__"}
    exec(f"from __future__ import annotations\n{code}", names)
    verdict = LiveJudge(course, public_suite()).verdict(names, "ranking_metrics")
    assert verdict.headline == "You use vqalab.data.scoring, which is off limits."


LESSON = """
from tools.given import halve
from vqalab.data.language import PAD

def quarter(x: float) -> float:
    ### BEGIN SOLUTION
    return halve(halve(x)) + PAD
    ### END SOLUTION
"""
FILES = {
    "solutions/course.toml": 'files = ["tools/"]\n[assignments.one]\nexercises = { quarter = 1 }',
    "checks.py": "from vqalab.authoring import *\nexercise('quarter', inputs={'x': between(0, 9)})",
    "solutions/one.py": LESSON,
    "solutions/tools/given.py": "from . import two\ndef halve(x): return x / two.TWO",
    "solutions/tools/two.py": "TWO = 2",
    "solutions/tools/plots.py": "def fourth(x): return x / 4",
}


def test_a_lessons_imports_decide_and_a_recording_keeps_them(tmp_path):
    course = load_course(write(tmp_path / "course", FILES))
    settings = {"course.toml": FILES["solutions/course.toml"].encode()}
    write_folder(tmp_path / "archive", recording(course) | settings)
    shortcut = textwrap.dedent("""
        from tools.plots import fourth
        def quarter(x): return fourth(x)
    """)
    kit = {name.removeprefix("solutions/"): text.encode() for name, text in FILES.items()}
    with Judge(load_course(tmp_path / "archive"), public_suite()) as judge:
        for files in ({}, kit):  # with or without the course's files in the hand-in
            right, wrong = (
                judge.verdict(assemble(files | {"one.py": text.encode()}, judge.course), "quarter")
                for text in (LESSON, shortcut)
            )
            assert (right.status, right.doubts) == ("passed", [])
            assert (wrong.score, wrong.check) == (0, "forbidden")


def test_a_release_refuses_a_helper_that_answers_when_it_is_pasted(tmp_path):
    with pytest.raises(UsageError, match="fourth, which earns 100% of quarter when it is pasted"):
        build(load_course(write(tmp_path, FILES)), tmp_path / "dist", "", print)
