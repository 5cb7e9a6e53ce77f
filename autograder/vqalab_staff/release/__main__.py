"""`python -m vqalab_staff.release`: regenerate `assignments/` and `release/` while you edit.

It checks the markers and nothing else, and writes no archive. Hand out only what
`vqalab-staff release` has built.
"""

from vqalab.engine.facade import load_course
from vqalab.errors import UsageError, run_app
from vqalab_staff.archives import root_for, write_generated
from vqalab_staff.lessons.stubs import stub_files
from vqalab_staff.release.notebooks import generate


def main() -> None:
    course = load_course()
    if course.is_packaged:
        raise UsageError("There is no course here to edit. `vqalab-staff init DIR` makes one.")
    write_generated(root_for(course, course.folder / "dist"), stub_files(course) | generate(course))


if __name__ == "__main__":
    run_app(main)
