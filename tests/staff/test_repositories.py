"""Hand-ins in git: a folder of clones, or addresses in the roster."""

import os
import re
import shutil
import subprocess

import pytest

from staff_support import RIGHT, WRONG_RANK, a4, result, rows, small_a4, staff, totals, write

pytestmark = pytest.mark.usefixtures("quick_judge")

DUE = "2021-02-01T23:59:00+01:00"
EARLY, LATE, LATER = (f"2021-02-0{day}T12:00:00+01:00" for day in (1, 3, 5))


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


def grade(root, *more, status=0):
    options = "--course", small_a4(root, due=DUE), *more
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


def test_a_branch_counts_from_when_it_was_merged(tmp_path):
    clone = tmp_path / "clones/s1"
    commit(clone, {"a4.py": WRONG_RANK}, "2021-01-30T12:00:00+01:00")
    git(clone, "switch", "--create", "fix")
    commit(clone, {"a4.py": RIGHT})
    git(clone, "switch", "main")
    git(clone, "merge", "--no-ff", "--message", "Merge", "fix", time=LATE)
    git(clone, "gc")
    grade(tmp_path, clone.parent, "--as-of", "2021-02-01")
    assert totals(tmp_path / "out") == {"s1": 3}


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
    grade(tmp_path, *with_roster(tmp_path, roster))
    collected = dict.fromkeys(rows(out)) | {"student1": 3, "student2": 3, "student3": 3}
    assert totals(out) == collected and len(collected) == 6 and not trace.exists()
    assert [s for s, row in rows(out).items() if "could not be reached" in row["notes"]] == [
        "student4",
        "student5",
    ]

    commit(tmp_path / "pair", {"a4.py": RIGHT})  # pushed later, under a forged date
    commit(tmp_path / "solo", {"a4.py": RIGHT})
    grade(tmp_path)
    assert totals(out) == collected
    grade(tmp_path, "--collect", "--student", "student2")
    assert totals(out) == collected | {"student1": 7, "student2": 7}

    shutil.rmtree(tmp_path / "solo")
    grade(tmp_path, "--collect")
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
    assert totals(out) == {"ill": 7, "well": 3} and not rows(out)["ill"]["notes"]


def test_options_that_need_repositories_say_so(tmp_path):
    plain = write(tmp_path / "class", {"s1/a4.py": RIGHT, "s2/a4.py": RIGHT})
    assert "must hold a .git" in grade(tmp_path, plain, "--as-of", "2021-02-01", status=2)
    assert "two dates" in grade(tmp_path, plain, "--as-of", "01/02/2021", status=2)
    assert "the roster names" in grade(tmp_path, plain, "--collect", status=2)
    assert "'Repository'" in grade(tmp_path, *with_roster(tmp_path, "ID\ns1\n"), status=2)
    empty = with_roster(tmp_path, "ID,Repository\ns1,\n")
    assert "names no repository" in grade(tmp_path, *empty, status=2)
