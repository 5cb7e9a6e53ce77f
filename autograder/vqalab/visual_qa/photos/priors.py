"""What the wording of a question gives away, found by counting."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from vqalab.visual_qa.photos.formats import Question
from vqalab.visual_qa.photos.vocabulary import answer_of, words_of


def opening_of(question: Question, length: int) -> str:
    return " ".join(words_of(question.text)[:length])


class Prior:
    """Gives the commonest training answer to questions that open with the same `length` words.

    With a length of 0, and for an opening that is new, that is the commonest answer of all.
    """

    def __init__(self, training: Sequence[Question], length: int) -> None:
        self.length = length
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for question in training:
            counts[opening_of(question, length)][answer_of(question)] += 1
        self._guesses = {opening: seen.most_common(1)[0][0] for opening, seen in counts.items()}
        self._commonest = Counter(map(answer_of, training)).most_common(1)[0][0]

    def guess(self, question: Question) -> str:
        return self._guesses.get(opening_of(question, self.length), self._commonest)
