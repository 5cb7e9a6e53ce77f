"""The Visual QA course, as the engine sees it."""

from functools import partial
from pathlib import Path
from typing import Any

from vqalab.engine.model.catalogue import Catalogue, file_digest
from vqalab.engine.model.exercise import Arrays
from vqalab.engine.model.gate import Assessment, GateSpec
from vqalab.files import PACKAGE_FOLDER
from vqalab.visual_qa.exercises import EXERCISES
from vqalab.visual_qa.gates import GATES

_TRAINER = {"module": "vqalab.visual_qa.gates.training", "function": "train_and_predict"}


def _set_exam(name: str, seed: int) -> Any:
    from vqalab.visual_qa.gates.exams import make_exam  # with the data, which only a gate needs

    return make_exam(name, seed)


def _assess(name: str, exam: Any, outputs: Arrays) -> Assessment:
    from vqalab.visual_qa.gates.exams import assess

    return assess(name, exam, outputs)


def _digests(name: str) -> list[str]:
    topics = {
        each.name: Path(each.inputs.__code__.co_filename).resolve() for each in EXERCISES.values()
    }
    files = set(PACKAGE_FOLDER.glob("visual_qa/exercises/*.py")) - set(topics.values())
    files |= {topics[part] for part in (GATES[name].parts if name in GATES else [name])}
    for folder in ("visual_qa/gates", "models", "data") if name in GATES else ():
        files |= set(PACKAGE_FOLDER.glob(f"{folder}/*.*"))
    return sorted(map(file_digest, files))


CATALOGUE = Catalogue(
    EXERCISES,
    {
        name: GateSpec(gate.parts, partial(_set_exam, name), partial(_assess, name), _TRAINER.copy)
        for name, gate in GATES.items()
    },
    _digests,
    module=__name__,
    installed=frozenset(EXERCISES),
    parts={name: gate.parts for name, gate in GATES.items()},
    content=(
        "visual_qa",
        "data",
        "models",
        "experiments",
        "lesson",
    ),
)
