"""How `make claims` holds a lesson's words against measurements. It is too slow to run here."""

import runpy

import numpy as np
import pytest

from support import REPO

passages = runpy.run_path(str(REPO / "benchmarks" / "passages.py"))
says, leads = passages["says"], passages["leads"]

TEXT = "# The model gets 0.80 on colour,\n# and 45% of 1,400 others."
WORDS = "gets {} on colour, and {} of {} others"
SEEDS = np.array([0.79, 0.80, 0.81])


def test_a_true_passage_has_no_fault_even_across_lines():
    assert says(WORDS, SEEDS, 0.452, 1400).faults(TEXT) == []


@pytest.mark.parametrize(
    ("passage", "fault"),
    [
        (says(WORDS, SEEDS + 0.02, 0.45, 1400), "it says 0.80; measured: 0.82"),
        (says(WORDS, SEEDS, 0.46, 1400), "it says 45%; measured: 46%"),
        (says(WORDS, SEEDS, 0.45, 1400, holds=False), "the conclusion does not hold"),
        (says("gets {} on shape", SEEDS), "these words are not in the file"),
    ],
)
def test_a_stale_figure_a_false_conclusion_and_changed_words_are_faults(passage, fault):
    assert passage.faults(TEXT) == [fault]


def test_fresh_figures_keep_their_form_and_mend_no_conclusion():
    passage = says(WORDS, 0.6, 1, 12345, holds=False)
    fresh = passage.with_fresh_figures(TEXT)
    assert fresh == "# The model gets 0.60 on colour,\n# and 100% of 12,345 others."
    assert passage.faults(fresh) == ["the conclusion does not hold"]


def test_a_lead_must_hold_on_every_seed():
    assert leads(SEEDS, 0.78)
    assert not leads(SEEDS, 0.795)
