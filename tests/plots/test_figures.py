"""What the figures show is read back from their artists."""

from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from reference_data import WORKSPACES
from scipy import stats

import rooflow as rf
from rooflow import plots
from rooflow.results import Grid, ProfileScan
from rooflow.results.base import band_columns

ODD_NAME = "_$x^$ & co"


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line(ax, label):
    return next(one for one in ax.lines if one.get_label() == label).get_data()


def outline(ax, gid):
    return next(one for one in ax.collections if one.get_gid() == gid).get_paths()[0]


@pytest.fixture(scope="module")
def on_off():
    return rf.on_off(on=57, off=447, tau=10, signal=15)


def grid_of(significance, places, failed=()):
    """A grid whose median CLs has the given significance, and whose band is half a sigma wide each way."""
    points = []
    for x, y in places:
        band = stats.norm.sf(significance(x, y) + np.array([1, 0.5, 0, -0.5, -1])).tolist()
        band = [None] * 5 if (x, y) in failed else band
        row = {
            "name": f"{x}_{y}",
            "x": x,
            "y": y,
            "cls_observed": band[2],
            **band_columns("cls_expected", band),
        }
        points.append(row | {"error": "failed" if (x, y) in failed else None})
    return Grid(points=tuple(points), coordinates=("x", "y"), method="asymptotic", engine="newton")


def test_saving_leaves_settings_and_files_alone(tmp_path):
    before = dict(mpl.rcParams)
    with mpl.rc_context({"text.usetex": True}):
        ax = plots.signals([3, 2], {ODD_NAME: [1, 1]})
        plots.save(ax, tmp_path / "figure.PDF")
    assert dict(mpl.rcParams) == before
    assert len(legend(ax)) == 2
    written = (tmp_path / "figure.PDF").read_bytes()
    assert written.startswith(b"%PDF")
    assert b"/Type3" not in written
    for path, fault in (("figure.txt", "end it in .pdf"), ("absent/figure.png", "cannot write")):
        with pytest.raises(rf.RooflowError, match=fault):
            plots.save(ax, tmp_path / path)
    assert [file.name for file in tmp_path.iterdir()] == ["figure.PDF"]


@pytest.mark.parametrize("side", [1, -1])
def test_errors_of_a_test_are_on_the_right_side(side):
    ax = Figure().add_subplot()
    assert plots.densities(stats.norm(), stats.norm(3 * side), 2 * side, ax=ax) is ax
    assert [text.split("= ")[1] for text in legend(ax)[-2:]] == ["0.0228", "0.159"]


def test_critical_counts_leave_out_tests_that_never_reject():
    upper, lower = plots.critical_counts([4, 8], rf.stats.binomial_test([4, 8]), 0.9, sizes=[0.05]).axes
    assert upper.lines[0].get_ydata() == pytest.approx([np.nan, 7], nan_ok=True)
    assert lower.lines[0].get_ydata() == pytest.approx([0, 0.8131], abs=1e-4)


def test_belt_gives_the_interval():
    means = np.linspace(0, 10, 1001)
    ax = plots.belt(means, rf.stats.neyman_belt(means), observed=4)
    assert line(ax, "Interval")[1] == pytest.approx([2.08566, 7.16275], abs=0.01)


@pytest.mark.parametrize("question", ["significance", "cls"])
def test_asymptotic_curves_follow_the_toys(question):
    model = rf.counting(observed=1020, signal=60, backgrounds=(1000, 10), constraint="normal")
    toys = getattr(rf.Frequentist(model, toys=20_000, workers=1), question)()
    ax = plots.distributions(toys, asymptotic=getattr(rf.Asymptotic(model), question)())
    assert len(ax.patches) == 2
    for histogram, curve in zip(ax.patches, ax.lines, strict=False):
        assert np.cumsum(histogram.get_data().values) == pytest.approx(np.cumsum(curve.get_ydata()), abs=0.03)


def test_contours_hold_two_degrees_of_freedom():
    x, y = np.linspace(4, -4, 41), np.linspace(-8, 8, 31)
    scan = ProfileScan(
        axes={"a": x, ODD_NAME: y},
        statistic=x[:, None] ** 2 + (y / 2) ** 2,
        best={"a": 0, ODD_NAME: 0},
        method="profile",
        engine="newton",
    )
    ax = plots.scan(scan, levels=[0.95])
    ax.figure.canvas.draw()
    a, b = ax.collections[1].get_paths()[0].vertices.T
    assert a**2 + (b / 2) ** 2 == pytest.approx(stats.chi2.ppf(0.95, 2), rel=0.01)


def test_a_posterior_under_a_limit_starts_at_zero():
    runner = rf.Bayesian(rf.counting(observed=1000, signal=1, backgrounds=1000).with_range("mu"))
    limit = runner.upper_limit()
    x, density = plots.posterior(runner.posterior(), limit).lines[0].get_data()
    below = np.linspace(0, limit.observed, 500)
    assert x[0] == 0
    assert np.trapezoid(np.interp(below, x, density), below) == pytest.approx(0.95, abs=2e-3)


def test_cls_shows_its_bands_and_hides_what_is_blind(on_off):
    scan = rf.Asymptotic(on_off).scan([10, 20, 30])
    ax = plots.cls(scan)
    assert list(line(ax, "Observed")[1]) == [point.observed for point in scan.points]
    for band, (low, high) in zip(ax.collections, [(1, 3), (0, 4)], strict=True):
        assert set(band.get_paths()[0].vertices[:, 1]) == {
            p.expected[i] for p in scan.points for i in (low, high)
        }
    assert "Observed" not in legend(plots.cls(rf.Asymptotic(on_off.blinded("on")).upper_limit()))


def test_exclusion_is_interpolated_in_significance():
    places = [(x, y) for x in (0, 500, 1000) for y in (0, 0.1, 0.2)]
    ax = plots.exclusion(grid_of(lambda x, y: 6 - x / 125, places, failed=[(0, 0.1)]))
    crossing = 125 * (6 - stats.norm.isf(0.05))
    x, y = outline(ax, "Expected").vertices.T
    assert x[(x > 0) & (y > 0) & (y < 0.2)] == pytest.approx(crossing)  # the rest is the grid's edge
    assert list(line(ax, "Failed")[1]) == [0.1]
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    for shift, is_band in ((-75, False), (-55, True), (55, True), (75, False)):
        column, row = ax.transData.transform((crossing + shift, 0.05)).astype(int)
        assert (pixels[row, column, 2] < 100) == is_band


@pytest.mark.parametrize("significance", [-3, 7])
def test_a_plane_without_a_contour(significance):
    ax = plots.exclusion(grid_of(lambda x, y: significance, [(0, 0), (0, 1), (1, 0)]))
    ax.figure.canvas.draw()
    assert ("Excluded" in legend(ax)) == (significance > 0) != ("Not excluded" in legend(ax))


def test_limits_along_a_line(on_off):
    signals = pd.DataFrame({"mass": [300, 100, 200, 100], "width": [1, 1, 1, 2], "bin_0": [1, 4, 2, 9]})
    grid = rf.grid(rf.counting(observed=50, signal=1, backgrounds=45), signals, limits=True, workers=1)
    mass, limit = line(plots.limits(grid, where={"width": 1}), "Observed")
    assert list(mass) == [100, 200, 300]
    assert limit / limit[0] == pytest.approx([1, 2, 4], rel=1e-3)
    with pytest.raises(rf.ModelError, match=r"where=\{'width': value\}"):
        plots.limits(grid)
    with pytest.raises(rf.ModelError, match="unknown coordinate"):
        plots.limits(grid, "spin")


def test_unequal_bins_are_scaled_like_the_curve():
    result = rf.projection(rf.load(WORKSPACES / "mass_peak.yaml"), bins=[105, 110, 120, 160])
    (panel,) = result.panels
    main, low = plots.fit(replace(result, panels=(replace(panel, category=ODD_NAME),)), log=True).axes
    main.figure.canvas.draw()
    assert main.containers[0][0].get_ydata() == pytest.approx(panel.observed / [1, 2, 8])
    assert line(main, "Fit")[1] == pytest.approx(5 * panel.curve)
    assert low.patches[0].get_data().values == pytest.approx(panel.pulls)
    assert legend(main) == ["Data", "Fit ± 1\N{GREEK SMALL LETTER SIGMA}", "peak", "continuum"]


def test_a_style_serves_a_parametric_fit():
    result = rf.projection(rf.load(WORKSPACES / "mass_peak.yaml"))
    with plots.Style(labels={"mass": "$m$", "peak": "Signal", "absent": "?"}, units={"mass": "MeV"}):
        main, low = plots.fit(result, units={"mass": "GeV"}).axes
    assert (low.get_xlabel(), legend(main)[2]) == ("$m$ [GeV]", "Signal")


def test_graph_has_each_node_once_under_the_users_name():
    model = rf.counting(observed=5, signal=2, backgrounds={ODD_NAME: (3, 1)})
    ax = plots.graph(model)
    ax.figure.canvas.draw()
    shown = [text.get_text().replace("\\", "").replace("\N{ZERO WIDTH SPACE}", "") for text in ax.texts]
    assert (shown.count("mu"), shown.count(ODD_NAME)) == (1, 1)
    assert len(plots.graph(model, depth=1).texts) == 3
    with pytest.raises(rf.ModelError, match="give depth="):
        plots.graph(rf.counting(observed=[5] * 90, signal=[2] * 90, backgrounds=([3] * 90, 1)))


@pytest.mark.parametrize(
    "name",
    ["cls", "distributions", "exclusion", "fit", "goodness", "graph", "limits", "posterior", "power", "scan"],
)
def test_another_kind_of_result_is_refused(name, on_off):
    with pytest.raises(rf.ModelError, match="not a Fit"):
        getattr(plots, name)(rf.fit(on_off))
