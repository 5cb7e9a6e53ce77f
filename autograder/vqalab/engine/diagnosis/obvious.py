"""Mistakes that the failed check, or the error, names by itself."""

import re

from vqalab.engine.checking.failure import Failure
from vqalab.engine.model.source import Mistake

_IN_PLACE = "Look for `+=`, `x[...] =` and methods that end in an underscore."
# By the check that fails: the mistake's name and its hint, which may speak of the subject.
_BY_CHECK = {
    "returns": ("not-a-tensor", "Your {subject} is not of the type that the docstring asks."),
    "floats": ("not-python-floats", "The values of your dict are not Python floats."),
    "loops": (
        "python-loop",
        "Your answer loops over {subject} in Python. Let broadcasting, indexing or a matrix "
        "product do all of them at once.",
    ),
    "forbidden": (
        "off-limits",
        "You call {subject}, which is off limits here. Writing it is the exercise.",
    ),
    "inputs unchanged": (
        "input-changed",
        "You change {subject} in place, and the caller still needs it. " + _IN_PLACE,
    ),
    "detached": (
        "buffer-keeps-graph",
        "Your {subject} keeps the graph of every call, so memory grows as the model trains. "
        "Update it under `torch.no_grad()`, or with detached values.",
    ),
    "initial values": (
        "initial-values",
        "Your {subject} starts with the wrong values. Look at `__init__`.",
    ),
    "dtype": (
        "dtype-lost",
        "Your answer does not keep the input's dtype. `.float()`, and a new tensor that is "
        "given no dtype, are float32 whatever came in.",
    ),
}


def obvious_mistake(failure: Failure) -> Mistake | None:
    error, subject, outcome = failure.outcome.error, failure.subject, failure.outcome
    text = error.text if error else ""
    if failure.check == "device" or re.search(r"CUDA|NVIDIA|\b(cuda|mps)\b", text):
        return Mistake(
            "hard-coded-device",
            "Your answer chooses a device of its own, so it fails for inputs on another. A tensor "
            "that you create or move belongs where the inputs are.",
        )
    if error and error.kind == "unfit":
        return Mistake("wrong-layers", f"Your module's layers are not the docstring's. {text}")
    if "numpy() on Tensor that requires grad" in text:
        return Mistake("gradient-cut", "You leave torch for NumPy, which carries no gradient.")
    if "mean(): could not infer" in text:
        return Mistake("integer-mean", "You take the mean of integers or booleans.")
    if failure.check == "gradient" and "modified by an inplace operation" in text:
        return Mistake(
            "in-place-breaks-gradient",
            f"You change a tensor in place that the backward pass still needs. {_IN_PLACE}",
        )
    if failure.check == "returns" and [item.type for item in outcome.items] == ["NoneType"]:
        return Mistake("returns-nothing", "Your answer returns None. Is a `return` missing?")
    if failure.check == "returns" and not subject:
        name = "wrong-keys" if outcome.form == "dict" else "wrong-results"
        return Mistake(name, "You do not return the results that the docstring lists.")
    if failure.check == "dtype" and not failure.case.output(subject).keeps_dtype:
        return Mistake("wrong-dtype", "Your result has the wrong dtype.")
    if failure.check not in _BY_CHECK:
        return None
    name, hint = _BY_CHECK[failure.check]
    return Mistake(name, hint.format(subject=subject))
