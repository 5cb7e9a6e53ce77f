"""The IPython in which a notebook's magics run. It starts no program."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.profiledir import ProfileDir
from IPython.utils.text import SList
from traitlets.config import Config

from vqalab.engine.reading.cells import OUTWARD_MAGICS


class Shell(InteractiveShell):
    """On a machine without confinement, `!pip install` and `!rm` must do nothing as well."""

    def system(self, *_: Any, **__: Any) -> None:
        pass

    def getoutput(self, *_: Any, **__: Any) -> SList:
        return SList()

    def run_line_magic(self, magic_name: str, line: str, _stack_depth: int = 1) -> Any:
        if magic_name in OUTWARD_MAGICS:
            return None
        # IPython looks up the stack for the caller's variables, and this method adds a frame.
        return super().run_line_magic(magic_name, line, _stack_depth + 1)

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
        if magic_name in OUTWARD_MAGICS:
            return None
        return super().run_cell_magic(magic_name, line, cell)

    def init_profile_dir(self, _: object) -> None:
        self.profile_dir = ProfileDir()  # an empty one: filling it needs chmod, which is denied

    def init_virtualenv(self) -> None:
        pass

    def atexit_operations(self) -> None:
        pass


def start_shell(module: ModuleType, folder: Path) -> Shell:
    """A shell whose variables are the module's. It keeps its profile in `folder`."""
    config = Config({"HistoryManager": {"enabled": False}})
    main = sys.modules["__main__"]
    shell = Shell(user_module=module, config=config, ipython_dir=str(folder / ".ipython"))
    sys.modules["__main__"] = main
    # Outputs are not kept. To read one is then an error, which is reported, and not a wrong value.
    for name in ("_", "__", "___"):
        vars(module).pop(name, None)
    return shell
