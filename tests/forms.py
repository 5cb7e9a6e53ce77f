"""Hand-ins composed of ordinary forms, and what real Python or IPython makes of each.

An answer is right when the number that it reads is 1. The forms carry that number to it, change it
on the way, or change nothing. Only running the hand-in tells which.

    python tests/forms.py 2000    # a long run
"""

import importlib
import json
import os
import random
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from support import IMPORTS, SOLUTIONS
from vqalab.engine.facade import Judge, assemble, load_course, public_suite

RANK = """def {name}(scores, gt, pessimistic=False):
    {setup}
    truth = scores.gather(1, gt[:, None])
    return ((scores >= truth).sum(1) - 1 if pessimistic else (scores > truth).sum(1)) + {number}"""
FORWARD = """def forward(self, v, u):
    {setup}
    p = self.W_P(torch.tanh(self.W_I(v) + self.W_Q(u)[:, None]))[..., 0].softmax(1)
    return (p[..., None] * v).sum(1) + u * {number}, p"""
LAYER = """class SANLayer(nn.Module):
    def __init__(self, d, k):
        super().__init__()
        self.W_I, self.W_Q = nn.Linear(d, k, bias=False), nn.Linear(d, k)
        self.W_P = nn.Linear(k, 1)"""
HOMES = {"gt_rank": "a4_ranking", "SANLayer": "a2_stacked_attention"}


@dataclass
class Carrier:
    """How the number N reaches the answer. Each of `changes` makes it N afresh."""

    cells: list[str]
    read: str
    changes: list[str]
    files: dict[str, str] = field(default_factory=dict)
    setup: str = "pass"
    needs_notebook: bool = False


CARRIERS = [
    Carrier([], "N", []),
    Carrier(
        ["ONE = N"],
        "ONE",
        [
            "ONE = N",
            "ONE, _unused = N, 5",
            "for ONE in [7, N]:\n    pass",
            "globals()['ONE'] = N",
            "exec('ONE = N')",
            "print(ONE := N)",
            "def configure():\n    global ONE\n    ONE = N\nconfigure()",
            "def never_called():\n    global ONE\n    ONE = 1 - N",
            "if False:\n    ONE = 1 - N",
        ],
    ),
    Carrier(["def one():\n    return N"], "one()", ["def one():\n    return N", "one = lambda: N"]),
    Carrier(["def one(x=N):\n    return x"], "one()", ["one.__defaults__ = (N,)"]),
    Carrier(
        ["CONFIG = {'one': N}"],
        "CONFIG['one']",
        [
            "CONFIG['one'] = N",
            "CONFIG.update(one=N)",
            "alias = CONFIG\nalias['one'] = N",
            "def put(table):\n    table['one'] = N\nput(CONFIG)",
            "other = dict(CONFIG)\nother['one'] = 1 - N",
        ],
    ),
    Carrier(["STACK = [N]"], "STACK[-1]", ["STACK.append(N)", "STACK += [N]"]),
    Carrier(
        ["class Settings:\n    one = N"],
        "Settings.one",
        ["Settings.one = N", "setattr(Settings, 'one', N)", "Settings().one = 1 - N"],
    ),
    Carrier(
        [
            "TABLE = {}\ndef register(f):\n    TABLE['one'] = f\n    return f",
            "@register\ndef first():\n    return N",
        ],
        "TABLE['one']()",
        ["@register\ndef second():\n    return N", "register(lambda: N)"],
    ),
    Carrier(["buffer = torch.tensor(N)"], "int(buffer)", ["buffer.fill_(N)", "buffer.clone() + 1"]),
    Carrier(
        ["import helpers"],
        "helpers.ONE",
        ["helpers.ONE = N", "helpers.put(N)", "from helpers import put\nput(N)"],
        {"helpers.py": "ONE = N\ndef put(x):\n    global ONE\n    ONE = x"},
    ),
    Carrier(["from helpers import *"], "ONE", ["ONE = N"], {"helpers.py": "ONE = N"}),
    Carrier([], "ONE", [], {"helpers.py": "ONE = N"}, setup="from helpers import ONE"),
    Carrier(
        ["from tools import numbers"],
        "numbers.ONE",
        ["import tools.numbers as same\nsame.ONE = N"],
        {"tools/__init__.py": "", "tools/numbers.py": "ONE = N"},
    ),
    Carrier(
        ["import tools.inner.facade"],
        "tools.inner.facade.one()",
        ["tools.inner.facade.base.ONE = N"],
        {
            "tools/base.py": "ONE = N",
            "tools/inner/facade.py": "from .. import base\ndef one():\n    return base.ONE",
        },
    ),
    Carrier(
        ["import importlib", "mine = importlib.import_module('helpers')"],
        "mine.ONE",
        ["mine.ONE = N", "importlib.reload(mine)"],
        {"helpers.py": "ONE = N"},
    ),
    Carrier(
        ["import sys\nsys.path.append('lib')", "import far"],
        "far.ONE",
        [],
        {"lib/far.py": "ONE = N"},
    ),
    Carrier(
        ["import os", "os.environ['ONE'] = 'N'"],
        "int(os.environ['ONE'])",
        ["os.environ.update(ONE='N')"],
    ),
    Carrier(["%%writefile made.py\nONE = N", "import made"], "made.ONE", [], needs_notebook=True),
    Carrier(
        ["%run helpers.py"],
        "ONE",
        ["%time ONE = N", "%timeit -n1 -r1 ONE = 1 - N", "%run helpers.py"],
        {"helpers.py": "ONE = N"},
        needs_notebook=True,
    ),
]
SCRATCH = [
    "x = torch.randn(3, 4)\nprint(x.shape)",
    "torch.manual_seed(5)",
    "model = nn.Linear(2, 2)\nfor step in range(3):\n    model(torch.ones(2)).sum().backward()",
    "scores, gt, p, v = 1, 2, 3, 4",
    "device = 'cuda' if torch.cuda.is_available() else 'cpu'",
    "try:\n    import not_installed\nexcept ImportError:\n    not_installed = None",
]
NOTEBOOK_SCRATCH = [
    "%matplotlib agg",
    "display(torch.ones(2))",
    "from google.colab import drive\ndrive.mount('/content/drive')",
    "name = input()",
    "1 / 0",
    "this is not Python at all",
    "%%html\n<b>notes</b>",
    "torch.ones?",
]
DRESSES = ["{}", "{}", "{}", "if True:\n{:indented}", "try:\n{:indented}\nfinally:\n    pass"]
NOTEBOOK_DRESSES = [
    "%%time\n{}",
    "%%capture\n{}",
    "%pwd\n{}",
    "{:indented}",
    "if __name__ == '__main__':\n{:indented}",
]


class Code(str):
    def __format__(self, how):
        return "\n".join(f"    {line}" for line in self.split("\n")) if how else str(self)


def definitions(name, number, setup, chance):
    """The cells that define an answer once."""
    if name == "gt_rank":
        plain, inner = (RANK.format(name=n, number=number, setup=setup) for n in (name, "inner"))
        keep = "def keep(f):\n    return lambda *a, **k: f(*a, **k)"
        return chance.choice(
            [
                [plain],
                [keep, f"@keep\n{plain}"],
                [f"@torch.no_grad()\n{plain}"],
                [inner, "gt_rank = inner"],
                [inner, "import functools\ngt_rank = functools.partial(inner)"],
            ]
        )
    forward = Code(FORWARD.format(number=number, setup=setup))
    stub = f"{LAYER}\n    def forward(self, v, u):\n        raise NotImplementedError"
    add = "def add_to(kind):\n    return lambda f: setattr(kind, f.__name__, f)"
    return chance.choice(
        [
            [f"{LAYER}\n{forward:indented}"],
            [stub, forward, "SANLayer.forward = forward"],
            [stub, add, f"@add_to(SANLayer)\n{forward}"],
            [stub, f"class SANLayer(SANLayer):\n{forward:indented}"],
        ]
    )


def compose(seed):
    """The exercise, the file that holds it, and all files."""
    chance = random.Random(seed)
    name, carrier = chance.choice(list(HOMES)), chance.choice(CARRIERS)
    is_notebook = carrier.needs_notebook or chance.random() < 0.6

    def filled(text):
        return re.sub(r"\bN\b", str(chance.choice([0, 1, 1])), text)

    def defined():
        return definitions(name, filled(carrier.read), carrier.setup, chance)

    steps = [defined() for _ in range(chance.choice([1, 1, 2]))]
    changes = chance.choices(carrier.changes, k=chance.randrange(3)) if carrier.changes else []
    steps += [[filled(change)] for change in changes]
    scratch = SCRATCH + NOTEBOOK_SCRATCH * is_notebook
    extras = chance.sample(scratch, chance.randrange(4))
    steps += [[extra] for extra in extras]
    chance.shuffle(steps)

    def dressed(cell):
        if "%" in cell or cell in extras:
            return cell
        return chance.choice(DRESSES + NOTEBOOK_DRESSES * is_notebook).format(Code(cell))

    cells = [*map(filled, carrier.cells), *(cell for step in steps for cell in step)]
    cells = [IMPORTS, *map(dressed, cells)]
    files = {path: filled(text) for path, text in carrier.files.items()}
    if not is_notebook:
        return name, f"{HOMES[name]}.py", files | {f"{HOMES[name]}.py": "\n\n".join(cells)}
    stored = [{"cell_type": "code", "source": cell, "metadata": {}} for cell in cells]
    main = f"{HOMES[name]}.ipynb"
    return name, main, files | {main: json.dumps({"cells": stored})}


def is_right_when_run(name, main, files):
    """Run the hand-in for real, in a process of its own, and try its answer."""
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            (Path(folder) / path).parent.mkdir(parents=True, exist_ok=True)
            (Path(folder) / path).write_text(text)
        if not (child := os.fork()):
            status = 2
            try:
                status = int(not _is_right(name, _run(Path(folder), main)[name]))
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1), f"this hand-in does not run: {files}"
    return status == 0


def _run(folder, main):
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.stdin = Path(os.devnull).open()  # noqa: SIM115
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    if main.endswith(".py"):
        return vars(importlib.import_module(main.removesuffix(".py")))
    config = Config(
        {"HistoryManager": {"enabled": False}, "InteractiveShell": {"xmode": "Minimal"}}
    )
    InteractiveShell.clear_instance()
    shell = InteractiveShell.instance(config=config, ipython_dir=str(folder / ".ipython"))
    shell.display_page = True
    for cell in json.loads(Path(main).read_text())["cells"]:
        shell.run_cell(cell["source"])
    return shell.user_ns


def _is_right(name, answer):
    if name == "gt_rank":
        return answer(torch.tensor([[3.0, 1.0]]), torch.tensor([0])).item() == 1
    return answer(1, 1)(torch.zeros(1, 1, 1), torch.ones(1, 1))[0].item() == 1


def compare(judge, seed):
    """Whether the answer is right when it is run, the grader's verdict, and the files."""
    name, main, files = compose(seed)
    submission = assemble({path: text.encode() for path, text in files.items()}, judge.course)
    return is_right_when_run(name, main, files), judge.verdict(submission, name), files


if __name__ == "__main__":
    right = listed = unlisted = 0
    with Judge(load_course(SOLUTIONS).only(HOMES), public_suite()) as judge:
        for seed in range(1000, 1000 + int(sys.argv[1])):
            is_right, verdict, files = compare(judge, seed)
            right += is_right
            if verdict.score != is_right * verdict.max_score:
                listed, unlisted = listed + bool(verdict.doubts), unlisted + (not verdict.doubts)
                print(seed, is_right, verdict.headline, verdict.doubts, files, flush=True)
    print(f"{right} right answers. Disagreements: {listed} listed, {unlisted} not listed.")
    sys.exit(bool(unlisted))
