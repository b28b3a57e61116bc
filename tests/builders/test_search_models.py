"""Formula factors, several POIs and covariance matrices, against numpy and scipy."""

import numpy as np
import pytest
from scipy import optimize, stats

import rooflow as rf


def test_an_interference():
    sm, linear, square, seen = np.array([[100.0, 20], [-8, 3], [2, 6], [90, 35]])
    c = {"c": (0, -5, 5)}
    signals = {
        "interference": rf.Sample(linear, modifiers=[rf.Factor("c", **c)]),
        "square": rf.Sample(square, modifiers=[rf.Factor("k * c^2", k=1, **c)]),
    }
    model = rf.templates({"sr": rf.Channel(seen, signals, {"sm": sm})}, poi="c")
    grid = np.linspace(-5, 5, 100_001)
    heights = stats.poisson.logpmf(seen, sm + grid[:, None] * linear + grid[:, None] ** 2 * square).sum(
        axis=1
    )
    inside = grid[heights > heights.max() - 0.5]
    interval = rf.ProfileLikelihood(model).interval()
    assert (interval.lower, interval.upper) == pytest.approx((inside.min(), inside.max()), abs=2e-4)


def test_unfolding_has_no_dummy_poi():
    response, seen = np.array([[80.0, 10], [15, 60]]), np.array([120.0, 70])
    signals = {f"true {i}": rf.Sample(response[:, i], modifiers=[rf.Free(f"mu{i}")]) for i in (0, 1)}
    channels = {"reco": rf.Channel(seen, signals, {"b": [5, 5]})}
    model = rf.templates(channels, poi=["mu0", "mu1"])
    assert list(rf.fit(model).values.values()) == pytest.approx(np.linalg.solve(response, seen - 5))
    with pytest.raises(rf.ModelError, match="none of the POIs"):
        rf.templates(channels, poi=["mu0"])


def test_a_covariance_matrix():
    seen, background, signal = np.array([[60.0, 22, 9], [50, 20, 6], [4, 4, 3]])
    covariance = np.array([[36, 9, -2], [9, 9, 1], [-2, 1, 1.5]])

    def profile(mu):
        def nll(shift):
            return (
                shift @ np.linalg.solve(covariance, shift) / 2
                - stats.poisson.logpmf(seen, mu * signal + background + shift).sum()
            )

        return optimize.minimize(nll, np.zeros(3), method="Powell", tol=1e-12).fun

    z = np.sqrt(2 * (profile(0) - optimize.minimize_scalar(profile, bounds=(0, 4)).fun))
    assert rf.Asymptotic(
        rf.simplified(seen, background, covariance, signal)
    ).significance().z == pytest.approx(z, rel=1e-4)
    for wrong in (np.triu(covariance), covariance * [[1, 3, 1], [3, 1, 1], [1, 1, 1]], covariance[:2]):
        with pytest.raises(rf.ModelError, match="covariance"):
            rf.simplified(seen, background, wrong, signal)
