"""A folder's questions, split by image, and the file of each image."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vqalab.errors import UsageError
from vqalab.visual_qa.photos.album import Album, files_in
from vqalab.visual_qa.photos.formats import TEST, TRAIN, Question, read_questions
from vqalab.visual_qa.photos.formats.vqa_v2 import PEOPLE
from vqalab.visual_qa.photos.vocabulary import require_readable

VALIDATION = "validation"
HELD_OUT_SHARE = 0.2  # of the images for the test, if there is no split; of the rest for validation
FEWEST_HELD_OUT = 2  # images, so that they can be swapped
_MOST_TO_NAME = 5


@dataclass(frozen=True)
class Collection:
    """Questions to train on, and questions about other images to score on."""

    title: str
    split: str  # what the held-out questions are: "validation" or "test"
    training: list[Question]
    held_out: list[Question]
    files: dict[str, Path]  # of each image that the questions name
    remarks: list[str]

    @property
    def has_ten_answers(self) -> bool:
        return len(self.training[0].answers) == PEOPLE

    def summary(self) -> str:
        def count(questions: list[Question]) -> str:
            return f"{len(questions):,} questions about {len(images_of(questions)):,} images"

        first = f"{self.title}: {count(self.training)} to train on; {self.split}: "
        return " ".join([f"{first}{count(self.held_out)}.", *self.remarks])


def read_collection(folder: Path, split: str = TEST, subset: int | None = None) -> Collection:
    """`subset` keeps that many images in all. No image is opened yet."""
    if split not in (VALIDATION, TEST):
        raise UsageError(f"There is no split '{split}'. Choose {VALIDATION} or {TEST}.")
    found = files_in(folder)
    asked, album = read_questions(folder, found), Album(folder, found)
    for question in asked.questions:
        require_readable(question)
    remarks = [asked.remark] if asked.remark else []
    files = {name: album.find(name) for name in images_of(asked.questions)}
    # Two spellings may name one file, which must not end up on both sides of a split.
    first_name = {file or name: name for name, file in reversed(files.items())}
    questions = [q._replace(image=first_name[files[q.image] or q.image]) for q in asked.questions]

    training, held_out = (images_of(q for q in questions if q.split == s) for s in (TRAIN, TEST))
    if shared := set(training) & set(held_out):
        raise UsageError(
            f"{min(shared)} is asked about in both {TRAIN} and {TEST}. Split by image."
        )
    if not (training and held_out):
        training, held_out = _divide(images_of(questions))
        remarks.append("The data has no split, so one was made by image.")
    if split == VALIDATION:
        training, held_out = _divide(training)
    if subset is not None and subset < (total := len(training) + len(held_out)):
        share = max(round(subset * len(held_out) / total), FEWEST_HELD_OUT)
        training, held_out = training[: max(subset - share, 0)], held_out[:share]
    if not training or len(held_out) < FEWEST_HELD_OUT:
        raise UsageError(
            f"{asked.title} has too few images: it needs at least 1 to train on and "
            f"{FEWEST_HELD_OUT} for the {split}."
        )

    kept = [*training, *held_out]
    if missing := sorted(name for name in kept if not files[name]):
        raise UsageError(
            f"{len(missing):,} of the {len(kept):,} images are not in {folder} as JPEG or PNG "
            f"files, such as {', '.join(missing[:_MOST_TO_NAME])}. Unpack any archive first."
        )
    present = {name: file for name in kept if (file := files[name])}
    parts = _about(training, questions), _about(held_out, questions)
    return Collection(asked.title, split, *parts, present, remarks)


def images_of(questions: Iterable[Question]) -> list[str]:
    """In an order that looks random, and depends on their names alone."""
    names = {question.image for question in questions}
    return sorted(names, key=lambda name: hashlib.sha256(ascii(name).encode()).digest())


def _divide(images: list[str]) -> tuple[list[str], list[str]]:
    count = max(round(HELD_OUT_SHARE * len(images)), FEWEST_HELD_OUT)
    return images[count:], images[:count]


def _about(images: list[str], questions: list[Question]) -> list[Question]:
    wanted = set(images)
    return [question for question in questions if question.image in wanted]
