"""The only way in which a module of `vqalab` beyond the worker's own gets into a worker."""

import sys
import tempfile
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType

from vqalab.engine.reading.shipped import PACKAGE, is_workers_own, module_of
from vqalab.engine.worker.calling.observing import COURSE_CODE
from vqalab.engine.worker.confining.reach import WithheldModule


class LentModules:
    """A finder for `sys.meta_path`. A package that is only on the way to a module stays empty."""

    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}
        self._paths: dict[str, str] = {}  # by module
        self._empty: set[str] = set()

    def add(self, files: Mapping[str, bytes]) -> None:
        self._files |= {path: text for path, text in files.items() if not is_workers_own(path)}
        self._paths = {module_of(path): path for path in self._files if path.endswith(".py")}
        for name in self._empty & self._paths.keys():
            self._empty.remove(name)
            self.exec_module(sys.modules[name])

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith(f"{PACKAGE}.") or is_workers_own(name.replace(".", "/") + "/"):
            return None
        if not any(f"{lent}.".startswith(f"{name}.") for lent in self._paths):
            raise WithheldModule.named(name)
        is_package = self._paths.get(name, "/__init__.py").endswith("/__init__.py")
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = self._paths.get(module.__name__)
        if path is None:
            self._empty.add(module.__name__)
            return
        module.__file__ = str(self._beside_its_data(path))
        code = compile(self._files[path], f"{COURSE_CODE}/{path}", "exec", dont_inherit=True)
        exec(code, vars(module))

    def _beside_its_data(self, path: str) -> Path:
        """A place in the scratch folder, where the data files of the module's folder are."""
        root, folder = Path(tempfile.gettempdir(), "lent"), PurePosixPath(path).parent
        for name, content in self._files.items():
            is_data = not name.endswith(".py") and PurePosixPath(name).parent == folder
            if is_data and not (root / name).exists():
                (root / folder).mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(content)
        return root / path
