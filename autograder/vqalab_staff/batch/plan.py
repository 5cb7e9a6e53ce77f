"""What one run of `grade` is to cover: the course, the students and the checks. It only reads."""

import hashlib
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from vqalab.engine.facade import Course, load_course
from vqalab_staff.batch.jobs import suite_for
from vqalab_staff.batch.roll import Roll
from vqalab_staff.grades.lateness import due_earlier
from vqalab_staff.grades.records import Decision, Request, Run
from vqalab_staff.grades.store import Store, find_student
from vqalab_staff.lessons.rubrics import read_rubrics
from vqalab_staff.people.roster import with_partners


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def assignments_of(course: Course) -> list[str]:
    return [assignment.name for assignment in course.assignments]


def is_other_assignment(before: Run, course: Course) -> bool:
    return set(assignments_of(before.course)).isdisjoint(assignments_of(course))


class RunPlan:
    """`decisions` are those of a command that decides, and takes the folder's roster as it is."""

    def __init__(
        self,
        request: Request,
        store: Store,
        stack: ExitStack,
        only: Collection[str],
        decisions: list[Decision] | None,
    ) -> None:
        self.request = request
        self.before = store.run() if store.has_run() else None
        self.remarks: list[str] = []
        whole = load_course(Path(request.course))
        self.course = self._course(whole, only)
        self.roll = Roll(request, self.course, store, stack, self.before, only, decisions)
        self.remarks += self.roll.remarks
        self.only = self._with_partners(only)  # empty for the whole class
        self.times = {student: self.roll.times(student) for student in self.roll.hand_ins}
        self.nbgrader = self._nbgrader()
        suite = suite_for(request.seed).of(self.course)
        self.checks = {
            name: key_of(suite.fingerprint(name), float(points), self._limits(name))
            for name, points in self.course.points.items()
        }
        self.run = self._run(whole)

    @property
    def others(self) -> list[str]:
        """The folder's students whom --student leaves as they are."""
        if not (self.only and self.before):
            return []
        return sorted(self.before.students.keys() - set(self.only))

    def _course(self, whole: Course, only: Collection[str]) -> Course:
        """A few students are graded by the class's settings, so that no classmate's mark moves."""
        request, before = self.request, self.before
        course = whole.select(request.pattern, request.training)
        if not (only and before and before.students.keys() - set(only)):
            return course
        earlier = before.request
        is_asked = (request.pattern, request.training) != (earlier.pattern, earlier.training)
        if is_asked and course.points.keys() != before.course.points.keys():
            return course  # the guard says what that does to the others
        kept = replace(before.course, folder=course.folder)
        if kept != course:
            self.remarks.append(
                "course.toml has changed. The earlier settings count until you `regrade` the class."
            )
        return kept

    def _with_partners(self, only: Collection[str]) -> list[str]:
        """A group is graded as one: as it is now, and as it was."""
        students = {find_student(wanted, self.roll.names) for wanted in only}
        if self.before:
            students = {partner for each in students for partner in self.before.team_of(each)}
        return sorted(with_partners(students, self.roll.roster.values()) & self.roll.names.keys())

    def _limits(self, name: str) -> list[float]:
        limits = self.course.limits
        gate = limits.gate_cpu_seconds if name in self.course.gates else 0
        return [float(limit) for limit in (limits.call_cpu_seconds, limits.memory_mb, gate)]

    def _nbgrader(self) -> Path | None:
        if not self.request.nbgrader:
            return None
        from vqalab_staff.nbgrader.filing import has_gradebook, require_release

        root = Path(self.request.nbgrader)
        is_inherited = self.before and self.before.request.nbgrader == self.request.nbgrader
        if is_inherited and not has_gradebook(root):
            return None  # as on another machine; the summary says so
        require_release(self.course, root)
        return root

    def _run(self, whole: Course) -> Run:
        before = self.before
        rubrics, remarks = read_rubrics(self.course)
        self.remarks += remarks
        run = Run(
            self.request,
            self.course,
            settings=key_of(self.checks),
            students=self._updated(before.students if before else {}, self.roll.names),
            teams=self._updated(before.teams if before else {}, self.roll.shared.teams),
            left_out=self._left_out(whole),
            roster=list(self.roll.roster.values()),
            rubrics=rubrics,
            earlier=due_earlier(self.course, whole),
        )
        if before and before.earlier == run.earlier and not is_other_assignment(before, run.course):
            run.term, run.slipped = before.term, before.slipped
        return run

    def _updated(self, before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
        """By student. With --student, the others' entries stay as they were."""
        if self.only:
            others = {student: was for student, was in before.items() if student not in self.only}
            now = others | {student: now[student] for student in self.only if student in now}
        return dict(sorted(now.items()))

    def _left_out(self, whole: Course) -> list[str]:
        if self.only and self.before and self.before.course.points == self.course.points:
            return self.before.left_out
        return [
            name
            for assignment in whole.assignments
            if assignment.name in assignments_of(self.course)
            for name in (*assignment.exercises, *assignment.gates)
            if name not in self.course.points
        ]
