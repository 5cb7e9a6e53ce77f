"""Words and answers as numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from vqalab.data.language import PAD
from vqalab.errors import UsageError
from vqalab.visual_qa.photos.answers import normalised
from vqalab.visual_qa.photos.formats import Question

UNKNOWN = PAD + 1  # the token of every word outside the vocabulary
MOST_WORDS, MOST_ANSWERS = 20_000, 1000
LONGEST_QUESTION = 64  # words
LONGEST_TEXT = 1000  # characters, of a question or an answer


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFC", text).lower())


def require_readable(question: Question) -> None:
    about = f"'{question.text[:60]}', about {question.image},"
    if max(map(len, (question.text, *question.answers))) > LONGEST_TEXT:
        raise UsageError(f"{about} or its answer has more than {LONGEST_TEXT} characters.")
    if not 1 <= len(words_of(question.text)) <= LONGEST_QUESTION:
        raise UsageError(f"{about} must have 1 to {LONGEST_QUESTION} words.")


def answer_of(question: Question) -> str:
    """The answer to learn: the only one, or the one that most people gave."""
    if len(set(question.answers)) == 1:
        return question.answers[0]
    return Counter(map(normalised, question.answers)).most_common(1)[0][0]


class Vocabulary:
    """The words and answers of the training questions, commonest first."""

    def __init__(self, training: Sequence[Question]) -> None:
        words = Counter(word for question in training for word in words_of(question.text))
        # A word that occurs once stays unknown, so that the model learns what to make of those.
        known = [word for word, count in words.most_common(MOST_WORDS) if count > 1]
        self.tokens = {word: token for token, word in enumerate(known, start=UNKNOWN + 1)}
        answers = Counter(map(answer_of, training))
        self.answers = [answer for answer, _ in answers.most_common(MOST_ANSWERS)]

    def encode(self, texts: Sequence[str]) -> Int[np.ndarray, "N T"]:
        """Padded on the right."""
        rows = [[self.tokens.get(word, UNKNOWN) for word in words_of(text)] for text in texts]
        tokens = np.full((len(rows), max(map(len, rows))), PAD, dtype=np.int64)
        for padded, row in zip(tokens, rows, strict=True):
            padded[: len(row)] = row
        return tokens
