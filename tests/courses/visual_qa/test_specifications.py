"""The specifications by themselves, with no solution. A new exercise is covered at once."""

import itertools
import json
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from vqalab.engine.facade import Case, properties_of, public_suite, recipes, with_sizes
from vqalab.engine.model.properties import (
    order_is_irrelevant,
    padding_changes_nothing,
    rows_are_independent,
    sums_to_one,
    zero_where_masked,
)
from vqalab.engine.model.recipe import Recipe
from vqalab.engine.sources.loops.scalars import attend
from vqalab.visual_qa.exercises import EXERCISES, REFERENCES
from vqalab_staff.hidden import hidden_suite


def _attention(memory, query, visible):
    both = torch.cat([memory, torch.eye(memory.shape[1]).expand(len(memory), -1, -1)], dim=2)
    found = F.scaled_dot_product_attention(query[:, None], memory, both, visible[:, None], scale=1)
    return found[:, 0].split([memory.shape[2], memory.shape[1]], dim=1)


BUILT_INS = {
    "bag_of_words": lambda tokens, embedding: F.embedding_bag(
        tokens, embedding, mode="sum", padding_idx=0
    ),
    "bilinear_fusion": F.bilinear,
    "attention_entropy": lambda p: torch.special.entr(p).sum(dim=1),
    "phrase_conv": lambda x, w, b: F.conv1d(F.pad(x.mT, (0, w.shape[2] - 1)), w, b).mT,
    "memory_attention": _attention,
    "sequence_logprob": lambda logits, targets: (
        -F.cross_entropy(logits.mT, targets, ignore_index=0, reduction="none").sum(dim=1)
    ),
}


def cases(name, regimes=None):
    exercise = EXERCISES[name]
    listed = ["ordinary", *REFERENCES[name].regimes] if regimes is None else regimes
    drawn = st.one_of([recipes(exercise.axes, smallest=1, largest=4, regime=r) for r in listed])
    return drawn.map(lambda recipe: Case(exercise, recipe))


def test_each_forbidden_built_in_is_an_oracle():
    assert set(BUILT_INS) == {name for name, exercise in EXERCISES.items() if exercise.forbidden}


@pytest.mark.parametrize("name", BUILT_INS)
@given(data=st.data())
def test_the_reference_agrees_with_the_built_in(name, data):
    case = data.draw(cases(name))
    inputs = {
        n: torch.tensor(a, requires_grad=a.dtype.kind == "f") for n, a in case.inputs.arrays.items()
    }
    results = BUILT_INS[name](*inputs.values())
    results = results if isinstance(results, tuple) else [results]
    for result, expected in zip(results, case.expected.results, strict=True):
        np.testing.assert_allclose(result.detach(), expected, rtol=1e-7, atol=1e-7)
    sum(
        (r * torch.tensor(c)).sum() for r, c in zip(results, case.inputs.cotangents, strict=True)
    ).backward()
    for key, expected in case.gradients.items():
        kept = ~np.broadcast_to(case.inputs.unchecked.get(key, False), expected.shape)
        np.testing.assert_allclose(
            inputs[key].grad.numpy()[kept], expected[kept], rtol=1e-6, atol=1e-5
        )


@pytest.mark.parametrize("name", [name for name, e in REFERENCES.items() if e.returns == "floats"])
@given(data=st.data())
def test_the_references_gradients_are_its_slopes(name, data):
    case, step = data.draw(cases(name, ["ordinary"])), 1e-6
    chance = np.random.default_rng(case.recipe.seed)
    towards = {key: chance.normal(size=g.shape) for key, g in case.gradients.items()}

    def loss(distance):
        moved = {key: case.inputs.arrays[key] + distance * way for key, way in towards.items()}
        results = REFERENCES[name].evaluate(case.inputs.arrays | moved)
        return sum((r * c).sum() for r, c in zip(results, case.inputs.cotangents, strict=True))

    slope = sum((case.gradients[key] * way).sum() for key, way in towards.items())
    assert (loss(step) - loss(-step)) / (2 * step) == pytest.approx(slope, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", EXERCISES)
@given(data=st.data())
def test_the_reference_keeps_its_promises(name, data):
    case = data.draw(cases(name, ["ordinary"]))
    exercise = case.exercise

    def run(arrays):
        results = REFERENCES[name].evaluate(arrays, **case.inputs.options)
        return dict(zip(exercise.outputs, results, strict=True))

    assert [r.shape for r in case.expected.results] == [
        case.recipe.shape(a) for a in exercise.outputs.values()
    ]
    assert [
        p.promise
        for p in properties_of(exercise)
        if not p.holds(exercise.outputs, case.inputs, run)
    ] == []


@pytest.mark.parametrize(
    "promise, normalise",
    [
        (sums_to_one("alpha", "rounds"), lambda s, m: 0.9 * np.array(attend(s, m))),
        (zero_where_masked("alpha", "visible"), lambda s, m: np.array(attend(s, m)) + 1e-30),
        (padding_changes_nothing("T"), lambda s, m: attend(s)),
        (order_is_irrelevant("T", "rounds"), lambda s, m: attend(np.cumsum(s, axis=1), m)),
        (rows_are_independent("B"), lambda s, m: attend(np.cumsum(s, axis=0), m)),
    ],
)
def test_each_kind_of_promise_can_be_broken(promise, normalise):
    exercise = REFERENCES["memory_attention"]
    case = Case(EXERCISES[exercise.name], Recipe({"B": 4, "T": 5, "d": 3}, seed=1234))

    def run(arrays):
        return dict(
            zip(exercise.outputs, exercise.evaluate(arrays, normalise=normalise), strict=True)
        )

    assert not promise.holds(exercise.outputs, case.inputs, run)


@pytest.mark.parametrize("name", EXERCISES)
def test_known_mistakes_differ_from_the_reference_and_from_each_other(name):
    exercise, reference = EXERCISES[name], REFERENCES[name]
    probes = [
        Case(
            exercise,
            Recipe(
                dict.fromkeys(exercise.axes, size) | {exercise.batch: rows}, regime, 2000 + index
            ),
        )
        for index, (regime, (rows, size)) in enumerate(
            itertools.product(["ordinary", "ordinary", *reference.regimes], [(3, 3), (4, 4)])
        )
    ]
    longest = dict.fromkeys(exercise.axes, 3) | dict.fromkeys(reference.no_loops.split()[:2], 12)
    probes.append(Case(exercise, Recipe(with_sizes(exercise.axes, range(2, 9)), seed=2999)))
    probes += [Case(exercise, Recipe(longest, seed=seed)) for seed in (3000, 3001, 3002)]

    def behaviour(results_of):
        found = []
        for case in probes:
            try:
                with np.errstate(all="ignore"):
                    found.append([(np.round(r * 1.0, 6) + 0).tolist() for r in results_of(case)])
            except (ArithmeticError, LookupError, ValueError):
                found.append(None)
        assert any(found)
        return json.dumps(found)

    names = {behaviour(lambda case: case.expected.results): "right"}
    for mistake in exercise.mistakes:
        if not mistake.fits and mistake.name != "norm-detached":  # that one has the right values
            key = behaviour(lambda case, mistake=mistake: case.solved.results_with(mistake))
            assert names.setdefault(key, mistake.name) == mistake.name


def test_cases_depend_on_the_seed_and_on_nothing_else():
    def drawn(suite):
        return [case.recipe for case in suite.plan("SANLayer").cases]

    first = drawn(hidden_suite(1))
    random.seed(5)
    assert drawn(hidden_suite(1)) == first != drawn(hidden_suite(2))
    assert first[: len(drawn(public_suite()))] == drawn(public_suite())


def test_cases_do_not_change_with_the_version_of_hypothesis():
    """Hypothesis 6.130, 6.168 and 6.178 all draw this one. A stored seed has to keep its cases."""
    sizes = {"N": 2, "T": 2, "R": 5, "d_q": 4, "d_v": 3}
    assert hidden_suite(5).plan("affinity").cases[5].recipe == Recipe(
        sizes, seed=3594809835448053965
    )


def test_vqa_accuracy_is_the_benchmarks():
    answers = (np.arange(10) < np.arange(5)[:, None]) * 7
    arrays = {"predictions": np.full(5, 7), "answers": answers}
    assert REFERENCES["vqa_accuracy"].evaluate(arrays)[0] == pytest.approx([0, 0.3, 0.6, 0.9, 1])
