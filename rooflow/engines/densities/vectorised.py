"""Evaluates a RooFit function on arrays."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from rooflow._root import as_set, owned, root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.per_event import at_each, numerical_integrals, smooth_at_each
from rooflow.workspace.attributes import OPEN_END

_CHECKED = 7  # points
_TOLERANCE = 1e-5  # relative; above the error of a numerical integral


@cache
def _templates() -> tuple[RootObject, RootObject]:
    return root().std.vector["double"], root().RooFit.Detail.compileForNormSet["RooAbsReal"]


class Vectorised:
    """A function of observables at the parameters' present values. It recomputes only what they changed.

    A pdf is normalised over those that are ``described``, by default all.

    Some of RooFit's classes read one event's category or conditional observable for all events. So where
    there are such, its arrays are held against its single values, which take over if the two ever differ.
    """

    def __init__(
        self,
        keep: Keeper,
        function: RootObject,
        observables: Sequence[RootObject],
        described: Sequence[RootObject] | None = None,
    ) -> None:
        vector, compile_for = _templates()
        self._inputs = [(observable.GetName(), keep(vector())) for observable in observables]
        normalisation = keep(as_set(observables if described is None else described))
        # RooFit copies only what it normalises over, and two evaluators can share no input and no category.
        others = owned(function.getParameters(normalisation, False))
        named = {name for name, _ in self._inputs}
        shared = [node for node in others if node.isCategory() or node.GetName() in named]
        copies = [keep(node.clone(node.GetName())) for node in shared]
        self._indices = [pair for pair in zip(shared, copies, strict=True) if pair[0].GetName() not in named]
        compiled = keep(compile_for(function, normalisation))
        if copies:
            compiled.recursiveRedirectServers(as_set(copies))
        names = [name for name, _ in self._inputs]
        self._integrals = [
            (integral, variable, names.index(variable.GetName()), keep(vector()))
            for integral, variable in (numerical_integrals(compiled, names) if copies else ())
            if integral is not compiled
        ]
        self._evaluator = keep(root().RooFit.Evaluator(compiled))
        self._tops = {
            x.GetName(): x.getMax() - 1e-12 * (x.getMax() - x.getMin())
            for x in observables
            if x.getAttribute(OPEN_END)
        }
        self._columns: Array | None = None
        self._values = np.zeros(0)
        self._singly = partial(at_each, partial(function.getVal, normalisation), list(observables))
        self._is_suspect = any(node.isCategory() or not normalisation.find(node) for node in observables)
        self._is_wrong, self._calls = False, 0

    def view(self, columns: Array) -> Array:
        """RooFit's own array of the values, until the next call. It has one entry if they are all the same.

        The rows of ``columns`` are the coordinates of the points, and must not change.
        """
        if not self._is_suspect:
            return self._at_once(columns)
        if not self._is_wrong:
            self._calls += 1
            try:
                values = self._at_once(columns)
            except root().std.runtime_error:
                self._is_wrong = True
            else:
                # A fault may not show at the first values of the parameters.
                self._is_wrong = self._calls.bit_count() == 1 and not self._agree(columns, values)
        return self._singly(columns) if self._is_wrong else values

    def _agree(self, columns: Array, values: Array) -> bool:
        if not (size := columns.shape[1]):
            return True
        spread = np.linspace(0, size - 1, _CHECKED).astype(int)
        places = np.unique([*spread, *columns.argmin(axis=1), *columns.argmax(axis=1)])
        own, single = np.broadcast_to(values, size)[places], self._singly(columns[:, places])
        # Where a pdf is not valid, the two mark that in different ways.
        return not (np.abs(own - single) > _TOLERANCE * single + 1e-12 * single.max())[single > 0].any()

    def _at_once(self, columns: Array) -> Array:
        for index, copy in self._indices:
            copy.setIndex(index.getCurrentIndex())
        if columns is self._columns and not self._integrals:
            self._evaluator.run()
            return self._values
        if not columns.shape[1]:
            return np.zeros(0)
        for integral, variable, row, buffer in self._integrals:
            self._set(integral.GetName(), buffer, smooth_at_each(integral.getVal, [variable], columns[[row]]))
        for (name, buffer), column in zip(self._inputs, columns, strict=True):
            self._set(name, buffer, np.minimum(column, self._tops[name]) if name in self._tops else column)
        values = self._evaluator.run()
        # Only an array of several values stays where it is.
        self._columns = columns if values.size() > 1 else None
        self._values = np.frombuffer(values.data(), count=values.size())
        return self._values

    def _set(self, name: str, buffer: RootObject, column: Array) -> None:
        buffer.resize(len(column))
        np.frombuffer(buffer.data(), count=len(column))[:] = column
        self._evaluator.setInput(name, buffer, False)

    def __call__(self, columns: Array) -> Array:
        """A value for each point."""
        return self.view(columns) * np.ones(columns.shape[1])
