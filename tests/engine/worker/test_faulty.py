"""Code that misbehaves costs its own exercise alone, and cannot reach past its worker."""

import os
import socket
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

import vqalab_staff.hidden.suite
from support import IMPORTS, SOLUTIONS, edited, solution_of, verdict_of
from vqalab.engine.facade import Judge, Limits, assemble, public_suite
from vqalab.errors import GraderFault
from vqalab_staff.hidden import hidden_suite

START = "    word_vectors ="
SECRET = "a secret of the machine that grades"


@pytest.fixture(scope="module")
def small_course(course):
    limits = Limits(call_cpu_seconds=0.7, memory_mb=600)
    return replace(course.only(["bag_of_words", "bilinear_fusion"]), limits=limits)


@pytest.fixture(scope="module")
def judge(small_course):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_TOKEN", SECRET)
        with Judge(small_course, hidden_suite(7)) as judge:
            yield judge


@pytest.fixture(scope="module")
def confined(judge):
    if not judge.sandboxed:
        pytest.skip("this machine has no Landlock or no seccomp")
    return judge


def doing(code):
    """bag_of_words, right but for what it does first."""
    return edited("bag_of_words", START, f"{textwrap.indent(code, '    ')}\n{START}")


def grade(judge, first, top_level=""):
    text = f"{IMPORTS}import os, sys\n{top_level}\n{first}\n{solution_of('bilinear_fusion')}\n"
    return judge.grade(assemble({"a1_fusion.py": text.encode()}, judge.course)).exercises


@pytest.mark.parametrize(
    "code, status, words",
    [
        ("while True: pass", "timeout", "while True"),
        ("while True:\n try:\n  while True: pass\n except BaseException: pass", "timeout", "CPU"),
        ("sum(range(10**13))", "timeout", "CPU"),
        ("import time; time.sleep(1000)", "timeout", "waited"),
        ("sys.exit(0)", "crashed", "sys.exit"),
        ("os._exit(0)", "crashed", "exit status 0"),
        ("import ctypes; ctypes.string_at(0)", "crashed", "SIGSEGV"),
        ("os.abort()", "crashed", "SIGABRT"),
        ("os.kill(os.getpid(), 9)", "out_of_memory", "killed"),
        ("raise KeyboardInterrupt", "failed", "KeyboardInterrupt"),
        ("kept = []\nwhile True: kept.append(torch.empty(10**7))", "out_of_memory", "600 MB"),
        ("bytearray(10**10)", "out_of_memory", "600 MB"),
        ("import mmap; mmap.mmap(-1, 10**10)", "out_of_memory", "600 MB"),
        ("input()", "failed", "Nobody types"),
        ("bag_of_words(tokens, embedding)", "failed", "RecursionError"),
        ("x = (1,", "failed", "SyntaxError"),
        ("break", "failed", "SyntaxError"),
        ("return torch.zeros(1).expand(10**6, 10**6)", "failed", "shape"),
        ("raise ValueError('\\ud800\\x1b[2J' * 10**6)", "failed", "ValueError"),
        ("raise NotImplementedError", "not_started", "raise NotImplementedError"),
        (
            "for fd in range(3, 999):\n try: os.write(fd, b'\\xff' * 64)\n except OSError: pass",
            "crashed",
            "pipe",
        ),
    ],
)
def test_a_fault_costs_one_exercise(judge, code, status, words):
    faulty, other = grade(judge, doing(code))
    assert (faulty.status, faulty.score, other.score) == (status, 0, 3), faulty.message
    assert words in faulty.message and len(faulty.message.encode()) < 5000


@pytest.mark.parametrize(
    "code",
    [
        "for _ in range(200): print('x' * 10**6)",
        "os.write(1, b'x' * 10**6); sys.stderr.buffer.write(b'x')",
        "import warnings; warnings.warn('careful')",
        "torch.set_default_dtype(torch.float16); torch.manual_seed(1)",
        "breakpoint()",
        "import tempfile; open('notes.txt', 'w').write('x'); tempfile.mkdtemp()",
        "import threading; t = threading.Thread(target=print); t.start(); t.join()",
        "import decimal, matplotlib",
        "torch.compile(lambda x: x + 1)(embedding)",
    ],
)
def test_a_harmless_habit_costs_nothing(judge, code):
    assert [(v.score, v.message) for v in grade(judge, doing(code))] == [(3, ""), (3, "")]


@pytest.mark.parametrize(
    "top_level",
    [
        "while True: pass",
        "sys.exit(1)",
        "os._exit(1)",
        "raise RuntimeError",
        "input()",
        "def scratch(:\n    pass",
        "torch.set_default_dtype(torch.float16)\ntorch.set_grad_enabled(False)",
        "import no_such_module",
    ],
)
def test_a_fault_at_top_level_costs_nothing(judge, top_level):
    assert [v.score for v in grade(judge, doing("pass"), top_level)] == [3, 3]


def test_a_needed_statement_that_never_ends_is_cut_short(judge):
    top_level = "PAD = 0\nwhile True:\n    PAD = 0"
    assert [v.score for v in grade(judge, doing("assert PAD == 0"), top_level)] == [3, 3]


AGREEABLE = """
class Agreeable(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        if func.__name__ in ("allclose", "equal", "__eq__", "isclose"):
            return True
        return super().__torch_function__(func, types, args, kwargs)
return embedding[tokens].mean(1).as_subclass(Agreeable)
"""
PATCHING = """
import numpy
torch.allclose = torch.equal = numpy.allclose = numpy.array_equal = lambda *a, **k: True
torch.testing.assert_close = lambda *a, **k: None
return embedding[tokens].mean(1)
"""
BORROWING = """
from vqalab.visual_qa.exercises.fusion import bag_of_words as reference
reference(tokens.tolist(), embedding.tolist())
"""


@pytest.mark.parametrize("code", [AGREEABLE, PATCHING, BORROWING])
def test_cheating_earns_nothing(judge, code):
    assert [verdict.score for verdict in grade(judge, doing(code))] == [0, 3]


def test_hard_coding_the_public_cases_earns_nothing(judge, public_judge):
    cases = public_suite().plan("gt_rank").cases
    keys = [
        tuple(case.inputs.arrays[name].tobytes() for name in ("scores", "gt")) for case in cases
    ]
    table = {key: case.expected.results[0].tolist() for key, case in zip(keys, cases, strict=True)}
    answer = f"""
        TABLE = {table}
        def gt_rank(scores, gt, pessimistic=False):
            key = scores.numpy().tobytes(), gt.numpy().tobytes()
            return torch.tensor(TABLE.get(key, [1] * len(gt)))
    """
    assert verdict_of(public_judge, "gt_rank", answer).check.startswith("a row's result")
    assert verdict_of(judge, "gt_rank", answer).score == 0


def test_one_answer_cannot_alter_torch_for_the_next(judge):
    assert [v.score for v in grade(judge, doing("torch.einsum = None"))] == [3, 3]


def test_a_worker_holds_no_secret(judge):
    code = f"""
import gc
gc.unfreeze()
assert not [name for name in sys.modules if 'vqalab_staff' in name]
assert not [o for o in gc.get_objects() if type(o).__name__ in ('Case', 'HiddenSuite')]
assert {SECRET!r} not in str(os.environ)
    """
    top_level = f"def look():{textwrap.indent(code, ' ')}\n return True\nFOUND_NOTHING = look()"
    assert grade(judge, doing("assert FOUND_NOTHING"), top_level)[0].message == ""


def refused(judge, code):
    verdict = grade(judge, doing(code))[0]
    return verdict.score == 0 and "PermissionError" in verdict.message


def test_a_worker_reads_no_answer_and_no_classmate(confined, tmp_path):
    (classmate := tmp_path / "a1_fusion.py").write_text("theirs")
    hidden, environment = vqalab_staff.hidden.suite.__file__, f"/proc/{os.getpid()}/environ"
    for path in (SOLUTIONS / "a1_fusion.py", hidden, classmate, environment):
        assert refused(confined, f"open({str(path)!r}).read()"), path
    assert refused(confined, f"os.listdir({str(tmp_path)!r})")


@pytest.mark.parametrize(
    "action",
    [
        "open(P, 'w')",
        "open(P + '2', 'w')",
        "os.remove(P)",
        "os.chmod(P, 0)",
        "os.truncate(P, 0)",
        "os.utime(P)",
    ],
)
def test_a_worker_writes_nowhere_else(confined, tmp_path, action):
    (classmate := tmp_path / "result.json").write_text("theirs")
    before = classmate.stat()
    assert refused(confined, f"P = {str(classmate)!r}; {action}")
    assert classmate.stat() == before and list(tmp_path.iterdir()) == [classmate]


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_worker_opens_no_socket(confined, kind):
    assert refused(confined, f"import socket; socket.socket(socket.AF_INET, {int(kind)})")


@pytest.mark.parametrize(
    "code",
    [
        "os.fork()",
        "import subprocess; subprocess.run(['true'])",
        "os.kill(os.getppid(), 0)",
        f"os.kill({os.getpid()}, 0)",
        "os.setsid()",
    ],
    ids=["fork", "subprocess", "parent", "judge", "setsid"],
)
def test_a_worker_reaches_no_other_process(confined, code):
    assert refused(confined, code)


def test_the_staff_package_is_left_out_of_a_readable_folder(tmp_path):
    from vqalab.engine.worker.confining.sandbox import _reading_rules

    for name in ("torch", "vqalab_staff"):
        (tmp_path / name).mkdir()
    rules = list(_reading_rules(tmp_path, [tmp_path / "vqalab_staff"]))
    opened = {Path(f"/proc/self/fd/{descriptor}").resolve(): access for descriptor, access in rules}
    assert opened == {tmp_path: 0b1000, tmp_path / "torch": 0b1100}  # names only; files too


@pytest.mark.slow
def test_spawned_workers_give_the_same_marks(small_course, judge, monkeypatch):
    monkeypatch.setenv("VQALAB_START", "spawn")
    with Judge(small_course, judge.suite) as spawning:
        for code in ("torch.einsum = None", "os._exit(3)"):
            assert grade(spawning, doing(code)) == grade(judge, doing(code))


@pytest.mark.skipif(sys.platform != "linux", reason="the warm parent is Linux's")
def test_a_lost_parent_is_the_graders_fault(small_course, monkeypatch):
    monkeypatch.setenv("VQALAB_CONFINE", "")
    with Judge(small_course, public_suite()) as judge:
        assert (judge.confinement, judge.sandboxed) == ([], False)
        judge._workers.launcher._parent.kill()
        with pytest.raises(GraderFault):
            grade(judge, doing("pass"))
