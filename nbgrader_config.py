"""nbgrader's settings for this course. `vqalab-staff release` reads them too."""

from pathlib import Path

c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "vqalab"
c.CourseDirectory.root = str(Path(__file__).resolve().parent)
# For release_assignment, fetch_assignment, submit and collect, name a folder that all can write to:
# c.Exchange.root = "/srv/nbgrader/exchange"

# Under Validate, a cell may train a model. The default is 30 seconds.
c.Execute.timeout = 240

# nbgrader gives 0 to a cell that writes to stderr, as any warning does.
c.IgnorePattern.enabled = True
c.IgnorePattern.pattern = "(?s)."

# RestoreCells gives each hand-in to the confined judge, so that no student's cell is run. It also
# puts back the graded cells that a student has deleted, copied or stripped of their metadata.
c.Autograde.sanitize_preprocessors = [
    "vqalab_staff.release.plugins.RestoreCells",
    "nbgrader.preprocessors.ClearOutput",
    "nbgrader.preprocessors.OverwriteKernelspec",
    "nbgrader.preprocessors.OverwriteCells",
    "nbgrader.preprocessors.CheckCellMetadata",
]

# The [late] table of course.toml.
c.AssignLatePenalties.plugin_class = "vqalab_staff.release.plugins.LatePenalty"

# `nbgrader export` writes the final marks of vqalab's grades folders.
c.ExportApp.plugin_class = "vqalab_staff.release.plugins.FinalMarks"
