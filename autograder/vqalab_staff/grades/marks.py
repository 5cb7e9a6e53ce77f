"""From verdicts and the staff's decisions to a student's marks. Nothing here needs a regrade."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from vqalab.engine.facade import Assignment, Result, Verdict
from vqalab_staff.grades.lateness import Timing, by_due_date, timing_of
from vqalab_staff.grades.lateness import days_late as days_late
from vqalab_staff.grades.lateness import share_lost as share_lost
from vqalab_staff.grades.records import FORMGRADER, Decision, Record, Run
from vqalab_staff.people.times import show_time

UNANSWERED = "No answer was found."


def has_failed(verdict: Verdict) -> bool:
    return verdict.status not in ("passed", "not_started")


@dataclass(frozen=True)
class Change:
    """One line between the automatic score and the total."""

    points: float
    reason: str


@dataclass(frozen=True)
class OpenProblem:
    name: str
    score: float | None  # None until a person has marked it
    max_score: float
    comment: str = ""
    criteria: list[list[Any]] = field(default_factory=list)  # [text, mark, out of] for each


@dataclass
class Marks:
    record: Record
    result: Result | None  # None until the student is graded on the run's exercises and points
    adjustments: list[Change] = field(default_factory=list)
    penalties: list[Change] = field(default_factory=list)
    open_problems: list[OpenProblem] = field(default_factory=list)
    open_penalty: float = 0
    concerns: list[str] = field(default_factory=list)  # why a person should look
    decisions: list[Decision] = field(default_factory=list)  # those that stand
    timings: dict[str, Timing] = field(default_factory=dict)  # by assignment with a due date
    partners: list[str] = field(default_factory=list)  # who shares the hand-in
    slip_days_left: int | None = None  # after these assignments; None where there are no slip days
    awaits_term: bool = False  # whether slip days that were spent earlier are not counted yet
    # The rest go by exercise, gate or open problem.
    scores: dict[str, float] = field(default_factory=dict)  # what counts, before lateness
    by_hand: dict[str, Decision] = field(default_factory=dict)
    outgrown: set[str] = field(default_factory=set)  # marks by hand that no longer fit
    extra: dict[str, float] = field(default_factory=dict)  # formgrader's extra credit
    comments: dict[str, str] = field(default_factory=dict)  # formgrader's

    @property
    def who(self) -> str:
        student, name = self.record.student, self.record.name
        return f"{name} ({student})" if name and name != student else student

    @property
    def status(self) -> str:
        return self.result.status if self.result else "ungraded"

    @property
    def verdicts(self) -> list[Verdict]:
        return self.result.verdicts if self.result else []

    @property
    def score(self) -> float | None:
        return self.result.score if self.result else None

    @property
    def adjustment(self) -> float:
        return round(sum(change.points for change in self.adjustments), 4)

    @property
    def late_penalty(self) -> float:
        return round(sum(-change.points for change in self.penalties), 4)

    @property
    def total(self) -> float | None:
        """The automatic score, adjusted and less the late penalty. Open problems stay apart."""
        if self.score is None:
            return None
        return max(0, round(self.score + self.adjustment - self.late_penalty, 4))

    @property
    def open_total(self) -> float | None:
        scores = [problem.score for problem in self.open_problems if problem.score is not None]
        return round(sum(scores) - self.open_penalty, 4) if scores else None

    @property
    def grand_total(self) -> float | None:
        """With the open problems that are marked so far."""
        return None if self.total is None else round(self.total + (self.open_total or 0), 4)

    @property
    def unmarked(self) -> list[str]:
        return [problem.name for problem in self.open_problems if problem.score is None]

    @property
    def is_late(self) -> bool:
        """By the time of the hand-in, or where none is known, by Canvas's word."""
        timed = [timing for timing in self.timings.values() if timing.submitted]
        return any(timing.days for timing in timed) if timed else self.record.late

    def message(self, verdict: Verdict) -> str:
        """After a mark by hand, it is no longer true that the lowest of two versions counts."""
        if verdict.check != "one version" or verdict.name not in self.by_hand:
            return verdict.message
        headline, _, rest = verdict.message.partition("\n\n")
        findings = rest.partition("\n\n")[2]
        return f"{headline}\n\nIn {verdict.file}:\n\n{findings}"

    def outcome(self, verdict: Verdict) -> str:
        """passed, partly, failed or not_started; after a mark by hand, as that has it."""
        by_hand = self.by_hand.get(verdict.name)
        if not by_hand and not has_failed(verdict):
            return verdict.status
        if by_hand and by_hand.value >= verdict.max_score:
            return "passed"
        score = by_hand.value if by_hand else verdict.score
        return "partly" if score else "failed"

    def label(self, verdict: Verdict) -> str:
        if verdict.name in self.by_hand:
            return "marked by hand"
        if verdict.status == "failed" and self.outcome(verdict) == "partly":
            return "partly right"
        return verdict.status_in_words

    def earned(self, assignment: Assignment) -> float:
        """By its exercises and gates, before lateness."""
        return sum(self.scores[name] for name in (*assignment.exercises, *assignment.gates))

    def to_json(self) -> dict[str, Any]:
        assert self.result
        return self.result.to_json() | {
            "name": self.record.name,
            "group": self.record.group,
            "commit": self.record.commit,
            "slip_days": {name: timing.slipped for name, timing in self.timings.items()},
            "slip_days_left": None if self.awaits_term else self.slip_days_left,
            "advice": self.record.advice,
            "comments": self.comments,
            "adjustments": [asdict(change) for change in self.adjustments],
            "late_penalty": self.late_penalty,
            "total": self.total,
            "open_problems": [asdict(problem) for problem in self.open_problems],
            "open_total": self.open_total,
        }


def work_out(record: Record, run: Run, decisions: list[Decision]) -> Marks:
    def last(kind: str) -> dict[str, Decision]:
        return {decision.subject: decision for decision in decisions if decision.kind == kind}

    by_hand = {name: d for name, d in last("mark").items() if d.value is not None}
    marks = Marks(record, record.result(run.course, by_hand), decisions=decisions, by_hand=by_hand)
    marks.extra = {name: d.value for name, d in last("extra").items() if d.value}
    marks.comments = {name: d.value for name, d in last("comment").items() if d.value}
    marks.partners = [other for other in run.team_of(record.student) if other != record.student]
    dated = by_due_date(run.course.assignments)
    if dated and run.course.late.slip_days:
        marks.slip_days_left = _balance(run, record.student, dated[-1].name)
        marks.awaits_term = run.awaits_term
    if not record.settings or not record.fits(run.course):
        marks.concerns.append("Not yet graded with the present checks: run `regrade`.")
        return marks
    marks.concerns += (marks.result or record).notes + record.staff_notes
    if marks.status == "graded":
        _doubt_the_files(marks, run)
        _count_exercises(marks)
        _count_open_problems(marks, run)
        _deduct_lateness(marks, run)
        _doubt_the_decisions(marks, run)
    return marks


def _doubt_the_files(marks: Marks, run: Run) -> None:
    exercises = [verdict for verdict in marks.verdicts if verdict.name in run.course.homes]
    if {verdict.status for verdict in exercises} == {"not_started"}:
        wanted = " or ".join(assignment.name for assignment in run.course.assignments)
        scope = f" of {wanted}" if len(run.course.assignments) < 3 else ""
        marks.concerns.append(
            f"No exercise{scope} is started in {', '.join(marks.record.files[:3])}: "
            "perhaps the wrong files were handed in."
        )
    if any(v.check == "one version" and v.name not in marks.by_hand for v in exercises):
        marks.concerns.append("The lowest mark counts until you `choose` a file.")


def _count_exercises(marks: Marks) -> None:
    for verdict in marks.verdicts:
        name, score = verdict.name, verdict.score
        if decision := marks.by_hand.get(name):
            score = decision.value
            reason = f"{name} marked {score:g} by hand: {decision.reason}".removesuffix(": ")
            marks.adjustments.append(Change(round(score - verdict.score, 4), reason))
        if extra := marks.extra.get(name, 0):
            marks.adjustments.append(Change(extra, f"Extra credit for {name}"))
        marks.scores[name] = score + extra
    marks.adjustments += [Change(d.value, d.reason) for d in marks.decisions if d.kind == "adjust"]


def _count_open_problems(marks: Marks, run: Run) -> None:
    for name, points in run.course.open_problems.items():
        score, comment = marks.record.open_problems.get(name), ""
        criteria: list[list[Any]] = []
        if decision := marks.by_hand.get(name):
            score, comment = decision.value, decision.reason
            unmarked = [[c.text, None, c.points] for c in run.rubrics.get(name, [])]
            criteria = decision.criteria or unmarked
        elif score is None and name in marks.record.blank:
            score, comment = 0, UNANSWERED
        if score is not None:
            score = marks.scores[name] = score + marks.extra.get(name, 0)
        marks.open_problems.append(OpenProblem(name, score, points, comment, criteria))


def _balance(run: Run, student: str, assignment: str) -> int:
    """The slip days that other folders have left for this assignment."""
    spent = run.slipped.get(assignment, {}).get(student, 0)
    return max(0, int(run.course.late.slip_days) - spent)


def _deduct_lateness(marks: Marks, run: Run) -> None:
    record, slipped_here = marks.record, 0
    for assignment in by_due_date(run.course.assignments):
        balance = max(0, _balance(run, record.student, assignment.name) - slipped_here)
        timing = timing_of(record, assignment, run.course, marks.decisions, balance)
        assert timing
        slipped_here += timing.slipped
        if run.course.late.slip_days:
            marks.slip_days_left = balance - timing.slipped
        marks.timings[assignment.name] = timing
        if timing.concern and timing.concern not in marks.concerns:
            marks.concerns.append(timing.concern)
        _doubt_the_commit(marks, timing)
        if timing.share:
            lost = round(timing.share * marks.earned(assignment), 4)
            marks.penalties.append(Change(-lost, timing.reason))
            written = sum(marks.scores.get(name, 0) for name in assignment.open_problems)
            marks.open_penalty += timing.share * written
    settled = record.submitted or any(d.kind in ("extend", "handed-in") for d in marks.decisions)
    if record.late and marks.timings and not settled:
        marks.concerns.append(
            "Late, says Canvas, but not by how much; nothing is deducted. See `handed-in`."
        )


def _doubt_the_commit(marks: Marks, timing: Timing) -> None:
    if not (timing.is_extended and marks.record.until):
        return
    until = datetime.fromisoformat(marks.record.until)
    if until < timing.due:
        marks.concerns.append(
            f"The repository was read up to {show_time(until)}, but the deadline is extended to "
            f"{show_time(timing.due)}. After that, `grade` again with --student and a later "
            "--as-of, and with --collect if the roster names the repository."
        )


def _doubt_the_decisions(marks: Marks, run: Run) -> None:
    """A decision stands until a person changes it, but one that no longer fits is listed."""
    record, worth = marks.record, run.worth
    for name, decision in marks.by_hand.items():
        if name in worth and (misfit := _misfit(decision, record, worth[name])):
            marks.outgrown.add(name)
            marks.concerns.append(
                f"{misfit} (decision {decision.number}). `mark` it again, or `undo` that."
            )
        elif name not in worth and name not in run.omitted:
            marks.concerns.append(
                f"{name} is not graded here, so its mark by hand (decision {decision.number}) "
                "does not count."
            )
    for name in worth:
        given = [d for d in marks.decisions if d.kind == "mark" and d.subject == name][-2:]
        is_from_both_sides = {d.by == FORMGRADER for d in given} == {True, False}
        if is_from_both_sides and given[0].value != given[1].value:
            earlier, later = (f"{_shown(d.value)} by {d.by or 'hand'}" for d in given)
            marks.concerns.append(
                f"{name} was marked {earlier} (decision {given[0].number}), then {later} "
                f"(decision {given[1].number}), which counts. `undo` the one that is wrong."
            )
    for decision in {d.subject: d for d in marks.decisions if d.kind == "handed-in"}.values():
        if decision.answer not in (None, record.content):
            marks.concerns.append(
                f"The hand-in has changed since its time was given (decision {decision.number}). "
                "Give the time again with `handed-in`."
            )


def _misfit(decision: Decision, record: Record, points: float) -> str | None:
    name = decision.subject
    if decision.value > points or decision.out_of not in (None, points):
        out_of = "" if decision.out_of is None else f" of {decision.out_of:g}"
        return f"{name} is worth {points:g}, but was marked {decision.value:g}{out_of}"
    if decision.automatic is not None and name in record.kept:
        automatic = record.kept[name].verdict.score
        if automatic != decision.automatic and automatic > decision.value:
            return f"{name} now earns {automatic:g}, more than its mark by hand"
    marked = decision.answer or record.first_answers.get(name)
    if marked and record.answers.get(name, marked) != marked:
        return f"The answer to {name} has changed since it was marked"
    return None


def _shown(mark: float | None) -> str:
    return "blank" if mark is None else f"{mark:g}"
