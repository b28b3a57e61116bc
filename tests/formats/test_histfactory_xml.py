"""HistFactory XML, against ROOT's published fit and against hist2workspace."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from histfactory_inputs import write_inputs
from reference_data import reference_file, require_xml_reader
from stock_likelihood import nll_spread

import rooflow as rf
from rooflow.errors import ModelError
from rooflow.likelihood.binned_likelihood import BinnedLikelihood


@pytest.fixture(autouse=True)
def _xml_reader():
    require_xml_reader()


@pytest.fixture
def top(tmp_path):
    return write_inputs(tmp_path / "search")


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def hist2workspace(folder, file):
    if not shutil.which("hist2workspace"):
        pytest.skip("needs ROOT's hist2workspace")
    subprocess.run(["hist2workspace", file], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("measurement", "expected"),
    [(None, (1.1152, -0.5970, 0.6114)), ("LogNormExample", (1.1147, -0.5904, 0.6010))],
)
def test_roots_example(measurement, expected):
    model = rf.load(reference_file("histfactory_xml/example/config/example.xml"), measurement=measurement)
    best, interval = rf.fit(model).values[model.poi], rf.ProfileLikelihood(model).interval()
    assert interval.engine == "newton"
    assert (best, interval.lower - best, interval.upper - best) == pytest.approx(expected, abs=5e-4)


def test_the_moved_four_top_export_is_what_hist2workspace_builds(tmp_path):
    source = reference_file("histfactory_xml/four_top")
    shutil.copytree(source, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (tmp_path, tmp_path / "channels"):
        folder.chmod(0o755)
    old_home = tmp_path / "tmp/trex_exports/tttt-prod_20260207_141225"
    old_home.mkdir(parents=True)
    shutil.copy(source / "data.root", old_home)
    hist2workspace(tmp_path, "combination.xml")
    theirs = rf.load(tmp_path / "channels/results_combined_FourTop_model.root")
    ours = rf.load(source / "combination.xml").binned_spec()
    as_there = {
        replace(p, lower=p.default_range.lower, upper=p.default_range.upper) if p.default_range else p
        for p in ours.parameters
    }
    assert as_there == set(theirs.binned_spec().parameters)
    assert nll_spread(ours, theirs.root_model, reach=0.5) < 1e-7


def test_it_opens_from_anywhere_and_writes_nothing(top, tmp_path, monkeypatch):
    monkeypatch.chdir(top.parents[1])
    expected = rf.fit(rf.load("config/top.xml")).nll
    change(top.with_name("sr.xml"), "./data/", "/old/home/data/")
    change(top, "k alpha_fixed", "\n\tk\n\talpha_fixed\n")
    top.write_text(top.read_text(), encoding="utf-16", newline="\r\n")
    monkeypatch.chdir(tmp_path)
    moved = top.parents[1].rename(tmp_path / "moved & renamed")
    before = set(tmp_path.rglob("*"))
    assert rf.fit(rf.load(moved / "config/top.xml")).nll == expected
    assert set(tmp_path.rglob("*")) == before


def test_a_path_that_fits_two_files_is_refused(top):
    shutil.copytree(top.parents[1] / "data", top.parent / "data")
    with pytest.raises(ModelError, match=r"sr\.xml: './data/shapes.root' could be .* or "):
        rf.load(top)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("top", "0.5*k*k", "getpid()", "unknown function 'getpid'"),
        ("top", "k[0.3,-2,2]", "expr::k('getpid()',mu)", "Dependents"),
        ("top", 'Name="rate"', "Name=\"r('1',mu)\"", "not a plain name"),
        ("top", "</Combination>", "", "not valid XML"),
        ("top", "cr.xml", "gone.xml", "cannot find './config/gone.xml'"),
        ("sr", 'High="1.04"', 'High="1,04"', r"<OverallSys jes>: High is '1,04'"),
        ("sr", 'Low="0.8"', 'Low="-0.8"', "negative factor"),
        ("cr", '"many"', '"top_down"', "channel 'cr': bin 3 has a negative total yield of -1.5"),
        ("cr", '"control"', '"top_down"', "negative observed count"),
        ("top", "k[0.3,-2,2]", "k", "'k' has no value"),
        ("cr", 'Name="cr"', 'Name="sr"', "Channel 'sr' is listed twice"),
        ("sr", 'Name="theory"', 'Name="jes"', "OverallSys 'jes' is listed twice"),
        ("sr", 'High="1.04"', "", "has no High"),
        ("sr", '"top_up"', '"top_high"', "top_high"),
        ("top", 'Type="Gaussian"', 'Type="NoSyst"', "unknown type of ConstraintTerm 'NoSyst'"),
        ("top", ">theory<", ">theroy<", "unknown OverallSys or HistoSys 'theroy'"),
        ("top", '"Gaussian" RelativeUncertainty="0.3">theory', '"Gamma">jes', "leave the HistoSys 'jes'"),
        ("top", "alpha_fixed", "fixed", "ParamSetting.*unknown parameter 'fixed'"),
        ("top", 'Const="True"', 'Const="yes"', "write True or False"),
        ("top", 'Const="True">k', 'Val="3">k', "'k'|\\bk\\b"),
        ("top", 'ExportOnly="True"', 'BinLow="1" BinHigh="4"', "BinLow and BinHigh leave out"),
        ("sr", "RelErrorThreshold", "RelErrThreshold", "unknown attribute 'RelErrThreshold'"),
        ("sr", "<ShapeFactor", "<HistoFactor", "unknown element 'HistoFactor'"),
        ("cr", '<Data HistoName="control"/>', "", "'cr' has no <Data>"),
        ("sr", "<ShapeFactor", "<ShapeFudge", "ShapeFudge"),
        ("sr", 'Name="jes"', "Name=\"a','b\"", "not a plain name"),
    ],
)
def test_faults_are_named(top, file, old, new, message):
    change(top.with_name(f"{file}.xml"), old, new)
    with pytest.raises(ModelError, match=message):
        rf.load(top)


def evaluated(model, **values):
    """The NLL and the yields at some values."""
    spec = model.binned_spec()
    point = np.array([values.get(p.name, p.value) for p in spec.parameters], float)
    likelihood = BinnedLikelihood(spec)
    return likelihood.nll(point)[0], likelihood.expected(point[None]).bins[0]


@pytest.mark.parametrize(
    ("kind", "name", "penalty"),
    [
        ("Gaussian", "alpha_theory", 1.4**2 / 2),
        ("Gamma", "beta_theory", (0.4 - np.log(1.4)) / 0.1**2),
        ("Uniform", "alpha_theory", 0),
        ("NoConstraint", "alpha_theory", 0),
        ("NoConstraint", "alpha_jes", 0),
    ],
)
def test_each_constraint_term_has_its_penalty(top, kind, name, penalty):
    term = f'"{kind}" RelativeUncertainty="0.1">{name.partition("_")[2]}'
    change(top, '"Gaussian" RelativeUncertainty="0.3">theory', term)
    model = rf.load(top)
    counts = np.concatenate([channel.observed for channel in model.binned_spec().channels])
    (before, start), (after, moved) = evaluated(model), evaluated(model, **{name: 1.4})
    assert moved[0] > 1.05 * start[0]
    from_counts = (moved - start - counts * np.log(moved / start)).sum()
    assert after - before - from_counts == pytest.approx(penalty, abs=1e-6)
    fits = [rf.fit(model.fixed("gamma_transfer*"), engine=engine) for engine in ("newton", "roostats")]
    assert fits[1].values[name] == pytest.approx(fits[0].values[name], abs=0.02 * fits[0].errors[name])


def test_formulas_names_and_settings_mean_what_they_say(top):
    change(top, "0.5*k*k", "1/2*k^2")
    change(top, 'ExportOnly="True"', 'BinLow="0" BinHigh="4"')
    change(
        top, "<POI>mu</POI>", '<POI>mu</POI><ParamSetting Const="true" Val="2">alpha_theory</ParamSetting>'
    )
    change(top.with_name("sr.xml"), 'Name="top" ', 'Name="Z(ll)+jets" ')
    free = '<NormFactor Name="n" Val="1" Low="0" High="{}"/>'
    for file, high in (("sr.xml", 3), ("cr.xml", 4)):
        change(top.with_name(file), "<ShapeFactor", free.format(high) + "<ShapeFactor")
    model = rf.load(top)
    spec = model.binned_spec()
    assert [sample.name for sample in spec.channels[0].samples] == ["signal", "Z(ll)+jets", "fakes"]
    signal = evaluated(model, mu=1, k=2)[1] - evaluated(model, mu=0, k=2)[1]
    assert signal[:4] == pytest.approx(1.25 * 3 * np.array([3, 6, 9, 1]))
    found = {p.name: p for p in spec.parameters}
    assert (found["alpha_theory"].value, found["alpha_theory"].fixed) == (2, True)
    assert f"'n' several values or ranges; HistFactory takes 1 in [0, {found['n'].upper:g}]" in spec.notes[0]


def test_a_poi_that_the_model_lacks_keeps_its_name(top):
    change(top, "<POI>mu", "<POI>nu")
    with pytest.raises(ModelError, match="'nu'"):
        rf.Asymptotic(rf.load(top)).upper_limit()


def test_wrong_choices_are_named(top):
    with pytest.raises(ModelError, match="unknown measurement 'gauss'; choose from 'Gaussian', 'LogNormal'"):
        rf.load(top, measurement="gauss")
    with pytest.raises(ModelError, match="the file with the <Combination> is needed"):
        rf.load(top.with_name("sr.xml"))
