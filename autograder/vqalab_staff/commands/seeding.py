"""The command that gives a course its secret seed."""

from vqalab.engine.facade import load_course
from vqalab_staff.commands import CourseOption
from vqalab_staff.hidden.seed import draw_seed, seed_file
from vqalab_staff.reports import terminal


def seed(course: CourseOption = None) -> None:
    """Draw a secret seed for a course that has none, as at the start of your own term.

    To go on with somebody's term, copy their seed instead. One that exists is never replaced.

    Example: vqalab-staff seed
    """
    chosen = load_course(course)
    if draw_seed(chosen):
        terminal.say(f"A new seed is in {seed_file(chosen)}. Back it up, and give it to each TA.")
    else:
        terminal.say(f"The course keeps the seed in {seed_file(chosen)}.")
