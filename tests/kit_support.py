"""Kits of a course that is released week by week, and a student's work in them."""

import json
import os
import shutil
import subprocess
import sys

from support import SOLUTIONS, solution_text
from vqalab.engine.facade import load_course
from vqalab.kit.stamp import STAMP_FILE
from vqalab_staff.archives import write_folder, zipped
from vqalab_staff.lessons.stubs import stub_files
from vqalab_staff.lessons.weeks import through
from vqalab_staff.release.bundles import student_kit
from vqalab_staff.release.notebooks import generate

A1, A2, A3, A4 = "a1_fusion", "a2_stacked_attention", "a3_coattention", "a4_ranking"
SCRIPT, NOTEBOOK = f"assignments/{A1}.py", f"notebooks/{A2}.ipynb"


class Staff:
    """A copy of the course, to correct and release."""

    def __init__(self, root):
        self.root, self.history = root, []
        shutil.copytree(SOLUTIONS, root / "solutions")

    @property
    def course(self):
        return load_course(self.root)

    def correct(self, file, old, new):
        path = self.root / "solutions" / file
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new, 1), encoding="utf-8")

    def release(self, last):
        course = through(self.course, last)
        kit = student_kit(course, stub_files(course) | generate(course), self.history)
        self.history = json.loads(kit[STAMP_FILE])["history"]
        file = self.root / f"kit {len(self.history)}.zip"
        file.write_bytes(zipped(kit, "vqalab-student/"))
        return file


def unzip(file, folder):
    shutil.unpack_archive(file, folder)
    return folder / "vqalab-student" if (folder / "vqalab-student").is_dir() else folder


def answers_of(assignment):
    regions = solution_text(assignment).split("### BEGIN SOLUTION\n")[1:]
    found = [region.partition("### END SOLUTION")[0] for region in regions]
    return [answer.strip() for answer in found if answer.startswith(" ")]


def filled(text, answers):
    """Each stub in turn gets the next of `answers`."""
    while "# YOUR CODE HERE" in text:
        before, _, after = text.partition("# YOUR CODE HERE")
        text = before + answers.pop(0) + after.partition("raise NotImplementedError()")[2]
    return text


def solve_script(kit, assignment):
    file = kit / f"assignments/{assignment}.py"
    text = filled(file.read_text(encoding="utf-8"), answers_of(assignment))
    text = text.replace("YOUR ANSWER HERE", "My own words.") + "\n# %%\nmy_scratch = 1\n"
    write_folder(kit, {f"assignments/{assignment}.py": text.encode()})


def solve_notebook(kit, assignment):
    file, answers = kit / f"notebooks/{assignment}.ipynb", answers_of(assignment)
    notebook = json.loads(file.read_bytes())
    for cell in notebook["cells"]:
        text = filled("".join(cell["source"]), answers)
        cell["source"] = text.replace("YOUR ANSWER HERE", "My own words.")
    output = {"output_type": "stream", "name": "stdout", "text": "my output"}
    own = {"cell_type": "code", "id": "mine", "metadata": {}, "source": "my_scratch = 1"}
    notebook["cells"].insert(4, own | {"outputs": [output], "execution_count": 1})
    file.write_text(json.dumps(notebook), encoding="utf-8")


def text_of(kit, name):
    text = (kit / name).read_text(encoding="utf-8")
    if name.endswith(".ipynb"):
        return "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"])
    return text


def holds_the_work(kit, name, assignment):
    text = text_of(kit, name)
    pieces = [*answers_of(assignment), "My own words.", "my_scratch = 1"]
    return all(piece in text for piece in pieces) and "YOUR " not in text


def run_in(kit, *arguments, **environment):
    """Python with these arguments. `-m` and `-c` put the kit's own vqalab first."""
    environment = os.environ | {"COLUMNS": "200"} | environment
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=kit, env=environment, capture_output=True, text=True)
