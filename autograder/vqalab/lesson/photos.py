"""`PhotoLab`: what the lesson on photographs calls."""

import functools
import traceback
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from IPython.display import display

from vqalab.authoring.output import note, show_table
from vqalab.authoring.snapshot import snapshot
from vqalab.authoring.widgets import interact, show_picture
from vqalab.errors import UsageError, did_you_mean
from vqalab.experiments.figures import curves_figure
from vqalab.experiments.runner import require_device
from vqalab.lesson.lab import Lab
from vqalab.lesson.output import Interrupted
from vqalab.models.catalog import Trained
from vqalab.models.training import Examples
from vqalab.visual_qa.photos import BACKBONE, figures, study
from vqalab.visual_qa.photos.backbone import SIDE, Backbone
from vqalab.visual_qa.photos.collection import VALIDATION, Collection, read_collection
from vqalab.visual_qa.photos.dataset import Photos
from vqalab.visual_qa.photos.features import OnProgress
from vqalab.visual_qa.photos.formats import Question
from vqalab.visual_qa.photos.images import open_photo
from vqalab.visual_qa.photos.priors import Prior, opening_of
from vqalab.visual_qa.photos.vocabulary import require_readable, words_of

_OPENINGS_SHOWN = 10
_MOST_QUESTIONS = 10  # about one photograph of the student's
_UPDATES = 50  # of a line of progress


class _Run(NamedTuple):
    trained: Trained
    made_from: list[Any]  # a snapshot of its parts


def _in_a_cell(method: Callable[..., None]) -> Callable[..., None]:
    """What the student can put right is said in a note, and the cells below still run."""

    @functools.wraps(method)
    def guarded(self: "PhotoLab", *arguments: Any, **settings: Any) -> None:
        if self.lab.idle:
            return
        try:
            method(self, *arguments, **settings)
        except (UsageError, OSError) as error:
            note(str(error))
        except KeyboardInterrupt:
            raise Interrupted("Interrupted. The features extracted so far are kept.") from None

    return guarded


class PhotoLab:
    """The data in `folder`, and models from the parts that `lab` finds.

    Everything is scored on validation images. The test images are left to the command
    `vqalab experiment photos`. `subset` keeps that many images in all.
    """

    def __init__(
        self,
        lab: Lab,
        folder: str | Path,
        *,
        subset: int | None = None,
        backbone: str = BACKBONE,
        device: str = "cpu",
    ) -> None:
        self.lab, self.folder, self.subset = lab, Path(folder).expanduser().absolute(), subset
        self.backbone, self.device = backbone, device
        self._runs: dict[str, _Run] = {}

    @functools.cached_property
    def collection(self) -> Collection:
        if not self.folder.exists():
            raise UsageError(f"This cell waits for the data. Put it in {self.folder}.")
        return read_collection(self.folder, VALIDATION, self.subset)

    @functools.cached_property
    def photos(self) -> Photos:
        require_device(self.device)
        return Photos(self.collection, Backbone(self.backbone, self.device), _progress_line())

    @_in_a_cell
    def browse(self) -> None:
        """Show the validation questions, each with its photograph and its answer."""
        note(self.collection.summary())
        interact(
            lambda question: figures.question_figure(
                figures.held_out_question(self.collection, question)
            ),
            question=range(len(self.collection.held_out)),
        )

    @_in_a_cell
    def priors(self, words: int = 4) -> None:
        """Answer by a question's first `words` alone; show the commonest openings, and all."""
        if not isinstance(words, int) or words < 0:
            raise UsageError("`words` must be a whole number, 0 or more.")
        asked, prior = self.collection.held_out, Prior(self.collection.training, words)
        groups: dict[str, list[Question]] = defaultdict(list)
        for question in asked:
            groups[opening_of(question, words)].append(question)
        commonest = sorted(groups, key=lambda opening: -len(groups[opening]))[:_OPENINGS_SHOWN]
        rows = {f"{each} … → {prior.guess(groups[each][0])}": groups[each] for each in commonest}
        table = {
            label: {
                "share of the questions": len(group) / len(asked),
                "accuracy": study.accuracy(list(map(prior.guess, group)), group, self._consensus()),
            }
            for label, group in (rows | {"All questions": asked}).items()
        }
        show_table(table, "opening → guess")

    @_in_a_cell
    def train(self, *names: str, steps: int | None = None, seed: int = 0) -> None:
        """Train models such as "question_only" and "san" afresh; show their losses and scores."""
        if steps is not None and not (isinstance(steps, int) and steps >= 1):
            raise UsageError("`steps` must be a whole number, 1 or more.")
        for name in names:
            self._runs.pop(name, None)
        consensus = self._consensus()
        models = [each for name in names if (each := self._model(name, steps=steps, seed=seed))]
        if models:
            show_picture(curves_figure({each.title: each.curve for each in models}))
            table = {each.title: study.measure(each, self.photos, consensus) for each in models}
            show_table(table, f"{VALIDATION} images")

    @_in_a_cell
    def attention(self, name: str) -> None:
        """Show where a model looks, for each validation question."""
        if trained := self._model(name):
            interact(
                lambda question: figures.held_out_attention(trained, self.photos, [question]),
                lambda: self._is_current(name, self._parts(name, quietly=True), trained),
                question=range(len(self.photos.held_out)),
            )

    @_in_a_cell
    def ask(self, name: str, file: str | Path, *questions: str) -> None:
        """Put questions of your own to a model, about a JPEG or PNG picture of your own."""
        if not 1 <= len(questions) <= _MOST_QUESTIONS or {*map(type, questions)} != {str}:
            raise UsageError(f"Ask 1 to {_MOST_QUESTIONS} questions, each a string of its own.")
        for text in questions:
            require_readable(Question(str(file), text, (), None))
        photo = open_photo(Path(file).expanduser().absolute(), SIDE)
        if not (trained := self._model(name)):
            return
        vocabulary = self.photos.vocabulary
        used = dict.fromkeys(word for question in questions for word in words_of(question))
        if unknown := [word for word in used if word not in vocabulary.tokens]:
            note(f"The model reads each of these as the same unknown word: {', '.join(unknown)}.")
        features = self.photos.projection(self.photos.backbone([photo])[0])  # (R, F)
        same_scene = np.zeros(len(questions), dtype=int)
        examples = Examples(features[None], same_scene, (vocabulary.encode(questions),))
        asked = [figures.Asked(photo, question) for question in questions]
        show_picture(figures.attention_figure(trained, examples, asked, vocabulary.answers))

    def _consensus(self) -> study.Consensus | None:
        if not self.collection.has_ten_answers:
            return None
        if not (parts := self.lab.model_parts(study.CONSENSUS)):
            raise UsageError(f"Answers from ten people are scored by {study.CONSENSUS}.")
        return parts[study.CONSENSUS]

    def _parts(self, name: str, quietly: bool = False) -> dict[str, Any] | None:
        if name not in study.MODELS:
            raise UsageError(f"No model is called '{name}'{did_you_mean(name, study.MODELS)}")
        return self.lab.model_parts(*study.MODELS[name].blueprint.parts, quietly=quietly)

    def _is_current(self, name: str, parts: object, trained: Trained | None = None) -> bool:
        """Whether the model of this name, which may have to be `trained`, is from these parts."""
        run = self._runs.get(name)
        if run is None or (trained and run.trained is not trained):
            return False
        return run.made_from == snapshot(parts)

    def _model(self, name: str, **settings: Any) -> Trained | None:
        """It is trained if it is new, or if its code has changed. None if a part is missing."""
        if (parts := self._parts(name)) is None:
            return None
        if not self._is_current(name, parts):
            title = study.MODELS[name].blueprint.title
            photos, report = self.photos, _progress_line()
            settings["on_step"] = lambda done, total, _: report(f"Training {title}", done, total)
            try:
                trained = study.train(name, parts, photos, device=self.device, **settings)
            except Exception as error:  # the student's code may raise anything
                cause = traceback.format_exception_only(error)[-1].strip()
                raise UsageError(f"{title} could not be trained. {cause}") from error
            self._runs[name] = _Run(trained, snapshot(parts))
        return self._runs[name].trained


def _progress_line() -> OnProgress:
    line = display({"text/plain": "Starting"}, raw=True, display_id=True)
    shown: set[tuple[str, int]] = set()

    def report(job: str, done: int, total: int) -> None:
        if line and (stage := (job, _UPDATES * done // total)) not in shown:
            shown.add(stage)
            line.update({"text/plain": f"{job}: {done:,} of {total:,}"}, raw=True)

    return report
