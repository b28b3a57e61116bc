"""HS3 JSON, against RooFit on the workspace that ROOT imports."""

import json

import numpy as np
import pytest
from reference_data import reference_file

import rooflow as rf
from rooflow._root import owned, quiet, root
from rooflow.errors import ModelError
from rooflow.likelihood.binned_likelihood import BinnedLikelihood


def imported(path):
    workspace = root().RooWorkspace("w")
    with quiet():
        assert root().RooJSONFactoryWSTool(workspace).importJSON(str(path))
    return workspace


def two_readings():
    """Two Gaussians around m and 2m, with no notes from ROOT on how to join them."""
    axis = {"name": "x", "min": -20, "max": 20}
    return {
        "metadata": {"hs3_version": "0.2"},
        "functions": [{"name": "twice", "type": "generic_function", "expression": "2*m"}],
        "distributions": [
            {"name": name, "type": "gaussian_dist", "x": "x", "mean": mean, "sigma": "s"}
            for name, mean in (("near", "m"), ("far", "twice"))
        ],
        "data": [
            {"name": name, "type": "unbinned", "axes": [axis], "entries": entries}
            for name, entries in (("one", [[1.0], [2.0]]), ("two", [[4.5]]))
        ],
        "domains": [
            {
                "name": "default_domain",
                "type": "product_domain",
                "axes": [axis, {"name": "m", "min": -5, "max": 5}],
            }
        ],
        "parameter_points": [
            {
                "name": "default_values",
                "parameters": [{"name": "m", "value": 0}, {"name": "s", "value": 1, "const": True}],
            }
        ],
        "likelihoods": [{"name": "both", "distributions": ["near", "far"], "data": ["one", "two"]}],
        "analyses": [{"name": "main", "likelihood": "both", "parameters_of_interest": ["m"]}],
    }


def load(document, folder, **options):
    (folder / "model.json").write_text(json.dumps(document))
    return rf.load(folder / "model.json", **options)


@pytest.mark.parametrize(("config", "data"), [(None, "obsData"), ("simPdf_asimovData", "asimovData")])
def test_the_binned_file_has_roofits_likelihood(config, data):
    path = reference_file("hs3/correlated_background.json")
    spec, workspace = rf.load(path, config=config).binned_spec(), imported(path)
    differences = []
    with quiet():
        stock = owned(workspace["model_singlechannel"].createNLL(workspace[f"{data}_singlechannel"]))
        for mu, alpha in ((0.1, -1.7), (1, 0.4), (2.5, 2)):
            values = {"Lumi": 1, "mu": mu, "alpha_correlated_bkg_uncertainty": alpha}
            for name, value in values.items():
                workspace[name].setVal(value)
            point = np.array([values[p.name] for p in spec.parameters], float)
            differences.append(stock.getVal() - BinnedLikelihood(spec).nll(point)[0])
    assert np.ptp(differences) < 1e-9
    assert [s.name for s in spec.channels[0].samples] == ["signal", "background"]


def test_the_unbinned_file_fits_as_in_roofit():
    path = reference_file("hs3/simultaneous_unbinned.json")
    model, workspace = rf.load(path), imported(path)
    rng = np.random.default_rng(3)
    events = {
        "x": np.concatenate([rng.normal(0, 0.3, 300), rng.normal(0.8, 0.9, 300), rng.normal(-3, 0.3, 300)]),
        "sample": ["physics"] * 600 + ["control"] * 300,
    }
    fitted = model.with_data(events)
    result = rf.fit(fitted.fixed({"f_ctl": 0.5, "mean2_ctl": -3}))
    with quiet():
        for name in ("f_ctl", "mean2_ctl"):
            workspace[name].setConstant(True)
        for name, value in result.values.items():
            workspace[name].setVal(value * 1.01 if not workspace[name].isConstant() else value)
        owned(workspace["simPdf"].fitTo(fitted.data, PrintLevel=-1))
    for name in ("f", "mean", "sigma", "mean2", "sigma2"):
        assert result.values[name] == pytest.approx(workspace[name].getVal(), abs=0.03 * result.errors[name])


def test_a_likelihood_of_several_parts_is_joined(tmp_path):
    model = load(two_readings(), tmp_path)
    assert rf.fit(model).values[model.poi] == pytest.approx((1 + 2 + 2 * 4.5) / 6, abs=1e-3)


def test_auxiliary_distributions_constrain(tmp_path):
    document = two_readings()
    document["distributions"].append(
        {"name": "c", "type": "gaussian_dist", "x": "m0", "mean": "m", "sigma": "s"}
    )
    document["parameter_points"][0]["parameters"].append({"name": "m0", "value": -2, "const": True})
    document["likelihoods"][0]["aux_distributions"] = ["c"]
    assert rf.fit(load(document, tmp_path)).values["m"] == pytest.approx(10 / 7, abs=1e-3)


def test_what_root_exports_opens_on_newton(tmp_path):
    model = rf.load(reference_file("workspaces/histfactory_gauss.root"))
    with quiet():
        root().RooJSONFactoryWSTool(model.workspace).exportJSON(str(tmp_path / "exported.json"))
    result = rf.fit(rf.load(tmp_path / "exported.json"))
    assert (result.engine, result.values["SigXsecOverSM"]) == ("newton", pytest.approx(1.1152, abs=5e-4))


@pytest.mark.parametrize(
    ("section", "key", "value", "message"),
    [
        ("functions", "expression", "m+getpid()", "unknown function 'getpid'"),
        ("functions", "expression", "2*twice", "defined through itself"),
        ("distributions", "mean", "expr::f('getpid()',m)", "not a plain name"),
        ("distributions", "mean", "typo", "typo"),
        ("distributions", "type", "odd_dist", "odd_dist"),
        ("distributions", "name", "far", "listed twice"),
        ("likelihoods", "data", ["one"], "one data set for each"),
        ("analyses", "parameters_of_interest", ["q"], "'q' is named but not defined"),
        ("data", "entries", [[1.0], [25.0]], "HS3 reader.*25"),
        ("data", "entries_uncertainties", [[0.1], [0.1]], "'entries_uncertainties', which a likelihood"),
        ("data", "axes", [{"name": "x", "min": 0, "max": 9}], "'x' has axes with different ranges"),
        ("data", "weight", [1, 2], "unknown key 'weight'"),
        ("distributions", "width", 3, "unknown key 'width'"),
        ("analyses", "init", "start", "unknown parameter point 'start'"),
        ("analyses", "domain", "narrow", "unknown domain 'narrow'"),
        ("analyses", "inits", "default_values", "unknown key 'inits'"),
        ("parameter_points", "parameters", [{"name": "m", "value": 7}], "'m' is 7, outside its range"),
    ],
)
def test_faults_are_named(section, key, value, message, tmp_path):
    document = two_readings()
    document[section][0][key] = value
    with pytest.raises(ModelError, match=message):
        load(document, tmp_path)


def test_several_analyses_are_listed(tmp_path):
    document = two_readings()
    document["analyses"].append({"name": "other", "likelihood": "both"})
    with pytest.raises(ModelError, match="config= from 'main', 'other'"):
        load(document, tmp_path)
    with pytest.raises(ModelError, match="'patch' does not apply to this HS3 file"):
        load(document, tmp_path, patch="patch.json")
