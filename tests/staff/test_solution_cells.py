"""What nbgrader's metadata or markers call secret never ships."""

import ast

import pytest

from staff_support import staff, unzipped, write
from vqalab.engine.facade import load_course
from vqalab.errors import UsageError
from vqalab_staff.archives import read_folder
from vqalab_staff.commands.releasing import init
from vqalab_staff.lessons.stubs import make_stub, stub_files
from vqalab_staff.release import audit

SOLUTION = 'nbgrader={"grade": false, "grade_id": "cell-1", "solution": true}'
STUB = "    # YOUR CODE HERE\n    raise NotImplementedError()\n"
HEADING = 'def f(x):\n    """Double it."""\n'
CELLS = f'''

# %% {SOLUTION}
def shrink(x: Float[Tensor, "N"]) -> Float[Tensor, "N"]:
    """Divide by one more than the sum of the sizes."""
    classified_size = x.abs().sum()
    return x / (1 + classified_size)


# %% {SOLUTION}
classified_rate = torch.linspace(0.25, 0.75, 17).mean()

# %% [markdown] {SOLUTION}
# It is classified that the mean moves to zero.

# %% [markdown] problem="why" {SOLUTION}
# Because classified features have one scale.

# %% [markdown] nbgrader={{"task": true, "points": 1}}
# Draw it.
# === BEGIN MARK SCHEME ===
# One classified point for the labels on the axes.
# === END MARK SCHEME ===

# %% nbgrader={{"grade": true, "points": 1}}
shown = 1
### BEGIN HIDDEN TESTS
assert torch.ones(3).sum() != len("classified")
### END HIDDEN TESTS
'''


@pytest.mark.parametrize(
    "opening",
    [
        f"# %% {SOLUTION}",
        f"#%% {SOLUTION}",
        f"# %%% A title deletable=false {SOLUTION}",
        '# %% {"nbgrader": {"solution": true}}',
        "# %% nbgrader = {'solution': True}",
    ],
)
def test_each_spelling_leaves_the_signature_and_docstring(opening):
    stub = make_stub(f"{opening}\n{HEADING}    return 2 * x\n\n# %%\ny = 1\n", "a.py")
    assert stub == f'# %% tags=["exercise"]\n{HEADING}{STUB}\n# %%\ny = 1\n'


@pytest.mark.parametrize(
    ("cell", "kept"),
    [
        ("secret = 1", "raise NotImplementedError()"),
        ("def f(x): return secret", "def f(x):"),
        ('def f(x): "Twice."; return secret', '"Twice."'),
        ('def f(x):\n    "Twice."; return secret', '"Twice."'),
        ("# secret\n@cache\ndef f(\n    x,\n):\n    # secret\n    pass\n    # secret", "@cache"),
        (
            "import secret\nimport torch\nSCALE = secret\ndef f(x: torch.Tensor):\n  secret",
            "import t",
        ),
        ("import torch; secret = 1\ndef f(x: torch.Tensor):\n    secret", "def f"),
        ("class A:\n    secret = 1\n    def f(self):\n        secret\n    secret", "def f(self):"),
        ("def f(x):\n    def secret(): pass", "def f(x):"),
        ('def f(x):\n    """\n# %%\n    """\n    secret', "def f(x):"),
        (
            "def f(x):\n    secret\n### BEGIN HIDDEN TESTS\ndef secret(): 1\n### END HIDDEN TESTS",
            "f(x)",
        ),
        ("def f(x):\n    given\n    ### BEGIN SOLUTION\n    secret\n    ### END SOLUTION", "given"),
        ("def secret(:", "raise NotImplementedError()"),
    ],
)
def test_nothing_else_of_a_code_cell_stays(cell, kept):
    stub = make_stub(f"# %% {SOLUTION}\n{cell}\n", "a.py")
    assert "secret" not in stub and kept in stub and "YOUR CODE HERE" in stub
    assert ast.parse(stub).body
    assert make_stub(stub, "a.py") == stub


@pytest.mark.parametrize("kind", ["[markdown]", "[md]", 'cell_type="markdown"'])
@pytest.mark.parametrize("prose", ["# secret", '"""\nsecret\n"""', "# a\n\n# secret"])
def test_a_written_answer_leaves_the_usual_stub(kind, prose):
    stub = make_stub(f"# %% {kind} {SOLUTION}\n{prose}\n", "a.py")
    assert stub == "# %% [markdown]\n# YOUR ANSWER HERE\n"


def test_a_cell_that_is_no_solution_stays():
    text = '# %% nbgrader={"solution": false, "locked": true}\nx = 1\n'
    assert make_stub(text, "a.py") == text


@pytest.mark.parametrize(
    "opening",
    [
        '# %% nbgrader={"solution": true',
        '# %% nbgrader={"solutoin": true}',
        "# %% nbgrader.solution=true",
        f"# %%{SOLUTION}",
        f"# + {SOLUTION}",
    ],
)
def test_metadata_that_cannot_be_read_is_named_by_its_line(opening):
    with pytest.raises(UsageError, match=r"^a\.py:3: nbgrader's metadata"):
        make_stub(f"# %%\nx = 0\n{opening}\nx = 2\n", "a.py")


@pytest.fixture
def root(tmp_path):
    init(tmp_path, blank=True)
    lesson, settings = tmp_path / "solutions/a1_basics.py", tmp_path / "solutions/course.toml"
    lesson.write_text(lesson.read_text() + CELLS)
    listed = "standardize = 5, shrink = 1 }\nopen_problems = { why = 1 }"
    settings.write_text(settings.read_text().replace("standardize = 5 }", listed))
    return tmp_path


@pytest.mark.slow
def test_no_part_of_a_release_holds_them(root):
    assert "earn all 6 points" in staff("release", "--course", root, "--out", root / "dist")
    files = read_folder(root, "assignments") | read_folder(root, "release")
    for archive in ("student", "gradescope"):
        files |= unzipped(root / f"dist/vqalab-{archive}.zip")
    assert not [name for name, content in files.items() if b"classified" in content]
    for name in ("assignments/a1_basics.py", "release/a1_basics/a1_basics.ipynb"):
        assert all(kept in files[name] for kept in (b"Divide by one", b"Draw it.", b"shown = 1"))


def test_the_audit_knows_them_by_their_lines(root):
    course, lesson = load_course(root), (root / "solutions/a1_basics.py").read_text()
    secrets = audit.find_secrets(course, 1)
    assert audit.find_leaks(audit.outside_markers(course), secrets) == []
    for number, line in enumerate(lesson.split("\n"), 1):
        if "classified" in line and "classified_size =" not in line:
            (leak,) = audit.find_leaks({"hint.txt": line.encode()}, secrets)
            assert leak.endswith(f"from solutions/a1_basics.py:{number}")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("helpers.py", f"# %% {SOLUTION}\nx = 1\n"),
        ("helpers.py", "### BEGIN SOLUTION\nx = 1\n### END SOLUTION\n"),
        ("extra.ipynb", '{"cells": [{"metadata": {"nbgrader": {\n"solution": true}}}]}'),
    ],
)
def test_a_listed_file_with_a_solution_stops_the_release(root, name, text):
    settings = f'files = ["{name}"]\n' + (root / "solutions/course.toml").read_text()
    write(root / "solutions", {name: text, "course.toml": settings})
    said = staff("release", "--course", root, "--out", root / "dist", status=2)
    assert f"solutions/{name}:1: this is marked as secret" in said


def test_a_lesson_without_any_marker_has_exercises_of_its_own(tmp_path):
    lesson = '# %% nbgrader={"solution": true}\ndef twice(x: int) -> int:\n    return 2 * x\n'
    settings = "[assignments.a1]\nexercises = { twice = 1 }\n"
    course = load_course(write(tmp_path, {"a1.py": lesson, "course.toml": settings}))
    stub = stub_files(course)["assignments/a1.py"]
    assert b"def twice" in stub and b"2 * x" not in stub
