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
from vqalab_staff.archives import TEMPLATES

CONFIG_FILE = "nbgrader_config.py"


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
