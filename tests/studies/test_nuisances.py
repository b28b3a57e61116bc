"""Pulls, impacts, the breakdown and the compatibility of channels."""

import json
from math import log, sqrt

import numpy as np
import pytest
from reference_data import reference_file
from scipy import stats

import rooflow as rf
from rooflow.engines.selection import engine_as_stored
from rooflow.workspace.edits import with_poi_apart

both_engines = pytest.mark.parametrize("engine", ["newton", "roostats"])


def modifier(name, kind, data=None):
    return {"name": name, "type": kind, "data": data}


SHRINK = 1e-3
SIGNAL = [modifier("mu", "normfactor"), modifier("theory", "normsys", {"lo": 0.9, "hi": 1.12})]
TOP = [modifier("k_top", "normfactor"), modifier("xs", "normsys", {"lo": 0.85, "hi": 1.15})]
JES = modifier("jes", "histosys", {"lo_data": [75, 42, 17], "hi_data": [86, 39, 22]})
STAT = modifier("stat", "staterror", [4, 3, 2])
WORKSPACE = {
    "channels": [
        {"name": "cr", "samples": [{"name": "top", "data": [300, 200], "modifiers": TOP[:1]}]},
        {
            "name": "sr",
            "samples": [
                {"name": "signal", "data": [3, 12, 30], "modifiers": SIGNAL},
                {"name": "top", "data": [80, 40, 20], "modifiers": [*TOP, JES, STAT]},
            ],
        },
    ],
    "observations": [{"name": "cr", "data": [322, 204]}, {"name": "sr", "data": [101, 55, 68]}],
    "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": []}}],
    "version": "1.0.0",
}


@pytest.fixture(scope="module")
def cabinetrys():
    import cabinetry

    model, data = cabinetry.model_utils.model_and_data(WORKSPACE)
    # Minuit maps a range by a sine, which within pyhf's [-5, 5] shrinks an error of 1 to 0.993.
    bounds = [(-100, 100) if low < 0 else (low, high) for low, high in model.config.suggested_bounds()]
    fit = cabinetry.fit.fit(model, data, par_bounds=bounds, tolerance=1e-4, strategy=2)
    ranking = cabinetry.fit.ranking(model, data, fit_results=fit, par_bounds=bounds, tolerance=1e-4)
    # cabinetry takes differences over one error. Shrinking the errors turns those into derivatives.
    stages = {"prefit": None, "postfit": fit._replace(uncertainty=SHRINK * fit.uncertainty)}
    return (
        fit,
        ranking,
        {k: cabinetry.model_utils.prediction(model, fit_results=v) for k, v in stages.items()},
    )


@both_engines
def test_pulls_impacts_and_yields_agree_with_cabinetry(engine, cabinetrys, tmp_path):
    fit, ranking, predictions = cabinetrys
    (tmp_path / "model.json").write_text(json.dumps(WORKSPACE))
    model = rf.load(tmp_path / "model.json")

    pulls = rf.pulls(model, engine=engine).to_pandas().loc[fit.labels]
    assert pulls["value"].to_numpy() == pytest.approx(fit.bestfit, abs=1e-3)
    assert pulls["error"].to_numpy() == pytest.approx(fit.uncertainty, rel=5e-3)

    impacts = rf.impacts(model, engine=engine, workers=1).to_pandas().loc[ranking.labels].fillna(0)
    for column in ("postfit_down", "postfit_up", "prefit_down", "prefit_up"):
        assert impacts[column].to_numpy() == pytest.approx(getattr(ranking, column), abs=1e-3)

    yields = rf.yields(model, engine=engine)
    for stage, scale, tolerance in (("prefit", 1, 1e-9), ("postfit", SHRINK, 5e-3)):
        theirs, (values, errors) = predictions[stage], yields.bins("sr", stage=stage)
        assert values == pytest.approx(np.sum(theirs.model_yields[1], axis=0), rel=1e-4)
        assert scale * errors == pytest.approx(theirs.total_stdev_model_bins[1][-1], rel=tolerance)
        error = yields.total(channels="sr", stage=stage).error
        assert scale * error == pytest.approx(theirs.total_stdev_model_channels[1][-1], rel=tolerance)


def two_backgrounds(observed=150):
    backgrounds = {"a[0]": (60, 8), "b": (40, 6)}
    return rf.counting(observed=observed, signal=50, backgrounds=backgrounds, constraint="normal")


@both_engines
@pytest.mark.parametrize("refit", [True, False])
def test_an_impact_on_one_count_is_the_error_over_the_signal(engine, refit):
    result = rf.impacts(two_backgrounds(), refit=refit, engine=engine, workers=1)
    assert [p.name for p in result.parameters] == ["a[0]", "b"]
    shifts = result.to_pandas().iloc[:, :4].to_numpy()
    assert shifts == pytest.approx(np.outer([0.16, 0.12], [1, -1, 1, -1]), abs=1e-3)


@both_engines
def test_a_deficit_does_not_make_impacts_vanish(engine):
    result = rf.impacts(two_backgrounds(observed=80), top=1, engine=engine)
    assert [result.best, *(p.postfit_up for p in result.parameters)] == pytest.approx([-0.4, -0.16], abs=1e-3)


def test_a_best_fit_on_the_users_bound_is_refused():
    with pytest.warns(rf.RooflowWarning), pytest.raises(rf.BoundError, match="with_range"):
        rf.impacts(two_backgrounds().with_range("mu", 0, 0.5))


def test_no_events_leave_no_error_to_take_apart():
    with pytest.raises(rf.ModelError, match="no minimum below zero"):
        rf.impacts(rf.counting(observed=0, signal=(3, 0.3), backgrounds=0))


def test_four_top_impacts_match_fits_from_scratch():
    model = rf.load(reference_file("pyhf/four_top.json"))
    result = rf.impacts(model, workers=2)
    assert (len(result.parameters), result.failed) == (247, 0)
    for row in result.parameters[:40:8]:
        held = rf.fit(model, fixed={row.name: row.value - row.error})
        assert held.values[result.poi] - result.best == pytest.approx(row.postfit_down, abs=1e-4)


@both_engines
def test_breakdown_adds_in_quadrature(engine):
    result = rf.breakdown(two_backgrounds(), {"first": "a[0]", "all": ["*"]}, refit=False, engine=engine)
    wanted = {"total": sqrt(250), "statistical": sqrt(150), "systematic": 10, "all": 10, "first": 8}
    assert (50 * result.to_pandas()["up"]).to_dict() == pytest.approx(wanted, rel=1e-3)


@both_engines
def test_the_statistical_error_is_poissons_profile(engine):
    part = rf.breakdown(two_backgrounds(), engine=engine, workers=1).statistical
    for mean in (150 + 50 * part.down, 150 + 50 * part.up):
        assert 2 * (mean - 150 - 150 * log(mean / 150)) == pytest.approx(1, abs=2e-3)


def test_a_group_that_matches_nothing_is_refused():
    with pytest.raises(rf.ModelError, match=r"group 'jets'.*'jes_\*'"):
        rf.breakdown(two_backgrounds(), {"jets": "jes_*"})


@both_engines
def test_asymmetric_errors(engine):
    signal = rf.pulls(
        rf.on_off(on=57, off=447, tau=10), asymmetric=True, engine=engine, workers=1
    ).parameters[0]
    for s in (signal.value + signal.error_down, signal.value + signal.error_up):
        b = np.linspace(35, 55, 20001)
        deviance = 2 * (s + 11 * b - 504 - 57 * np.log((s + b) / 57) - 447 * np.log(10 * b / 447))
        assert deviance.min() == pytest.approx(1, abs=2e-3)


def test_pulls_of_a_parametric_model_combine_reading_and_constraint():
    model = rf.parametric("Gaussian::g(x[-inf,inf], b[0,-20,20], 1)", data=[5], constraints={"b": (1, 2)})
    (pull,) = rf.pulls(model).parameters
    assert [pull.pull, pull.constraint, pull.tension] == pytest.approx([1.6, 5**-0.5, 4 / sqrt(5)], rel=1e-3)


def test_constraints_of_any_form_give_their_centres_and_widths():
    model = rf.parametric(
        "Poisson::count(n[0,inf], sum(s[10,0,100], a[20,0,200], b[3,0.1,50], c[1,-9,9], d[0,-9,9]))",
        constraints=[
            "Poisson(k[100], prod(4, a))",
            "Lognormal(b0[5], b, 1.2)",
            "Gaussian(c0[2], c, 0.5)",
            "Gaussian(d0[3], sum(c, d), 0.2)",
        ],
        data=[72],
        poi="s",
    )
    found = engine_as_stored(model).priors.by_name()
    wanted = {"a": (25, 2.5), "b": (5, 5 * log(1.2)), "c": (2, 0.5), "d": (1, sqrt(0.29))}
    assert found == {name: pytest.approx(pair, rel=1e-4) for name, pair in wanted.items()}


@both_engines
def test_combines_published_channel_compatibility(engine):
    result = rf.compatibility(rf.load(reference_file("datacards/datacard-5-multi-signal.txt")), engine=engine)
    common = result.combined
    assert [common.value, common.error_down, common.error_up] == pytest.approx(
        [1.4812, -0.5987, 0.6644], abs=0.005
    )
    assert {c.name: c.value for c in result.channels} == pytest.approx(
        {"dijet": 3.5554, "incl": 1.1506}, abs=0.005
    )
    assert (result.statistic, result.ndf) == (pytest.approx(1.5417, abs=0.005), 1)


def test_compatibility_of_counts_is_their_deviance():
    counts = {"a": 40, "b": 80, "c": 90}
    channels = {k: rf.Channel([n], signal=[20], backgrounds={"bkg": [50]}) for k, n in counts.items()}
    model = rf.templates(channels | {"control": rf.Channel([9], backgrounds={"bkg": [7]})})
    result, (deviance, p_value) = rf.compatibility(model), stats.power_divergence([40, 80, 90], lambda_=0)
    assert [result.statistic, result.p_value, result.channels[0].value] == pytest.approx(
        [deviance, p_value, -0.5]
    )
    assert [(c.name, round(c.value, 4)) for c in rf.compatibility(model, {"bc": ["b", "c"]}).channels] == [
        ("a", -0.5),
        ("bc", 1.75),
    ]


def test_compatibility_of_a_simultaneous_pdf():
    model = rf.parametric(
        "SUM::one(mu[1,0,10]*20*Uniform::flat(x[0,1]))",
        "SUM::two(mu*20*flat)",
        "SIMUL::model(tag[barrel,endcap], barrel=one, endcap=two)",
        data={"x": np.linspace(0.1, 0.9, 60), "tag": ["barrel"] * 20 + ["endcap"] * 40},
    )
    result = rf.compatibility(model)
    assert {c.name: c.value for c in result.channels} == pytest.approx({"barrel": 1, "endcap": 2}, abs=1e-3)
    assert result.statistic == pytest.approx(stats.power_divergence([20, 40], lambda_=0)[0], abs=1e-4)


@pytest.mark.parametrize("bins", [1, 2])
def test_a_workspace_of_counts_or_templates_is_split_under_the_users_names(bins):
    counts = {"2 jets": 60, "μμ": 80}
    channels = {
        k: rf.Channel([n] * bins, signal=[20] * bins, backgrounds={"bkg": [50] * bins})
        for k, n in counts.items()
    }
    pois = {name: f"mu in {name}" for name in channels}
    split = rf.Model(with_poi_apart(rf.templates(channels).root_model, "mu", pois))
    values = rf.fit(split, engine="roostats").values
    assert {name: values[poi] for name, poi in pois.items()} == pytest.approx(
        {"2 jets": 0.5, "μμ": 1.5}, abs=1e-3
    )


def test_one_channel_has_nothing_to_compare():
    with pytest.raises(rf.ModelError, match="nothing to compare"):
        rf.compatibility(two_backgrounds())
