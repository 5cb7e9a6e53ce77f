"""A gate: a worker trains a model with the student's parts, and the judge marks its predictions."""

from dataclasses import replace

import numpy as np

from vqalab.engine.checking.responses import Session, ask
from vqalab.engine.diagnosis.explain import Writer
from vqalab.engine.judging.host import Host, Programs, written
from vqalab.engine.model.plain import Arrays
from vqalab.engine.model.verdict import Verdict
from vqalab.engine.sources.suite import Suite

MOST_CURVE_POINTS, LARGEST_LOSS = 5000, 1e9


def train_gate(host: Host, suite: Suite, name: str, parts: Programs) -> Verdict:
    """Its score is a share of 1."""
    gate, limits = suite.catalogue.gates[name], host.course.limits
    writer = Writer(name, limits, written(parts))
    request = {"do": "train", "name": name, "trainer": gate.trainer}

    def train(session: Session) -> Verdict:
        if error := host.load(session, parts):
            return writer.did_not_train(error)
        exam = suite.exam(name)
        outcome = ask(session, request | {"seconds": limits.gate_cpu_seconds}, exam.inputs)
        if outcome.error:
            return writer.did_not_train(outcome.error)
        return replace(
            gate.assess(exam, outcome.arrays).verdict(name), curve=_curve(outcome.arrays)
        )

    return host.attempt(train, parts)


def _curve(results: Arrays) -> list[float]:
    """The worker may have sent anything, and JSON must be able to hold it."""
    losses = results.get("curve", np.zeros(0)).ravel()[:MOST_CURVE_POINTS].astype(float)
    return losses[np.isfinite(losses)].clip(-LARGEST_LOSS, LARGEST_LOSS).round(4).tolist()
