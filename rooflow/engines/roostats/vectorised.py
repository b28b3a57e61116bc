"""Evaluates a RooFit function on arrays."""

from collections.abc import Sequence

import numpy as np

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow.engines.roostats.guards import Keeper


class Vectorised:
    """A function of observables, or a pdf normalised over them, at the parameters' present values."""

    def __init__(self, keep: Keeper, function: RootObject, observables: Sequence[RootObject]) -> None:
        self._names = [observable.GetName() for observable in observables]
        self._buffers = [keep(root().std.vector["double"]()) for _ in observables]
        compile_for = root().RooFit.Detail.compileForNormSet["RooAbsReal"]
        compiled = keep(compile_for(function, keep(as_set(observables))))
        self._evaluator = keep(root().RooFit.Evaluator(compiled))
        self._columns: Array | None = None

    def __call__(self, columns: Array) -> Array:
        """The values at the points whose coordinates are the rows of ``columns``, which must not change."""
        size = columns.shape[1]
        if not size:
            return np.zeros(0)
        if columns is not self._columns:
            self._columns = columns
            for name, buffer, column in zip(self._names, self._buffers, columns, strict=True):
                buffer.resize(size)
                np.frombuffer(buffer.data(), count=size)[:] = column
                self._evaluator.setInput(name, buffer, False)
        values = self._evaluator.run()
        return np.frombuffer(values.data(), count=values.size()) * np.ones(size)
