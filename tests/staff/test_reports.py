"""Both reports in a real browser, with a name and an error message full of markup."""

import ast
import json
import shlex
import shutil
import subprocess
from dataclasses import replace

import nbformat
import pytest
from playwright.sync_api import sync_playwright

from staff_support import (
    RIGHT,
    WRONG_RANK,
    a4,
    causes,
    essay,
    finals,
    mark_essays,
    result,
    rows,
    small_a4,
    staff,
    unzipped,
    write,
    write_csv,
    zipped,
)
from vqalab.engine.facade import Verdict
from vqalab_staff.grades.book import Book
from vqalab_staff.grades.store import Store
from vqalab_staff.grades.waits import Cause, Command, Wait
from vqalab_staff.reports.overview import Overview
from vqalab_staff.reports.pages import class_page, student_page

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_judge")]

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
PAPER = {"width": 680, "height": 1000}  # A4, within the margins
CLIPBOARD = ["clipboard-read", "clipboard-write"]
MARKUP = "<img src=x onerror=document.title=666><script>document.title=666</script>[bold]{{7*7}}"
FOLDER = '=cmd "><img src=x onerror=document.title=666> #?\x1b[2J'
RAISES = RIGHT.replace(
    "    truth =", f"    raise ValueError({MARKUP + chr(27) + '[2J'!r})\n    truth ="
)


@pytest.fixture(scope="module")
def graded(tmp_path_factory, quick_judge):
    root = tmp_path_factory.mktemp("reports")
    files = {"s1/<b>a4.py": RAISES, "s2/a4.py": WRONG_RANK, "s3/a4.py": WRONG_RANK}
    write(root / "class", files | {"s4/a4.py": RIGHT, f"{FOLDER}/<i>essay.txt": ""})
    write(root, {"roster.csv": f"ID,Name\ns1,{MARKUP}\ns2,\ns3,\ns4,\ns5,\n"})
    printed = staff(*a4(root / "class", root / "out", "--roster", root / "roster.csv"))
    printed += staff("adjust", root / "out", "s1", "--points", 1, "--reason", MARKUP)
    return root / "out", printed + staff("show", root / "out", "s1")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=LAPTOP, permissions=CLIPBOARD) as context:
        page = context.new_page()
        page.fetched = []
        page.on("request", lambda request: page.fetched.append(request.resource_type))
        yield page


def assert_inert(page, own_scripts=0):
    assert page.locator("img, script, link, iframe").count() == own_scripts
    assert page.title() != "666" and set(page.fetched) == {"document"}
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_terminal_and_the_table_keep_text_as_text(graded):
    out, printed = graded
    assert "\x1b" not in printed and f"{MARKUP}\\x1b[2J" in printed
    assert "'" + FOLDER.replace("\x1b", "\\x1b") in rows(out)


def test_a_students_page(graded, page):
    page.goto((graded[0] / "s1" / "report.html").as_uri())
    assert page.inner_text("h1") == f"{MARKUP} (s1)"
    assert page.inner_text("#total") == "4 / 7"
    assert MARKUP in result(graded[0], "s1")["exercises"][0]["message"]
    assert MARKUP in page.inner_text("#gt_rank") and "<b>a4.py" in page.inner_text("#gt_rank")
    assert MARKUP in page.inner_text("table")
    assert_inert(page)


def test_the_class_page(graded, page):
    page.goto((graded[0] / "class.html").as_uri())
    assert page.locator(".histogram b").all_inner_texts() == [*[""] * 4, "2", "1", *[""] * 3, "1"]
    assert page.inner_text("#gt_rank .number") == "25%"
    assert page.locator("#mistakes tr").first.locator("a").all_inner_texts() == ["s2", "s3"]
    assert MARKUP in page.inner_text("#mistakes")
    assert "s5\tNothing was handed in." in page.inner_text("[data-cause=missing]")
    assert f"adjust 1. {MARKUP}" in page.inner_text("#everyone")
    assert_inert(page, own_scripts=1)
    page.click("[data-cause=unreadable] a")
    assert page.inner_text("h1").startswith('=cmd "><img')
    assert "<i>essay.txt" in page.inner_text("body")
    assert_inert(page)


def test_a_link_leads_to_the_line_in_question(graded, page):
    page.goto((graded[0] / "class.html").as_uri())
    page.locator("#everyone tbody", has_text="s1").locator(".part a").first.click()
    assert page.get_attribute(":target", "id") == "gt_rank"
    assert page.inner_text(":target mark").strip() == RAISES.splitlines()[6].strip()
    assert page.get_attribute(":target mark", "data-line") == "7"
    assert "def ranking_metrics" not in page.inner_text(":target .listing")
    assert_inert(page)


@pytest.fixture(scope="module")
def thousand(graded):
    """The stored verdicts of four students, dealt out among a thousand."""
    book = Book.open(Store(graded[0]))
    models = [book.record(student) for student in ("s4", "s2", "s1", "s5")]
    names = {417: "Cøsta, Émile-Synthétique", 666: MARKUP}
    overview = Overview(book.run.course)
    for number in range(1, 1001):
        name = names.get(number, f"Synthetic {number:04}")
        record = replace(models[number % 4], student=str(number), name=name)
        if number == 8:
            book.decide("adjust", "8", "", 3.5, "Found a slip", by="ta1")
        overview.add(book.marks_from(record), record.student)
    file = write(graded[0].parent, {"thousand.html": class_page(overview, book.run, graded[0])})
    return (file / "thousand.html").as_uri()


def listed(page, column=1):
    """What this column holds in the rows that can be seen."""
    return page.evaluate(
        "column => [...document.querySelectorAll('#everyone tbody')]"
        ".filter(body => body.offsetHeight).map(body => body.rows[0].cells[column].textContent)",
        column,
    )


def click(page, selector):
    """With the mouse, and without Playwright's checks, which are slow on so long a page."""
    page.evaluate("s => document.querySelector(s).scrollIntoView({block: 'center'})", selector)
    box = page.evaluate("s => document.querySelector(s).getBoundingClientRect().toJSON()", selector)
    page.mouse.click(box["x"] + 5, box["y"] + 5)


def test_a_class_of_a_thousand_is_searched_sorted_and_filtered(thousand, page):
    page.goto(thousand)
    click(page, "#everyone th:nth-child(5)")
    assert listed(page, 4) == ["3"] * 500 + ["7"] * 249 + ["10.5"] + [""] * 250
    click(page, "#gt_rank button")
    assert listed(page) == [str(n) for n in range(1, 1001) if n % 4 in (1, 2)]
    page.select_option("#mistake", index=1)
    click(page, "#everyone th:nth-child(2)")
    assert listed(page) == [str(number) for number in range(1, 1001, 4)]

    page.fill("#search", "emile COSTA")
    assert listed(page) == ["417"]
    page.fill("#search", "synthetic 21")
    assert listed(page) == ["21"]
    page.select_option("#mistake", index=0)
    page.fill("#search", MARKUP)
    assert listed(page, 0) == [MARKUP] and MARKUP in page.inner_text("#count")
    assert_inert(page, own_scripts=1)


def test_a_view_is_kept_during_a_visit_to_a_report(graded, page):
    page.goto((graded[0] / "class.html").as_uri())
    for _ in range(2):
        page.click("#everyone th:nth-child(5)")
    assert listed(page, 4) == ["7", "4", "3", "3", "", ""]
    page.select_option("#exercise", "gt_rank:not_passed")
    page.click("#everyone tbody:visible .name a")
    assert page.url.endswith("/s1/report.html#gt_rank")
    page.go_back()
    assert listed(page) == ["s1", "s2", "s3"]
    page.click("#clear")
    page.select_option("#status", "has a decision")
    assert listed(page) == ["s1"]


@pytest.fixture(scope="module")
def decided(tmp_path_factory, quick_judge):
    root = tmp_path_factory.mktemp("decided")
    files = {
        "torn/a4.py": WRONG_RANK + essay("Ask people."),
        "torn/new/a4 (1).py": RIGHT,
        "typo/a4.py": RIGHT.replace("gt[:, None])", "gt[:, None]"),
    }
    write(root, {"roster.csv": "ID,Submitted\ntorn,2027-02-04 12:00\ntypo,\n"})
    options = "--roster", root / "roster.csv", "--course", small_a4(root)
    staff(*a4(write(root / "class", files), root / "out", *options))
    staff("mark", root / "out", "torn", "gt_rank", 4, "--reason", "The second was meant")
    staff("extend", root / "out", "torn", "--days", 2, "--reason", "A private matter")
    return root / "out"


def test_a_students_page_follows_the_decisions(decided, page):
    page.goto((decided / "torn/report.html").as_uri())
    assert page.inner_text("#gt_rank header") == "gt_rank\nmarked by hand\n4 / 4"
    assert page.locator(".failed").count() == 0 and rows(decided)["torn"]["gt_rank"] == "4"
    text = page.inner_text("body")
    assert "The second was meant" in text and "lowest counts" not in text
    assert "was extended to 2027-02-03 23:59+01:00" in text and "private" not in page.content()
    assert page.inner_text("#waiting") == "4" and page.locator("#open-total").count() == 0


def test_the_class_page_follows_the_decisions(decided, page):
    page.goto((decided / "class.html").as_uri())
    text = page.inner_text("#everyone")
    assert "extend 2 days. A private matter" in text and "1 day late" in text
    assert page.inner_text("#mistakes td").split() == ["gt_rank", "syntax", "error"]
    assert "`" not in page.inner_text("body")
    page.select_option("#status", "late")
    assert listed(page) == ["torn"]


def test_bars_and_curves_survive_printing(decided, page):
    def style(selector, name):
        return page.eval_on_selector(selector, f"e => getComputedStyle(e).{name}")

    page.emulate_media(media="print")
    page.goto((decided / "class.html").as_uri())
    assert style(".histogram i", "printColorAdjust") == "exact"
    assert len({style(f".key span:nth-child({n}) i", "backgroundColor") for n in (1, 2, 3, 4)}) == 4
    assert page.is_hidden("#search")

    book = Book.open(Store(decided))
    marks, gate = book.marks("torn"), Verdict("san", "passed", 4, 4, curve=[2, 1])
    marks.result, marks.scores["san"] = replace(marks.result, gates=[gate]), 4
    assignment = replace(book.run.course.assignments[0], gates={"san": 4})
    page.set_content(student_page(marks, replace(book.run.course, assignments=(assignment,))))
    assert style("#san:has(svg)", "breakInside") == "avoid"


ODD_IDS = ["two words", 'o\'neil "$x"', "-dash", "a  b"]


@pytest.fixture(scope="module")
def messy(tmp_path_factory, quick_judge):
    root = tmp_path_factory.mktemp("messy")
    work = {f"{student}/a4.py": RIGHT + essay("Ask people.") for student in ("done", "unmarked")}
    work |= {"late/a4.py": WRONG_RANK + essay("Ask twice."), "untimed/a4.py": RIGHT + essay()}
    for student in ODD_IDS:
        work |= {
            f"{student}/old.py": WRONG_RANK + essay(),
            f"{student}/-it's new.py": RIGHT + essay(),
        }
    times = dict.fromkeys(["done", "unmarked", *ODD_IDS], "2027-02-01 12:00")
    times |= {"late": "2027-02-02 12:00", "untimed": "", "absent": ""}
    roster = write_csv(root / "roster.csv", [{"ID": s, "Submitted": t} for s, t in times.items()])
    options = "--roster", roster, "--course", small_a4(root)
    staff(*a4(write(root / "class", work), root / "out", *options))
    mark_essays(root / "out", {"done": 3, "late": 2})
    staff("comment", root / "out", "done", "better_evaluation", "Say <b>who</b> is asked.")
    staff("extend", root / "out", "done", "--days", 1)
    return root / "out"


def by_student(page, selector):
    ids = page.locator("#everyone tr:first-child td:nth-child(2)").all_text_contents()
    return dict(zip(ids, page.locator(f"#everyone {selector}").all_inner_texts(), strict=True))


def test_the_class_page_has_each_final_total_with_the_open_problems(messy, page):
    page.goto((messy / "class.html").as_uri())
    waiting = dict.fromkeys([*ODD_IDS, "unmarked", "untimed", "absent"], "waiting")
    assert by_student(page, ".final") == waiting | {"done": "10", "late": "4.5"}
    assert by_student(page, ".open")["late"] == "1.8" and page.inner_text("#final") == "2"
    page.select_option("#status", "final")
    assert listed(page) == ["done", "late"]


def test_the_class_page_says_who_is_waiting_and_why(messy, page):
    page.goto((messy / "class.html").as_uri())
    who = {
        section.get_attribute("data-cause"): set(section.locator("td a").all_text_contents())
        for section in page.locator("[data-cause]").all()
    }
    assert who == {
        "versions": set(ODD_IDS),
        "missing": {"absent"},
        "untimed": {"untimed"},
        "unmarked": {"unmarked"},
    }
    assert "no time of hand-in" in page.inner_text("[data-cause=untimed]")
    page.click("[data-cause=unmarked] h3 button")
    assert listed(page) == ["unmarked"]
    assert "Not marked yet: better_evaluation." in page.inner_text("#everyone")


def test_a_common_mistake_is_not_explained_by_one_students_versions(messy, page):
    page.goto((messy / "class.html").as_uri())
    headline = result(messy, "late")["exercises"][0]["message"].splitlines()[0]
    assert headline in page.inner_text("#mistakes")


def test_the_class_page_has_the_comments_and_counts_one_day(messy, page):
    page.goto((messy / "class.html").as_uri())
    text = page.inner_text("#everyone")
    assert "On better_evaluation: Say <b>who</b> is asked." in text
    assert "extend 1 day." in text and "1 day late" in text and "1 days" not in page.content()


def copied(page, command):
    """What the Copy button of this command puts on the clipboard."""
    command.locator("button").click()
    command.get_by_text("Copied", exact=True).wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def run_in_a_shell(line):
    """A real shell splits the line into words, and `staff` runs those."""
    split = subprocess.run(["sh", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True)
    program, *arguments = split.stdout.decode().split("\0")[:-1]
    assert program == "vqalab-staff"
    staff(*arguments)


@pytest.fixture
def moved(messy, tmp_path):
    return shutil.copytree(messy, tmp_path / "TA's drive #2" / "é 100%")


@pytest.mark.parametrize("student", ODD_IDS)
@pytest.mark.parametrize(("words", "final"), [("new.py", 7), ("accept", 3)])
def test_a_copied_command_settles_its_cause_in_a_moved_folder(moved, page, student, words, final):
    page.goto((moved / "class.html").as_uri())
    before = by_student(page, ".final")
    own = page.locator("#everyone tbody").nth(list(before).index(student))
    run_in_a_shell(copied(page, own.locator(".command", has_text=words)))
    page.reload()
    assert by_student(page, ".final") == before | {student: str(final)}


def test_the_pages_commands_leave_nobody_waiting(moved, page):
    page.goto((moved / "class.html").as_uri())
    blanks = {"POINTS": "4", "WHY": "Good", "YYYY-MM-DD HH:MM": "2027-02-02 12:00"}
    remedies = {"versions": "accept", "missing": "accept", "untimed": "handed-in"}
    for cause, name in (remedies | {"unmarked": "mark"}).items():
        commands = page.locator(f"[data-cause={cause}] .command", has_text=f"staff {name} ")
        line = copied(page, commands.first)
        for blank, value in blanks.items():
            line = line.replace(blank, value)
        run_in_a_shell(line)
    assert page.get_by_text("Copied", exact=True).count() == 1
    assert not causes(moved) and finals(moved)["untimed"] == 6.3
    page.reload()
    assert "Every mark is final" in page.inner_text("#waiting")


def test_only_the_folder_changes_in_a_moved_pages_commands(messy, page, tmp_path):
    book, source = Book.open(Store(messy)), f"{messy}-by-mail"
    marks, overview = book.marks("done"), Overview(book.run.course)
    commands = Command("grade", (source,)), Command("term")
    overview.add(replace(marks, waits=[Wait(Cause.VERSIONS, "Why", commands)]), "done")
    write(tmp_path, {"a4/class.html": class_page(overview, book.run, messy)})
    page.goto((tmp_path / "a4/class.html").as_uri())
    assert list(map(shlex.split, page.locator("#waiting .command code").all_inner_texts())) == [
        ["vqalab-staff", "grade", source, "--out", str(tmp_path / "a4")],
        ["vqalab-staff", "term", str(tmp_path)],
    ]


@pytest.fixture(scope="module")
def wide(graded):
    """Sixty students of a course with twenty exercises."""
    book, names = Book.open(Store(graded[0])), [f"exercise_{number}" for number in range(20)]
    (assignment,), record = book.run.course.assignments, book.record("s4")
    assignment = replace(assignment, exercises=dict.fromkeys(names, 4), open_problems={})
    book.run = replace(book.run, course=replace(book.run.course, assignments=(assignment,)))
    passed = record.kept["gt_rank"]
    kept = {n: replace(passed, verdict=replace(passed.verdict, name=n)) for n in names}
    overview = Overview(book.run.course)
    for number in range(60):
        own = replace(record, student=str(number), name=f"Synthetic {number}", kept=kept)
        overview.add(replace(book.marks_from(own), waits=[]), own.student)
    write(graded[0].parent, {"wide.html": class_page(overview, book.run, graded[0])})
    return (graded[0].parent / "wide.html").as_uri()


def is_in_view(locator):
    """Whether its middle is on the screen, and under nothing else."""
    return locator.evaluate("""cell => {
        const box = cell.getBoundingClientRect();
        const found = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        return cell.contains(found);
    }""")


@pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_names_and_headings_stay_in_view(wide, page, screen):
    page.set_viewport_size(screen)
    page.goto(wide)
    page.evaluate("scrollTo(0, 1e6); document.querySelector('.wide').scrollTo(1e6, 1e6)")
    headings, students = page.locator("#everyone th"), page.locator("#everyone tbody")
    assert not is_in_view(students.first.locator(".name")) and not is_in_view(headings.nth(1))
    assert is_in_view(headings.first) and is_in_view(headings.last)
    assert is_in_view(students.last.locator(".name"))
    assert is_in_view(students.last.locator(".part").last)


def test_print_has_every_mark_of_many_exercises(wide, page):
    page.set_viewport_size(PAPER)
    page.emulate_media(media="print")
    page.goto(wide)
    every_mark = ", ".join(f"exercise_{number} 4" for number in range(20))
    assert page.inner_text("#everyone").count(every_mark) == 60
    assert page.evaluate("document.documentElement.scrollWidth") <= PAPER["width"]


def test_print_has_what_a_students_page_folds(graded, page):
    page.goto((graded[0] / "s2/report.html").as_uri())
    snippet = result(graded[0], "s2")["exercises"][0]["snippet"].strip()
    folded = "def ranking_metrics", snippet
    assert [page.inner_text("body").count(text) for text in folded] == [0, 0]
    page.emulate_media(media="print")
    assert [page.inner_text("body").count(text) for text in folded] == [1, 1]


def test_canvas_gets_reports_that_open_under_the_uploads_names(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(WRONG_RANK)])
    download = {
        "onesynthetic_101_9001_a4.py": WRONG_RANK,
        "onesynthetic_101_9002_essay.pdf": "%PDF",
        "twosynthetic_LATE_102_9003_work.zip": zipped({"a4.py": RIGHT}),
        "threesynthetic_103_9004_a4.ipynb": json.dumps(notebook),
        "foursynthetic_104_link.html": "<a>",
    }
    write(tmp_path, {"submissions.zip": zipped(download)})
    staff(*a4(tmp_path / "submissions.zip", tmp_path / "out", "--course", small_a4(tmp_path)))
    mark_essays(tmp_path / "out", dict.fromkeys(["101", "102", "103"], 2))
    staff("accept", tmp_path / "out", "102", "--cause", "late")
    assert "foursynthetic (104)" in staff("feedback", tmp_path / "out", tmp_path / "back.zip")
    files = unzipped(tmp_path / "back.zip")
    # Canvas takes the first two numbers between underscores for the user and the upload.
    numbers = [[part for part in name.split("_") if part.isdigit()] for name in files]
    assert numbers == [["101", "9001"], ["102", "9003"], ["103", "9004"]]
    script, archive, notebook = files.values()
    assert b"# gt_rank: failed, 0 / 4" in script and not ast.parse(script).body
    inside = unzipped(write(tmp_path, {"inner.zip": archive}) / "inner.zip")
    assert inside == {"report.html": (tmp_path / "out/102/report.html").read_bytes()}
    assert "a4.ipynb, cell 1, line 6" in nbformat.reads(notebook.decode(), 4).cells[0].source
    page = (tmp_path / "out/103/report.html").read_text()
    assert '<mark data-line="6">def gt_rank' in page
