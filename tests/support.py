"""What the tests share: where things are, and how to build a submission from the solutions."""

import ast
import textwrap
from pathlib import Path

REPO = Path(__file__).parent.parent
SOLUTIONS = REPO / "solutions"


def solution_text(assignment):
    return (SOLUTIONS / f"{assignment}.py").read_text(encoding="utf-8")


def with_answer(source, definition):
    """Swap a top-level function or class of `source` for the one that ends `definition`."""
    definition = textwrap.dedent(definition).strip("\n")
    name = ast.parse(definition).body[-1].name
    old = next(node for node in ast.parse(source).body if getattr(node, "name", None) == name)
    lines = source.split("\n")
    return "\n".join([*lines[: old.lineno - 1], definition, *lines[old.end_lineno :]])


def solution_of(name):
    """The text of one exercise's definition, without its docstring."""
    for path in sorted(SOLUTIONS.glob("a*.py")):
        source = path.read_text(encoding="utf-8")
        for node in ast.parse(source).body:
            if getattr(node, "name", None) == name:
                lines = source.split("\n")
                head = lines[node.lineno - 1 : node.body[0].lineno - 1]
                return "\n".join(head + lines[node.body[0].end_lineno : node.end_lineno])
    raise LookupError(name)


IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import Tensor, nn\n"
_CALLED = {"phrase_features": "phrase_conv", "CoAttention": "affinity"}


def answer_file(name, definition):
    """A file with this answer, and with the solution of the earlier exercise that it may call."""
    earlier = solution_of(_CALLED[name]) if name in _CALLED else ""
    return f"{IMPORTS}{earlier}\n{textwrap.dedent(definition)}\n"


def edited(name, old, new):
    """The solution of an exercise, with one passage replaced."""
    assert old in solution_of(name), f"{name} has no {old!r}"
    return solution_of(name).replace(old, new)


def verdict_of(judge, name, definition):
    from vqalab.engine.facade import assemble

    files = {"answer.py": answer_file(name, definition).encode()}
    return judge.verdict(assemble(files, judge.course), name)


def verdict_after_a_pass(judge, name, definition):
    """As in a whole hand-in: in a worker that has passed another answer, and so takes bundles."""
    from vqalab.engine.facade import assemble

    other = "bag_of_words" if name == "gt_rank" else "gt_rank"
    files = {
        "answer.py": answer_file(name, definition).encode(),
        "other.py": answer_file(other, solution_of(other)).encode(),
    }
    submission = assemble(files, judge.course)
    assert judge.verdict(submission, other).status == "passed"
    return judge.verdict(submission, name)


def listed_answers(file):
    """Exercise, label and code of each entry of a file in tests/answers."""
    entries = (REPO / "tests" / "answers" / file).read_text(encoding="utf-8").split("#: ")[1:]
    return [
        (*map(str.strip, head.split("|", 1)), code)
        for head, _, code in (entry.partition("\n") for entry in entries)
    ]
