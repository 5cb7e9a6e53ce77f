"""What every machine is given: two kits, the solutions, five wrong answers, and the notebooks."""

import re
import shutil
from pathlib import Path

from environments import REPO

from vqalab.engine.facade import load_course
from vqalab.kit.stamp import STAMP_FILE, Stamp
from vqalab_staff.archives import write_folder, zipped
from vqalab_staff.lessons.stubs import read_lesson, stub_files
from vqalab_staff.lessons.weeks import through
from vqalab_staff.release.bundles import student_kit
from vqalab_staff.release.notebooks import generate

# A known mistake whose hint has the symbol ′, an edge case, a loop, an error, and no end.
WRONG = """
import torch
from torch import nn


class SANLayer(nn.Module):
    def __init__(self, d, k):
        super().__init__()
        self.W_I, self.W_Q, self.W_P = nn.Linear(d, k, False), nn.Linear(d, k), nn.Linear(k, 1)

    def forward(self, v, u):
        p = self.W_P(torch.tanh(self.W_I(v) + self.W_Q(u)[:, None]))[..., 0].softmax(1)
        return (p[..., None] * v).sum(1), p


def attention_entropy(p):
    return -(p * p.log()).sum(1)


def gt_rank(scores, gt, pessimistic=False):
    beats = torch.ge if pessimistic else torch.gt
    return torch.stack([beats(s, s[g]).sum() + (not pessimistic) for s, g in zip(scores, gt)])


def bag_of_words(tokens, embedding):
    return embedding[tokens].sum(dim=5)


def affinity(Q, V, W_b):
    while True:
        pass
"""


def write_material(folder: Path) -> None:
    course = load_course(REPO / "solutions")
    files, history = {"wrong.py": WRONG.encode()}, []
    for name, part in (("first", through(course, "a1")), ("whole", course)):
        generated = stub_files(part) | generate(part)
        kit = student_kit(part, generated, history)
        history = Stamp.from_bytes(kit[STAMP_FILE], name).history
        files[f"{name}.zip"] = zipped(kit, "vqalab-student/")
    for assignment in course.assignments:
        name = assignment.name
        lesson = re.sub(r".*### (BEGIN|END) SOLUTION\n", "", read_lesson(course, name))
        files[f"solved/{name}.py"] = lesson.encode()
        files[f"notebooks/{name} unsolved.ipynb"] = kit[f"notebooks/{name}.ipynb"]
        files[f"notebooks/{name} solved.ipynb"] = generated[f"source/{name}/{name}.ipynb"]
    shutil.rmtree(folder, ignore_errors=True)
    write_folder(folder, files)
