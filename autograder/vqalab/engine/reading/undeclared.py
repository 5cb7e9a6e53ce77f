"""Opening a `course.toml` that has neither `catalogue` nor `own`, with the marks that it gave.

Such a file takes the first course's catalogue. What `own` would say is worked out here, and matters
only where the course uses one of that catalogue's names.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from vqalab.engine.model.catalogue import Catalogue
from vqalab.engine.reading.course_folder import lesson_text, read_checks

CATALOGUE = "vqalab.visual_qa"

# However it is spaced, and also in a cell that a script has as comments.
_IMPORTS_LESSON = re.compile(r"\bvqalab\s*\.\s*lesson\b|\bvqalab\s+import\b.*\blesson\b")
_GATE = re.compile(r"""\bGate\(\s*(?:name *= *)?["'](\w+)["']""")


def own_names(folder: Path, solved: Mapping[str, str], catalogue: Catalogue) -> list[str]:
    """`solved` has the exercises that the lessons solve, each with its assignment."""
    exercises = [
        name
        for name, assignment in solved.items()
        if name in catalogue.exercises and not _is_the_catalogues(folder, assignment, catalogue)
    ]
    return [*exercises, *_GATE.findall(read_checks(folder))]


def _is_the_catalogues(folder: Path, assignment: str, catalogue: Catalogue) -> bool:
    """By its name. Under another name, only its import tells a copy from an author's own lesson."""
    if assignment in catalogue.assignments:
        return True
    return bool(_IMPORTS_LESSON.search(lesson_text(folder, assignment)))
