"""A sample that many shifts magnify until only a root of one polynomial can bring it back."""

import numpy as np
import pytest
from scipy import stats

import rooflow as rf

SHIFTS, PULL, ROOT = 14, 1.1, -0.46057
COST = (SHIFTS * PULL**2 + ROOT**2) / 2
LOPSIDED = rf.Norm("a", down=0.01, up=23.91)
SAME_SIDE = [rf.Norm(f"b{i}", down=24, up=24) for i in range(SHIFTS)]


def control(name, pull):
    sample = rf.Sample([1e8], modifiers=[rf.Norm(name, down=1 / 1.1, up=1.1)])
    return rf.Channel([round(1e8 * 1.1**pull)], backgrounds={"control": sample})


def bin_with(nominal, lopsided=LOPSIDED, **others):
    sample = rf.Sample([nominal], modifiers=[lopsided, *SAME_SIDE])
    return rf.Channel([24], [3], {"magnified": sample, "flat": [10], **others})


def around(free, **others):
    """Control bins hold each shift at PULL. On the root the first bin is free, and so measures nothing."""
    controls = {f"control{i}": control(f"b{i}", PULL) for i in range(SHIFTS)}
    return rf.templates({"free": free, "clean": rf.Channel([11], [5], {"flat": [10]}), **controls, **others})


def magnified(nominal):
    return around(bin_with(nominal))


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
    with pytest.raises(rf.FitError, match=r"sample 'magnified' .* shift 'a'"):
        rf.fit(magnified(1.0))


@pytest.mark.parametrize("shifts", [SHIFTS, 3, 0])
def test_another_sample_shares_the_root(shifts):
    other = rf.Sample([1e-8], modifiers=[LOPSIDED, *SAME_SIDE[:shifts]])
    fit = rf.fit(around(bin_with(1e-8, other=other)))
    assert (fit.nll, fit.values["mu"]) == pytest.approx((COST, 1 / 5), abs=1e-3)


def test_two_samples_on_roots_of_their_own():
    fit = rf.fit(around(bin_with(1e-8), second=bin_with(1e-8, rf.Norm("c", down=0.01, up=23.91))))
    assert (fit.nll, fit.values["mu"]) == pytest.approx((COST + ROOT**2 / 2, 1 / 5), abs=1e-3)


def test_toys_stay_beyond_the_roots_where_a_control_holds_the_shift():
    """There the sample is negligible, and the two bins are one count with a background of 20."""
    free = rf.Channel(
        [11], [5], {"magnified": rf.Sample([1e-16], modifiers=[LOPSIDED, *SAME_SIDE]), "flat": [10]}
    )
    result = rf.Frequentist(around(free, held=control("a", -4.5)), toys=400, seed=1, workers=1).cls(1.0)
    assert result.failed == 0
    assert result.clsb == pytest.approx(stats.poisson.cdf(22, 30), abs=0.04)


def test_the_error_of_the_free_bin_is_poissonian_or_refused():
    assert rf.yields(magnified(1e-12)).bins("free").error == pytest.approx([np.sqrt(24)], rel=1e-2)
    with pytest.raises(rf.FitError, match="'a' is known to more digits"):
        rf.yields(magnified(1e-7))


def test_hybrid_toys_that_no_count_can_follow_are_refused():
    with pytest.raises(rf.ModelError, match="so hybrid toys fail"):
        rf.Frequentist(rf.templates({"sr": bin_with(1.0)}), toys=200, hybrid=True, seed=1, workers=1).cls(1.0)
