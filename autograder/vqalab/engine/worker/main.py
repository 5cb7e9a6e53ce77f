"""The program that a judge starts: a warm parent that forks workers, or one spawned worker.

It is started by exec, so it holds no seed, no expected value and nothing of `vqalab_staff`.
"""

import gc
import importlib
import json
import math
import os
import random
import re
import signal
import socket
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch

from vqalab.engine.model.course import Limits
from vqalab.engine.reading.course_folder import declared_files
from vqalab.engine.worker import wire
from vqalab.engine.worker.calling.uncompiled import import_compiler, postpone_compiler
from vqalab.engine.worker.confining.limits import limit_resources
from vqalab.engine.worker.confining.sandbox import Sandbox
from vqalab.engine.worker.dispatch import Dispatcher, warm_up
from vqalab.files import PACKAGE_FOLDER

_MAY_NEED_COMPILER = re.compile("compile|optim|dynamo")


def main() -> None:
    settings = json.loads(sys.argv[1])
    torch.set_num_threads(1)  # a forked child hangs if its parent ever used two
    sys.path[:] = filter(_holds_libraries, sys.path)
    sandbox = _prepare_sandbox(settings) if sys.platform == "linux" else None
    if settings["optimises"]:  # torch.optim needs the compiler
        import_compiler()
    else:
        postpone_compiler()
    warm_up()
    for module in settings["preloaded"]:
        importlib.import_module(module)
    settings["provided"] = declared_files(Path(settings["course"]))  # while they can be read
    gc.freeze()  # a child's collector would otherwise touch, and so copy, every page
    gc.enable()
    if settings["control"] is None:
        _serve(os.dup(0), os.dup(1), Path.cwd(), sandbox, settings)
    _fork_workers(socket.socket(fileno=settings["control"]), sandbox, settings)
    os._exit(0)  # tidying up torch would take longer than most checks


def _holds_libraries(folder: str) -> bool:
    """Whether a resolved folder is Python's own. Homebrew and uv reach theirs through a link."""
    prefixes = (sys.prefix, sys.base_prefix, sys.base_exec_prefix)
    # Windows keeps compiled modules in DLLs; Fedora keeps everything in lib64.
    homes = [Path(prefix, name) for prefix in prefixes for name in ("lib", "DLLs", sys.platlibdir)]
    homes += [Path(module.__file__ or "").parent.parent for module in (json, torch)]
    return folder.endswith("-packages") or any(
        Path(folder).is_relative_to(home.resolve()) for home in homes
    )


def _prepare_sandbox(settings: dict[str, Any]) -> Sandbox:
    libraries = [*map(Path, sys.path), Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib")]
    staff = [
        folder / inner / "vqalab_staff" for folder in libraries for inner in (".", "site-packages")
    ]
    readable = [*libraries, PACKAGE_FOLDER]
    course = Path(settings["course"])
    # A kit's package holds its course.toml, for notebooks that lie elsewhere, and no secret.
    secret = staff if course in readable else [*staff, course]
    return Sandbox(readable, secret, settings["layers"])


def _fork_workers(control: socket.socket, sandbox: Sandbox | None, settings: dict) -> None:
    """For each pair of pipes: fork, report the pid, wait to be told, kill, report the status."""
    while True:
        message, pipes, *_ = socket.recv_fds(control, 1, 2)
        if not message:
            return
        with tempfile.TemporaryDirectory(prefix="vqalab-", ignore_cleanup_errors=True) as scratch:
            if (pid := os.fork()) == 0:
                control.close()
                _serve(pipes[0], pipes[1], Path(scratch), sandbox, settings)
            for pipe in pipes:
                os.close(pipe)
            try:
                control.sendall(pid.to_bytes(4, "little"))
                control.recv(1)
            finally:
                os.kill(pid, signal.SIGKILL)
                status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        control.sendall(status.to_bytes(4, "little", signed=True))


def _serve(
    requests: int, replies: int, scratch: Path, sandbox: Sandbox | None, settings: dict
) -> NoReturn:
    try:
        reader, writer = os.fdopen(requests, "rb"), os.fdopen(replies, "wb")
        os.chdir(scratch)
        os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
        os.environ["USERPROFILE"] = str(scratch)  # the home folder, on Windows
        limit_resources(Limits(**settings["limits"]), settings["cpu_seconds"])
        nowhere = os.open(os.devnull, os.O_RDWR)
        layers = sandbox.enter(scratch) if sandbox else []
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        wire.send(writer, ({"layers": layers}, {}))
        dispatcher = Dispatcher(disposable=True, provided=settings["provided"])
        while True:
            request, arrays = wire.receive(reader, limit=math.inf)
            if request["do"] == "load":
                _prepare_for(request["programs"])
            wire.send(writer, dispatcher.handle(request, arrays))
    except Exception:
        sys.excepthook(*sys.exc_info())  # seen only if the worker fails before it is ready
    finally:
        os._exit(1)


def _prepare_for(programs: dict[str, Any]) -> None:
    if _MAY_NEED_COMPILER.search(str(programs)):
        import_compiler()  # now, and not out of the answer's time
    # An answer draws the same numbers, whatever ran before it.
    random.seed(0)
    np.random.seed(0)
    torch.default_generator.manual_seed(0)
