"""What makes nbgrader's Validate button run the public checks."""

import os

from IPython import get_ipython

from vqalab.engine.judging.live import LiveJudge
from vqalab.engine.reading.course_file import load_course
from vqalab.engine.sources.suite import public_suite
from vqalab.errors import printable


def validate(name: str) -> None:
    """Under Validate, fail this cell unless the answer passes. Anywhere else, do nothing."""
    if os.environ.get("NBGRADER_EXECUTION") != "validate":
        return
    verdict = LiveJudge(load_course(), public_suite()).verdict(get_ipython().user_ns, name)
    if verdict.status != "passed":
        raise _NotPassed(printable(f"{name}: {verdict.message}"))


class _NotPassed(Exception):
    def _render_traceback_(self) -> list[str]:  # IPython's hook: the message, and no frames
        return [str(self)]
