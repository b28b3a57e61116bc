"""Toy studies of every parameter."""

import numpy as np
import pytest
from scipy import stats

import rooflow as rf

PEAK = (
    "Gaussian::peak(m[0,10], mean[5,3,7], width[0.5,0.1,2])",
    "SUM::model(s[2000,0,9000]*peak, b[3000,0,9000]*Exponential(m, slope[-0.2,-2,1]))",
)


@pytest.fixture(scope="module")
def study():
    return rf.toy_study(rf.parametric(*PEAK, constraints={"width": (0.5, 0.01)}, poi="s"), toys=2000, seed=3)


@pytest.mark.parametrize("name", ["s", "b", "mean", "width", "slope"])
def test_pulls_are_standard_normal(study, name):
    """That of the width would be half as wide if its measured value were not drawn."""
    pulls = study.to_pandas()[f"{name}_pull"]
    assert (study.failed, len(pulls)) == (0, 2000)
    assert stats.kstest(pulls, "norm").pvalue > 1e-3
    assert study.summary().loc[name, "pull_width"] == pytest.approx(pulls.std())
    assert pulls.std() == pytest.approx(1, abs=0.05)


def test_the_figure_shows_the_poi(study):
    fitted, _, pulled = rf.plots.toy_study(study).axes
    assert fitted.lines[0].get_xdata()[0] == 2000
    assert f"{study.summary().loc['s', 'pull_width']:.3f}" in pulled.get_legend().get_title().get_text()


def test_toys_do_not_depend_on_the_workers():
    model = rf.on_off(on=57, off=447, tau=10, signal=20)
    one, two = (rf.toy_study(model, toys=60, seed=2, workers=workers).to_pandas() for workers in (1, 2))
    assert one.equals(two)


def test_a_wrong_fixed_value_shows_as_a_bias():
    model = rf.parametric("Gaussian::p(x[-20,20], mean[0,-5,5], width[1])", data=np.zeros(100))
    wide = rf.toy_study(model, toys=400, truth={"width": 2, "mean": 1}, workers=1).parameters[0]
    assert (wide.truth, wide.mean_error) == pytest.approx((1, 0.1), rel=1e-4)
    assert wide.pull_width == pytest.approx(2, abs=4 * wide.pull_width_error)


def test_toys_without_an_error_are_counted():
    model = rf.parametric("ExtendPdf::model(Gaussian(x[-9,9], mean[0,-5,5], 1), n[1,0,50])")
    study = rf.toy_study(model, toys=300, workers=1)
    lacking = study.to_pandas()["mean_pull"].isna().sum()
    assert lacking == 300 - study.summary().loc["mean", "toys"]
    assert stats.binomtest(int(lacking), 300, np.exp(-1)).pvalue > 1e-3  # the toys without events
    assert study.failed or any("no pull" in note for note in study.notes)
