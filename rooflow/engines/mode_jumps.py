"""How a Markov chain visits all the modes of a posterior."""

import numpy as np

from rooflow._types import Array
from rooflow.engines.nuisance_integrals import Heights


class Jumps:
    """Metropolis moves that carry a point from the neighbourhood of one mode to that of another."""

    def __init__(
        self, nll: Heights, modes: list[Array], covariances: list[Array], ranges: tuple[Array, Array]
    ) -> None:
        self._nll, self._modes, self._ranges = nll, modes, ranges
        self._floating = ranges[0] < ranges[1]
        self._factors = [np.linalg.cholesky(covariance) for covariance in covariances]
        self._inverses = [np.linalg.inv(factor) for factor in self._factors]
        self._log_volumes = [np.log(np.diag(factor)).sum() for factor in self._factors]

    def attempt(self, x: Array, rng: np.random.Generator) -> Array:
        """The pair of modes is drawn without regard to ``x``, so the way back is as likely."""
        points, floating = np.tile(self._modes[0], (2, 1)), self._floating
        points[0, floating] = x
        for _ in self._modes:
            source, target = rng.permutation(len(self._modes))[:2]
            offset = self._inverses[source] @ (points[0] - self._modes[source])[floating]
            points[1, floating] = self._modes[target][floating] + self._factors[target] @ offset
            if ((self._ranges[0] <= points[1]) & (points[1] <= self._ranges[1]))[floating].all():
                here, there = self._nll(points)
                gain = here - there + self._log_volumes[target] - self._log_volumes[source]
                if rng.random() < np.exp(min(gain, 0.0)):
                    points[0] = points[1]
        return points[0, floating]
