"""Where a submission's code runs: in confined workers, or in this very process."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from vqalab.engine.checking.responses import Event, Session
from vqalab.engine.judging.feeding import Feeder
from vqalab.engine.model.course import Course
from vqalab.engine.model.verdict import Verdict
from vqalab.engine.reading.program import Program
from vqalab.engine.reading.submission import Submission

Attempt = Callable[[Session], Verdict]
# By the name of its answer. None stands for an object that a notebook has defined already.
Programs = Mapping[str, Program | None]


class Host(ABC):
    def __init__(self, course: Course) -> None:
        self.course = course
        self.submission: Submission | None = None
        self.cpu_seconds_left: Callable[[], float] = lambda: math.inf  # for a project to train in
        self._feeder = Feeder(course)

    def start_on(self, submission: Submission) -> None:
        if submission is not self.submission:
            self.submission, self._feeder = submission, Feeder(self.course)

    def attempt(self, task: Attempt, programs: Programs) -> Verdict:
        """Run a task, and again without each statement that ended its worker while loading."""
        while True:
            fatal = len(self._feeder.fatal)
            verdict = self._run(task, written(programs))
            if len(self._feeder.fatal) == fatal:
                return verdict

    @abstractmethod
    def _run(self, task: Attempt, programs: list[Program]) -> Verdict:
        """Give the task, which loads these programs, a session in which no other code has a say."""

    def load(
        self, session: Session, programs: Programs, stand_ins: Sequence[str] = ()
    ) -> Event | None:
        """The error, if an answer is not there at the end."""
        in_files = {name: program for name, program in programs.items() if program}
        return self._feeder.load(session, in_files, stand_ins)

    @property
    def mishaps(self) -> list[Event]:
        """The statements of the latest load that did not have their effect."""
        return self._feeder.mishaps

    @abstractmethod
    def call_in_loans(self) -> None:
        """So that the next task starts where nothing is held that answers are not offered."""

    @abstractmethod
    def end_session(self) -> None:
        """So that the next task starts in a new one."""


def written(programs: Programs) -> list[Program]:
    """Those that come from files."""
    return [program for program in programs.values() if program]
