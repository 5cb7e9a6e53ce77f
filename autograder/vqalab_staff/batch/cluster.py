"""The same judges on the workers of a Dask cluster. Code goes out and verdicts come back."""

import itertools
import queue
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vqalab.errors import UsageError
from vqalab_staff.archives import Files, write_folder
from vqalab_staff.batch.jobs import Outcome, Setup, Task, TaskRunner, suite_for
from vqalab_staff.hidden.recordings import recording

# On a worker: the graders that no thread is using, by run.
_idle: dict[str, "queue.SimpleQueue[TaskRunner]"] = {}
# A worker shares no folder with the staff, so each run has one there for the course's own checks.
_folders: dict[str, tempfile.TemporaryDirectory] = {}
_FOLDERS_LOCK = threading.Lock()


def grade_on_cluster(
    setup: Setup, tasks: Iterator[Task], address: str, say: Callable[[str], None]
) -> Iterator[Outcome]:
    """The outcomes, as they come. Dask gives a lost worker's tasks to another."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise UsageError("--scheduler needs Dask: install vqalab with [cluster].") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}: {error}") from error

    run, files = uuid.uuid4().hex, recording(setup.course, setup.seed)
    if files:
        files["course.toml"] = (setup.course.folder / "course.toml").read_bytes()
    checks = _checks(_at_home(run, setup, files))
    _close(run)
    pending = as_completed(loop=client.loop)
    students: dict[object, str] = {}
    with client:
        try:
            if not client.nthreads():
                say(f"Waiting for a worker to join {address}.")
                client.wait_for_workers(1)
            # As a task's result they are sent once, and made again if their worker is lost.
            sent: object = client.submit(dict, list(files.items()), pure=False)
            while True:
                # Only a few submissions are in flight, however large the class.
                room = max(2, 2 * sum(client.nthreads().values())) - len(students)
                for task in itertools.islice(tasks, max(0, room)):
                    future = client.submit(_carry_out, run, setup, sent, checks, task, pure=False)
                    students[future.key] = task.student
                    pending.add(future)
                if not students:
                    return
                future = next(pending)
                student = students.pop(future.key)
                if future.cancelled():
                    raise UsageError(f"The scheduler at {address} was lost. Grade again to resume.")
                try:
                    outcome = future.result()
                except KilledWorker:
                    outcome = Outcome(student, fault="every worker that took it was lost")
                yield outcome
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(_close, run, on_error="ignore")


def _checks(setup: Setup) -> list[str]:
    suite = suite_for(setup.seed).of(setup.course)
    return [suite.fingerprint(name) for name in setup.course.points]


def _at_home(run: str, setup: Setup, files: Files) -> Setup:
    """With the course in a folder of this machine that holds these files."""
    with _FOLDERS_LOCK:
        if run not in _folders:
            _folders[run] = tempfile.TemporaryDirectory(prefix="vqalab-course-")
            write_folder(Path(_folders[run].name), files)
    return replace(setup, course=replace(setup.course, folder=Path(_folders[run].name)))


def _carry_out(run: str, setup: Setup, files: Files, checks: list[str], task: Task) -> Outcome:
    for abandoned in set(_idle) - {run}:  # a killed client could not close its own
        _close(abandoned)
    try:
        grader = _idle.setdefault(run, queue.SimpleQueue()).get_nowait()
    except queue.Empty:
        setup = _at_home(run, setup, files)
        if _checks(setup) != checks:
            raise UsageError(
                "A Dask worker has other checks than this machine. "
                "Install the same vqalab on each, and restart the workers."
            ) from None
        grader = TaskRunner(setup)
    try:
        return grader.carry_out(task)
    finally:
        _idle.setdefault(run, queue.SimpleQueue()).put(grader)


def _close(run: str) -> None:
    graders = _idle.pop(run, queue.SimpleQueue())
    while not graders.empty():
        graders.get().close()
    if folder := _folders.pop(run, None):
        folder.cleanup()
