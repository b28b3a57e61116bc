import pytest
from reference_data import reference_file
from scipy import stats

from rooflow._root import owned, quiet, root
from rooflow.converters import to_dataset
from rooflow.errors import ModelError
from rooflow.workspace.datasets import adopt


def workspace(constraint="Gaussian::c(g[1,0,100], b, 1)", configs=("mc",), data=("counts",), observables="n"):
    w = root().RooWorkspace("theirs")
    with quiet():
        w.factory(f"PROD::all(Poisson::p(n[0,10], sum::rate(s[8,0,20], b[1,0,20])), {constraint})")
        if w.var("g"):
            w["g"].setConstant()
        for name in configs:
            config = root().RooStats.ModelConfig(name, w)
            config.SetPdf("all")
            config.SetParametersOfInterest("s")
            if observables:
                config.SetObservables(observables)
            w.Import(config)
        for name in data:
            w.Import(to_dataset({"n": [9]}, [w["n"]], name=name))
    return w


@pytest.mark.parametrize("constraint", ["Gaussian::c(g[1,0,100], b, 1)", "Gaussian::c(b, 1, 1)"])
@pytest.mark.parametrize("options", [{}, {"observables": None}, {"configs": ()}])
def test_measurements_are_declared_and_not_truncated(constraint, options):
    theirs = workspace(constraint, **options)
    model = adopt(theirs).copy()
    assert [node.getVal() for node in model.config.GetGlobalObservables()] == [1]
    assert set(model.variables()) == {"s", "b"}
    with quiet():
        nll = owned(model.config.createNLL(model.data)).getVal()
    assert nll == pytest.approx(-stats.poisson.logpmf(9, 9) - stats.norm.logpdf(0))
    assert theirs["n"].getMax() == 10


def test_usual_names_are_preferred():
    model = adopt(workspace(configs=("ModelConfig_bonly", "signal"), data=("asimovData", "toy", "data_obs")))
    assert (model.config_name, model.data_name) == ("signal", "data_obs")
    assert adopt(workspace(data=())).data is None


def test_choices():
    w = workspace(configs=("one", "two"), data=("a", "b"))
    with pytest.raises(ModelError, match="choose data= from 'a', 'b'"):
        adopt(w)
    with pytest.raises(ModelError, match="choose config= from 'one', 'two'"):
        adopt(w, data="a")
    with pytest.raises(ModelError, match="unknown ModelConfig 'three'"):
        adopt(w, "three", "a")
    assert adopt(w, w["two"], w.data("b")).config_name == "two"
    model = adopt(w, "one", {"n": [12]})
    assert model.data.get(0)["n"].getVal() == 12


def test_refusals():
    for given, message in [
        (None, "RooWorkspace is needed"),
        (root().RooWorkspace("empty"), "no ModelConfig and no pdf"),
        (workspace(observables=None, data=()), "has no observables"),
        (workspace("Gaussian::c(h[1,0,100], b, 1)"), r"not clear which of its variables \(b, h\)"),
    ]:
        with pytest.raises(ModelError, match=message):
            adopt(given)
    w = workspace(configs=())
    w.Import(root().RooStats.ModelConfig("bare", w))
    with pytest.raises(ModelError, match="'bare' has no pdf"):
        adopt(w)
    w = workspace()
    w["s"].setVal(float("nan"))
    with pytest.raises(ModelError, match="'s' is nan"):
        adopt(w)


def test_rows_outside_a_narrowed_range_are_refused():
    w = root().RooWorkspace("w")
    with quiet():
        w.factory("Exponential::decay(t[0,10], slope[-1,-5,0])")
        w.Import(to_dataset({"t": [1, 9]}, [w["t"]]))
    w["t"].setMax(5)
    with pytest.raises(ModelError, match=r"data set 'data': .* outside \[0, 5\]"):
        adopt(w)


def test_data_without_the_category_are_refused():
    w = root().RooWorkspace("w")
    with quiet():
        w.factory("SIMUL::both(tag[a,b], a=Exponential::decay(t[0,10], slope[-1,-5,0]), b=Uniform::flat(t))")
    with pytest.raises(ModelError, match="category 'tag'"):
        adopt(w, data={"t": [1, 9]})
    assert adopt(w, data={"t": [1, 9], "tag": ["a", "b"]}).data_name == "obsData"


def test_old_histfactory_workspaces():
    paths = sorted(reference_file("workspaces").glob("histfactory_*.root"))
    assert paths
    for path in paths:
        with quiet():
            model = adopt(root().TFile(str(path)).Get("combined"))
        assert (model.data_name, model.pois) == ("obsData", ("SigXsecOverSM",))
