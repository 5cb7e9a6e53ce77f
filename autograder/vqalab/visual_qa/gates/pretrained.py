"""The layers of a gate's model that do not depend on the student, and are trained beforehand."""

from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, Int
from safetensors.torch import load_file
from torch import Tensor, nn

from vqalab.models.text import Reader

WEIGHTS = Path(__file__).with_name("pretrained.safetensors")  # `pretraining.py` makes it
_DIALOG_READERS = ("encoder.question", "encoder.history", "decoder.reader")
FROZEN = {
    "ibowimg": (),
    "lstm_product": ("question",),
    "san": ("question",),
    "hiecoatt": ("embedding", "lstm", "regions", "summaries", "classifier"),
    "late_fusion": _DIALOG_READERS,
    "memory_network": _DIALOG_READERS,
    "generative": ("encoder.question",),
    "relations": ("question", "look.regions", "look.target"),  # finding the object is given
}
# These suit the frozen LSTM above them, and learn on through the student's `phrase_conv`.
FINE_TUNED = {"hiecoatt": ("filters",)}


def pretrained_layers(gate: str) -> tuple[str, ...]:
    return FROZEN[gate] + FINE_TUNED.get(gate, ())


class FrozenReader(nn.Module):
    """A Reader that no longer learns, and so need not read any sentence twice."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader
        self._known: dict[bytes, np.ndarray] = {}

    def read(self, tokens: Int[Tensor, "N L"]) -> Float[Tensor, "N d"]:
        sentences = [row.tobytes() for row in tokens.numpy()]
        new = {each: row for row, each in enumerate(sentences) if each not in self._known}
        if new:
            encodings = self.reader.read(tokens[list(new.values())])
            self._known.update(zip(new, encodings.numpy(), strict=True))
        return torch.from_numpy(np.array([self._known[each] for each in sentences]))

    def forward(self, tokens: Int[Tensor, "*batch L"]) -> Float[Tensor, "*batch d"]:
        return self.read(tokens.flatten(end_dim=-2)).unflatten(0, tokens.shape[:-1])


@torch.no_grad()
def load_pretrained(model: nn.Module, gate: str) -> None:
    stored = load_file(WEIGHTS)
    for layer_name in pretrained_layers(gate):
        for name, parameter in model.get_submodule(layer_name).named_parameters():
            parameter.copy_(stored[f"{gate}.{layer_name}.{name}"])
    for layer_name in FROZEN[gate]:
        layer = model.get_submodule(layer_name).requires_grad_(False)
        if isinstance(layer, Reader):
            owner, _, attribute = layer_name.rpartition(".")
            setattr(model.get_submodule(owner), attribute, FrozenReader(layer))
