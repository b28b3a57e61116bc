"""What one systematic does to the templates."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow._types import Array
from rooflow.errors import ModelError, first_few, unknown
from rooflow.model import Model
from rooflow.plots.bin_axis import bin_axis, edges_or_numbers
from rooflow.plots.canvas import figure_of, headroom, legend_share, styled, tiled
from rooflow.plots.labels import shortened
from rooflow.plots.marks import BLUE, RED
from rooflow.plots.result_checks import named
from rooflow.spec import BinnedSpec, ChannelSpec, Factor
from rooflow.spec.modifiers import parameters_of

_MOST_PANELS = 12
_EARLIER_DASHES = ("--", ":", "-.")


class _Varied(NamedTuple):
    """By sample, a channel's yields at the centre, one sigma up and one sigma down."""

    channel: ChannelSpec
    yields: dict[str, Array]


@styled()
def systematic(
    models: Model | Mapping[str, Model],
    name: str,
    *,
    channel: str | Sequence[str] | None = None,
    sample: str | Sequence[str] | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Draw the change of the yields at one sigma up and down, in per cent, with norm and shape together.

    The legend has the change of the sum. A triangle marks a bin that changes although it is nominally empty.

    Parameters
    ----------
    models
        A binned model, or up to four by name, as in ``{"before": model, "after": edited}``. The last one
        has solid lines. A model without the systematic has flat ones.
    name
        A constrained parameter. The members of a group, such as the parts of a decorrelated one, move
        together.
    channel
        Names or globs, for a panel each; by default the channels that it changes.
    sample
        Names or globs of the samples to add up; by default those that it changes in the channel.
    ax
        Axes for each panel.

    Returns
    -------
    Figure
        It has a panel for each channel.

    Examples
    --------
    >>> import rooflow as rf
    >>> top = rf.Sample([50, 28], modifiers=[rf.Shape("jes", down=[48, 26], up=[52, 31])])
    >>> model = rf.templates({"sr": rf.Channel([55, 36], signal=[4, 9], backgrounds={"top": top})})
    >>> rf.plots.systematic(model, "jes").axes[0].get_title("left")
    'sr, top'
    """
    specs = {label: model.require_spec() for label, model in named(models, Model).items()}
    if len(specs) > len(_EARLIER_DASHES) + 1:
        raise ModelError(f"{len(specs)} models are more than the eye can tell apart; give up to four")
    moved = {label: _meant(spec, check.name("name", name)) for label, spec in specs.items()}
    if not any(moved.values()):
        known = dict.fromkeys(p.name for spec in specs.values() for p in spec.parameters if p.prior)
        raise unknown("constrained parameter", name, known)
    panels = _panels(specs, moved, channel, sample)
    if not panels:
        raise ModelError(f"{name!r} changes none of these samples; choose others")
    if len(panels) > _MOST_PANELS and channel is None:
        raise ModelError(
            f"{name!r} acts in {len(panels)} channels; choose among {first_few(list(panels))} with channel="
        )
    varied = {label: _varied(spec, moved[label]) for label, spec in specs.items()}
    drawn = tiled(len(panels), [ax] if isinstance(ax, Axes) else ax)
    for panel, (where, samples) in zip(drawn, panels.items(), strict=True):
        _draw(panel, {label: own[where] for label, own in varied.items() if where in own}, samples)
        which = shortened(samples[0], 20) if len(samples) == 1 else f"{len(samples)} samples"
        panel.get_legend().set_title(shortened(name))  # type: ignore[union-attr]
        panel.set_title(f"{shortened(where, 28)}, {which}", loc="left")
        headroom(panel, legend_share(panel))
    return figure_of(drawn[0])


def _meant(spec: BinnedSpec, name: str) -> list[str]:
    """The constrained parameters that a name means, of which an edit may have left none."""
    with suppress(ModelError):
        return matching("parameter", name, [p.name for p in spec.parameters if p.prior], spec.groups)
    return []


def _panels(
    specs: Mapping[str | None, BinnedSpec],
    moved: Mapping[str | None, list[str]],
    channel: object,
    sample: object,
) -> dict[str, list[str]]:
    """The samples to add up in each channel to draw, which are the same for all models."""
    changes: dict[str, dict[str, bool]] = {}
    for label, spec in specs.items():
        for c in spec.channels:
            own = changes.setdefault(c.name, {})
            for s in c.samples:
                read = {name for modifier in s.modifiers for name in parameters_of(modifier)}
                own[s.name] = own.get(s.name, False) or not read.isdisjoint(moved[label])
    if channel is not None:
        changes = {
            name: changes[name] for name in matching("channel", check.names("channel", channel), changes)
        }
    if sample is not None:
        known = dict.fromkeys(name for own in changes.values() for name in own)
        wanted = matching("sample", check.names("sample", sample), known)
        changes = {
            where: {name: own[name] for name in wanted if name in own} for where, own in changes.items()
        }
    return {
        where: [name for name in own if own[name] or sample is not None] or list(own)
        for where, own in changes.items()
        if channel is not None or any(own.values())
    }


def _varied(spec: BinnedSpec, moved: Sequence[str]) -> dict[str, _Varied]:
    from rooflow.likelihood.binned_likelihood import BinnedLikelihood

    factors = {m.parameter for m in spec.modifiers if isinstance(m, Factor)}
    points = np.tile(np.array([p.centre for p in spec.parameters], float), (3, 1))
    for place, p in enumerate(spec.parameters):
        if p.name in moved and p.prior:
            points[:, place] = [p.prior.centre, *p.prior.at(np.array([1.0, -1.0]))]
        elif p.name in spec.pois and p.name in factors and p.centre == 0:
            points[:, place] = 1  # a signal that is switched off has no shape
    sizes = [len(s.nominal) for c in spec.channels for s in c.samples]
    parts = iter(np.split(BinnedLikelihood(spec).sample_yields(points), np.cumsum(sizes)[:-1], axis=1))
    return {c.name: _Varied(c, {s.name: next(parts) for s in c.samples}) for c in spec.channels}


def _draw(ax: Axes, versions: Mapping[str | None, _Varied], samples: Sequence[str]) -> None:
    channels = [one.channel for one in versions.values()]
    if len({None if c.edges is not None else len(c.observed) for c in channels}) > 1:
        raise ModelError(
            f"the models' bins of {channels[0].name!r} differ, and have no edges to line them up; "
            "give the channel edges, or draw each model alone"
        )
    for place, (label, (channel, yields)) in enumerate(versions.items()):
        size, is_last = len(channel.observed), place == len(versions) - 1
        edges = edges_or_numbers(channel.edges, size)
        nominal, *sides = sum((yields[name] for name in samples if name in yields), np.zeros((3, size)))
        dashes, width = ("-", 2.0) if is_last else (_EARLIER_DASHES[place], 1.2)
        for side, word, colour in zip(sides, ("up", "down"), (RED, BLUE), strict=True):
            change = 100 * (side / np.where(nominal == 0, np.nan, nominal) - 1)
            text = word.capitalize() if label is None else f"{label}, {word}"
            text += (
                f" ({side.sum() / nominal.sum() - 1:+.1%})".replace("-", "\N{MINUS SIGN}")
                if nominal.sum()
                else ""
            )
            ax.stairs(change, edges, baseline=None, color=colour, linestyle=dashes, lw=width, label=text)
            if (filled := (edges[1:] + edges[:-1])[(nominal == 0) & (side != 0)] / 2).size:
                ax.plot(filled, 0 * filled, "^", color=colour)
    ax.axhline(0, color="black", linewidth=0.8)
    reach = 1.1 * np.abs(ax.dataLim.intervaly).max()
    reach = reach if 1e-6 < reach < np.inf else 1.0
    ends = np.concatenate([edges_or_numbers(c.edges, len(c.observed)) for c in channels])
    ax.set_xlim(ends.min(), ends.max())
    ax.set(ylim=(-reach, reach), ylabel="Change from nominal [%]")
    bin_axis(ax, channels[-1].edges, channels[-1].title)
    ax.legend(loc="upper left", ncols=2, fontsize=9, alignment="left", borderaxespad=0.9)
