"""A model's factory strings, run by RooFit in a workspace that has only the histograms."""

import numpy as np
import pytest
from examples import two_bins
from model_kinds import model_of, peak
from plain_nll import nlls, points
from reference_specs import every_feature, random_points, reference_nll

import rooflow as rf
from rooflow._root import as_set, label, quiet, root
from rooflow.workspace.factory import run_factory


def replayed(model):
    workspace = root().RooWorkspace("w")
    with quiet():
        for histogram in model.root_model.workspace.allEmbeddedData():
            workspace.Import(histogram)
    for text in model.factory_strings:
        run_factory(workspace, text)
    return workspace


@pytest.mark.parametrize(
    "kind",
    [
        *("two_regions.yaml", "every template", "card of histograms and pdfs", "histfactory"),
        *("cpp", "every class", "conditional", "renamed", "combined", "by hand", "histogram pdf"),
    ],
)
def test_every_node_comes_back_with_its_values(kind):
    model = model_of(kind)
    source, workspace = model.root_model.copy(), replayed(model)
    nodes = [node for node in source.pdf.getComponents() if workspace.function(node.GetName())]
    missing = {n.ClassName() for n in source.pdf.getComponents() if not workspace.arg(n.GetName())}
    assert missing <= {"RooRecursiveFraction"}
    variables = [node for node in source.pdf.getVariables() if not node.isCategory()]
    assert [workspace.var(v.GetName()).isConstant() for v in variables] == [v.isConstant() for v in variables]
    workspace.allVars().assign(source.config.GetObservables())
    with quiet():
        for point in list(points(variables)):
            for node in variables:
                for each in (node, workspace.var(node.GetName())) if label(node) in point else ():
                    each.setVal(point[label(node)])
            for node in nodes:
                made = workspace.function(node.GetName())
                assert made.getVal() == pytest.approx(node.getVal(), rel=1e-11), node.GetName()


@pytest.mark.parametrize("bins", [1, 3])
def test_the_strings_carry_the_likelihood(bins):
    spec = every_feature(bins)
    source = rf.Model(spec).root_model
    workspace = replayed(rf.Model(spec))
    for pdf in workspace.allPdfs():  # RooFit cannot see that a formula is constant within bins
        pdf.setAttribute("BinnedLikelihood", pdf.ClassName() == "RooRealSumPdf")
    chosen = [point | {"unused": 0.0} for point in random_points(spec, 10)]
    names = {name: node.GetName() for name, node in source.variables().items()}
    with quiet():
        renamed = [{names[name]: value for name, value in point.items()} for point in chosen]
        values = nlls(workspace.pdf(source.pdf.GetName()), source.data, renamed)
    assert np.ptp(np.array(values) - [reference_nll(spec, point) for point in chosen]) < 1e-8


@pytest.mark.parametrize("as_functions", [False, True])
def test_a_template_model_needs_nothing_but_its_histograms(as_functions):
    model, workspace = two_bins(), root().RooWorkspace("w")
    functions = [node for node in model.workspace.allFunctions() if node.ClassName() == "RooHistFunc"]
    with quiet():
        for histogram in functions if as_functions else model.workspace.allEmbeddedData():
            workspace.Import(histogram)
        assert all(workspace.factory(text) for text in model.factory_strings)
        pdf = model.model_config.GetPdf()
        chosen = list(points(as_set(model.root_model.variables().values())))
        names = {label(node): node.GetName() for node in pdf.getVariables()}
        renamed = [{names[name]: value for name, value in point.items()} for point in chosen]
        theirs = nlls(workspace.pdf("simPdf"), model.data, renamed)
        assert np.ptp(np.array(theirs) - nlls(pdf, model.data, chosen)) < 1e-9


def test_the_strings_follow_edits():
    model = peak().fixed(k=-0.25).with_range("b", 1, 80).renamed({"s": "signal"})
    model.workspace.var("m").setVal(5.5)
    assert {"k[-0.25]", "b[30.0,1.0,80.0]", "signal[8.0,0.0,50.0]", "m[5.5,3.0,7.0]"} < {
        *model.factory_strings
    }


def test_what_strings_cannot_describe_leaves_none():
    assert model_of("combined twice").factory_strings == ()
    workspace = root().RooWorkspace("w")
    run_factory(workspace, "Legendre::shape(x[-1,1],0)")
    run_factory(workspace, "EXPR::model('2+a*shape*x',a[0,-1,1],shape,x)")
    assert rf.Model.from_workspace(workspace, data={"x": [0.1]}).factory_strings == ()
