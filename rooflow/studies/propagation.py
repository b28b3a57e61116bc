"""Linear propagation of the parameters' covariance to what a model predicts."""

from collections.abc import Callable, Iterator
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.errors import FitError
from rooflow.results.covariance import Covariance, Places
from rooflow.results.yields import Prediction

# In errors. Before the fit the variations at one sigma are what the model states. After it, strongly
# correlated parameters cancel, which only true derivatives preserve.
_PREFIT_STEP, _POSTFIT_STEP = 1.0, 1e-3
_FINEST_STEP, _FINEST_ERROR = 2e-13, 1e-11  # relative to the value; rounding spoils finer differences
_AT_ONCE = 50  # points
_MOST_NUMBERS = 2_000_000


def propagated(
    engine: Engine,
    rows: Callable[[Array], Array],
    point: Array,
    covariance: Covariance,
    is_fitted: NDArray[np.bool_] | bool = False,
    apart: Callable[[Places], Iterator[tuple[Places, Places]]] | None = None,
) -> Prediction:
    """Numbers at a point, with their derivatives. ``rows`` gives them for each row of points.

    ``apart`` is that of a `Predictor`.
    """
    from scipy.sparse import coo_array

    step = np.where(is_fitted, _POSTFIT_STEP, _PREFIT_STEP)
    values, variances = rows(point[None])[0], covariance.variances
    varied = np.flatnonzero(variances != 0)
    has_error = (variances > 0) & (variances < np.inf)
    steps = np.where(has_error, step * np.sqrt(np.abs(variances)), _POSTFIT_STEP * (np.abs(point) + 1))
    for place in np.flatnonzero(has_error & (np.sqrt(np.abs(variances)) < _FINEST_ERROR * np.abs(point))):
        raise FitError(
            f"{engine.parameters[place].name!r} is known to more digits than a double can vary, so its error "
            "cannot be propagated; fix it, or prune the shifts that make the model so sensitive to it"
        )
    steps = np.maximum(steps, _FINEST_STEP * np.abs(point))
    lower, upper = np.array([(p.lower, p.upper) for p in engine.parameters]).reshape(-1, 2).T
    lower, upper = np.minimum(lower, point), np.maximum(upper, point)  # a fit need not have had these bounds
    high, low = np.minimum(point + steps, upper), np.maximum(point - steps, lower)
    alone = np.zeros(len(values), np.intp)
    sets = apart(varied) if apart else (([place], alone) for place in varied.tolist())
    entries = [(np.zeros(0), alone[:0], alone[:0])]
    for batch in batched(sets, min(_AT_ONCE, _MOST_NUMBERS // max(len(values), 1) + 1), strict=False):
        moves = np.zeros((len(batch), len(point)), bool)
        for move, (members, _) in zip(moves, batch, strict=True):
            move[members] = True
        changes = rows(np.where(moves, high, point)) - rows(np.where(moves, low, point))
        for change, (members, owners) in zip(changes, batch, strict=True):
            changed = np.flatnonzero(change)
            causes = np.asarray(members)[np.asarray(owners)[changed]]
            entries.append((change[changed] / (high - low)[causes], causes, changed))
    slopes, causes, changed = map(np.concatenate, zip(*entries, strict=True))
    derivatives = coo_array(
        (slopes, (np.searchsorted(varied, causes), changed)), (len(varied), len(values))
    ).tocsr()
    is_free = np.isinf(variances[varied])
    kept, sizes = varied[~is_free], np.abs(point[varied[is_free]]) + 1
    unmeasured = derivatives[is_free].multiply(sizes[:, None])
    return Prediction(
        values,
        derivatives[~is_free].T.tocsr(),
        covariance.subset(kept),
        unmeasured.T.tocsr(),
        tuple(engine.parameters[i].name for i in kept),
    )
