"""What `nbgrader_config.py` adds to `nbgrader autograde` and `nbgrader export`."""

import shutil
import sys
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import BasePlugin, ExportPlugin
from nbgrader.preprocessors import NbGraderPreprocessor

from vqalab.engine.facade import load_course
from vqalab.errors import UsageError, printable
from vqalab_staff.archives import notebook_path
from vqalab_staff.grades.lateness import penalty_for
from vqalab_staff.nbgrader.restore import restore
from vqalab_staff.release.exporting import export_marks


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
        return penalty_for(load_course().late, score, seconds_late)


class FinalMarks(ExportPlugin):
    """nbgrader's usual CSV file, in which a student who is waiting has no score."""

    def export(self, gradebook: Gradebook) -> None:
        root = Path(CourseDirectory(config=self.config).root)
        file = Path(self.to or "grades.csv")
        try:
            export_marks(root, gradebook, file, self.assignment, self.student)
        except (UsageError, OSError) as error:
            sys.exit(f"Error: {printable(str(error))}")
