"""Sequences of the real commands, with failed writes and lost files, against a plain model.

A longer run: VQALAB_SEQUENCES=1000 pytest tests/test_grades_machine.py
"""

import math
import os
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

from staff_support import (
    RIGHT,
    WRONG_METRICS,
    WRONG_RANK,
    a4,
    essay,
    full_disk,
    read_csv,
    result,
    rows,
    small_a4,
    snapshot,
    staff,
    write,
    write_csv,
)

SEQUENCES = int(os.environ.get("VQALAB_SEQUENCES", 12))
PROBLEM = "better_evaluation"
CODE = {"right": RIGHT, "gt_rank": WRONG_RANK, "ranking_metrics": WRONG_METRICS}  # by what fails
ROSTER = "ID,Submitted\nann,2027-02-01 12:00\nbob,2027-02-03 12:00\ncy,2027-02-02 12:00\n"
GRADEBOOK = "Student,ID,Section,A4 (1)\nPoints Possible,,,100\nA,ann,,\nB,bob,,\nC,cy,,\n"


class Model:
    """The rules of docs/staff.md, with no files."""

    def __init__(self):
        self.points = {"gt_rank": 4, "ranking_metrics": 3}
        self.work = {"ann": "right", "bob": "gt_rank"}
        self.day = {"ann": 1, "bob": 3, "cy": 2}  # of February, at noon; due on the 1st
        self.decisions = []  # (student, what, value), or None once undone

    def values(self, student, what):
        return [d[2] for d in self.decisions if d and d[:2] == (student, what)]

    def last(self, student, what, otherwise):
        return [otherwise, *self.values(student, what)][-1]

    def marks(self, student):
        """The total, and that of the open problems."""
        if student not in self.work:
            return None, None
        earned = sum(
            self.last(student, name, 0 if self.work[student] == name else points)
            for name, points in self.points.items()
        )
        late = self.last(student, "day", self.day[student]) - 1 - self.last(student, "extend", 0)
        kept = 1 - 0.1 * max(0, late)
        written = self.last(student, PROBLEM, None)
        total = max(0, earned * kept + sum(self.values(student, "adjust")))
        return total, None if written is None else written * kept


def same(found, expected):
    if expected is None:
        return found in ("", None)
    return math.isclose(float(found), expected, abs_tol=0.0051)


someone = st.sampled_from(["ann", "bob", "cy"])
# How many writes succeed before the disk is full.
room = st.sampled_from([None] * 8 + list(range(8)))


class Grading(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.model, self.root = Model(), Path(tempfile.mkdtemp())
        self.out, self.sheet = self.root / "out", None
        self.homes = {"ann": "class", "bob": "class", "cy": "by-mail"}
        write(self.root, {"roster.csv": ROSTER, "gradebook.csv": GRADEBOOK})
        for student, work in self.model.work.items():
            self.hand_in(student, work)
        options = "--roster", self.root / "roster.csv", "--course", small_a4(self.root)
        staff(*a4(self.root / "class", self.out, *options))

    def teardown(self):
        shutil.rmtree(self.root)

    def hand_in(self, student, work):
        write(self.root / self.homes[student], {f"{student}/a4.py": CODE[work] + essay("Ask.")})
        self.model.work[student] = work

    def attempt(self, command, *arguments, room=None, allowed=True):
        """Whether the command succeeded. If it did not, it must have changed nothing."""
        before = snapshot(self.out)
        with full_disk(math.inf if room is None else room):
            said = staff(command, self.out, *arguments, status=None)
        succeeded = "Error: " not in said
        assert succeeded or snapshot(self.out) == before
        assert succeeded == allowed or "No space left" in said, said
        return succeeded

    def decide(self, decision, command, *arguments, room, allowed=True):
        if self.attempt(command, decision[0], *arguments, room=room, allowed=allowed):
            self.model.decisions.append(decision)

    def grade(self, *arguments, room):
        """A run that the disk cuts short is resumed by the same command."""
        if room is not None:
            with full_disk(room):
                staff(*arguments, status=None)
        staff(*arguments)

    @rule(student=someone, points=st.sampled_from([-9, -0.5, 1]), room=room)
    def adjust(self, student, points, room):
        arguments = "adjust", "--points", points, "--reason", "Why"
        allowed = student in self.model.work
        self.decide((student, "adjust", points), *arguments, room=room, allowed=allowed)

    @rule(
        student=someone,
        name=st.sampled_from(["gt_rank", "ranking_metrics", PROBLEM]),
        points=st.integers(0, 4),
        room=room,
    )
    def mark(self, student, name, points, room):
        arguments = "mark", name, points, "--reason", "Why"
        allowed = student in self.model.work and points <= self.model.points.get(name, 4)
        self.decide((student, name, points), *arguments, room=room, allowed=allowed)

    @rule(student=someone, days=st.integers(0, 3), room=room)
    def extend(self, student, days, room):
        self.decide((student, "extend", days), "extend", "--days", days, room=room)

    @rule(student=someone, day=st.integers(1, 6), room=room)
    def handed_in(self, student, day, room):
        self.decide((student, "day", day), "handed-in", f"2027-02-0{day} 12:00", room=room)

    @precondition(lambda self: self.model.decisions)
    @rule(data=st.data(), room=room)
    def undo(self, data, room):
        number = data.draw(st.integers(1, len(self.model.decisions)))
        if self.attempt("undo", number, room=room, allowed=bool(self.model.decisions[number - 1])):
            self.model.decisions[number - 1] = None

    @precondition(lambda self: not self.sheet)
    @rule(student=st.sampled_from(["ann", "bob"]), points=st.sampled_from([0.5, 2.5]))
    def fill_in_a_sheet(self, student, points):
        file = self.root / "answers.csv"
        file.unlink(missing_ok=True)
        self.attempt("answers", file)
        write_csv(file, [row | {"Mark": points} for row in read_csv(file) if row["ID"] == student])
        self.sheet = student, points, len(self.model.decisions)

    @precondition(lambda self: self.sheet)
    @rule(room=room)
    def import_the_sheet(self, room):
        student, points, decided = self.sheet
        if self.attempt("import-marks", self.root / "answers.csv", room=room):
            is_overruled = any(
                d and d[:2] == (student, PROBLEM) for d in self.model.decisions[decided:]
            )
            if not is_overruled and self.model.last(student, PROBLEM, None) != points:
                self.model.decisions.append((student, PROBLEM, points))
            self.sheet = None

    @rule(student=someone, work=st.sampled_from(list(CODE)), room=room)
    def grade_one_students_new_work(self, student, work, room):
        self.hand_in(student, work)
        source = self.root / self.homes[student]
        self.grade("grade", source, "--out", self.out, "--student", student, room=room)

    @rule(room=room)
    def grade_again_without_the_options(self, room):
        self.grade("grade", self.root / "class", "--out", self.out, room=room)

    @rule(points=st.sampled_from([2, 4]), room=room)
    def change_the_points(self, points, room):
        small_a4(self.root, gt_rank=points)
        self.model.points["gt_rank"] = points
        self.grade("regrade", self.out, room=room)

    @precondition(lambda self: any(self.model.decisions))
    @rule()
    def grade_another_assignment_here(self):
        before = snapshot(self.out)
        staff("grade", self.root / "class", "--out", self.out, "-k", "a2", status=2)
        assert snapshot(self.out) == before

    @rule(name=st.sampled_from(["run.json", "decisions.json", ".records", ".records/bob.json"]))
    def mislay(self, name):
        if (self.out / name).exists():
            (self.out / name).rename(self.root / "mislaid")
            self.attempt("show", allowed=False)
            self.attempt("extend", "ann", "--days", 1, allowed=False)
            (self.root / "mislaid").rename(self.out / name)

    @rule(name=st.sampled_from([".records", "history", "ann", "grades.csv"]), room=room)
    def lose_what_can_be_rebuilt(self, name, room):
        path = self.out / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.grade("regrade", self.out, room=room)

    @rule()
    def look_and_export(self):
        before = snapshot(self.out, dates=True)
        staff("show", self.out)
        staff("export", self.out, self.root / "gradebook.csv", "--marks", "both")
        assert snapshot(self.out, dates=True) == before
        most = sum(self.model.points.values()) + 4
        for row in read_csv(self.root / "gradebook-filled.csv")[1:]:
            marks = self.model.marks(row["ID"])
            assert same(row["A4 (1)"], None if None in marks else 100 * sum(marks) / most)

    @invariant()
    def the_folder_holds_the_models_marks(self):
        table = rows(self.out)
        assert list(table) == ["ann", "bob", "cy"]
        for student, row in table.items():
            total, written = self.model.marks(student)
            found = result(self.out, student)
            assert same(row["total"], total) and same(found["total"], total)
            assert same(row["open_problems"], written) and same(found["open_total"], written)


@pytest.mark.usefixtures("quick_judge")
def test_no_sequence_of_commands_changes_a_mark_unasked():
    options = {"stateful_step_count": 12, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(Grading, settings=settings(max_examples=SEQUENCES, **options))
