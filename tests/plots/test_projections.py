"""Figures of parametric fits, and contours, read back from their artists."""

from dataclasses import replace

import numpy as np
import pytest
from figure_models import mixing, sidebands
from reference_data import WORKSPACES
from scipy import stats

import rooflow as rf
from rooflow import plots
from rooflow.results import ProfileScan


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def part(ax, gid):
    return next(one for one in ax.get_children() if one.get_gid() == gid)


def test_a_blind_window_is_marked_and_has_a_dashed_curve_without_points():
    model = sidebands()
    model.workspace["mass"].SetTitle("$m$ of the pair")
    model.workspace["mass"].setUnit("GeV")
    result = rf.projection(model, bins=16)
    (panel,), (main, low) = result.panels, plots.fit(result).axes
    assert (main.get_ylabel(), low.get_xlabel()) == ("Events / 5 GeV", r"\$m\$ of the pair [GeV]")
    assert list(main.containers[0][0].get_xdata()[3:5]) == [117.5, 132.5]
    x, y = part(main, "gap").get_data()
    assert x[np.isfinite(y)][[0, -1]] == pytest.approx([120, 130], abs=0.1)
    assert (part(main, "blind").get_x(), part(low, "blind").get_width(), legend(main)[-1]) == (
        120,
        10,
        "Blind",
    )
    top = part(main, "band").get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(5 * (panel.curve + panel.curve_errors).max())


def test_labels_take_tex_and_join_components():
    result = rf.projection(rf.load(WORKSPACES / "mass_peak.yaml"))
    labels = {"mass": r"$m_{\gamma\gamma}$", "peak": "All", "continuum": "All", "Fit": "Total"}
    main, low = plots.fit(result, labels=labels, units={"mass": "GeV/$c^2$"}, colours={"peak": "green"}).axes
    main.figure.canvas.draw()
    assert low.get_xlabel() == r"$m_{\gamma\gamma}$ [GeV/$c^2$]"
    assert legend(main) == ["Data", "Total", "All"]
    lines = {line.get_label(): line for line in main.lines}
    assert lines["All"].get_ydata() == pytest.approx(lines["Total"].get_ydata())
    assert lines["All"].get_color() == "green"
    assert lines["All"].get_zorder() < lines["Total"].get_zorder()
    refusals = {
        "unknown name in labels": {"labels": {"peek": "a"}},
        "cannot set": {"labels": {"peak": r"$\nothing$"}},
        "a mapping": {"units": "GeV"},
        "matplotlib colour": {"colours": {"peak": "greenish"}},
    }
    for words, options in refusals.items():
        with pytest.raises(rf.ModelError, match=words):
            plots.fit(result, **options)


def test_a_log_scale_leaves_out_empty_bins_and_an_asymmetry_has_its_intervals():
    result = rf.projection(mixing(), slices="mixing", bins=60)
    panel = result.panels[0]
    main, _ = plots.fit(replace(result, panels=(panel,)), log=True).axes
    assert 0 in panel.observed
    assert main.containers[0][0].get_ydata() == pytest.approx(panel.observed[panel.observed > 0])
    assert 0.1 < main.get_ylim()[0] < 1
    asymmetry = result.asymmetry("unmixed", "mixed")
    main, _ = plots.asymmetry(asymmetry, labels={"mixed": "$N_-$"}).axes
    bars = np.array(main.containers[0][2][0].get_segments())[:, :, 1]
    assert bars == pytest.approx(asymmetry.to_pandas().dropna()[["lower", "upper"]].to_numpy())
    assert "$N_-$" in main.get_legend().get_title().get_text()


@pytest.mark.parametrize("flaw", [None, np.nan, np.inf])
def test_contours_of_a_coarse_grid_are_smooth_and_closed(flaw):
    def statistic(a, b):
        return (a**2 + b**2 - 1.2 * a * b) / 0.64

    axis = np.linspace(-4, 4, 9)
    table = statistic(axis[:, None], axis)
    if flaw is not None:
        table[(5, 5) if np.isnan(flaw) else (0, 8)] = flaw
    scan = ProfileScan(
        axes={"a": axis, "b": axis}, statistic=table, best={"a": 0, "b": 0}, method="profile", engine="newton"
    )
    ax = plots.scan(scan, levels=[0.68])
    vertices = ax.collections[1].get_paths()[0].vertices
    assert statistic(*vertices.T) == pytest.approx(stats.chi2.ppf(0.68, 2), rel=0.01)
    assert len(vertices) > 100
    assert list(vertices[0]) == list(vertices[-1])
    assert ("Failed fit" in legend(ax)) == np.isnan(table).any()
