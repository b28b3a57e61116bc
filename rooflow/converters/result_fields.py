"""RooStats' objects as the numbers that rooflow's results hold."""

from typing import Any

import numpy as np

from rooflow._root import owned
from rooflow._types import Array, RootObject
from rooflow.converters.result_frames import expected_cls, test_row
from rooflow.results.base import SIGMAS, Band

_CELLS = 4000  # of a posterior's table


def significance_fields(result: RootObject) -> dict[str, Any]:
    """Of AsymptoticCalculator's test of no signal. The statistic is not finite if a p-value is 0 or 1."""
    row, (observed, asimov) = test_row(result), _asymptotic_statistics(result, is_exclusion=False)
    numbers = {"z": row["z"] + 0.0, "p_value": row["p_null"], "expected_z": asimov**0.5}
    return numbers | {"statistic": observed + 0 * asimov}


def cls_fields(result: RootObject) -> dict[str, Any]:
    """As `significance_fields`, for its test of a signal."""
    row, (observed, asimov) = test_row(result), _asymptotic_statistics(result, is_exclusion=True)
    tails = {"clsb": row["p_null"], "clb": row["p_alt"], "statistic": observed + 0 * asimov}
    return {"observed": min(row["cls"], 1.0), "expected": Band(*expected_cls(result)), **tails}


def posterior_fields(histogram: RootObject) -> dict[str, Array]:
    """The table of a posterior, from BayesianCalculator's histogram. It is NaN if that is empty."""
    from scipy.interpolate import CubicSpline

    axis, bins = histogram.GetXaxis(), range(1, histogram.GetNbinsX() + 1)
    heights = np.nan_to_num([histogram.GetBinContent(i) for i in bins], posinf=0.0)
    edges = np.linspace(axis.GetXmin(), axis.GetXmax(), _CELLS + 1)
    cells = np.maximum(
        CubicSpline([axis.GetBinCenter(i) for i in bins], heights)((edges[1:] + edges[:-1]) / 2), 0
    )
    return {"edges": edges, "cumulative": np.append(0.0, np.cumsum(cells) / cells.sum())}


def confidence_level(found: float, asked: float) -> float:
    """A calculator's, without the rounding of 1 - (1 - cl)."""
    return asked if abs(found - asked) < 1e-12 else found


def inverted_limits(scan: RootObject, *, band: bool) -> list[float]:
    """A HypoTestInverterResult's lower and upper limit, then the five expected upper ones."""
    # With toys, "P" takes the quantiles of CLs at each point, and not one limit for each toy.
    upper, expected = (
        scan.UpperLimit(),
        [scan.GetExpectedUpperLimit(sigmas, "P") for sigmas in SIGMAS if band],
    )
    return [scan.LowerLimit(), upper, *expected]


def _asymptotic_statistics(result: RootObject, *, is_exclusion: bool) -> tuple[float, float]:
    """The statistics on the data and on Asimov data, which AsymptoticCalculator's result does not keep."""
    from scipy.special import ndtri

    null, alternative = -float(ndtri(result.NullPValue())), -float(ndtri(result.AlternatePValue()))
    # The inverse of equations 65 and 66 of arXiv:1007.1727, whose second branch only q-tilde has.
    beyond = alternative if is_exclusion and alternative > 0 else 0.0
    return null * null - beyond * beyond, (null - alternative) ** 2


def toy_values(toys: RootObject) -> Array:
    """The statistic in a ToyMCSampler's data set."""
    return (
        np.array(toys.to_numpy()[toys.get().first().GetName()]) if toys and toys.numEntries() else np.zeros(0)
    )


def chain_values(interval: RootObject) -> Array:
    """An MCMCInterval's parameter at each step after the burn-in."""
    links = interval.GetChain().GetAsConstDataSet()
    columns = {str(name): column[interval.GetNumBurnInSteps() :] for name, column in links.to_numpy().items()}
    repeats = np.rint(columns[links.weightVar().GetName()]).astype(int)
    return np.repeat(columns[owned(interval.GetParameters()).first().GetName()], repeats)
