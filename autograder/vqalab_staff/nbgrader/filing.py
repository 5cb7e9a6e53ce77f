"""The judge's marks in nbgrader's gradebook, for formgrader, `generate_feedback` and `export`."""

import functools
import re
from datetime import datetime, timezone
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_output
from nbgrader.api import Grade, Gradebook, MissingEntry, SubmittedAssignment, SubmittedNotebook
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.engine import make_url

from vqalab.engine.facade import Assignment, Course, Result, Verdict, is_ignored
from vqalab.errors import UsageError, printable
from vqalab_staff.archives import notebook_path, write_folder
from vqalab_staff.lessons.saved_cells import read_cells as read_cells
from vqalab_staff.lessons.stubs import TEXT_STUB
from vqalab_staff.nbgrader.config import load_config
from vqalab_staff.nbgrader.restore import find_answers, is_hidden, restore
from vqalab_staff.release.autograde import describe
from vqalab_staff.release.plugins import late_penalty

# In a folder under submitted/ that vqalab made. Any other is a student's own, and is left alone.
_OUR_COPY = ".vqalab-copy"


@functools.cache
def _folders(root: Path) -> CourseDirectory:
    return CourseDirectory(config=load_config(root))


def open_gradebook(root: Path) -> Gradebook:
    return Gradebook(_folders(root).db_url, _folders(root).course_id)


def has_gradebook(root: Path) -> bool:
    """Ask first where nothing may be written: opening a gradebook that is absent makes one."""
    if not root.is_dir():
        return False
    url = make_url(_folders(root).db_url)
    file = Path(url.database or "")
    return url.get_backend_name() != "sqlite" or (file.is_file() and file.stat().st_size > 0)


def require_release(course: Course, root: Path) -> None:
    """Refuse a folder in which these assignments have not been released."""
    for assignment in course.assignments:
        if not (root / notebook_path("source", assignment.name)).is_file():
            raise UsageError(
                f"nbgrader does not know {assignment.name} in {root.resolve()}. "
                "Run `vqalab-staff release` there first."
            )


def write_marks(
    course: Course,
    root: Path,
    result: Result,
    files: dict[str, bytes],
    submitted: datetime | None,
    lateness: bool = True,
) -> None:
    """Record one student's automatic marks. What a person entered in formgrader stays.

    Without `lateness`, the penalty and a time that the gradebook has are left to
    `grades.formgrader`, which knows the decisions.
    """
    require_release(course, root)
    if result.student in ("", ".", "..") or re.search(r"[/\\]", result.student):
        raise UsageError(f"nbgrader cannot have a student called '{result.student}'.")
    # The files that were graded come first.
    names = sorted(files, key=lambda name: (name not in result.files, name))
    versions = [read_cells(name, files[name]) for name in names if not is_ignored(name)]
    verdicts = {verdict.name: verdict for verdict in result.verdicts}
    with open_gradebook(root) as gradebook:
        for assignment in course.assignments:
            release = nbformat.read(root / notebook_path("release", assignment.name), as_version=4)
            notebook = _combine(versions, release) if result.status == "graded" else None
            if notebook:
                earlier = _add_verdicts(root, result.student, assignment, notebook, verdicts)
                time = _file_away(root, result.student, assignment, notebook, submitted)
                entry = _submission(gradebook, assignment, result.student)
                if lateness or not entry.timestamp:
                    entry.timestamp = time.replace(tzinfo=None) if time else None  # it is in UTC
                _record_verdicts(entry.notebooks[0], verdicts)
                _record_problems(entry.notebooks[0], notebook, release, earlier)
                gradebook.db.commit()
                if lateness:
                    entry.notebooks[0].late_submission_penalty = late_penalty(
                        course.late, entry.score, entry.total_seconds_late
                    )
            elif result.status == "unreadable":
                _withdraw(gradebook, assignment, result.student)
            gradebook.db.commit()


def manual_marks(course: Course, root: Path) -> dict[str, dict[str, float]]:
    """What was entered in formgrader for the open problems, by student."""
    require_release(course, root)
    problems = {name for assignment in course.assignments for name in assignment.open_problems}
    marks: dict[str, dict[str, float]] = {}
    with open_gradebook(root) as gradebook:
        by_hand = Grade.manual_score.isnot(None) | Grade.extra_credit.isnot(None)
        for grade in gradebook.db.query(Grade).filter(by_hand):
            if grade.name in problems:
                marks.setdefault(grade.student.id, {})[grade.name] = grade.score
    return marks


def untagged(markdown: str) -> str:
    """A space after `<` ends any HTML tag, and changes no formula."""
    return re.sub(r"<(?=[A-Za-z/!?])", "< ", markdown)


def _submission(gradebook: Gradebook, assignment: Assignment, student: str) -> SubmittedAssignment:
    gradebook.update_or_create_student(student)
    try:
        with gradebook.db.no_autoflush:  # or SQLAlchemy warns of nbgrader's ways
            return gradebook.update_or_create_submission(assignment.name, student)
    except MissingEntry as error:
        raise UsageError(f"{error}. Run `vqalab-staff release` again.") from error


def _combine(versions: list[list[NotebookNode]], release: NotebookNode) -> NotebookNode | None:
    """The file that was graded, with the written answers that stand in another one only."""
    holders = [(cells, found) for cells in versions if (found := find_answers(cells, release))]
    if not holders:
        return None
    stubs = {cell.source.strip() for cell in release.cells}

    def is_edited_code(cell: NotebookNode) -> bool:
        return cell.cell_type == "code" and cell.source not in stubs

    edited = (c for c, found in holders if any(is_edited_code(c[i]) for i in found.values()))
    notebook = restore(next(edited, holders[0][0]), release)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
        texts = [cells[found[cell.id]].source for cells, found in holders if cell.id in found]
        written = dict.fromkeys(text for text in texts if text != TEXT_STUB)
        if written:
            cell.source = "\n\n*In another file:*\n\n".join(written)
        if cell.source not in stubs:
            cell.source = untagged(cell.source)
    return notebook


def _folder(root: Path, step: str, student: str, assignment: Assignment) -> Path:
    folders = _folders(root)
    return Path(
        folders.format_path(getattr(folders, f"{step}_directory"), student, assignment.name)
    )


def _add_verdicts(
    root: Path,
    student: str,
    assignment: Assignment,
    notebook: NotebookNode,
    verdicts: dict[str, Verdict],
) -> dict[str, NotebookNode]:
    """Put each verdict under its hidden cell. Returns the cells of the run before, by id."""
    file = _folder(root, "autograded", student, assignment) / f"{assignment.name}.ipynb"
    earlier = {c.get("id"): c for c in nbformat.read(file, 4).cells} if file.is_file() else {}
    for cell in filter(is_hidden, notebook.cells):
        if cell.id in verdicts:
            cell.outputs = [new_output("stream", name="stdout", text=describe(verdicts[cell.id]))]
        elif cell.id in earlier:  # this run was narrowed with -k
            cell.outputs = earlier[cell.id].outputs
    return earlier


def _file_away(
    root: Path,
    student: str,
    assignment: Assignment,
    notebook: NotebookNode,
    submitted: datetime | None,
) -> datetime | None:
    """Write the notebook where nbgrader looks for it, and return the time of the hand-in."""
    handed_in = _folder(root, "submitted", student, assignment)
    ours = not handed_in.exists() or (handed_in / _OUR_COPY).exists()
    stamp = submitted if ours else _folders(root).get_existing_timestamp(str(handed_in))
    files = {f"{assignment.name}.ipynb": nbformat.writes(notebook).encode()}
    if stamp:
        stamp = stamp.astimezone(timezone.utc) if stamp.tzinfo else stamp
        files["timestamp.txt"] = f"{stamp:%Y-%m-%d %H:%M:%S.%f} UTC".encode()
    if ours:
        write_folder(handed_in, {_OUR_COPY: b""} | files)
    write_folder(_folder(root, "autograded", student, assignment), files)
    return stamp


def _record_verdicts(entry: SubmittedNotebook, verdicts: dict[str, Verdict]) -> None:
    for grade in entry.grades:
        if grade.name in verdicts:
            grade.auto_score = verdicts[grade.name].score
            if grade.manual_score is None:  # a mark by hand may be waiting for a second look
                grade.needs_manual_grade = False
    for comment in entry.comments:
        if verdict := verdicts.get(comment.name.removeprefix("answer-")):
            passed = verdict.status == "passed"
            comment.auto_comment = None if passed else untagged(printable(verdict.headline))


def _record_problems(
    entry: SubmittedNotebook,
    notebook: NotebookNode,
    release: NotebookNode,
    earlier: dict[str, NotebookNode],
) -> None:
    """Ask for a person where there is an answer that has no mark, or has changed since."""
    stubs = {cell.source.strip() for cell in release.cells}
    grades = {grade.name: grade for grade in entry.grades}
    comments = {comment.name: comment for comment in entry.comments}
    for cell, below in zip(notebook.cells, [*notebook.cells[1:], None], strict=True):
        if cell.cell_type == "markdown" and (grade := grades.get(cell.id)):
            # A student may leave the stub as it is, and answer in a new cell below it.
            blank = cell.source == TEXT_STUB and (below is None or below.source in stubs)
            comments[cell.id].auto_comment = "No response." if blank else None
            grade.auto_score = 0 if blank else None
            if grade.manual_score is None:
                grade.needs_manual_grade = not blank
            elif cell.id in earlier and earlier[cell.id].source.strip() != cell.source:
                grade.needs_manual_grade = True


def _withdraw(gradebook: Gradebook, assignment: Assignment, student: str) -> None:
    """An earlier hand-in's automatic marks must not pass for those of an unreadable one."""
    try:
        entry = gradebook.find_submission_notebook(assignment.name, assignment.name, student)
    except MissingEntry:
        return
    for grade in entry.grades:
        if grade.name in assignment.exercises or grade.name in assignment.gates:
            grade.auto_score, grade.needs_manual_grade = None, True
