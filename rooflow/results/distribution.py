"""The distribution of a statistic over toys."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, SupportsInt

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rooflow._types import Array
from rooflow.results.base import data_frame


def binomial(count: SupportsInt, size: int) -> tuple[float, float]:
    """The fraction that some toys are of all, and its binomial error, which is never zero."""
    smoothed = (int(count) + 0.5) / (size + 1)
    return int(count) / size, (smoothed * (1 - smoothed) / size) ** 0.5


@dataclass(frozen=True, eq=False)
class ToyDistribution:
    """The distribution of a test statistic over toys, such as the ``null_toys`` of a result.

    Attributes
    ----------
    values
        The distinct values of the statistic, in rising order.
    counts
        The number of toys at each value.
    failed
        The number of toys whose fit failed. They are not among the ``counts``.
    resolution
        Values within this distance are ties, whatever noise the minimiser left in them.

    Examples
    --------
    >>> import rooflow as rf
    >>> runner = rf.Frequentist(rf.counting(observed=6, signal=3, backgrounds=3), toys=2000, workers=1)
    >>> result = runner.significance()
    >>> result.null_toys.size, round(result.null_toys.tail(result.statistic)[0], 1)
    (2000, 0.1)
    """

    values: Array
    counts: NDArray[np.int64]
    failed: int
    resolution: float

    @classmethod
    def of(cls, batches: Iterable[tuple[Array, NDArray[np.int64]]], resolution: float) -> Self:
        """Pool batches of toys into one distribution.

        Parameters
        ----------
        batches
            Pairs of arrays: values of the statistic, and the number of toys at each. NaN marks failed toys.
        resolution
            The distance within which values are ties.

        Returns
        -------
        ToyDistribution
            The toys of all batches.
        """
        values, counts = (np.concatenate(parts) for parts in zip(*batches, strict=True))
        good = ~np.isnan(values)
        distinct, index = np.unique(values[good], return_inverse=True)
        totals = np.bincount(index, counts[good], len(distinct)).astype(np.int64)
        return cls(distinct, totals, int(counts[~good].sum()), resolution)

    @property
    def size(self) -> int:
        """The number of toys that gave a value."""
        return int(self.counts.sum())

    def beyond(self, value: ArrayLike) -> Any:
        """Count the toys at or above a value, ties included.

        Parameters
        ----------
        value
            A value of the statistic, or an array of them.

        Returns
        -------
        int or array
            The number of toys for each value.
        """
        tails = np.append(np.cumsum(self.counts[::-1])[::-1], 0)
        return tails[np.searchsorted(self.values, np.subtract(value, self.resolution))]

    def tail(self, value: float) -> tuple[float, float]:
        """Give the fraction of the toys at or above a value, ties included.

        Parameters
        ----------
        value
            A value of the statistic. For the observed one, the fraction is the p-value.

        Returns
        -------
        tuple of float
            The fraction and its binomial error, which is never zero.
        """
        return binomial(self.beyond(value), self.size)

    def quantile(self, probability: float) -> float:
        """Give a quantile of the statistic, without interpolating between toys.

        Parameters
        ----------
        probability
            A fraction of the toys, from 0 to 1.

        Returns
        -------
        float
            The least value with at least that fraction of the toys at or below it.
        """
        index = np.searchsorted(np.cumsum(self.counts), probability * self.size)
        return float(self.values[min(int(index), len(self.values) - 1)])

    def to_pandas(self) -> Any:
        """A row for each distinct value of the ``statistic``, with the number of ``toys`` at it."""
        return data_frame({"statistic": self.values, "toys": self.counts})
