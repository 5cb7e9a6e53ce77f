"""Training gates: a small model built from the student's parts has to learn.

The judge sets and marks each exam (`exams`, NumPy only); the worker trains (`training`).
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class GatedModel:
    model: str  # its name in `vqalab.models.catalog`
    parts: tuple[str, ...]  # the exercises that must run
    question_types: tuple[str, ...] = ()  # those that it is asked; by default, all
    kernel_size: int | None = None  # in place of the model's own
    stressed_type: str | None = None  # of question: it is taught more often, and so learnt sooner

    @property
    def is_dialog(self) -> bool:
        return "+" in self.model

    @property
    def reads_history(self) -> bool:
        return self.is_dialog and not self.model.startswith("none+")


GATES = {
    "ibowimg": GatedModel("ibowimg", ("bag_of_words", "ConcatFusion")),
    "lstm_product": GatedModel("lstm_product", ("ProductFusion",)),
    "san": GatedModel("san", ("SANLayer",)),
    "hiecoatt": GatedModel(
        "hiecoatt",
        ("phrase_conv", "phrase_features", "affinity", "CoAttention"),
        stressed_type="color",
    ),
    "late_fusion": GatedModel("lf+disc", ("concat_history", "option_logprobs")),
    "memory_network": GatedModel("mn+disc", ("memory_attention", "option_logprobs")),
    "generative": GatedModel("none+gen", ("sequence_logprob",)),
    # One region is one cell here, so a kernel of 3 reaches the neighbours.
    "relations": GatedModel("moving", ("relocate",), question_types=("spatial",), kernel_size=3),
}
