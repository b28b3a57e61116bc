"""Contours and limits of grids whose answers are known in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path
from scipy import stats
from scipy.spatial import KDTree

import rooflow as rf
from rooflow import plots
from rooflow.results import Grid
from rooflow.results.base import band_columns

LEVEL = stats.norm.isf(0.05)
SQUARE = [(x, y) for x in range(-5, 6) for y in range(-5, 6)]


def grid_of(significance, places=SQUARE, *, limits=False):
    """The significance is proportional to the signal's strength, and the band a fifth of it wide."""
    points = []
    for x, y in places:
        z = significance(x, y) * np.array([1.4, 1.2, 1, 0.8, 0.6])
        row = {"name": f"{x}_{y}", "x": x, "y": y, "cls_observed": stats.norm.sf(z[2]), "error": None}
        row |= band_columns("cls_expected", stats.norm.sf(z))
        if limits:
            row |= {"limit_observed": LEVEL / z[2], **band_columns("limit_expected", LEVEL / z)}
        points.append(row)
    return Grid(points=tuple(points), coordinates=("x", "y"), method="asymptotic", engine="newton")


def hill(x, y):
    return LEVEL * np.exp((9 - x * x - y * y) / 12)


def rings(frame, curve):
    return [own[["x", "y"]].to_numpy() for _, own in frame[frame.curve == curve].groupby("piece")]


def area(ring):
    x, y = ring.T
    return (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def test_a_circle_is_round_and_closed():
    frame = plots.contours(grid_of(hill))
    assert list(frame) == ["curve", "piece", "x", "y"]
    for curve, size in (("observed", 1), ("expected_minus_1", 1.2), ("expected_plus_2", 0.6)):
        (ring,) = rings(frame, curve)
        assert list(ring[0]) == list(ring[-1])
        assert np.hypot(*ring.T) == pytest.approx(np.sqrt(9 + 12 * np.log(size)), abs=0.03)  # of the spacing
    steps = np.diff(rings(frame, "observed")[0] @ [1, 1j])
    assert np.abs(np.angle(steps[1:] / steps[:-1])).max() < 0.05


@pytest.mark.parametrize("seed", range(2))
def test_no_tested_point_changes_sides(seed):
    rng = np.random.default_rng(seed)
    inner = rng.uniform(0.05, 0.95, (60, 2))
    places = np.vstack([inner, [(0, 0), (0, 1), (1, 0), (1, 1)]]) * [2000, 0.01]
    values = rng.choice([0.01, LEVEL - 1e-3, LEVEL + 1e-3, 20], len(places))
    by_place = dict(zip(map(tuple, places), values, strict=True))
    frame = plots.contours(grid_of(lambda *place: by_place[place], list(by_place), limits=True), theory=0.1)
    for curve, size in (("observed", 1), ("expected_plus_1", 0.8), ("theory_down", 0.9), ("theory_up", 1.1)):
        around = sum(Path(ring).contains_points(places[:60]) for ring in rings(frame, curve))
        on_edge = KDTree(np.vstack(rings(frame, curve)) / [2000, 0.01]).query(inner)[0] < 1e-12
        assert list((around % 2 == 1) | on_edge) == list(size * values[:60] > LEVEL)


def test_a_contour_closes_along_the_grid_and_the_forbidden_region():
    grid = grid_of(lambda x, y: LEVEL + (2 - x) / 5)
    assert area(*rings(plots.contours(grid), "observed")) == pytest.approx(70)
    (ring,) = rings(plots.contours(grid, forbidden=lambda x, y: y > x + 0.37 and x < 9), "observed")
    assert area(ring) == pytest.approx((7.37**2 - 0.37**2) / 2, rel=1e-4)
    assert (ring[:, 1] - ring[:, 0]).max() == pytest.approx(0.37, abs=1e-5)
    ax = plots.exclusion(grid, forbidden=lambda x, y: y > x + 0.37)
    shade = next(one for one in ax.collections if one.get_gid() == "Forbidden").get_paths()[0]
    assert list(shade.contains_points([(-3, 3), (3, -3)])) == [True, False]


def test_theory_from_limits_and_from_grids():
    varied = tuple(grid_of(lambda x, y, size=size: size * hill(x, y)) for size in (0.8, 1.2))
    for theory in (0.2, varied):
        frame = plots.contours(grid_of(hill, limits=True), theory=theory)
        for curve, size in (("theory_down", 0.8), ("theory_up", 1.2)):
            (ring,) = rings(frame, curve)
            assert np.hypot(*ring.T) == pytest.approx(np.sqrt(9 + 12 * np.log(size)), abs=0.03)


def test_a_blind_grid_has_no_observed_contour():
    grid = grid_of(hill, limits=True)
    blind = replace(
        grid, points=tuple(p | {"cls_observed": None, "limit_observed": None} for p in grid.points)
    )
    labels = plots.exclusion(blind, theory=0.1, points=False).get_legend_handles_labels()[1]
    assert labels == [r"Expected $\pm1\sigma$ theory", "Expected", r"Expected $\pm1\sigma$"]


def test_limits_as_cross_sections():
    grid = grid_of(lambda x, y: 8 / x, [(1, 0), (2, 0), (4, 0)], limits=True)
    for given in (lambda x: 100 / x, {1: 100, 2: 50, "4_0": 25}):
        ax = plots.limits(grid, cross_section=given, unit="fb", theory=0.1)
        lines = {line.get_label(): line.get_ydata() for line in ax.lines}
        assert lines["Observed"] == pytest.approx([100 * LEVEL / 8] * 3)
        assert lines["Theory"] == pytest.approx([100, 50, 25])
        heights = ax.collections[-1].get_paths()[0].vertices[:, 1]
        assert (heights.min(), heights.max()) == pytest.approx((22.5, 110))
        assert ax.get_ylabel() == "95% CL limit on cross section [fb]"
    with pytest.raises(rf.ModelError, match="no entry for the signal '2_0'"):
        plots.limits(grid, cross_section={1: 100})


@pytest.mark.parametrize(
    ("limits", "options", "words"),
    [
        (False, {"theory": 0.1}, "limits=True"),
        (True, {"theory": 0.1, "cl": 0.9}, "limits at 90%"),
        (True, {"theory": 15}, "0.15 for 15%"),
        (True, {"theory": (0.1, 0.2)}, "two grids"),
        (True, {"forbidden": "y > x"}, "a function"),
        (True, {"forbidden": lambda x, y: y - x}, "True or False"),
        (True, {"forbidden": lambda x, y: x > -9}, "whole grid"),
    ],
)
def test_refusals(limits, options, words):
    with pytest.raises(rf.ModelError, match=words):
        plots.contours(grid_of(hill, [(0, 0), (0, 4), (4, 0)], limits=limits), **options)
