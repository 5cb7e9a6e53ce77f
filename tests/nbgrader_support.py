"""What a TA does on nbgrader's side: formgrader's writes, and `nbgrader export`."""

import io
from contextlib import redirect_stdout

from traitlets.utils.importstring import import_item

from staff_support import read_csv
from vqalab_staff.nbgrader.config import load_config
from vqalab_staff.nbgrader.filing import open_gradebook

A4, PROBLEM = "a4_ranking", "better_evaluation"


def in_formgrader(root, student, cell, score, extra=None):
    """The writes of formgrader's page for a submission."""
    with open_gradebook(root) as gradebook:
        grade = gradebook.find_grade(cell, A4, A4, student)
        grade.manual_score, grade.extra_credit = score, extra
        grade.needs_manual_grade = score is None and grade.auto_score is None
        gradebook.db.commit()


def comment_in_formgrader(root, student, cell, text):
    with open_gradebook(root) as gradebook:
        gradebook.find_comment(cell, A4, A4, student).manual_comment = text
        gradebook.db.commit()


def shown_in_formgrader(root, student):
    with open_gradebook(root) as gradebook:
        notebook = gradebook.find_submission_notebook(A4, A4, student)
        return round(notebook.score - notebook.late_submission_penalty, 2)


def exported_by_nbgrader(root):
    """Each student's score, through the plugin that the course's settings name."""
    config, file = load_config(root), root / "nbgrader.csv"
    plugin = import_item(config.ExportApp.plugin_class)(config=config, to=str(file))
    with open_gradebook(root) as gradebook, redirect_stdout(io.StringIO()):
        plugin.export(gradebook)
    return {
        row["student_id"]: round(float(row["score"]), 2) if row["score"] else None
        for row in read_csv(file)
    }
