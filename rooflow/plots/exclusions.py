"""Figures of a search: CLs, the signals, limits along a line and exclusion in a plane."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from matplotlib.tri import TriAnalyzer, Triangulation

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError, unknown
from rooflow.plots.canvas import axes, headroom, styled
from rooflow.plots.labels import percent, plain, shortened, symbol
from rooflow.plots.marks import GREEN, GREY, RED, YELLOW, data_points, line_style
from rooflow.plots.result_checks import require
from rooflow.results import Band, CLsScan, Grid, Limit
from rooflow.results.base import band_columns
from rooflow.stats import z_from_p

_CLS = r"$\mathrm{CL}_\mathrm{s}$"
_MAX_Z = 8.0  # beyond it, one far point would drag the contour to its neighbour


def _band(frame: Any, name: str) -> Array:
    """The five expected curves, from -2 to +2 sigma."""
    return frame[list(band_columns(name, Band._fields))].to_numpy(float).T


def _banded(ax: Axes, x: Array, observed: Array, band: Array, **points: Any) -> None:
    if np.isfinite(observed).any():
        ax.plot(x, observed, color="black", label="Observed", zorder=2.2, markersize=4, **points)
    ax.plot(x, band[2], color="black", linestyle="--", linewidth=1.3, label="Expected")
    ax.fill_between(x, band[1], band[3], color=GREEN, linewidth=0, label=r"Expected $\pm1\sigma$", zorder=1.1)
    ax.fill_between(x, band[0], band[4], color=YELLOW, linewidth=0, label=r"Expected $\pm2\sigma$")
    ax.margins(x=0)


@styled()
def cls(result: CLsScan | Limit, *, cl: float | None = None, ax: Axes | None = None) -> Axes:
    """CLs against the POI with the expected bands, from a scan or from the points that a limit tested.

    A line marks 1 - ``cl``, which is the limit's own or 95%.
    """
    require(result, CLsScan, Limit)
    tested = result.scan if isinstance(result, Limit) else result
    if tested is None:
        raise ModelError(f"a {result.method} limit has no CLs; draw its scan or its posterior")
    own_level = result.cl if isinstance(result, Limit) else 0.95
    cl = own_level if cl is None else check.fraction("cl", cl)
    ax, frame = axes(ax), tested.to_pandas()
    x, observed = frame["value"].to_numpy(), frame["observed"].to_numpy()
    _banded(ax, x, observed, _band(frame, "expected"), marker="o" if len(x) < 20 else None)
    if "observed_error" in frame:
        ax.errorbar(x, observed, frame["observed_error"].to_numpy(float), fmt="none", color="black")
    ax.axhline(1 - cl, color=RED, linewidth=1.2, label=f"{percent(cl)} CL")
    if isinstance(result, Limit) and result.observed is not None and cl == result.cl:
        text = f"{symbol(result.poi)} < {result.observed:.4g}"
        ax.plot(result.observed, 1 - cl, "v", color=RED, markersize=7, zorder=3, label=text)
    ax.set(xlabel=symbol(result.poi), ylabel=_CLS, ylim=(0, 1))
    ax.legend(loc="upper right")
    return ax


@styled()
def signals(
    background: Any,
    signals: Mapping[str, Any],
    *,
    observed: Any = None,
    edges: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The yields of some signals, by name, as lines over the background's, on a logarithmic axis."""
    require(signals, Mapping)
    background = check.numbers("the background", background)
    size = len(background)
    bins: Any = np.arange(size + 1) - 0.5 if edges is None else check.numbers("edges", edges, size + 1)
    if (np.diff(bins) <= 0).any():
        raise check.refused("edges", edges, "rising numbers")
    yields = {name: check.numbers(f"the signal {name!r}", one, size) for name, one in signals.items()}
    ax = axes(ax)
    ax.stairs(background, bins, fill=True, color=GREY, alpha=0.5, label="Background")
    for index, (name, one) in enumerate(yields.items()):
        ax.stairs(one, bins, baseline=None, linewidth=1.8, label=plain(name), **line_style(index))
    if observed is not None:
        counts = check.numbers("observed", observed, size)
        if (counts < 0).any():
            raise check.refused("observed", observed, "counts that are not negative")
        data_points(ax, bins, counts)
    everything = np.concatenate([background, *yields.values()])
    least = max(everything[everything > 0].min(initial=1.0), 1e-3 * background[background > 0].min(initial=1))
    ax.set(yscale="log", xlabel="Bin" if edges is None else "", ylabel="Events", xlim=bins[[0, -1]])
    ax.set_ylim(bottom=least / 2)
    if edges is None:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.tick_params(axis="x", which="minor", length=0)
    headroom(ax, min(0.06 * (len(yields) // 2 + 2), 0.5))
    ax.legend(loc="upper right", ncols=2)
    return ax


def _points(grid: Grid, wanted: list[str | None], where: Mapping[str, Any] | None) -> tuple[Any, list[str]]:
    """The points at the coordinates in ``where``, and the names of the axes, which must tell them apart."""
    frame, where = grid.to_pandas(), {} if where is None else where
    if not isinstance(where, Mapping):
        raise check.refused("where", where, "a mapping of coordinates to values")
    for name in (*wanted, *where):
        if name is not None:
            check.choice("coordinate", name, grid.coordinates)
    for name, value in where.items():
        if not (frame[name] == value).any():
            raise unknown(f"value of {name!r}", value, map(str, frame[name].unique()))
        frame = frame[frame[name] == value]
    spare = [name for name in grid.coordinates if name not in (*wanted, *where) and frame[name].nunique() > 1]
    if wanted.count(None) > len(spare):
        raise ModelError(
            f"this figure needs {len(wanted)} coordinates that vary, and the grid has "
            f"{list(grid.coordinates)}; give the signals coordinates"
        )
    names = [name or spare.pop(0) for name in wanted]
    if names and frame.duplicated(names).any():
        raise ModelError(
            f"several signals have the same {' and '.join(map(repr, names))}; choose among them with "
            f"where={{{spare[0] if spare else 'name'!r}: value}}"
        )
    for name in names:
        check.numbers(f"the coordinate {name!r}", frame[name].tolist())
    if frame["error"].notna().all():
        raise ModelError("all of these signals failed, so there is nothing to draw; see the column 'error'")
    return frame.sort_values(names), names


def _title(ax: Axes, where: Mapping[str, Any] | None) -> None:
    if where:
        held = [f"{symbol(name)} = {plain(value).removesuffix('.0')}" for name, value in where.items()]
        ax.set_title(", ".join(held), loc="left")


@styled()
def limits(
    grid: Grid, x: str | None = None, *, where: Mapping[str, Any] | None = None, ax: Axes | None = None
) -> Axes:
    """The upper limit against the coordinate ``x``, with the others fixed by ``where``.

    A grid without limits shows CLs. A failed point leaves a gap. With ``x="name"``, or without
    coordinates, the signals stand side by side.
    """
    require(grid, Grid)
    by_name = x == "name" or (x is None and not grid.coordinates)
    frame, names = _points(grid, [] if by_name else [x], where)
    ax, name = axes(ax), "limit" if "limit_expected" in frame else "cls"
    observed, band = frame[f"{name}_observed"].to_numpy(float), _band(frame, f"{name}_expected")
    if by_name:
        _side_by_side(ax, frame["name"].tolist(), observed, band)
    else:
        _banded(ax, frame[names[0]].to_numpy(float), observed, band, marker="o")
    if name == "limit":
        ax.axhline(1, color=RED, linewidth=1.2, label="Nominal signal")
    else:
        ax.axhline(0.05, color=RED, linewidth=1.2, label="95% CL")
    ax.set(xlabel="Signal" if by_name else symbol(names[0]))
    ax.set(ylabel=f"{100 * grid.cl:g}% CL limit on signal strength" if name == "limit" else _CLS)
    ax.set_yscale("log")
    if name == "cls":
        ax.set_ylim(max(ax.get_ylim()[0], 1e-6), 1)
    headroom(ax, 0.2)
    if ax.get_ylim()[1] < 2000 * ax.get_ylim()[0]:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    _title(ax, where)
    ax.legend(loc="upper center", ncols=2)
    return ax


def _side_by_side(ax: Axes, names: list[str], observed: Array, band: Array) -> None:
    places = np.arange(len(names))
    if np.isfinite(observed).any():
        ax.plot(
            places, observed, "o", color="black", markersize=4 if len(names) < 60 else 2, label="Observed"
        )
    sides = (places[:, None] + [-0.5, 0.5]).ravel()
    _banded(ax, sides, np.full(len(sides), np.nan), np.repeat(band, 2, axis=1))
    if len(names) <= 40:
        turn = 0 if len(names) * max(map(len, names)) < 50 else 90
        ax.set_xticks(places, [shortened(name, 30) for name in names], rotation=turn, fontsize=9)
        ax.tick_params(axis="x", which="minor", length=0)


@styled()
def exclusion(
    grid: Grid,
    x: str | None = None,
    y: str | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    cl: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The observed and expected contours of CLs = 1 - ``cl`` in a plane, with the 1 sigma band.

    The level is by default the grid's own.
    CLs falls by powers of ten between neighbours, so it is its significance that is interpolated,
    linearly within triangles. Excluded points are filled, and failed ones crossed and left out.
    """
    require(grid, Grid)
    cl = grid.cl if cl is None else cl
    everything, (x, y) = _points(grid, [x, y], where)
    level, failed = float(z_from_p(1 - check.fraction("cl", cl))), everything["error"].notna()
    frame = everything[~failed]
    places = frame[[x, y]].to_numpy(float)
    # Scaled, so that the triangles do not depend on the coordinates' units.
    scaled = (places - places[0]) / np.maximum(np.ptp(places, axis=0), 1e-300)
    if np.linalg.matrix_rank(scaled, tol=1e-9) < 2:
        raise ModelError("the signals lie on one line, which has no contour; draw them with plots.limits")
    mesh = Triangulation(places[:, 0], places[:, 1], Triangulation(scaled[:, 0], scaled[:, 1]).triangles)
    # Slivers along the border join points that are far apart, and would draw spikes between them.
    if (slivers := TriAnalyzer(mesh).get_flat_tri_mask(0.05)).mean() < 0.5:
        mesh.set_mask(slivers)

    def excess(values: Array) -> Array:
        return np.clip(z_from_p(np.clip(values, 1e-300, 1 - 1e-16)), -_MAX_Z, _MAX_Z) - level

    ax, band, observed = axes(ax), _band(frame, "cls_expected"), frame["cls_observed"].to_numpy(float)
    curves = [("Observed", observed, RED, "-")] if np.isfinite(observed).all() else []
    curves.append(("Expected", band[2], "black", "--"))
    for label, values, color, dashes in curves:
        if np.ptp(np.sign(excess(values))):
            ax.tricontour(mesh, excess(values), levels=[0], colors=[color], linestyles=[dashes]).set_gid(
                label
            )
        ax.plot([], [], color=color, linestyle=dashes, label=label)
    # What is excluded at +1 sigma is excluded at -1 sigma too, so it is cut out of that region.
    outer, inner = (
        ax.tricontourf(mesh, excess(edge), levels=[0, 100], colors=[YELLOW], zorder=0.5)
        for edge in band[[1, 3]]
    )
    hole = [Path(np.flipud(ring), closed=True) for ring in inner.get_paths()[0].to_polygons()]
    outer.set(paths=[Path.make_compound_path(outer.get_paths()[0], *hole)], gid="Band", antialiased=True)
    inner.remove()
    ax.fill([], [], color=YELLOW, label=r"Expected $\pm1\sigma$")

    excluded = excess(curves[0][1]) > 0
    for chosen, face, label in ((excluded, "dimgrey", "Excluded"), (~excluded, "white", "Not excluded")):
        if chosen.any():
            ax.plot(*places[chosen].T, "o", color="dimgrey", ms=3, mfc=face, mew=0.7, zorder=1.5, label=label)
    if failed.any():
        ax.plot(everything[x][failed], everything[y][failed], "x", color=RED, label="Failed")
    ax.use_sticky_edges = False
    ax.margins(0.03)
    ax.set(xlabel=symbol(x), ylabel=symbol(y))
    headroom(ax, 0.24)
    _title(ax, where)
    ax.legend(loc="upper left", ncols=2, title=f"Exclusion at {percent(cl)} CL", alignment="left")
    return ax
