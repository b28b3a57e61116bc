"""The simplified likelihood of a search that publishes a covariance matrix (CMS NOTE 2017/001)."""

from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow.builders.arrays import as_array
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.spec import BinnedSpec, ChannelSpec, Factor, Normal, Parameter, SampleSpec, ShapeShift
from rooflow.spec.histograms import as_floats

_ROUNDING = 1e-3  # of a correlation, as a paper prints it


def simplified(observed: Any, background: Any, covariance: Any, signal: Any) -> Model:
    """Counts that are Poisson around ``mu * signal`` plus a background with Gaussian, correlated errors.

    Parameters
    ----------
    observed
        The observed count in each region.
    background
        The expected background in each region, in events.
    covariance
        The covariance matrix of the background, in events squared, without the Poisson variance of the
        counts.
    signal
        The expected signal in each region at ``mu = 1``, in events.

    Returns
    -------
    Model
        One channel with a bin for each region. Its nuisance parameters ``mode[0]``, ``mode[1]``, ... are the
        independent directions of the correlation matrix, the largest first.

    Examples
    --------
    >>> from rooflow import yields
    >>> model = simplified([12, 7], background=[10, 6], covariance=[[4, 1], [1, 2]], signal=[3, 3])
    >>> round(yields(model, fit=False).total("background").error ** 2, 6)
    8.0
    """
    given = {"observed": observed, "background": background, "signal": signal}
    labels = {tuple(each.index) for each in (*given.values(), covariance) if hasattr(each, "iloc")}
    if len(labels | ({tuple(covariance.columns)} if hasattr(covariance, "columns") else set())) > 1:
        raise ModelError("the labels of the regions differ, and bins go by position; reindex them alike")
    counts, nominal, extra = (as_array(what, values) for what, values in given.items())
    matrix = as_floats(covariance)
    if matrix is None or matrix.shape != (len(counts),) * 2 or not np.isfinite(matrix).all():
        raise check.refused("covariance", covariance, f"{len(counts)} rows of {len(counts)} finite numbers")
    errors = np.sqrt(np.abs(matrix.diagonal()))
    scales = np.where(errors > 0, errors, 1.0)
    correlation = matrix / np.outer(scales, scales)
    variances, directions = np.linalg.eigh((correlation + correlation.T) / 2)
    if (
        np.abs(correlation - correlation.T).max() > _ROUNDING
        or variances[0] < -_ROUNDING * len(counts) ** 0.5
    ):
        raise ModelError("covariance is not symmetric and positive; give both halves, with enough digits")
    notes = ["covariance is not quite positive, as after rounding; its negative part is left out"] * bool(
        variances[0] < -1e-9
    )
    steps = [
        errors * direction * np.sqrt(variance)
        for variance, direction in zip(variances[::-1], directions.T[::-1], strict=True)
        if variance > 1e-12
    ]
    shifts = tuple(ShapeShift(f"mode[{i}]", -step, step) for i, step in enumerate(steps))
    samples = SampleSpec("signal", extra, (Factor("mu"),)), SampleSpec("background", nominal, shifts)
    parameters = (
        Parameter("mu", 1.0, 0.0),
        *(Parameter(m.parameter, 0.0, constraint=Normal()) for m in shifts),
    )
    return Model(
        BinnedSpec((ChannelSpec("regions", counts, samples),), parameters, ("mu",), notes=tuple(notes))
    )
