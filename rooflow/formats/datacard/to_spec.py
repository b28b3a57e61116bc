"""Sorts a card's channels into binned and parametric ones, and makes the spec of the binned."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, RooflowWarning, unknown
from rooflow.formats.datacard.card import DATA, FROM_HISTOGRAM, Card
from rooflow.formats.datacard.card_terms import Terms
from rooflow.formats.datacard.mc_stats import with_mc_stats
from rooflow.formats.datacard.morphing import FLOOR, read_variations, template_sample
from rooflow.formats.datacard.norms import with_norms
from rooflow.formats.datacard.shapes import Shape, ShapeFiles
from rooflow.formats.datacard.stock_nodes import bin_contents
from rooflow.formats.datacard.stored import Histogram, Stored, binned_like
from rooflow.formats.datacard.stored_formulas import histogram_factors
from rooflow.spec import BinnedSpec, ChannelSpec, Parameter, SampleSpec
from rooflow.spec.modifiers import parameters_of


@dataclass(frozen=True, eq=False)
class ParametricChannel:
    """Processes whose shapes are in workspaces. The sample of a pdf has one bin, for its yield."""

    name: str
    data: Stored
    processes: tuple[tuple[SampleSpec, Stored], ...]


def read_channels(
    card: Card, files: ShapeFiles, terms: Terms
) -> tuple[list[ChannelSpec], list[ParametricChannel]]:
    """All channels, with their shapes and data."""
    binned, parametric = [], []
    found = with_norms(
        card, {i: s for name in card.channels for i, s in _contributing(name, files, terms).items()}
    )
    if not found.keys() & terms.scaling.factors.keys() and not any(card.columns[i].signal for i in found):
        with card.at(card.lines.get("rate")):
            raise ModelError("the card has no signal; give a process an id <= 0 and a rate other than 0")
    for name in card.channels:
        shapes = {i: found[i] for i in card.column_indices([name], card.processes) if i in found}
        data = files.nominal(name) if name in card.observed else None
        counts_only = {shape is None for shape in [*shapes.values(), *[data] * (name in card.observed)]}
        if len(counts_only) > 1:
            raise ModelError(
                f"channel {name!r} has both FAKE and real shapes; use one kind for all, {DATA} too"
            )
        _check_observation(card, name, data)
        if True in counts_only:
            binned.append(_counting(name, shapes, files, terms))
        elif templates := _templates(shapes, terms):
            binned.append(_template_channel(name, templates, data, files, terms))
        else:
            parametric.append(_parametric(name, shapes, data, files, terms))
    return binned, parametric


def binned_spec(channels: Sequence[ChannelSpec], terms: Terms) -> BinnedSpec:
    """The spec of a card whose channels are all binned."""
    used = {name for channel in channels for name in channel.pooled_errors if name}
    parameters = used_parameters((s for channel in channels for s in channel.samples), used, terms)
    check_discrete(terms.card, ())
    terms.note_constants(parameters)
    return BinnedSpec(
        tuple(channels), tuple(parameters.values()), terms.pois(parameters), terms.groups(parameters)
    )


def check_discrete(card: Card, indices: Collection[str]) -> None:
    """Refuse a ``discrete`` line that names none of the indices."""
    for name, line in card.discrete.items():
        if name not in indices:
            with card.at(line):
                raise unknown("index of a RooMultiPdf", name, indices)


def used_parameters(
    samples: Iterable[SampleSpec], others: Iterable[str], terms: Terms
) -> dict[str, Parameter]:
    """The card's parameters that act on these samples or are among ``others``."""
    used = {name for sample in samples for modifier in sample.modifiers for name in parameters_of(modifier)}
    used.update(others)
    known = used | terms.card.definitions.keys() | {row.name for row in terms.card.rows}
    if idle := [name for name in terms.card.params if name not in known]:
        note = (
            f"{terms.card.params[idle[0]].place}: the model has no parameter "
            f"{', '.join(map(repr, idle)):.300} for param to constrain; correct or remove the line"
        )
        terms.card.notes.append(note)
        warnings.warn(note, RooflowWarning, stacklevel=2)
    return {name: parameter for name, parameter in terms.parameters.items() if name in used}


def _contributing(channel: str, files: ShapeFiles, terms: Terms) -> dict[int, Shape | None]:
    """The shapes of the columns that have a yield."""
    card, shapes = terms.card, {}
    for index in card.column_indices([channel], card.processes):
        column = card.columns[index]
        if index in terms.scaling.dropped or (column.rate == 0 and not terms.gamma(index, 0.0)):
            continue
        shape = files.nominal(channel, column.process)
        with card.at(card.header_line("rate", channel)):
            if not isinstance(shape, Histogram):
                if column.rate == FROM_HISTOGRAM:
                    raise ModelError(
                        f"{column} has the rate -1, but no histogram to take it from; state the rate"
                    )
            elif column.rate != FROM_HISTOGRAM and abs(shape.total - column.rate) > 0.01 * max(
                1, column.rate
            ):
                raise ModelError(
                    f"{column} has the rate {column.rate:g}, but {shape.name!r} holds {shape.total:g}; "
                    "correct the rate, or write -1"
                )
            elif not shape.counts.any() and (column.rate == FROM_HISTOGRAM or channel in card.mc_stats):
                continue
            elif shape.total <= 0 and channel in card.mc_stats:
                card.notes.append(
                    f"{column} has a total of {shape.total:g}; as in Combine, only its positive bins count"
                )
            elif shape.total <= 0 or (column.rate < 0 and column.rate != FROM_HISTOGRAM):
                raise ModelError(
                    f"{column} has no positive yield ({shape.total:g}); write the rate 0 to drop it"
                )
        shapes[index] = shape
    if all(card.columns[index].signal for index in shapes):
        with card.at(card.header_line("rate", channel)):
            raise ModelError(
                f"channel {channel!r} has no background; give a process an id and a rate above 0"
            )
    return shapes


def _check_observation(card: Card, channel: str, data: Shape | None) -> None:
    stated = card.observed.get(channel)
    with card.at(card.header_line("observation", channel)):
        if data is None:
            if stated == FROM_HISTOGRAM:
                raise ModelError(
                    f"channel {channel!r} has the observation -1, but no histogram; state the count"
                )
            return
        if isinstance(data, Stored) and not data.is_data:
            raise ModelError(f"{DATA} of channel {channel!r} is the pdf {data.name!r}; name a data set")
        total = data.total if isinstance(data, Histogram) else data.node.sumEntries()
        if stated not in (None, FROM_HISTOGRAM) and abs(total - (stated or 0)) > (
            0.005 * stated if stated else 0.01
        ):
            raise ModelError(
                f"channel {channel!r} has the observation {stated:g}, but {data.name!r} holds {total:g}; "
                "correct it, or write -1"
            )
        if isinstance(data, Histogram) and (data.counts < 0).any():
            raise ModelError(f"the data {data.name!r} have a negative bin; merge it with a neighbour")


def _rate(index: int, shape: Shape | None, terms: Terms) -> float:
    stated = terms.card.columns[index].rate
    return shape.total if isinstance(shape, Histogram) and stated == FROM_HISTOGRAM else stated


def _yield_only(index: int, shape: Shape | None, files: ShapeFiles, terms: Terms) -> SampleSpec:
    """The sample of a count or a pdf, neither of which can be morphed."""
    _, shifts = read_variations(index, shape, files, terms)
    rate = _rate(index, shape, terms)
    gamma = terms.gamma(index, rate)
    yields = np.array([gamma[1] if gamma else rate])
    return SampleSpec(terms.card.columns[index].process, yields, tuple(terms.factors(index, shifts)))


def _template(index: int, histogram: Histogram, files: ShapeFiles, terms: Terms) -> SampleSpec:
    if histogram.factors:
        whole = _yield_only(index, histogram.source, files, terms)
        modifiers = (*whole.modifiers, *histogram.factors)
        return replace(whole, nominal=whole.nominal * histogram.counts, modifiers=modifiers)
    rate = _rate(index, histogram, terms)
    gamma, mc_stats = terms.gamma(index, rate), terms.card.mc_stats.get(terms.card.columns[index].channel)
    if mc_stats:  # the histogram is the normalisation, and stands for the N events of a gmN
        scale = 1 / max(gamma[0], 1) if gamma else 1.0
    else:
        scale = (gamma[1] if gamma else rate) / histogram.total
    return template_sample(index, histogram, scale, files, terms, mc_stats)


def _counting(name: str, columns: Iterable[int], files: ShapeFiles, terms: Terms) -> ChannelSpec:
    samples = tuple(_yield_only(index, None, files, terms) for index in columns)
    observed = terms.card.observed
    return ChannelSpec(name, np.array([observed.get(name, 0.0)]), samples, blind=name not in observed)


def _templates(shapes: Mapping[int, Shape | None], terms: Terms) -> dict[int, Histogram] | None:
    """The shapes, if all are histograms of numbers or of formulas."""
    pdfs = {index: shape for index, shape in shapes.items() if isinstance(shape, Stored)}
    contents = {index: found for index, shape in pdfs.items() if (found := bin_contents(shape.node))}
    if len(contents) < len(pdfs):
        return None
    templates = {index: shape for index, shape in shapes.items() if isinstance(shape, Histogram)}
    for index, (edges, nodes) in contents.items():
        shape, flat = pdfs[index], np.ones(len(nodes))
        formulas = terms.stored_formulas.read(
            shape.workspace, [*nodes, *([shape.norm.node] if shape.norm else [])]
        )
        if formulas is None:
            return None
        name = f"{terms.card.columns[index].process}_{terms.card.columns[index].channel}"
        factors = histogram_factors(name, formulas[: len(nodes)], formulas[-1] if shape.norm else None)
        templates[index] = Histogram(shape.name, flat, 0 * flat, edges, shape, tuple(factors))
    return {index: templates[index] for index in shapes}


def _template_channel(
    name: str, templates: Mapping[int, Histogram], data: Shape | None, files: ShapeFiles, terms: Terms
) -> ChannelSpec:
    card, first = terms.card, next(iter(templates.values()))
    for other in [*templates.values(), data]:
        if isinstance(other, Histogram) and not _same_bins(first, other):
            raise ModelError(
                f"{other.name!r} and {first.name!r} of channel {name!r} have different bins; rebin one"
            )
    if any(histogram.factors for histogram in templates.values()):
        _refuse_mc_stats(name, card)
    mc_stats = card.mc_stats.get(name)
    samples = [_template(index, histogram, files, terms) for index, histogram in templates.items()]
    observed, floor = _observed(data, first), FLOOR if mc_stats else 0.0
    channel = ChannelSpec(name, observed, tuple(samples), first.edges, floor=floor, blind=data is None)
    if mc_stats is None or mc_stats.threshold < 0:
        return channel
    with card.at(mc_stats.line):
        return with_mc_stats(channel, mc_stats, terms)


def _same_bins(first: Histogram, other: Histogram) -> bool:
    """Combine lines up TH1 bins by their number, and those of a RooDataHist by their position."""
    if first.counts.size != other.counts.size:
        return False
    return not (first.source or other.source) or np.allclose(first.edges, other.edges, rtol=1e-9, atol=0)


def _observed(data: Shape | None, template: Histogram) -> Array:
    if data is None:
        return np.zeros_like(template.counts)
    return data.counts if isinstance(data, Histogram) else binned_like(data, template)


def _refuse_mc_stats(channel: str, card: Card) -> None:
    if (mc_stats := card.mc_stats.get(channel)) is not None:
        with card.at(mc_stats.line):
            raise ModelError(
                f"autoMCStats needs histograms, but channel {channel!r} has pdfs; name the other channels"
            )


def _parametric(
    name: str, shapes: Mapping[int, Shape | None], data: Shape | None, files: ShapeFiles, terms: Terms
) -> ParametricChannel:
    def in_workspace(shape: Shape | None) -> Stored:
        stored = shape.source if isinstance(shape, Histogram) else shape
        if stored is None:
            raise ModelError(
                f"channel {name!r} has both TH1 and workspace shapes; store each TH1 as a RooDataHist"
            )
        return stored

    if data is None:
        raise ModelError(
            f"channel {name!r} has pdfs, whose observables only data can name; add an observation line"
        )
    _refuse_mc_stats(name, terms.card)
    processes = tuple(
        (
            _template(i, shape, files, terms)
            if isinstance(shape, Histogram)
            else _yield_only(i, shape, files, terms),
            in_workspace(shape),
        )
        for i, shape in shapes.items()
    )
    return ParametricChannel(name, in_workspace(data), processes)
