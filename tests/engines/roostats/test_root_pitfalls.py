"""Cases in which stock RooFit and RooStats give a wrong number, crash or make noise.

Those that concern one part alone, such as factory strings, converters or exports, are with its tests.
"""

import gc

import numpy as np
import pytest
from examples import both_engines, on_off, two_bins
from scipy import stats

import rooflow as rf
from rooflow._root import quiet, root


def by_hand(*factory, observed, nuisances="", measured="", snapshot=None):
    """A workspace as a RooStats user would write it, pitfalls included."""
    with quiet():
        workspace = root().RooWorkspace("w")
        for line in factory:
            workspace.factory(line)
        config = root().RooStats.ModelConfig("ModelConfig", workspace)
        config.SetPdf("model")
        config.SetParametersOfInterest("s")
        config.SetObservables(observed)
        for setter, names in (
            (config.SetNuisanceParameters, nuisances),
            (config.SetGlobalObservables, measured),
        ):
            if names:
                setter(names)
        if snapshot:
            config.SetSnapshot(workspace.argSet(snapshot))
        data = root().RooDataSet("obsData", "", config.GetObservables())
        data.add(config.GetObservables())
        workspace.Import(config)
        workspace.Import(data)
    return rf.Model.from_workspace(workspace)


def on_off_by_hand(n=57, s="s[15,0,100]", b="b[50,0,100]"):
    terms = (
        f"Poisson::on(n[{n},0,1000], sum::total({s}, {b}))",
        "Poisson::off(k[447,0,1000], prod::side(10, b))",
    )
    return by_hand(*terms, "PROD::model(on, off)", observed="n,k")


def test_posterior_without_declared_nuisances():
    known = by_hand("Poisson::model(n[4,0,100], sum::total(s[1,0,50], 1))", observed="n")
    assert rf.Bayesian(known, engine="roostats").upper_limit().observed == pytest.approx(8.159, rel=1e-3)
    assert rf.Bayesian(on_off_by_hand(), engine="roostats").upper_limit().observed == pytest.approx(
        26.86, rel=2e-3
    )


@both_engines
@pytest.mark.parametrize("lower", [0, -1e-9, -1, -40])
def test_cls_is_upright_and_uses_q_tilde_whatever_the_lower_bound(engine, lower):
    result = rf.Asymptotic(on_off(30).with_range("s", lower, 100), engine=engine).cls(8)
    assert result.observed == pytest.approx(0.0390, abs=1e-4)


@both_engines
def test_counts_are_not_floored(engine):
    assert rf.fit(rf.counting(2.78, 1), engine=engine).values["mu"] == pytest.approx(2.78, rel=1e-4)
    runner = rf.Asymptotic(rf.counting(5, 1, (1, 1.2)), engine=engine)
    assert [runner.significance().z, runner.significance().z] == pytest.approx([1.51, 1.51], abs=0.005)


@pytest.mark.parametrize("upper", [35, 100, 2000])
def test_limit_is_no_range_edge_or_grid_point(upper):
    limit = rf.Asymptotic(on_off_by_hand(45, f"s[15,0,{upper}]"), engine="roostats").upper_limit()
    assert (limit.observed, *limit.expected) == pytest.approx((15.17, 7.7, 10.5, 14.9, 21.5, 29.9), abs=0.06)


def test_range_of_a_count_does_not_truncate():
    model = by_hand("Poisson::model(n[9,0,10], s[5,0,100])", observed="n")
    assert rf.fit(model, engine="roostats").values["s"] == pytest.approx(9, abs=1e-3)


@both_engines
def test_bounds_are_never_silent(engine):
    with pytest.raises(rf.BoundError, match="best fit"):
        rf.Asymptotic(on_off(70).with_range("s", 0, 8), engine=engine).significance()
    with pytest.raises(rf.BoundError, match="upper edge"):
        rf.ProfileLikelihood(on_off().with_range("s", 0, 15), engine=engine).interval(0.95)
    with pytest.warns(rf.RooflowWarning, match="'b' is fitted at its bound 44"):
        rf.Asymptotic(on_off(70).with_range("b", 0, 44), engine=engine).significance()
    with pytest.warns(rf.RooflowWarning, match="'s' is fitted at its bound 8"):
        assert rf.fit(on_off(70).with_range("s", 0, 8), engine=engine).at_bound == ("s",)


def assert_toy_p_value(model, exact, engine):
    result = rf.Frequentist(model, toys=1500 if engine == "roostats" else 10**5, engine=engine).significance()
    assert result.failed == 0
    assert abs(result.p_value - exact) < 3.5 * result.p_value_error + 1e-3


@both_engines
def test_ties_count_in_the_tail(engine):
    assert_toy_p_value(rf.on_off(4, 2, 1), 0.238, engine)
    deficit = rf.Frequentist(rf.on_off(1, 6, 1), toys=100, engine=engine).significance()
    assert (deficit.p_value, deficit.z) == (1, 0)


def test_undeclared_global_observable_is_drawn():
    terms = "Poisson::on(n[72,0,500], sum::total(s[10,0,100], b[50,0,200]))", "Gaussian::side(g[50], b, 10)"
    assert_toy_p_value(
        by_hand(*terms, "PROD::model(on, side)", observed="n", nuisances="b"), 0.045, "roostats"
    )


def test_nuisance_in_the_snapshot_is_profiled():
    terms = "Poisson::on(n[6,0,100], sum::total(s[5,0,50], b[0.3,0,50]))", "Poisson::off(k[1,0,100], b)"
    assert_toy_p_value(
        by_hand(*terms, "PROD::model(on, off)", observed="n,k", snapshot="s,b"), 0.033, "roostats"
    )


def test_toys_do_not_fail_where_a_mean_could_be_negative():
    assert_toy_p_value(rf.on_off(4, 1, 1).with_range("s", -10, 50), 0.120, "roostats")


def test_constant_poi_floats():
    result = rf.Asymptotic(on_off_by_hand(s="s[15]"), engine="roostats").significance()
    assert result.p_value == pytest.approx(0.046965, rel=1e-3)


@both_engines
@pytest.mark.parametrize(
    ("signal", "background", "observed", "options", "exact"),
    [
        ([100], rf.Sample([1000], stat=[40]), [1000], {}, 0.0510),
        ([100], rf.Sample([1000]), [1000], {}, 0.0022),
        ([8], rf.Sample([10], stat=[4]), [10], {}, 0.133),
        ([7], rf.Sample([5], stat=[2]), [5], {"stat_constraint": "poisson"}, 0.038),
        ([5, 1], rf.Sample([10, 0]), [10, 0], {}, 0.049),
    ],
)
def test_histfactory_defaults_do_not_creep_in(engine, signal, background, observed, options, exact):
    model = rf.templates({"sr": rf.Channel(observed, signal, {"b": background})}, **options)
    assert rf.Asymptotic(model, engine=engine).cls().observed == pytest.approx(exact, rel=0.02)


def test_impossible_bins_are_refused():
    with pytest.raises(rf.ModelError, match="none predicted"):
        rf.templates({"sr": rf.Channel([3, 1], [2, 0], {"b": [4, 0]})})
    with pytest.raises(rf.ModelError, match="negative total"):
        rf.templates({"sr": rf.Channel([3, 0], [2, 1], {"b": [4, -3]})})


@both_engines
def test_large_significances(engine):
    assert [rf.Asymptotic(on_off(n), engine=engine).significance().z for n in (500, 600)] == pytest.approx(
        [34.25, 39.162], abs=0.005
    )
    assert rf.fit(rf.counting(5000, 1), engine=engine).values["mu"] == pytest.approx(5000, rel=1e-5)


@both_engines
def test_no_toy_beyond_the_data_gives_a_bound(engine):
    result = rf.Frequentist(rf.counting(12, 1, 1), toys=200, engine=engine).significance()
    assert (result.is_bound, result.p_value) == (True, pytest.approx(3 / 200, rel=0.01))
    assert result.z == pytest.approx(stats.norm.isf(result.p_value))


@both_engines
def test_deficit_is_not_significant(engine):
    result = rf.Asymptotic(on_off(30).with_range("s", -40, 100), engine=engine).significance()
    assert (result.z, result.p_value) == pytest.approx((0, 0.5), abs=1e-3)


def test_weighted_events_are_refused_by_calculators():
    events = {"x": np.linspace(-2, 2, 50), "weight": np.full(50, 0.01)}
    with pytest.raises(rf.ModelError, match="weighted"):
        rf.Asymptotic(rf.parametric("Gaussian::model(x[-9,9], mu[0,-3,3], 1)", data=events))


def test_asimov_data_for_a_constraint_on_two_nuisances():
    terms = [
        "Poisson::on(n[9,0,99], sum::total(s[3,0,50], a[2,0,50], b[2,0,50]))",
        "Poisson::both(g[4], sum::ab(a, b))",
        "Poisson::one(h[2], a)",
    ]
    model = by_hand(*terms, "PROD::model(on, both, one)", observed="n", measured="g,h")
    # Only a + b reaches the count, so this is the on/off problem.
    expected = rf.Asymptotic(rf.on_off(9, 4, 1)).cls(3).expected
    assert rf.Asymptotic(model, engine="roostats").cls(3).expected == pytest.approx(expected, rel=3e-3)


def test_pearson_statistic_with_an_empty_bin():
    model = rf.counting([0, 9, 3], [1, 1, 1], [2, 3, 3]).with_range("mu", 0, None)
    mean = np.array([2, 3, 3]) + rf.fit(model).values["mu"]
    assert rf.goodness_of_fit(model).pearson == pytest.approx(((mean - [0, 9, 3]) ** 2 / mean).sum())


def test_runners_are_quiet_and_change_nothing(capfd):
    model = two_bins()
    workspace, generator = model.workspace, root().RooRandom.randomGenerator()

    def state():
        variables = [
            (v.GetName(), v.getVal(), v.getMin(), v.getMax(), v.isConstant()) for v in workspace.allVars()
        ]
        options = root().Math.MinimizerOptions
        return (
            variables,
            generator.GetSeed(),
            options.DefaultTolerance(),
            options.DefaultPrintLevel(),
            root().RooMsgService.instance().globalKillBelow(),
        )

    before = state()
    capfd.readouterr()
    rf.Asymptotic(model, engine="roostats").upper_limit()
    rf.Frequentist(model, engine="roostats", toys=20, workers=1).significance()
    rf.ProfileLikelihood(model, engine="roostats").interval()
    rf.Bayesian(model.fixed("stat_sr*"), engine="roostats").upper_limit()
    assert state() == before
    assert capfd.readouterr() == ("", "")


def test_parts_outlive_their_model():
    config, data, variable = two_bins().model_config, two_bins().data, on_off().workspace["s"]
    calculator = rf.Asymptotic(on_off(30), engine="roostats").calculator
    gc.collect()
    _ = [two_bins().workspace for _ in range(3)]  # reuses any memory that was freed
    assert (data.sumEntries(), variable.getVal(), config.GetPdf().canBeExtended()) == (99, 15, True)
    with quiet():
        result = calculator.GetHypoTest()
    cls = rf.Asymptotic(on_off(30)).cls().observed
    assert result.NullPValue() / result.AlternatePValue() == pytest.approx(cls, rel=0.01)
