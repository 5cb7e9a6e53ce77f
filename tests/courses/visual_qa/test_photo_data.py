"""Photographs and their questions, as publishers ship them and as people save them."""

import unicodedata

import numpy as np
import pytest
from PIL import Image

from gate_answers import OFFICIAL
from photo_support import QUESTION, daquar_lines, own_folder, save_wall, vqa_folder
from vqalab.errors import UsageError
from vqalab.visual_qa.photos import images, study
from vqalab.visual_qa.photos.answers import normalised
from vqalab.visual_qa.photos.collection import read_collection
from vqalab.visual_qa.photos.formats import Question
from vqalab.visual_qa.photos.images import open_photo
from vqalab.visual_qa.photos.priors import Prior
from vqalab.visual_qa.photos.vocabulary import UNKNOWN, Vocabulary

ORIENTATION = 0x0112  # the EXIF tag


def images_of(questions):
    return {question.image for question in questions}


def half_dark():
    """Black on the left, white on the right."""
    return Image.fromarray(np.repeat(np.uint8([[0, 255]]), 32, axis=1).repeat(32, axis=0))


def with_clear_right_half():
    picture = Image.new("RGBA", half_dark().size, "black")
    picture.putalpha(half_dark().point(lambda value: 255 - value))
    return picture


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("grey.JPG", half_dark()),
        ("print.jpeg", half_dark().convert("CMYK")),
        ("palette.PNG", half_dark().convert("P")),
        ("one bit.png", half_dark().convert("1")),
        ("sixteen bits.png", Image.fromarray(np.asarray(half_dark()).astype(np.uint16) * 257)),
        ("alpha.png", with_clear_right_half()),
        ("grey and alpha.png", with_clear_right_half().convert("LA")),
    ],
)
def test_every_kind_of_file_gives_the_same_picture(tmp_path, name, picture):
    picture.save(tmp_path / name)
    opened = np.asarray(open_photo(tmp_path / name, 224), dtype=int)
    assert np.abs(opened - np.asarray(half_dark().convert("RGB"))).max() <= 2


@pytest.mark.parametrize("name", ["phone.jpg", "phone.png"])
def test_a_picture_is_turned_upright(tmp_path, name):
    exif = Image.Exif()
    exif[ORIENTATION] = 6  # to be turned clockwise
    half_dark().transpose(Image.Transpose.ROTATE_90).save(tmp_path / name, exif=exif)
    opened = np.asarray(open_photo(tmp_path / name, 224), dtype=int)
    assert np.abs(opened - np.asarray(half_dark().convert("RGB"))).max() <= 2


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_file_that_was_cut_short_is_named(tmp_path, name, share):
    save_wall(file := tmp_path / name, 0)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(UsageError, match=name):
        open_photo(file, 224)


def test_a_picture_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 10**6)
    Image.new("1", (1001, 1000)).save(tmp_path / "vast.png")
    with pytest.raises(UsageError, match="more than 1 million pixels"):
        open_photo(tmp_path / "vast.png", 224)


@pytest.mark.parametrize(
    "files",
    [
        {"qa.894.raw.train.txt": [1, 2, 3], "qa.894.raw.test.txt": [4, 5]},
        {"qa.894.raw.txt": [1, 2, 3, 4, 5], "train.txt": "1 2 3", "test.txt": "4 5"},
    ],
)
def test_daquar_keeps_its_split_and_its_single_answers(tmp_path, files):
    for number in range(1, 6):
        save_wall(tmp_path / "nyu_depth_images" / f"image{number}.png", number)
    for name, numbers in files.items():
        if isinstance(numbers, str):
            text = "\r\n".join(f"image{number}" for number in numbers.split())
        else:
            text = daquar_lines(numbers) + f"what is in the image{numbers[0]} ?\nbed, lamp\n"
        (tmp_path / name).write_text(text)
    collection = read_collection(tmp_path)
    assert [question.image for question in collection.training] == ["image1", "image2", "image3"]
    assert [question[:3] for question in collection.held_out] == [
        ("image4", f"{QUESTION}?", ("green",)),
        ("image5", f"{QUESTION}?", ("blue",)),
    ]


def test_a_split_is_made_by_image_and_validation_never_touches_the_test(tmp_path):
    own_folder(tmp_path, 20)
    with (tmp_path / "questions.csv").open("a") as file:  # other spellings of the same files
        file.writelines(f"\nPictures\\WALL{number},is it dark?,no" for number in range(20))
    test, validation = read_collection(tmp_path), read_collection(tmp_path, "validation")
    assert len(set(test.files.values())) == len(test.files) == 20
    assert (len(test.training), len(test.held_out)) == (32, 8)
    assert not images_of(test.training) & images_of(test.held_out)
    assert not images_of(validation.training) & images_of(validation.held_out)
    assert set(validation.files) == images_of(test.training)
    subset = read_collection(tmp_path, subset=10)
    assert len(subset.files) == 10 and images_of(subset.held_out) < images_of(test.held_out)


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    names = ["café.JPG", "b.png", "c.png"]
    for number, name in enumerate(names):
        save_wall(tmp_path / unicodedata.normalize("NFD", name), number)
    rows = zip(names, ["Train", "test", "test"], strict=True)
    lines = [f'{name};"What; here?"; Light  Red. ;{split}' for name, split in rows]
    above = ["sep=;", "My rooms, by day;;;", ""]
    text = "\r\n".join([*above, "Image;Question ;ANSWER;Split", *lines, ";;;", ""])
    (tmp_path / "Mine.CSV").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "photos.csv").write_text("model,accuracy\n")
    assert read_collection(tmp_path).training == [
        Question("café.JPG", "What; here?", ("light red",), "train")
    ]


@pytest.mark.parametrize(
    ("table", "told"),
    [
        (b"", "lacks the column 'image'"),
        (b"image,question\n", "lacks the column 'answer'"),
        (b"image,question,answer\n", "too few images"),
        (b"image,question,answer\nwall0.jpg,what?,\n", r"csv:2: the answer is missing"),
        (b"image,question,answer\nwall0.jpg,so, what?,red\n", "Put quotes"),
        (b'image,question,answer\nwall0.jpg,"what?,red\n', "csv:2"),
        (b"image,question,answer\nwall0.jpg,caf\xe9?,red\n", "not UTF-8"),
        (b"image,question,answer\nwall0,a,b\nwall1,a,b\ngone.png,a,b", "such as gone.png"),
        (b"image,question,answer,split\nwall0,a,b,train\nwall0.jpg,a,b,test", "in both"),
        (b"image,question,answer,split\nwall0,a,b,dev", "train or test"),
        (b"image,question,answer\nwall0," + b"a" * 1001 + b",b", "more than 1000 characters"),
        (b"image,question,answer\nwall0," + b"a " * 65 + b",b", "1 to 64 words"),
        (b"image,question,answer\nwall0,?,b", "1 to 64 words"),
        (b"image,question,answer,Answer\nwall0,a,b,c", "two columns called 'answer'"),
    ],
)
def test_a_fault_in_a_table_is_named(tmp_path, table, told):
    (own_folder(tmp_path, 2) / "questions.csv").write_bytes(table)
    with pytest.raises(UsageError, match=told):
        read_collection(tmp_path)


def test_a_name_that_two_images_have_needs_its_folder(tmp_path):
    for number, name in enumerate(["Day/1.jpg", "Night/1.jpg", "Old/Day/1.jpg"]):
        save_wall(tmp_path / name, number)
    table = "image,question,answer\nDay/1.jpg,a,b\nnight/1,a,b\nOld\\Day\\1.JPG,a,b"
    (tmp_path / "questions.csv").write_text(table)
    assert len(set(read_collection(tmp_path).files.values())) == 3
    (tmp_path / "questions.csv").write_text(f"{table}\n1.jpg,a,b")
    with pytest.raises(UsageError, match="could be"):
        read_collection(tmp_path)


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"qa.894.raw.train.txt": daquar_lines([1])}, "Put qa.894.raw.test.txt beside"),
        ({"qa.894.raw.txt": daquar_lines([1]), "test.txt": "image1"}, "Put train.txt beside"),
        ({"qa.894.raw.txt": "what is in the image1 ?\n"}, "txt:1: this question has no answer"),
        ({"qa.894.raw.txt": "<html>\nNot found"}, "txt:1 should be a question"),
    ],
)
def test_a_fault_in_daquar_is_named(tmp_path, files, told):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=told):
        read_collection(tmp_path)


def test_a_wrong_folder_is_named(tmp_path):
    with pytest.raises(UsageError, match="is not a folder"):
        read_collection(tmp_path / "absent")
    with pytest.raises(UsageError, match="holds no questions"):
        read_collection(tmp_path)
    annotations = next(vqa_folder(tmp_path, lambda _: ["red"] * 10).glob("*val*annotations.json"))
    annotations.write_text(annotations.read_text()[:-40])
    with pytest.raises(UsageError, match="not a whole file"):
        read_collection(tmp_path)
    annotations.unlink()
    with pytest.raises(UsageError, match=f"needs {annotations.name}"):
        read_collection(tmp_path)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("The Two dogs.", "2 dogs"),
        ("none", "0"),
        ("eleven", "eleven"),
        ("1,000", "1000"),
        ("2.5", "2.5"),
        ("black/white", "black white"),
        ("red, white,blue", "red whiteblue"),  # a mark beside a space goes everywhere
        ("t-shirt", "t shirt"),
        ("10:30", "10:30"),
        ("dont\tknow!", "don't know"),
        ("man's", "man's"),
        ("a", ""),
    ],
)
def test_answers_are_normalised_by_the_official_rules(answer, expected):
    assert normalised(answer) == expected


@pytest.mark.parametrize(
    ("prediction", "people", "expected"),
    [
        ("2", ["3"] * 10, 0),
        ("2", ["two"] + ["3"] * 9, 0.3),
        ("Two", ["two", "2."] + ["3"] * 8, 0.6),
        ("dog", ["a dog", "the dog", "Dog"] + ["cat"] * 7, 0.9),
        ("dog", ["dog"] * 4 + ["cat"] * 6, 1),
        ("two", ["two "] * 10, 1),
        ("2", ["two"] * 10, 0),  # where all ten agree, the official script normalises nothing
    ],
)
def test_vqa_files_are_scored_by_the_official_rules(tmp_path, prediction, people, expected):
    asked = read_collection(vqa_folder(tmp_path, lambda _: people)).held_out
    score = study.accuracy([prediction] * len(asked), asked, OFFICIAL["vqa_accuracy"])
    assert score == pytest.approx(expected)


def test_vqa_answers_meet_their_questions_by_id(tmp_path):
    collection = read_collection(vqa_folder(tmp_path, lambda number: [str(number)] * 10))
    found = {collection.files[q.image].name: q.answers[0] for q in collection.held_out}
    assert found == {f"COCO_val2014_00000000000{number}.jpg": number for number in "345"}


def test_the_vocabulary_and_the_prior_come_from_the_questions():
    pairs = [("How many cups?", "2"), ("how many", "2"), *[("What colour?", "red")] * 3]
    training = [Question("a", text, (answer,), None) for text, answer in pairs]
    vocabulary = Vocabulary(training)
    how, many = vocabulary.tokens["how"], vocabulary.tokens["many"]
    assert vocabulary.answers == ["red", "2"]
    assert vocabulary.encode(["HOW many cups", "Why?"]).tolist() == [
        [how, many, UNKNOWN],
        [UNKNOWN, 0, 0],
    ]
    asked = [Question("b", text, ("3",), None) for text in ("How many beds?", "Where?")]
    assert list(map(Prior(training, 2).guess, asked)) == ["2", "red"]
