"""Each photograph's features: extracted once, and kept on disk."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from vqalab.errors import UsageError
from vqalab.files import cache_folder, write_atomically
from vqalab.visual_qa.photos.backbone import GRID, SIDE, Backbone, digest_of
from vqalab.visual_qa.photos.images import open_photo

OnProgress = Callable[[str, int, int], object]  # what is being done, how much of it, of how much

_BATCH = 8
_MOST_TO_NAME = 5


def extract(images: Sequence[Path], backbone: Backbone, on_progress: OnProgress) -> list[Path]:
    """The file that holds each image's features.

    A file is named after its image's content, so a run that was stopped goes on where it was.
    """
    cache = cache_folder() / "photos"
    opened_before = {file.stem for file in cache.glob("*/*.npy")}
    digests = _checked(images, opened_before, on_progress)  # before a backbone is even fetched
    stored = [cache / backbone.fingerprint / f"{digest}.npy" for digest in digests]
    image_of = dict(zip(stored, images, strict=True))  # copies of an image share a file
    lacking = [file for file in image_of if not _is_whole(file)]
    for start in range(0, len(lacking), _BATCH):
        batch = lacking[start : start + _BATCH]
        grids = backbone([open_photo(image_of[file], SIDE) for file in batch])
        for file, grid in zip(batch, grids, strict=True):
            content = io.BytesIO()
            np.save(content, grid)
            write_atomically(file, content.getvalue())
        on_progress("Extracting features", start + len(batch), len(lacking))
    return stored


def _checked(images: Sequence[Path], opened_before: set[str], on_progress: OnProgress) -> list[str]:
    """The digest of each image. Those that cannot be opened are refused together."""
    digests, faults = [], []
    for done, image in enumerate(images, start=1):
        try:
            digests.append(digest_of(image))
            if digests[-1] not in opened_before:
                open_photo(image, SIDE)
        except (UsageError, OSError) as error:
            faults.append(str(error))
        on_progress("Checking images", done, len(images))
    if faults:
        count = f"{len(faults):,} of the {len(images):,} images cannot be used:"
        raise UsageError("\n  ".join([count, *faults[:_MOST_TO_NAME]]))
    return digests


def _is_whole(file: Path) -> bool:
    try:
        return np.load(file, mmap_mode="r").shape[0] == GRID * GRID
    except (OSError, ValueError, EOFError):
        return False
