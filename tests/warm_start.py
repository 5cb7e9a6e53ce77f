"""Judges in the tests' own process fork their workers' parent from one that has torch loaded.

Importing torch is most of a judge's start, and the tests start dozens. The commands that tests run
as programs start theirs in the ordinary way.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from unittest.mock import patch

import psutil

_LONGEST_REQUEST = 2**16


@contextlib.contextmanager
def warm_starts():
    from vqalab.engine.judging import launcher

    # A forked job has this end too, and sends with each request a line of its own for the reply.
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    inherited = {name: os.environ[name] for name in launcher._INHERITED if name in os.environ}
    with theirs:
        server = subprocess.Popen(
            [sys.executable, __file__, str(theirs.fileno())],
            env=inherited | launcher._ENVIRONMENT,
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            cwd=tempfile.gettempdir(),
            start_new_session=True,
        )

    def start(command, *, stderr, pass_fds=(), **options):
        if not pass_fds:  # a spawned worker
            return subprocess.Popen(command, stderr=stderr, **options)
        reader, writer = os.pipe()
        request = json.dumps(command[-2:]).encode()
        socket.send_fds(ours, [request], [*pass_fds, stderr.fileno(), writer])
        os.close(writer)
        with os.fdopen(reader) as reply:
            return _Parent(int(reply.read()))

    try:
        with patch.object(launcher, "Popen", start):
            yield
    finally:
        ours.close()
        server.kill()
        server.wait()


class _Parent(psutil.Process):
    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):  # as with a Popen
            super().kill()


def _serve(requests):
    from vqalab.engine.worker import main as worker

    worker.torch.set_num_threads(1)
    worker.warm_up()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, _LONGEST_REQUEST, 3)
        if not request:
            return
        control, log, reply = descriptors
        if pid := os.fork():
            os.write(reply, str(pid).encode())
            for descriptor in descriptors:
                os.close(descriptor)
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        requests.close()
        os.close(reply)
        os.dup2(log, 2)
        os.close(log)
        os.setsid()
        os.chdir("/")
        settings, sys.path[:] = map(json.loads, json.loads(request))
        sys.argv[1] = json.dumps(settings | {"control": control})
        worker.main()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
