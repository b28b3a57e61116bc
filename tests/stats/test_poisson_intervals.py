import numpy as np
import pytest
from scipy.integrate import quad

from rooflow import stats


def edges(interval):
    return [interval.lower, interval.upper]


def test_four_events():
    assert edges(stats.neyman_interval(4)) == pytest.approx([2.08566, 7.16275], abs=1e-5)
    assert edges(stats.bayesian_interval(4)) == pytest.approx([2.84031, 7.16275], abs=1e-5)
    assert edges(stats.shortest_interval(4)) == pytest.approx([2.28988, 6.40286], abs=1e-5)
    assert edges(stats.gaussian_interval(4, 2, cl=0.95)) == pytest.approx([0.08007, 7.91993], abs=1e-5)


def test_no_events():
    assert edges(stats.neyman_interval(0, cl=0.9)) == pytest.approx([0, np.log(20)])
    assert edges(stats.shortest_interval(0, cl=0.9)) == pytest.approx([0, np.log(10)])
    assert stats.poisson_upper_limit(0, [0, 3, 5000]) == pytest.approx(np.log(20))


@pytest.mark.parametrize(("n", "b"), [(4, 1), (2, 6), (30, 10), (100, 2000)])
def test_credible_intervals_hold_their_probability(n, b):
    def mass(low, high):
        return quad(lambda s: np.exp(n * np.log((s + b) / max(n, b)) - s), low, high, epsabs=0)[0]

    total = mass(0, 200)
    central, shortest = stats.bayesian_interval(n, b, cl=0.9), stats.shortest_interval(n, b, cl=0.9)
    assert [mass(0, edge) / total for edge in edges(central)] == pytest.approx([0.05, 0.95])
    assert mass(*edges(shortest)) / total == pytest.approx(0.9)
    assert shortest.upper - shortest.lower < central.upper - central.lower
    assert quad(stats.poisson_posterior, *edges(shortest), args=(n, b))[0] == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("n", "b", "published"),
    [
        (6, 3, [0.15, 8.47]),
        (10, 3, [2.63, 13.50]),
        (4, 0, [1.47, 8.60]),
        (0, 0, [0, 2.44]),
        (0, 3, [0, 1.08]),
    ],
)
def test_feldman_cousins_tables(n, b, published):
    assert edges(stats.feldman_cousins_interval(n, b, cl=0.9)) == pytest.approx(published, abs=0.0075)


def test_feldman_cousins_upper_edge_never_grows_with_background():
    upper = stats.feldman_cousins_interval([[0], [2]], np.arange(0, 10, 0.13), cl=0.9).upper
    assert (np.diff(upper) <= 1e-9).all()


@pytest.mark.parametrize(("b", "cl"), [(0, 0.6827), (3, 0.9), (1.4, 0.99)])
def test_feldman_cousins_interval_inverts_its_belt(b, cl):
    signals = np.arange(0, 25, 0.01)
    belt = stats.feldman_cousins_belt(signals, b, cl=cl)
    for n in range(int(b) + 1, 11):
        accepted = signals[(belt.lower <= n) & (n <= belt.upper)]
        assert edges(stats.feldman_cousins_interval(n, b, cl=cl)) == pytest.approx(
            accepted[[0, -1]], abs=0.011
        )


def test_neyman_interval_inverts_its_belt():
    means, n = np.arange(0, 15, 0.01), np.arange(12)[:, None]
    belt, interval = stats.neyman_belt(means), stats.neyman_interval(n)
    inside = (interval.lower <= means) & (means <= interval.upper)
    np.testing.assert_array_equal((belt.lower <= n) & (n <= belt.upper), inside)


def test_large_counts_become_gaussian():
    for method in (stats.neyman_interval, stats.shortest_interval, stats.feldman_cousins_interval):
        assert edges(method(1e6)) == pytest.approx([999_000, 1_001_000], abs=2)
