"""All reports at once, named as Canvas's and Moodle's bulk uploads take them, or for mail."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from vqalab_staff.archives import Files, zipped
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.marks import Marks
from vqalab_staff.people.sheet import for_spreadsheet
from vqalab_staff.reports.pages import student_page, student_text
from vqalab_staff.words import points, some

_BEST_FIRST = (".html", ".zip", ".ipynb", ".py", ".txt", ".md")  # to carry a report
_ONE_FOR_A_GROUP = (
    "A group gets one report, without anyone's lateness or own marks. All its members see it "
    "where the platform's assignment is set for groups. --for mail gives each their own."
)


@dataclass
class Bundle:
    next_step: str
    files: Files = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def leave_out(self, who: list[str], why: str) -> None:
        if who:
            self.remarks.append(f"Left out, {why}: {some(who)}.")


def for_mail(book: Book, everyone: list[Marks]) -> Bundle:
    bundle = Bundle("mail-merge.csv names each student's file.")
    emails = {enrolled.student: enrolled.ids.get("email", "") for enrolled in book.run.roster}
    most = sum(book.run.worth.values())
    table = [["ID", "Name", "Email", "Status", "Total", "Out of", "File"]]
    for marks in everyone:
        student, name = marks.record.student, marks.record.name
        file = f"{_words(name)} {book.store.student_folder(student).name}.html".strip()
        bundle.files[file] = _page(marks, book)
        total = points(marks.grand_total)
        email = emails.get(student, "")
        table.append([student, name, email, marks.status, total, points(most), file])
    bundle.files["mail-merge.csv"] = for_spreadsheet(table).encode(errors="replace")
    if without := [marks.who for marks in everyone if not emails.get(marks.record.student)]:
        bundle.remarks.append(f"The roster has no Email for {some(without)}.")
    return bundle


def for_moodle(book: Book, everyone: list[Marks]) -> Bundle:
    """mod/assign/feedback/file/importziplib.php: NAME_NUMBER_PLUGIN_TYPE_FILE.

    In a group assignment Moodle takes the number for a group's, and else for a participant's. The
    number that a download bears is of the right kind, so a report goes back under that.
    """
    bundle = Bundle(
        "Upload the marks first. Then choose 'Upload multiple feedback files in a zip' in Moodle."
    )
    run, unknown = book.run, []
    has_groups = any(row.group for row in run.roster)
    participants = {row.student for row in run.roster if row.is_participant and not has_groups}
    for marks in everyone:
        record = marks.record
        if record.origin == "moodle":
            number = record.holder or record.student
        else:
            number = record.student if record.student in participants else ""
        if not number.isdecimal():
            unknown.append(marks.who)
            continue
        name = _words(record.name) or "Participant"
        if record.student in run.teams:
            name, marks = _words(record.group), _for_the_group(book, marks)
        bundle.files[f"{name}_{number}_assignsubmission_file_report.html"] = _page(marks, book)
    bundle.leave_out(unknown, "as no file from Moodle gives their number (--for mail has them)")
    if run.teams:
        bundle.remarks.append(_ONE_FOR_A_GROUP)
    return bundle


def for_canvas(book: Book, everyone: list[Marks]) -> Bundle:
    """infer_comment_context_from_filename: a file bears the ids of a user and of their upload.

    Canvas gives it the name of that upload, and shows it to the user's whole group.
    """
    bundle = Bundle("In Canvas, choose the assignment's 'Re-Upload Submissions'.")
    without = []
    for marks in everyone:
        record = marks.record
        # Under the name of a PDF or a picture, a report would not open.
        uploads = {n: number for n, number in record.uploads.items() if number and _can_carry(n)}
        if not uploads:
            without.append(marks.who)
            continue
        upload = min(uploads, key=lambda name: (_rank(name), -uploads[name]))
        if record.student in book.run.teams:
            marks = _for_the_group(book, marks)
        prefix = "report" if record.name_in_download or record.group else "anon"
        suffix = PurePosixPath(upload).suffix.lower()
        file = f"{prefix}_{record.holder}_{uploads[upload]}_report{suffix}"
        bundle.files[file] = _as_a(suffix, marks, book)
    bundle.leave_out(without, "with no upload in Canvas to carry a report (--for mail has them)")
    if book.run.teams:
        bundle.remarks.append(_ONE_FOR_A_GROUP)
    return bundle


BY_ROUTE = {"mail": for_mail, "moodle": for_moodle, "canvas": for_canvas}


def _page(marks: Marks, book: Book) -> bytes:
    return student_page(marks, book.run.course).encode(errors="replace")


def _words(name: str) -> str:
    """Without underscores, which part the fields, or anything that a file's name cannot hold."""
    return " ".join(re.findall(r"[^\W_]+", name))[:50].strip()


def _can_carry(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _BEST_FIRST


def _rank(name: str) -> int:
    return _BEST_FIRST.index(PurePosixPath(name).suffix.lower())


def _for_the_group(book: Book, own: Marks) -> Marks:
    """Deadlines and slip days are each member's own, so partners do not see them."""
    withheld = [problem.name for problem in own.open_problems if not problem.criteria]
    marks = book.team_marks(own.record.student).without_rubrics(withheld)
    advice = "These are the group's marks. Your own, after any lateness, are in the gradebook."
    record = replace(
        marks.record, student=marks.record.group, name="", advice=[*marks.record.advice, advice]
    )
    without_lateness = replace(marks, penalties=[], open_penalty=0, timings={}, waits=[])
    return replace(without_lateness, record=record, slip_days_left=None, awaits_term=False)


def _as_a(suffix: str, marks: Marks, book: Book) -> bytes:
    """The report as a file of this kind, so that it opens under the name that Canvas gives it."""
    if suffix in (".html", ".zip"):
        page = _page(marks, book)
        return zipped({"report.html": page}) if suffix == ".zip" else page
    lines = student_text(marks, book.run.course).splitlines()
    if suffix == ".ipynb":
        cell = {"cell_type": "markdown", "metadata": {}, "source": [f"    {s}\n" for s in lines]}
        notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
        return json.dumps(notebook, indent=1).encode()
    margin = "# " if suffix == ".py" else ""
    return "".join(f"{margin}{line}\n" for line in lines).encode()
