"""A course of three small exercises: a function, a module with a buffer, and a class with `call=`.

`second_release_recording.zip` holds the `course.toml` and `recorded/` that the second release made
of it.
"""

LESSON = '''import torch
from jaxtyping import Float
from torch import Tensor, nn


def centre(x: Float[Tensor, "N d"]) -> Float[Tensor, "N d"]:
    ### BEGIN SOLUTION
    return x - x.mean(dim=1, keepdim=True)
    ### END SOLUTION


class Scale(nn.Module):
    """It has a weight, and counts its calls."""

    def __init__(self, d: int):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x: Float[Tensor, " d"]) -> Float[Tensor, " d"]:
        ### BEGIN SOLUTION
        self.calls += 1
        return x * self.weight
        ### END SOLUTION


class Tally:
    def add(self, n):
        ### BEGIN SOLUTION
        self.total = getattr(self, "total", 0) + n
        return self.total
        ### END SOLUTION
'''
CHECKS = '''from vqalab.authoring import between, exercise, mistake, promise

exercise("centre", no_loops="N")


@mistake("centre", "You subtract the mean of each column.")
def by_column(x):
    return x - x.mean(dim=0)


@promise("centre", "each row has mean 0")
def is_centred(result):
    return result.mean(dim=1).abs().max() < 1e-4


def twice(Tally, n: int):
    """The result is the total after adding n twice."""
    tally = Tally()
    tally.add(n)
    return tally.add(n)


exercise("Tally", call=twice, inputs={"n": between(1, 99)})
'''
FILES = {
    "solutions/course.toml": "[assignments.one]\nexercises = { centre = 1, Scale = 1, Tally = 1 }",
    "solutions/one.py": LESSON,
    "checks.py": CHECKS,
}
