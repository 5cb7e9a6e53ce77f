"""The judge's side of a project: have it trained, hold it to its limits, and word the verdict."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from vqalab.engine.checking.responses import Event, Response, Session, ask
from vqalab.engine.diagnosis.explain import Writer
from vqalab.engine.judging.worker_process import Worker
from vqalab.engine.model.gate import Assessment
from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.project import OVERTIME, ProjectSpec
from vqalab.engine.model.verdict import Verdict
from vqalab.engine.sources.suite import Suite

_SHORTEST_STEP_SECONDS = 1.0
_SLOW_MACHINE = "This machine may be slower than the one that the project was written on."


class Trial:
    """One training of one version. Its verdict's score is a share of 1."""

    def __init__(self, session: Session, suite: Suite, writer: Writer) -> None:
        spec = suite.catalogue.gates[writer.name]
        assert isinstance(spec, ProjectSpec)
        self.session, self.suite, self.writer = session, suite, writer
        self.spec, self.project = spec, spec.declared
        self._start = 0.0

    def verdict(self, load: Callable[[], Event | None]) -> tuple[Verdict, Event | None]:
        """With it comes the error behind it, if there is one."""
        exam = self.suite.exam(self.project.name)
        self._start = self._clock()  # before loading, since a file may train as it is imported
        if error := load():
            return self.writer.did_not_load(error), error
        trained = self._step("train", exam.inputs)
        if trained.error:
            return self._stopped(trained.error, "Your training"), trained.error
        size = _number(trained.arrays, "")
        if not 0 <= size <= self.project.max_parameters:
            return self._too_large(size, trained.arrays), None
        predicted = self._step("predict", exam.test)
        if predicted.error:
            return self._stopped(predicted.error, "Your trained model"), predicted.error
        seconds = self._clock() - self._start
        found = self.spec.assess(exam, predicted.arrays)
        if not found.measures:
            return self._failed("predicts", found.message), None
        if not seconds <= self.project.cpu_seconds:
            return self._too_slow(seconds, found), None
        doubts = list(self._doubts(found, predicted.arrays))
        return replace(self._scored(found, size, seconds), doubts=doubts), None

    def _ask(self, step: str, arrays: Arrays, seconds: float) -> Response:
        trainer = {**self.spec.trainer, "function": step}
        request = {"do": "train", "name": self.project.name, "trainer": trainer, "seed": 0}
        return ask(self.session, request | {"seconds": seconds}, arrays)

    def _step(self, step: str, arrays: Arrays) -> Response:
        left = OVERTIME * self.project.cpu_seconds - (self._clock() - self._start)
        return self._ask(step, arrays, max(_SHORTEST_STEP_SECONDS, left))

    def _clock(self) -> float:
        """From the kernel where it tells, since a student's code could alter the worker's word."""
        if isinstance(self.session, Worker) and (told := self.session.cpu_seconds()) is not None:
            return told
        return _number(self._ask("clock", {}, _SHORTEST_STEP_SECONDS).arrays, "seconds")

    def _doubts(self, found: Assessment, predicted: Arrays) -> Iterator[str]:
        project, value = self.project, found.measures[self.project.measure]
        if _number(predicted, "has learnt"):
            yield "The model's weights change while it predicts: it may learn from the test inputs."
        if found.share:
            exam = self.suite.exam(project.name)
            untrained = self._ask("predict_untrained", exam.test, project.cpu_seconds)
            if not untrained.error and self.spec.assess(exam, untrained.arrays).share:
                yield (
                    "The model earns marks with noise in place of its weights. Its answers may "
                    "be coded by hand, or come from weights that were not counted."
                )
        for threshold, _ in project.thresholds if self.suite.is_secret else ():
            if abs(value - threshold) < project.noise:
                yield (
                    f"Its {project.measure} of {value:g} is within {project.noise:g} of the "
                    f"threshold {threshold:g}, so another seed or machine may give another mark."
                )

    def _scored(self, found: Assessment, size: float, seconds: float) -> Verdict:
        project, value = self.project, found.measures[self.project.measure]
        bound = "at most" if project.at_most else "at least"
        figures = [f"  {name}: {each:g}" for name, each in found.measures.items()]
        figures.append(f"  parameters: {size:,.0f} of {project.max_parameters:,}")
        figures.append(f"  CPU-seconds: {seconds:.1f} of {project.cpu_seconds:g}")
        ladder = [
            f"  {'✓' if project.meets(value, each) else '✗'} {bound} {each:g} earns {share:.0%}"
            for each, share in project.thresholds
        ]
        paragraphs = [found.message, "\n".join(figures), "\n".join(ladder)]
        if not self.suite.is_secret:
            paragraphs.append("This is a practice score. The mark comes from other, secret data.")
        verdict = replace(
            found.verdict(project.name),
            message="\n\n".join(paragraphs),
            measures=found.measures | {"parameters": size, "CPU-seconds": round(seconds, 1)},
            ranked_by=project.measure,
            lowest_wins=bool(project.at_most),
        )
        return self.writer.placed(verdict, [])

    def _failed(self, check: str, message: str) -> Verdict:
        verdict = Verdict(self.project.name, "failed", 0, 1, message, check=check)
        return self.writer.placed(verdict, [])

    def _too_large(self, size: float, sizes: Arrays) -> Verdict:
        limit = self.project.max_parameters
        largest = [f"  {path!s:.100}: {_number(sizes, path):,.0f}" for path in sizes if path != ""]
        paragraphs = [
            f"Your model holds {size:,.0f} numbers, and the limit is {limit:,}.",
            "Every tensor and array that it can reach counts: parameters, buffers, other "
            "attributes, and the variables that its code reads. The largest are:",
            "\n".join(largest[:3]),
        ]
        return self._failed("parameters", "\n\n".join(paragraphs))

    def _too_slow(self, seconds: float, found: Assessment) -> Verdict:
        project = self.project
        overrun = f"took {seconds:.1f} s of CPU time, and the limit is {project.cpu_seconds:g}."
        forgone = (
            f"In time, its {project.measure} of {found.measures[project.measure]:g} "
            f"would have earned {found.share:.0%}."
        )
        counted = "Loading your files, training and predicting all count, on every thread."
        verdict = self._failed("CPU time", f"Your project {overrun}\n\n{counted} {forgone}")
        is_doubted = self.suite.is_secret and found.share
        doubts = [f"It {overrun} {forgone} {_SLOW_MACHINE}"] if is_doubted else []
        return replace(verdict, status="timeout", doubts=doubts)

    def _stopped(self, error: Event, what: str) -> Verdict:
        limit = self.project.cpu_seconds
        verdict = self.writer.stopped(error, limit, what)
        if verdict.status != "timeout" or not self.suite.is_secret:
            return verdict
        stop = f"It was stopped at {OVERTIME:g} times its limit of {limit:g} CPU-seconds, or hung."
        return replace(verdict, doubts=[f"{stop} {_SLOW_MACHINE}"])


def _number(arrays: Arrays, name: str) -> float:
    """A student's code can write the reply. What is no single number is NaN, within no limit."""
    array = arrays.get(name, np.zeros(0))
    return float(array.item()) if array.size == 1 else math.nan
