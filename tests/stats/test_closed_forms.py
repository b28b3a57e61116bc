import subprocess
import sys
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import special
from scipy import stats as reference

from rooflow import stats
from rooflow.errors import ModelError


def test_import_leaves_scipy_stats_alone():
    code = "import sys, rooflow.stats; sys.exit('scipy.stats' in sys.modules or 'ROOT' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_usual_quantiles():
    p = [0.1, 0.05, 0.01]
    assert stats.z_from_p(p) == pytest.approx([1.282, 1.645, 2.326], abs=5e-4)
    assert stats.z_from_p(p, two_sided=True) == pytest.approx([1.645, 1.960, 2.576], abs=5e-4)
    assert stats.chi2_p_value([15, 150], [10, 100]) == pytest.approx([0.13206, 9.039e-4], rel=1e-4)


@pytest.mark.parametrize("two_sided", [False, True])
def test_far_tails_round_trip(two_sided):
    z = np.linspace(0, 37, 75)
    p = stats.p_from_z(z, two_sided=two_sided)
    np.testing.assert_allclose(p, reference.norm.sf(z) * (1 + two_sided), rtol=1e-12)
    np.testing.assert_allclose(stats.z_from_p(p, two_sided=two_sided), z, rtol=1e-12)
    assert stats.z_from_log_p(reference.norm.logsf(100)) == pytest.approx(100)


def test_search_sensitivity():
    assert stats.expected_significance(7, 5, 2) == pytest.approx(1.83103, abs=1e-5)
    band = stats.expected_cls(7, 5, 2, band=[-2, -1, 0, 1, 2])
    assert band == pytest.approx([0.001029, 0.006725, 0.038364, 0.168893, 0.482703], abs=1e-6)
    limits = np.array([0.47172, 0.64850, 0.93802, 1.39151, 2.02437])
    assert stats.expected_cls(7 * limits, 5, 2, band=[-2, -1, 0, 1, 2]) == pytest.approx(0.05, rel=2e-4)
    assert stats.expected_significance(29, 200) == pytest.approx(2.003827, abs=1e-6)


def statistics_in_many_digits(s, b, db):
    """q0 at n = s + b and q1 at n = b, as deviances at the profiled background."""
    with localcontext(prec=120):
        s, b, db = (Decimal(float(value)) for value in (s, b, db))
        tau = b / (db * db) if db else Decimal("1e40")
        m = tau * b

        def statistic(n, signal):
            linear = n + m - (1 + tau) * signal
            best = (linear + (linear**2 + 4 * (1 + tau) * m * signal).sqrt()) / (2 * (1 + tau))
            pairs = ((n, signal + best), (m, tau * best))
            return float(2 * sum(mean - k + k * (k / mean).ln() for k, mean in pairs))

        return statistic(s + b, 0), statistic(b, s)


def test_closed_forms_hold_over_many_decades():
    rng = np.random.default_rng(1)
    s, b, db = 10 ** rng.uniform(-6, 9, (3, 20_000))
    db[::3] = 0
    z, cls = stats.expected_significance(s, b, db), stats.expected_cls(s, b, db)
    assert np.isfinite(z).all()
    assert ((cls >= 0) & (cls <= 1)).all()
    sample = slice(None, None, 50)
    q0, q1 = np.vectorize(statistics_in_many_digits)(s[sample], b[sample], db[sample])
    np.testing.assert_allclose(z[sample], np.sqrt(q0), rtol=1e-7)
    np.testing.assert_allclose(cls[sample], 2 * reference.norm.sf(np.sqrt(q1)), rtol=1e-7, atol=1e-300)


def test_shapes_broadcast_and_inputs_are_kept():
    s = np.array([[0.0], [7.0]])
    grid = stats.expected_cls(s, [5, 6, 7], 2)
    assert grid.shape == (2, 3)
    assert grid[0].tolist() == [1, 1, 1]
    assert grid[1, 0] == stats.expected_cls(7, 5, 2)
    stats.p_from_z(s), stats.expected_significance(s, 1)
    assert s.tolist() == [[0], [7]]
    assert stats.expected_significance([], 1).shape == (0,)
    assert type(stats.expected_significance(0, 1)) is float


def test_z_bi():
    assert stats.z_bi(57, 447, 10) == pytest.approx(1.6226, abs=1e-4)
    assert stats.z_bi(0, 5, 1) == -np.inf
    assert stats.z_bi(3, 447, 10) == pytest.approx(reference.norm.ppf(reference.binom.cdf(2, 450, 1 / 11)))
    log_p = special.logsumexp(reference.binom.logpmf(np.arange(5000, 5448), 5447, 1 / 11))
    assert reference.norm.logsf(stats.z_bi(5000, 447, 10)) == pytest.approx(log_p)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: stats.z_from_p(1.5), "p must be"),
        (lambda: stats.p_from_z([1, np.nan]), "z must be .* nan"),
        (lambda: stats.p_from_z("five"), "real number"),
        (lambda: stats.p_from_z(None), "z must be"),
        (lambda: stats.chi2_p_value(3, 0), "ndf"),
        (lambda: stats.expected_cls(-1, 5), "s must be"),
        (lambda: stats.expected_cls(1, 0), "b must be above 0"),
        (lambda: stats.expected_significance(1, 5, [0] * 9000 + [np.nan]), "db must be"),
        (lambda: stats.expected_significance([1, 2], [1, 2, 3]), "shapes"),
        (lambda: stats.z_bi(3, -1, 1), "off must be"),
        (lambda: stats.neyman_interval(4, cl=95), "cl must be"),
        (lambda: stats.shortest_interval(2.5), "whole number"),
        (lambda: stats.feldman_cousins_interval(-1), "n must be"),
        (lambda: stats.binomial_test(8).p_value(9), "at most 8"),
        (lambda: stats.binomial_test(8).p_value(1, alternative="both"), "two-sided"),
        (lambda: stats.hypergeometric_test(4, 8, 4), "cannot exceed"),
        (lambda: stats.binomial_trials_needed(0.4), "must exceed"),
        (lambda: stats.binomial_trials_needed(0.5 + 1e-9), "so small"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ModelError, match=words):
        call()
