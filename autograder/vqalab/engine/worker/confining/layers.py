"""Which layers hold a worker on this machine. Asking takes no torch, and so no time."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Collection

from vqalab.engine.worker.confining.sandbox import LAYERS
from vqalab.errors import GraderFault

_SANDBOX = {"landlock", "seccomp"}
_PROBE = (
    "import json, pathlib, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from vqalab.engine.worker.confining.sandbox import Sandbox; "
    "print(*Sandbox([], [], sys.argv[1:]).enter(pathlib.Path('/')))"
)


def layers_to_try() -> list[str]:
    return os.environ.get("VQALAB_CONFINE", ",".join(LAYERS)).split(",")


def is_sandbox(layers: Collection[str]) -> bool:
    """Whether these keep a student's code from the staff's files and from the network."""
    return set(layers) >= _SANDBOX


def sandbox_layers_here() -> list[str]:
    """Those of a sandbox's layers that a worker would get."""
    if sys.platform != "linux":
        return []
    return _that_hold(*sorted(_SANDBOX.intersection(layers_to_try())))


@functools.cache
def _that_hold(*layers: str) -> list[str]:
    command = [sys.executable, "-I", "-c", _PROBE, *layers, json.dumps(sys.path)]
    probe = subprocess.run(command, capture_output=True, text=True, check=False)
    if probe.returncode:
        last_words = probe.stderr.strip().rpartition("\n")[2]
        raise GraderFault(f"the confinement could not be tried ({last_words}).")
    return probe.stdout.split()
