"""Loading a student's saved answers into this process, to build models from."""

import contextlib
import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vqalab.engine.judging.feeding import Feeder
from vqalab.engine.reading.course_file import load_course
from vqalab.engine.reading.program import Program
from vqalab.engine.reading.submission import read_submission
from vqalab.engine.worker.dispatch import Dispatcher
from vqalab.errors import UsageError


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
    dispatcher = Dispatcher(disposable=False, root=submission.root)
    with contextlib.closing(dispatcher):
        error = Feeder(course).load(dispatcher, programs, ())
    if error:
        where = "".join(f" at {file}:{line}" for file, line, _ in error.frames[-1:])
        raise UsageError(f"A part does not load: {error.type}{where}: {error.text}.")
    return LoadedParts(dispatcher.answers, programs)
