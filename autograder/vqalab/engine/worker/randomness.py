"""An author's code draws from the global generators, so it runs alone and with them seeded."""

import contextlib
import io
import random
import threading
import warnings
from collections.abc import Iterator

import numpy as np
import torch
from numpy.random.mtrand import get_bit_generator, set_bit_generator

ALONE = threading.RLock()


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    with ALONE:
        of_python, of_numpy = random.getstate(), get_bit_generator()
        of_torch, threads = torch.get_rng_state(), torch.get_num_threads()
        torch.set_num_threads(1)  # a judge forks, and its child would hang after two
        random.seed(seed)
        set_bit_generator(np.random.PCG64(seed))  # far quicker than copying a state
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(of_python)
            set_bit_generator(of_numpy)
            torch.set_rng_state(of_torch)
            torch.set_num_threads(threads)


@contextlib.contextmanager
def quietly(seed: int) -> Iterator[None]:
    """Seeded, with gradients, and without its prints or warnings."""
    with seeded(seed), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with torch.enable_grad(), np.errstate(all="ignore"):
            yield
