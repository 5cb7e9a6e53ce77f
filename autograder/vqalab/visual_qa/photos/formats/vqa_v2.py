"""VQA v2 (Goyal et al., 2017): a file of questions and one of annotations, for each part."""

import json
import sys
from pathlib import Path
from typing import Any

from vqalab.errors import UsageError
from vqalab.visual_qa.photos.formats.common import (
    TEST,
    TRAIN,
    Question,
    QuestionSet,
    named,
    text_of,
)

PEOPLE = 10  # who answer each question
_PARTS = {TRAIN: "train2014", TEST: "val2014"}  # the answers of its own test set are secret


def files_of(split: str) -> tuple[str, str]:
    part = _PARTS[split]
    return f"v2_OpenEnded_mscoco_{part}_questions.json", f"v2_mscoco_{part}_annotations.json"


def read(files: list[Path]) -> QuestionSet | None:
    """None if VQA v2 is not among `files`."""
    pairs = {}
    for split in _PARTS:
        questions_name, annotations_name = files_of(split)
        questions, annotations = named(files, questions_name), named(files, annotations_name)
        if questions and annotations:
            pairs[split] = questions, annotations
        elif questions:
            raise UsageError(f"{questions} needs {annotations_name} too.")
        elif annotations:
            raise UsageError(f"{annotations} needs {questions_name} too.")
    asked = [each for split, pair in pairs.items() for each in _questions(*pair, split)]
    return QuestionSet("VQA v2", asked) if pairs else None


def _questions(questions: Path, annotations: Path, split: str) -> list[Question]:
    answered, asked = dict(_entries(annotations, "annotations")), []
    for number, image, text in _entries(questions, "questions"):
        if len(answers := answered.get(number, ())) != PEOPLE:
            raise UsageError(f"{annotations} lacks the {PEOPLE} answers to question {number}.")
        name = sys.intern(f"COCO_{_PARTS[split]}_{image:012}")
        asked.append(Question(name, text, answers, split))
    return asked


def _entries(file: Path, key: str) -> list[tuple]:
    def only_what_is_used(entry: dict[str, Any]) -> Any:
        """Called as each object is parsed: as dictionaries, 4 million answers would take GBs."""
        if "answer" in entry:
            return sys.intern(entry["answer"])
        if "answers" in entry and key == "annotations":
            return int(entry["question_id"]), tuple(map(sys.intern, entry["answers"]))
        if "question" in entry and key == "questions":
            return int(entry["question_id"]), int(entry["image_id"]), sys.intern(entry["question"])
        return entry

    try:
        entries = json.loads(text_of(file), object_hook=only_what_is_used)[key]
        if not all(isinstance(entry, tuple) for entry in entries):
            raise ValueError("an entry is incomplete")
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise UsageError(f"{file} is not a whole file of VQA v2's {key}: {error}.") from error
    return entries
