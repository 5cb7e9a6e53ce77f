"""Moving attention over a grid."""

import numpy as np

from vqalab.engine.sources.loops.drawing import Drawing
from vqalab.engine.sources.loops.reference import LoopReference, mistake
from vqalab.engine.sources.loops.scalars import Batch, Step, dot, softmax
from vqalab.visual_qa.exercises import slips


def _centred(position: int, tap: int, width: int, size: int) -> int:
    return position + tap - width // 2


def relocate(attention: Batch, kernel: Batch, *, sees: Step = _centred) -> Batch:
    height, width, k = len(attention[0]), len(attention[0][0]), len(kernel[0])

    def moved(n: int, i: int, j: int) -> float:
        rows = [(a, row) for a in range(k) if 0 <= (row := sees(i, a, k, height)) < height]
        cols = [(b, col) for b in range(k) if 0 <= (col := sees(j, b, k, width)) < width]
        return dot(
            [kernel[n][a][b] for a, _ in rows for b, _ in cols],
            [attention[n][row][col] for _, row in rows for _, col in cols],
        )

    return [
        [[moved(n, i, j) for j in range(width)] for i in range(height)] for n in range(len(kernel))
    ]


def _relocate_inputs(draw: Drawing) -> None:
    draw.data("attention", "N H W")
    draw.weights("kernel", "N k k", fan_in="k k")


def _per_image(function: Step, maps: np.ndarray) -> np.ndarray:
    return np.array([np.reshape(function(grid.ravel()), grid.shape) for grid in maps])


RELOCATE = LoopReference(
    "relocate",
    axes={"N": "image", "H": "row", "W": "column", "k": ""},
    odd_axes="k",
    overhangs=lambda size: size["k"] > min(size["H"], size["W"]),
    inputs=_relocate_inputs,
    outputs={"out": "N H W"},
    reference=relocate,
    no_loops="N H W",
    regimes=("zeros",),
    mistakes=(
        *(
            mistake(name, hint, before=lambda inputs, f=change: {"kernel": f(inputs["kernel"])})
            for name, hint, change in [
                (
                    "filter-flipped",
                    "Your kernel is mirrored, so attention moves the opposite way.",
                    lambda kernel: kernel[:, ::-1, ::-1],
                ),
                (
                    "kernel-transposed",
                    "You mix up the kernel's rows and columns.",
                    lambda kernel: kernel.swapaxes(1, 2),
                ),
                (
                    "kernel-shared",
                    "You use the first image's kernel for all. Each image has its own.",
                    lambda kernel: kernel[:1].repeat(len(kernel), axis=0),
                ),
                (
                    "kernel-shared",
                    "You average the kernels of the batch. Each image has its own.",
                    lambda kernel: kernel.mean(axis=0) + 0 * kernel,
                ),
                (
                    "kernel-shared",
                    "You add up the kernels of the batch. Each image has its own.",
                    lambda kernel: kernel.sum(axis=0) + 0 * kernel,
                ),
                (
                    "extra-normalisation",
                    "You apply a softmax to the kernel. Use it as it comes.",
                    lambda kernel: _per_image(softmax, kernel),
                ),
                (
                    "extra-normalisation",
                    "You divide the kernel by its sum. Use it as it comes.",
                    lambda kernel: kernel / kernel.sum(axis=(1, 2), keepdims=True),
                ),
                (
                    "mean-not-sum",
                    "You average over the taps, where their sum is asked for.",
                    lambda kernel: kernel / kernel[0].size,
                ),
            ]
        ),
        *(
            mistake(name, hint, sees=sees)
            for name, hint, sees in [
                (
                    "wraps-around",
                    "Attention that leaves your grid comes back on the other side.",
                    lambda i, tap, k, size: (i + tap - k // 2) % size,
                ),
                (
                    "edge-repeated",
                    "Off the grid you repeat the border, where attention is 0.",
                    lambda i, tap, k, size: min(max(i + tap - k // 2, 0), size - 1),
                ),
                (
                    "edge-repeated",
                    "Off the grid you mirror the map, where attention is 0.",
                    lambda i, tap, k, size: size - 1 - abs(size - 1 - abs(i + tap - k // 2)),
                ),
                (
                    "window-not-centred",
                    "Your window starts at (i, j). It is centred there.",
                    lambda i, tap, *_: i + tap,
                ),
                (
                    "window-not-centred",
                    "Your window ends at (i, j). It is centred there.",
                    lambda i, tap, k, _: i + tap - (k - 1),
                ),
            ]
        ),
        mistake(
            "fixed-padding",
            "Your result has the right size only where k is 3. The padding depends on k.",
            fits=lambda a, right, got: (
                (
                    got[0].shape[1:]
                    == tuple(n + 3 - a["kernel"].shape[1] for n in right[0].shape[1:])
                )
                and (a["kernel"].shape[1] != 3 or np.allclose(got[0], right[0], atol=1e-4))
            ),
        ),
        mistake(
            "padding-missing",
            "Your result is smaller than the grid. The windows at the border reach off it.",
            fits=lambda a, right, got: (
                got[0].shape[1:] == tuple(n + 1 - a["kernel"].shape[1] for n in right[0].shape[1:])
            ),
        ),
        mistake(
            "extra-normalisation",
            "You scale the result to sum to 1. Nothing is normalised here.",
            after=lambda _, out: out / out.sum(axis=(1, 2), keepdims=True),
        ),
        mistake(
            "extra-normalisation",
            "You apply a softmax to the result. Nothing is normalised here.",
            after=lambda _, out: _per_image(softmax, out),
        ),
        *slips.extra_activation(),
    ),
)
