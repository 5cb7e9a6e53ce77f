"""No student's code runs unconfined beside the seed and the solutions, unless a TA says so."""

from collections.abc import Collection

from vqalab.engine.facade import is_sandbox
from vqalab.errors import UsageError

ALLOW_IT = "If you have read the code and trust it, add --unconfined."
_REFUSAL = """\
This machine cannot confine students' code, so none was run. That code could read the seed and \
the solutions, change marks, and use your files and the network.
Confinement needs Linux 5.13 or later with Landlock and libseccomp. This machine has: {layers}.
From macOS or Windows, grade in one of these. None was tried on a real Mac or Windows machine, \
or on the live service:
  - WSL 2 on Windows, after `wsl --update`
  - a Linux virtual machine, or a container whose kernel has Landlock
  - the GitHub workflow `grade.yml`, in a private repository
  - Gradescope, with the archive that `release` writes
{way_out}"""


def require_sandbox(layers: Collection[str], way_out: str = ALLOW_IT) -> None:
    if not is_sandbox(layers):
        has = ", ".join(layers) or "neither"
        raise UsageError(_REFUSAL.format(layers=has, way_out=way_out))
