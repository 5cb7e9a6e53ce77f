"""The worker's side of an author's gate."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from vqalab.engine.model.plain import Arrays


def train_with(train: Callable, parts: Mapping[str, Any], inputs: Arrays) -> Arrays:
    """Tensors go in, and a tensor or a dict of them comes out."""
    predictions = train(
        dict(parts), {name: torch.from_numpy(each) for name, each in inputs.items()}
    )
    named = predictions if isinstance(predictions, Mapping) else {"": predictions}
    return {name: torch.as_tensor(values).numpy(force=True) for name, values in named.items()}
