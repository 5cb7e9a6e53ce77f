"""Hand-ins in git: a folder of clones, or addresses in the roster."""

import os
import re
import shutil
import subprocess
from datetime import datetime

import pytest

from staff_support import (
    RIGHT,
    UNTOUCHED,
    WRONG_RANK,
    a4,
    causes,
    result,
    rows,
    small_a4,
    staff,
    totals,
    write,
)
from support import solution_text
from vqalab.engine.facade import load_course
from vqalab_staff.intake.commits import Commit, History
from vqalab_staff.intake.git import borrow
from vqalab_staff.intake.hand_ins import HandIn
from vqalab_staff.intake.repositories import as_checked_out, as_it_stood
from vqalab_staff.intake.tree import on_disk

pytestmark = pytest.mark.usefixtures("quick_judge")

DUE = "2021-02-01T23:59:00+01:00"
EARLY, LATE, LATER, LAST = (f"2021-02-0{day}T12:00:00+01:00" for day in (1, 3, 5, 7))
BEFORE, EVENING = "2021-01-25T12:00:00+01:00", "2021-02-01T20:00:00+01:00"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 4321\n"


def git(folder, *arguments, time=EARLY):
    who = {"NAME": "Synthetic", "EMAIL": "synthetic@example.org", "DATE": time}
    environment = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in who.items()}
    environment |= {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", "-C", folder, *arguments], env=environment, check=True, capture_output=True
    )
    return done.stdout.decode().strip()


def commit(folder, files, time=EARLY):
    if not (write(folder, files) / ".git").exists():
        git(folder, "init", "--initial-branch=main", "--template=")
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "Work", time=time)
    return git(folder, "rev-parse", "HEAD")


def grade(root, *more, status=0, groups=False):
    options = "--course", small_a4(root, due=DUE, groups=groups), *more
    command, _, *arguments = a4(None, root / "out", *options)
    return staff(command, *arguments, status=status)


def with_roster(root, text):
    return "--roster", write(root, {"roster.csv": text}) / "roster.csv"


def test_clones_are_graded_as_they_stood(tmp_path):
    clones, out = tmp_path / "clones", tmp_path / "out"
    first = commit(clones / "fixed", {"a4.py": WRONG_RANK})
    second = commit(clones / "fixed", {"a4.py": RIGHT}, LATE)
    commit(clones / "ahead", {"a4.py": RIGHT})
    commit(clones / "ahead", {"notes.md": "Next week's work"}, LATE)
    write(clones / "ahead", {"a4.py": WRONG_RANK})  # never committed
    commit(clones / "tardy", {"a4.py": RIGHT}, LATER)
    write(clones, {"plain/a4.py": RIGHT})

    said = grade(tmp_path, clones, "--as-of", "2021-02-01 23:59")
    assert "can forge" in said
    assert re.findall(r"(\w+) changed their answers after", said) == ["fixed"]
    assert totals(out) == {"ahead": 7, "fixed": 3, "plain": 7, "tardy": None}
    assert result(out, "fixed")["commit"] == first in (out / "fixed/report.html").read_text()
    assert "no commit by 2021-02-01 23:59 +0100" in rows(out)["tardy"]["notes"]
    assert "no git clone" in rows(out)["plain"]["notes"]

    grade(tmp_path, "--as-of", "2021-02-04")
    assert totals(out) == {"ahead": 7, "fixed": 5.6, "plain": 7, "tardy": None}
    assert result(out, "fixed")["commit"] == second
    assert (clones / "ahead/a4.py").read_text() == WRONG_RANK


def pulled(root, pushed, local, local_time):
    """One clone pushes on time. Another, with a commit of its own, pulls after the due date."""
    first, clone = root / "first", root / "clones/s1"
    commit(first, {"a4.py": UNTOUCHED}, BEFORE)
    git(root, "clone", first, clone)
    commit(first, pushed)
    commit(clone, local, local_time)
    git(clone, "pull", "--no-rebase", "--no-edit", "--strategy-option=theirs", time=LATER)
    git(clone, "gc")
    return clone


@pytest.mark.parametrize("as_of", ["2021-02-01", "2021-02-06"])
@pytest.mark.parametrize("local_time", [BEFORE, EVENING, LATE])
def test_work_that_a_later_pull_merges_is_on_time(tmp_path, local_time, as_of):
    clone = pulled(tmp_path, {"a4.py": RIGHT}, {"scratch.py": "x = 1"}, local_time)
    grade(tmp_path, clone.parent, "--as-of", as_of)
    assert totals(tmp_path / "out") == {"s1": 7}
    assert causes(tmp_path / "out") == {"s1": ["unmarked"]}


def doubts(clone, time=DUE):
    course = load_course(small_a4(clone.parents[1], due=DUE)).select("a4")
    hand_in, scratch = HandIn("s1", items=[on_disk(clone)]), clone.parents[1]
    if not time:
        return " ".join(as_checked_out(hand_in, clone / ".git", course, scratch).doubts)
    hand_in = as_it_stood(hand_in, clone / ".git", course, scratch, datetime.fromisoformat(time))
    return " ".join([*hand_in.doubts, hand_in.problem]).strip()


@pytest.mark.parametrize("time", [DUE, LATER])
def test_two_lines_with_different_work_are_a_doubt(tmp_path, time):
    clone = pulled(tmp_path, {"a4.py": RIGHT}, {"a4.py": WRONG_RANK}, EVENING)
    assert "held different work" in doubts(clone, time)


def test_two_lines_with_the_same_work_are_none(tmp_path):
    assert doubts(pulled(tmp_path, {"a4.py": RIGHT}, {"a4.py": RIGHT}, EVENING)) == ""


def test_each_file_has_the_time_of_its_present_content(tmp_path):
    pushed = {"a4.py": RIGHT, "é/both.py": "1", "back.py": "1"}
    clone = pulled(tmp_path, pushed, {"é/both.py": "1", "late.py": "1"}, LATE)
    commit(clone, {"back.py": "2"}, LATER)
    head = commit(clone, {"back.py": "1"}, LAST)
    history = History(borrow(clone / ".git", tmp_path / "ours"))
    times = {"a4.py": EARLY, "é/both.py": EARLY, "late.py": LATE, "back.py": LAST, "absent": LAST}
    expected = {path: datetime.fromisoformat(time) for path, time in (times | {"": LAST}).items()}
    assert Commit(history, head).last_changes(times) == expected
    assert Commit(history, head).last_changes([]) == {"": expected[""]}
    assert Commit(history, head).superseded(times) == []
    (on_time,) = history.tips(head, datetime.fromisoformat(DUE))
    assert on_time.superseded(times) == ["late.py"]


def branched(clone, work, afterwards=None):
    commit(clone, {"a4.py": UNTOUCHED}, BEFORE)
    git(clone, "switch", "--create", "my/work")
    commit(clone, work)
    git(clone, "switch", "main")
    if afterwards:
        commit(clone, afterwards, EVENING)
    return clone


@pytest.mark.parametrize(
    ("work", "afterwards", "is_doubt"),
    [
        ({"a4.py": RIGHT}, None, True),
        ({"a4.py": RIGHT}, {"a4.py": f"{UNTOUCHED}\n# A newer kit."}, True),
        ({"a4.py": RIGHT}, {"a4.py": RIGHT}, False),  # squashed into the default branch
        ({"a4.py": WRONG_RANK}, {"a4.py": RIGHT}, False),  # a draft
        ({"next_week.py": "x = 1"}, None, False),
    ],
)
def test_work_on_another_branch_is_named(tmp_path, work, afterwards, is_doubt):
    clone = branched(tmp_path / "clones/s1", work, afterwards)
    for time in (DUE, None):
        assert ("another branch, my/work," in doubts(clone, time)) == is_doubt


def test_the_rosters_repositories_name_where_the_work_is(tmp_path):
    branched(tmp_path / "branch", {"a4.py": RIGHT})
    git(branched(tmp_path / "unborn", {"a4.py": RIGHT}), "symbolic-ref", "HEAD", "refs/heads/x")
    commit(tmp_path / "lfs", {"a4.py": POINTER})
    commit(tmp_path / "nested/work", {"a4.py": RIGHT})
    commit(tmp_path / "nested", {"a4.py": UNTOUCHED})
    commit(tmp_path / "staffs", {"solutions/a4_ranking.py": solution_text("a4_ranking")})
    commit(tmp_path / "fork", {"solutions/course.toml": ""})
    shutil.rmtree(tmp_path / "fork/solutions")
    commit(tmp_path / "fork", {"a4.py": RIGHT})
    told = {
        "branch": "another branch, origin/my/work,",
        "unborn": "The default branch has no commit. The work may be on main, my/work.",
        "lfs": "a4.py may hold work, but it is a pointer to Git LFS",
        "nested": "work may hold work, but it is a submodule or a nested repository",
        "staffs": "the course's solutions, in solutions/a4_ranking.py",
        "fork": "held them in an earlier commit",
    }
    roster = "ID,Repository\n" + "".join(f"{name},{name}\n" for name in told)
    grade(tmp_path, *with_roster(tmp_path, roster))
    for name, cause in told.items():
        assert cause in rows(tmp_path / "out")[name]["notes"]


def test_a_checked_out_pointer_is_named(tmp_path):
    commit(tmp_path / "clones/s1", {"a4.py": POINTER, "weights.pt": POINTER})
    assert doubts(tmp_path / "clones/s1", None).count("Git LFS") == 1


def test_a_nested_repository_is_named_where_its_files_are_absent(tmp_path):
    commit(tmp_path / "clones/s1/work", {"a4.py": RIGHT})
    commit(tmp_path / "clones/s1", {"a4.py": UNTOUCHED})
    git(tmp_path, "clone", "clones/s1", "clones/s2")
    assert doubts(tmp_path / "clones/s1", None) == ""
    assert "a nested repository" in doubts(tmp_path / "clones/s2", None)


def test_a_shallow_clone_does_not_make_work_late_unseen(tmp_path):
    commit(tmp_path / "whole", {"a4.py": RIGHT})
    commit(tmp_path / "whole", {"notes.md": "Next week"}, LATE)
    git(tmp_path, "clone", "--depth=1", (tmp_path / "whole").as_uri(), "clones/s1")
    assert "The clone is shallow" in doubts(tmp_path / "clones/s1", LATER)


def test_classroom_50s_clones_meet_its_roster(tmp_path):
    for username, work in (("ada-l", RIGHT), ("l", WRONG_RANK)):
        commit(tmp_path / f"clones/vqa-27-a4-{username}", {"a4.py": work})
    roster = """username,first_name,last_name,email,section,github_id,role
Ada-L,Synthetic,One,one@example.org,,27,student
l,Synthetic,Two,two@example.org,,102,student
prof,Synthetic,Three,three@example.org,,103,teacher
"""
    grade(tmp_path, tmp_path / "clones", *with_roster(tmp_path, roster), "--as-of", "2021-02-01")
    assert totals(tmp_path / "out") == {"Ada-L": 7, "l": 3}
    staff("grade", "--out", tmp_path / "out", "--student", "l", "--as-of", "2021-02-03")
    staff("regrade", tmp_path / "out")
    assert totals(tmp_path / "out") == {"Ada-L": 7, "l": 3}


@pytest.mark.parametrize("route", ["clones", "roster"])
def test_nothing_in_a_students_repository_runs(tmp_path, route):
    clone, trace = tmp_path / "clones/s1", tmp_path / "it-ran"
    commit(clone, {"a4.py": RIGHT, ".gitattributes": "* filter=own diff=own export-ignore"})
    write(clone / ".git", {"own": f"#!/bin/sh\ntouch {trace}\ncat\n"})
    (script := clone / ".git/own").chmod(0o755)
    (clone / ".git/hooks").mkdir()
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        shutil.copy(script, clone / ".git/hooks" / hook)
    for setting in ("core.fsmonitor", "core.pager", "filter.own.smudge", "diff.own.textconv"):
        git(clone, "config", setting, script)
    roster = with_roster(tmp_path, "ID,Repository\ns1,clones/s1\n")
    grade(tmp_path, *(roster if route == "roster" else [clone.parent]), "--as-of", "2021-02-01")
    assert totals(tmp_path / "out") == {"s1": 7} and not trace.exists()
    git(clone, "checkout", "--force")
    assert trace.exists()  # an ordinary checkout does set them off


def test_the_rosters_repositories_are_collected_once(tmp_path):
    out, trace = tmp_path / "out", tmp_path / "it-ran"
    commit(tmp_path / "pair", {"a4.py": WRONG_RANK})
    commit(tmp_path / "solo", {"a4.py": WRONG_RANK})
    roster = f"""ID,Group,Repository
student1,A,{(tmp_path / "pair").as_uri()}
student2,A,
student3,,solo
student4,,gone
student5,,ext::touch {trace}
student6,,
"""
    grade(tmp_path, *with_roster(tmp_path, roster), groups=True)
    collected = dict.fromkeys(rows(out)) | {"student1": 3, "student2": 3, "student3": 3}
    assert totals(out) == collected and len(collected) == 6 and not trace.exists()
    assert [s for s, row in rows(out).items() if "could not be reached" in row["notes"]] == [
        "student4",
        "student5",
    ]

    commit(tmp_path / "pair", {"a4.py": RIGHT})  # pushed later, under a forged date
    commit(tmp_path / "solo", {"a4.py": RIGHT})
    grade(tmp_path, groups=True)
    assert totals(out) == collected
    grade(tmp_path, "--collect", "--student", "student2", groups=True)
    assert totals(out) == collected | {"student1": 7, "student2": 7}

    shutil.rmtree(tmp_path / "solo")
    grade(tmp_path, "--collect", groups=True)
    assert totals(out)["student3"] == 3 and "The copy of" in rows(out)["student3"]["notes"]


def test_an_extension_past_the_time_that_was_read_is_listed(tmp_path):
    out = tmp_path / "out"
    for student in ("ill", "well"):
        commit(tmp_path / "clones" / student, {"a4.py": WRONG_RANK})
        commit(tmp_path / "clones" / student, {"a4.py": RIGHT}, LATE)
    grade(tmp_path, tmp_path / "clones", "--as-of", "2021-02-01")
    assert "read up to 2021-02-01 23:59" in staff("extend", out, "ill", "--days", 2)
    assert "read up to 2021-02-01 23:59" in rows(out)["ill"]["notes"]
    staff("grade", "--out", out, "--student", "ill", "--as-of", "2021-02-03")
    staff("regrade", out)
    assert totals(out) == {"ill": 7, "well": 3} and causes(out)["ill"] == ["unmarked"]


def test_options_that_need_repositories_say_so(tmp_path):
    plain = write(tmp_path / "class", {"s1/a4.py": RIGHT, "s2/a4.py": RIGHT})
    assert "must hold a .git" in grade(tmp_path, plain, "--as-of", "2021-02-01", status=2)
    assert "two dates" in grade(tmp_path, plain, "--as-of", "01/02/2021", status=2)
    assert "the roster names" in grade(tmp_path, plain, "--collect", status=2)
    assert "'Repository'" in grade(tmp_path, *with_roster(tmp_path, "ID\ns1\n"), status=2)
    empty = with_roster(tmp_path, "ID,Repository\ns1,\n")
    assert "names no repository" in grade(tmp_path, *empty, status=2)
