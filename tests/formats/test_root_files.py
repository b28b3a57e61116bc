"""ROOT files: published workspaces, saved models, choices and damage."""

import gc
import json
import subprocess
import sys

import numpy as np
import pytest
from reference_data import reference_file
from stock_likelihood import nll_spread

import rooflow as rf
from rooflow._root import quiet, root
from rooflow.cli import main
from rooflow.errors import ModelError

BINNED_FILES = [
    *(f"pyhf/{name}.json" for name in ("one_bin", "wide_200_bins", "four_top")),
    "pyhf/stau_bkgonly.json",
    "pyhf/sbottom/RegionA/BkgOnly.json",
    *(f"workspaces/{n}.root" for n in ("histfactory_gauss", "histfactory_lognorm", "sbottom_A_1300_205_60")),
    "histfactory_xml/example/config/example.xml",
    "histfactory_xml/four_top/combination.xml",
    "hs3/correlated_background.json",
    *(
        f"datacards/{name}.txt"
        for name in (
            "datacard-1-counting-experiment",
            "datacard-2-template-analysis",
            "datacard-4-abcd",
            "datacard-5-multi-signal",
            "realistic-counting-experiment",
            "realistic-multi-channel",
            "routines",
            "simple-counting-experiment",
            "simple-multi-channel",
            "template-analysis_shapeInterp",
            "template-analysis_shapeNInterp",
        )
    ),
]


def write(path, **objects):
    with quiet(), root().TFile(str(path), "RECREATE") as file:
        for name, item in objects.items():
            file.WriteTObject(item, name)
    return path


def counting(observed=25):
    return rf.counting(observed=observed, signal=10, backgrounds={"t t̄": (9.4, 1.5)})


@pytest.mark.parametrize("engine", ["newton", "roostats"])
@pytest.mark.parametrize(
    ("name", "expected"), [("gauss", (1.1152, -0.5970, 0.6114)), ("lognorm", (1.1147, -0.5904, 0.6010))]
)
def test_workspaces_from_root_6_10(name, expected, engine):
    model = rf.load(reference_file(f"workspaces/histfactory_{name}.root"))
    best = rf.fit(model, engine=engine).values[model.poi]
    interval = rf.ProfileLikelihood(model, engine=engine).interval()
    assert (best, interval.lower - best, interval.upper - best) == pytest.approx(expected, abs=5e-4)


def test_sbottom_workspace_runs_on_newton():
    result = rf.Asymptotic(rf.load(reference_file("workspaces/sbottom_A_1300_205_60.root"))).cls(1.0)
    assert (result.engine, result.observed) == ("newton", pytest.approx(0.2440, rel=3e-3))


@pytest.mark.parametrize("name", BINNED_FILES)
def test_binned_files_keep_their_likelihood_in_roofit_and_when_saved(name, tmp_path):
    options = {"mass": 200} if name.endswith(".txt") else {}
    if "BkgOnly" in name:
        options["patch"] = reference_file("pyhf/sbottom/RegionA/patch.sbottom_1300_205_60.json")
    model = rf.load(reference_file(name), **options)
    spec = model.binned_spec()
    assert nll_spread(spec, model.root_model, reach=0.3 if len(spec.parameters) > 50 else 1.5) < 1e-6
    model.save(tmp_path / "saved.root")
    saved = rf.load(tmp_path / "saved.root")
    again = saved.binned_spec()
    assert set(again.parameters) == set(spec.parameters)
    assert [(c.name, [s.name for s in c.samples]) for c in again.channels] == [
        (c.name, [s.name for s in c.samples]) for c in spec.channels
    ]
    before, after = rf.fit(model), rf.fit(saved)
    assert (after.engine, saved.pois) == ("newton", model.pois)
    assert after.nll == pytest.approx(before.nll, abs=1e-6)
    assert dict(after.values) == pytest.approx(dict(before.values), rel=1e-4, abs=1e-4)


def test_a_saved_model_gives_the_same_limit_and_toys(tmp_path):
    model = counting()
    model.save(tmp_path / "model.root")
    saved = rf.load(tmp_path / "model.root")
    gc.collect()
    limits = [rf.Asymptotic(each).upper_limit().observed for each in (model, saved)]
    toys = [rf.Frequentist(each, toys=200, seed=1, workers=1).cls(2.5).observed for each in (model, saved)]
    assert limits[1] == pytest.approx(limits[0], rel=1e-9)
    assert toys[0] == toys[1] > 0


def test_a_parametric_model_opens_and_is_fitted(tmp_path):
    rf.parametric("Gaussian::g(x[-10,10],m[0,-5,5],1)", data={"x": [0.5, 1.5]}).save(tmp_path / "g.root")
    result = rf.fit(rf.load(tmp_path / "g.root"))
    assert (result.engine, result.values["m"]) == ("newton", pytest.approx(1, abs=1e-3))


def test_macros_are_compiled_only_on_request(tmp_path):
    workspace = counting().workspace
    workspace.Import(root().TNamed("rooflow_macros_v1", "double only_when_asked() { return 4; }"))
    path = write(tmp_path / "code.root", w=workspace)
    with pytest.raises(ModelError, match="compile_macros=True"):
        rf.load(path)
    assert not hasattr(root(), "only_when_asked")
    rf.load(path, compile_macros=True)
    assert root().gInterpreter.Calc("(long)only_when_asked()") == 4


def test_several_workspaces_and_data_sets_are_listed_and_chosen(tmp_path, capsys):
    second = counting(12).workspace
    with quiet():
        second.Import(counting(30).data, Rename="other")
    path = write(tmp_path / "two.root", a=counting().workspace, b=second)
    with pytest.raises(ModelError, match="workspace= from 'a', 'b'"):
        rf.load(path)
    with pytest.raises(ModelError, match=r"unknown data set 'typo'.*'other'"):
        rf.load(path, workspace="b", data="typo")
    with pytest.raises(ModelError, match=r"unknown ModelConfig 'typo'"):
        rf.load(path, workspace="b", config="typo")
    assert rf.load(path, workspace="b").binned_spec().channels[0].observed.tolist() == [12]
    main(["fit", str(path), "--workspace", "b", "--config", "ModelConfig", "--data", "other", "--json"])
    assert json.loads(capsys.readouterr().out)["values"]["mu"] == pytest.approx((30 - 9.4) / 10, rel=1e-5)


def test_a_file_without_a_workspace_or_from_a_later_rooflow_is_refused(tmp_path):
    with pytest.raises(ModelError, match="no RooWorkspace, but TNamed"):
        rf.load(write(tmp_path / "a.root", note=root().TNamed("note", "")))
    later = write(tmp_path / "b.root", w=counting().workspace, rooflow_format=root().TNamed("v", "3"))
    with pytest.raises(ModelError, match=r"format '3'.*update rooflow"):
        rf.load(later)


@pytest.mark.filterwarnings("ignore:no dictionary for class")
def test_a_class_that_root_lacks_is_named(tmp_path):
    path = tmp_path / "private.root"
    with quiet(), root().TFile(str(path), "RECREATE", "", 0) as file:
        file.WriteTObject(counting().workspace)
    path.write_bytes(path.read_bytes().replace(b"RooAddition", b"CMSAddition"))  # it is not compressed
    with pytest.raises(ModelError, match=r"C\+\+ classes CMSAddition"):
        rf.load(path)


def test_a_damaged_file_is_refused_or_unharmed(tmp_path):
    path = tmp_path / "model.root"
    counting().save(path)
    whole, expected = path.read_bytes(), rf.fit(counting()).nll
    for cut in (0, 3, 90, 400, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:cut])
        with pytest.raises(ModelError, match=r"model\.root: .*damaged or not a ROOT file"):
            rf.load(path)
    refused = 0
    for place in np.random.default_rng(1).integers(0, [400, len(whole)], (30, 2)).ravel():
        path.write_bytes(whole[:place] + b"\xff" + whole[place + 1 :])
        try:
            assert rf.fit(rf.load(path)).nll == pytest.approx(expected, abs=1e-9)
        except ModelError:
            refused += 1
    assert refused > 30


def test_a_pyhf_file_needs_nothing_heavy(tmp_path):
    script = (
        "import sys, rooflow; rooflow.load(sys.argv[1]); print({'ROOT', 'numba', 'pandas'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", script, reference_file("pyhf/one_bin.json")]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout == "set()\n"
