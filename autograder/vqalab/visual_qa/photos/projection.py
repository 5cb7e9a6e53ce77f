"""A backbone's hundreds of numbers for each region, reduced to the few that a model reads."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from vqalab.visual_qa.photos.backbone import GRID
from vqalab.visual_qa.photos.features import OnProgress

COMPONENTS = 128
_MOST_TO_FIT = 1000  # images from which the components are found
_AXIS = np.linspace(-1, 1, GRID)
_PLACES = np.stack(np.meshgrid(_AXIS, _AXIS, indexing="ij"), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Projection:
    """Principal components: the few directions in which the training regions differ most."""

    mean: Float[np.ndarray, " C"]
    directions: Float[np.ndarray, "C K"]

    @classmethod
    def fit(cls, stored: Sequence[Path]) -> "Projection":
        sample = stored[:: math.ceil(len(stored) / _MOST_TO_FIT)]
        channels = np.load(sample[0]).shape[1]
        total, products = np.zeros(channels), np.zeros((channels, channels))
        for file in sample:
            regions = np.load(file).astype(np.float32)  # (R, C)
            total += regions.sum(axis=0)
            products += regions.T @ regions
        count = len(sample) * GRID * GRID
        mean = total / count
        variances, directions = np.linalg.eigh(products / count - np.outer(mean, mean))
        variances, directions = variances[-COMPONENTS:], directions[:, -COMPONENTS:]
        # A direction's sign is arbitrary, and would otherwise depend on the machine's LAPACK.
        directions = directions * np.where(directions.sum(axis=0) < 0, -1, 1)
        scale = np.sqrt(max(variances.mean(), 1e-12))  # to a mean variance of 1
        return cls(mean.astype(np.float32), (directions / scale).astype(np.float32))

    def __call__(self, regions: Float[np.ndarray, "R C"]) -> Float[np.ndarray, "R K+2"]:
        """As for the drawings, the last two numbers are the region's row and column."""
        return np.hstack([(regions - self.mean) @ self.directions, _PLACES])

    def of_all(
        self, stored: Sequence[Path], on_progress: OnProgress
    ) -> Float[np.ndarray, "S R K+2"]:
        """In a file without a name, so that a large collection need not fit in memory."""
        shape = (len(stored), *self(np.load(stored[0])).shape)
        with tempfile.TemporaryFile(dir=stored[0].parent) as file:
            features = np.memmap(file, np.float16, "w+", shape=shape)
        for index, each in enumerate(stored):
            features[index] = self(np.load(each))
            on_progress("Reducing features", index + 1, len(stored))
        return features
