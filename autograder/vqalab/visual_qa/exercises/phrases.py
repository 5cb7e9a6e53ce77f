"""Phrase features: filters that slide along a question."""

from collections.abc import Sequence

import numpy as np

from vqalab.engine.model.properties import padding_changes_nothing
from vqalab.engine.sources.loops.drawing import Drawing
from vqalab.engine.sources.loops.reference import LoopMistake, LoopReference, mistake
from vqalab.engine.sources.loops.scalars import (
    Batch,
    Mask,
    Matrix,
    Step,
    Vector,
    dot,
    each,
    largest,
    mean,
    tanh,
    total,
)
from vqalab.visual_qa.exercises import slips


def _ahead(t: int, tap: int, width: int, length: int) -> int:
    return t + tap


def phrase_conv(x: Batch, weight: Batch, bias: Vector, *, sees: Step = _ahead) -> Batch:
    width, length = len(weight[0][0]), len(x[0])

    def channel(words: Matrix, t: int, o: int) -> float:
        seen = {tap: sees(t, tap, width, length) for tap in range(width)}
        return bias[o] + total(
            dot([feature[tap] for feature in weight[o]], words[position])
            for tap, position in seen.items()
            if 0 <= position < length
        )

    return [[[channel(w, t, o) for o in range(len(bias))] for t in range(length)] for w in x]


def _conv_inputs(draw: Drawing) -> None:
    draw.data("x", "N T d_in")
    draw.weights("weight", "d_out d_in k", fan_in="d_in k")
    draw.weights("bias", "d_out")


def _wrong_windows() -> list[LoopMistake]:
    centred = "Your window is centred on word t. Here it starts at t, and looks ahead."
    past_the_end = "Past the end your window {}. It should see zeros there."
    return [
        mistake(name, hint, sees=sees)
        for name, hint, sees in [
            ("centred-window", centred, lambda t, tap, k, _: t + tap - (k - 1) // 2),
            ("centred-window", centred, lambda t, tap, k, _: t + tap - k // 2),
            (
                "window-looks-back",
                "Your window ends at word t. Here it starts at t: on which side is your padding?",
                lambda t, tap, k, _: t + tap - (k - 1),
            ),
            (
                "window-looks-back",
                "Your window runs backwards from word t. Here it looks ahead.",
                lambda t, tap, *_: t - tap,
            ),
            (
                "filter-flipped",
                "Your filter is mirrored. Tap 0 meets word t itself.",
                lambda t, tap, k, _: t + k - 1 - tap,
            ),
            (
                "wraps-around",
                past_the_end.format("wraps round to the first words"),
                lambda t, tap, _, length: (t + tap) % length,
            ),
            (
                "edge-repeated",
                past_the_end.format("repeats the last word"),
                lambda t, tap, _, length: min(t + tap, length - 1),
            ),
            (
                "dilated-window",
                "Your window skips every other word. Dilation keeps the length, but not the words.",
                lambda t, tap, k, _: t + 2 * tap - (k - 1),
            ),
            (
                "dilated-window",
                "Your window skips every other word.",
                lambda t, tap, *_: t + 2 * tap,
            ),
            ("window-does-not-move", "Every tap of your filter sees word t.", lambda t, *_: t),
            ("window-off-by-one", "Your window starts at t + 1.", lambda t, tap, *_: t + tap + 1),
            (
                "tap-missing",
                "You leave out the last tap of the filter.",
                lambda t, tap, k, _: t + tap if tap < k - 1 else -1,
            ),
            (
                "tap-missing",
                "Only the last tap of your filter counts. Do you add up the taps, or overwrite?",
                lambda t, tap, k, _: t + tap if tap == k - 1 else -1,
            ),
        ]
    ]


_CONV_AXES = {"N": "question", "T": "word", "d_in": "", "d_out": ""}
_FLATTENED = "Your window is flattened in another order than the filter: taps and features mix."
PHRASE_CONV = LoopReference(
    "phrase_conv",
    axes=_CONV_AXES | {"k": "tap"},
    overhangs=lambda size: size["k"] > size["T"],
    inputs=_conv_inputs,
    outputs={"out": "N T d_out"},
    reference=phrase_conv,
    no_loops="N T",
    regimes=("zeros",),
    forbidden=r"\w*conv(\dd|olution|_tbc|_transpose)\w*",
    mistakes=(
        *_wrong_windows(),
        mistake(
            "padding-missing",
            "Your result is k − 1 positions short. The last windows reach past the end.",
            after=lambda a, out: out[:, : out.shape[1] - a["weight"].shape[2] + 1],
        ),
        mistake(
            "slides-over-features",
            "Your filter slides over the features, not over the words.",
            before=lambda inputs: {"x": inputs["x"].swapaxes(1, 2)},
        ),
        mistake(
            "slides-over-features",
            "Your filter slides over the features, not over the words.",
            before=lambda inputs: {"x": inputs["x"].swapaxes(1, 2)},
            after=lambda _, out: out.swapaxes(1, 2),
        ),
        mistake(
            "view-for-transpose",
            _FLATTENED,
            before=lambda inputs: {"weight": slips.reshaped(inputs["weight"])},
        ),
        mistake(
            "view-for-transpose",
            _FLATTENED,
            before=lambda a: {"weight": a["weight"].swapaxes(1, 2).reshape(a["weight"].shape)},
        ),
        mistake(
            "view-for-transpose",
            slips.VIEW_HINT,
            before=lambda inputs: {"x": slips.reshaped(inputs["x"])},
        ),
        mistake(
            "weight-transposed",
            "You mix up the filter's input and output axes.",
            before=lambda inputs: {"weight": inputs["weight"].swapaxes(0, 1)},
        ),
        mistake(
            "bias-repeated",
            "You add the bias once for each tap.",
            before=lambda inputs: {"bias": inputs["bias"] * inputs["weight"].shape[2]},
        ),
        mistake(
            "mean-not-sum",
            "You average over the taps, where their sum is asked for.",
            before=lambda inputs: {"weight": inputs["weight"] / inputs["weight"].shape[2]},
        ),
        *slips.wrong_bias("bias"),
        *slips.extra_activation(),
    ),
)


def _over_widths(banks: Matrix, choose: Step) -> Vector:
    return [choose([bank[o] for bank in banks]) for o in range(len(banks[0]))]


def phrase_features(
    x: Batch,
    weights: Sequence[Batch],
    biases: Matrix,
    mask: Mask,
    *,
    sees: Step = _ahead,
    squash: Step = tanh,
    pool: Step = _over_widths,
    choose: Step = largest,
) -> Batch:
    banks = [phrase_conv(x, w, b, sees=sees) for w, b in zip(weights, biases, strict=True)]
    return [
        [
            pool([each(squash, bank[n][t]) for bank in banks], choose)
            if is_word
            else [0.0] * len(biases[0])
            for t, is_word in enumerate(words)
        ]
        for n, words in enumerate(mask)
    ]


def _feature_inputs(draw: Drawing) -> None:
    mask = draw.real_items("N T")
    draw.data("x", "N T d_in")[~mask] = 0
    for bank in range(3):
        draw.weights(f"weights[{bank}]", f"d_out d_in {bank + 1}", fan_in=f"d_in {bank + 1}")
    for bank in range(3):
        draw.weights(f"biases[{bank}]", "d_out", fan_in="4")
    draw.put("mask", "N T", mask)
    draw.unchecked["x"] = ~mask[..., None]


def _neighbouring_channels(banks: Matrix, choose: Step) -> Vector:
    joined = [value for bank in banks for value in bank]
    return [choose(joined[start : start + 3]) for start in range(0, len(joined), 3)]


PHRASE_FEATURES = LoopReference(
    "phrase_features",
    axes=_CONV_AXES,
    overhangs=lambda size: size["T"] < 3,
    inputs=_feature_inputs,
    outputs={"out": "N T d_out"},
    reference=phrase_features,
    no_loops="N T",
    regimes=("gaps", "zeros"),
    properties=(padding_changes_nothing("T"),),
    mistakes=(
        mistake(
            "padding-not-zeroed",
            "Your result is not zero at padding. Zero inputs still meet the bias and later words.",
            before=lambda inputs: {"mask": inputs["mask"] | True},
        ),
        mistake(
            "mask-inverted",
            "Your mask is the wrong way round: you zero the real words.",
            before=lambda inputs: {"mask": ~inputs["mask"]},
        ),
        mistake(
            "wrong-fill",
            "Your result is right at the words, but at padding it holds a constant that is not 0.",
            fits=lambda a, right, got: (
                np.allclose(got[0][a["mask"]], right[0][a["mask"]], atol=1e-4)
                and len(np.unique(got[0][~a["mask"]])) <= 1
            ),
        ),
        mistake(
            "max-over-channels",
            "You take the maximum of neighbouring channels. Each channel competes with itself at "
            "the other widths.",
            pool=_neighbouring_channels,
        ),
        mistake(
            "one-bank-for-all-channels",
            "You choose one bank for a whole position. Each channel chooses for itself.",
            pool=lambda banks, _: max(banks, key=max),
        ),
        *(
            mistake("wrong-pooling", f"You take {what} of the banks, not the maximum.", choose=f)
            for what, f in {
                "the mean": mean,
                "the sum": total,
                "the minimum": min,
                "the largest magnitude": lambda values: max(values, key=abs),
                "the index of the best": np.argmax,
            }.items()
        ),
        mistake(
            "max-starts-at-zero",
            "Your maximum never falls below 0, but all three features may be negative.",
            choose=lambda values: max(0, *values),
        ),
        *(
            mistake(
                "bank-missing",
                f"Only the banks of width {' and '.join(str(b + 1) for b in used)} count.",
                choose=lambda values, used=used: max(values[bank] for bank in used),
            )
            for used in [(0, 1), (1, 2), (0, 2), (0,), (2,)]
        ),
        mistake(
            "bias-reused",
            "You use the first bank's bias for all three.",
            before=lambda inputs: dict.fromkeys(["biases[1]", "biases[2]"], inputs["biases[0]"]),
        ),
        *slips.wrong_bias("biases[0]", "biases[1]", "biases[2]"),
        *slips.wrong_activation("the features", "squash"),
        *_wrong_windows()[:7],
    ),
)
