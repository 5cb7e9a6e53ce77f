"""Grading in this process, unconfined, so that debuggers work in pytest and in notebooks."""

import contextlib
import hashlib
import inspect
import pdb
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from vqalab.engine.checking.candidate import Event, Session
from vqalab.engine.diagnosis.snippet import run_through
from vqalab.engine.judging.feeding import Loading
from vqalab.engine.judging.grader import Attempt, Grader
from vqalab.engine.model.course import Course, load_course
from vqalab.engine.model.verdict import Verdict
from vqalab.engine.reading.course_folder import declared_files
from vqalab.engine.reading.program import Program
from vqalab.engine.reading.submission import Submission, read_submission
from vqalab.engine.sources.suite import Suite
from vqalab.engine.worker.dispatch import Runner, warm_up
from vqalab.errors import UsageError


class _Namespace(Submission):
    """The answers that a notebook has defined."""

    def __init__(self, names: Mapping[str, Any], course: Course) -> None:
        super().__init__(list(course.homes))
        self.names, self.homes = names, course.homes
        # There is no Program to load; `None` stands for the object itself.
        self.versions = {name: [None] for name in self.order if callable(names.get(name))}  # type: ignore[list-item]

    def earlier(self, name: str) -> list[str]:
        before = self.order[: self.order.index(name)]
        return [n for n in before if n in self.versions or self.homes[n] == self.homes[name]]

    def calls(self, name: str, other: str) -> bool:
        answer = self.names[name]
        functions = vars(answer).values() if isinstance(answer, type) else [answer]
        codes = [getattr(inspect.unwrap(each), "__code__", None) for each in functions]
        return any(other in code.co_names for code in codes if code)


def scope_of(part: Any) -> dict[str, Any]:
    """The global names of the file or notebook in which a function or class was written."""
    own = vars(part).values() if isinstance(part, type) else ()
    functions = [inspect.unwrap(each) for each in (*own, getattr(part, "forward", part))]
    return next((each.__globals__ for each in functions if inspect.isfunction(each)), {})


class LiveJudge(Grader):
    """The checks and verdicts of a Judge, on a Submission or on a dict such as `globals()`."""

    def __init__(self, course: Course, suite: Suite) -> None:
        super().__init__(course, suite)
        self.runner = Runner(disposable=False)
        self._undo = contextlib.ExitStack()

    def verdict(self, submission: Submission | Mapping[str, Any], name: str) -> Verdict:
        if not isinstance(submission, Submission):
            submission = _Namespace(submission, self.course)
        return super().verdict(submission, name)

    def replay(self, submission: Submission, name: str) -> Verdict:
        """Give the verdict, after opening a debugger on the example that it shows."""
        verdict = self.verdict(submission, name)
        if verdict.status not in ("passed", "not_started"):
            print(verdict.message, end="\n\n")
            if verdict.snippet:
                print(f"You are in {name}. Type `next` to go on a line, or `continue` to leave.")
                _debug(verdict.snippet, {name: self.runner.answers[name]})
            elif self.runner.last_error:
                pdb.post_mortem(self.runner.last_error.__traceback__)
        return verdict

    def _run(self, task: Attempt) -> Verdict:
        assert self._submission
        warm_up()
        self.runner = Runner(False, self._submission.root, declared_files(self.course.folder))
        with _as_in_a_worker(), self._undo, contextlib.closing(self.runner):
            return task(self.runner)

    def _load(
        self, session: Session, programs: dict[str, Any], stand_ins: Sequence[str]
    ) -> Event | None:
        notebook = self._submission
        if not isinstance(notebook, _Namespace):
            return super()._load(session, programs, stand_ins)
        for name in programs:
            self.runner.answers[name] = notebook.names[name]
            scope = scope_of(notebook.names[name])
            for other in stand_ins:
                if other in scope:
                    self._undo.callback(scope.__setitem__, other, scope[other])
                else:
                    self._undo.callback(scope.pop, other)
                code = self.catalogue.stand_ins.get(other)
                scope[other] = self.runner.stand_in_for(other, self.catalogue.module, code)
        return None


def _debug(snippet: str, scope: dict[str, Any]) -> None:
    """Build a snippet's inputs, and stop at the first line of the answer that it calls."""

    def step_into(answer: Any, /, *arguments: Any, **keywords: Any) -> None:
        pdb.runcall(getattr(answer, "forward", answer), *arguments, **keywords)

    try:
        run_through(step_into, snippet, scope)
    except Exception as error:  # also from a module's `__init__`
        print(f"{type(error).__name__}: {error}")
        pdb.post_mortem(error.__traceback__)


@contextlib.contextmanager
def _as_in_a_worker() -> Iterator[None]:
    """One thread and seed 0, for the same numbers; the student's own settings come back after."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.set_num_threads(threads)


class LoadedParts(dict[str, Any]):
    """A student's functions and classes by name, to build models from."""

    def __init__(self, answers: Mapping[str, Any], programs: Mapping[str, Program]) -> None:
        super().__init__(answers)
        self._programs = programs

    def fingerprint(self, names: Iterable[str] | None = None) -> str:
        """Changes with the code of these parts, and with nothing else."""
        code = [self._programs[name].code for name in sorted(self if names is None else names)]
        return hashlib.sha256(ascii(code).encode()).hexdigest()


def load_parts(path: Path, names: Iterable[str]) -> LoadedParts:
    """Load answers into this process. All that are not started are named at once."""
    course = load_course()
    submission, wanted = read_submission(path, course), list(names)
    needed = dict.fromkeys(n for name in wanted for n in (*submission.earlier(name), name))
    if problems := [submission.problems[name] for name in needed if name in submission.problems]:
        raise UsageError(problems[0])
    started = submission.versions
    unstarted = [name for name in needed if name not in started]
    if missing := [name for name in unstarted if name in wanted or name in submission.stubs]:
        raise UsageError(f"Not started in {path}: {', '.join(missing)}.")
    programs = {name: started[name][0] for name in wanted}
    for name in wanted:
        if len(started[name]) > 1:
            files = " and ".join(submission.holders[name])
            raise UsageError(f"{files} hold different versions of {name}: name the file to use.")
    runner = Runner(disposable=False, root=submission.root)
    with contextlib.closing(runner):
        error = Loading.of(course).load(runner, programs, ())
    if error:
        where = "".join(f" at {file}:{line}" for file, line, _ in error.frames[-1:])
        raise UsageError(f"A part does not load: {error.type}{where}: {error.text}.")
    return LoadedParts(runner.answers, programs)
