"""MINOS errors, derived quantities, and intervals of weighted events."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import rooflow as rf

DECAY = "Exponential::p(t[0,200], expr::rate('-1/tau', tau[2,0.1,9]))"


def test_minos_errors_of_a_lifetime():
    times = stats.expon(scale=2).rvs(12, random_state=1)
    fit, mean = rf.fit(rf.parametric(DECAY, data=times), minos=True), times.mean()

    def rise(tau):
        return 24 * (np.log(tau / mean) + mean / tau - 1) - 1

    sides = [optimize.brentq(rise, *ends) - mean for ends in ((0.1, mean), (mean, 9))]
    assert [fit.errors_down["tau"], fit.errors_up["tau"]] == pytest.approx(sides, rel=1e-4)
    assert fit.to_pandas().loc["tau", "error_up"] == fit.errors_up["tau"]
    rate = fit.derived("rate")
    assert (rate.value, rate.error) == pytest.approx((-1 / mean, 1 / mean / 12**0.5), rel=1e-4)


def test_minos_keeps_what_is_fixed():
    model = rf.on_off(on=9, off=40, tau=10)
    once, always = rf.fit(model, fixed={"b": 4}, minos="s"), rf.fit(model.fixed(b=4), minos=True)
    assert once.errors_up == pytest.approx(always.errors_up, rel=1e-5)


def test_a_derived_ratio_has_its_correlation():
    fit = rf.fit(rf.on_off(on=57, off=447, tau=10))
    ratio = 57 / 44.7
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        derived = each.derived("(s + b) / b")
        assert (derived.value, derived.error) == pytest.approx(
            (ratio, ratio * (1 / 57 + 1 / 447) ** 0.5), 1e-5
        )
    with pytest.raises(rf.ModelError, match="signal_yield"):
        fit.derived("signal_yield / b")


@pytest.fixture(scope="module")
def weighted():
    rng = np.random.default_rng(2)
    times, weights = rng.exponential(2, 2000), rng.uniform(-0.3, 1.5, 2000)
    mean = np.average(times, weights=weights)
    error = np.sqrt((weights**2 * (times - mean) ** 2).sum()) / weights.sum()
    return rf.ProfileLikelihood(rf.parametric(DECAY, data=times, weights=weights), workers=1), mean, error


def test_the_interval_of_weighted_events_is_the_sandwich(weighted):
    runner, mean, error = weighted
    interval = runner.interval(0.95)
    assert interval.method == "corrected covariance"
    assert (interval.lower, interval.upper) == pytest.approx(stats.norm(mean, error).interval(0.95), rel=1e-4)


def test_a_bootstrap_agrees_with_it(weighted):
    runner, mean, error = weighted
    interval = runner.interval(bootstrap=600, seed=1)
    assert interval.method == "bootstrap"
    assert interval.lower == pytest.approx(mean - error, abs=4 * interval.lower_error)
    assert interval.upper == pytest.approx(mean + error, abs=4 * interval.upper_error)
    assert interval.upper_error < 0.15 * error


def test_weighted_events_have_no_scan_and_no_minos(weighted):
    for question in (
        weighted[0].scan,
        weighted[0].upper_limit,
        lambda: rf.fit(weighted[0].model, minos=True),
    ):
        with pytest.raises(rf.ModelError, match="weighted"):
            question()
