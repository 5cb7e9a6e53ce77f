"""Files as students hand them in, from the class's folder to exact marks.

All hold the same work, built on the real release: gt_rank right (4 points), ranking_metrics wrong.
"""

import copy
import json

import pytest

from staff_support import RIGHT, UNTOUCHED, WRONG_METRICS, a4, result, rows, staff, write, zipped
from support import REPO, with_answer

pytestmark = pytest.mark.slow

RANK, METRICS = ("def " + text.strip() for text in WRONG_METRICS.split("\ndef ")[1:])
STUBS = (REPO / "assignments" / "a4_ranking.py").read_text(encoding="utf-8")
RELEASED = (REPO / "release" / "a4_ranking" / "a4_ranking.ipynb").read_text(encoding="utf-8")
SCRIPT = with_answer(with_answer(STUBS, RANK), METRICS)
PY, IPYNB = "a4_ranking.py", "a4_ranking.ipynb"


def code(source, **more):
    return {"cell_type": "code", "metadata": {}, "outputs": [], "source": source} | more


def notebook(rank=None, first=(), last=(), metadata=True, **top):
    """The released notebook, answered. `rank` turns gt_rank's cell into a list of cells."""
    stored, cells = json.loads(RELEASED), []
    for cell in stored["cells"]:
        source = "".join(cell["source"])
        if source.startswith("def gt_rank"):
            cells += rank(cell) if rank else [cell | {"source": RANK}]
        else:
            cells.append(cell | {"source": METRICS} if "def ranking_metrics" in source else cell)
    cells = [c if metadata else c | {"metadata": {}} for c in (*first, *cells, *last)]
    return json.dumps(stored | {"cells": copy.deepcopy(cells)} | top, indent=1)


BOOK = notebook()
BROKEN_RANK = "def gt_rank(scores, gt, pessimistic=False):\n    return gt"
PICTURE = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "iVBO" * 5_000_000}}
SCRATCH = """
import matplotlib.pyplot as plt
weights = torch.zeros(200, 200)
for step in range(10**9):
    weights = weights @ weights
plt.plot([1, 2])
plt.show()
raise RuntimeError("left over")
"""
HELPED = """
ONE = 1


def count(flags):
    return flags.sum(1)


def gt_rank(scores, gt, pessimistic=False):
    truth = scores.gather(1, gt[:, None])
    return count(scores >= truth) if pessimistic else count(scores > truth) + ONE
"""
HELPERS, WITH_HELPERS = HELPED.split("\n\n\ndef gt_rank")

AS_CLEAN = {
    "script": {PY: SCRIPT},
    "notebook": {IPYNB: BOOK},
    "numbered": {"a4_ranking (1).ipynb": BOOK},
    "copy-of": {"Copy of A4_Ranking.ipynb": BOOK},
    "dashed": {"a4_ranking-2.py": SCRIPT},
    "deep": {f"Desktop/my course/assignments/{PY}": SCRIPT},
    "zip": {"work.zip": zipped({f"work/{PY}": SCRIPT})},
    "zip-in-a-folder": {"final/Work.ZIP": zipped({IPYNB: BOOK})},
    "zip-in-a-zip": {"outer.zip": zipped({"inner.zip": zipped({PY: SCRIPT})})},
    "zip-from-windows": {"work.zip": zipped({f"work\\{PY}": SCRIPT})},
    "macosx": {
        "work.zip": zipped({PY: SCRIPT, f"__MACOSX/._{PY}": b"\0\5\26\7", f"._{PY}": b"\0"})
    },
    "checkpoints": {IPYNB: BOOK, ".ipynb_checkpoints/a4_ranking-checkpoint.py": RIGHT},
    "venv": {PY: SCRIPT} | {f".venv/lib/site-packages/m{i}.py": RIGHT for i in range(1100)},
    "edited-vqalab": {PY: SCRIPT, "vqalab/__init__.py": "", "vqalab/exercises/ranking.py": RIGHT},
    "kit-called-vqalab": {f"vqalab/assignments/{PY}": SCRIPT, f"vqalab/vqalab/{PY}": RIGHT},
    "script-and-untouched-notebook": {PY: SCRIPT, IPYNB: RELEASED},
    "notebook-and-untouched-script": {PY: STUBS, IPYNB: BOOK},
    "script-and-the-same-notebook": {PY: SCRIPT, IPYNB: BOOK},
    "crlf": {PY: SCRIPT.replace("\n", "\r\n")},
    "byte-order-mark": {PY: "\ufeff" + SCRIPT},
    "notebook-from-windows": {IPYNB: "\ufeff" + BOOK.replace("\n", "\r\n")},
    "accénts": {"données/a4_évalué.py": SCRIPT.replace("truth", "vérité") + "# déjà vu\n"},
    "no-metadata": {IPYNB: notebook(metadata=False)},
    "duplicated-cell": {IPYNB: notebook(lambda cell: [cell | {"source": RANK}] * 2)},
    "deleted-check": {IPYNB: BOOK.replace('lab.check(\\"gt_rank\\")', "")},
    "split-cell": {IPYNB: notebook(lambda _: [code(HELPERS), code("def gt_rank" + WITH_HELPERS)])},
    "split-function": {IPYNB: notebook(lambda _: map(code, RANK.rsplit("\n", 1)))},
    "new-cell": {IPYNB: notebook(lambda stub: [stub, code(RANK)])},
    "defined-twice": {IPYNB: notebook(lambda _: [code(BROKEN_RANK), code(RANK)])},
    "colab": {
        IPYNB: notebook(metadata=False, nbformat_minor=0).replace('"kernelspec"', '"colab"'),
    },
    "magics": {
        IPYNB: notebook(
            lambda _: [code("%%time\n" + RANK)],
            first=[
                code("!pip install torch\n%matplotlib inline"),
                code("from google.colab import drive\ndrive.mount('/content/drive')"),
            ],
        )
    },
    "20-mb-of-outputs": {IPYNB: notebook(last=[code("1", outputs=[PICTURE])])},
    "scratch-code": {PY: SCRIPT.replace(RANK, SCRATCH + HELPED) + SCRATCH},
}

# (files, the score, a part of the cause that the TA is shown)
WITH_A_CAUSE = {
    "two-versions": ({PY: SCRIPT, "a4_ranking-2.py": RIGHT}, 4, "a4_ranking-2.py"),
    "unnamed-version": ({PY: SCRIPT, "final.py": RIGHT}, 4, "final.py has another version"),
    "cut-short": ({IPYNB: BOOK[:200]}, None, IPYNB),
    "zip-cut-short": ({"work.zip": zipped({PY: SCRIPT})[:-30]}, None, "work.zip cannot be read"),
    "good-and-bad": ({PY: SCRIPT, "more.zip": "text"}, 4, "more.zip cannot be read"),
    "rar": ({"work.rar": "Rar!"}, None, "only zips"),
    "pdf": ({"a4_ranking.pdf": "%PDF"}, None, "a4_ranking.pdf"),
    "other-course": ({"sorting.py": "def quicksort(x): ..."}, None, "sorting.py"),
    "untouched": ({PY: UNTOUCHED}, 0, "No exercise of a4_ranking is started"),
    "too-deep": ({"d/" * 41 + PY: SCRIPT}, None, "40 deep"),
}
MARKDOWN = notebook(lambda _: [{"cell_type": "markdown", "metadata": {}, "source": RANK}])


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("forms")
    forms = AS_CLEAN | {form: files for form, (files, *_) in WITH_A_CAUSE.items()}
    forms |= {"markdown": {IPYNB: MARKDOWN}, "deleted-cell": {IPYNB: notebook(lambda _: [])}}
    for form, files in forms.items():
        write(root / "class" / form, files)
    write(root / "class", {"loose.zip": zipped({PY: SCRIPT}), "bare.ipynb": BOOK, PY: STUBS})
    (root / "class" / "empty").mkdir()
    (root / "class" / "link").symlink_to("script")
    return root / "out", staff(*a4(root / "class", root / "out"))


def marks(out, student):
    return [(v["status"], v["score"]) for v in result(out, student)["exercises"]]


@pytest.mark.parametrize("form", [*AS_CLEAN, "loose", "bare"])
def test_it_scores_as_the_clean_file_does_and_needs_nobody(graded, form):
    assert marks(graded[0], form) == [("passed", 4), ("failed", 0)]
    assert set(result(graded[0], form)["waiting"]) <= {"unmarked"}


@pytest.mark.parametrize("form", WITH_A_CAUSE)
def test_what_is_ambiguous_or_unreadable_names_its_cause(graded, form):
    (out, printed), (_, score, cause) = graded, WITH_A_CAUSE[form]
    assert result(out, form)["score"] == score
    assert result(out, form)["status"] == ("unreadable" if score is None else "graded")
    assert cause in next(line for line in printed.split("\n") if line.startswith(f"  {form}:"))


def test_a_deleted_cell_costs_its_exercise_alone(graded):
    assert marks(graded[0], "deleted-cell") == [("not_started", 0), ("failed", 0)]


def test_an_answer_turned_into_markdown_is_graded(graded):
    assert marks(graded[0], "markdown") == [("passed", 4), ("failed", 0)]


def test_an_empty_folder_and_a_link_to_a_classmate_get_no_mark(graded):
    assert result(graded[0], "empty")["score"] is result(graded[0], "link")["score"] is None
    assert "is a link" in rows(graded[0])["link"]["notes"]


def test_a_file_that_belongs_to_nobody_is_named(graded):
    assert "Not part of any student's hand-in: a4_ranking.py." in graded[1]
