"""Which assignment a class handed in, where -k does not say."""

from collections import Counter
from collections.abc import Iterable

from vqalab.engine.facade import Course, assemble
from vqalab.errors import UsageError
from vqalab_staff.intake.copies import Copies, Copy

_SAMPLE = 60  # hand-ins; reading more would only cost time
_FEW_AHEAD = 0.1  # so many of a class may have begun another assignment beside this one
_FEW_ASTRAY = 0.5  # so many, beside each who has it, may have sent another one in its place


def handed_in(course: Course, hand_ins: Iterable[Copy], copies: Copies) -> str | None:
    """Its name. None where a hand-in holds the whole course: that is graded, and its marks wait."""
    names = [assignment.name for assignment in course.assignments if assignment.selectable]
    if len(names) == 1:
        return names[0]
    readable = [copy for copy in hand_ins if not copy.problem]
    sample = readable[:: 1 + len(readable) // _SAMPLE]
    started = [_started_in(copy, course, copies) for copy in sample]
    counts = Counter(name for own in started for name in own)
    if not counts:
        raise UsageError(
            f"No hand-in has an exercise started. Name the assignment with -k: {', '.join(names)}."
        )
    likeliest, count = counts.most_common(1)[0]
    ahead = sum(likeliest in own and len(own) > 1 for own in started)
    astray = sum(likeliest not in own for own in started if own)
    if ahead <= _FEW_AHEAD * count and astray <= _FEW_ASTRAY * count:
        return likeliest
    if set(course.homes.values()) in started:
        return None
    found = ", ".join(f"{name} ({counts[name]})" for name in names if name in counts)
    raise UsageError(
        f"Of {len(sample)} hand-ins, so many have started each assignment: {found}. "
        "Say with -k which of them to grade."
    )


def _started_in(copy: Copy, course: Course, copies: Copies) -> set[str]:
    return {course.homes[name] for name in assemble(copies.read(copy).files, course).versions}
