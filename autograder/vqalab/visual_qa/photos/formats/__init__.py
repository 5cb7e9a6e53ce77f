"""Reading questions about photographs: DAQUAR, VQA v2, or a CSV of one's own."""

from pathlib import Path

from vqalab.errors import UsageError
from vqalab.visual_qa.photos.formats import daquar, table, vqa_v2
from vqalab.visual_qa.photos.formats.common import TEST, TRAIN, Question, QuestionSet

__all__ = ["TEST", "TRAIN", "Question", "QuestionSet", "read_questions"]


def read_questions(folder: Path, files: list[Path]) -> QuestionSet:
    """The questions among `files`, in the first of the three layouts that they have."""
    texts = [file for file in files if file.suffix.lower() in (".txt", ".json", *table.EXTENSIONS)]
    found = daquar.read(texts) or vqa_v2.read(texts) or table.read(texts)
    if found is None:
        raise UsageError(
            f"{folder} holds no questions. It needs DAQUAR's {' and '.join(daquar.PARTS.values())}"
            f"; VQA v2's {' and '.join(vqa_v2.files_of(TRAIN))}; or a CSV with the columns "
            f"{', '.join(table.COLUMNS)}. Unpack any archive first."
        )
    return found
