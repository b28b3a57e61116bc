"""Sums over vectors, and triangular solves, for compiled code."""

from rooflow._types import Array
from rooflow.likelihood.jit import kernel, reduction


@reduction
def dot(a: Array, b: Array) -> float:
    """The scalar product over the length of ``a``."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add_multiple(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def forward_substitute(factor: Array, x: Array) -> None:
    for i in range(len(x)):
        x[i] = (x[i] - dot(x[:i], factor[i])) / factor[i, i]


@kernel
def back_substitute(factor: Array, x: Array) -> None:
    for i in range(len(x) - 1, -1, -1):
        x[i] /= factor[i, i]
        add_multiple(x[:i], -x[i], factor[i])
