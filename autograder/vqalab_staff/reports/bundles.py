"""All reports at once, named as Canvas's and Moodle's bulk uploads take them, or for mail."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from vqalab_staff.archives import Files, zipped
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.marks import Marks
from vqalab_staff.people.roster import are_two_people
from vqalab_staff.people.sheet import for_spreadsheet
from vqalab_staff.reports.pages import student_page, student_text
from vqalab_staff.words import points, some

_BEST_FIRST = (".html", ".zip", ".ipynb", ".py", ".txt", ".md")  # to carry a report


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
        total = "" if marks.unmarked else points(marks.grand_total)
        email = emails.get(student, "")
        table.append([student, name, email, marks.status, total, points(most), file])
    bundle.files["mail-merge.csv"] = for_spreadsheet(table).encode(errors="replace")
    if without := [marks.who for marks in everyone if not emails.get(marks.record.student)]:
        bundle.remarks.append(f"The roster has no Email for {some(without)}.")
    return bundle


def for_moodle(book: Book, everyone: list[Marks]) -> Bundle:
    """mod/assign/feedback/file/importziplib.php: NAME_PARTICIPANT_PLUGIN_TYPE_FILE."""
    bundle = Bundle("In Moodle, choose 'Upload multiple feedback files in a zip'.")
    participants = {e.student: e.name for e in book.run.roster if e.is_participant}
    strangers = []
    for marks in everyone:
        record = marks.record
        if participants:
            name = participants.get(record.student)
            is_theirs = name is not None and not are_two_people(name, record.name_in_download)
        else:
            is_theirs = record.origin == "moodle" and record.student.isdecimal()
        if is_theirs:
            file = f"{_words(record.name) or 'Participant'}_{record.student}"
            bundle.files[f"{file}_assignsubmission_file_report.html"] = _page(marks, book)
        else:
            strangers.append(marks.who)
    bundle.leave_out(strangers, "as their number in Moodle is not known")
    if not participants:
        bundle.remarks.append(
            "Grade with Moodle's worksheet as --roster. Without it, the numbers in a download of "
            "groups would be taken for participants', and their reports would reach others."
        )
    return bundle


def for_canvas(book: Book, everyone: list[Marks]) -> Bundle:
    """infer_comment_context_from_filename: a file bears the ids of a user and of their upload.

    Canvas gives it the name of that upload, and shows it to the user's whole group.
    """
    bundle = Bundle("In Canvas, choose the assignment's 'Re-Upload Submissions'.")
    without = []
    for marks in everyone:
        record = marks.record
        uploads = {name: number for name, number in record.uploads.items() if number}
        if not uploads:
            if marks.status != "missing":
                without.append(marks.who)
            continue
        upload = min(uploads, key=lambda name: (_rank(name), -uploads[name]))
        if team := book.run.teams.get(record.student):
            marks = _for_the_group(book.team_marks(record.student), team)
        prefix = "report" if record.name_in_download or record.group else "anon"
        suffix = PurePosixPath(upload).suffix.lower()
        file = f"{prefix}_{record.holder}_{uploads[upload]}_report{suffix}"
        bundle.files[file] = _as_a(suffix, marks, book)
        if suffix not in _BEST_FIRST:
            bundle.remarks.append(f"{marks.who} gets a text that is named {upload}.")
    bundle.leave_out(without, "with no file from Canvas (if they have one, `regrade` finds it)")
    if book.run.teams:
        bundle.remarks.append(
            "A group's report goes to the member who handed in, without anyone's lateness or own "
            "marks. Canvas shows it to the others only in a group assignment. --for mail gives "
            "each their own."
        )
    return bundle


BY_ROUTE = {"mail": for_mail, "moodle": for_moodle, "canvas": for_canvas}


def _page(marks: Marks, book: Book) -> bytes:
    return student_page(marks, book.run.course).encode(errors="replace")


def _words(name: str) -> str:
    """Without underscores, which part the fields, or anything that a file's name cannot hold."""
    return " ".join(re.findall(r"[^\W_]+", name))[:50].strip()


def _rank(name: str) -> int:
    suffix = PurePosixPath(name).suffix.lower()
    return _BEST_FIRST.index(suffix) if suffix in _BEST_FIRST else len(_BEST_FIRST)


def _for_the_group(marks: Marks, group: str) -> Marks:
    """Deadlines and slip days are each member's own, so partners do not see them."""
    advice = "These are the group's marks. Your own, after any lateness, are in the gradebook."
    record = replace(marks.record, student=group, name="", advice=[*marks.record.advice, advice])
    without_lateness = replace(marks, penalties=[], open_penalty=0, timings={})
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
