"""A sample that many shifts magnify until only a root of one polynomial can bring it back."""

import numpy as np
import pytest
from scipy import stats

import rooflow as rf

SHIFTS, PULL, ROOT = 14, 1.1, -0.46057
COST = (SHIFTS * PULL**2 + ROOT**2) / 2


def magnified(nominal):
    """Control bins hold each shift at PULL. On the root the first bin is free, and so measures nothing."""
    shifts = [rf.Norm(f"b{i}", down=24, up=24) for i in range(SHIFTS)]
    sample = rf.Sample([nominal], modifiers=[rf.Norm("a", down=0.01, up=23.91), *shifts])
    channels = {
        "free": rf.Channel([24], [3], {"magnified": sample, "flat": [10]}),
        "clean": rf.Channel([11], [5], {"flat": [10]}),
    }
    for i in range(SHIFTS):
        control = rf.Sample([1e8], modifiers=[rf.Norm(f"b{i}", down=1 / 1.1, up=1.1)])
        channels[f"control{i}"] = rf.Channel([round(1e8 * 1.1**PULL)], backgrounds={"control": control})
    return rf.templates(channels)


@pytest.mark.parametrize("nominal", [1e-7, 1e-10, 1e-13, 1e-16])
def test_the_fit_is_that_of_the_clean_bin(nominal):
    fit = rf.fit(magnified(nominal))
    assert fit.nll == pytest.approx(COST, abs=1e-3)
    assert (fit.values["mu"], fit.errors["mu"]) == pytest.approx((1 / 5, np.sqrt(11) / 5), rel=1e-3)


def test_the_limit_is_that_of_the_clean_bin():
    found, alone = (
        rf.Asymptotic(model).upper_limit() for model in (magnified(1e-10), rf.counting(11, 5, 10))
    )
    assert found.observed == pytest.approx(alone.observed, rel=1e-3)


def test_toys_give_the_poisson_tail_of_the_clean_bin():
    result = rf.Frequentist(magnified(1e-10), toys=1500, seed=1, workers=1).cls(1.0)
    assert result.clsb == pytest.approx(stats.poisson.cdf(11, 15), abs=0.03)
    assert result.clb == pytest.approx(stats.poisson.cdf(11, 10), abs=0.036)


def test_a_minimum_that_no_double_can_give_is_refused():
    with pytest.raises(rf.FitError, match="did not converge"):
        rf.fit(magnified(1.0))
