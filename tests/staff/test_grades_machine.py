"""Sequences of the real commands and a TA's slips, with default flags, against a plain model.

A longer run: VQALAB_SEQUENCES=300 pytest tests/staff/test_grades_machine.py
"""

import math
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from marks_model import PROBLEM, STUDENTS, Model
from staff_support import (
    RIGHT,
    SEED,
    WRONG_METRICS,
    WRONG_RANK,
    essay,
    full_disk,
    read_csv,
    result,
    rows,
    small_a4,
    snapshot,
    staff,
    unzipped,
    write,
    write_csv,
)

SEQUENCES = int(os.environ.get("VQALAB_SEQUENCES", 10))
ANSWER = essay("Ask.")
FILES = {  # by what fails
    "right": {"a4.py": RIGHT + ANSWER},
    "gt_rank": {"a4.py": WRONG_RANK + ANSWER},
    "ranking_metrics": {"a4.py": WRONG_METRICS + ANSWER},
    "torn": {"one.py": WRONG_RANK + ANSWER, "two.py": RIGHT + ANSWER},
    "unreadable": {"a4.rar": "Rar!"},
}
ROSTER = "ID,Submitted\nann,2027-02-01 12:00\nbob,2027-02-03 12:00\ncy,\ndi,2027-02-02 12:00\n"
COLUMN, OTHER_MARK = "A4 (1)", "12.34"


def gradebook(cells):
    body = "".join(f"S,{student},,{cells.get(student, '')},5\n" for student in STUDENTS)
    return f"Student,ID,Section,{COLUMN},A5 (2)\nPoints Possible,,,100,10\n{body}"


def same(found, expected):
    if expected is None:
        return found in ("", None)
    return found not in ("", None) and math.isclose(float(found), expected, abs_tol=0.0051)


someone = st.sampled_from(STUDENTS)
# How many writes succeed before the disk is full.
room = st.sampled_from([None] * 12 + list(range(8)))


class Grading(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.model, self.root = Model(), Path(tempfile.mkdtemp())
        self.out, self.desk, self.sheet = self.root / "out", self.root / "desk", None
        self.made = set()  # the content of each file that has been on the TA's desk
        write(self.root, {"roster.csv": ROSTER})
        write(self.desk, {"gradebook.csv": gradebook({})})
        self.download()
        options = "--roster", self.root / "roster.csv", "--course", small_a4(self.root)
        staff("grade", self.root / "class", "--out", self.out, "--seed", SEED, *options)
        for student in ("ann", "bob"):  # so that some marks are final from the start
            self.mark(student, PROBLEM, 3, None)

    def teardown(self):
        shutil.rmtree(self.root)

    def download(self):
        shutil.rmtree(self.root / "class", ignore_errors=True)
        for student, work in self.model.work.items():
            write(self.root / "class" / student, FILES[work])

    def attempt(self, command, *arguments, room=None, allowed=True):
        """What the command said, if it succeeded. If it did not, it must have changed nothing."""
        before = snapshot(self.out), snapshot(self.desk)
        with full_disk(math.inf if room is None else room):
            said = staff(command, self.out, *arguments, status=None)
        succeeded = "Error: " not in said
        assert succeeded or (snapshot(self.out), snapshot(self.desk)) == before
        assert succeeded == bool(allowed) or "No space left" in said, said
        return succeeded and said

    def decide(self, student, what, value, command, *arguments, room, allowed=True):
        if self.attempt(command, student, *arguments, room=room, allowed=allowed):
            self.model.decide(student, what, value)

    def grade(self, *arguments, room):
        """A run that the disk cuts short is resumed by the same command."""
        if room is not None:
            with full_disk(room):
                staff(*arguments, status=None)
        staff(*arguments)

    @rule(student=someone, points=st.sampled_from([-9, -0.5, 1]), room=room)
    def adjust(self, student, points, room):
        arguments = "adjust", "--points", points, "--reason", "Why"
        allowed = self.model.total(student) is not None
        self.decide(student, "adjust", points, *arguments, room=room, allowed=allowed)

    @precondition(lambda self: any(map(self.model.is_graded, STUDENTS)))
    @rule(data=st.data(), name=st.sampled_from(["gt_rank", PROBLEM, PROBLEM]), room=room)
    def mark_a_part(self, data, name, room):
        student = data.draw(st.sampled_from([s for s in STUDENTS if self.model.is_graded(s)]))
        self.mark(student, name, data.draw(st.integers(0, 4)), room)

    def mark(self, student, name, points, room):
        arguments = "mark", name, points, "--reason", "Why"
        allowed = points <= self.model.points[name]
        self.decide(student, name, points, *arguments, room=room, allowed=allowed)

    @rule(student=someone, points=st.sampled_from([0, 6]), room=room)
    def mark_as_a_whole(self, student, points, room):
        allowed = not self.model.is_graded(student)
        self.decide(student, "all", points, "mark", "all", points, room=room, allowed=allowed)

    @rule(student=someone, days=st.integers(0, 3), room=room)
    def extend(self, student, days, room):
        self.decide(student, "extend", days, "extend", "--days", days, room=room)

    @rule(student=someone, day=st.integers(1, 6), room=room)
    def handed_in(self, student, day, room):
        self.decide(student, "day", day, "handed-in", f"2027-02-0{day} 12:00", room=room)

    @rule(student=someone, room=room)
    def accept(self, student, room):
        causes = self.model.acceptable(student)
        if self.attempt("accept", student, room=room, allowed=causes):
            for cause in causes:
                self.model.accept(student, cause)

    @rule(cause=st.sampled_from(["missing", "untimed", "versions", "unmarked"]), room=room)
    def accept_everyone(self, cause, room):
        students = [student for student in STUDENTS if cause in self.model.acceptable(student)]
        if self.attempt("accept", "--cause", cause, room=room, allowed=students):
            for student in students:
                self.model.accept(student, cause)

    @rule(data=st.data(), room=room)
    def undo(self, data, room):
        number = data.draw(st.integers(1, len(self.model.decisions)))
        if self.attempt("undo", number, room=room, allowed=self.model.decisions[number - 1]):
            self.model.decisions[number - 1] = None

    @precondition(lambda self: not self.sheet and self.model.is_graded("ann"))
    @rule(points=st.sampled_from([0.5, 2.5]))
    def fill_in_a_sheet(self, points):
        file = self.desk / f"answers-{len(self.made)}.csv"
        self.attempt("answers", file)
        write_csv(file, [row | {"Mark": points} for row in read_csv(file) if row["ID"] == "ann"])
        self.attempt("answers", file, allowed=False)
        self.sheet = file, points, len(self.model.decisions)

    @precondition(lambda self: self.sheet and self.model.is_graded("ann"))
    @rule(room=room)
    def import_the_sheet(self, room):
        file, points, decided = self.sheet
        if self.attempt("import-marks", file, room=room):
            later = [d for d in self.model.decisions[decided:] if d]
            is_overruled = any((d.student, d.what) == ("ann", PROBLEM) for d in later)
            standing = self.model.last("ann", PROBLEM)
            if not is_overruled and (not standing or standing.value != points):
                self.model.decide("ann", PROBLEM, points)
            self.sheet = None

    @rule(student=someone, work=st.sampled_from(list(FILES)), is_by_mail=st.booleans(), room=room)
    def take_in_new_work(self, student, work, is_by_mail, room):
        self.model.work[student] = work
        self.download()
        if is_by_mail:
            shutil.rmtree(self.root / "by-mail", ignore_errors=True)
            write(self.root / "by-mail" / student, FILES[work])
        source = self.root / ("by-mail" if is_by_mail else "class")
        self.grade("grade", source, "--out", self.out, "--student", student, room=room)
        self.model.regraded(student)

    @rule(room=room)
    def grade_the_same_download_again(self, room):
        self.download()
        self.grade("grade", self.root / "class", "--out", self.out, room=room)
        self.model.regraded()

    @rule(command=st.sampled_from([("regrade",), ("grade", "--out")]), room=room)
    def save_next_weeks_files_under_the_same_names(self, command, room):
        shutil.rmtree(self.root / "class")
        write(self.root / "class", {f"{student}/a2.py": "x = 1" for student in STUDENTS})
        write(self.root, {"roster.csv": ROSTER.replace("02-0", "03-0")})
        self.grade(*command, self.out, room=room)
        self.model.regraded()

    @rule(points=st.sampled_from([2, 4]))
    def change_the_points_and_forget_to_regrade(self, points):
        small_a4(self.root, gt_rank=points)
        self.model.settings = self.model.points | {"gt_rank": points}

    @rule()
    def grade_another_assignment_here(self):
        before = snapshot(self.out)
        staff("grade", self.root / "class", "--out", self.out, "-k", "a2", status=2)
        assert snapshot(self.out) == before

    @rule(name=st.sampled_from(["run.json", "decisions.json", ".records", ".records/bob.json"]))
    def mislay(self, name):
        (self.out / name).rename(self.root / "mislaid")
        self.attempt("export", self.desk / "gradebook.csv", "--column", "A4", allowed=False)
        self.attempt("extend", "ann", "--days", 1, allowed=False)
        (self.root / "mislaid").rename(self.out / name)

    @rule(name=st.sampled_from([".records", "history", "ann", "grades.csv"]), room=room)
    def lose_what_can_be_rebuilt(self, name, room):
        path = self.out / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.grade("regrade", self.out, room=room)
        self.model.regraded()

    @rule(student=someone)
    def export_over_another_mark(self, student):
        sheet = write(self.root, {"marked.csv": gradebook({student: OTHER_MARK})}) / "marked.csv"
        if self.model.final(student) is not None:
            self.attempt("export", sheet, "--column", "A4", allowed=False)

    @rule()
    def return_the_reports(self):
        final = [student for student in STUDENTS if self.model.final(student) is not None]
        bundle = self.root / "feedback.zip"
        if self.attempt("feedback", bundle, allowed=final):
            assert set(unzipped(bundle)) == {*(f"{s}.html" for s in final), "mail-merge.csv"}
            self.attempt("feedback", bundle, allowed=False)
            bundle.unlink()

    @rule()
    def total_the_term(self):
        self.attempt("term", "--out", self.desk / "term.csv")
        for row in read_csv(self.desk / "term.csv"):
            assert same(row["a4_ranking"], self.model.final(row["student"]))
            assert same(row["total"], self.model.final(row["student"]))

    @invariant()
    def every_exported_cell_is_the_models_final_mark(self):
        finals = {student: self.model.final(student) for student in STUDENTS}
        before = snapshot(self.out, dates=True)
        is_any_final = any(final is not None for final in finals.values())
        said = self.attempt(
            "export", self.desk / "gradebook.csv", "--column", "A4", allowed=is_any_final
        )
        assert snapshot(self.out, dates=True) == before
        if said:
            _, *table = read_csv(Path(re.search(r"Upload (.*)\.$", said, re.M)[1]))
            cells, most = {row["ID"]: row[COLUMN] for row in table}, sum(self.model.points.values())
            for student, final in finals.items():
                assert same(cells.get(student), None if final is None else 100 * final / most)

    @invariant()
    def the_folder_holds_the_models_marks(self):
        table = rows(self.out)
        assert list(table) == STUDENTS
        for student, row in table.items():
            found = result(self.out, student)
            assert same(row["total"], self.model.total(student))
            assert same(found["total"], self.model.total(student))
            if self.model.settings == self.model.points and "settings" not in found["waiting"]:
                assert set(found["waiting"]) == self.model.waits(student)
                assert same(row["final_total"], self.model.final(student))

    @invariant()
    def no_file_of_the_tas_is_lost(self):
        present = set(snapshot(self.desk).values())
        assert self.made <= present
        self.made = present


@pytest.mark.slow
@pytest.mark.usefixtures("quick_judge")
def test_only_the_models_final_marks_leave_and_no_file_is_lost():
    options = {"stateful_step_count": 20, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(Grading, settings=settings(max_examples=SEQUENCES, **options))
