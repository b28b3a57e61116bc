"""Drawing toy data sets of a binned model, many at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.likelihood.binned_likelihood import BinnedLikelihood, Counts
from rooflow.likelihood.layout import LOG_NORMAL, NORMAL, POISSON, UNCONSTRAINED, Signed

_LARGEST_MEAN = 9e18  # that numpy draws counts from
_MAX_OUTCOMES = 2_000_000


def draw(likelihood: BinnedLikelihood, point: Array, size: int, rng: np.random.Generator) -> Counts:
    """Counts and global observables at ``point``."""
    mean = likelihood.expected(point)
    auxiliary = np.tile(mean.auxiliary, (size, 1))
    for places, constraint in likelihood.constraints:
        auxiliary[:, places] = constraint.draw(point[places], size, rng)
    return Counts(rng.poisson(mean.bins, (size, len(mean.bins))).astype(float), auxiliary)


def draw_hybrid(
    likelihood: BinnedLikelihood,
    point: Array,
    ranges: tuple[Array, Array],
    size: int,
    rng: np.random.Generator,
) -> Counts:
    """Counts at constrained parameters drawn from their constraints, within their bounds."""
    observed, (lower, upper) = likelihood.observed.auxiliary, ranges
    points = np.tile(point, (size, 1))
    pending = np.tile((likelihood.layout.constraint_kind != UNCONSTRAINED) & (lower < upper), (size, 1))
    for _ in range(10_000):
        for places, constraint in likelihood.constraints:
            points[:, places] = np.where(
                pending[:, places], constraint.draw_values(size, rng), points[:, places]
            )
        pending &= (points < lower) | (points > upper)
        if not pending.any():
            means = likelihood.expected(points).bins
            if not means.max() < _LARGEST_MEAN:
                raise ModelError(
                    f"parameters drawn from their constraints predict {means.max():.3g} events in a bin, "
                    "so hybrid toys fail; prune the largest shifts, or draw frequentist toys"
                )
            return Counts(rng.poisson(means).astype(float), np.tile(observed, (size, 1)))
    raise ModelError(
        "a parameter's bounds exclude nearly all of its constraint, so hybrid toys fail; widen them"
    )


def _poisson_means(likelihood: BinnedLikelihood, point: Array, floating: NDArray[np.bool_]) -> Array:
    mean = likelihood.expected(point)
    return np.concatenate(
        [mean.bins, mean.auxiliary[floating & (likelihood.layout.constraint_kind == POISSON)]]
    )


def _support(mean: float) -> range:
    """The counts that hold all but about 1e-15 of a Poisson distribution."""
    reach = 8 * math.sqrt(mean)
    return range(max(int(mean - reach), 0), int(mean + reach) + 12 if mean > 0 else 1)


def has_few_outcomes(likelihood: BinnedLikelihood, point: Array, floating: NDArray[np.bool_]) -> bool:
    """Whether the data are all counts, with so few possibilities that toys will repeat."""
    kinds = likelihood.layout.constraint_kind[floating]
    if ((kinds == NORMAL) | (kinds == LOG_NORMAL)).any():
        return False
    return (
        math.prod(len(_support(mean)) for mean in _poisson_means(likelihood, point, floating))
        <= _MAX_OUTCOMES
    )


def draw_distinct(
    likelihood: BinnedLikelihood,
    point: Array,
    floating: NDArray[np.bool_],
    size: int,
    rng: np.random.Generator,
) -> tuple[Counts, Signed]:
    """The distinct data sets among ``size`` toys, and how often each was drawn.

    Toys that agree so far are shared out over the next count by one multinomial draw. That has the
    distribution of drawing them one by one, at a cost that does not grow with their number.
    """
    outcomes, repeats = np.empty((1, 0)), np.array([size])
    for mean in _poisson_means(likelihood, point, floating):
        counts = np.array(_support(mean), float)
        log_probability = np.concatenate([[0.0], np.cumsum(np.log(mean / counts[1:]))])
        # The last category takes what rounding leaves over, so it should be the likeliest.
        order = np.argsort(log_probability)
        probability = np.exp(log_probability[order] - log_probability.max())
        shares = rng.multinomial(repeats, probability / probability.sum())
        earlier, category = np.nonzero(shares)
        outcomes, repeats = (
            np.column_stack([outcomes[earlier], counts[order][category]]),
            shares[earlier, category],
        )
    bins = len(likelihood.observed.bins)
    auxiliary = np.tile(likelihood.observed.auxiliary, (len(outcomes), 1))
    auxiliary[:, floating & (likelihood.layout.constraint_kind == POISSON)] = outcomes[:, bins:]
    return Counts(np.ascontiguousarray(outcomes[:, :bins]), auxiliary), repeats
