"""A one-assignment course to release quickly, and students' work on it."""

import nbformat

from support import solution_text
from vqalab.engine.facade import load_course
from vqalab_staff.archives import write_folder
from vqalab_staff.release.bundles import templates

A2 = "a2_stacked_attention"
SEED = 730_511_826_493_041
COURSE = f"""
[late]
percent_per_day = 10

[assignments.{A2}]
exercises = {{ SANLayer = 8, attention_entropy = 3 }}
gates = {{ san = 4 }}
open_problems = {{ how_many_hops = 4 }}
"""
# Right, but it loops: a quarter of the points. It warns too, which must cost nothing more.
LOOPING_ENTROPY = """
def attention_entropy(p):
    import warnings

    warnings.warn("a warning of the student's own")
    torch.tensor(p)  # torch warns of this
    return torch.stack([-(row * (row + 1e-12).log()).sum() for row in p])
"""
WRONG_ENTROPY = "def attention_entropy(p):\n    return -(p * (p + 1e-12).log2()).sum(1)"


def small_course(root, lesson=None, settings=""):
    files = {
        "solutions/course.toml": COURSE + settings,
        "solutions/.seed": f"{SEED}\n",
        f"solutions/{A2}.py": lesson or solution_text(A2),
    }
    write_folder(root, templates("course") | {name: text.encode() for name, text in files.items()})
    return load_course(root)


def read_notebook(content):
    return nbformat.reads(content.decode(), as_version=4)


def cell(notebook, name):
    return next(cell for cell in notebook.cells if cell.id == name)


def solved(generated, **changes):
    """The released notebook with the answers pasted in, except for `changes`, by cell id."""
    notebook = read_notebook(generated[f"release/{A2}/{A2}.ipynb"])
    for each in read_notebook(generated[f"source/{A2}/{A2}.ipynb"]).cells:
        if each.id.startswith("answer-"):
            name = each.id.removeprefix("answer-")
            cell(notebook, each.id).source = changes.pop(name, each.source).strip()
    for name, text in changes.items():
        cell(notebook, name).source = text
    return notebook
