"""Linear propagation of the parameters' covariance to what a model predicts."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.results.yields import Prediction

# In errors. Before the fit the variations at one sigma are what the model states. After it, strongly
# correlated parameters cancel, which only true derivatives preserve.
_PREFIT_STEP, _POSTFIT_STEP = 1.0, 1e-3
_AT_ONCE = 50


def propagated(
    engine: Engine,
    rows: Callable[[Array], Array],
    point: Array,
    covariance: Array,
    is_fitted: NDArray[np.bool_] | bool = False,
) -> Prediction:
    """Numbers at a point, with their derivatives. ``rows`` gives them for each row of points."""
    from scipy.sparse import csr_array, vstack

    step = np.where(is_fitted, _POSTFIT_STEP, _PREFIT_STEP)
    values, variances = rows(point[None])[0], np.diag(covariance)
    varied = np.flatnonzero(variances != 0)
    has_error = (variances > 0) & (variances < np.inf)
    steps = np.where(has_error, step * np.sqrt(np.abs(variances)), _POSTFIT_STEP * (np.abs(point) + 1))
    lower, upper = np.array([(p.lower, p.upper) for p in engine.parameters]).reshape(-1, 2).T
    lower, upper = np.minimum(lower, point), np.maximum(upper, point)  # a fit need not have had these bounds
    blocks = [csr_array((0, len(values)))]
    for first in range(0, len(varied), _AT_ONCE):
        part = varied[first : first + _AT_ONCE]
        shifts = np.zeros((len(part), len(point)))
        shifts[np.arange(len(part)), part] = steps[part]
        high, low = np.minimum(point + shifts, upper), np.maximum(point - shifts, lower)
        blocks.append(csr_array((rows(high) - rows(low)) / (high - low).sum(axis=1)[:, None]))
    derivatives, is_free = vstack(blocks).tocsr(), np.isinf(variances[varied])
    kept, sizes = varied[~is_free], np.abs(point[varied[is_free]]) + 1
    unmeasured = derivatives[is_free].multiply(sizes[:, None])
    return Prediction(
        values,
        derivatives[~is_free].T.tocsr(),
        covariance[np.ix_(kept, kept)],
        unmeasured.T.tocsr(),
        tuple(engine.parameters[i].name for i in kept),
    )
