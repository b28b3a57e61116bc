"""How each factor of a likelihood is evaluated, as a channel or a term, and its share of the data."""

from collections.abc import Collection
from itertools import permutations
from typing import NamedTuple

import numpy as np

from rooflow._root import label, owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import (
    at_centres,
    bin_edges,
    is_interval,
    nearest_edges,
    range_variables,
    variables_of,
)
from rooflow.engines.densities.binned_channels import BinnedChannel, TemplateChannel
from rooflow.engines.densities.channels import Channel
from rooflow.engines.densities.event_channels import UnbinnedChannel
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.quadrature import steps_of
from rooflow.engines.densities.terms import CommonTerm, CorrelatedTerm, Term
from rooflow.errors import ModelError
from rooflow.workspace.attributes import COUNTS, EXPECTED
from rooflow.workspace.constraint_forms import form_of
from rooflow.workspace.root_model import RootModel
from rooflow.workspace.rows import Events, Rows
from rooflow.workspace.structure import ChannelPdf


class Data(NamedTuple):
    """The events of each channel, and the values of the terms' measured variables."""

    events: tuple[Events, ...]
    measured: Array


class Reading(NamedTuple):
    """A term for an observable that has one value in a category of the data."""

    term: CommonTerm
    source: ChannelPdf


class Factors:
    """The channels and terms of a model whose measurements are complete."""

    def __init__(self, keep: Keeper, model: RootModel, rows: Rows | None) -> None:
        self.channels: list[Channel] = []
        self.readings: list[Reading] = []
        self._keep, structure = keep, model.structure
        self.category = structure.category
        self._conditional = [node.GetName() for node in model.config.GetConditionalObservables() or ()]
        for source in structure.by_state:
            self._add(source, structure.split(source), rows)
        self.constraints = [
            self._constraint(pdf, structure.global_observables) for pdf in structure.constraints
        ]
        self.terms: list[Term] = [*(reading.term for reading in self.readings), *self.constraints]
        self.measured = [variable for term in self.terms for variable in term.measured]
        self.observed = self.read(rows) if rows else None
        for channel, events in zip(
            self.channels, self.observed.events if self.observed else (), strict=False
        ):
            channel.observed = events
        for channel in self.channels:
            _ = channel.peak_widths  # while the parameters have their stored values

    def _constraint(self, pdf: RootObject, measured: Collection[str]) -> Term:
        if form := form_of(pdf, measured):
            return CommonTerm(self._keep, pdf, form, form.measured)
        for side in pdf.servers():  # a number written into the pdf is a measurement too
            if isinstance(side, root().RooConstVar) and (form := form_of(pdf, {side.GetName()})):
                return CommonTerm(
                    self._keep, pdf, form, self._keep.node("RooRealVar", "value", side.getVal())
                )
        if isinstance(pdf, root().RooMultiVarGaussian):
            for seen, centres in permutations([list(pdf.xVec()), list(pdf.muVec())]):
                if all(node.GetName() in measured for node in seen):
                    return CorrelatedTerm(self._keep, pdf, seen, centres)
        return Term(self._keep, pdf, [leaf for leaf in variables_of(pdf) if leaf.GetName() in measured])

    def _add(self, source: ChannelPdf, factors: list[ChannelPdf], rows: Rows | None) -> None:
        if not source.observables:
            raise ModelError(f"pdf {label(source.pdf)!r} has a yield but no observable; give it one")
        events = rows.events(source) if rows else None
        names = {node.GetName() for node in source.observables}
        forms = [form for factor in factors if (form := form_of(factor.pdf, names))]
        if events is None:
            is_one_row = all(form.kind == "poisson" for form in forms)
        else:
            is_one_row = events.weights[:2].tolist() == [1.0]
        are_known = all(
            leaf.isConstant() for form in forms for width in form.widths for leaf in variables_of(width)
        )
        if (
            is_one_row
            and are_known
            and names.isdisjoint(self._conditional)
            and len(forms) == len(factors) == len(names)
        ):
            for factor, form in zip(factors, forms, strict=True):
                term = CommonTerm(self._keep, factor.pdf, form, self._keep.node("RooRealVar", "value", 0.0))
                self.readings.append(Reading(term, factor))
        else:
            self.channels.append(self._channel(source, rows))

    def _channel(self, source: ChannelPdf, rows: Rows | None) -> Channel:
        pdf, own = source.pdf, source.observables
        unbinned = UnbinnedChannel(self._keep, source, self._conditional)
        if unbinned.conditional or not unbinned.is_continuous:
            if rows and rows.is_histogram:
                _require_flat_bins(source)
            return unbinned
        edges = None if rows is None else rows.edges(source)
        if pdf.getAttribute(COUNTS) or source.is_template:
            steps = [bin_edges(o) if (found := steps_of(pdf, o)) is None else found for o in own]
            in_histogram = rows is not None and rows.is_histogram
            if not (
                edges
                and in_histogram
                and any(astray.size for _, astray in map(nearest_edges, steps, edges, strict=False))
            ):
                if _is_sum_of_functions(pdf):
                    return TemplateChannel(self._keep, source, steps)
                if edges:
                    return BinnedChannel(self._keep, source, steps, flat=True)
        return BinnedChannel(self._keep, source, edges, flat=False) if edges else unbinned

    def read(self, rows: Rows) -> Data:
        """A data set with the present values of the global observables."""
        measured = [rows.events(source).columns.item() for _, source in self.readings]
        measured += [variable.getVal() for term in self.constraints for variable in term.measured]
        return Data(
            tuple(
                _fitted_part(c, rows.events(c.source), are_counts=rows.is_histogram) for c in self.channels
            ),
            np.array(measured),
        )


def _require_flat_bins(source: ChannelPdf) -> None:
    """For a histogram whose bins are fitted as events at their centres."""
    categories = [label(node) for node in source.observables if node.isCategory()]
    curved = [x for x in source.observables if is_interval(x) and not source.pdf.isBinnedDistribution([x])]
    if categories and curved:
        raise ModelError(
            f"pdf {label(source.pdf)!r} describes the category {categories[0]!r}, so it cannot be integrated "
            f"over bins of {label(curved[0])!r}; fit the single events, or give each state a pdf in a SIMUL"
        )


def _is_sum_of_functions(pdf: RootObject) -> bool:
    if not (isinstance(pdf, root().RooRealSumPdf) and pdf.canBeExtended()):
        return False
    pdfs = [node for node in owned(pdf.getComponents()) if isinstance(node, root().RooAbsPdf)]
    return len(pdfs) == 1 and len(pdf.coefList()) == len(pdf.funcList())


def _fitted_part(channel: Channel, events: Events, *, are_counts: bool) -> Events:
    """The events as the channel fits them: in its range, in its bins, and marked if they are weighted."""
    columns, weights, variances = events
    for node, column in zip(channel.observables, columns, strict=True):
        if not (node.isCategory() or range_variables(node)) and not np.all(
            (node.getMin() <= column) & (column <= node.getMax())
        ):
            raise ModelError(
                f"the data have values of {label(node)!r} outside its range [{node.getMin():g}, "
                f"{node.getMax():g}]; widen the range or remove those rows"
            )
    are_counts |= channel.source.pdf.getAttribute(COUNTS)
    are_counts |= any(node.getAttribute(EXPECTED) for node in channel.observables)
    are_counts |= isinstance(channel, BinnedChannel) and all(
        map(at_centres, columns, channel.edges, strict=False)
    )
    if variances is None and not are_counts and np.any((weights != 1) & (weights != 0)):
        variances = weights**2
    if variances is None and (weights < 0).any():
        raise ModelError(f"the data for {label(channel.pdf)!r} have a negative count; give observed counts")
    if isinstance(channel, BinnedChannel):
        return channel.counted(Events(columns, weights, variances))
    chosen = channel.inside(columns) if channel.ranged else slice(None)
    return Events(columns[:, chosen], weights[chosen], None if variances is None else variances[chosen])
