import hashlib
import re
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pytest

from vqalab.data import (
    ANSWERS,
    DIALOG_ANSWERS,
    KINDS,
    TEMPLATES,
    WORDS,
    encode,
    load_dataset,
    load_split,
)
from vqalab.data.cache import cached
from vqalab.data.dataset import generate_split, to_arrays
from vqalab.data.scoring import (
    accuracy_by_type,
    candidate_places,
    correct,
    lookup_scores,
    summarize_places,
)
from vqalab.errors import UsageError


@pytest.fixture(scope="module")
def data():
    return load_dataset()


def test_the_statistics_are_the_lectures(data):
    train, test = data.train, data.test
    assert (len(ANSWERS), len(set(DIALOG_ANSWERS)), len(set(WORDS))) == (13, 129, 42)
    assert (train.features.shape, test.images.shape) == ((4000, 64, 34), (400, 32, 32, 3))
    assert len(train.questions) == pytest.approx(14265, rel=0.02)
    assert len(test.questions) == pytest.approx(1443, rel=0.02)
    assert len(set(train.rounds.template)) == len(TEMPLATES) == 11
    assert train.rounds.follow_up.mean() == pytest.approx(0.44, abs=0.02)
    prior = lookup_scores(train.questions.type, train.questions.answer, test.questions.type, 13)
    assert accuracy_by_type(prior, test.questions)["overall"] == pytest.approx(0.385, abs=0.02)


def test_validation_scenes_are_new_and_each_round_offers_its_truth(data):
    validation = load_split("validation")
    seen = {image.tobytes() for split in (data.train, data.test) for image in split.images}
    assert len({image.tobytes() for image in validation.images} - seen) == 400
    assert ((validation.candidates == validation.rounds.answer[:, None]).sum(axis=1) == 1).all()
    assert load_split("test").candidates is data.candidates
    with pytest.raises(UsageError, match="validation or test"):
        load_split("dev")


class Oracle:
    """Answers from a question's text and the grid alone. It shares no code with the generators."""

    def __init__(self, cells):
        self.grid = {at: KINDS[kind].split() for at, kind in np.ndenumerate(cells) if kind >= 0}
        self.it = None

    def matching(self, words):
        wanted = {word.removesuffix("s") for word in words.split()} - {"object"}
        return [at for at, kind in self.grid.items() if wanted <= set(kind)]

    def the(self, words):
        if words != "it":
            (self.it,) = self.matching(words.removeprefix("the "))
        return self.it

    def beside(self, relation, words):
        row, column = self.the(words)
        row += (relation == "below") - (relation == "above")
        column += (relation == "right of") - (relation == "left of")
        return self.grid.get((row, column))

    def question(self, text):
        if match := re.fullmatch("how many (.*) are there", text):
            return str(len(self.matching(match[1])))
        if match := re.search("(left of|right of|above|below) (.*)", text):
            kind = self.beside(*match.groups()) or ["nothing"] * 2
        else:
            kind = self.grid[self.the(text.partition(" is ")[2])]
        return kind[text.startswith("what shape")]

    def round(self, text):
        if match := re.fullmatch("how many (.*)s are there", text):
            number = len(self.matching(match[1]))
            return f"{['no', 'one', 'two', 'three', 'four'][number]} {match[1]}" + "s" * (
                number != 1
            )
        if match := re.fullmatch("what is (.*) (it)", text):
            kind = self.beside(*match.groups())
            return f"a {' '.join(kind)}" if kind else "nothing"
        if text.startswith("where is"):
            row, column = self.the(text.removeprefix("where is "))
            return f"{['top', 'middle', 'bottom'][row]} {['left', 'center', 'right'][column]}"
        return f"it is {'a ' * text.startswith('what shape')}{self.question(text)}"


@pytest.mark.parametrize("name", ["train", "test"])
def test_an_oracle_confirms_every_answer(data, name):
    split = getattr(data, name)
    oracles = [Oracle(cells) for cells in split.cells]
    for row, scene in enumerate(split.rounds.scene):
        question, answer = split.rounds.text(row)
        assert oracles[scene].round(question) == answer, (row, question)
    for row, scene in enumerate(split.questions.scene):
        question, answer = split.questions.text(row)
        assert oracles[scene].question(question) == answer, (row, question)


def test_the_pictures_show_the_objects(data):
    palette = {"red": (217, 38, 38), "green": (38, 178, 51), "blue": (51, 89, 230)}
    palette |= {"yellow": (235, 209, 26), "none": (230, 230, 230)}
    outlines = defaultdict(list)
    for image, cells in zip(data.test.images.astype(int), data.test.cells, strict=True):
        assert 2 <= (cells >= 0).sum() <= 4
        for (row, column), kind in np.ndenumerate(cells):
            cell = image[1 + 10 * row : 11 + 10 * row, 1 + 10 * column : 11 + 10 * column]
            ink = 230 - cell.min(axis=2)
            darkest = cell.reshape(-1, 3)[ink.argmax()]
            color = min(palette, key=lambda name: np.abs(darkest - palette[name]).sum())
            assert color == (KINDS[kind].split()[0] if kind >= 0 else "none")
            if kind >= 0:
                rows, columns = np.nonzero(ink > 0.65 * ink.max())
                fill = len(rows) / (np.ptp(rows) + 1) / (np.ptp(columns) + 1)
                outlines[KINDS[kind].split()[1]].append((fill, rows.mean() - 4.5))
    # How much of its bounding box a shape fills, and how far below its cell's centre it weighs.
    for shape, expected in {"square": (1, 0), "circle": (0.8, 0), "triangle": (0.6, 1.1)}.items():
        assert np.mean(outlines[shape], axis=0) == pytest.approx(expected, abs=0.1)


def test_a_round_sees_only_earlier_rounds_and_knows_its_referent(data):
    rounds = data.test.rounds
    for row in range(len(rounds)):
        turn, first = row % 5, row - row % 5
        question, answer = rounds.text(row)
        assert rounds.visible[row].tolist() == [t < turn for t in range(5)]
        assert (rounds.history[first : first + 5, turn] == encode([f"{question} {answer}"])).all()
        describing = [t for t in range(turn) if " the " in rounds.text(first + t)[0]]
        assert rounds.referent[row] == (describing[-1] if question.endswith(" it") else -1)
        assert np.flatnonzero(rounds.relevance[row] == 1).tolist() == [rounds.answer[row]]


def test_candidates_are_distinct_shuffled_and_hard(data):
    train, test = data.train.rounds, data.test.rounds
    popular = {answer for answer, _ in Counter(train.answer.tolist()).most_common(25)}
    usual = [set(train.answer[train.template == index].tolist()) for index in range(11)]
    for shown, answer, template in zip(data.candidates, test.answer, test.template, strict=True):
        assert len(set(shown)) == 100
        assert {answer} | popular | usual[template] <= set(shown.tolist())
    assert (data.candidates == test.answer[:, None]).argmax(axis=1).mean() == pytest.approx(
        49.5, abs=3
    )


def test_the_same_seed_gives_the_same_data_on_any_machine(data):
    """Features are sums of floats, so they agree only up to rounding."""
    digest = hashlib.sha256()
    for name, array in to_arrays(data).items():
        if not name.endswith("features"):
            digest.update((2 * array.astype(np.float32)).astype("<i2").tobytes())
    assert digest.hexdigest()[:16] == "68c0c2d25a42c9ca"
    assert data.test.features.mean(dtype=np.float64) == pytest.approx(0.61814, abs=1e-4)
    fresh = generate_split("test", 0, 50)
    assert np.array_equal(fresh.images, data.test.images[:50])
    assert np.array_equal(fresh.rounds.history, data.test.rounds.history[:250])
    assert np.allclose(fresh.features, data.test.features[:50], atol=0.02)
    assert not np.array_equal(generate_split("test", 1, 50).cells, fresh.cells)


def test_any_damage_to_the_cache_is_repaired(tmp_path):
    path, arrays = tmp_path / "cache.npz", {"a": np.arange(5), "b": np.ones((2, 2))}
    cached(path, lambda: arrays)
    whole = path.read_bytes()
    cut = [whole[:length] for length in range(0, len(whole), 37)]
    flipped = [whole[:i] + bytes([whole[i] ^ 9]) + whole[i + 1 :] for i in range(0, len(whole), 3)]
    for content in cut + flipped:
        path.write_bytes(content)
        for make in (lambda: arrays, lambda: pytest.fail("the file was not repaired")):
            np.testing.assert_equal(cached(path, make), arrays)


def test_a_cache_that_cannot_be_written_is_not_an_error(tmp_path):
    (tmp_path / "file").touch()
    assert cached(tmp_path / "file" / "cache.npz", lambda: {"a": np.arange(3)})["a"].sum() == 3


def test_two_processes_fill_the_cache_at_once_and_only_one_works(tmp_path):
    script = """if True:
        import os, sys, time, pathlib, numpy
        from vqalab.data.cache import cached
        def make():
            time.sleep(0.5)
            return {"maker": numpy.array([os.getpid()])}
        print("ready", flush=True)
        input()
        print(cached(pathlib.Path(sys.argv[1]), make)["maker"][0], "torch" in sys.modules)
    """
    command = [sys.executable, "-c", script, tmp_path / "new" / "cache.npz"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    both = [subprocess.Popen(command, **pipes) for _ in range(2)]
    assert [process.stdout.readline() for process in both] == ["ready\n"] * 2
    for process in both:
        process.stdin.write("go\n")
    first, second = (process.communicate()[0] for process in both)
    assert first == second and first.endswith("False\n")


def test_ties_count_against_the_model():
    scores, answer = np.array([[1.0, 1, 0, 2], [0, 5, 1, 9], [3, 3, 3, 3]]), np.array([0, 1, 2])
    places = candidate_places(scores, answer, np.array([[2, 1, 0]] * 3))
    assert places.tolist() == [2, 1, 3]
    assert correct(scores[:, :3], answer).tolist() == [False, True, False]
    assert summarize_places(np.array([1, 5, 10, 20])) == pytest.approx(
        {"MRR": 0.3375, "R@1": 0.25, "R@5": 0.5, "R@10": 0.75, "mean rank": 9}
    )


def test_a_typed_question_is_encoded_or_refused_with_the_cause():
    assert (encode(["What color is it?"]) == encode(["what color is it"])).all()
    with pytest.raises(UsageError, match="'purple'"):
        encode(["where is the purple circle"])
    with pytest.raises(UsageError, match="at most 10"):
        encode(["it " * 11])
