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
    """Rising ``values``, the number of toys at each, and the number whose fit ``failed``.

    Values within ``resolution`` of each other are ties, whatever noise the minimiser left in them.
    """

    values: Array
    counts: NDArray[np.int64]
    failed: int
    resolution: float

    @classmethod
    def of(cls, batches: Iterable[tuple[Array, NDArray[np.int64]]], resolution: float) -> Self:
        """Pool batches of (values, counts), in which NaN marks a failure."""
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
        """The number of toys at or above a value, ties included."""
        tails = np.append(np.cumsum(self.counts[::-1])[::-1], 0)
        return tails[np.searchsorted(self.values, np.subtract(value, self.resolution))]

    def tail(self, value: float) -> tuple[float, float]:
        """The fraction at or above a value, and its binomial error."""
        return binomial(self.beyond(value), self.size)

    def quantile(self, probability: float) -> float:
        """The least value with at least that fraction of the toys at or below it."""
        index = np.searchsorted(np.cumsum(self.counts), probability * self.size)
        return float(self.values[min(int(index), len(self.values) - 1)])

    def to_pandas(self) -> Any:
        return data_frame({"statistic": self.values, "toys": self.counts})
