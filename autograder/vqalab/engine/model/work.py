"""Work that is counted and not timed, so that a budget means the same on every machine."""

from dataclasses import dataclass

# What one counted second buys. They are roughly the pace of one fast core.
CALLS_PER_SECOND = 200_000
NUMBERS_PER_SECOND = 2e9
FLOPS_PER_SECOND = 100e9


@dataclass
class Work:
    calls: float = 0  # of torch's operators
    numbers: float = 0  # that those read and write
    flops: float = 0  # multiplications and additions in their matrix products

    @property
    def seconds(self) -> float:
        return (
            self.calls / CALLS_PER_SECOND
            + self.numbers / NUMBERS_PER_SECOND
            + self.flops / FLOPS_PER_SECOND
        )

    def __str__(self) -> str:
        return (
            f"{self.seconds:.2f} counted seconds: "
            f"{self.calls / CALLS_PER_SECOND:.2f} for calls, "
            f"{self.numbers / NUMBERS_PER_SECOND:.2f} for numbers read and written, "
            f"{self.flops / FLOPS_PER_SECOND:.2f} for matrix products"
        )
