"""The judge's side of one worker: asking it, and telling how it ended."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from vqalab.engine.checking.responses import WorkerLost
from vqalab.engine.model.plain import Arrays
from vqalab.engine.worker import wire
from vqalab.engine.worker.confining.limits import OUT_OF_TIME_STATUS
from vqalab.errors import GraderFault

_TICK = 0.25
_TIME_FIELDS = slice(11, 15)  # utime, stime, cutime and cstime, after the name in /proc/PID/stat


@dataclass
class _Patience:
    """The seconds by the clock that a request has left."""

    asleep: float
    in_all: float

    @classmethod
    def with_limit(cls, cpu_seconds: float) -> "_Patience":
        # The worker limits its own CPU time. The clock is only for code that waits, or that
        # turns that limit off, and is so generous that a loaded machine changes no mark.
        return cls(asleep=max(cpu_seconds, 3), in_all=120 + 60 * cpu_seconds)


class Worker:
    def __init__(self, pid: int, reader: IO[bytes], writer: IO[bytes], end: Callable[[], int]):
        self.pid, self._reader, self._writer, self._end = pid, reader, writer, end
        self._patience: _Patience | None = None  # while a request is out
        self._ended, self._lock = threading.Event(), threading.Lock()
        self._status, self._hung = 0, False
        self.is_provisional = False
        self.layers: list[str] = wire.receive(reader)[0]["layers"]
        threading.Thread(target=self._watch, daemon=True).start()

    def handle(self, request: dict[str, Any], arrays: Arrays) -> wire.Message:
        self._patience = _Patience.with_limit(request["seconds"])
        try:
            wire.send(self._writer, (request, arrays))
            return wire.receive(self._reader)
        except (EOFError, OSError):
            raise self._cause_of_death() from None
        except ValueError:
            self.close()
            raise WorkerLost("died", "it wrote to the grader's pipe") from None
        finally:
            self._patience = None

    def _watch(self) -> None:
        while not self._ended.wait(_TICK):
            if patience := self._patience:
                patience.asleep -= _TICK * self._share_asleep()
                patience.in_all -= _TICK
                if min(patience.asleep, patience.in_all) < 0:
                    self._hung = True
                    with contextlib.suppress(GraderFault):  # `handle` meets it too
                        self._stop()

    def _share_asleep(self) -> float:
        if stat := self._stat():
            return stat[0] in (b"S", b"T")
        return 0.2  # where that cannot be seen, five times the limit must do

    def cpu_seconds(self) -> float | None:
        """As the kernel tells, with its threads and ended children. None where it does not."""
        stat = self._stat() if self.is_alive else []
        return sum(map(int, stat[_TIME_FIELDS])) / os.sysconf("SC_CLK_TCK") if stat else None

    def _stat(self) -> list[bytes]:
        try:
            return Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            return []

    def _cause_of_death(self) -> WorkerLost:
        self.close()
        signal_names = {-number: number.name for number in signal.Signals}
        name = signal_names.get(self._status)
        ended_itself = sys.platform == "win32" and self._status == OUT_OF_TIME_STATUS
        if self._hung or ended_itself or name in ("SIGVTALRM", "SIGPROF", "SIGXCPU"):
            return WorkerLost("timeout", "")
        if name == "SIGKILL":
            return WorkerLost("killed", "")
        how = f"the signal {name}" if name else f"exit status {self._status}"
        return WorkerLost("died", f"it ended with {how}")

    def _stop(self) -> None:
        with self._lock:
            if not self._ended.is_set():
                self._status = self._end()
                self._ended.set()

    def close(self) -> None:
        try:
            self._stop()
        finally:
            self._ended.set()
            for pipe in (self._reader, self._writer):
                with contextlib.suppress(OSError):
                    pipe.close()

    @property
    def is_alive(self) -> bool:
        return not self._ended.is_set()
