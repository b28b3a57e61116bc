"""The calculators give the answers: their own objects, their settings, and the check against Newton."""

import gc
import json
import pickle

import numpy as np
import pytest
from examples import four_leptons, on_off, one_bin_search, two_bins
from pytest import approx  # noqa: PT013
from reference_data import WORKSPACES, reference_file
from scipy import integrate, optimize, stats

import rooflow as rf
from rooflow._root import owned, quiet, root
from rooflow.cli import main

ROOSTATS = {"engine": "roostats"}
EVENTS = np.concatenate([stats.norm(5, 0.5).ppf(np.linspace(0.02, 0.98, 25)), np.linspace(0.05, 9.95, 100)])


def peak(**options):
    text = "SUM::model(s[20,0,200]*Gaussian(x[0,10],5,0.5), b[100,0,500]*Uniform(x))"
    return rf.parametric(text, data=EVENTS, poi="s", **options)


def toys(model, size=300, **options):
    return rf.Frequentist(model, toys=size, workers=1, **ROOSTATS | options)


def assert_from(result, source, kind):
    assert result.source == source, result.notes
    assert isinstance(result.to_root(), getattr(root().RooStats, kind, None) or getattr(root(), kind))
    assert result.to_root() is result.to_root()


def test_every_result_names_its_source():
    model = two_bins()
    assert {rf.fit(model).source, rf.pulls(model).source, rf.Asymptotic(model).cls().to_dict()["source"]} == {
        "newton"
    }
    assert rf.pulls(model, **ROOSTATS).source == "RooMinimizer and newton"
    signals = rf.grid(one_bin_search(), {"a": [3], "b": [7]}, workers=1, **ROOSTATS)
    assert signals.source == "AsymptoticCalculator"
    assert signals.to_pandas().cls_observed.iloc[1] == approx(0.038364, rel=3e-3)


def test_a_fit_is_the_minimizers():
    fit = rf.fit(on_off(), **ROOSTATS)
    assert_from(fit, "RooMinimizer", "RooFitResult")
    frame = rf.to_pandas(fit.to_root())
    assert frame.attrs["status"] == 0
    assert (frame.value["s"], frame.error["s"]) == (fit.values["s"], fit.errors["s"])
    assert (fit.values["s"], fit.errors["s"]) == approx((12.3, (57 + 4.47) ** 0.5), rel=1e-3)
    held = rf.fit(on_off(), fixed={"s": 0}, **ROOSTATS)
    assert (held.source, 2 * (held.nll - fit.nll)) == ("RooMinimizer", approx(1.675026**2, rel=1e-4))


def test_asymptotic_numbers_are_those_of_the_calculators_objects():
    runner = rf.Asymptotic(on_off(45), **ROOSTATS)
    cls, discovery, limit = runner.cls(15), runner.significance(), runner.upper_limit()
    assert_from(cls, "AsymptoticCalculator", "HypoTestResult")
    assert (cls.observed, discovery.p_value) == (cls.to_root().CLs(), discovery.to_root().NullPValue())
    assert_from(limit, "HypoTestInverter on AsymptoticCalculator", "HypoTestInverterResult")
    assert (limit.observed, limit.expected.plus_2) == (
        limit.to_root().UpperLimit(),
        limit.to_root().GetExpectedUpperLimit(2),
    )
    assert (limit.observed, *limit.expected) == approx((15.17, 7.7, 10.5, 14.9, 21.5, 29.9), abs=0.06)
    assert runner.cls(15).observed == approx(cls.observed, rel=1e-3)


@pytest.mark.parametrize("prefit", [False, True])
def test_asimov_data_resolve_a_narrow_peak(prefit):
    text = "SUM::model(s[20,0,200]*Gaussian(x[0,100],50.3,0.1), b[1000,0,5000]*Uniform(x))"
    model = rf.parametric(text, data=[*np.linspace(0.5, 99.5, 1000), 50.25, 50.35], poi="s")
    result = rf.Asymptotic(model, prefit=prefit, **ROOSTATS).significance()
    assert (result.source, result.expected_z) == ("AsymptoticCalculator", approx(6.83, abs=0.04))


def test_toy_numbers_are_those_of_the_calculators_objects():
    runner = toys(one_bin_search())
    cls, limit = runner.cls(0.6), runner.upper_limit(band=False)
    assert_from(cls, "FrequentistCalculator", "HypoTestResult")
    assert (cls.observed, cls.null_toys.size) == (
        approx(cls.to_root().CLs()),
        cls.to_root().GetNullDistribution().GetSize(),
    )
    assert_from(limit, "HypoTestInverter on FrequentistCalculator", "HypoTestInverterResult")
    assert limit.observed == limit.to_root().UpperLimit()


@pytest.mark.slow
def test_a_feldman_cousins_interval_is_the_inverters():
    interval = toys(rf.counting(10, 1, 3), 800).interval(0.9)
    assert_from(interval, "HypoTestInverter on FrequentistCalculator", "HypoTestInverterResult")
    assert (interval.lower, interval.upper) == (
        interval.to_root().LowerLimit(),
        interval.to_root().UpperLimit(),
    )
    assert abs(interval.lower - 2.63) < 3 * interval.lower_error
    assert abs(interval.upper - 13.5) < 3 * interval.upper_error


def test_stock_toys_do_not_depend_on_the_workers():
    one, two = (rf.Frequentist(on_off(), toys=500, workers=n, **ROOSTATS).cls(20) for n in (1, 2))
    assert one == two
    assert np.array_equal(one.null_toys.values, two.null_toys.values)


@pytest.mark.slow
def test_a_checkpoint_does_not_pass_newtons_toys_for_the_calculators(tmp_path):
    first, second = tmp_path / "first.npz", tmp_path / "second.npz"
    own = toys(peak(), 50, checkpoint=first).cls(30)
    assert (own.source, toys(peak(), 50, checkpoint=first).cls(30)) == ("FrequentistCalculator", own)
    newton = toys(peak(), 50, checkpoint=second, engine="newton").cls(30)
    stored = toys(peak(), 50, checkpoint=second).cls(30)
    assert (stored.source, stored.observed) == ("FrequentistCalculator on rooflow's toys", newton.observed)


def test_intervals_are_the_calculators_on_the_real_poi():
    profile, credible = (kind(on_off(), **ROOSTATS) for kind in (rf.ProfileLikelihood, rf.Bayesian))
    interval, limit = profile.interval(), credible.upper_limit()
    assert_from(interval, "ProfileLikelihoodCalculator", "LikelihoodInterval")
    assert rf.to_pandas(interval.to_root()).upper["s"] == interval.upper == approx(20.452, rel=1e-3)
    assert_from(limit, "BayesianCalculator", "SimpleInterval")
    assert rf.to_pandas(limit.to_root()).upper["s"] == limit.observed == approx(26.877, rel=1e-3)
    assert profile.scan(["s", "b"], points=5).source == "ProfileLikelihoodCalculator"


def test_one_bayesian_calculator_answers_over_two_ranges():
    model = rf.parametric("Gaussian::g(x[-50,50], mu[0,-20,20], 1)", data=[0.5])
    runner, posterior = rf.Bayesian(model, **ROOSTATS), stats.norm(0.5)
    limit, interval, again = runner.upper_limit(), runner.interval(shortest=True), runner.upper_limit()
    assert {limit.source, interval.source, again.source} == {"BayesianCalculator"}
    assert (limit.observed, again.observed) == approx([posterior.isf(0.05 * posterior.sf(0))] * 2, rel=1e-3)
    assert (interval.lower, interval.upper) == approx((-0.5, 1.5), abs=2e-3)


def test_many_nuisances_are_sampled_by_the_calculator():
    model = rf.counting(25, 10, dict.fromkeys("abcde", (3, 0.5)), constraint="normal")
    limit = rf.Bayesian(model, precision=0.03, prior=lambda mu: np.exp(-mu), **ROOSTATS).upper_limit()
    assert_from(limit, "MCMCCalculator", "MCMCInterval")
    assert rf.to_pandas(limit.to_root()).upper["mu"] == limit.observed
    mu, background = np.linspace(0, 5, 2001), np.linspace(8, 22, 201)[:, None]
    density = (stats.poisson.pmf(25, 10 * mu + background) * stats.norm(15, 1.25**0.5).pdf(background)).sum(
        0
    ) * np.exp(-mu)
    exact = np.interp(0.95, np.cumsum(density) / density.sum(), mu)
    assert abs(limit.observed - exact) < 3.5 * limit.observed_error


def test_bin_integrals_are_stock():
    model = peak().binned(8)
    assert rf.Asymptotic(model, **ROOSTATS).upper_limit().source == "HypoTestInverter on AsymptoticCalculator"
    assert toys(model, 50).cls().source == "FrequentistCalculator on rooflow's toys"


def test_templates_with_formulas_are_drawn_in_bins():
    model = rf.load(reference_file("datacards/datacard-2-template-analysis.txt"))
    assert toys(model, 30).cls().source == "FrequentistCalculator"


def test_roostats_reads_the_band_from_newtons_scan():
    limit = rf.Asymptotic(on_off()).upper_limit()
    assert [limit.to_root().GetExpectedUpperLimit(n) for n in range(-2, 3)] == approx(
        limit.expected, rel=2e-3
    )


def test_toys_that_roofit_cannot_draw_are_rooflows():
    model = rf.parametric(
        "Poisson::count(n[0,99], sum(s[3,0,50], prod(k[1,0.01,5], 20)))",
        constraints="Gamma::known(k, sum(y[16], 1), 0.0625, 0)",
        data=[25],
        poi="s",
    )
    assert toys(model, 50).cls().source == "FrequentistCalculator on rooflow's toys"


def test_rooflows_likelihood_plugs_in_for_a_fit_range():
    model, inside = peak(fit_range=(4.5, 10)), EVENTS[EVENTS >= 4.5]

    def profile(s):
        def nll(b):
            return (
                s * stats.norm.sf(-1) + 0.55 * b - np.log(s * stats.norm(5, 0.5).pdf(inside) + b / 10).sum()
            )

        return optimize.minimize_scalar(nll, bounds=(1, 500)).fun

    interval = rf.ProfileLikelihood(model, **ROOSTATS).interval()
    assert interval.source == "ProfileLikelihoodCalculator on rooflow's likelihood"
    assert [profile(edge) - profile(interval.best) for edge in (interval.lower, interval.upper)] == approx(
        [0.5, 0.5], abs=5e-3
    )
    limit, grid = rf.Bayesian(model.fixed(b=100), **ROOSTATS).upper_limit(), np.linspace(0, 90, 901)
    heights = np.exp(
        [np.log1p(s * stats.norm(5, 0.5).pdf(inside) / 10).sum() - s * stats.norm.sf(-1) for s in grid]
    )
    area = integrate.cumulative_trapezoid(heights, initial=0)
    assert limit.source == "BayesianCalculator on rooflow's likelihood"
    assert limit.observed == approx(np.interp(0.95, area / area[-1], grid), rel=2e-3)
    discovery = rf.Asymptotic(model, **ROOSTATS).significance()
    assert (discovery.source, discovery.notes) == (
        "newton",
        ("Newton's answer stands, since AsymptoticCalculator knows no fit range",),
    )


def test_newton_stands_where_the_calculator_is_wrong():
    # Minos misses an edge that starts from a best fit on a bound. -2 ln lambda is exactly 2 mu here.
    interval = rf.ProfileLikelihood(rf.counting(0, 1, 3), **ROOSTATS).interval()
    assert (interval.source, interval.engine, interval.upper) == ("newton", "roostats", approx(0.5, rel=1e-5))
    assert "ProfileLikelihoodCalculator gives 0.49" in interval.notes[-1]
    assert "where Newton gives 0.5" in interval.notes[-1]
    crossed = rf.compare_methods(rf.counting(0, 1, 3), cross_check=True, methods="profile")
    assert crossed.agrees is False
    assert 0.49 < crossed.answers[1].upper < 0.499


def test_settings_of_the_asymptotic_calculator_count():
    runner = rf.Asymptotic(on_off(30), **ROOSTATS)
    calculator = runner.calculator
    assert (runner.cls(8).observed, runner.cls(8).notes) == (approx(0.0390, abs=1e-4), ())
    limit = runner.upper_limit().observed
    calculator.SetQTilde(False)
    assert runner.significance().source == "AsymptoticCalculator"
    changed = runner.cls(8)
    assert (changed.observed, changed.source) == (approx(0.0835, abs=2e-4), "AsymptoticCalculator")
    assert "settings that you changed" in changed.notes[-1]
    assert runner.upper_limit().observed > 1.1 * limit
    runner.significance()
    calculator.SetQTilde(True)
    assert (runner.calculator is calculator, runner.cls(8).notes) == (True, ())


def test_settings_of_the_frequentist_calculator_count():
    runner = toys(on_off(), 200)
    before = runner.cls(10)
    assert runner.calculator is runner.calculator
    assert (runner.cls(10), before.statistic) == (before, 0)
    runner.calculator.SetToys(300, 150)
    assert (runner.cls(10).null_toys.size, runner.cls(10).alt_toys.size) == (300, 150)
    runner.calculator.GetTestStatSampler().GetTestStatistic().SetOneSided(False)
    two_sided = rf.ProfileLikelihood(on_off()).scan([10.0]).statistic[0]
    assert runner.cls(10).statistic == approx(two_sided, abs=1e-3)


def test_settings_of_the_interval_calculators_count():
    profile, credible = (kind(on_off(), **ROOSTATS) for kind in (rf.ProfileLikelihood, rf.Bayesian))
    profile.calculator.SetConfidenceLevel(0.9)
    assert (profile.interval().cl, profile.interval().upper) == (approx(0.9), approx(26.05, rel=1e-3))
    fine = credible.upper_limit().observed
    credible.calculator.SetScanOfPosterior(5)
    assert abs(credible.upper_limit().observed - fine) > 0.1
    credible.calculator.SetScanOfPosterior(500)
    assert credible.upper_limit().observed == approx(fine, rel=1e-3)
    chain = rf.Bayesian(rf.counting(25, 10, dict.fromkeys("abcde", (3, 0.5))), precision=0.2, **ROOSTATS)
    chain.calculator.SetNumIters(70_000)
    assert 68_000 < int(chain.upper_limit().notes[-1].split()[1]) <= 70_000


def test_a_posterior_with_a_conditional_observable():
    x, error = np.linspace(-1, 2, 20), np.linspace(0.5, 1.5, 20)
    model = rf.parametric(
        "Gaussian::g(x[-30,30], mu[0,-5,5], e[0.1,2])", data={"x": x, "e": error}, conditional="e"
    )
    interval, width = rf.Bayesian(model, **ROOSTATS).interval(), (error**-2).sum() ** -0.5
    assert interval.source == "BayesianCalculator on rooflow's likelihood"
    assert interval.upper == approx(np.average(x, weights=error**-2) + width, abs=2e-3 * width)


def test_a_fit_with_nothing_free_is_a_fit_result_too():
    assert rf.to_pandas(rf.fit(on_off(), fixed={"s": 1, "b": 45}).to_root()).fixed.all()


def test_calculators_and_their_results_outlast_the_runner():
    kinds = rf.Asymptotic, rf.Frequentist, rf.ProfileLikelihood, rf.Bayesian
    asymptotic, frequentist, profile, bayesian = (kind(on_off(30)).calculator for kind in kinds)
    kept = rf.ProfileLikelihood(four_leptons(), **ROOSTATS).interval()
    original, copied = kept.to_root(), pickle.loads(pickle.dumps(kept))
    del kept
    gc.collect()
    _ = [rf.Asymptotic(two_bins(), **ROOSTATS).cls() for _ in range(3)]  # reuses any memory that was freed
    frequentist.SetToys(100, 10)
    with quiet():
        formulas, thrown = (owned(each.GetHypoTest()) for each in (asymptotic, frequentist))
        uppers = [rf.to_pandas(owned(each.GetInterval())).upper["s"] for each in (profile, bayesian)]
    assert formulas.NullPValue() == approx(rf.Asymptotic(on_off(30)).cls().clsb, rel=1e-2)
    assert thrown.GetNullDistribution().GetSize() == 100
    assert uppers == approx(
        [rf.ProfileLikelihood(on_off(30)).interval().upper, rf.Bayesian(on_off(30)).upper_limit().observed],
        rel=1e-2,
    )
    assert rf.to_pandas(original).upper["mu"] == copied.upper == copied.to_root().UpperLimit()


def test_blind_results_keep_nothing_of_the_calculator():
    runner = rf.Asymptotic(two_bins().blinded(), **ROOSTATS)
    limit = runner.upper_limit()
    assert limit.source == "HypoTestInverter on AsymptoticCalculator"
    assert limit.expected == approx(rf.Asymptotic(two_bins().blinded()).upper_limit().expected, rel=3e-3)
    assert {limit.observed, *(point.observed for point in limit.scan.points)} == {None}
    for look in (limit.to_root, limit.scan.to_root, lambda: runner.calculator):
        with pytest.raises(rf.ModelError, match="blind"):
            look()


@pytest.mark.slow
def test_a_cross_check_in_python_commands_and_the_report(tmp_path, capsys):
    frame = rf.compare_methods(on_off(), toys=100, workers=1, cross_check=True).to_pandas()
    assert list(frame.engine) == ["newton", "roostats"] * 4
    assert list(frame.agrees.dropna()) == [True] * 4
    assert frame.limit["bayesian"].iloc[0] != frame.limit["bayesian"].iloc[1] == approx(26.877, rel=1e-3)
    model = str(WORKSPACES / "on_off.yaml")
    main(["compare", model, "--cross-check", "--methods", "profile", "--json"])
    answers = json.loads(capsys.readouterr().out)["answers"]
    assert [answer["source"] for answer in answers] == ["newton", "ProfileLikelihoodCalculator"]
    main(["report", model, "--cross-check", "--toys", "0", "--output", str(page := tmp_path / "report.html")])
    assert "Cross-check" in page.read_text()
    assert page.read_text().count("<td>yes</td>") == 3
