"""Yields, and the inspection of templates."""

import json
from math import sqrt

import numpy as np
import pytest
from reference_data import reference_file
from scipy import stats

import rooflow as rf
from rooflow.engines.selection import engine_as_stored


def two_regions():
    def top(counts):
        return rf.Sample(counts, modifiers=[rf.Free("k"), rf.Norm("lumi", 0.1)])

    return rf.templates(
        {
            "sr": rf.Channel([137, 59], signal=[5, 20], backgrounds={"top": top([100, 30])}),
            "cr": rf.Channel([420], backgrounds={"top": top([400])}),
        }
    )


@pytest.mark.parametrize("engine", ["newton", "roostats"])
def test_a_free_total_is_the_count_with_its_poisson_error(engine):
    result = rf.yields(two_regions(), engine=engine)
    assert result.total() == pytest.approx((616, sqrt(616)), rel=1e-3)
    assert result.total(["signal", "top"], ["sr", "cr"]) == pytest.approx(result.total())
    assert result.total("top", stage="prefit") == pytest.approx((530, 53), rel=0.05)
    assert result.total("signal", "cr") == (0, 0)
    assert result.signals == ("signal",)


def test_wrong_names_are_refused():
    result = rf.yields(two_regions(), fit=False)
    for wrong in ({"samples": "tpo"}, {"channels": "vr"}, {"stage": "postfit"}):
        with pytest.raises(rf.ModelError, match="unknown"):
            result.total(**wrong)


def test_samples_add_up_with_pooled_mc_errors():
    result = rf.yields(rf.load(reference_file("datacards/template-analysis_shapeInterp.txt"), mass=200))
    for region in result.channels:
        summed, total = result.bins(region.name, region.samples), result.bins(region.name)
        assert np.array(summed) == pytest.approx(np.array(total), rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("model", [two_regions(), rf.counting(25, (17.3, 1.3), {"zz": (6.8, 0.3)})])
def test_a_workspace_gives_the_yields_of_its_spec(model):
    newton, roostats = (engine_as_stored(model, engine) for engine in ("newton", "roostats"))
    spec, workspace = newton.predictor(), roostats.predictor()
    assert [(r.name, r.samples, list(r.observed)) for r in workspace.regions] == [
        (r.name, r.samples, list(r.observed)) for r in spec.regions
    ]
    point = np.array([[1.1 * p.value + 0.2 for p in newton.parameters]])
    assert workspace.rows(point) == pytest.approx(spec.rows(point), rel=1e-9)


@pytest.mark.parametrize("fit_range", [None, (2, 8)])
def test_a_pdfs_terms_are_integrated_over_the_bins(fit_range):
    model = rf.parametric(
        "SUM::model(mu[1,0,10]*40*Gaussian::peak(x[0,10], 5.01, 0.02), n[300,0,2000]*Uniform::flat(x))",
        data=np.concatenate([np.linspace(0.01, 9.99, 300), np.linspace(4.98, 5.04, 30)]),
        fit_range=fit_range,
    )
    result = rf.yields(model, bins=6)
    (region,) = result.channels
    peak = 40 * np.diff(stats.norm(5.01, 0.02).cdf(region.edges))
    assert result.bins("model", "peak", stage="prefit").value == pytest.approx(peak, abs=1e-4)
    count = region.observed.sum()
    assert count == (210 if fit_range else 330)
    assert result.total() == pytest.approx((count, sqrt(count)), rel=2e-3)


def test_weighted_events_keep_their_variances():
    model = rf.parametric("Gaussian::g(x[-5,5], m[0,-3,3], 1)", data=[-1, 0.5, 1], weights=[2, 0.5, 3])
    (region,) = rf.yields(model, fit=False, bins=2).channels
    assert (list(region.observed), list(region.variances)) == ([2, 3.5], [4, 9.25])


def test_blind_channels_show_no_data():
    model = two_regions().blinded("sr")
    result = rf.yields(model)
    assert [region.observed is None for region in result.channels] == [True, False]
    assert result.to_pandas(per_bin=True).query("channel == 'sr'")["observed"].isna().all()
    assert [channel.observed for channel in rf.inspect(model).channels] == [None, 420]
    main = rf.plots.yields(result, "sr").axes[0]
    assert not main.containers
    with pytest.raises(rf.ModelError, match="blind"):
        rf.compatibility(model)


def test_inspection_finds_each_kind_of_fault():
    def shape(name, down, up):
        return rf.Shape(name, down=down, up=up)

    variations = [
        shape("fine", [9, 21, 0], [11, 19, 0]),
        shape("copy", [9, 21, 0], [11, 19, 0]),
        shape("same_side", [11, 21, 0], [12, 23, 0]),
        shape("half", [10, 20, 0], [12, 21, 0]),
        shape("equal", [12, 22, 0], [12, 22, 0]),
        shape("sinks", [-1, 19, 0], [21, 21, 0]),
        shape("missing", [0, 0, 0], [20, 41, 0]),
        rf.Norm("lumi", 0.02),
        rf.Norm("also_two_percent", 0.02),
    ]
    backgrounds = {
        "top": rf.Sample([10, 20, 0], modifiers=variations),
        "twin": [10, 20, 0],
        "nothing": [0, 0, 0],
        "interference": [-1, 2, 0],
    }
    result = rf.inspect(
        rf.templates({"sr": rf.Channel([20, 40, 1], signal=[1, 2, 3], backgrounds=backgrounds)})
    )
    assert {(f.kind, f.sample, f.parameter) for f in result.findings} == {
        ("duplicated", "top", "copy"),
        ("one-sided", "top", "same_side"),
        ("one-sided", "top", "half"),
        ("duplicated", "top", "equal"),
        ("negative", "top", "sinks"),
        ("empty", "top", "missing"),
        ("duplicated", "twin", None),
        ("empty", "nothing", None),
        ("negative", "interference", None),
        ("empty", None, None),
    }
    assert len(json.loads(json.dumps(result.to_dict()))["findings"]) == len(result.to_pandas())


def test_inspection_of_a_model_without_events():
    result = rf.inspect(rf.parametric("Gaussian::g(x[-inf,inf], m[0,-5,5], w[1])", data=[0.3]))
    assert {p.name: p.role for p in result.parameters} == {"m": "POI", "w": "fixed"}
    assert not result.channels
