"""Releasing week by week: the course up to one assignment, and nothing of the later ones."""

from dataclasses import replace

from vqalab.engine.facade import Course, catalogue_of, did_you_mean, settings_in
from vqalab.errors import UsageError


def through(course: Course, last: str) -> Course:
    """The assignments up to `last`, for which the start of its name will do: `a2`."""
    names = [assignment.name for assignment in course.assignments]
    found = [name for name in names if name.lower() == last.lower()]
    found = found or [name for name in names if name.lower().split("_")[0] == last.lower()]
    if len(found) != 1:
        raise UsageError(f"--through needs one assignment, not '{last}'{did_you_mean(last, names)}")
    assignments = course.assignments[: names.index(found[0]) + 1]
    homes = {name: each.name for each in assignments for name in course.written_in(each)}
    if not homes:
        raise UsageError(f"Up to {found[0]} there is no exercise, and a kit needs one.")
    for gate in (gate for assignment in assignments for gate in assignment.gates):
        if later := [part for part in catalogue_of(course).parts[gate] if part not in homes]:
            raise UsageError(
                f"The gate {gate} needs {later[0]}, from {course.homes.get(later[0], 'later')}. "
                "Release through that assignment, or move the gate to it."
            )
    return replace(course, assignments=assignments, homes=homes)


def withheld_assignments(course: Course) -> list[str]:
    """Those in course.toml that `through` has left out."""
    released = {assignment.name for assignment in course.assignments}
    return [name for name in settings_in(course.folder)["assignments"] if name not in released]


def settings_of(course: Course) -> bytes:
    """course.toml, with the released assignments alone."""
    file = course.folder / "course.toml"
    withheld = withheld_assignments(course)
    if not withheld:
        return file.read_bytes()
    import tomlkit  # it keeps the instructor's comments and layout

    settings = tomlkit.parse(file.read_text(encoding="utf-8-sig"))
    for name in withheld:
        del settings["assignments"][name]
    return (tomlkit.dumps(settings).rstrip() + "\n").encode()
