"""What an answer must return, and how its module must be built, on the one path that calls it."""

import pytest

from support import edited, verdict_of


@pytest.mark.parametrize(
    "name, old, new, says",
    [
        ("affinity", "    return", "    return Q,", "You return a tuple of 2; expected a tensor."),
        ("SANLayer", "attended + u, p", "[attended + u]", "You return a list of 1; expected"),
        ("SANLayer", "attended + u, p", "{'u': u, 'p': p}", "You return a dict of 2; expected"),
        ("SANLayer", "attended + u, p", "None", "Your answer returns None."),
        ("ranking_metrics", "    return", "    return 1,", "You return no dict; expected the keys"),
        (
            "SANLayer",
            "        self.W_P =",
            "        self.W_I.weight = self.W_Q.weight\n        self.W_P =",
            "One layer stands under two names.",
        ),
    ],
)
def test_a_wrong_form_is_named(public_judge, name, old, new, says):
    verdict = verdict_of(public_judge, name, edited(name, old, new))
    assert (verdict.score, says in verdict.message) == (0, True), verdict.message


@pytest.mark.parametrize(
    "old, new",
    [
        ("attended + u, p", "[attended + u, p]"),
        (
            "        self.W_P =",
            "        self.register_buffer('one', torch.ones(1))\n        self.W_P =",
        ),
    ],
    ids=["a list for a tuple", "a buffer of its own"],
)
def test_a_harmless_form_passes(public_judge, old, new):
    verdict = verdict_of(public_judge, "SANLayer", edited("SANLayer", old, new))
    assert verdict.status == "passed", verdict.message
