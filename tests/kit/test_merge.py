"""The staff's changes and a student's, in one lesson."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqalab.kit.cells import Unsafe, read_cells, write_script
from vqalab.kit.merge import merge_cells

STUB = "    # YOUR CODE HERE\n    raise NotImplementedError()"
LESSON = f'''# %% [markdown]
# # Doubling
# To double a number, add it to itself.

# %%
import torch


# %% tags=["exercise"]
def double(x):
    """Return twise x."""
{STUB}


# %% [markdown] problem="why"
# YOUR ANSWER HERE
'''
SOLVED = LESSON.replace(STUB, "    return x + x").replace("YOUR ANSWER HERE", "Because.")


def merged(mine, new, base=LESSON):
    versions = (read_cells("a.py", text.encode()) for text in (base, mine, new))
    return write_script(merge_cells(*versions).cells)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("twise", "twice"),
        ('x."""', 'x.\n\n    Rules: no loops.\n    """'),
        ("add it to itself", "multiply it by two"),
        ("import torch", "import torch\nimport numpy"),
        ("# %%\n", "# %% [markdown]\n# A new cell.\n\n# %%\n"),
        ("# %%\nimport torch\n\n\n", ""),
        ('["exercise"]', '["exercise", "hard"]'),
    ],
)
def test_a_correction_arrives_and_the_answers_stay(old, new):
    assert merged(SOLVED, LESSON.replace(old, new)) == SOLVED.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# %% [markdown]\n", "import os\n\n# %% [markdown]\n"),
        ("def double", "def helper():\n    pass\n\n\ndef double"),
        ("x + x", "x + x\n\n\ndef later_helper():\n    pass"),
        ("x + x", "x + (("),
        ("# %%\nimport torch\n\n\n", ""),
        ('# %% tags=["exercise"]', "# %%"),
        ("Because.\n", "Because.\n\n# %%\ndef double(x):\n    return 2 * x\n"),
    ],
)
def test_a_students_edit_stays(old, new):
    mine = SOLVED.replace(old, new, 1)
    assert merged(mine, LESSON.replace("twise", "twice")) == mine.replace("twise", "twice")


def test_where_both_changed_a_line_of_the_lesson_both_versions_stand():
    text = merged(SOLVED.replace("itself.", "itself (!)."), LESSON.replace("add it", "add that"))
    assert text.index("add that to itself.") < text.index("add it to itself (!).")


@pytest.mark.parametrize(
    ("mine", "new", "told"),
    [
        (SOLVED, LESSON.replace("(x)", "(x, times)"), "the given code of double has changed"),
        (SOLVED.replace("twise", "2"), LESSON.replace("twise", "twice"), "same lines of double"),
        (
            SOLVED.replace("import torch", "import torch\n# %%\ndef half(x):\n    return x / 2"),
            f'{LESSON}\n# %% tags=["exercise"]\ndef half(x):\n{STUB}\n',
            "below your own version",
        ),
    ],
)
def test_what_could_break_an_answer_is_not_done(mine, new, told):
    with pytest.raises(Unsafe, match=told):
        merged(mine, new)


def test_an_answer_that_was_copied_into_the_new_stub_is_accepted():
    mine = SOLVED.replace("(x)", "(x, times)")
    assert merged(mine, LESSON.replace("(x)", "(x, times)")) == mine


EDITS = st.lists(st.tuples(st.sampled_from("+~-#>"), st.integers(0, 99)), max_size=8)


def edited(edits, author):
    """The lesson with lines added, changed and deleted, and cells added and moved."""
    lines = LESSON.split("\n")
    for number, (kind, place) in enumerate(edits):
        place, mark = place % len(lines), f"# {author}-{number}."
        if kind == "+":
            lines.insert(place, mark)
        elif kind == "~" and "%%" not in lines[place]:
            lines[place] += mark
        elif kind == "-":
            del lines[place]
        elif kind == "#":
            lines[place:place] = ["# %%", mark]
        elif kind == ">" and lines[place].startswith("# %%"):
            lines = lines[place:] + lines[:place]
    return "\n".join(lines)


@given(st.lists(st.tuples(EDITS, EDITS), min_size=20, max_size=20))
def test_whatever_both_sides_do_nothing_that_either_wrote_is_lost(pairs):
    for mine, new in ((edited(a, "student"), edited(b, "staff")) for a, b in pairs):
        try:
            text = merged(mine, new)
        except Unsafe:
            continue
        for line in f"{mine}\n{new}".split("\n"):
            assert line in text or not ("student" in line or "staff" in line)
