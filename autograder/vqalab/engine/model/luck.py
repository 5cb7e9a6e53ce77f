"""When a gate has been trained often enough for its outcome to be no luck."""

import hashlib
from collections.abc import Callable, Sequence

from vqalab.engine.model.gate import Assessment

MISSES_THAT_FAIL = 3
_SEED_DIGITS = 12  # hexadecimal


def seed_of_training(seed: int, training: int) -> int:
    """Trainings count from 0. The further ones are those of no other suite."""
    if training == 0:
        return seed
    digest = hashlib.sha256(f"{seed}, training {training}".encode()).hexdigest()
    return int(digest[:_SEED_DIGITS], 16)


def gate_is_settled(trainings: Sequence[Assessment]) -> bool:
    """Once it is, the last training's outcome is the gate's.

    Passes must outnumber misses. If one pass were enough, three tries would treble the chance of
    a broken model. As it is, a chance of p becomes about p + p².
    """
    misses = [each for each in trainings if not each.passed]
    passes = len(trainings) - len(misses)
    is_certain = any(each.is_certain for each in misses)
    return passes > len(misses) or is_certain or len(misses) == MISSES_THAT_FAIL


def trainings_of_a_gate(train: Callable[[int, int], Assessment], seed: int) -> list[Assessment]:
    """All that a suite with this seed would make. `train` takes the exam's seed and torch's."""
    trainings: list[Assessment] = []
    while not gate_is_settled(trainings):
        number = len(trainings)
        trainings.append(train(seed_of_training(seed, number), number))
    return trainings
