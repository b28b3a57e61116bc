"""Samples on top of each other, with their error band, the data and overlaid signals."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.canvas import legend_share
from rooflow.plots.labels import labelled, shortened
from rooflow.plots.marks import COLORS, POINTS, RED
from rooflow.plots.style import current_style
from rooflow.results.yields import Region, Stage, Yields

type SignalPlace = Literal["stacked", "overlaid"]

BAND: dict[str, Any] = {"fill": False, "hatch": "////", "edgecolor": "0.15", "linewidth": 0}
_UNKNOWN: dict[str, Any] = BAND | {"hatch": "xx", "edgecolor": "0.7", "label": "No finite error"}
_BACKGROUND_COLORS = tuple(color for color in COLORS if color != RED)
_SIGNAL_COLORS = (RED, "#f781bf", "#6b0f1a")
_SIGNAL_DASHES = ("--", "-.", ":")


class Layer(NamedTuple):
    label: str
    samples: list[str]
    colour: Any


class Stack(NamedTuple):
    """The layers from the bottom, and the signals that are lines, the same in all channels and stages."""

    layers: list[Layer]
    lines: list[Layer]
    samples: list[str] | None
    """Those of the layers, or None if that is all."""
    stage: Stage


def stack_of(result: Yields, signal: SignalPlace, stage: Stage | None) -> Stack:
    """Sort the samples into layers and lines."""
    stage = result.last_stage if stage is None else stage
    check.choice("stage", stage, result.predictions)
    backgrounds = _layers(result, result.backgrounds, "backgrounds", _BACKGROUND_COLORS)
    signals = _layers(result, result.pure_signals, "signals", _SIGNAL_COLORS)
    if check.choice("signal", signal, ("stacked", "overlaid")) == "stacked" or not signals:
        return Stack(backgrounds + signals, [], None, stage)
    if not backgrounds:
        raise ModelError("a POI changes every sample, so no background is left; give signal='stacked'")
    return Stack(backgrounds, signals, result.backgrounds, stage)


def _layers(result: Yields, names: Sequence[str], kind: str, palette: Sequence[str]) -> list[Layer]:
    """A layer for each label, the largest last. The smallest share one if colours run out."""
    chosen = current_style().colours
    by_label: dict[str, list[str]] = {}
    for name in names:
        by_label.setdefault(labelled(name), []).append(name)
    groups = sorted(by_label.values(), key=lambda own: -result.total(own, stage="prefit").value)
    colours = {own[0]: chosen[name] for own in groups for name in own if name in chosen}
    taken = {to_hex(colour) for colour in colours.values()}
    free = [colour for colour in palette if colour not in taken] or ["0.8"]
    others = [own for own in groups if own[0] not in colours]
    rest = others[len(free) - 1 :] if len(others) > len(free) else []
    colours |= {own[0]: colour for own, colour in zip(others, free, strict=False)}
    layers = [Layer(shortened(own[0], 24), own, colours[own[0]]) for own in groups if own not in rest]
    if rest:
        samples = [name for own in rest for name in own]
        layers.append(Layer(f"{len(samples)} other {kind}", samples, free[-1]))
    return layers[::-1]


class Bins(NamedTuple):
    """What a panel shows, in the units of its vertical axis. ``observed`` is NaN where it is blind."""

    edges: Array
    total: Array
    error: Array
    observed: Array
    bars: Array
    values: Callable[[list[str], Stage], Array]

    @property
    def centres(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2


def draw_stack(
    ax: Axes, stack: Stack, regions: Sequence[Region], bins: Bins, *, log: bool, columns: int = 2
) -> None:
    """Fill a main panel, and give it a legend with free room beneath."""
    present, edges, total = {name for region in regions for name in region.samples}, bins.edges, bins.total
    # Negative yields hang below the axis, where they hide nothing.
    above, below = np.zeros(len(total)), np.zeros(len(total))
    for label, samples, colour in stack.layers:
        if present.intersection(samples):
            values = bins.values(samples, stack.stage)
            base = np.where(values < 0, below, above)
            ax.stairs(base + values, edges, baseline=base, fill=True, color=colour, label=label)
            above, below = above + np.maximum(values, 0), below + np.minimum(values, 0)
    error = np.where(np.isfinite(bins.error), bins.error, 0)
    ax.stairs(total, edges, baseline=None, color="black", linewidth=0.8)
    heights, peaks = [above, below, total + error], [total]
    for (label, samples, colour), dashes in zip(stack.lines, cycle(_SIGNAL_DASHES)):
        if present.intersection(samples):
            # A fit without signal would leave nothing to see.
            values = bins.values(samples, "prefit")
            text = label if stack.stage == "prefit" else f"{label} (pre-fit)"
            ax.stairs(values, edges, baseline=None, color=colour, ls=dashes, lw=2, zorder=3, label=text)
            heights.append(values)
            peaks.append(values.max(keepdims=True))
    ax.stairs(total + error, edges, baseline=total - error, label="Uncertainty", **BAND)
    mark_unknown_errors(ax, bins)
    if not np.isnan(bins.observed).all():
        shown = np.where(log & (bins.observed <= 0), np.nan, bins.observed)
        ax.errorbar(bins.centres, shown, bins.bars, label=labelled("Data"), **POINTS)
        heights += [bins.observed + bins.bars[1], bins.observed]
    handles, labels = ax.get_legend_handles_labels()
    spacing: dict[str, Any] = {"fontsize": 9, "columnspacing": 1, "labelspacing": 0.3}
    ax.legend(handles[::-1], labels[::-1], loc="upper right", ncols=columns, **spacing)
    free, least, top = 1 - legend_share(ax), np.nanmin(heights), np.nanmax(heights)
    if log and total.max() > 0:
        lows = np.concatenate([*peaks, bins.observed])
        bottom = max(min(total[total > 0].min() / 30, lows[lows > 0].min() / 3), total.max() * 1e-9)
        ax.set(yscale="log", ylim=(bottom, bottom * (top / bottom) ** (1 / free)))
    else:
        ax.set_ylim(1.1 * least, (top - 1.1 * least) / free + 1.1 * least or 1)
    ax.set_xlim(edges[0], edges[-1])
    ax.set_title(stack.stage.replace("fit", "-fit"), loc="right", color="0.35")


def mark_unknown_errors(ax: Axes, bins: Bins) -> None:
    """Hatch the whole height of the bins whose error is infinite."""
    if (is_unknown := ~np.isfinite(bins.error)).any():
        ax.stairs(is_unknown.astype(float), bins.edges, transform=ax.get_xaxis_transform(), **_UNKNOWN)


def chosen_regions(result: Yields, channels: str | Sequence[str] | None) -> list[Region]:
    """The regions that names or globs mean, in that order; by default all."""
    if channels is None:
        return list(result.channels)
    names = matching("channel", check.names("channels", channels), [r.name for r in result.channels])
    if not names:
        raise check.refused("channels", channels, "at least one name, or leave it out for all")
    return [result.channel(name) for name in names]
