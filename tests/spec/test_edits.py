"""Edits and combinations, against models that were built that way from the start."""

import gc
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import rooflow as rf
from rooflow.engines.selection import select_engine

JES = rf.Shape("jes", down=[48, 26], up=[52, 31])
SR = rf.Channel(
    [66, 41], [4, 9], {"top": rf.Sample([50, 28], stat=[2, 1], modifiers=[rf.Free("k"), JES]), "vv": [11, 7]}
)
CR = rf.Channel(
    [420], backgrounds={"top": rf.Sample([380], modifiers=[rf.Free("k"), rf.Norm("cr_only", 0.1)])}
)
EVENTS = np.random.default_rng(1).normal(5, 1, 60)


def binned():
    return rf.templates({"sr": SR, "cr": CR})


def peak(events=EVENTS[:20], sigma=0.1):
    return rf.parametric(
        "Gaussian::g(x[0,10], m[5,0,10], 1)",
        "Uniform::flat(x)",
        "SUM::model(mu[1,0,20]*lumi[1,0.2,2]*15*g, b[5,0,100]*flat)",
        data=events,
        constraints={"lumi": (1, sigma)},
    )


def simultaneous():
    return rf.parametric(
        "Gaussian::g(x[0,10], m[5,0,10], 1)",
        "Uniform::flat(x)",
        "SUM::in_a(mu[1,0,20]*15*g, b[20,0,100]*flat)",
        "SUM::in_b(b*2*flat)",
        "SIMUL::model(c[A,B], A=in_a, B=in_b)",
        data={"x": EVENTS, "c": ["A"] * 24 + ["B"] * 36},
    )


def rise(model, values, engine="auto"):
    """The NLL at those of the values that the model has, less that at the stored ones."""
    chosen = select_engine(model, engine)[0]
    point = chosen.point({name: value for name, value in values.items() if name in chosen.positions})
    return float(np.diff(chosen.nll(chosen.observed, np.array([chosen.point({}), point])))[0])


def floating(model):
    return sorted(parameter.name for parameter in model.parameters if not parameter.fixed)


POINT = {"mu": 1.7, "k": 1.1, "jes": -0.6, "stat_sr[1]": 1.03, "cr_only": 0.4, "lumi": 1.15, "m": 5.3, "b": 9}


def test_masking_drops_the_channel_and_its_own_parameters():
    model, alone = binned(), rf.templates({"sr": SR})
    for edited in (model.masked("cr"), model.selected("s*")):
        assert (edited.channels, edited.parameters) == (("sr",), alone.parameters)
        assert rise(edited, POINT) == rise(alone, POINT)
    assert model.channels == ("sr", "cr")
    assert rf.fit(model.masked("sr").fixed("cr_only")).values["k"] == pytest.approx(420 / 380)


def test_fixing_by_name_glob_family_and_group():
    model = rf.Model(replace(binned().binned_spec(), groups={"systematics": ("jes", "cr_only")}))
    assert floating(model.fixed("systematics", "stat_sr")) == ["k", "mu"]
    assert floating(model.fixed("stat_sr[0]", "*_only")) == ["jes", "k", "mu", "stat_sr[1]"]
    assert floating(model.fixed("*")) == ["mu"]
    edited = model.fixed({"jes": 0.5}, mu=0)
    assert edited.pois == ()
    assert rf.fit(edited).nll == pytest.approx(rf.fit(model, fixed={"jes": 0.5, "mu": 0}).nll)


def test_pruning():
    top = rf.Sample([50, 28], modifiers=[rf.Free("k")])
    plain = rf.templates({"sr": rf.Channel([66, 41], [4, 9], {"top": top})})
    pruned = binned().masked("cr").pruned("jes", "stat_*", samples="vv")
    assert (pruned.parameters, rise(pruned, POINT)) == (plain.parameters, rise(plain, POINT))
    counted = rf.counting([9, 5], [3, 1], ([6.8, 4], [0.3, 1])).pruned("background")
    assert counted.binned_spec().channels[0].samples[1].nominal == pytest.approx([6.8, 4])


def test_renaming():
    edited = binned().renamed({"mu": "k", "k": "mu", "stat_sr": "ξ", "cr": "top CR", "vv": "diboson"})
    assert (edited.poi, edited.channels) == ("k", ("sr", "top CR"))
    assert edited.binned_spec().channels[0].samples[2].name == "diboson"
    assert rise(edited, {"k": 2, "mu": 0.9, "ξ[1]": 1.1}) == rise(
        binned(), {"mu": 2, "k": 0.9, "stat_sr[1]": 1.1}
    )


@pytest.mark.parametrize("build", [binned, peak])
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: m.masked("*"), "no channel would be left"),
        (lambda m: m.selected("xx"), "unknown channel 'xx'"),
        (lambda m: m.fixed("xx*"), "unknown parameter"),
        (lambda m: m.fixed(mu=-1), "outside its bounds"),
        (lambda m: m.fixed(mu=np.nan), "finite"),
        (lambda m: m.renamed({"xx": "y"}), "unknown name"),
        (lambda m: m.renamed({floating(m)[0]: "mu"}), "would both be named 'mu'"),
        (lambda m: m.with_range("mu", 2, 1), "empty"),
        (lambda m: m.with_poi(3), "give names as text"),
    ],
)
def test_bad_edits(build, edit, cause):
    with pytest.raises(rf.ModelError, match=cause):
        edit(build())


def test_edits_of_binned_models_need_no_root():
    code = (
        "import pickle, sys, rooflow as rf; one = rf.counting(5, 3, (2, 1));"
        "both = rf.combine([one, one.with_data([4])], shared='*').renamed({'mu': 'r'}).blinded('model1_sr');"
        "pickle.dumps(both.with_range('r', 0, 9).fixed('b*').pruned('b*').masked('model2*').with_poi('r'));"
        "assert 'ROOT' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_workspace_that_was_handed_out_is_the_model():
    model = binned()
    model.workspace.var("k").setVal(1.25)
    model.workspace.var("k").setConstant(True)
    for each in (model, model.masked("cr"), pickle.loads(pickle.dumps(model))):
        result = rf.fit(each)
        assert (result.engine, result.values["k"]) == ("newton", 1.25)
    model.workspace.var("k").setVal(1.5)
    assert rf.fit(model).values["k"] == 1.5


def test_parameters_of_a_workspace():
    model = peak()
    edited = (
        model.fixed(m=5.3).renamed({"b": "n bkg", "lumi": "b"}).with_range("mu", -1, None).with_poi("n bkg")
    )
    assert (edited.pois, floating(edited)) == (("n bkg",), ["b", "mu", "n bkg"])
    assert [(p.lower, p.upper) for p in edited.parameters if p.name == "mu"] == [(-1, np.inf)]
    edited = pickle.loads(pickle.dumps(edited))
    expected = rise(model, POINT) - rise(model, {"m": 5.3})
    assert rise(edited, {"mu": 1.7, "b": 1.15, "n bkg": 9}) == pytest.approx(expected)
    assert floating(model) == ["b", "lumi", "m", "mu"]
    with pytest.raises(rf.ModelError, match="use fixed"):
        model.pruned("lumi")


@pytest.mark.parametrize("bins", [None, 5])
def test_channels_of_a_workspace(bins):
    model = simultaneous().binned(bins) if bins else simultaneous()
    first, second = model.selected("A").renamed({"A": "signal region"}), model.masked("A")
    assert (model.channels, first.channels, floating(second)) == (("A", "B"), ("signal region",), ["b"])
    assert rise(first, POINT) + rise(second, POINT) == pytest.approx(rise(model, POINT))
    assert rf.fit(second).values["b"] == pytest.approx(18, abs=1e-3)


def test_a_shared_constraint_counts_once():
    def region(observed, size):
        return rf.Channel([observed], [4], {"b": rf.Sample([20], modifiers=[rf.Norm("lumi", size)])})

    one, two = rf.templates({"a": region(25, 0.1)}), rf.templates({"b": region(19, 0.2)}, poi="r")
    whole = rf.templates({"a": region(25, 0.1), "b": region(19, 0.2)})
    both = rf.combine([one, two], shared="lumi")
    assert (both.parameters, both.pois, rise(both, POINT)) == (whole.parameters, ("mu",), rise(whole, POINT))
    apart = rf.combine({"x": one, "y": two}, separate="lumi", share_poi=False)
    assert (floating(apart), apart.pois) == (["mu", "r", "x_lumi", "y_lumi"], ("mu", "r"))


def test_statistical_errors_and_channels_of_one_name_stay_apart():
    both = rf.combine({"2017": binned(), "2018": binned()}, shared="*", separate="k")
    assert both.channels == ("2017_sr", "2017_cr", "2018_sr", "2018_cr")
    assert [name for name in floating(both) if "1]" in name or "k" in name] == [
        *("2017_k", "2017_stat_sr[1]", "2018_k", "2018_stat_sr[1]")
    ]


@pytest.mark.parametrize(
    ("others", "options", "cause"),
    [
        (lambda: rf.counting(4, 2, (3, 1)), {}, "named 'background'; list them"),
        (lambda: rf.counting(4, 2, (3, 2)), {"shared": "*"}, "its constraints are"),
        (lambda: rf.counting(4, 2, (3, 1)).fixed("*"), {"shared": "*"}, "fixed in one"),
        (lambda: rf.counting(4, 2, 3), {"shared": "background"}, "only 'model1' has it"),
        (lambda: rf.on_off(5, 9, 2, signal=7), {}, "may not be the same quantity"),
        (lambda: "card.txt", {}, "load files first"),
    ],
)
def test_doubtful_combinations(others, options, cause):
    with pytest.raises(rf.ModelError, match=cause):
        rf.combine([rf.counting(5, 2, (3, 1)), others()], **options)


def test_combining_workspaces():
    one, two = peak(), peak(EVENTS[20:]).binned(5)
    both = rf.combine({"x": one, "y": two}, shared=["lumi", "m"], separate="b")
    assert floating(both) == ["lumi", "m", "mu", "x_b", "y_b"]
    expected = rise(one, POINT) + rise(two, POINT | {"b": 3}) - 0.5 * 1.5**2
    assert rise(both, POINT | {"x_b": 9, "y_b": 3}) == pytest.approx(expected)
    assert len(both.model_config.GetGlobalObservables()) == 1
    with pytest.raises(rf.ModelError, match="its constraints differ"):
        rf.combine([one, peak(sigma=0.11)], shared="*")


def test_combining_binned_with_parametric_models():
    counted = rf.counting(9, (1, 0.1), 4, constraint="normal").renamed({"signal": "lumi"})
    other_templates = rf.templates({"sr": replace(SR, signal=[7, 2], observed=[60, 50]), "cr": CR})
    parts = [binned(), peak(), counted, other_templates]
    # Each constraint that two parts share is in the sum twice.
    twice = 0.5 * (1.5**2 + 0.6**2 + 0.4**2)
    point = {name: value for name, value in POINT.items() if "stat" not in name}
    expected = sum(rise(part, point) for part in parts) - twice
    both = rf.combine(parts, shared="*")
    del parts
    gc.collect()
    assert both.channels == ("model1_sr", "model1_cr", "model", "model3_sr", "model4_sr", "model4_cr")
    assert rise(both, point) == pytest.approx(expected)
    assert rise(both.selected("model1_*"), point) == pytest.approx(rise(binned(), point))
    assert rf.fit(both).converged
