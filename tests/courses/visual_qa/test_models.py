from itertools import pairwise

import numpy as np
import pytest
import torch

from gate_answers import BROKEN, OFFICIAL
from vqalab.data import encode, load_dataset
from vqalab.data.features import extract_features
from vqalab.errors import UsageError
from vqalab.models import cnn
from vqalab.models.catalog import DECODERS, ENCODERS, VQA_MODELS, blueprint, examples_for, train
from vqalab.models.evaluation import evaluate
from vqalab.models.text import Reader
from vqalab.models.writing import greedy_decode, written_answers

DIALOG_MODELS = [f"{encoder}+{decoder}" for encoder in ENCODERS for decoder in DECODERS]


def build(name):
    torch.manual_seed(0)
    model = blueprint(name).build(OFFICIAL)
    examples, answers = examples_for(model, load_dataset().test)
    return model, examples.batch(np.arange(10), model), torch.tensor(answers[:10])


@pytest.mark.parametrize(
    ("name", "count"),
    {
        "lstm_product": 43_213,
        "san": 55_695,
        "hiecoatt": 122_131,
        "none+disc": 252_800 - 33_280,  # the lecture also counts a history LSTM that is never used
        "lf+disc": 256_896,
        "lf+gen": 259_626,
        "hre+disc": 290_176,
        "hre+gen": 292_906,
        "mn+disc": 252_800,
        "mn+gen": 255_530,
    }.items(),
)
def test_parameter_counts_are_the_lectures(name, count):
    assert sum(each.numel() for each in blueprint(name).build(OFFICIAL).parameters()) == count


@pytest.mark.parametrize("name", [*VQA_MODELS, "san1", "san3", *DIALOG_MODELS])
def test_a_model_scores_each_row_alone_and_every_layer_learns(name):
    model, inputs, answers = build(name)
    scores = model(*inputs)
    assert scores.shape == (10, 129 if "+" in name else 13)
    for row in (0, 8):  # a first round, with no history, and a later one
        alone = model(*(each[[row]] for each in inputs))
        torch.testing.assert_close(alone[0], scores[row], atol=1e-4, rtol=1e-4)
    model.loss(answers, *inputs).backward()
    assert not [n for n, p in model.named_parameters() if p.ndim > 1 and not p.grad.abs().sum() > 0]


@pytest.mark.parametrize("encoder", ["lf", "hre", "mn", "moving"])
def test_an_encoder_reads_exactly_the_visible_rounds_wherever_they_sit(encoder):
    model, (features, tokens, history, _), _ = build(f"{encoder}+disc")
    visible = torch.tensor([False, True, False, True, False]).repeat(10, 1)
    before = model(features, tokens, history, visible)
    for turn in range(5):
        changed = history.clone()
        changed[:, turn] = torch.tensor(encode(["what is above it a blue square"]))
        difference = (model(features, tokens, changed, visible) - before).abs().max()
        assert (difference > 1e-5) == visible[0, turn]


def test_a_generative_score_is_the_likelihood_of_the_words_and_eos():
    decoder, encoding = build("none+gen")[0].decoder, torch.randn(1, 64)
    tokens, total = encode(["<bos> top left <eos>"], 4)[0].tolist(), 0
    state = (encoding, torch.zeros(1, 64))
    for word, following in pairwise(tokens):
        output, state = decoder.lstm(decoder.embedding.weight[[word]], state)
        total += decoder.next_word(output)[0].log_softmax(dim=0)[following]
    torch.testing.assert_close(decoder(encoding)[0, 0], total)


def test_greedy_decoding_writes_what_the_decoder_has_learnt_and_stops_at_eos():
    decoder, answers = build("none+gen")[0].decoder, torch.tensor([0, 16, 28, 128])
    encoding, optimizer = torch.randn(4, 64), torch.optim.Adam(decoder.parameters(), 0.03)
    for _ in range(60):
        optimizer.zero_grad()
        decoder.loss(encoding, answers).backward()
        optimizer.step()
    assert greedy_decode(decoder, encoding).tolist() == decoder.answers[answers, 1:].tolist()
    with pytest.raises(UsageError, match="cannot write"):
        written_answers(train("none+disc", OFFICIAL, steps=1))


@pytest.mark.parametrize("length", [4, 11, 14])
def test_the_reader_stops_at_the_last_word_and_reads_repeats_alike(length):
    reader = Reader(8)
    tokens = torch.tensor(encode(["where is it", "", "four " * length, "where is it"], length))
    expected = [reader.lstm(reader.embedding(row[row > 0]))[0][-1] for row in tokens[[0, 2, 3]]]
    torch.testing.assert_close(reader(tokens)[[0, 2, 3]], torch.stack(expected))
    assert not reader(tokens)[1].any()


def test_a_trained_model_beats_the_prior_by_looking_and_a_seed_repeats_it():
    trained = train("ibowimg", OFFICIAL, steps=400)
    assert (
        evaluate(trained)["overall"] > 0.5 > 0.43 > evaluate(trained, swap_images=True)["overall"]
    )
    again, other = (train("ibowimg", OFFICIAL, steps=1, seed=seed).curve[0] for seed in (0, 1))
    assert again == trained.curve[0] != other


def test_held_out_pairs_never_reach_the_model():
    data, seen = load_dataset().train, []

    class Spy(OFFICIAL["ConcatFusion"]):
        def forward(self, v, q):
            seen.extend(v.tolist())
            return super().forward(v, q)

    train("ibowimg", {**OFFICIAL, "ConcatFusion": Spy}, steps=2, without=("red circle",))
    means = torch.tensor(data.features).float().mean(dim=1)
    scenes = torch.cdist(torch.tensor(seen).double(), means.double()).argmin(dim=1)
    assert data.holds(["red circle"]).mean() > 0.2
    assert not data.holds(["red circle"])[scenes].any()


@pytest.mark.parametrize(
    ("name", "parts", "settings", "cause"),
    [
        ("mn", OFFICIAL, {}, "no model 'mn'"),
        ("san", {}, {}, "needs SANLayer"),
        ("san", OFFICIAL, {"steps": 0}, "at least one step"),
        ("san", OFFICIAL, {"without": ("pink circle",)}, "'pink circle'"),
        ("lstm_product", BROKEN["lstm_product", "NaN scores"], {}, "step 1. Check ProductFusion"),
    ],
)
def test_training_that_cannot_work_says_why(name, parts, settings, cause):
    with pytest.raises(UsageError, match=cause):
        train(name, parts, **settings)


def test_the_cnn_command_writes_weights_that_numpy_runs_as_torch_does(tmp_path, monkeypatch):
    model, images = cnn.RegionLabeller(), load_dataset().test.images[:4]
    monkeypatch.setattr(cnn, "RegionLabeller", lambda: model)
    cnn.main(tmp_path / "cnn.safetensors", steps=3, scenes=20)
    expected = model.features(torch.tensor(images).float()).flatten(2).mT.detach()
    features = extract_features(images, tmp_path / "cnn.safetensors")
    np.testing.assert_allclose(features[..., :32], expected, atol=2e-3, rtol=2e-3)
    assert features[0, [0, 7, 63], 32:].tolist() == [[-1, -1], [-1, 1], [1, 1]]
