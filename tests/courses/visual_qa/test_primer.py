"""The primer's practice checks, with right and wrong answers."""

import runpy

import pytest
import torch

from support import SOLUTIONS, solution_text
from vqalab.lesson import practice
from vqalab_staff.lessons.stubs import make_stub

WRONG = [
    ("city_distances", lambda homes, shops: (homes - shops).abs().sum(dim=1), "RuntimeError"),
    ("city_distances", lambda homes, shops: torch.cdist(homes, shops), "It gives"),
    ("city_distances", lambda homes, shops: torch.cdist(homes, shops, p=1).squeeze(), "shape"),
    ("basket_prices", lambda prices, basket: prices[0][basket], "It gives"),
    ("basket_prices", lambda prices, basket: None, "not a tensor"),
    ("round_trips", lambda out, back: (out @ back).sum(dim=(1, 2)), "It gives"),
    ("valid_mean", lambda x, valid: (x * valid).sum(1) / valid.sum(1).clamp_min(1), "nan"),
    ("valid_mean", lambda x, valid: x.nansum(1) / valid.sum(1), "nan"),
]


def test_the_primer_earns_no_points(course):
    assert not set(practice.DRILLS) & set(course.points)


def test_the_solved_primer_passes_every_drill(capsys):
    runpy.run_path(str(SOLUTIONS / "a0_primer.py"), run_name="__main__")
    assert capsys.readouterr().out.count(": right on all") == len(practice.DRILLS)


def test_the_unsolved_primer_runs_to_its_end(tmp_path, capsys):
    file = tmp_path / "a0_primer.py"
    file.write_text(make_stub(solution_text("a0_primer"), file.name), encoding="utf-8")
    runpy.run_path(str(file), run_name="__main__")
    assert capsys.readouterr().out.count(": not started") == len(practice.DRILLS)


@pytest.mark.parametrize(("name", "answer", "told"), WRONG)
def test_a_wrong_answer_is_shown_an_input_on_which_it_fails(name, answer, told, capsys):
    answer.__name__ = name
    practice.check(answer)
    said = capsys.readouterr().out
    assert said.startswith(f"{name}: not yet. With")
    assert told in said
