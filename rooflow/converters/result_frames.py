"""RooFit's and RooStats' results as frames."""

import math
from typing import Any

import numpy as np

from rooflow._root import label, owned, root
from rooflow._types import RootObject
from rooflow.results.base import SIGMAS, band_columns, data_frame

_PARAMETER_COLUMNS = ["value", "error", "error_low", "error_high", "lower", "upper", "fixed"]


def parameter_rows(collection: RootObject) -> dict[str, dict[str, Any]]:
    """What each member of a RooArgSet or RooArgList has."""
    return {label(node): _parameter(node) for node in collection}


def parameter_frame(collection: RootObject) -> Any:
    """A row per member of a RooArgSet or RooArgList. What a member does not have is NaN."""
    names = [label(node) for node in collection]
    return data_frame([_parameter(node) for node in collection], names, _PARAMETER_COLUMNS).rename_axis(
        "name"
    )


def fit_covariance(result: RootObject) -> dict[str, dict[str, float]] | None:
    """That of a RooFitResult's floating parameters, by their names, if it has one."""
    names = [label(node) for node in result.floatParsFinal()]
    if not (result.covQual() > 0 and names):
        return None
    matrix = result.covarianceMatrix()
    rows = np.frombuffer(matrix.GetMatrixArray(), count=len(names) ** 2).reshape(len(names), -1)
    return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, rows.tolist(), strict=True)}


def fit_frame(result: RootObject) -> Any:
    """The floating parameters of a RooFitResult, then the constant ones."""
    floating = result.floatParsFinal()
    everything = root().RooArgList(floating)
    everything.add(result.constPars())
    frame = parameter_frame(everything)
    frame["fixed"] = np.arange(len(frame)) >= len(floating)
    frame.attrs = {
        "nll": result.minNll(),
        "status": result.status(),
        "edm": result.edm(),
        "covariance_quality": result.covQual(),
    }
    if covariance := fit_covariance(result):
        frame.attrs["covariance"] = covariance
    return frame


def hypothesis_frame(result: RootObject) -> Any:
    """One row for a HypoTestResult."""
    return data_frame([test_row(result)])


def scan_frame(scan: RootObject) -> Any:
    """A row per point of a HypoTestInverterResult, in order of the parameter."""
    rows = [
        {"poi": scan.GetXValue(i)}
        | test_row(scan.GetResult(i))
        | band_columns("cls_expected", expected_cls(scan.GetResult(i), two_sided=scan.IsTwoSided()))
        for i in range(scan.ArraySize())
    ]
    return data_frame(sorted(rows, key=lambda row: row["poi"]))


def interval_frame(interval: RootObject) -> Any:
    """A row per parameter of an interval. An edge at a bound says nothing about the data."""
    rows = interval_rows(interval)
    return data_frame(list(rows.values()), list(rows)).rename_axis("name")


def interval_rows(interval: RootObject) -> dict[str, dict[str, Any]]:
    """The rows of `interval_frame`, by name."""
    roostats = root().RooStats
    parameters = owned(interval.GetParameters())
    # A profile finds its edges when asked, and moves the model's parameters to do so.
    is_profile = isinstance(interval, roostats.LikelihoodInterval)
    moved = root().RooArgSet()
    if is_profile:
        interval.GetLikelihoodRatio().getParameters(root().nullptr, moved)
    before = owned(moved.snapshot())
    rows = {}
    try:
        for node in parameters:
            arguments = () if isinstance(interval, roostats.SimpleInterval) else (node,)
            lower, upper = interval.LowerLimit(*arguments), interval.UpperLimit(*arguments)
            slack = 1e-6 * abs(upper - lower)
            rows[label(node)] = {
                "lower": lower,
                "upper": upper,
                "cl": interval.ConfidenceLevel(),
                "lower_at_bound": lower <= node.getMin() + slack,
                "upper_at_bound": upper >= node.getMax() - slack,
            }
    finally:
        moved.assign(before)
    return rows


def _parameter(node: RootObject) -> dict[str, Any]:
    if node.isCategory():
        return {"value": node.getCurrentIndex(), "fixed": node.isConstant()}
    row = {"fixed": node.isConstant()}
    if isinstance(node, root().RooAbsReal):
        row["value"] = node.getVal()
    if isinstance(node, root().RooRealVar):
        row["lower"] = node.getMin() if node.hasMin() else -math.inf
        row["upper"] = node.getMax() if node.hasMax() else math.inf
        if node.hasError(False):
            row["error"] = node.getError()
        if node.hasAsymError(False):
            row |= {"error_low": node.getAsymErrorLo(), "error_high": node.getAsymErrorHi()}
    return row


def test_row(result: RootObject) -> dict[str, float]:
    """The numbers of a HypoTestResult."""
    from scipy.special import ndtri

    p_null, p_alt = result.NullPValue(), result.AlternatePValue()
    null_toys, alt_toys = (len(toys) for toys, _ in test_toys(result))
    return {
        "p_null": p_null,
        "p_alt": p_alt,
        "cls": p_null / p_alt if p_alt > 0 else math.nan,
        "z": float(-ndtri(p_null)),
        "statistic": result.GetTestStatisticData(),
        "p_null_error": math.sqrt(p_null * (1 - p_null) / null_toys) if null_toys else math.nan,
        "p_alt_error": math.sqrt(p_alt * (1 - p_alt) / alt_toys) if alt_toys else math.nan,
        "null_toys": null_toys,
        "alt_toys": alt_toys,
    }


def test_toys(result: RootObject) -> list[tuple[Any, Any]]:
    """The statistic and the weight of the null's toys and of the alternative's."""
    return [
        (np.array(toys.GetSamplingDistribution()), np.array(toys.GetSampleWeights())) if toys else ((), ())
        for toys in (result.GetNullDistribution(), result.GetAltDistribution())
    ]


def expected_cls(result: RootObject, *, two_sided: bool = False) -> list[float]:
    """The band of a HypoTestResult's CLs."""
    from scipy.special import ndtr

    (null, null_weights), (alt, alt_weights) = test_toys(result)
    if not len(null) and not len(alt):
        p_null, p_alt = result.NullPValue(), result.AlternatePValue()
        if not (0 < p_null < 1 and 0 < p_alt < 1):
            return [math.nan] * len(SIGMAS)
        expected = root().RooStats.AsymptoticCalculator.GetExpectedPValues
        return [expected(p_null, p_alt, sigmas, True, not two_sided) for sigmas in SIGMAS]
    if not len(null) or not len(alt):
        return [math.nan] * len(SIGMAS)
    if not result.GetPValueIsRightTail():
        null, alt = -null, -alt
    cuts = np.quantile(alt, ndtr(np.negative(SIGMAS)), weights=alt_weights, method="inverted_cdf")
    return [
        float(np.average(null >= cut, weights=null_weights) / np.average(alt >= cut, weights=alt_weights))
        for cut in cuts
    ]
