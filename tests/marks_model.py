"""The rules of docs/staff.md for a class of four, with no files and none of the product's code."""

from dataclasses import dataclass

STUDENTS = ["ann", "bob", "cy", "di"]
PROBLEM = "better_evaluation"
EXERCISES = ("gt_rank", "ranking_metrics")
# In the order in which `accept` records them.
ACCEPTABLE = ["settings", "versions", "missing", "decision", "untimed", "time"]


@dataclass(frozen=True)
class Decided:
    student: str
    what: str
    value: object
    work: str | None  # what the student had handed in then
    points: dict


class Model:
    def __init__(self):
        self.points = {"gt_rank": 4, "ranking_metrics": 3, PROBLEM: 4}  # as graded
        self.settings = self.points  # as in course.toml
        self.work = {"ann": "right", "bob": "gt_rank", "cy": "torn"}  # by what fails
        self.day = {"ann": 1, "bob": 3, "cy": None, "di": 2}  # of February; due on the 1st
        self.decisions = []  # None once undone

    def regraded(self, only=None):
        if not only:
            self.points = self.settings

    def decide(self, student, what, value):
        self.decisions.append(Decided(student, what, value, self.work.get(student), self.points))

    def accept(self, student, cause):
        if cause == "missing":
            self.decide(student, "all", 0)
        else:
            reasons = {reason for reason in self._reasons(student) if reason[0] == cause}
            self.decide(student, "accept", reasons - self._accepted(student))

    def standing(self, student, what):
        return [d for d in self.decisions if d and (d.student, d.what) == (student, what)]

    def last(self, student, what):
        return [None, *self.standing(student, what)][-1]

    def is_graded(self, student):
        return self.work.get(student) not in (None, "unreadable")

    def total(self, student):
        """Without the open problem."""
        if (scores := self._scores(student)) is None:
            return None
        earned = sum(scores[name] for name in EXERCISES) * self._kept(student)
        return max(0, earned + sum(d.value for d in self.standing(student, "adjust")))

    def final(self, student):
        return None if self.waits(student) else self._in_all(student)

    def waits(self, student):
        return {reason[0] for reason in self._reasons(student) - self._accepted(student)}

    def acceptable(self, student):
        return [cause for cause in ACCEPTABLE if cause in self.waits(student)]

    def _in_all(self, student):
        if (scores := self._scores(student)) is None:
            return None
        return self.total(student) + scores.get(PROBLEM, 0) * self._kept(student)

    def _automatic(self, work, name, points):
        return 0 if name == {"torn": "gt_rank"}.get(work, work) else points[name]

    def _whole(self, student):
        whole = self.last(student, "all")
        return whole if whole and whole.work == self.work.get(student) else None

    def _by_hand(self, student):
        """The marks of parts that no later mark for the whole has replaced."""
        whole = self._whole(student)
        later = self.decisions[self._number(whole) :] if whole else self.decisions
        return {d.what: d for d in later if d and d.student == student and d.what in self.points}

    def _number(self, decision):
        return next(n for n, each in enumerate(self.decisions, 1) if each is decision)

    def _scores(self, student):
        by_hand = {name: decision.value for name, decision in self._by_hand(student).items()}
        if self.is_graded(student):
            work = self.work[student]
            return {name: self._automatic(work, name, self.points) for name in EXERCISES} | by_hand
        if whole := self._whole(student):
            share = whole.value / sum(self.points.values())
            return {name: share * points for name, points in self.points.items()} | by_hand
        return None

    def _day(self, student):
        given = self.last(student, "day")
        return given.value if given else self.day[student] if student in self.work else None

    def _kept(self, student):
        extension = self.last(student, "extend")
        late = (self._day(student) or 1) - 1 - (extension.value if extension else 0)
        return 1 - 0.1 * max(0, late)

    def _accepted(self, student):
        """An acceptance is for one hand-in, and its verdicts."""
        work = self.work.get(student)
        return {
            reason
            for d in self.standing(student, "accept")
            if d.work == work and (d.points == self.points or not self.is_graded(student))
            for reason in d.value
        }

    def _reasons(self, student):
        """Each is a cause, and what tells it from another of that cause."""
        work, by_hand = self.work.get(student), self._by_hand(student)
        day, whole = self.last(student, "day"), self.last(student, "all")
        is_expected_on_time = work or self._in_all(student)
        holds = {
            ("settings",): self.settings != self.points,
            ("missing",): not work and self._scores(student) is None,
            ("unreadable",): work == "unreadable" and self._scores(student) is None,
            ("versions",): work == "torn" and "gt_rank" not in by_hand,
            ("unmarked",): self.is_graded(student) and PROBLEM not in by_hand,
            ("untimed",): is_expected_on_time and not self._day(student),
        }
        reasons = {reason for reason, is_so in holds.items() if is_so}
        if day and day.work not in (None, work):
            reasons.add(("time", self._number(day)))
        if whole and whole.value and (whole.work != work or whole.points != self.points):
            reasons.add(("decision", self._number(whole), whole.work != work))
        misfits = [d for d in by_hand.values() if self._is_misfit(d, work)]
        return reasons | {("decision", self._number(d), self.points[d.what]) for d in misfits}

    def _is_misfit(self, decision, work):
        name = decision.what
        if decision.points[name] != self.points[name] or work == "unreadable":
            return True
        versions = {"torn": "both", "gt_rank": "wrong"}
        return name == "gt_rank" and versions.get(decision.work) != versions.get(work)
