"""Arithmetic for the loop references: one number at a time, in nested lists.

The references share no code with torch, not even autograd. A `Scalar` is a float that remembers
what it was computed from, which gives exact gradients by the chain rule.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

Vector = Sequence[float]
Matrix = Sequence[Vector]
Batch = Sequence[Matrix]
Mask = Sequence[Sequence[bool]]
Tokens = Sequence[Sequence[int]]
Step = Callable  # a part of a reference that a known mistake replaces


class Tape(list["Scalar"]):
    """Every Scalar of one computation, in the order in which they were made."""

    smooth = True  # false after a near tie in `largest`, where the gradient has no one value

    def backward(self) -> None:
        for scalar in reversed(self):
            if gradient := scalar.gradient:
                for source, slope in zip(scalar.sources, scalar.slopes, strict=True):
                    if type(source) is Scalar:
                        source.gradient += gradient * float(slope)


class Scalar(float):
    __slots__ = ("gradient", "slopes", "sources", "tape")
    gradient: float
    sources: Vector
    slopes: Vector  # the derivative with respect to each source
    tape: Tape

    def __add__(self, other: float) -> float:
        return total((self, other))

    def __mul__(self, other: float) -> float:
        return dot((self,), (other,))

    def __neg__(self) -> float:
        return self * -1

    def __sub__(self, other: float) -> float:
        return self + -other

    def __rsub__(self, other: float) -> float:
        return -self + other

    def __truediv__(self, other: float) -> float:
        return self * power(other, -1)

    def __rtruediv__(self, other: float) -> float:
        return power(self, -1) * other

    def __pow__(self, exponent: float) -> float:  # type: ignore[override]
        if isinstance(exponent, Scalar):
            return exp(exponent * log(self))
        return power(self, exponent)

    def __rpow__(self, base: float) -> float:  # type: ignore[override]
        return exp(self * math.log(base))

    def __abs__(self) -> float:
        return -self if self < 0 else self

    __radd__, __rmul__ = __add__, __mul__


def record(value: float, tape: Tape, sources: Vector = (), slopes: Vector = ()) -> Scalar:
    scalar = Scalar(value)
    scalar.gradient, scalar.sources, scalar.slopes, scalar.tape = 0.0, sources, slopes, tape
    tape.append(scalar)
    return scalar


def _derived(value: float, sources: Vector, slopes: Vector) -> float:
    for source in sources:
        if type(source) is Scalar:
            return record(value, source.tape, sources, slopes)
    return value


def total(terms: Iterable[float]) -> float:
    terms = tuple(terms)
    return _derived(sum(map(float, terms)), terms, (1.0,) * len(terms))


def mean(terms: Vector) -> float:
    return total(terms) / max(len(terms), 1)


def dot(a: Vector, b: Vector) -> float:
    value = sum([float(x) * float(y) for x, y in zip(a, b, strict=True)])
    return _derived(value, (*a, *b), (*b, *a))


def power(x: float, exponent: float) -> float:
    value = float(x) ** exponent
    return _derived(value, (x,), (exponent * value / float(x) if x else 0.0,))


def sqrt(x: float) -> float:
    return power(x, 0.5)


def exp(x: float) -> float:
    value = math.exp(x) if x < 709 else math.inf
    return _derived(value, (x,), (value,))


def log(x: float) -> float:
    if x <= 0:
        return -math.inf if x == 0 else math.nan
    return _derived(math.log(x), (x,), (1 / float(x),))


def tanh(x: float) -> float:
    value = math.tanh(x)
    return _derived(value, (x,), (1 - value * value,))


def largest(candidates: Vector) -> float:
    *others, best = sorted(candidates)
    if isinstance(best, Scalar) and others and float(best) - float(others[-1]) < 1e-4:
        best.tape.smooth = False
    return best


def each(function: Callable[[float], float], vector: Vector) -> Vector:
    return [function(x) for x in vector]


def add(a: Vector, b: Vector) -> Vector:
    return [x + y for x, y in zip(a, b, strict=True)]


def multiply(a: Vector, b: Vector) -> Vector:
    return [x * y for x, y in zip(a, b, strict=True)]


def columns(matrix: Sequence[Sequence]) -> list:
    return list(zip(*matrix, strict=True))


def weighted_sum(weights: Vector, vectors: Matrix) -> Vector:
    return [dot(weights, column) for column in columns(vectors)]


def log_sum_exp(scores: Vector) -> float:
    peak = float(max(scores))
    return log(total(exp(score - peak) for score in scores)) + peak


def log_softmax(scores: Vector) -> Vector:
    normaliser = log_sum_exp(scores)
    return [score - normaliser for score in scores]


def softmax(scores: Vector) -> Vector:
    return each(exp, log_softmax(scores))


def attend(scores: Matrix, mask: Mask | None = None, normalise: Step = softmax) -> Matrix:
    """For each row, a softmax over the items that the mask keeps, and zero for the others."""
    weights = []
    for n, row in enumerate(scores):
        kept = [i for i in range(len(row)) if mask is None or mask[n][i]]
        shares = dict(zip(kept, normalise([row[i] for i in kept]) if kept else (), strict=True))
        weights.append([shares.get(i, 0.0) for i in range(len(row))])
    return weights


@dataclass
class Linear:
    weight: Matrix
    bias: Vector | None = None

    def __call__(self, x: Vector) -> Vector:
        products = [dot(row, x) for row in self.weight]
        return products if self.bias is None else add(products, self.bias)
