"""The covariance of parameters. That of a large binned model would fill gigabytes as a matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.errors import ModelError

type Places = Sequence[int] | NDArray[np.intp]

MAX_MATRIX = 16_000  # rows, which make 2 GB

_AT_ONCE = 1000  # rows
_LARGEST_DENSE = 500


class Covariance(ABC):
    """It is 0 for a parameter that does not float, and NaN for one that has no error."""

    variances: Array

    @property
    @abstractmethod
    def is_diagonal(self) -> bool:
        """True only if no two parameters are correlated."""

    @abstractmethod
    def block(self, rows: Places, columns: Places | None = None) -> Array:
        """A part as a matrix, by default with the columns of its rows."""

    @abstractmethod
    def rearranged(self, old: Places, new: Places, size: int) -> Covariance:
        """That of ``size`` parameters, with the ``old`` ones at the ``new`` places, and 0 elsewhere."""

    @abstractmethod
    def plus(self, variances: Array) -> Covariance:
        """With independent errors added."""

    @abstractmethod
    def with_error(self, place: int, error: float) -> Covariance:
        """With another error for one parameter, and the same correlations."""

    @abstractmethod
    def of_sums(self, slopes: Any) -> Array:
        """The variance of each linear function, whose slopes are a row of a sparse matrix."""

    def subset(self, places: Places) -> Covariance:
        return self.rearranged(places, range(len(places)), len(places))

    def without(self, place: int) -> Covariance:
        """The same with zeros in the row and the column of one parameter."""
        others = np.delete(np.arange(len(self.variances)), place)
        return self.rearranged(others, others, len(self.variances))

    def row(self, place: int) -> Array:
        return self.block([place], range(len(self.variances)))[0]

    @property
    def matrix(self) -> Array:
        if (size := len(self.variances)) > MAX_MATRIX:
            raise ModelError(
                f"the covariance of {size} parameters is beyond the limit of {MAX_MATRIX} for a matrix; "
                "take that of some, as with Fit.subset"
            )
        return self.block(range(size))

    def strongest_correlations(self) -> Array:
        """For each parameter, the size of its largest correlation with another."""
        everything, found = np.arange(len(self.variances)), []
        with np.errstate(all="ignore"):
            errors = np.sqrt(self.variances)
            for first in range(0, len(everything), _AT_ONCE):
                rows = everything[first : first + _AT_ONCE]
                sizes = np.abs(self.block(rows, everything) / errors / errors[rows, None])
                sizes[rows - first, rows] = 0.0
                found.append(np.fmax.reduce(sizes, axis=1))
        return np.concatenate(found)


def independent(variances: Array) -> Covariance:
    """That of parameters without correlations."""
    if len(variances) <= _LARGEST_DENSE:
        return Dense(np.diag(variances))
    from scipy.sparse import csr_array

    size = len(variances)
    return Factored(np.zeros((0, 0)), csr_array((size, 0)), csr_array((size, size)), np.zeros(size)).plus(
        variances
    )


def _quadratic_forms(slopes: Any, matrix: Array) -> Iterator[Array]:
    """Rows that are near each other have the same few columns. A NaN in others must not count."""
    for first in range(0, slopes.shape[0], _AT_ONCE):
        part = slopes[first : first + _AT_ONCE]
        part.eliminate_zeros()
        own = np.unique(part.indices)
        part, block = part[:, own], matrix[np.ix_(own, own)]
        is_full = 20 * part.nnz > part.shape[0] * len(own) and np.isfinite(block).all()
        yield part.multiply((part.toarray() if is_full else part) @ block).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Dense(Covariance):
    """A plain matrix."""

    values: Array

    @property
    def variances(self) -> Array:  # type: ignore[override]
        return self.values.diagonal()

    @property
    def is_diagonal(self) -> bool:
        return np.count_nonzero(self.values) == np.count_nonzero(self.variances)

    @property
    def matrix(self) -> Array:
        return self.values

    def block(self, rows: Places, columns: Places | None = None) -> Array:
        return self.values[np.ix_(rows, rows if columns is None else columns)]

    def rearranged(self, old: Places, new: Places, size: int) -> Covariance:
        values = np.zeros((size, size))
        values[np.ix_(new, new)] = self.block(old)
        return Dense(values)

    def plus(self, variances: Array) -> Covariance:
        return Dense(self.values + np.diag(variances))

    def with_error(self, place: int, error: float) -> Covariance:
        values = self.values.copy()
        row = np.nan_to_num(values[place] * error / np.sqrt(values[place, place]))
        values[place], values[:, place], values[place, place] = row, row, error**2
        return Dense(values)

    def of_sums(self, slopes: Any) -> Array:
        return np.concatenate([[], *_quadratic_forms(slopes, self.values)])


@dataclass(frozen=True, eq=False)
class Factored(Covariance):
    """mixing core mixing' + own, where only ``core``, that of the shared parameters, is dense."""

    core: Array
    mixing: Any
    own: Any
    variances: Array

    @property
    def is_diagonal(self) -> bool:
        return not self.core.size and self.own.count_nonzero() == np.count_nonzero(self.variances)

    def block(self, rows: Places, columns: Places | None = None) -> Array:
        rows, columns = np.asarray(rows, np.intp), np.asarray(rows if columns is None else columns, np.intp)
        found, across = np.empty((len(rows), len(columns))), self.mixing[columns]
        for first in range(0, len(rows), _AT_ONCE):
            part = rows[first : first + _AT_ONCE]
            own = self.own[part][:, columns].toarray()
            found[first : first + _AT_ONCE] = (across @ (self.mixing[part] @ self.core).T).T + own
        return found

    def rearranged(self, old: Places, new: Places, size: int) -> Covariance:
        from scipy.sparse import csr_array

        places = np.asarray(new, np.intp), np.asarray(old, np.intp)
        taking = csr_array((np.ones(len(old)), places), (size, len(self.variances)))
        return Factored(
            self.core, taking @ self.mixing, taking @ self.own @ taking.T, taking @ self.variances
        )

    def plus(self, variances: Array) -> Covariance:
        from scipy.sparse import diags_array

        return Factored(
            self.core, self.mixing, (self.own + diags_array(variances)).tocsr(), self.variances + variances
        )

    def with_error(self, place: int, error: float) -> Covariance:
        from scipy.sparse import diags_array

        size = len(self.variances)
        if not self.variances[place] > 0:
            return self.without(place).plus(error**2 * (np.arange(size) == place))
        factors = np.where(np.arange(size) == place, error / np.sqrt(self.variances[place]), 1.0)
        scaling = diags_array(factors).tocsr()
        return Factored(
            self.core, scaling @ self.mixing, scaling @ self.own @ scaling, self.variances * factors**2
        )

    def of_sums(self, slopes: Any) -> Array:
        parts = (
            slopes[first : first + _AT_ONCE] @ self.mixing for first in range(0, slopes.shape[0], _AT_ONCE)
        )
        shared = np.concatenate([[], *(each for part in parts for each in _quadratic_forms(part, self.core))])
        return shared + slopes.multiply(slopes @ self.own).sum(axis=1)
