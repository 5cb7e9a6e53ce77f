"""The names that users have: all that the manual, a lesson or a stored file imports."""

import importlib
import re
from collections import Counter

import pytest

from support import REPO

SHOWN_IN = [
    "README.md",
    "docs/*.md",
    "solutions/*.py",
    "release/*/*.ipynb",
    "courses/*/checks.py",
    "courses/*/solutions/**/*.py",
    "nbgrader_config.py",
    "autograder/vqalab_staff/templates/**/*.*",
]
# What the kits, notebooks and nbgrader settings of earlier releases hold.
STORED = [
    "vqalab.__main__.main",
    "vqalab.authoring.validate",
    "vqalab.lesson.validate",
    "vqalab.pytest_checks.checks_for",
    "vqalab_staff.release.plugins.LatePenalty",
    "vqalab_staff.release.plugins.RestoreCells",
]
_IMPORT = re.compile(r"\bfrom (vqalab[\w.]*) import (\([^)]*\)|[\w, ]+)")
_DOTTED = re.compile(r"(?:`|-m |import )(vqalab(?:_staff)?(?:\.\w+)+)")
MOST_MODULES = 20


def shown_names():
    files = [file for pattern in SHOWN_IN for file in REPO.glob(pattern) if file.is_file()]
    text = "\n".join(file.read_bytes().decode(errors="replace") for file in files)
    names = set(_DOTTED.findall(text))
    for module, listed in _IMPORT.findall(text):
        names |= {f"{module}.{name}" for name in re.findall(r"(?:^|[,(])\s*(\w+)", listed)}
    return sorted(names)


def test_the_search_finds_names_in_the_manual_and_in_lessons():
    expected = {
        "vqalab.authoring.Project",
        "vqalab.lesson.photos.PhotoLab",
        "vqalab.data.draw.Draw",
    }
    assert expected <= set(shown_names())


@pytest.mark.parametrize("name", sorted({*shown_names(), *STORED}))
def test_a_name_that_is_shown_can_be_imported(name):
    package, _, last = name.rpartition(".")
    assert hasattr(importlib.import_module(package), last) or importlib.import_module(name)


def test_no_folder_has_more_than_twenty_modules():
    counts = Counter(file.parent for file in (REPO / "autograder").rglob("*.py"))
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}
