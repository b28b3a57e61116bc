import numpy as np
import pytest
from scipy import stats as reference

from rooflow import stats


def test_coins_and_rare_events():
    assert stats.binomial_test(20).p_value(17, alternative="two-sided") == pytest.approx(0.002577, rel=1e-4)
    assert stats.poisson_test(0.5).p_value(5) == pytest.approx(1.7212e-4, rel=1e-4)
    assert stats.poisson_test(200).p_value(229) == pytest.approx(0.023764, rel=1e-4)


def test_tasting_cups():
    known_split = stats.hypergeometric_test(8, 4, 4)
    assert known_split.critical_count(0.05) == 4
    assert known_split.size(0.05) == pytest.approx(1 / 70)
    assert stats.hypergeometric_population_needed(alpha=stats.p_from_z(5)) == 26
    assert stats.binomial_test(8).critical_count(0.05) == 7
    assert stats.binomial_test(8).power(0.9, 0.05) == pytest.approx(0.8131, abs=1e-4)


def test_a_tail_equal_to_alpha_rejects():
    assert stats.hypergeometric_test(6, 3, 3).critical_count(0.05) == 3


def test_too_few_trials_never_reject():
    test = stats.binomial_test([0, 4, 5])
    assert test.critical_count().tolist() == [1, 5, 5]
    assert test.power(1.0).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("test", "null", "truth", "alternative"),
    [
        (stats.binomial_test(30, 0.2), reference.binom(30, 0.2), 0.5, reference.binom(30, 0.5)),
        (stats.poisson_test(3.3), reference.poisson(3.3), 9, reference.poisson(9)),
        (
            stats.hypergeometric_test(70, 30, 45),
            reference.hypergeom(70, 30, 45),
            3,
            reference.nchypergeom_fisher(70, 30, 45, 3),
        ),
    ],
)
def test_against_scipy(test, null, truth, alternative):
    counts, alpha = np.arange(31), np.array([0.3, 0.05, 1e-3, 1e-6])
    np.testing.assert_allclose(test.p_value(counts), null.sf(counts - 1), rtol=1e-10)
    np.testing.assert_allclose(test.p_value(counts, alternative="less"), null.cdf(counts), rtol=1e-10)
    last_accepted = null.isf(alpha)
    np.testing.assert_array_equal(test.critical_count(alpha), last_accepted + 1)
    np.testing.assert_allclose(test.size(alpha), null.sf(last_accepted), rtol=1e-10)
    np.testing.assert_allclose(test.power(truth, alpha), alternative.sf(last_accepted), rtol=1e-6)


@pytest.mark.parametrize(("truth", "rate"), [(0.9, 0.5), (0.53, 0.5), (0.03, 0.01), (1, 0.5), (0.1, 0)])
def test_needed_trials_are_the_first_that_suffice(truth, rate):
    n = np.arange(1, 3000)
    power = reference.binom.sf(reference.binom.isf(0.05, n, rate), n, truth)
    assert stats.binomial_trials_needed(truth, rate) == n[power >= 0.8][0]


def test_needed_population_is_the_first_that_suffices():
    half = np.arange(1, 80)
    power = stats.hypergeometric_test(2 * half, half, half).power([[4], [9]])
    assert stats.hypergeometric_population_needed([4, 9]).tolist() == [2 * half[p >= 0.8][0] for p in power]


def test_needed_exposure_is_the_first_that_suffices():
    exposure = np.arange(1, 4000) / 1000
    power = reference.poisson.sf(reference.poisson.isf(1e-3, 5 * exposure), 12 * exposure)
    assert stats.poisson_exposure_needed(7, 5, alpha=1e-3) == pytest.approx(
        exposure[power >= 0.8][0], abs=1e-3
    )
