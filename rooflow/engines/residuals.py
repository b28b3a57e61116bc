"""What was measured beside what a point expects, term by term: the likelihood without its constant."""

from typing import Literal, NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.spec.constraints import CompiledConstraint

type Kind = Literal["poisson", "multinomial", "normal"]


class Block(NamedTuple):
    """The bins of a channel, or all constraints of one kind. ``names`` has one entry for each number.

    Normal numbers come with their ``widths``; a log-normal one is the normal of its logarithm.
    """

    names: tuple[str, ...]
    kind: Kind
    observed: Array
    expected: Array
    widths: Array | None = None
    is_constraint: bool = False
    edges: Array | None = None
    observable: str | None = None


def measured_block(
    names: tuple[str, ...],
    constraint: CompiledConstraint,
    measured: Array,
    values: Array,
    *,
    is_constraint: bool = True,
) -> Block:
    """Measurements of one kind, beside what true values expect."""
    observed, expected, widths = constraint.residual(measured, values)
    return Block(names, "poisson" if widths is None else "normal", observed, expected, widths, is_constraint)


def poisson_deviances(observed: Array, expected: Array) -> Array:
    """-2 ln of each count's probability over its probability if the count itself were expected."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logarithm = np.where(observed > 0, observed * np.log(observed / expected), 0.0)
    return np.maximum(2 * (expected - observed + logarithm), 0.0)


def squares(block: Block) -> tuple[Array, Array]:
    """Each number's share of Pearson's statistic and of the deviance."""
    difference = block.observed - block.expected
    if block.widths is not None:
        return (difference / block.widths) ** 2, (difference / block.widths) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        pearson = np.where(difference == 0, 0.0, difference**2 / block.expected)
    return pearson, poisson_deviances(block.observed, block.expected)
