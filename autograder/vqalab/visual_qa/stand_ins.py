"""The worker's side of a stand-in: a loop reference in the place of a wrong earlier answer."""

from collections.abc import Callable

from vqalab.engine.sources.stand_ins import stand_in
from vqalab.visual_qa.exercises import REFERENCES


def stand_in_for(name: str) -> Callable:
    return stand_in(REFERENCES[name])
