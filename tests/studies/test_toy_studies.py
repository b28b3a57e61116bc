"""Studies with toys, against cases that can be enumerated."""

from math import sqrt

import numpy as np
import pytest
from scipy import special, stats

import rooflow as rf


def signed_root(count, mean):
    return np.sign(count - mean) * np.sqrt(2 * (mean - count + special.xlogy(count, count / mean)))


def within(found, error, exact):
    return abs(found - exact) < 3.5 * error


@pytest.mark.parametrize(("engine", "toys"), [("newton", 3000), ("roostats", 150)])
def test_coverage_of_a_count_is_a_poisson_sum(engine, toys):
    background, mean = 3.0, 7.5
    model = rf.counting(observed=5, signal=1, backgrounds=background)
    (point,) = rf.coverage(model, 4.5, toys=toys, limit_cl=0.8, engine=engine, workers=1).points

    counts = np.arange(60.0)
    chances, fitted = stats.poisson(mean).pmf(counts), np.maximum(counts, background)
    t = signed_root(counts, mean) ** 2 - signed_root(counts, fitted) ** 2
    q, asimov = np.where(counts < mean, t, 0), signed_root(background, mean) ** 2
    z = np.where(q <= asimov, np.sqrt(q), (q + asimov) / (2 * sqrt(asimov)))
    cls = stats.norm.sf(z) / stats.norm.sf(z - sqrt(asimov))

    assert point.failed == 0
    assert within(point.interval_coverage, point.interval_coverage_error, chances[t <= 1].sum())
    assert within(point.limit_coverage, point.limit_coverage_error, chances[cls > 0.2].sum())
    assert within(point.bias, point.bias_error, chances @ fitted - mean)
    assert point.median_z == pytest.approx(signed_root(7, background), abs=1e-3 + 3.5 * point.median_z_error)


def test_a_wrong_background_shows_as_bias():
    model = rf.counting(observed=1100, signal=100, backgrounds={"b": (1000, 10)}, constraint="normal").fixed(
        "b"
    )
    (point,) = rf.coverage(model, 2, truth={"b": 1050}, toys=400, workers=1).points
    assert within(point.bias, point.bias_error, 0.5)
    assert within(point.pull_width, point.pull_width_error, 1)


def separate_bins(observed):
    model = rf.templates({"sr": rf.Channel(observed, signal=[1, 1, 1, 1], backgrounds={"b": [20] * 4})})
    return model, {f"bin {i}": 5 * row for i, row in enumerate(np.eye(4))}


@pytest.mark.parametrize(("engine", "toys"), [("newton", 4000), ("roostats", 120)])
def test_global_significance_of_independent_counts(engine, toys):
    result = rf.global_significance(*separate_bins([18, 28, 21, 20]), toys=toys, engine=engine, workers=1)
    assert (result.largest, result.failed) == ("bin 1", 0)
    assert result.local_z == pytest.approx(signed_root(28, 20), abs=1e-3)
    assert within(result.p_value, result.p_value_error, 1 - stats.poisson(20).cdf(27) ** 4)


def test_copies_of_one_signal_cost_no_trials():
    model, signals = separate_bins([18, 28, 21, 20])
    one, many = (
        rf.global_significance(model, dict.fromkeys(names, signals["bin 1"]), toys=300, workers=1)
        for names in ("a", "abc")
    )
    assert one.p_value == many.p_value


def test_signal_models_may_have_their_own_nuisances_but_not_their_own_background():
    def model(signal, name, background=20):
        sample = rf.Sample(signal, modifiers=[rf.Norm(name, 0.1)])
        return rf.templates({"sr": rf.Channel([28, 19], signal=sample, backgrounds={"b": [background] * 2})})

    signals = {"a": model([5, 0], "theory_a"), "b": model([0, 5], "theory_b")}
    result = rf.global_significance(signals["a"], signals, toys=1000, workers=1)
    assert within(result.p_value, result.p_value_error, 1 - stats.poisson(20).cdf(27) ** 2)
    with pytest.raises(rf.ModelError, match="must share"):
        rf.global_significance(signals["a"], signals | {"c": model([0, 5], "theory_b", 21)})


def test_global_significance_of_a_mass_scan_over_separate_readings():
    pdfs = [
        f"Gaussian::g{i}(x{i}[-inf,inf], expr('mu*exp(-50*(m-{i})^2)', mu[1,0,20], m[0]), 1)"
        for i in range(3)
    ]
    model = rf.parametric(*pdfs, "PROD::model(g0, g1, g2)", data={"x0": [0.2], "x1": [-1], "x2": [2.1]})
    result = rf.global_significance(model, scan={"m": [0, 1, 2]}, toys=250, workers=1)
    assert result.local()["z"].to_dict() == pytest.approx({"m = 0": 0.2, "m = 1": 0, "m = 2": 2.1}, abs=2e-3)
    assert within(result.p_value, result.p_value_error, 1 - stats.norm.cdf(2.1) ** 3)
    upcrossings = 2 * stats.norm.cdf(1) * stats.norm.sf(1)
    bound = stats.norm.sf(2.1) + upcrossings * np.exp((1 - 2.1**2) / 2)
    assert within(result.extrapolated_p_value, result.extrapolated_p_value_error, bound)


def test_an_excess_beyond_all_toys_gives_a_bound():
    result = rf.global_significance(*separate_bins([18, 70, 21, 20]), toys=100, workers=1)
    assert result.is_bound
    assert result.p_value == pytest.approx(0.03, abs=1e-3)


def test_results_depend_on_the_seed_and_not_on_the_workers():
    model, signals = separate_bins([18, 28, 21, 20])
    for study in (
        lambda **k: rf.coverage(model, 3, **k),
        lambda **k: rf.global_significance(model, signals, **k),
    ):
        one, two, other = (
            study(toys=200, workers=w, seed=s).to_pandas().drop(columns="seed", errors="ignore")
            for w, s in ((1, 5), (2, 5), (1, 6))
        )
        assert one.equals(two)
        assert not one.equals(other)


def test_the_formulas_fail_for_no_events_by_the_known_amount():
    result = rf.check_asymptotics(rf.counting(observed=0, signal=1, backgrounds=0.001), workers=1)
    observed = result.checks[0]
    assert result.verdict == "do not hold"
    assert within(observed.difference, observed.difference_error, 1.9207 / 2.9957 - 1)


def test_the_formulas_hold_for_many_events():
    model = rf.counting(observed=1010, signal=50, backgrounds=1000)
    assert rf.check_asymptotics(model, workers=1).verdict == "hold"
    assert rf.check_asymptotics(model, toys=2000, tolerance=0.01, workers=1).verdict == "undecided"


def test_methods_side_by_side():
    frame = rf.compare_methods(rf.counting(observed=3, signal=1, backgrounds=3), workers=1).to_pandas()
    # For one count, exact CLs and the flat prior give the same limit.
    assert frame.loc["bayesian", "limit"] == pytest.approx(5.3954, rel=2e-3)
    assert within(*frame.loc["frequentist", ["limit", "limit_error"]], 5.3954)
    assert signed_root(3, 3 + frame.loc["profile", "limit"]) == pytest.approx(-1.6449, abs=1e-3)


def test_a_blind_model_has_expected_answers_only():
    model = rf.counting(observed=3, signal=1, backgrounds=3).blinded()
    frame = rf.compare_methods(model, toys=2000, workers=1).to_pandas()
    assert frame[["limit", "lower", "upper", "z"]].isna().all(axis=None)
    assert frame["expected_limit"].notna().tolist() == [True, True, False, False]
    assert not any("observed" in check.quantity for check in rf.check_asymptotics(model, workers=1).checks)


def test_a_method_without_an_answer_says_why():
    model = rf.counting(observed=3, signal=1, backgrounds=3).with_range("mu", 0, 4.2)
    asymptotic, _, profile, _ = rf.compare_methods(model, toys=300, workers=1).answers
    assert (asymptotic.limit, asymptotic.z) == (None, 0)
    assert "beyond the bound 4.2" in asymptotic.remark
    assert profile.limit < 4.2


def test_coverage_of_a_width_which_cannot_vanish():
    events = np.random.default_rng(1).normal(0, 1, 200)
    model = rf.parametric("Gaussian::g(x[-10,10], 0, width[1,0.1,5])", data=events)
    result = rf.coverage(model, 1.0, toys=40, workers=1)
    assert (result.points[0].failed, result.points[0].bias) == (0, pytest.approx(0, abs=4 * 0.05 / 40**0.5))
    assert any("no size of a signal" in note for note in result.notes)
