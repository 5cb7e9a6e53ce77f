"""nbgrader's settings for a course, and its converters."""

import logging
import os
import sysconfig
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from nbgrader.converters import NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config, PyFileConfigLoader

from vqalab.errors import UsageError
from vqalab.files import write_atomically
from vqalab_staff.archives import TEMPLATES

CONFIG_FILE = "nbgrader_config.py"
RESTORE_CELLS = "vqalab_staff.release.plugins.RestoreCells"
_NO_KERNEL = f"""
# `nbgrader autograde` gives vqalab's notebooks to the confined judge, and runs none of their cells.
if isinstance(c.Autograde.get("sanitize_preprocessors"), list):
    c.Autograde.sanitize_preprocessors.insert(0, "{RESTORE_CELLS}")
else:
    c.Autograde.sanitize_preprocessors.prepend(["{RESTORE_CELLS}"])
"""


def load_config(root: Path) -> Config:
    """The course's `nbgrader_config.py`, else the one that `vqalab-staff init` would write."""
    # nbgrader runs `alembic` to start a gradebook, and our environment may not be activated.
    if (scripts := sysconfig.get_path("scripts")) not in os.get_exec_path():
        os.environ["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])
    folder = root if (root / CONFIG_FILE).exists() else TEMPLATES / "course"
    loader = PyFileConfigLoader(CONFIG_FILE, path=str(folder))
    try:
        config = loader.load_config()
    except Exception as error:  # the file is Python, and may raise anything
        raise UsageError(f"{loader.full_filename} cannot be loaded: {error}") from error
    config.CourseDirectory.root = str(root.resolve())
    return config


def confine_autograde(root: Path) -> None:
    """Under settings that a course has written itself, nbgrader would run students' cells."""
    steps = load_config(root).Autograde.sanitize_preprocessors
    if RESTORE_CELLS not in (steps if isinstance(steps, list) else steps.get_value([])):
        file = root / CONFIG_FILE
        write_atomically(file, file.read_bytes() + _NO_KERNEL.encode())


def convert(converter: Any, config: Config, root: Path) -> None:
    """Run one of nbgrader's converters on every assignment, and turn its log into a sentence."""
    errors = BufferingHandler(capacity=10_000)
    log = logging.Logger("nbgrader", logging.ERROR)
    log.addHandler(errors)
    folders = CourseDirectory(config=config, root=str(root), assignment_id="*", log=log)
    try:
        converter(folders, config=config, log=log).start()
    except NbGraderException as error:
        told = [record.getMessage().strip() for record in errors.buffer]
        causes = [text.rpartition("\n")[2] for text in told if text.startswith("Traceback")]
        raise UsageError(f"nbgrader stopped: {(causes or told or [error])[0]}") from error
