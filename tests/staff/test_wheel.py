"""The wheel, unpacked as pip would, and used from a folder that holds no course."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from kit_support import run_in
from staff_support import result, snapshot, write
from support import REPO, SOLUTIONS
from vqalab.engine.facade import load_course
from vqalab_staff.archives import read_folder, write_folder
from vqalab_staff.commands.releasing import init
from vqalab_staff.hidden.recordings import recording
from vqalab_staff.lessons.stubs import stub_files
from vqalab_staff.release import audit
from vqalab_staff.release.bundles import gradescope_archive, student_kit, templates

pytestmark = pytest.mark.slow

SECOND = REPO / "courses/transformers"
SOURCES = ("pyproject.toml", "README.md", ".gitignore", "autograder", "solutions", "courses")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """With a third, small course: releasing even a week of the second takes minutes."""
    checkout, site = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("site")
    for name in SOURCES:
        copy = shutil.copytree if (REPO / name).is_dir() else shutil.copy
        copy(REPO / name, checkout / name)
    write(checkout, {"solutions/.seed": "1", "courses/transformers/solutions/.seed": "2"})
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-twheel"], cwd=checkout, check=True
    )
    shutil.unpack_archive(next(checkout.glob("dist/*.whl")), site, "zip")
    write_folder(site / "vqalab_staff/courses/small", templates("blank"))
    return site


@pytest.fixture
def staff(site, tmp_path, monkeypatch):
    """Runs the wheel's `vqalab-staff` in an empty folder. Nothing may be written into the wheel."""
    monkeypatch.delenv("VQALAB_SEED", raising=False)
    monkeypatch.delenv("VQALAB_COURSE", raising=False)
    before = read_folder(site)

    def run(*arguments, status=0):
        done = run_in(tmp_path, "-m", "vqalab_staff.cli", *arguments, PYTHONPATH=str(site))
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    yield run
    assert read_folder(site) == before


def without_seed(folder):
    return {name: text for name, text in read_folder(folder).items() if name != ".seed"}


def test_the_wheel_holds_no_seed(site):
    assert not list(site.rglob(".seed*"))


def test_init_copies_an_installed_course_by_its_name(staff, tmp_path):
    staff("init", "first")
    assert read_folder(tmp_path / "first/solutions") == without_seed(SOLUTIONS)
    staff("init", "second", "--course", "transformers")
    assert read_folder(tmp_path / "second/solutions") == without_seed(SECOND / "solutions")
    assert (tmp_path / "second/checks.py").read_bytes() == (SECOND / "checks.py").read_bytes()


def test_an_unknown_name_gets_the_known_ones(staff):
    told = staff("release", "--course", "transformer", status=2)
    assert "The installed courses are visual-qa, small, transformers." in told


def test_a_course_in_a_folder_comes_before_an_installed_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "transformers").mkdir()
    assert load_course("transformers").folder == SECOND.resolve() / "solutions"
    init(tmp_path / "transformers", blank=True)
    assert load_course("transformers").folder == tmp_path / "transformers/solutions"


def test_the_second_course_grades_and_no_answer_can_read_its_solutions(staff, site, tmp_path):
    lesson = "vqalab_staff/courses/transformers/solutions/t1_training.py"
    reader = f"exec(open({str(site / lesson)!r}).read(), found := {{}})\n"
    reader += "def warmup_cosine(*a, **k):\n    return found['warmup_cosine'](*a, **k)\n"
    write(tmp_path, {"class/ada/t1.py": (site / lesson).read_bytes(), "class/bob/t1.py": reader})
    staff("grade", "class", "--out", "grades", "--course", "transformers", "-k", "warmup_cosine")
    assert result(tmp_path / "grades", "ada")["score"] == 2
    if "landlock" in (tmp_path / "grades/run.json").read_text():
        assert result(tmp_path / "grades", "bob")["score"] == 0
    assert [seed.name for seed in tmp_path.glob(".seed*")] == [".seed-transformers"]


def test_a_further_course_leaves_the_firsts_output_alone(staff, tmp_path):
    stubs = read_folder(REPO, "assignments")
    write_folder(tmp_path / "dist", stubs | {"vqalab-student.zip": b"", "releases.txt": b"abc\n"})
    write(tmp_path, {".seed": "123456789012345\n"})
    before = snapshot(tmp_path)
    assert "dist/small/vqalab-student.zip (kit 1 " in staff("release", "--course", "small")
    assert before.items() <= snapshot(tmp_path).items()
    with zipfile.ZipFile(tmp_path / "dist/small/vqalab-gradescope.zip") as archive:
        assert archive.read(".seed") == (tmp_path / ".seed-small").read_bytes()
        assert not [name for name in archive.namelist() if "solutions" in name or "courses" in name]


def test_neither_course_ships_an_answer_of_the_other(course, monkeypatch):
    def without_cases(course, seed=None):
        return recording(course, seed, with_cases=False)

    monkeypatch.setattr("vqalab_staff.release.bundles.recording", without_cases)
    second = load_course(SECOND)
    for shipped, other in ((course, second), (second, course)):
        answers = [each for each in audit.find_secrets(other, 0) if each.is_answer]
        assert audit.find_leaks(student_kit(shipped, stub_files(shipped)), answers) == []
        assert audit.find_leaks(gradescope_archive(shipped, 0, ""), answers) == []
