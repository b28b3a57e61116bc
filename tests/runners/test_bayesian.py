"""Posteriors against closed forms and independent quadrature."""

import numpy as np
import pytest
from examples import both_engines, four_leptons
from reference_data import reference_file
from scipy import integrate, optimize, stats

import rooflow as rf


@both_engines
@pytest.mark.parametrize("widening", [pytest.param(1, marks=pytest.mark.slow), 10])
def test_four_leptons_whatever_the_ranges(engine, widening):
    model = four_leptons()
    for name, upper in {"mu": 4, "signal": 25, "zz": 10, "zx": 5}.items():
        model = model.with_range(name, 0, upper * widening)
    runner = rf.Bayesian(model, engine=engine)
    interval = runner.interval()
    assert (interval.lower, interval.upper, runner.upper_limit().observed) == pytest.approx(
        (0.6587, 1.2658, 1.5038), rel=2e-3
    )


@both_engines
def test_poisson_mean_without_nuisances(engine):
    runner = rf.Bayesian(rf.counting(4, 1), engine=engine)
    central, shortest = runner.interval(), runner.interval(shortest=True)
    assert (central.lower, central.upper, central.best) == pytest.approx((2.84031, 7.16275, 4), rel=1e-3)
    assert (shortest.lower, shortest.upper) == pytest.approx((2.28988, 6.40286), rel=1e-3)
    frame = runner.posterior().to_pandas()
    assert frame.density.to_numpy() == pytest.approx(stats.gamma.pdf(frame.value, 5), abs=2e-4)


@pytest.mark.parametrize(
    ("prior", "shape", "rate"),
    [("flat", 1, 1), ("1/sqrt", 0.5, 1), (lambda mu: mu**20, 21, 1), (lambda mu: np.exp(-30 * mu), 1, 31)],
)
@pytest.mark.parametrize("n", [0, 7])
def test_priors(n, prior, shape, rate):
    limit = rf.Bayesian(rf.counting(n, 1), prior=prior).upper_limit(0.9)
    assert limit.observed == pytest.approx(stats.gamma.ppf(0.9, n + shape) / rate, rel=1e-3)


def test_nuisance_against_its_bound():
    def density(s):
        return integrate.quad(lambda b: stats.poisson.pmf(2, s + b) * np.exp(-b), 0, 30)[0]

    grid = np.linspace(0, 25, 201)
    cumulative = integrate.cumulative_simpson([density(s) for s in grid], x=grid, initial=0)
    limit = rf.Bayesian(rf.on_off(on=2, off=0, tau=1)).upper_limit()
    assert limit.observed == pytest.approx(np.interp(0.95, cumulative / cumulative[-1], grid), rel=2e-3)


def test_long_tail_of_an_uncertain_signal():
    # With no events, mu times a Gamma(6) signal is exponential, so mu is beta-prime distributed.
    limit = rf.Bayesian(rf.counting(0, (1, 5**-0.5))).upper_limit()
    assert limit.observed == pytest.approx(5 * stats.betaprime.ppf(0.95, 1, 5), rel=2e-3)


@pytest.mark.parametrize(("engine", "precision"), [("newton", 0.005), ("roostats", 0.03)])
def test_many_nuisances_are_sampled(engine, precision):
    # Six Gaussian backgrounds add up to one.
    many = rf.counting(70, 10, {f"b{i}": (10, 1) for i in range(6)}, constraint="normal")
    exact = rf.Bayesian(rf.counting(70, 10, (60, 6**0.5), constraint="normal")).upper_limit().observed
    limit = rf.Bayesian(many, precision=precision, engine=engine).upper_limit()
    assert limit.observed_error <= precision * limit.observed
    assert abs(limit.observed - exact) < 3.5 * limit.observed_error


def test_a_seed_fixes_the_chains():
    many = rf.counting(70, 10, {f"b{i}": (10, 1) for i in range(6)})
    assert len({rf.Bayesian(many, precision=0.03, workers=workers).interval() for workers in (1, 2)}) == 1


def test_an_lhc_likelihood_converges():
    background = reference_file("pyhf/sbottom/RegionA/BkgOnly.json")
    model = rf.load(background, patch=background.with_name("patch.sbottom_1300_205_60.json"))
    first, second = (rf.Bayesian(model, seed=seed, precision=0.02).upper_limit() for seed in (1, 2))
    assert abs(first.observed - second.observed) < 3.5 * np.hypot(first.observed_error, second.observed_error)


def test_improper_posteriors_are_refused():
    with pytest.raises(rf.ModelError, match="improper"):
        rf.Bayesian(rf.counting(5, (3, 1.5), 2, constraint="normal")).upper_limit()
    with pytest.raises(rf.ModelError, match="improper"):
        rf.Bayesian(rf.counting(5, 3, 2), prior=lambda mu: 1 / mu).upper_limit()
    with pytest.raises(rf.ModelError, match="improper"):
        rf.Bayesian(rf.counting(5, 0, 2)).upper_limit()


def test_a_bound_that_cuts_the_posterior_is_refused_unless_the_prior_is_the_users():
    model = rf.counting(4, 1).with_range("mu", 0, 6)
    with pytest.raises(rf.BoundError, match="bound 6"):
        rf.Bayesian(model).upper_limit()
    exact = optimize.brentq(lambda x: stats.gamma.cdf(x, 5) - 0.95 * stats.gamma.cdf(6, 5), 0, 6)
    assert rf.Bayesian(model, prior=lambda mu: 1).upper_limit().observed == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("method", ["quantile", "central", "shortest", "pieces"])
def test_a_percentage_is_no_probability(method):
    posterior = rf.Bayesian(rf.counting(5, 1, 3)).posterior()
    with pytest.raises(rf.ModelError, match=r"0 (and|to) 1"):
        getattr(posterior, method)(95)
