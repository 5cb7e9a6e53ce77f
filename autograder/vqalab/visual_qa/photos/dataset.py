"""A collection as the models take it: features, tokens and the answers' numbers."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from torch import Tensor, nn

from vqalab.data.language import PAD
from vqalab.models.training import Examples
from vqalab.models.vqa import Sizes
from vqalab.visual_qa.photos.backbone import Backbone
from vqalab.visual_qa.photos.collection import Collection, images_of
from vqalab.visual_qa.photos.features import OnProgress, extract
from vqalab.visual_qa.photos.formats import Question
from vqalab.visual_qa.photos.projection import Projection
from vqalab.visual_qa.photos.vocabulary import UNKNOWN, Vocabulary, answer_of


class Trimmed(Examples):
    """A batch is padded to its own longest question. Most are far shorter than the longest."""

    def batch(self, rows: np.ndarray, model: nn.Module) -> list[Tensor]:
        features, tokens = super().batch(rows, model)
        return [features, tokens[:, (tokens != PAD).any(dim=0)]]


class Photos:
    """A collection with its vocabulary and features. Both come from its training part alone."""

    def __init__(self, collection: Collection, backbone: Backbone, on_progress: OnProgress) -> None:
        self.collection, self.backbone = collection, backbone
        self.vocabulary = Vocabulary(collection.training)
        self._scenes = {name: scene for scene, name in enumerate(collection.files)}
        stored = extract(list(collection.files.values()), backbone, on_progress)
        trained_on = [stored[self._scenes[name]] for name in images_of(collection.training)]
        self.projection = Projection.fit(trained_on)
        self.features: Float[np.ndarray, "S R F"] = self.projection.of_all(stored, on_progress)

    @property
    def sizes(self) -> Sizes:
        words = len(self.vocabulary.tokens) + UNKNOWN + 1
        return Sizes(self.features.shape[2], words, len(self.vocabulary.answers))

    @cached_property
    def training(self) -> tuple[Examples, Int[np.ndarray, " N"]]:
        """The questions whose answer is in the vocabulary, and that answer."""
        numbers = {answer: number for number, answer in enumerate(self.vocabulary.answers)}
        answers = np.array([numbers.get(answer_of(q), -1) for q in self.collection.training])
        is_known = answers >= 0
        return self._examples(self.collection.training).select(is_known), answers[is_known]

    @cached_property
    def held_out(self) -> Examples:
        return self._examples(self.collection.held_out)

    @cached_property
    def swapped(self) -> Examples:
        """Each held-out question with another held-out image, which need not be a similar one."""
        scenes, places = np.unique(self.held_out.scene, return_inverse=True)
        return replace(self.held_out, scene=np.roll(scenes, 1)[places])

    def _examples(self, questions: list[Question]) -> Examples:
        scenes = np.array([self._scenes[question.image] for question in questions])
        tokens = self.vocabulary.encode([question.text for question in questions])
        return Trimmed(self.features, scenes, (tokens,))
