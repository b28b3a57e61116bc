"""Files in each version of rooflow's own formats. They are never rewritten: a new version adds new ones."""

import shutil

import numpy as np
import pytest
from examples import two_bins
from reference_data import CASES, STORED

import rooflow as rf


def test_workspace_version_1():
    model = rf.load(STORED / "workspace_1.root")
    assert model.binned_spec().parameters == two_bins().parameters
    stored, built = (rf.Asymptotic(each, engine="newton").cls().observed for each in (model, two_bins()))
    assert stored == pytest.approx(built, rel=1e-6)


def test_checkpoint_version_1(tmp_path):
    checkpoint = shutil.copy(STORED / "checkpoint_1.npz", tmp_path)
    result = rf.Frequentist(two_bins(), toys=10, seed=2, checkpoint=checkpoint).cls()
    assert (result.null_toys.size, result.alt_toys.size) == (50, 50)


def test_checkpoint_version_1_from_when_pyhfs_default_range_was_a_bound(tmp_path):
    checkpoint = shutil.copy(STORED / "checkpoint_1_pyhf.npz", tmp_path)
    model = rf.load(CASES / "shared_normsys_histosys.json")
    for toys, seed in ((10, 2), (80, 3)):
        result = rf.Frequentist(model, toys=toys, seed=seed, checkpoint=checkpoint).cls()
        assert result.null_toys.size == max(toys, 50)


EVENTS = np.arange(0.05, 10, 0.1) ** 2 / 10


@pytest.mark.parametrize("name", ["workspace_1_fit_range.root", "fit_range_0_1_0.hs3"])
def test_a_fit_range_from_when_it_was_a_named_range(name):
    fit = rf.fit(rf.load(STORED / name), fixed={"c": 0})
    assert fit.values["n"] == pytest.approx(((EVENTS > 2) & (EVENTS < 8)).sum() / 0.6, rel=1e-5)


def test_checkpoint_version_1_of_a_pdf_on_bins(tmp_path):
    checkpoint = shutil.copy(STORED / "checkpoint_1_parametric.npz", tmp_path)
    string = "SUM::m(s[5,0,50]*Gaussian(x[0,10],5,0.5), n[100,0,2000]*Exponential(x, c[-0.1,-1,1]))"
    model = rf.parametric(string, data=EVENTS, poi="s").binned(10)
    assert rf.Frequentist(model, toys=10, seed=2, checkpoint=checkpoint).cls().null_toys.size == 30
