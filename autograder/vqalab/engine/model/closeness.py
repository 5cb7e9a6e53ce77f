"""Whether two results are the same, as far as telling mistakes apart goes."""

import numpy as np

from vqalab.engine.model import plain

Results = list[np.ndarray]

_ROUNDING = 2e-5


def close(a: np.ndarray, b: np.ndarray) -> bool:
    """Equal up to rounding and to axes of size 1, which a second slip may have added or lost."""
    if plain.is_boxed(a) or plain.is_boxed(b):
        return plain.same(a[()], b[()], _ROUNDING)
    a, b = np.squeeze(a), np.squeeze(b)
    return a.shape == b.shape and np.allclose(a, b, rtol=_ROUNDING, atol=_ROUNDING, equal_nan=True)


def all_close(a: Results, b: Results) -> bool:
    return len(a) == len(b) and all(map(close, a, b))
