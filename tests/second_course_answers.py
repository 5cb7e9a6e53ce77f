"""Programs for courses/transformers. A model that had only the kit wrote those in tests/answers."""

import functools
import re

from support import REPO
from vqalab.engine.facade import load_course

FOLDER = REPO / "courses" / "transformers"
ANSWERS = REPO / "tests" / "answers" / "transformers"
LESSONS = ["t1_training.py", "t2_transformer.py", "t3_contrastive.py"]

STYLES = {
    "solutions": {name: (FOLDER / "solutions" / name).read_bytes() for name in LESSONS},
    "second style": {name: (ANSWERS / f"{name}.txt").read_bytes() for name in LESSONS},
}
# Each is "right" or "wrong", with its exercise, a label and its code.
BLIND = re.findall(
    r"^# %% (right|wrong) (\w+): (.*?)\n(.*?)(?=^# %% |\Z)",
    (ANSWERS / "blind.py.txt").read_text(encoding="utf-8"),
    re.MULTILINE | re.DOTALL,
)


@functools.cache
def course():
    return load_course(FOLDER)


def with_answer(name, code):
    """The solutions, in which this definition comes last and so counts."""
    file, lessons = f"{course().homes[name]}.py", STYLES["solutions"]
    return lessons | {file: lessons[file] + f"\n\n{code}".encode()}


_EITHER_ORDER = "The operation takes its operands in either order."
_NO_VALUES = "Only the shape or the device is read, so no gradient is cut."
_IDS = "Token ids are never negative."
_DEFAULT_AXIS = "Axis 1 is the default."

# Mutants that are still right answers: for each exercise, the changed line and the reason.
EQUIVALENT = {
    "pad_batch": {"longest = lengths.max()": "A tensor of shape () serves as an integer."},
    "warmup_cosine": {"progress = min(1, (step - warmup) / (total - warmup))": _EITHER_ORDER},
    "paired_bootstrap": {
        "gain_by_scene = torch.zeros(len(asked)).index_add(-1, where, gains)": "It has one axis.",
    },
    "attention": {"scores = q @ k.mT / math.sqrt(q.detach().shape[-1])": _NO_VALUES},
    "MultiHeadAttention": {
        "return channels.unflatten(2, (self.heads, -1)).transpose(2, 1)": _EITHER_ORDER,
        "return (self.out(read.transpose(2, 1).flatten(2)), present)": _EITHER_ORDER,
    },
    "prefix_mask": {
        "in_sight = (places <= places[:, None]) | (places < P)": _EITHER_ORDER,
        "return F.pad(real, (0, A), value=True)[:, None] & in_sight": _EITHER_ORDER,
    },
    "Answerer": {
        "real = F.pad(question > PAD, (patches.shape[1], 0), value=True)": _IDS,
        "known = 0 if cache is None else cache.detach().shape[2]": _NO_VALUES,
    },
    "greedy_decode": {
        "token = logits[:, -0].argmax(dim=1).masked_fill(has_ended, PAD)": (
            "With the cache, each call has logits for one position."
        ),
    },
    "similarity": {
        "cosines = F.normalize(images) @ F.normalize(captions, dim=1).T": _DEFAULT_AXIS,
        "cosines = F.normalize(images, dim=1) @ F.normalize(captions).T": _DEFAULT_AXIS,
    },
    "symmetric_loss": {
        "is_twin = (truth[:, None] != truth) & (content[:, None] == content)": _EITHER_ORDER,
        "truth = torch.arange(len(scores.detach()), device=scores.device)": _NO_VALUES,
        "truth = torch.arange(len(scores), device=scores.detach().device)": _NO_VALUES,
    },
    "DualEncoder": {"counted = (tokens > PAD).unsqueeze(2)": _IDS},
    "recall_at_k": {
        "return (ahead < k).float().mean()": "The contract allows a tensor.",
        "ahead = (~matches & (scores >= best_match)).sum(dim=1)": _EITHER_ORDER,
    },
    "zero_shot_scores": {
        "classes = F.normalize(prompts, dim=2).sum(dim=1)": "A sum has the direction of the mean.",
        "return F.normalize(images) @ F.normalize(classes, dim=1).T": _DEFAULT_AXIS,
        "return F.normalize(images, dim=1) @ F.normalize(classes).T": _DEFAULT_AXIS,
    },
    "swap_colors": {"return (negatives, shapes_differ & colors_differ)": _EITHER_ORDER},
}
