"""Finding a student by what a TA typed."""

from vqalab.engine.facade import did_you_mean
from vqalab.errors import UsageError
from vqalab_staff.people.sheet import plain

_MOST_LISTED = 8


def find_student(wanted: str, students: dict[str, str]) -> str:
    """A student's id, from the id or from words of the name, in any order."""
    if wanted in students:
        return wanted
    words = [plain(word) for word in wanted.split() if plain(word)]
    found = [s for s, name in students.items() if plain(wanted) in (plain(s), plain(name) or None)]
    found = found or [
        student
        for student, name in students.items()
        if words and not wanted.isdigit() and all(word in plain(name) for word in words)
    ]
    if len(found) > 1:
        listed = ", ".join(f"{students[student]} ({student})" for student in found[:_MOST_LISTED])
        raise UsageError(f"'{wanted}' could be any of {listed}. Give the id.")
    if not found:
        hint = did_you_mean(wanted, [*students, *students.values()])
        raise UsageError(f"No student is called '{wanted}'{hint if hint.endswith('?') else '.'}")
    return found[0]
