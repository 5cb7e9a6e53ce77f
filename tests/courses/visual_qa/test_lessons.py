"""The six lessons: their structure, and a run in a real kernel, solved and unsolved."""

import ast
import itertools
import re
import runpy
import shutil

import jupytext
import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image

from support import REPO, SOLUTIONS, solution_text
from vqalab.engine.worker.loading.loader import _PRELUDE
from vqalab_staff.lessons.stubs import make_stub

pytestmark = pytest.mark.slow

LESSONS = sorted(path.stem for path in SOLUTIONS.glob("a[1-6]*.py"))  # not those for practice
# benchmarks/notebooks.py runs the lessons at full length. Here, two steps of training and a few
# validation scenes show that a cell works.
BRIEF_TRAINING = """
from unittest.mock import patch
from vqalab.data import dataset
dataset.load_dataset()
with patch.object(dataset, "TEST_SCENES", 40):
    few = dataset.generate_validation(0)
dataset._load_validation = lambda *_, few=few: few

import vqalab.lesson.lab as module
from vqalab.models.catalog import train as full
module.train = lambda name, parts, train=full, **more: train(name, parts, **more | {"steps": 2})
"""


def cells_of(text):
    return jupytext.reads(text, "py:percent").cells


def run_in_one_kernel(lessons, folder, first=""):
    """Run each lesson's cells in a cleared namespace. A cell that raises fails the test."""
    shutil.copy(SOLUTIONS / "course.toml", folder)
    code = nbformat.v4.new_code_cell
    cells = [code(first), *(c for lesson in lessons.values() for c in [code("%reset -f"), *lesson])]
    notebook = nbformat.v4.new_notebook()
    notebook.cells = cells
    NotebookClient(notebook, kernel_name="python3").execute(cwd=folder)
    assert not [o for cell in cells for o in cell.get("outputs", []) if o.get("name") == "stderr"]
    return lessons


def said(*cells):
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)


def pictures(cell):
    return [output for output in cell.get("outputs", []) if "image/png" in output.get("data", {})]


@pytest.fixture(scope="module")
def unsolved(tmp_path_factory):
    lessons = {name: cells_of(make_stub(solution_text(name), name)) for name in LESSONS}
    return run_in_one_kernel(lessons, tmp_path_factory.mktemp("unsolved"))


@pytest.fixture(scope="module")
def solved(tmp_path_factory, course):
    gates = {f'lab.check("{gate}")' for gate in course.gates if gate != "ibowimg"}
    lessons = {
        name: [cell for cell in cells_of(solution_text(name)) if cell.source not in gates]
        for name in LESSONS
    }
    lessons["a6_reasoning"].append(nbformat.v4.new_code_cell('hold_out("red circle")'))
    return run_in_one_kernel(lessons, tmp_path_factory.mktemp("solved"), BRIEF_TRAINING)


@pytest.mark.parametrize("lesson", LESSONS)
def test_importing_a_lesson_runs_only_imports_and_definitions(lesson):
    kinds = {type(node) for node in ast.parse(solution_text(lesson)).body}
    assert kinds <= {ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef}


def test_each_exercise_has_a_cell_of_its_own_and_then_its_check(course):
    for assignment in (each for each in course.assignments if each.name in LESSONS):
        cells = cells_of(solution_text(assignment.name))
        defined = []
        for cell, following in itertools.pairwise(cells):
            if "exercise" in cell.metadata.get("tags", []):
                (definition,) = ast.parse(cell.source).body
                assert following.source == f'lab.check("{definition.name}")'
                defined.append(definition.name)
        assert defined == list(assignment.exercises)
        checks = [cell.source for cell in cells if "check" in cell.metadata.get("tags", [])]
        assert sorted(checks) == sorted(f'lab.check("{n}")' for n in [*defined, *assignment.gates])


@pytest.mark.parametrize("lesson", LESSONS)
def test_lesson_variables_cannot_hide_a_slip_in_an_answer(lesson):
    """A global `v` would let an answer that forgot to define `v` run in the notebook alone."""
    names = {True: set(), False: set()}
    for cell in cells_of(solution_text(lesson)):
        if cell.cell_type == "code":
            is_lesson = "active-ipynb" in cell.metadata.get("tags", [])
            for node in ast.walk(ast.parse(cell.source)):
                if isinstance(node, ast.Name) and (not is_lesson or type(node.ctx) is ast.Store):
                    names[is_lesson].add(node.id)
    assert not names[True] & names[False]


def test_each_rubric_adds_up_to_its_problems_points(course):
    for assignment in course.assignments:
        rubrics = {
            cell.metadata["problem"]: cell.source.partition("**Rubric.**")[2]
            for cell in cells_of(solution_text(assignment.name))
            if "problem" in cell.metadata
        }
        points = {
            name: sum(map(float, re.findall(r"^- ([\d.]+)", rubric, re.MULTILINE)))
            for name, rubric in rubrics.items()
        }
        assert points == assignment.open_problems


def test_each_diagram_is_drawn_from_its_present_source_and_shown():
    draw = runpy.run_path(str(REPO / "diagrams" / "draw.py"))
    sources = {source.stem: draw["stamp"](source) for source in draw["PICTURES"]}
    files = [file for folder in draw["FOLDERS"].values() for file in (REPO / folder).glob("*.png")]
    drawn = {file.stem: Image.open(file).info["Source"] for file in files}
    assert drawn == sources, "run python diagrams/draw.py"
    lessons = [*REPO.glob("solutions/*.py"), *REPO.glob("courses/*/solutions/*.py")]
    shown = re.findall(r"diagrams/(\w+)\.png", "".join(file.read_text() for file in lessons))
    assert set(shown) == set(sources)


@pytest.mark.parametrize("lesson", LESSONS)
def test_an_unsolved_lesson_says_what_to_fill_in(unsolved, lesson, course):
    (assignment,) = (each for each in course.assignments if each.name == lesson)
    text = said(*unsolved[lesson])
    for name in assignment.exercises:
        assert f"{name}: not_started" in text
    for cell in unsolved[lesson]:
        if cell.source.startswith("lab.train(") and lesson != "a4_ranking":
            assert re.search(r"Fill in \w+", said(cell))


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_solved_lesson_passes_its_checks_and_draws_its_pictures(solved, lesson):
    for cell in solved[lesson]:
        if "check" in cell.metadata.get("tags", []):
            assert ": passed" in said(cell)
        elif cell.source.startswith(("explore.", "lab.train(")):
            assert len(pictures(cell)) == 1, said(cell)
    assert not re.search("Fill in|waits for|could not be trained", said(*solved[lesson]))


@pytest.mark.parametrize(
    ("lesson", "results"),
    [
        ("a1_fusion", ["[[2., 2.]]", "[[13.5000]]"]),
        ("a2_stacked_attention", ["[1.0397, 1.3863]"]),
        ("a3_coattention", ["[12., 23., 30.]", "[0.9051, 0.7616, 0.0000]", "[0.7616, 0.7616, 0.0"]),
        ("a4_ranking", ["tensor([2]) tensor([3])", "'mean rank': 6.75, 'MRR': 0.45"]),
        ("a5_dialog", ["[5, 6, 9, 0,", "[0.7500, 0.0000, 0.2500]", "-302.313", "[-2.0794]"]),
        ("a6_reasoning", ["[0., 1., 0.]", "1.6094", "[0.3801]", "[0.6000]"]),
    ],
)
def test_the_worked_examples_come_out_as_they_do_by_hand(solved, lesson, results):
    text = said(*solved[lesson])
    assert [result for result in results if result not in text] == []


@pytest.mark.parametrize("lesson", sorted(SOLUTIONS.glob("a*.py")), ids=lambda path: path.stem)
def test_a_lesson_imports_all_that_the_loader_lends(lesson):
    """Otherwise an answer could pass its checks and yet fail when the student runs the file."""
    names = runpy.run_path(str(lesson))
    assert {name: names.get(name) for name in _PRELUDE} == _PRELUDE
