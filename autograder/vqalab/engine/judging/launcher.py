"""Starting workers, each with the course's limits."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from subprocess import Popen
from typing import Any

from vqalab.engine.judging.lending import Lender
from vqalab.engine.judging.worker_process import Worker
from vqalab.engine.model.course import Course
from vqalab.engine.model.project import ProjectSpec
from vqalab.engine.sources.course_catalogue import catalogue_of, checks_in
from vqalab.engine.worker.confining.layers import layers_to_try
from vqalab.errors import GraderFault, UsageError
from vqalab.files import PACKAGE_FOLDER

# A worker's CPU time in all, in units of the limit on one call.
CALLS_PER_EXERCISE = 24

# Ctrl-C is for the judge. Windows has no sessions, and its process groups do the same.
_OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
_PIPE_BYTES = 2**20
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "PYTHONHOME", "SYSTEMROOT", "TMPDIR", "TEMP", "TMP")
_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
    "CUDA_VISIBLE_DEVICES": "",
    # glibc would give freed memory back after each message, and fault it in again for the next.
    **dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(16 * 2**20)),
    "MPLBACKEND": "agg",
    "PYTHONBREAKPOINT": "0",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTORCH_JIT": "0",  # a scripted function's loops would run where they cannot be counted
    "TORCHDYNAMO_DISABLE": "1",  # torch.compile would need to start a compiler
    "USERNAME": "vqalab",  # torch names a cache after the user, and Windows has no other source
}
# The collector would find nothing among imports, and takes a seventh of their time to look.
# The path's last folder holds the judge's own vqalab, and another may be installed before it.
_BOOTSTRAP = (
    "import gc, json, sys; gc.disable(); sys.path[:] = (path := json.loads(sys.argv.pop()))[-1:]; "
    "import vqalab; sys.path[:] = path; "
    "from vqalab.engine.worker.main import main; main()"
)


def _preloaded(course: Course, lender: Lender) -> list[str]:
    """The libraries of the installed catalogue's gates, to be imported once for all workers."""
    gates = checks_in(course.folder).origins.catalogue.gates
    trainers = [gates[name].trainer for name in course.gates if name in gates]
    return sorted({library for code in trainers for library in lender.libraries_of(code)})


def _project_seconds(course: Course) -> float:
    """For a project's training, and for predicting once more without its weights."""
    specs = [catalogue_of(course).gates[name] for name in course.projects]
    limits = [spec.declared.backstop for spec in specs if isinstance(spec, ProjectSpec)]
    return 2 * max(limits, default=0)


def _widen(pipe: int) -> None:
    """So that a whole message fits, and the two sides need not take turns on it."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # a user's pipes may hold only so much
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


class Launcher:
    """Makes workers: by fork from a warm parent on Linux, and by spawning elsewhere."""

    def __init__(self, course: Course) -> None:
        method = os.environ.get("VQALAB_START") or ("fork" if sys.platform == "linux" else "spawn")
        if method not in ("fork", "spawn"):
            raise UsageError(f"VQALAB_START must be fork or spawn, not '{method}'.")
        limits, self.forks = course.limits, method == "fork"
        training_seconds = limits.gate_cpu_seconds + _project_seconds(course)
        self._lender = Lender(course.folder)
        self._settings = {
            "course": str(course.folder),
            "layers": layers_to_try(),
            "preloaded": _preloaded(course, self._lender),
            "offered": self._lender.shipped.offered,
            "optimises": not catalogue_of(course).installed.issuperset(course.points),
            "cpu_seconds": limits.call_cpu_seconds * CALLS_PER_EXERCISE + training_seconds,
            "limits": asdict(limits),
        }
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        if self.forks:
            self._control, theirs = socket.socketpair()
            with theirs:
                fd, quiet = theirs.fileno(), subprocess.DEVNULL
                self._parent = self._start(fd, pass_fds=[fd], stdin=quiet, stdout=quiet, cwd="/")

    def _start(self, control: int | None, **options: Any) -> Popen:
        folders = [str(Path(folder).resolve()) for folder in sys.path if folder]
        # This very vqalab comes last, so that a student's file beside it shadows no library.
        here = str(PACKAGE_FOLDER.parent)
        path = [folder for folder in folders if folder != str(Path.cwd())] + [here]
        settings = self._settings | {"control": control}
        return Popen(
            [sys.executable, "-c", _BOOTSTRAP, json.dumps(settings), json.dumps(path)],
            env={name: os.environ[name] for name in _INHERITED if name in os.environ}
            | _ENVIRONMENT,
            stderr=self._log,
            start_new_session=True,
            creationflags=_OWN_GROUP,
            **options,
        )

    def worker(self) -> Worker:
        try:
            return self._fork() if self.forks else self._spawn()
        except (EOFError, OSError) as error:
            raise self._fault() from error

    def _fork(self) -> Worker:
        (their_reader, writer), (reader, their_writer) = os.pipe(), os.pipe()
        for pipe in (reader, writer):
            _widen(pipe)
        try:
            socket.send_fds(self._control, [b"f"], [their_reader, their_writer])
        finally:
            os.close(their_reader)
            os.close(their_writer)

        def end() -> int:
            with contextlib.suppress(OSError):
                self._control.sendall(b"k")
            return self._number()

        pipes = os.fdopen(reader, "rb"), os.fdopen(writer, "wb")
        return Worker(self._number(), *pipes, end, self._lender)

    def _number(self) -> int:
        with contextlib.suppress(OSError):
            if data := self._control.recv(4, socket.MSG_WAITALL):
                return int.from_bytes(data, "little", signed=True)
        raise self._fault()

    def _spawn(self) -> Worker:
        scratch = tempfile.TemporaryDirectory(prefix="vqalab-", ignore_cleanup_errors=True)
        process = self._start(None, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=scratch.name)
        assert process.stdin and process.stdout

        def end() -> int:
            with scratch:
                process.kill()
                return process.wait()

        return Worker(process.pid, process.stdout, process.stdin, end, self._lender)

    def _fault(self) -> GraderFault:
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return GraderFault(f"a worker could not be run ({last_words or 'its parent was ended'}).")

    def close(self) -> None:
        if self.forks:
            self._control.close()
            self._parent.kill()
            self._parent.wait()
        self._log.close()
