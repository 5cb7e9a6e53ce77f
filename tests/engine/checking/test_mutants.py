"""A seeded sample of the mutants. `make mutants` grades them all."""

import random

import pytest

from equivalent_mutants import EQUIVALENT
from mutation import all_mutants, is_equivalent, survives
from vqalab.visual_qa.exercises import EXERCISES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mutants(course):
    return all_mutants(course)


@pytest.mark.parametrize("name", EXERCISES)
def test_the_hidden_suite_kills_a_sample(mutants, hidden_judge, name):
    wrong = [each for each in mutants if each.exercise == name and not is_equivalent(each)]
    sample = random.Random(name).sample(wrong, 3)
    assert [each.change for each in sample if survives(hidden_judge, each)] == []


def test_each_equivalent_mutant_exists_and_passes(mutants, hidden_judge):
    passing = [each for each in mutants if is_equivalent(each) and survives(hidden_judge, each)]
    listed = {(name, line) for name, reasons in EQUIVALENT.items() for line in reasons}
    assert {(each.exercise, each.change) for each in passing} == listed
