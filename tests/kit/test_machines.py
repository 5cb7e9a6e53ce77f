"""What differs on students' machines, as far as Linux can show it, and `vqalab doctor`.

`make machines` runs the real things.
"""

import json
import platform
import runpy
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from kit_support import Staff, run_in, unzip
from support import IMPORTS, edited, solution_of
from vqalab.engine.worker.confining.limits import OUT_OF_TIME_STATUS
from vqalab.engine.worker.confining.supervision import OutOfTime, supervised


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    staff = Staff(tmp_path_factory.mktemp("course"))
    staff.correct("course.toml", '["einops"]', '["einops", "scipy>=1.11"]')
    return unzip(staff.release("a1"), tmp_path_factory.mktemp("Études 1"))


@pytest.mark.slow
def test_a_worker_starts_from_a_python_behind_a_link(tmp_path):
    (tmp_path / "python").symlink_to(Path(sys.base_prefix).resolve())
    (tmp_path / "a4.py").write_text(IMPORTS + solution_of("gt_rank"))
    # As with Homebrew and uv, sys.base_prefix is then the link.
    command = [tmp_path / "python/bin/python3", "-m", "venv", "--without-pip", tmp_path / "venv"]
    subprocess.run(command, check=True)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    ours = sysconfig.get_path("purelib")
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})")
    test = [
        tmp_path / "venv/bin/python",
        "-m",
        "vqalab",
        "test",
        tmp_path / "a4.py",
        "-k",
        "gt_rank",
    ]
    done = subprocess.run(test, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_hint_survives_a_pipe_that_lacks_its_symbols(tmp_path, repo):
    (tmp_path / "a2.py").write_text(IMPORTS + edited("SANLayer", "attended + u", "attended"))
    test = ["-m", "vqalab", "test", tmp_path, "-k", "SANLayer", "--json", tmp_path / "result.json"]
    done = run_in(repo, *test, PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (1, "") and "Your u\\u2032 is" in done.stdout
    assert json.loads((tmp_path / "result.json").read_bytes())["score"] == 0


def test_without_timer_signals_an_endless_loop_is_stopped_and_nothing_else(monkeypatch):
    monkeypatch.delattr(signal, "setitimer")
    stdout = sys.stdout
    with pytest.raises(OutOfTime), supervised(0.01, disposable=False):
        while True:
            pass
    assert sys.stdout is stdout
    with supervised(0.2, disposable=False):
        time.sleep(0.5)  # waiting costs no CPU time


def test_without_timer_signals_a_worker_that_refuses_to_stop_ends_itself(repo):
    program = """
import signal, time
from vqalab.engine.worker.confining.supervision import supervised
del signal.setitimer
with supervised(0.01, disposable=True):
    while True:
        try:
            while True:
                time.process_time()
        except BaseException:
            pass
"""
    assert run_in(repo, "-c", program).returncode == OUT_OF_TIME_STATUS


def test_the_kit_asks_for_a_range_of_torch_and_for_the_courses_libraries(kit):
    project = (kit / "pyproject.toml").read_text()
    assert "torch==" not in project + (kit / "constraints.txt").read_text()
    assert '"einops"' in project and '"scipy>=1.11"' in project
    assert "`einops`, `scipy>=1.11`" in (kit / "README.md").read_text()


@pytest.mark.parametrize(
    ("system", "machine", "wheels", "python", "told"),
    [
        ("darwin", "x86_64", "macosx-10.13-universal2", 12, "Intel Macs"),
        ("win32", "ARM64", "win-arm64", 12, "no torch for this Python"),
        ("linux", "x86_64", "linux-x86_64", 9, "from 3.10 to 3.14"),
        ("darwin", "arm64", "macosx-11.0-arm64", 14, "No torch was found"),
    ],
)
def test_where_there_is_no_torch_the_student_is_sent_to_colab(
    kit, monkeypatch, capsys, system, machine, wheels, python, told
):
    main = runpy.run_path(str(kit / "kit.py"))["main"]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        patch.setattr(sys, "version_info", (3, python))
        patch.setattr(platform, "machine", lambda: machine)
        patch.setattr(sysconfig, "get_platform", lambda: wheels)
        patch.setattr(subprocess, "call", lambda command, **_: int("torch" in command))
        with pytest.raises(SystemExit, match="2"):
            main("test")
    said = capsys.readouterr().err
    assert told in said and "Colab" in said


@pytest.mark.slow
def test_the_doctor_finds_nothing_wrong_with_a_good_kit(kit):
    done = run_in(kit, "-m", "vqalab", "doctor")
    assert done.returncode == 0 and done.stdout.endswith("No problem found.\n")
    assert "kit 1 (" in done.stdout and "worker     starts" in done.stdout


@pytest.mark.slow
def test_the_doctor_works_where_nothing_else_does(kit, tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('DLL load failed')")
    module = kit / "vqalab/pytest_checks.py"
    before = module.read_bytes()
    module.write_text("syntax error")
    try:
        done = run_in(kit, "-m", "vqalab", "doctor", PYTHONPATH=str(tmp_path))
        bare = run_in(kit, "-S", "-m", "vqalab", "doctor")
    finally:
        module.write_bytes(before)
    assert done.returncode == 1 and done.stderr == ""
    assert "Problem: changed or missing: vqalab/pytest_checks.py" in done.stdout
    assert "Problem: torch: OSError: DLL load failed" in done.stdout
    assert "Problem: vqalab is not installed in this Python" in bare.stdout
