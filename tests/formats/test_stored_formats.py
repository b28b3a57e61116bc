"""Files in each version of rooflow's own formats. They are never rewritten: a new version adds new ones."""

import shutil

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
