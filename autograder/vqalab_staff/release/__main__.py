"""`python -m vqalab_staff.release`: regenerate `assignments/` and `release/` while you edit.

It keeps the last release's cut, checks the markers and nothing else, and writes no archive.
Hand out only what `vqalab-staff release` has built.
"""

from vqalab.engine.facade import load_course
from vqalab.errors import UsageError, run_app
from vqalab_staff.archives import root_for
from vqalab_staff.lessons.stubs import stub_files
from vqalab_staff.release.cut import ALL, cut_of
from vqalab_staff.release.history import read_history
from vqalab_staff.release.notebooks import generate


def main() -> None:
    whole = load_course()
    if whole.is_packaged:
        raise UsageError("There is no course here to edit. `vqalab-staff init DIR` makes one.")
    out = root_for(whole, whole.folder) / "dist"
    cut = cut_of(whole, read_history(whole, out), out)
    cut.write(root_for(whole, out), stub_files(cut.course) | generate(cut.course))
    if cut.through != ALL:
        print(f"Regenerated through {cut.through}, the cut of the last release.")


if __name__ == "__main__":
    run_app(main)
