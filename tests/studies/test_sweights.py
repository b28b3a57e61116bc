"""sWeights against RooStats' SPlot and their defining properties."""

import numpy as np
import pandas as pd
import pytest
import ROOT

import rooflow as rf

SHAPES = ("Gaussian::peak(m[0,10], mean[5,3,7], width[0.5,0.1,2])", "Exponential::flat(m, slope[-0.2,-2,1])")
SUM = "SUM::model(s[400,0,9000]*peak, b[1500,0,9000]*flat)"


@pytest.fixture(scope="module")
def model():
    empty = rf.parametric(*SHAPES, SUM)
    return empty.with_data(empty.generate(seed=4))


def events_of(model):
    return rf.to_pandas(model.data)


def test_they_are_those_of_splot(model):
    fit = rf.fit(model)
    workspace = ROOT.RooWorkspace(model.with_values(fit).workspace)
    data = workspace["obsData"]
    for name in ("mean", "width", "slope"):
        workspace[name].setConstant()
    splot = ROOT.RooStats.SPlot("splot", "", data, workspace["model"], [workspace["s"], workspace["b"]])
    ours = rf.sweights(model, fit=fit).to_pandas()
    for name in ("s", "b"):
        theirs = [splot.GetSWeight(row, name) for row in range(len(ours))]
        assert ours[name].to_numpy() == pytest.approx(theirs, abs=2e-3)  # Minuit's own precision


def test_they_sum_to_the_yields_and_to_one(model):
    weights, fit = rf.sweights(model), rf.fit(model)
    frame = weights.to_pandas()
    assert frame.sum(axis=1).to_numpy() == pytest.approx(1.0)
    assert frame.sum().to_dict() == pytest.approx({name: fit.values[name] for name in "sb"}, rel=1e-5)
    held = rf.fit(model, fixed={name: fit.values[name] for name in ("mean", "width", "slope")})
    assert np.sqrt((weights["s"] ** 2).sum()) == pytest.approx(held.errors["s"], rel=1e-4)


def test_a_fit_range_is_the_same_as_a_cut(model):
    ranged = rf.sweights(model.with_fit_range((2, 9)))
    events = events_of(model)
    is_inside = events["m"].between(2, 9).to_numpy()
    cut = rf.parametric(SHAPES[0].replace("0,10", "2,9"), SHAPES[1], SUM, data=events[is_inside])
    assert ranged["s"][is_inside] == pytest.approx(rf.sweights(cut)["s"], abs=1e-4)
    assert not ranged["s"][~is_inside].any()


def test_categories_keep_the_order_of_the_rows(model):
    events = events_of(model).assign(tag=lambda frame: np.where(np.arange(len(frame)) % 3, "one", "two"))
    sums = [f"SUM::{tag}(s_{tag}[200,0,9000]*peak, b_{tag}[900,0,9000]*flat)" for tag in ("one", "two")]
    both = rf.parametric(*SHAPES, *sums, "SIMUL::model(tag[one,two], one=one, two=two)", data=events)
    weights, values = rf.sweights(both), rf.fit(both).values
    is_two = (events["tag"] == "two").to_numpy()
    alone = model.with_data(events[is_two]).fixed({name: values[name] for name in ("mean", "width", "slope")})
    assert weights["s_two"][is_two] == pytest.approx(rf.sweights(alone)["s"], abs=1e-5)
    assert not weights["s_two"][~is_two].any()
    assert rf.sweights(both.renamed({"one": "first"}))["s_two"] == pytest.approx(weights["s_two"], abs=1e-5)


def test_a_combination_has_the_rows_of_one_model_after_the_other(model):
    other = model.with_data(events_of(model)[::2])
    weights = rf.sweights(rf.combine({"a": model, "b": other}, separate="*")).to_pandas()
    expected = np.concatenate([rf.sweights(each)["s"] for each in (model, other)])
    assert (weights["a_s"] + weights["b_s"]).to_numpy() == pytest.approx(expected, abs=1e-4)


def test_a_fraction_gives_the_same_weights(model):
    fraction = rf.parametric(*SHAPES, "SUM::model(f[0.2,0,1]*peak, flat)", data=events_of(model))
    assert rf.sweights(fraction)["peak"] == pytest.approx(rf.sweights(model)["s"], abs=1e-4)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda m: m.fixed(s=200), "must float freely"),
        (lambda m: m.with_range("s", 0, 200), "must float freely"),
        (lambda m: rf.parametric(*SHAPES, SUM, data=events_of(m), constraints={"s": (200, 10)}), "freely"),
        (lambda m: m.binned(20), "single events"),
        (lambda m: m.blinded(window=(4, 6)), "blind"),
        (lambda m: m.with_data(events_of(m).assign(weight=0.5)), "weights already"),
        (lambda m: rf.parametric(SHAPES[0], data=pd.DataFrame({"m": [4.0, 5, 6]})), "is no sum"),
        (lambda m: rf.on_off(5, 5, 1), "single events"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*fitted at its bound")
def test_they_are_refused_where_they_are_not_valid(model, edit, reason):
    with pytest.raises(rf.ModelError, match=reason):
        rf.sweights(edit(model))


def test_a_fit_of_other_data_is_refused(model):
    with pytest.raises(rf.ModelError, match="not a fit of this model"):
        rf.sweights(model, fit=rf.fit(model.with_data(events_of(model)[:1000])))
