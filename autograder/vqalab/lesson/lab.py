"""`Lab`: a notebook's checks, and the models that it trains from the student's parts."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from IPython.display import display

from vqalab import authoring
from vqalab.authoring.output import note, show_table
from vqalab.authoring.snapshot import snapshot
from vqalab.authoring.widgets import show_picture
from vqalab.data import ANSWERS, WORDS, encode, load_split
from vqalab.data.language import EOS, QUESTION_LENGTH
from vqalab.errors import UsageError, did_you_mean
from vqalab.experiments.figures import curves_figure
from vqalab.lesson.output import Interrupted
from vqalab.lesson.parts import STAND_INS
from vqalab.models.catalog import Trained, blueprint, train
from vqalab.models.dialog import DialogModel
from vqalab.models.evaluation import Row, Table, dialog_baselines, evaluate, vqa_baselines

LATER = "a later lesson"
SPLIT = "validation"  # what a notebook shows; only `Lab.test` turns to the test scenes
SETTINGS = ("steps", "learning_rate", "seed", "without", "device", "parts", "label")


@dataclass(frozen=True)
class _Order:
    """What was last asked for under a name. It outlives an interruption, and a wrong answer."""

    model: str
    options: Mapping[str, Any] = field(default_factory=dict)  # for `train`
    parts: Mapping[str, Any] = field(default_factory=dict)  # in place of exercises


@dataclass(frozen=True)
class _Run:
    trained: Trained
    made_from: list[Any]  # a snapshot of its parts
    metrics: Row


class Lab(authoring.Lab):
    """Also trains this course's models.

    A method that needs an exercise that is not started says so, and does nothing more.
    """

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__(namespace)
        self._orders: dict[str, _Order] = {}
        self._runs: dict[str, _Run] = {}
        self._remarks: set[str] = set()

    def train(self, *names: str, **settings: Any) -> None:
        """Train models such as "san" or "mn+disc" afresh; show their losses and validation results.

        Settings are `steps`, `learning_rate`, `seed` and `without` (see
        `vqalab.models.catalog.train`); `parts`, a dict of functions or classes to use in place of
        exercises; and `label`, a name of your own for this run, so that it replaces no other.
        """
        orders = {} if self.idle else _orders(names, settings)
        if not orders:
            return
        self._remarks.clear()  # said again for each new training, but not in every cell after it
        self._orders |= orders
        for name in orders:
            self._runs.pop(name, None)
        if models := self.models(*orders):
            curves = {trained.title: trained.curve for trained in models.values()}
            show_picture(curves_figure(curves))
            self._show_results(models, SPLIT)

    def compare(self, *names: str) -> None:
        """Show the validation results of models side by side."""
        if models := self.models(*names):
            self._show_results(models, SPLIT)

    def test(self, *names: str) -> None:
        """Show results on the test scenes. Do it last: what you choose by is no longer a test."""
        if models := self.models(*names):
            self._show_results(models, "test")

    def models(self, *names: str) -> dict[str, Trained]:
        """The trained models, or none. One is trained if it is new, or if its code has changed."""
        parts = self._parts(names)
        if not parts:
            return {}
        for name in names:
            if not (self._is_current(name, parts[name]) or self._train(name, parts[name])):
                return {}
        return {name: self._runs[name].trained for name in names}

    def still_holds(self, models: Mapping[str, Trained]) -> bool:
        """Whether these models, as `models` gave them, belong to the present answers."""
        parts = self._parts(tuple(models), quietly=True)
        return bool(parts) and all(
            self._is_current(name, parts[name]) and self._runs[name].trained is trained
            for name, trained in models.items()
        )

    def model(self, name: str) -> Trained | None:
        return self.models(name).get(name)

    def metrics(self, *names: str) -> Table:
        """Each model's validation results, under its name."""
        return {name: self._runs[name].metrics for name in self.models(*names)}

    def ask(self, name: str, scene: int, *questions: str) -> None:
        """Put questions of your own to a VQA model, about a validation scene."""
        features = load_split(SPLIT).features
        texts = [question.lower().replace("?", " ").split() for question in questions]
        vocabulary = WORDS[EOS + 1 :]
        if unknown := [word for text in texts for word in text if word not in vocabulary]:
            note(f"The models don't know '{unknown[0]}'. They know: {' '.join(vocabulary)}")
        elif not texts or not all(1 <= len(text) <= QUESTION_LENGTH for text in texts):
            note(f"Ask one or more questions, of 1 to {QUESTION_LENGTH} words each.")
        elif scene not in range(len(features)):
            note(f"The scenes are numbered from 0 to {len(features) - 1}.")
        elif "+" in self._order(name).model:
            note(f"{name} is a dialog model. Ask a VQA model, such as 'san'.")
        elif trained := self.model(name):
            tokens = torch.tensor(encode([" ".join(text) for text in texts]))
            image = torch.tensor(features[[scene] * len(texts)]).float()
            rows = trained.model(image, tokens).softmax(dim=1).tolist()
            answers = (dict(zip(ANSWERS, row, strict=True)) for row in rows)
            show_table(dict(zip(questions, answers, strict=True)))

    def _order(self, name: str) -> _Order:
        return self._orders.get(name, _Order(name))

    def _parts(self, names: tuple[str, ...], quietly: bool = False) -> dict[str, dict[str, Any]]:
        """The parts of each model; nothing, with a note, unless all are to be had."""
        if self.idle:
            return {}
        orders = {name: self._order(name) for name in names}
        try:
            needs = {name: blueprint(order.model).parts for name, order in orders.items()}
        except UsageError as error:
            if not quietly:
                note(str(error))
            return {}
        wanted = [part for name in names for part in needs[name] if part not in orders[name].parts]
        found = self.model_parts(*wanted, quietly=quietly)
        if found is None:
            return {}
        return {
            name: {part: orders[name].parts.get(part, found.get(part)) for part in needs[name]}
            for name in names
        }

    def model_parts(self, *names: str, quietly: bool = False) -> dict[str, Any] | None:
        """From the notebook, a saved file or else a stand-in. None, with a note, if one lacks."""
        parts: dict[str, Any] = {}
        missing: list[str] = []
        remarks: list[str] = []
        for name in dict.fromkeys(names):
            home = self.course.homes.get(name)  # None until its lesson is released
            is_here = home is not None and name in self.namespace
            is_started = is_here and self._verdict(name).status != "not_started"
            found = self._find(name, is_here=is_started)
            if found.file:
                remarks.append(f"Using your {name} from {found.file.name}.")
            if found.file or is_started:
                parts[name] = found.scope[name]
                for used in self._exercises_in(found):
                    status = self._verdict(used, found.scope).status
                    if status == "not_started":
                        missing.append(used)
                    elif status != "passed":
                        remarks.append(f"Your {used} fails its check: this may be slow or mislead.")
            elif name in STAND_INS and not is_here:
                parts[name] = STAND_INS[name]
                remarks.append(f"Using a stand-in for {name}, from {home or LATER}.")
            else:
                missing.append(name)
        if not quietly:
            self._tell(missing, remarks)
        return None if missing else parts

    def _tell(self, missing: list[str], remarks: list[str]) -> None:
        if missing:
            homes = {self.course.homes.get(n, LATER) for n in missing if n not in self.namespace}
            hint = f" Look in {' and '.join(sorted(homes))}." if homes else ""
            note(f"Fill in {' and '.join(missing)} first, then run this cell again.{hint}")
        elif news := [remark for remark in remarks if remark not in self._remarks]:
            note("\n".join(news))
            self._remarks.update(news)

    def _is_current(self, name: str, parts: dict[str, Any]) -> bool:
        return name in self._runs and self._runs[name].made_from == snapshot(parts)

    def _train(self, name: str, parts: dict[str, Any]) -> _Run | None:
        order = self._order(name)
        title = blueprint(name).title if name == order.model else name
        status = display({"text/plain": f"{title}: starting"}, raw=True, display_id=True)

        def report(done: int, total: int, loss: float) -> None:
            if status and (done % 25 == 0 or done == total):
                line = f"{title}: step {done} of {total}, loss {loss:.3f}"
                status.update({"text/plain": line}, raw=True)

        self._runs.pop(name, None)
        try:
            trained = train(order.model, parts, on_step=report, **order.options)
            metrics = evaluate(trained, split=SPLIT)
            self._runs[name] = _Run(replace(trained, title=title), snapshot(parts), metrics)
        except KeyboardInterrupt:
            raise Interrupted(f"{title} was interrupted. It starts again when needed.") from None
        except Exception as error:  # the student's code may raise anything
            cause = traceback.format_exception_only(error)[-1].strip()
            note(f"{title} could not be trained. {cause}")
        return self._runs.get(name)

    def _show_results(self, models: Mapping[str, Trained], split: str) -> None:
        is_dialog = isinstance(next(iter(models.values())).model, DialogModel)
        table = dialog_baselines(split) if is_dialog else vqa_baselines(split)
        for name, trained in models.items():
            known = self._runs[name].metrics if split == SPLIT else None
            table[trained.title] = known or evaluate(trained, split=split)
        show_table(table, f"{split} scenes")


def _orders(names: tuple[str, ...], settings: Mapping[str, Any]) -> dict[str, _Order]:
    """What `Lab.train` is asked for; nothing, with a note, if that makes no sense."""
    options = dict(settings)
    parts, label = options.pop("parts", {}), options.pop("label", None)
    try:
        used = [part for name in names for part in blueprint(name).parts]
    except UsageError as error:
        note(str(error))
        return {}
    if unknown := [key for key in settings if key not in SETTINGS]:
        note(f"There is no setting '{unknown[0]}'{did_you_mean(unknown[0], SETTINGS)}")
    elif label and len(names) != 1:
        note("A label names one run. Train one model at a time.")
    else:
        if unused := [part for part in parts if part not in used]:
            note(f"'{unused[0]}' changes nothing: the parts here are {', '.join(used)}.")
        return {label or name: _Order(name, options, parts) for name in names}
    return {}
