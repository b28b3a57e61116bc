"""A tool's default range is recorded beside a parameter, and does not hold it."""

import json
from dataclasses import replace
from math import inf

import numpy as np
import pytest
from histfactory_inputs import write_inputs
from scipy import optimize, stats

import rooflow as rf
from rooflow.engines.selection import select_engine
from rooflow.spec import DefaultRange

SHIFT, FACTOR = DefaultRange("pyhf", -5, 5), DefaultRange("pyhf", 0, 10)


def by_name(model):
    return {p.name: p for p in model.parameters}


@pytest.fixture
def pulled(tmp_path):
    """A pyhf file whose control bin pulls a shift to about seven sigma."""
    slope = {"name": "slope", "type": "histosys", "data": {"lo_data": [900, 48], "hi_data": [1100, 52]}}
    samples = [
        {"name": "s", "data": [0, 10], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]},
        {"name": "b", "data": [1000, 50], "modifiers": [slope]},
    ]
    document = {
        "channels": [{"name": "sr", "samples": samples}],
        "observations": [{"name": "sr", "data": [1820, 80]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    (tmp_path / "pulled.json").write_text(json.dumps(document))
    return rf.load(tmp_path / "pulled.json")


@pytest.mark.parametrize("engine", ["newton", "roostats"])
def test_a_shift_goes_beyond_five_sigma(pulled, engine):
    best = optimize.brentq(lambda a: 100 - 182000 / (1000 + 100 * a) + a, 0, 20)
    values = rf.fit(pulled, engine=engine).values
    assert (values["slope"], values["mu"]) == pytest.approx((best, (30 - 2 * best) / 10), abs=5e-3)
    found = {p.name: p.default_range for p in select_engine(pulled, engine)[0].parameters}
    assert found == {"mu": FACTOR, "slope": SHIFT}


def test_ranges_and_notes_last_through_edits_and_files(pulled, tmp_path):
    model = rf.Model(replace(pulled.binned_spec(), notes=("read with care",)))
    model.save(tmp_path / "model.root")
    peak = rf.parametric("Gaussian::g(x[0,10], m[5,0,10], 1)", data=[4.0, 6.0])
    for edited in (
        model.renamed({"sr": "all"}).selected("all").fixed("slope").with_data([5, 6]),
        rf.combine([model, rf.counting(3, 1, 2)]),
        rf.combine([model, peak], share_poi=False).with_poi("mu", "m"),
        rf.load(tmp_path / "model.root"),
    ):
        slope = by_name(edited)["slope"]
        assert (slope.lower, slope.upper, slope.default_range) == (-inf, inf, SHIFT)
        assert edited.root_model.notes == ("read with care",)
        assert by_name(edited.with_range("slope", None, 9))["slope"].default_range is None
    rf.export(model, tmp_path / "again.json")
    assert by_name(rf.load(tmp_path / "again.json"))["slope"].default_range == SHIFT
    model.workspace.var("slope").setMax(3)
    assert (by_name(model)["slope"].upper, by_name(model)["slope"].default_range) == (3, None)


def test_combines_ranges(tmp_path):
    (tmp_path / "card.txt").write_text(
        "bin a\nobservation 9\nbin a a\nprocess s b\nprocess 0 1\nrate 2 8\n"
        "lumi lnN 1.1 1.1\nflat lnU - 1.5\nside gmN 4 - 2\n"
        "k rateParam a b 1\nk param 1 -0.1/+0.2\nheld rateParam a s 1\nheld param 1 0.1 [0,3]\n"
    )
    found = by_name(rf.load(tmp_path / "card.txt"))
    ends = {n: (p.default_range.lower, p.default_range.upper) for n, p in found.items() if p.default_range}
    low, high = ends.pop("side")
    assert ends == {"r": (0, 20), "lumi": (-7, 7), "k": pytest.approx((0.6, 1.8))}
    assert (stats.poisson.pmf(4, [low, low / 0.8, high / 1.2, high]) > 1e-12).tolist() == [0, 1, 1, 0]
    assert [(found[n].lower, found[n].upper) for n in ("flat", "held")] == [(-1, 1), (0, 3)]


def test_histfactorys_ranges(tmp_path):
    model = rf.load(write_inputs(tmp_path), measurement="Uniform")
    found = by_name(model)
    assert (found["alpha_jes"].upper, found["alpha_jes"].default_range) == (
        inf,
        DefaultRange("HistFactory", -5, 5),
    )
    for name in ("Lumi", "gamma_stat_sr_bin_0", "gamma_fake_rate_bin_1", "gamma_transfer_bin_2"):
        assert (found[name].lower, found[name].upper) == (0, inf)
        assert np.isfinite(found[name].default_range.upper)
    for name, bounds in (("mu", (0, 20)), ("k", (-2, 2)), ("alpha_theory", (-5, 5))):
        assert (found[name].lower, found[name].upper, found[name].default_range) == (*bounds, None)
