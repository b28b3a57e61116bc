"""Toys against exact enumeration."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from examples import both_engines, four_leptons, on_off, two_bins
from scipy import stats

import rooflow as rf
from rooflow.engines.protocol import Test
from rooflow.engines.selection import select_engine


def assert_within_errors(value, error, exact):
    assert abs(value - exact) < 3.5 * error


@pytest.mark.parametrize(
    ("model", "toys", "exact"),
    [
        (rf.counting(229, 1, 200), 10**8, 0.023764),
        (on_off(), 10**8, 0.045258),
        (on_off(73), 10**8, 1.1804e-4),
        (on_off(86), 10**9, 1.1727e-7),
    ],
)
def test_p_values_converge(model, toys, exact):
    result = rf.Frequentist(model, toys=toys).significance()
    assert_within_errors(result.p_value, result.p_value_error, exact)
    assert result.p_value_error == pytest.approx(np.sqrt(exact * (1 - exact) / toys), rel=0.2)


@pytest.mark.parametrize(("model", "exact"), [(rf.counting(229, 1, 200), 0.023764), (on_off(), 0.045258)])
def test_p_values_on_roostats(model, exact):
    result = rf.Frequentist(model, toys=1500, engine="roostats").significance()
    assert (result.engine, result.failed) == ("roostats", 0)
    assert_within_errors(result.p_value, result.p_value_error, exact)


@pytest.mark.parametrize(("observed", "exact"), [(0, 2.9957), (3, 5.3954)])
@pytest.mark.parametrize(("engine", "precision"), [("newton", 1e-3), ("roostats", 0.08)])
@pytest.mark.slow
def test_limits_reach_their_precision(observed, exact, engine, precision):
    limit = rf.Frequentist(rf.counting(observed, 1, 3), precision=precision, engine=engine).upper_limit(
        band=engine == "newton"
    )
    assert limit.observed_error <= precision * limit.observed
    assert_within_errors(limit.observed, limit.observed_error, exact)
    if limit.expected:
        assert_within_errors(limit.expected.median, limit.expected_error.median, 5.3954)


def test_limit_errors_describe_the_scatter():
    limits = [rf.Frequentist(rf.counting(3, 1, 3), seed=seed).upper_limit(band=False) for seed in range(40)]
    pulls = [(limit.observed - 5.3954) / limit.observed_error for limit in limits]
    assert abs(np.mean(pulls)) < 0.7
    assert 0.6 < np.std(pulls) < 1.4


@pytest.mark.parametrize(
    ("n", "b", "edges"), [(6, 3, (0.15, 8.47)), (10, 3, (2.63, 13.50)), (4, 0, (1.47, 8.60))]
)
def test_feldman_cousins_tables(n, b, edges):
    interval = rf.Frequentist(rf.counting(n, 1, b), toys=10**8).interval(0.9)
    assert (interval.lower, interval.upper) == pytest.approx(edges, abs=0.015)


def test_central_interval():
    interval = rf.Frequentist(rf.counting(4, 1), precision=1e-3).interval(ordering="central")
    assert_within_errors(interval.lower, interval.lower_error, 2.08566)
    assert_within_errors(interval.upper, interval.upper_error, 7.16275)


def test_cls_and_band_by_enumeration():
    result = rf.Frequentist(rf.counting(4, 6, 5), toys=10**7).cls()
    counts = np.array([4, *stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), 5)])
    exact = stats.poisson.cdf(counts, 11) / stats.poisson.cdf(counts, 5)
    assert (result.observed, *result.expected) == pytest.approx(exact, rel=0.08)
    assert_within_errors(result.observed, result.observed_error, exact[0])


def test_hybrid_toys_give_the_negative_binomial():
    model = rf.on_off(on=9, off=4, tau=2)
    result = rf.Frequentist(model, toys=20_000, hybrid=True).significance()
    assert_within_errors(result.p_value, result.p_value_error, stats.nbinom.sf(8, 5, 2 / 3))


@pytest.mark.parametrize("constraint", ["poisson", "normal", "lognormal"])
def test_toys_follow_the_asymptotic_formulas_at_high_counts(constraint):
    model = rf.counting(1100, (150, 15), (1000, 40), constraint=constraint)
    toys = rf.Frequentist(model, toys=20_000).significance()
    assert toys.z == pytest.approx(rf.Asymptotic(model).significance().z, abs=0.07)


@pytest.mark.parametrize("statistic", ["discovery", "exclusion", "two-sided"])
@pytest.mark.parametrize("model", [four_leptons(), two_bins()])
def test_engines_agree_on_the_same_toys(model, statistic):
    newton, spec = select_engine(model, "newton")[0], model.binned_spec()
    test = Test(statistic, {"mu": 0.0 if statistic == "discovery" else 1.0})
    for seed in range(1, 4):
        toy = newton.generate(newton.point({"mu": 0.5}), seed)
        parameters = tuple(
            replace(p, constraint=replace(p.constraint, observed=float(value))) if p.constraint else p
            for p, value in zip(spec.parameters, toy.auxiliary, strict=True)
        )
        roostats = select_engine(
            rf.Model(replace(spec, parameters=parameters)).with_data(toy.bins), "roostats"
        )[0]
        assert roostats.statistic(roostats.observed, test) == pytest.approx(
            newton.statistic(toy, test), abs=1e-5
        )


@both_engines
def test_a_seed_fixes_the_result_whoever_runs_it(engine):
    def values(seed=5, **where):
        toys = 600 if engine == "roostats" else 9000
        result = rf.Frequentist(four_leptons(), toys=toys, seed=seed, engine=engine, **where).significance(
            0.2
        )
        return result.null_toys.to_pandas()

    alone = values(workers=1)
    assert alone.equals(values(workers=2))
    with ThreadPoolExecutor(2) as executor:
        assert alone.equals(values(executor=executor))
    assert not alone.equals(values(seed=6, workers=1))


def test_precision_adds_toys():
    result = rf.Frequentist(on_off(73), precision=0.03).significance()
    assert result.p_value_error < 0.031 * result.p_value


def test_users_statistic_sees_the_counts():
    runner = rf.Frequentist(rf.counting(9, 1, 4), toys=10**6)
    result = runner.test({"mu": 0}, {"mu": 6}, statistic=lambda frame: frame["observed"].sum())
    assert_within_errors(result.p_value, result.p_value_error, stats.poisson.sf(8, 4))
    assert (result.critical_value(0.05), result.power(0.05)) == (
        9,
        pytest.approx(stats.poisson.sf(8, 10), abs=2e-3),
    )


def test_failed_toys_are_counted_and_too_many_refused():
    def failing_from(count):
        return lambda frame: np.nan if frame["observed"][0] >= count else frame["observed"][0]

    runner = rf.Frequentist(rf.counting(3, 1, 4), toys=10**5)
    result = runner.test({"mu": 0}, {"mu": 0.1}, statistic=failing_from(11))
    assert result.null_toys.failed == pytest.approx(1e5 * stats.poisson.sf(10, 4), rel=0.25)
    assert f"{result.failed} failed" in str(result)
    assert f"{result.failed} of 200000 toys failed, and are left out" in result.notes
    with pytest.raises(rf.FitError, match="too many"):
        runner.test({"mu": 0}, {"mu": 0.1}, statistic=failing_from(7))


def test_unresolved_clb_is_refused():
    with pytest.raises(rf.FitError, match="not resolved"):
        rf.Frequentist(rf.counting(60, 5, 100), toys=1000).cls()


@pytest.mark.parametrize(
    "options",
    [{"toys": 0}, {"toys": 2.5}, {"seed": -1}, {"workers": 0}, {"precision": 2}, {"executor": "host"}],
)
def test_bad_options(options):
    with pytest.raises(rf.ModelError, match=next(iter(options))):
        rf.Frequentist(on_off(), **options)


def test_few_toys_still_give_a_limit_with_an_ordered_band():
    limit = rf.Frequentist(rf.counting(1010, 50, 1000), toys=300).upper_limit()
    assert list(limit.expected) == sorted(limit.expected)
    assert_within_errors(limit.observed, limit.observed_error, 1.41771)
