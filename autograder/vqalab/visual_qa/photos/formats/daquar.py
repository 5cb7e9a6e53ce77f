"""DAQUAR (Malinowski and Fritz, 2014): already split, or whole with two lists of images."""

import re
from collections.abc import Iterator
from pathlib import Path

from vqalab.errors import UsageError
from vqalab.visual_qa.photos.formats.common import (
    TEST,
    TRAIN,
    Question,
    QuestionSet,
    named,
    text_of,
)

PARTS = {TRAIN: "qa.894.raw.train.txt", TEST: "qa.894.raw.test.txt"}
_WHOLE = ("qa.894.raw.txt", "all_qa_pairs.txt")
_LISTS = {TRAIN: ("train.txt", "train_images_list.txt"), TEST: ("test.txt", "test_images_list.txt")}
_IMAGE = re.compile(r"\bimage\d+\b")
_ENDING = re.compile(r"( in (the |this )?image\d+)? ?\?$")


def read(files: list[Path]) -> QuestionSet | None:
    """The questions that have a single answer. None if DAQUAR is not among `files`."""
    parts = {split: file for split, name in PARTS.items() if (file := named(files, name))}
    if len(parts) == len(PARTS):
        asked = [each for split, file in parts.items() for each in _questions(file, split)]
    elif whole := named(files, *_WHOLE):
        asked = _split_by_lists(list(_questions(whole, None)), files)
    elif parts:
        raise _half_a_split(parts, PARTS)
    else:
        return None
    single = [question for question in asked if len(question.answers) == 1]
    left_out = len(asked) - len(single)
    return QuestionSet(
        "DAQUAR", single, f"{left_out:,} questions with several answers are left out."
    )


def _questions(file: Path, split: str | None) -> Iterator[Question]:
    """Lines alternate: a question, which names its image, and its answers."""
    numbered = enumerate(map(str.strip, text_of(file).splitlines()), start=1)
    lines = ((number, line) for number, line in numbered if line)
    for number, question in lines:
        _, answer = next(lines, (0, ""))
        answers = tuple(each.strip() for each in answer.split(",") if each.strip())
        if not (images := _IMAGE.findall(question)):
            raise UsageError(f"{file}:{number} should be a question that names its image.")
        if not answers or _IMAGE.search(answer):
            raise UsageError(f"{file}:{number}: this question has no answer below it.")
        # The image's number goes: a model could learn a training image's answers by it.
        text = _IMAGE.sub("image", _ENDING.sub("", question))
        yield Question(images[-1], f"{text}?", answers, split)


def _split_by_lists(asked: list[Question], files: list[Path]) -> list[Question]:
    lists = {split: file for split, names in _LISTS.items() if (file := named(files, *names))}
    if not lists:
        return asked
    if len(lists) == 1:
        raise _half_a_split(lists, {split: names[0] for split, names in _LISTS.items()})
    train, test = ({Path(name).stem for name in text_of(file).split()} for file in lists.values())
    for question in asked:
        if (question.image in train) == (question.image in test):
            raise UsageError(
                f"{question.image} must be in one of {lists[TRAIN]} and {lists[TEST]}."
            )
    return [each._replace(split=TRAIN if each.image in train else TEST) for each in asked]


def _half_a_split(found: dict[str, Path], names: dict[str, str]) -> UsageError:
    here, lacking = (TRAIN, TEST) if TRAIN in found else (TEST, TRAIN)
    return UsageError(f"{found[here]} is half of DAQUAR's split. Put {names[lacking]} beside it.")
