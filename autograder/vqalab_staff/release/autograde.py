"""What a hidden cell calls, inside the kernel that `nbgrader autograde` starts."""

import atexit
import contextlib
import functools
import io
import math
import sys
import traceback
from pathlib import Path

from IPython import get_ipython

from vqalab.engine.facade import Judge, Submission, load_course, read_submission
from vqalab_staff.hidden import hidden_suite, secret_seed
from vqalab_staff.nbgrader.filing import describe


def mark(name: str) -> float:
    """Print the verdict and return the score, which nbgrader takes as the cell's partial credit."""
    try:
        # nbgrader gives 0 for anything on stderr, and the student's prints could be any length.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            judge, submission = _judge_and_submission()
            verdict = judge.verdict(submission, name)
    except KeyboardInterrupt:  # nbgrader's time limit; a traceback would show hidden source
        print(f"{name}: took too long, and was stopped.")
        return 0.0
    except Exception:
        # An error would cost the student the points. A score above the maximum makes nbgrader
        # give up on this submission instead, and tell the staff.
        fault = f"The grader failed on {name}, not the submission:\n{traceback.format_exc()}"
        print(fault, file=sys.__stderr__, flush=True)
        return math.inf
    print(describe(verdict))
    return float(verdict.score)


@functools.cache
def _judge_and_submission() -> tuple[Judge, Submission]:
    """The saved files are graded, not the kernel's variables, just as `vqalab-staff grade` does."""
    folder = Path(get_ipython().starting_dir)
    # The search begins above the student's folder, which may hold a course.toml of its own.
    roots = (root for root in folder.parents if (root / "solutions/course.toml").is_file())
    course = load_course(next(roots, None))
    judge = Judge(course, hidden_suite(secret_seed(course)))
    atexit.register(judge.close)
    return judge, read_submission(folder, course)
