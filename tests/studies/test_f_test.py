"""The choice among nested backgrounds."""

import numpy as np
import pytest
from numpy.polynomial import chebyshev
from scipy import optimize, stats

import rooflow as rf


def polynomial(order, data, **options):
    terms = ", ".join(f"c{n}[0,-1,1]" for n in range(order))
    return rf.parametric(f"Chebychev::p(x[-1,1], {{{terms}}})", data=data, **options)


@pytest.fixture(scope="module")
def events():
    return polynomial(2, None).with_values({"c0": -0.3, "c1": 0.2}).generate(3000, seed=1)["x"].to_numpy()


def least_nll(order, events):
    def nll(free):
        terms = [1, *free]
        area = np.diff(chebyshev.chebval([-1, 1], chebyshev.chebint(terms)))[0]
        return -np.log(np.maximum(chebyshev.chebval(events, terms), 1e-300) / area).sum()

    return optimize.minimize(nll, np.zeros(order), method="Nelder-Mead", tol=1e-9).fun


def test_the_ratios_are_scipys(events):
    result = rf.f_test([polynomial(order, events) for order in (1, 2, 3)])
    gains = -2 * np.diff([least_nll(order, events) for order in (1, 2, 3)])
    assert [each.statistic for each in result.candidates[1:]] == pytest.approx(gains, abs=1e-3)
    assert result.candidates[2].p_value == pytest.approx(stats.chi2.sf(gains[1], 1), abs=1e-3)
    assert result.chosen == 1


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (lambda x: polynomial(2, x[1:]), "differs from the first"),
        (lambda x: polynomial(2, -x), "other data"),
        (lambda x: polynomial(2, x, fit_range=(-1, 0.5)), "differs from the first"),
        (lambda x: polynomial(1, x), "no more floating"),
        (lambda x: polynomial(2, x, weights=np.full(len(x), 0.5)), "weighted"),
    ],
)
def test_what_does_not_compare_is_refused(events, second, reason):
    with pytest.raises(rf.ModelError, match=reason):
        rf.f_test([polynomial(1, events), second(events)])
