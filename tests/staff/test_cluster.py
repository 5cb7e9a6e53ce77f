"""A real Dask scheduler with two worker processes, on this machine's loopback address."""

import subprocess
import sys
import time

import psutil
import pytest
from distributed import Client

from staff_support import COMMAND, RIGHT, WRONG_METRICS, WRONG_RANK, a4, staff, totals, write

CLASS = {f"s{i:02}/a4.py": (RIGHT, WRONG_RANK, WRONG_METRICS)[i % 3] for i in range(18)}


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_grades_of_a_local_run(tmp_path):
    source, local, remote = (
        write(tmp_path / "class", CLASS),
        tmp_path / "local",
        tmp_path / "remote",
    )
    staff(*a4(source, local))
    contact, started = tmp_path / "scheduler.json", []

    def dask(*arguments):
        common = "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", contact
        command = [sys.executable, "-m", "dask", *arguments, *common]
        started.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        dask("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        for _ in range(2):
            dask("worker", "--nthreads", "1", "--no-nanny")
        with Client(scheduler_file=str(contact), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            arguments = a4(source, remote, "--scheduler", client.scheduler.address)
            started.append(grading := subprocess.Popen([*COMMAND, *map(str, arguments)]))
            while len([*remote.glob("*/result.json")]) < 2 or not all(client.processing().values()):
                assert grading.poll() is None
                time.sleep(0.02)
            started[1].kill()
            assert len([*remote.glob("*/result.json")]) < len(CLASS)
            assert grading.wait(300) == 0
            assert len(client.nthreads()) == 1
        survivors = psutil.Process(started[2].pid).children()
        assert not [child for child in survivors if "vqalab" in " ".join(child.cmdline())]
    finally:
        for process in started:
            process.kill()
            process.wait()

    assert set(totals(local).values()) == {7, 3, 4}
    # class.html names the confinement, and its own folder.
    for file in (local / "grades.csv", local / "class.html", *local.glob("s*/*")):
        expected = file.read_text().replace(str(local), str(remote))
        assert (remote / file.relative_to(local)).read_text() == expected


def test_without_dask_the_option_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    arguments = a4(write(tmp_path / "class", CLASS), tmp_path / "out", "--scheduler", "unused")
    assert "[cluster]" in staff(*arguments, status=2)
