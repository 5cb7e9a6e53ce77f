"""What a worker may use in all: CPU time, memory and the size of a file.

`supervision` limits the time of each single request.
"""

import contextlib
import os
import sys
from pathlib import Path

from vqalab.engine.model.course import Limits

# How a worker ends itself where there is no signal for CPU time. `timeout` uses the same number.
OUT_OF_TIME_STATUS = 124
_LARGEST_FILE = 64 * 2**20


def limit_resources(limits: Limits, cpu_seconds: float) -> None:
    """Budgets on top of what this process has already used. `cpu_seconds` is for its life."""
    if sys.platform == "win32":
        return
    import resource

    def lower(kind: int, soft: float, hard: float) -> None:
        ceiling = resource.getrlimit(kind)[1]
        if ceiling == resource.RLIM_INFINITY or hard <= ceiling:
            resource.setrlimit(kind, (int(soft), int(hard)))

    seconds = sum(os.times()[:2]) + cpu_seconds + 1
    lower(resource.RLIMIT_CPU, seconds, seconds + 2)
    lower(resource.RLIMIT_CORE, 0, 0)
    lower(resource.RLIMIT_FSIZE, _LARGEST_FILE, _LARGEST_FILE)
    if sys.platform == "linux":
        # The address space, because a shared mapping escapes the limit on data.
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        size = pages * resource.getpagesize() + limits.memory_mb * 2**20
        lower(resource.RLIMIT_AS, size, size)
        with contextlib.suppress(OSError):  # if the machine runs short, this process goes first
            Path("/proc/self/oom_score_adj").write_text("1000")
