"""Models as ROOT macros, run without rooflow."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import plain_nll
import pytest
from examples import four_leptons
from model_kinds import EVENTS, HOSTILE, KINDS, model_of
from reference_specs import every_feature, reference_nll
from scipy import stats

import rooflow as rf
from rooflow._root import quiet, root
from rooflow.cli import main
from rooflow.formats.macro import writer
from rooflow.workspace.factory import run_factory

needs_root = pytest.mark.skipif(not shutil.which("root"), reason="needs the root program")


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    """By kind: the file that its macro wrote, some points, and RooFit's NLL at those."""
    folder, macros = tmp_path_factory.mktemp("macros"), {}
    for kind in KINDS:
        try:
            writer.write_macro(model_of(kind), path := folder / f"{kind}.C")
        except pytest.skip.Exception:
            continue
        macros[kind] = path
    command = [sys.executable, plain_nll.__file__, *map(str, macros.values())]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout[-2000:] + finished.stderr[-2000:]
    found = json.loads(finished.stdout.splitlines()[-1])
    return {k: (path.with_suffix(".root"), *found.get(str(path), ([], []))) for k, path in macros.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_the_file_is_the_same_model(kind, rebuilt):
    model = model_of(kind)
    file, points, values = rebuilt[kind]
    copy = rf.load(file, compile_macros=True)
    for trait in ("pois", "channels", "blind_channels", "notes", "groups"):
        assert getattr(copy, trait) == getattr(model, trait)
    assert set(copy.parameters) == set(model.parameters)
    assert (copy.spec is None) == (model.spec is None)
    source = model.root_model.copy()
    if source.data:
        assert rf.to_pandas(copy.data).equals(rf.to_pandas(source.data)) or source.rows.is_histogram
        assert np.allclose(copy.root_model.rows.weights, source.rows.weights, rtol=1e-15)
        assert np.array_equal(copy.root_model.rows.variances, source.rows.variances)
        with quiet():
            assert values == pytest.approx(plain_nll.nlls(source.pdf, source.data, points), rel=1e-11)


@pytest.mark.parametrize(("kind", "bins"), [("every count", 1), ("every template", 3)])
def test_binned_likelihoods_are_the_written_out_ones(kind, bins, rebuilt):
    _, points, values = rebuilt[kind]
    spec = every_feature(bins)
    start = {parameter.name: parameter.value for parameter in spec.parameters}
    # RooFit leaves out the constraint of a parameter that nothing reads.
    known = [reference_nll(spec, start | point | {"unused": 0.0}) for point in points]
    assert np.ptp(np.array(values) - known) < 1e-9


def test_a_function_in_cpp_is_scipys_double_exponential(rebuilt):
    _, points, values = rebuilt["cpp"]
    for point, value in zip(points, values, strict=True):
        shares, decays = np.array([point["a"], 1 - point["a"]]), stats.expon(scale=[point["b"], point["c"]])
        densities = decays.pdf(EVENTS[:, None]) @ shares / (decays.cdf(20) @ shares)
        assert value == pytest.approx(-np.log(densities).sum(), abs=1e-6)


def test_ranges_titles_and_snapshots_are_kept(rebuilt):
    workspace = rf.load(rebuilt["fit range"][0]).workspace
    x = workspace.var("x")
    assert json.loads(x.getStringAttribute("rooflow.fit_range")) == [[0, 4], [4.5, 9]]
    assert (x.getMin("fit_2"), x.getMax("fit_2")) == (4.5, 9)
    assert [
        workspace.obj(name).GetSnapshot()["s"].getVal() for name in ("ModelConfig", "ModelConfig_bonly")
    ] == [8, 0]
    x = rf.load(rebuilt["foreign"][0]).workspace.var("x_1")
    assert (x.GetTitle(), x.getUnit()) == (HOSTILE, "GeV")


def run(macro, folder):
    command = ["root", "-l", "-b", "-q", os.path.relpath(macro, folder)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@needs_root
def test_a_macro_runs_under_any_name_and_writes_beside_itself(tmp_path):
    (tmp_path / "model.root").write_text("mine")
    model = rf.Model(replace(four_leptons().spec, notes=(HOSTILE,)))
    rf.export(model, tmp_path / "model.C")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.C", "model.root"]
    assert (tmp_path / "model.root").read_text() == "mine"
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for name in ("2 my-model.v1.c", "main.C"):
        macro = shutil.copy(tmp_path / "model.C", tmp_path / name)
        assert run(macro, elsewhere).returncode == 0
        assert rf.load(macro.with_suffix(".root")).notes == (HOSTILE,)
    assert not list(elsewhere.iterdir())


@needs_root
def test_a_macro_that_fails_says_so_and_writes_nothing(tmp_path):
    writer.write_macro(four_leptons(), macro := tmp_path / "model.C")
    macro.write_text(macro.read_text().replace("Poisson::", "Poison::"))
    finished = run(macro, tmp_path)
    assert finished.returncode == 1
    assert "no workspace was written" in finished.stderr
    assert list(tmp_path.iterdir()) == [macro]


def test_a_setting_that_a_macro_lacks_fails_the_check(tmp_path):
    workspace = root().RooWorkspace("w")
    run_factory(workspace, "Chebychev::model(x[0,10],{a[0.3,-0.5,0.5]})")
    workspace.var("x").setRange("wide", -10, 10)
    workspace.pdf("model").selectNormalizationRange("wide", True)
    with pytest.raises(rf.ModelError, match="the likelihood comes back changed"):
        rf.export(rf.Model.from_workspace(workspace, data={"x": EVENTS[:9]}), tmp_path / "model.C")
    assert not list(tmp_path.iterdir())


def test_refusals(tmp_path, monkeypatch, capsys):
    workspace = root().RooWorkspace("w")
    run_factory(workspace, "EXPR::model('2+a*shape*x',a[0,-1,1],Legendre::shape(x[-1,1],0),x)")
    with pytest.raises(rf.ModelError, match=r"'shape' is a RooLegendre.*a \.root file holds any model"):
        rf.export(rf.Model.from_workspace(workspace, data={"x": [0.1]}), tmp_path / "model.C")
    monkeypatch.setattr(writer, "MAX_NUMBERS", 39)
    model_of("cpp").save(tmp_path / "big.root")
    assert main(["build", str(tmp_path / "big.root"), "--compile-macros", "--format", "macro"]) == 2
    assert "big.C: cannot be written exactly as macro: it has 40 numbers" in capsys.readouterr().err
    (tmp_path / "model.C").write_text("{ gSystem->Exit(7); }")
    with pytest.raises(rf.ModelError, match=r"does not run.*root -l -b -q \S*model.C"):
        rf.load(tmp_path / "model.C")
