"""The names through which the staff's package reaches the engine."""

import subprocess
import sys

from vqalab.engine import facade


def test_every_name_of_the_facade_is_there():
    assert [name for name in facade.__all__ if not hasattr(facade, name)] == []


def test_the_facade_does_not_import_torch():
    code = "import sys, vqalab.engine.facade; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
