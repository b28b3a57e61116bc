"""Results as the ROOT objects that RooFit and RooStats would have returned."""

from collections.abc import Mapping

import numpy as np

from rooflow._root import quiet, root
from rooflow._types import Array, RootObject
from rooflow.errors import ModelError
from rooflow.results.distribution import ToyDistribution


def _variable(name: str, value: float, error: float | None = None) -> RootObject:
    variable = root().RooRealVar(name, name, value)
    if error is not None:
        variable.setConstant(False)
        variable.setError(error)
    return variable


def fit_result(
    values: Mapping[str, float], errors: Mapping[str, float], covariance: Array, nll: float
) -> RootObject:
    floating = [_variable(name, values[name], error) for name, error in errors.items()]
    constant = [_variable(name, value) for name, value in values.items() if name not in errors]
    with quiet():
        result = root().RooFitResult("fit", "fit")
        result.setConstParList(root().RooArgList(constant))
        result.setInitParList(root().RooArgList(floating))
        result.setFinalParList(root().RooArgList(floating))
        result.setMinNLL(nll)
        result.setEDM(0.0)
        result.setStatus(0)
        result.setCovQual(3 if np.isfinite(covariance).all() else 0)
        if floating:
            result.setCovarianceMatrix(
                root().TMatrixDSym(len(floating), np.ascontiguousarray(covariance).ravel())
            )
    return result


def _sampling_distribution(name: str, toys: ToyDistribution, observed: float) -> RootObject:
    # RooStats counts only exact ties in the tail.
    values = np.where(np.abs(toys.values - observed) <= toys.resolution, observed, toys.values)
    vector = root().std.vector["double"]
    distribution = root().RooStats.SamplingDistribution(
        name, name, vector(values), vector(toys.counts.astype(float))
    )
    root().SetOwnership(distribution, False)  # the HypoTestResult deletes it
    return distribution


def hypo_test_result(
    null_tail: float | None,
    alt_tail: float | None,
    statistic: float | None,
    null_toys: ToyDistribution | None,
    alt_toys: ToyDistribution | None,
    exclusion: bool,
) -> RootObject:
    if statistic is None:
        raise ModelError("a blind result has no observed value for a HypoTestResult to hold; use to_pandas")
    with quiet():
        if null_toys is None or alt_toys is None:
            result = root().RooStats.HypoTestResult("test", null_tail, alt_tail)
        else:
            result = root().RooStats.HypoTestResult("test")
            result.SetPValueIsRightTail(True)
            result.SetNullDistribution(_sampling_distribution("null", null_toys, statistic))
            result.SetAltDistribution(_sampling_distribution("alt", alt_toys, statistic))
        result.SetTestStatisticData(statistic)
        result.SetBackgroundAsAlt(exclusion)
    return result


def inverter_result(poi: str, tests: Mapping[float, RootObject], cl: float) -> RootObject:
    variable = root().RooRealVar(poi, poi, max(tests), 0.0, 2 * max(tests))
    with quiet():
        result = root().RooStats.HypoTestInverterResult("limit", variable, cl)
        result.UseCLs(True)
        for value, test in tests.items():
            result.Add(value, test)
    result.keeps_alive = variable
    return result


def simple_interval(poi: str, lower: float, upper: float | None, cl: float) -> RootObject:
    variable = _variable(poi, lower)
    interval = root().RooStats.SimpleInterval("interval", variable, lower, upper, cl)
    interval.keeps_alive = variable
    return interval
