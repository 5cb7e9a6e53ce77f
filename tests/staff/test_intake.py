"""Whose files are whose, and the limits on what is read."""

import os
import stat
import tracemalloc
import zipfile
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from staff_support import RIGHT, write, zipped
from vqalab.errors import UsageError
from vqalab_staff.grades.store import Store
from vqalab_staff.intake import tree, unpack
from vqalab_staff.intake.hand_ins import HandIn, find_hand_ins
from vqalab_staff.intake.tree import Refused
from vqalab_staff.intake.unpack import read_hand_in
from vqalab_staff.intake.versions import read_work


def contents_of(hand_in):
    return unpack.unpack(hand_in.contents())


@pytest.fixture
def find(course, tmp_path):
    """student -> (name, late, files), for a class given as a zip's members."""

    def found(files, name="download.zip"):
        write(tmp_path, {name: files if isinstance(files, bytes) else zipped(files)})
        with ExitStack() as stack:
            hand_ins, _ = find_hand_ins([tmp_path / name.split("/")[0]], course, tmp_path, stack)
            return {s: (h.name, h.late, [*contents_of(h).files]) for s, h in hand_ins.items()}

    return found


@pytest.mark.parametrize(
    ("member", "student", "name", "late", "file"),
    [
        ("doejane_1042_77_a4.py", "1042", "doejane", False, "a4.py"),
        ("doejane_LATE_1042_77_a4-1.py", "1042", "doejane", True, "a4-1.py"),
        ("doejane_1042_77_2027_01_LATE_a4.py", "1042", "doejane", False, "2027_01_LATE_a4.py"),
        ("de_la_late_1042_77_a 4.py", "1042", "de_la_late", False, "a 4.py"),
        ("शर्माप्रिया_7_8_हल.py", "7", "शर्माप्रिया", False, "हल.py"),
        ("LATE_anon_x9Qz1_77_a4.py", "x9Qz1", "", True, "a4.py"),
        ("Zoë O'Neil_31_assignsubmission_file_/a4.py", "31", "Zoë O'Neil", False, "a4.py"),
        ("王 小明_31_assignsubmission_file/sub/a4.py", "31", "王 小明", False, "sub/a4.py"),
        ("Ann_31_assignsubmission_file_1_2_a4.py", "31", "Ann", False, "1_2_a4.py"),
        ("submissions/doejane_1042_77_a4.py", "1042", "doejane", False, "a4.py"),
        ("download/s01/a4.py", "s01", "", False, "a4.py"),
        ("s01/code/a4.py", "s01", "", False, "code/a4.py"),
        ("s01/../s02/a4.py", "s01", "", False, "s02/a4.py"),
    ],
)
def test_whose_file_it_is(find, member, student, name, late, file):
    assert find({member: RIGHT}) == {student: (name, late, [file])}


def test_names_in_utf8_without_the_flag_that_says_so(find):
    raw = zipped({"XXXXXX_7_8_a4.py": RIGHT}).replace(b"XXXXXX", "王明".encode())
    assert find(raw) == {"7": ("王明", False, ["a4.py"])}


def test_a_folder_that_holds_only_the_download(find):
    assert [*find({"a_1_5_x.py": "", "b_2_6_x.py": ""}, "inbox/submissions.zip")] == ["1", "2"]


def test_namesakes_stay_apart_and_two_files_of_one_name_are_both_kept(find):
    found = find({"lee_1_5_x.py": "", "lee_1_6_x.py": "", "lee_2_7_x.py": ""})
    assert found == {"1": ("lee", False, ["6/x.py", "x.py"]), "2": ("lee", False, ["x.py"])}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (b"<html>Please log in</html>", "Download it again"),
        ({"readme.txt": ""}, "holds no hand-in"),
        ({"a4_ranking.py": RIGHT}, "looks like one student's work"),
    ],
)
def test_what_is_not_a_class(find, files, message):
    with pytest.raises(UsageError, match=message):
        find(files)


RANK_ONLY = RIGHT.partition("\ndef ranking_metrics")[0]
KIT = dict.fromkeys(["README.md", "Makefile", "pyproject.toml", "a4_plot.png", "a4.pt"], "x")


@pytest.mark.parametrize(
    ("code", "other", "content", "is_noted"),
    [
        (RANK_ONLY, "work.docx", "PK", True),
        (RANK_ONLY, "z/export.html", "<html>", True),
        (RANK_ONLY, "A4_Ranking.pyw", "", True),
        (RANK_ONLY, "metrics", "def ranking_metrics(ranks): ...", True),
        (RANK_ONLY, "scratch", "def gt_rank(scores): ...", False),
        (RANK_ONLY, "timestamp.txt", "2027-02-01", False),
        (RIGHT, "a4_report.pdf", "%PDF", False),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_an_unread_file_that_may_hold_the_work_is_named(
    course, tmp_path, code, other, content, is_noted
):
    folder = write(tmp_path, KIT | {"a4.py": code, other: content})
    contents = contents_of(HandIn("s", items=[tree.on_disk(folder)]))
    notes = read_work(contents, course.select("a4")).notes
    assert [f"may be in {other}:" in note for note in notes] == [True] * is_noted


def test_links_and_special_files_lead_nowhere(tmp_path):
    write(tmp_path, {"secret/answers.py": RIGHT, "student/own.py": "1"})
    link = zipfile.ZipInfo("in_zip.py")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    members = {link: "../secret/answers.py", "../../up.py": "2", "/root.py": "3"}
    student = write(tmp_path / "student", {"work.zip": zipped(members)})
    (student / "file.py").symlink_to(tmp_path / "secret/answers.py")
    (student / "folder").symlink_to(tmp_path / "secret")
    os.mkfifo(student / "pipe.py")
    assert read_hand_in(student) == {
        "own.py": b"1",
        "work.zip/root.py": b"3",
        "work.zip/up.py": b"2",
    }


def test_a_zip_bomb_is_refused_without_unpacking_it(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb,
        bomb.open("a.py", "w") as member,
    ):
        for _ in range(unpack.MAX_FILE_BYTES // 2**20 + 1):
            member.write(bytes(2**20))
    tracemalloc.start()
    try:
        with pytest.raises(Refused, match=r"a\.py is larger than"):
            read_hand_in(tmp_path / "bomb.zip")
        assert tracemalloc.get_traced_memory()[1] < 5 * 2**20
    finally:
        tracemalloc.stop()


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)} if depth > 1 else {"a.py": "1"})


@pytest.mark.parametrize(
    ("limit", "value", "within", "past", "message"),
    [
        ("MAX_ZIP_DEPTH", 4, nested(4), nested(5), "zips within zips"),
        ("MAX_ZIPS", 2, nested(2), nested(3), "more than 2 zips"),
        ("MAX_ZIP_BYTES", len(nested(1)), nested(1), nested(2), "MB of zips"),
        ("MAX_FILES", 1, nested(1), zipped({"a.py": "", "b.py": ""}), "1 scripts"),
        ("MAX_CODE_BYTES", 1, nested(1), zipped({"a.py": "1", "b.py": "2"}), "MB of scripts"),
        ("MAX_ITEMS", 3, nested(1), zipped({"a.py": "", "b.png": ""}), "files and folders"),
        ("MAX_INDEX_BYTES", 99, nested(1), zipped({"a" * 99: ""}), "list of files"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_limits(tmp_path, monkeypatch, limit, value, within, past, message):
    monkeypatch.setattr(unpack if hasattr(unpack, limit) else tree, limit, value)
    write(tmp_path, {"within.zip": within, "past.zip": past})
    assert list(read_hand_in(tmp_path / "within.zip").values()) == [b"1"]
    with pytest.raises(Refused, match=message):
        read_hand_in(tmp_path / "past.zip")


def test_compression_without_a_bound_is_not_unpacked(tmp_path):
    write(tmp_path, {"work.zip": zipped({"a.py": RIGHT}, zipfile.ZIP_BZIP2)})
    with pytest.raises(Refused, match="deflate"):
        read_hand_in(tmp_path / "work.zip")


def test_any_one_damaged_byte_gives_the_right_code_or_a_refusal(tmp_path):
    whole = zipped({"a.py": "answer = 42\n"})
    for index in range(len(whole)):
        for flip in (0x01, 0xFF):
            damaged = whole[:index] + bytes([whole[index] ^ flip]) + whole[index + 1 :]
            try:
                files = read_hand_in(write(tmp_path, {"work.zip": damaged}) / "work.zip")
            except Refused:
                continue
            assert set(files.values()) <= {b"answer = 42\n"}


@given(st.text(min_size=1) | st.sampled_from(["..", "../x", "grades.csv", ".records", "a/b"]))
def test_a_students_folder_lies_within_the_grades(tmp_path_factory, student):
    out = tmp_path_factory.getbasetemp()
    folder = Store(out).student_folder(student)
    assert folder.resolve().parent == out.resolve()
    assert folder.name not in ("grades.csv", ".records")
