"""Fits, asymptotic tests and profile intervals against closed forms, on both engines."""

import numpy as np
import pytest
from examples import both_engines, four_leptons, on_off, one_bin_search, two_bins
from scipy import stats

import rooflow as rf
from rooflow._root import root
from rooflow.runners.tail_formulas import log_tail


@both_engines
def test_known_background(engine):
    result = rf.Asymptotic(rf.counting(229, 1, 200), engine=engine).significance()
    assert (result.z, result.engine) == (pytest.approx(2.003827, rel=1e-3), engine)


@both_engines
def test_on_off(engine):
    assert rf.fit(on_off(), engine=engine).values == pytest.approx({"s": 12.3, "b": 44.7}, rel=1e-3)
    result = rf.Asymptotic(on_off(), engine=engine).significance()
    assert (result.p_value, result.z, result.expected_z) == pytest.approx(
        (0.046965, 1.675026, 2.028), rel=1e-3
    )


@both_engines
def test_four_leptons_through_a_file(engine, tmp_path):
    four_leptons().save(tmp_path / "model.root")
    model = rf.load(tmp_path / "model.root")
    error = np.sqrt(25 + 2 * 0.3**2 + (0.9017 * 1.3) ** 2) / 17.3
    fit, profile = rf.fit(model, engine=engine), rf.ProfileLikelihood(model, engine=engine)
    assert (fit.values["mu"], fit.errors["mu"]) == pytest.approx((0.9017, error), abs=1e-4)
    assert rf.Asymptotic(model, engine=engine).significance().z == pytest.approx(4.1502, rel=1e-3)
    interval = profile.interval()
    assert (interval.lower, interval.upper, profile.upper_limit().observed) == pytest.approx(
        (0.6261, 1.2237, 1.4586), abs=2e-4
    )


@both_engines
def test_sensitivity_of_one_bin(engine):
    runner = rf.Asymptotic(one_bin_search(), engine=engine)
    assert runner.cls().expected == pytest.approx(
        (0.001029, 0.006725, 0.038364, 0.168893, 0.482703), rel=3e-3
    )
    assert runner.upper_limit().expected == pytest.approx(
        (0.47172, 0.64850, 0.93802, 1.39151, 2.02437), rel=1e-4
    )
    assert rf.Asymptotic(rf.counting(12, 7, (5, 2)), engine=engine).significance().z == pytest.approx(
        1.83103, rel=1e-3
    )


@both_engines
def test_prefit_never_reads_the_data(engine):
    first, second = (
        rf.Asymptotic(on_off(on), engine=engine, prefit=True).cls(15).expected for on in (30, 80)
    )
    assert first == pytest.approx(second, rel=3e-3)
    assert rf.Asymptotic(on_off(80), engine=engine).cls(15).median > 1.1 * first.median


@both_engines
def test_engines_agree_on_templates(engine):
    limit, reference = (
        rf.Asymptotic(two_bins(), engine=name).upper_limit(0.9) for name in (engine, "newton")
    )
    assert (limit.observed, *limit.expected) == pytest.approx(
        (reference.observed, *reference.expected), rel=1e-3
    )
    assert rf.Asymptotic(two_bins(), engine=engine).cls(limit.observed).observed == pytest.approx(
        0.1, rel=3e-3
    )


@both_engines
def test_scans_follow_the_poisson_formula(engine):
    scan = rf.ProfileLikelihood(rf.counting(9, 1, 2), engine=engine).scan()
    mean = scan.axes["mu"] + 2
    assert scan.statistic == pytest.approx(2 * (mean - 9 - 9 * np.log(mean / 9)), abs=1e-5)
    plane = (
        rf.ProfileLikelihood(on_off(), engine=engine, workers=2)
        .scan({"s": [5, 10, 20], "b": [40, 45]})
        .to_pandas()
    )
    nll = -stats.poisson.logpmf(57, plane.s + plane.b) - stats.poisson.logpmf(447, 10 * plane.b)
    assert plane.statistic.to_numpy() == pytest.approx(
        2 * (nll + stats.poisson.logpmf([57, 447], [57, 447]).sum()), abs=1e-5
    )


@both_engines
def test_interval_that_reaches_zero_says_so(engine):
    interval = rf.ProfileLikelihood(rf.counting(0, 2, 1), engine=engine).interval()
    assert (interval.lower, interval.upper) == (
        0,
        pytest.approx(0.25, rel=1e-4 if engine == "newton" else 3e-3),
    )
    assert "mu = 0" in interval.notes[0]


@both_engines
def test_low_counts_ask_for_toys(engine):
    assert "toys are needed" in str(rf.Asymptotic(rf.counting(1, 3, 0.4), engine=engine).upper_limit())
    assert "toys" not in str(rf.Asymptotic(on_off(), engine=engine).upper_limit())


@both_engines
def test_calculators_are_live(engine):
    for runner in (rf.Asymptotic, rf.Frequentist, rf.ProfileLikelihood, rf.Bayesian):
        expected = getattr(root().RooStats, f"{runner.__name__}Calculator")
        assert isinstance(runner(on_off(), engine=engine).calculator, expected)


@pytest.mark.parametrize("cl", [0, 1, 95, "high"])
def test_bad_confidence_level(cl):
    with pytest.raises(rf.ModelError, match="confidence level"):
        rf.Asymptotic(on_off()).upper_limit(cl)


def test_far_tail_of_the_normal():
    z = [-9, 0, 5, 34.9, 35.1, 400]
    assert [log_tail(value) for value in z] == pytest.approx(stats.norm.logsf(z), rel=1e-11, abs=1e-15)


@both_engines
def test_a_fixed_parameter_floats_when_it_is_the_one_asked_about(engine):
    interval = rf.ProfileLikelihood(on_off().fixed("b"), poi="b", engine=engine).interval()
    assert (interval.lower, interval.upper) == pytest.approx((42.619, 46.848), abs=2e-3)


@both_engines
def test_scans_may_start_at_zero(engine):
    assert rf.Asymptotic(on_off(), engine=engine).scan([0, 5]).points[0].observed == 1
    assert rf.ProfileLikelihood(on_off(), engine=engine).scan({"b": [0, 44.7]}).statistic[0] == np.inf
