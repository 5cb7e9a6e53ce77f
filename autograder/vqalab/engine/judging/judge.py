"""Grading with each answer in a confined worker. The judge never runs a student's code."""

from functools import cached_property
from typing import Any

from vqalab.engine.judging.grader import Grader
from vqalab.engine.judging.host import Attempt, Host
from vqalab.engine.judging.launcher import Launcher
from vqalab.engine.judging.worker_process import Worker
from vqalab.engine.model.course import Course
from vqalab.engine.model.verdict import Verdict
from vqalab.engine.reading.libraries import is_always_there
from vqalab.engine.reading.program import Program
from vqalab.engine.reading.submission import Submission
from vqalab.engine.sources.suite import Suite


class Judge(Grader):
    """Use it in a `with` block."""

    def __init__(self, course: Course, suite: Suite) -> None:
        self._workers = WorkerHost(course)
        super().__init__(course, suite, self._workers)

    def __enter__(self) -> "Judge":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def close(self) -> None:
        self._workers.close()

    @cached_property
    def confinement(self) -> list[str]:
        """The layers that hold a worker on this machine."""
        worker = self._workers.launcher.worker()
        worker.close()
        return worker.layers

    @property
    def sandboxed(self) -> bool:
        return {"landlock", "seccomp"} <= set(self.confinement)


class WorkerHost(Host):
    """One worker serves a submission for as long as its answers pass.

    What does not pass is checked again in a new worker, so that no answer costs another its mark.
    """

    def __init__(self, course: Course) -> None:
        super().__init__(course)
        self.launcher = Launcher(course)
        self._kept: Worker | None = None
        self._kept_for: Submission | None = None

    def _run(self, task: Attempt, programs: list[Program]) -> Verdict:
        # Spawning takes seconds, which is too long to give every untidy answer its own worker.
        may_share = not self.launcher.forks or all(map(_leaves_no_trace, programs))
        if may_share and self._kept and self._kept_for is self.submission:
            self._kept.is_provisional = True
            verdict = task(self._kept)
            if verdict.status == "passed":
                return verdict
        verdict = self._run_afresh(task, may_share)
        if verdict.check == "killed":  # perhaps for the memory that another process took
            verdict = self._run_afresh(task, may_share)
        return verdict

    def _run_afresh(self, task: Attempt, may_share: bool) -> Verdict:
        self.end_session()
        worker = self.launcher.worker()
        self._kept, self._kept_for = worker, self.submission
        try:
            return task(worker)
        finally:
            if not (may_share and worker.is_alive):
                self.end_session()

    def end_session(self) -> None:
        worker, self._kept = self._kept, None
        if worker:
            worker.close()

    def close(self) -> None:
        try:
            self.end_session()
        finally:
            self.launcher.close()


def _leaves_no_trace(program: Program) -> bool:
    """Whether it only defines things, and so cannot help a later answer to pass."""
    statements = [statement for file in program.files for statement in file.statements]
    if any(each.runs or each.patches or each.reflects for each in statements):
        return False
    return all(map(is_always_there, program.libraries))
