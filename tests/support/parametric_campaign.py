"""The best fit, its errors, the interval and Z of random parametric models, against numpy and scipy.

Run as ``python tests/support/parametric_campaign.py [MODELS [FIRST_SEED]]``. The tests run a slice of it.
"""

import sys
import warnings

import numpy as np
from parametric_models import ParametricModel
from scipy.optimize import minimize

import rooflow as rf

TOLERANCE = 2e-4  # in the NLL: two parameters that are each off by 0.014 of an error


def least(model, start, scales, held=()):
    """The minimum below a start, and its NLL."""
    free = np.array([name not in held for name in model.names])
    offset, bounds = model.nll(start), ((np.array([model.lower, model.upper]) - start) / scales).T[free]

    def placed(shifts):
        point = start.copy()
        point[free] += shifts * scales[free]
        return point

    options = {"eps": 1e-5, "ftol": 1e-10, "gtol": 1e-3, "maxiter": 40}
    found = minimize(
        lambda u: model.nll(placed(u)) - offset,
        np.zeros(free.sum()),
        method="L-BFGS-B",
        bounds=bounds,
        options=options,
    )
    return placed(found.x), found.fun + offset


def true_errors(model, point, scales):
    """From the Hessian; with weights, from the sandwich with the scatter of the events' scores."""
    steps = 0.02 * np.diag(scales)
    hessian = np.zeros_like(steps)
    for i, j in zip(*np.triu_indices(len(point)), strict=True):
        corners = [s * t * model.nll(point + s * steps[i] + t * steps[j]) for s in (1, -1) for t in (1, -1)]
        hessian[i, j] = hessian[j, i] = sum(corners) / (4 * steps[i, i] * steps[j, j])
    covariance = np.linalg.inv(hessian)
    if model.is_weighted:
        scores = np.array([model.logs(point + step)[0] - model.logs(point - step)[0] for step in steps])
        scores *= model.logs(point)[1] / (2 * steps.diagonal()[:, None])
        constraint = np.diag(
            [bool(model.measured_width and n == "width") / (0.1 * model.width) ** 2 for n in model.names]
        )
        covariance = covariance @ (scores @ scores.T + constraint) @ covariance
    return np.sqrt(np.diag(covariance))


def compared(model):
    built = model.built()
    fit = rf.fit(built)
    point, errors = (np.array([found[name] for name in model.names]) for found in (fit.values, fit.errors))
    scales = np.fmin(errors, (model.upper - model.lower) / 20)
    best, depth = min((least(model, start, scales) for start in (point, model.truth)), key=lambda end: end[1])
    if not model.nll(point) < depth + TOLERANCE:
        yield f"the fit ends at {point}, which is {model.nll(point) - depth:.2g} above {best}"
        return
    # Where a peak is pieced together, the Hessian depends on the step that it is taken with.
    slack = 0.05 if model.peak_string.startswith(("CBShape", "BifurGauss")) else 0.01
    is_inside = ((point - errors / 10 > model.lower) & (point + errors / 10 < model.upper)).all()
    if (
        is_inside
        and not fit.notes
        and not np.allclose(errors, wanted := true_errors(model, point, scales), rtol=slack)
    ):
        yield f"the errors are {errors}, not {wanted}"
    if model.is_weighted:
        return
    place = model.names.index("s")
    interval = rf.ProfileLikelihood(built).interval()
    for edge in {interval.lower, interval.upper} - {0.0}:
        start = point.copy()
        start[place] = edge
        if abs((rise := least(model, start, scales, ["s"])[1] - depth) - 0.5) > 0.005:
            yield f"at the interval's edge {edge:.6g} the NLL has risen by {rise:.4f}"
    null = rf.fit(built, fixed={"s": 0.0}).values
    starts = (
        np.array([null[name] for name in model.names]),
        np.where(np.array(model.names) == "s", 0.0, point),
    )
    wanted = np.sqrt(2 * (min(least(model, start, scales, ["s"])[1] for start in starts) - depth))
    z = rf.Asymptotic(built).significance().z
    if abs(z - wanted) > 0.002 * max(wanted, 1):
        yield f"Z is {z:.4f}, not {wanted:.4f}"


def faults(seed):
    """What is wrong for one model. A refusal counts."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return list(compared(ParametricModel(seed)))
        except rf.RooflowError as error:
            return [f"refused: {error}"]


if __name__ == "__main__":
    count, first = (int(word) for word in [*sys.argv[1:], *["500", "0"][len(sys.argv) - 1 :]])
    faulty = 0
    for seed in range(first, first + count):
        faulty += bool(found := faults(seed))
        for fault in found:
            print(seed, fault, flush=True)
    print(f"{faulty} of {count} models have a fault")
