"""What `nbgrader_config.py` adds to `nbgrader autograde`."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import BasePlugin
from nbgrader.preprocessors import NbGraderPreprocessor

from vqalab.engine.facade import LatePolicy, load_course
from vqalab_staff.archives import notebook_path
from vqalab_staff.grades.marks import days_late, share_lost
from vqalab_staff.nbgrader.restore import restore


class RestoreCells(NbGraderPreprocessor):
    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        folders = CourseDirectory(config=self.config)
        student, assignment = (resources["nbgrader"][key] for key in ("student", "assignment"))
        # A kit that was handed in with the notebook would be imported in place of the grader.
        # Only nbgrader's copy of it goes.
        copy = Path(folders.format_path(folders.autograded_directory, student, assignment))
        for package in ("vqalab", "vqalab_staff"):
            shutil.rmtree(copy / package, ignore_errors=True)
            (copy / f"{package}.py").unlink(missing_ok=True)
        release = Path(folders.root) / notebook_path("release", assignment)
        restored = restore(nb.cells, nbformat.read(release, as_version=4))
        return restored, resources


class LatePenalty(BasePlugin):
    def late_submission_penalty(self, student_id: str, score: float, seconds_late: float) -> float:
        return late_penalty(load_course().late, score, seconds_late)


def late_penalty(policy: LatePolicy, score: float, seconds_late: float) -> float:
    due = datetime.min
    days = days_late(due + timedelta(seconds=seconds_late), due, policy)
    return round(score * share_lost(days, policy), 4)
