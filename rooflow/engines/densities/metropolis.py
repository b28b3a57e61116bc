"""A Markov chain that needs no derivatives: independent proposals shaped like the posterior, and a walk."""

from collections.abc import Callable

import numpy as np

from rooflow._types import Array
from rooflow.engines.mode_jumps import Jumps

_FREEDOM = 6  # of the proposals' t distribution, whose tails must outlast the posterior's
_WARM_UP_ROUNDS = 4


def sample_posterior(
    nll: Callable[[Array], float],
    modes: list[Array],
    covariances: list[Array],
    ranges: tuple[Array, Array],
    wanted: int,
    size: int,
    seed: int,
) -> Array:
    """One chain's values of the parameter at position ``wanted``, after a warm-up of its proposals."""
    rng, floating = np.random.default_rng(seed), np.flatnonzero(ranges[0] < ranges[1])
    lower, upper, count = ranges[0][floating], ranges[1][floating], len(floating)
    jumps = Jumps(lambda points: np.array(list(map(nll, points))), modes, covariances, ranges)

    def height(x: Array) -> float:
        point = modes[0].copy()
        point[floating] = x
        return nll(point) if ((lower <= x) & (x <= upper)).all() else np.inf

    def advance(x: Array, centre: Array, covariance: Array, steps: int) -> Array:
        factor = np.linalg.cholesky(covariance)
        whitening, here, chain = np.linalg.inv(factor), height(x), np.empty((steps, count))
        spreads = np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (steps, 1)))
        fresh = centre + spreads * rng.standard_normal((steps, count)) @ factor.T
        walks = (
            rng.choice([0.5, 2.4], (steps, 1))
            / np.sqrt(count)
            * rng.standard_normal((steps, count))
            @ factor.T
        )

        def surprise(x: Array) -> float:
            return (_FREEDOM + count) / 2 * np.log1p(np.square(whitening @ (x - centre)).sum() / _FREEDOM)

        for step, margins in enumerate(rng.exponential(size=(steps, 2))):
            there = height(fresh[step])
            if there - surprise(fresh[step]) < here - surprise(x) + margins[0]:
                x, here = fresh[step], there
            if (there := height(x + walks[step])) < here + margins[1]:
                x, here = x + walks[step], there
            if len(modes) > 1:
                here = height(x := jumps.attempt(x, rng))
            chain[step] = x
        return chain

    x = centre = modes[0][floating]
    covariance, seen = covariances[0], np.zeros((0, count))
    for _ in range(_WARM_UP_ROUNDS):
        seen = np.vstack([seen, advance(x, centre, covariance, 100 + 20 * count)])
        # The curvature at the mode understates a skewed posterior; few draws cannot replace it, though.
        x, share = seen[-1], len(seen) / (len(seen) + 30 * count) * (len(modes) == 1)
        centre = (1 - share) * modes[0][floating] + share * seen.mean(axis=0)
        covariance = (1 - share) * covariances[0] + share * np.atleast_2d(np.cov(seen.T))
    return advance(x, centre, covariance, size * (1 + count // 10))[:, np.searchsorted(floating, wanted)]
