"""From checks to verdicts: versions, earlier exercises and gates. All front ends share this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from vqalab.engine.checking.candidate import Candidate, Event, Session, ask
from vqalab.engine.checking.checks import EDGE_SHARE, find_failure
from vqalab.engine.diagnosis import explain
from vqalab.engine.diagnosis.diagnose import broken_promise, diagnose
from vqalab.engine.diagnosis.shrink import shrink
from vqalab.engine.judging import doubts
from vqalab.engine.judging.feeding import Loading
from vqalab.engine.judging.project_doubts import of_the_code
from vqalab.engine.judging.project_trial import Trial
from vqalab.engine.model.course import Course
from vqalab.engine.model.draw import Recipe
from vqalab.engine.model.exercise import Arrays
from vqalab.engine.model.verdict import Result, Verdict, notes_on
from vqalab.engine.reading.course_folder import declared_files
from vqalab.engine.reading.program import Program
from vqalab.engine.reading.project_reach import without_experiments
from vqalab.engine.reading.readings import other_readings
from vqalab.engine.reading.submission import Submission
from vqalab.engine.sources.suite import Suite
from vqalab.errors import GraderFault, UsageError

MOST_DOUBTS = 3
MOST_CURVE_POINTS, LARGEST_LOSS = 5000, 1e9

Attempt = Callable[[Session], Verdict]


class Grader(ABC):
    def __init__(self, course: Course, suite: Suite) -> None:
        self.course, self.suite = course, suite.of(course)
        self.catalogue = self.suite.catalogue
        # The example last shown for each exercise. Set it to a dict to have those tried first.
        self.last_failures: dict[str, Recipe] | None = None
        self._submission: Submission | None = None
        self._verdicts: dict[str, Verdict] = {}
        self._loading = Loading.of(course)
        self._programs: list[Program] = []  # those that the present task loads

    @abstractmethod
    def _run(self, task: Attempt) -> Verdict:
        """Give the task a session in which no other code has a say."""

    def _drop_kept(self) -> None:  # noqa: B027  (only a Judge keeps one)
        """End the session that was kept from an earlier task."""

    def grade(
        self,
        submission: Submission,
        student: str = "",
        on_verdict: Callable[[Verdict], object] | None = None,
    ) -> Result:
        if not submission.files:
            total = sum(self.course.points.values())
            return Result(student, "unreadable", total, notes=list(submission.notes))
        verdicts = {}
        for name in self.course.points:
            verdicts[name] = self.verdict(submission, name)
            if on_verdict:
                on_verdict(verdicts[name])
        notes = submission.notes + notes_on(verdicts.values())
        return Result.of(student, self.course, verdicts, submission.files, notes)

    def assume(self, submission: Submission, verdicts: dict[str, Verdict]) -> None:
        """Start on a submission, of which these verdicts are known already."""
        if submission is not self._submission:
            self._loading = Loading.of(self.course)
        self._submission, self._verdicts = submission, dict(verdicts)

    def verdict(self, submission: Submission, name: str) -> Verdict:
        is_gate = name in self.catalogue.gates and name not in submission.order
        if not is_gate and name not in submission.order:
            raise UsageError(f"The course has no exercise or gate '{name}'.")
        if submission is not self._submission:
            self.assume(submission, {})
        if name not in self._verdicts:
            try:
                share = (self._gate if is_gate else self._exercise)(submission, name)
            except (GraderFault, UsageError, OSError):
                raise
            except Exception as error:
                raise GraderFault(
                    f"{type(error).__name__} while checking {name}: {error}"
                ) from error
            points = self.course.points.get(name, 1)  # an exercise outside -k only lends its status
            score = round(share.score * points, 4)
            self._verdicts[name] = replace(share, score=score, max_score=points)
        return self._verdicts[name]

    # Below, a verdict's score is a share of 1.

    def _exercise(self, submission: Submission, name: str) -> Verdict:
        if name in submission.problems:
            return Verdict(name, "blocked", 0, 1, submission.problems[name])
        if name not in submission.versions:
            return explain.not_started(name, self.course.homes[name], submission.stubs.get(name))
        verdicts = [self._doubted(submission, name, p) for p in submission.versions[name]]
        # A stub with a stray edit, which still ends in its `raise`, is no rival to an answer.
        verdicts = [verdict for verdict in verdicts if verdict.status != "not_started"] or verdicts
        lowest = min(verdicts, key=lambda verdict: verdict.score)
        causes = dict.fromkeys(cause for verdict in verdicts for cause in verdict.doubts)
        lowest = replace(lowest, doubts=list(causes)[:MOST_DOUBTS])
        if all(verdict.score == lowest.score for verdict in verdicts):
            return lowest
        earned = ", ".join(f"{verdict.file} earns {verdict.score:.0%}" for verdict in verdicts)
        message = (
            f"There are versions that differ: {earned}.\n\nThe lowest counts until one is chosen. "
            f"Hand in only the one that you mean. In {lowest.file}:\n\n" + lowest.message
        )
        return replace(lowest, status="blocked", check="one version", message=message)

    def _doubted(self, submission: Submission, name: str, program: Program | None) -> Verdict:
        """The verdict on a file as it runs, and why its author may have seen something else."""
        verdict = self._version(submission, name, program)
        if program is None:
            return verdict
        causes = [*verdict.doubts, *self._other_readings(submission, name, program, verdict)]
        if not causes and not verdict.ranked_by and verdict.score < EDGE_SHARE:
            causes += doubts.of_a_saved_pass(program, name)
        causes += doubts.of_the_text(program, self.course)
        if not self.suite.is_secret:
            causes += doubts.of_an_older_python(program)
        return replace(verdict, doubts=causes)

    def _other_readings(
        self, submission: Submission, name: str, program: Program, verdict: Verdict
    ) -> list[str]:
        """The first that would change the mark, if any does."""
        if verdict.ranked_by or (name in self.catalogue.gates and verdict.status == "timeout"):
            return []  # each reading of a project would take a whole training
        shown, self.last_failures = self.last_failures, None  # these examples are never shown
        try:
            for reading in other_readings(program, name):
                if verdict.score == 1 and not reading.is_rival:
                    continue
                other = self._version(submission, name, reading.program)
                # A reading in which a name is missing is not what the student's kernel held.
                is_sound = other.status == "failed" and "NameError" not in other.message
                is_rival = reading.is_rival and is_sound and other.check != "loads"
                if other.score > verdict.score or (is_rival and other.score < verdict.score):
                    return [f"{reading.cause} {other.score:.0%}, not {verdict.score:.0%}."]
        finally:
            self.last_failures = shown
        return []

    def _version(self, submission: Submission, name: str, program: Program | None) -> Verdict:
        """A mistake costs once: the references stand in for earlier answers that do not pass."""
        if name in self.catalogue.gates:
            return self._project(name, program)
        own = self._attempt(partial(self._check, name, program, ()), [program])
        if own.status == "passed":
            return own
        unsound = [
            other
            for other in submission.earlier(name)
            if self.catalogue.has_stand_in(other)
            and self.verdict(submission, other).status != "passed"
        ]
        if not unsound:
            return self._with_what_it_calls(submission, name, own)
        helped = self._attempt(partial(self._check, name, program, unsound), [program])
        if helped.score < own.score or helped == own:
            return self._with_what_it_calls(submission, name, own)
        remark = f"Checked with the reference in place of your {' and '.join(unsound)}."
        helped = replace(helped, message=f"{helped.message}\n\n{remark}".strip())
        return self._with_what_it_calls(submission, name, helped)

    def _with_what_it_calls(self, submission: Submission, name: str, own: Verdict) -> Verdict:
        """A torch solution cannot stand in, as no worker has it. So both sides are told."""
        failing = [
            other
            for other in submission.earlier(name)
            if other not in self.catalogue.installed
            and not self.catalogue.has_stand_in(other)
            and submission.calls(name, other)
            and self.verdict(submission, other).status != "passed"
        ]
        if not failing or own.status in ("passed", "not_started"):
            return own
        remark = f"It calls your {' and '.join(failing)}, which does not pass. Fix that first."
        doubts = [*own.doubts, f"It may fail only for its call of {failing[0]}."]
        told = doubts if self.suite.is_secret else own.doubts
        return replace(own, message=f"{own.message}\n\n{remark}", doubts=told)

    def _attempt(self, task: Attempt, programs: Collection[Program | None]) -> Verdict:
        """Run a task, and again without each statement that ended its worker while loading."""
        self._programs = [program for program in programs if program]
        while True:
            fatal = len(self._loading.fatal)
            verdict = self._run(task)
            if len(self._loading.fatal) == fatal:
                return verdict

    def _load(
        self, session: Session, programs: dict[str, Any], stand_ins: Sequence[str]
    ) -> Event | None:
        return self._loading.load(session, programs, stand_ins)

    def _check(
        self, name: str, program: Program | None, stand_ins: Sequence[str], session: Session
    ) -> Verdict:
        writer = explain.Writer(name, self.course.limits, [program] if program else [])
        error = self._load(session, {name: program}, stand_ins)
        if error:
            verdict = writer.did_not_load(error)
        else:
            verdict, error = self._examine(session, name, writer)
        if program is None:
            return verdict
        causes = list(doubts.of_loading(program, self._loading.mishaps, verdict.score == 1))
        causes = causes or list(doubts.of_a_call(program, error))
        if error and not causes and verdict.check == "loads":
            causes = [f"{program.files[0].place(program.line)} {doubts.cause_of(error)}"]
        return replace(verdict, doubts=causes)

    def _examine(
        self, session: Session, name: str, writer: explain.Writer
    ) -> tuple[Verdict, Event | None]:
        """The verdict on an answer that is loaded, and the error behind it, if there is one."""
        exercise = self.catalogue.exercises[name]
        candidate = Candidate(session, exercise, self.course.limits.call_cpu_seconds)
        failure = find_failure(candidate, self.suite.plan(name))
        if exercise.tests and (failure is None or failure.share):
            from vqalab.engine.checking.plain_tests import first_failing_test  # it imports torch

            if failed := first_failing_test(candidate, self.suite.seed, self.suite.is_secret):
                return writer.failed_test(*failed), failed[2]
        if failure is None:
            return writer.passed(), None
        if candidate.is_provisional:  # the next worker's failure is the one to explain
            return Verdict(name, "failed", 0, 1), None
        diagnosis = diagnose(candidate, failure)
        example = shrink(candidate, failure, diagnosis, (self.last_failures or {}).get(name))
        diagnosis = replace(diagnosis, broken=broken_promise(candidate, example))
        if self.last_failures is not None and example.case.recipe.readable:
            self.last_failures[name] = example.case.recipe
        may_show = example.case.recipe.readable or not self.suite.is_secret
        printed = candidate.call(example.case, prints=True).printed if may_show else ""
        return writer.failed(failure, diagnosis, example, may_show, printed), failure.outcome.error

    def _project(self, name: str, program: Program | None) -> Verdict:
        """It trains with the student's own code alone, in a worker that has seen no test input."""
        self._drop_kept()
        try:
            return self._attempt(partial(self._try_project, name, program), [program])
        finally:
            self._drop_kept()

    def _try_project(self, name: str, program: Program | None, session: Session) -> Verdict:
        writer = explain.Writer(name, self.course.limits, [program] if program else [])
        trial = Trial(session, self.suite, writer)
        off_limits = trial.project.off_limits.split()
        program = program and without_experiments(program, name, off_limits)
        verdict, error = trial.verdict(lambda: self._load(session, {name: program}, ()))
        if program is None:
            return verdict
        causes = [
            *of_the_code(program, name, off_limits, declared_files(self.course.folder)),
            *verdict.doubts,
            *doubts.of_loading(program, self._loading.mishaps, verdict.score == 1),
            *doubts.of_a_call(program, error),
        ]
        return replace(verdict, doubts=causes)

    def unfit_parts(self, submission: Submission, gate: str) -> list[Verdict]:
        """A gate trains with parts that are right or wrong, but not with ones that do not run."""
        parts = [self.verdict(submission, part) for part in self.catalogue.parts[gate]]
        return [part for part in parts if part.status not in ("passed", "failed")]

    def _gate(self, submission: Submission, name: str) -> Verdict:
        if unfit := self.unfit_parts(submission, name):
            states = ", ".join(f"{part.name} ({part.status_in_words})" for part in unfit)
            return Verdict(name, "blocked", 0, 1, f"Needs {states}.")
        parts = self.catalogue.parts[name]
        programs = {part: self._marked_version(submission, part) for part in parts}
        return self._attempt(partial(self._train, name, programs), programs.values())

    def _marked_version(self, submission: Submission, name: str) -> Program:
        first, *others = submission.versions[name]
        file = self.verdict(submission, name).file
        return next((program for program in others if program.path == file), first)

    def _train(self, name: str, programs: dict[str, Any], session: Session) -> Verdict:
        gate = self.catalogue.gates[name]
        writer = explain.Writer(name, self.course.limits, [p for p in programs.values() if p])
        if error := self._load(session, programs, ()):
            return writer.did_not_train(error)
        exam = self.suite.exam(name)
        request = {"do": "train", "name": name, "seconds": self.course.limits.gate_cpu_seconds}
        outcome = ask(session, request | {"trainer": gate.trainer()}, exam.inputs)
        if outcome.error:
            return writer.did_not_train(outcome.error)
        found = gate.assess(exam, outcome.arrays)
        return Verdict(
            name,
            "passed" if found.passed else "failed",
            1 if found.passed else found.share,
            1,
            found.message,
            check=None if found.passed else "learns",
            curve=_curve(outcome.arrays),
            measures=found.measures,
        )


def _curve(results: Arrays) -> list[float]:
    """The worker may have sent anything, and JSON must be able to hold it."""
    losses = results.get("curve", np.zeros(0)).ravel()[:MOST_CURVE_POINTS].astype(float)
    return losses[np.isfinite(losses)].clip(-LARGEST_LOSS, LARGEST_LOSS).round(4).tolist()
