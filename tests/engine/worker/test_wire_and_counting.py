"""What runs beside a student's code."""

import pytest

from vqalab.engine.worker import wire
from vqalab.engine.worker.calling.observing import is_students


@pytest.mark.parametrize("fields", [{}, {"bundled": 3}, {"bundled": [3]}, {"bundled": []}])
def test_a_forged_bundle_is_refused(fields):
    with pytest.raises(ValueError):
        wire.unbundle((fields, {"0 x": None}))


@pytest.mark.parametrize(
    "file, is_counted",
    [
        ("vqalab_staff/courses/transformers/checks.py", True),
        ("vqalab_staff/solutions/a1_fusion.py", True),
        ("vqalab_staff/mutants.py", False),
        ("torch/functional.py", False),
    ],
)
def test_the_loops_of_an_installed_course_are_counted_and_a_librarys_are_not(file, is_counted):
    assert is_students(f"/venv/lib/python3.11/site-packages/{file}") == is_counted
