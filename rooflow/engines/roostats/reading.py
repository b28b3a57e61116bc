"""Splits a model into channels and terms, and a RooFit data set among them."""

from typing import Any, NamedTuple

import numpy as np

from rooflow._root import label, owned, root
from rooflow._types import Array, RootObject
from rooflow.converters import to_pandas
from rooflow.converters.data import bin_edges, states
from rooflow.engines.roostats.binned import BinnedChannel, TemplateChannel
from rooflow.engines.roostats.channels import Channel, Events, UnbinnedChannel
from rooflow.engines.roostats.guards import Keeper, as_set
from rooflow.engines.roostats.quadrature import steps_of
from rooflow.engines.roostats.terms import CommonTerm, Term, form_of, leaves
from rooflow.errors import ModelError
from rooflow.workspace.datasets.parts import is_template
from rooflow.workspace.measurements import terms as factors_of
from rooflow.workspace.root_model import RootModel


class Data(NamedTuple):
    """The events of each channel, and the values of the terms' measured variables."""

    events: tuple[Events, ...]
    measured: Array


class Reading(NamedTuple):
    """A term for an observable that has one value in a category of the data."""

    term: CommonTerm
    state: str | None


def complete_measurements(model: RootModel) -> None:
    """Declare the global observables that were left out, and stop counts being rounded or truncated."""
    config = model.config
    observed = {node.GetName() for node in config.GetObservables()}
    measured = {node.GetName(): node for node in config.GetGlobalObservables() or ()}
    pois = {node.GetName() for node in config.GetParametersOfInterest() or ()}
    for pdf in constraints_of(model):
        nodes = {leaf.GetName(): leaf for leaf in leaves(pdf)}
        fixed = [name for name, node in nodes.items() if node.isConstant() and name not in pois]
        sides = [name for name in fixed if form_of(pdf, {name})]
        if measured.keys().isdisjoint(nodes) and len(sides) == 1:
            measured[sides[0]] = nodes[sides[0]]
        if form := form_of(pdf, measured.keys() & nodes):
            form.measured.setRange(0 if form.kind in ("poisson", "lognormal") else -np.inf, np.inf)
    for pdf in model.workspace.allPdfs():
        if isinstance(pdf, root().RooPoisson):
            pdf.setNoRounding(True)
            if pdf.getX().GetName() in observed:
                pdf.getX().setRange(0, np.inf)
    if model.data and model.data.getGlobalObservables():
        for node in model.data.getGlobalObservables():
            if variable := model.workspace.var(node.GetName()):
                measured[node.GetName()] = variable
                variable.setVal(node.getVal())
    for variable in measured.values():
        variable.setConstant(True)
    config.SetGlobalObservables(as_set(list(measured.values())))


def constraints_of(model: RootModel) -> list[RootObject]:
    """The factors of the likelihood that read no observable, each once."""
    observables = model.config.GetObservables()
    factors = factors_of(model.pdf)
    for factor in list(factors):
        if isinstance(factor, root().RooAddPdf):  # whose parts may each carry their constraints
            parameters = owned(factor.getParameters(observables))
            factors += list(owned(factor.getAllConstraints(observables, parameters, False)))
    factors += list(model.config.GetExternalConstraints() or ())
    return list({f.GetName(): f for f in factors if not _describes_data(f, observables)}.values())


def _describes_data(pdf: RootObject, observables: RootObject) -> bool:
    return pdf.canBeExtended() or pdf.dependsOn(observables)


def _unconstrained(pdf: RootObject, observables: RootObject) -> RootObject:
    """The pdf without the products that only attach constraints."""
    while isinstance(pdf, root().RooProdPdf):
        parts = [part for part in pdf.pdfList() if _describes_data(part, observables)]
        if len(parts) != 1:
            break
        pdf = parts[0]
    return pdf


class _Table:
    """A RooFit data set as arrays."""

    def __init__(self, dataset: RootObject, category: RootObject) -> None:
        self.dataset, self._category = dataset, category
        self.is_histogram = isinstance(dataset, root().RooDataHist)
        self._frame = frame = to_pandas(dataset)
        self._weights, self._variances = np.ones(len(frame)), None
        if self.is_histogram:
            self._weights, variances = frame.iloc[:, -2].to_numpy(), frame.iloc[:, -1].to_numpy()
            # Adding a count to an empty bin as one weighted entry leaves its square as the variance.
            if not any(np.allclose(variances, self._weights**power, atol=0) for power in (1, 2)):
                self._variances = variances if variances.any() else None
        elif dataset.isWeighted():
            self._weights = frame.iloc[:, -1].to_numpy()
        if not np.isfinite(self._weights).all():
            raise ModelError(
                f"data {dataset.GetName()!r} have weights that are not finite; remove those rows"
            )

    def _column(self, node: RootObject) -> Array:
        if label(node) not in self._frame:
            raise ModelError(f"data {self.dataset.GetName()!r} have no column {label(node)!r}; add it")
        column = self._frame[label(node)]
        return np.asarray(column.map(states(node)) if node.isCategory() else column, float)

    def events(self, state: str | None, observables: list[RootObject]) -> Events:
        rows: Any = slice(None)
        if state is not None:
            rows = self._column(self._category) == self._category.lookupIndex(state)
        columns = np.array([self._column(node)[rows] for node in observables])
        return Events(
            columns, self._weights[rows], None if self._variances is None else self._variances[rows]
        )


class Structure:
    """The channels and terms of a model whose measurements are complete."""

    def __init__(self, keep: Keeper, model: RootModel) -> None:
        self.channels: list[Channel] = []
        self.readings: list[Reading] = []
        self._keep = keep
        config = model.config
        observables = config.GetObservables()
        pdf = _unconstrained(model.pdf, observables)
        self.category = pdf.indexCat() if isinstance(pdf, root().RooSimultaneous) else None
        parts: dict[str | None, RootObject] = {None: pdf}
        if self.category is not None:
            indices = states(self.category)
            parts = {state: pdf.getPdf(state) for state in sorted(indices, key=indices.__getitem__)}
        table = _Table(model.data, self.category) if model.data else None
        for state, part in parts.items():
            if part and part.dependsOn(observables):
                own = list(owned(part.getObservables(observables)))
                self._add(state, _unconstrained(part, observables), own, table)
        for channel in self.channels:
            given = config.GetConditionalObservables() or as_set([])
            channel.conditional = [node for node in channel.observables if given.contains(node)]
        global_names = {node.GetName() for node in config.GetGlobalObservables()}
        self.constraints = [self._constraint(each, global_names) for each in constraints_of(model)]
        self.terms: list[Term] = [*(reading.term for reading in self.readings), *self.constraints]
        self.measured = [variable for term in self.terms for variable in term.measured]
        self.observed = self.read(model.data, table) if model.data else None
        for channel, events in zip(
            self.channels, self.observed.events if self.observed else (), strict=False
        ):
            channel.size = events.weights.sum()

    def _constraint(self, pdf: RootObject, global_names: set[str]) -> Term:
        if form := form_of(pdf, global_names):
            return CommonTerm(self._keep, pdf, form, form.measured)
        for side in pdf.servers():  # a number written into the pdf is a measurement too
            if isinstance(side, root().RooConstVar) and (form := form_of(pdf, {side.GetName()})):
                return CommonTerm(
                    self._keep, pdf, form, self._keep.node("RooRealVar", "value", side.getVal())
                )
        return Term(self._keep, pdf, [leaf for leaf in leaves(pdf) if leaf.GetName() in global_names])

    def _add(self, state: str | None, pdf: RootObject, own: list[RootObject], table: _Table | None) -> None:
        events = None if table is None else table.events(state, own)
        names = {node.GetName() for node in own}
        factors = [factor for factor in factors_of(pdf) if _describes_data(factor, as_set(own))]
        forms = [form for factor in factors if (form := form_of(factor, names))]
        if events is None:
            is_one_row = all(form.kind == "poisson" for form in forms)
        else:
            is_one_row = events.weights.tolist() == [1.0]
        are_known = all(
            leaf.isConstant() for form in forms for width in form.widths for leaf in leaves(width)
        )
        if is_one_row and are_known and len(forms) == len(factors) == len(own):
            for factor, form in zip(factors, forms, strict=True):
                term = CommonTerm(self._keep, factor, form, self._keep.node("RooRealVar", "value", 0.0))
                self.readings.append(Reading(term, state))
        else:
            self.channels.append(self._channel(state, pdf, own, table, events))

    def _channel(
        self,
        state: str | None,
        pdf: RootObject,
        own: list[RootObject],
        table: _Table | None,
        events: Events | None,
    ) -> Channel:
        if any(node.isCategory() or not (node.hasMin() and node.hasMax()) for node in own):
            return UnbinnedChannel(self._keep, state, pdf, own)
        edges = None if table is None or events is None else _data_edges(table, events, own)
        if pdf.getAttribute("BinnedLikelihood") or is_template(pdf, as_set(own)):
            steps = [bin_edges(o) if (found := steps_of(pdf, o)) is None else found for o in own]
            in_histogram = table is not None and table.is_histogram
            if not (edges and in_histogram) or all(map(_refines, edges, steps)):
                if _is_sum_of_functions(pdf):
                    return TemplateChannel(self._keep, state, pdf, own, steps)
                if edges:
                    return BinnedChannel(self._keep, state, pdf, own, steps, flat=True)
        if edges:
            return BinnedChannel(self._keep, state, pdf, own, edges, flat=False)
        return UnbinnedChannel(self._keep, state, pdf, own)

    def read(self, dataset: RootObject, table: _Table | None = None) -> Data:
        """A data set with the present values of the global observables."""
        table = table or _Table(dataset, self.category)
        measured = [table.events(state, [term.form.measured]).columns.item() for term, state in self.readings]
        measured += [variable.getVal() for term in self.constraints for variable in term.measured]
        events = tuple(_fitted_part(c, table.events(c.state, c.observables)) for c in self.channels)
        return Data(events, np.array(measured))


def _refines(edges: Array, steps: Array) -> bool:
    nearest = edges[np.searchsorted((edges[1:] + edges[:-1]) / 2, steps)]
    return bool(np.allclose(nearest, steps, rtol=0, atol=1e-6 * np.diff(edges).min()))


def _is_sum_of_functions(pdf: RootObject) -> bool:
    if not (isinstance(pdf, root().RooRealSumPdf) and pdf.canBeExtended()):
        return False
    pdfs = [node for node in owned(pdf.getComponents()) if isinstance(node, root().RooAbsPdf)]
    return len(pdfs) == 1 and len(pdf.coefList()) == len(pdf.funcList())


def _data_edges(table: _Table, events: Events, own: list[RootObject]) -> list[Array] | None:
    """The bins of data that are a histogram, or weights at the centres of the observables' bins."""
    if table.is_histogram:
        return [bin_edges(table.dataset.get()[node.GetName()]) for node in own]
    edges = [bin_edges(node) for node in own]
    return edges if table.dataset.isWeighted() and all(map(_at_centres, events.columns, edges)) else None


def _at_centres(column: Array, edges: Array) -> bool:
    centres = ((edges[1:] + edges[:-1]) / 2)[np.searchsorted(edges[1:-1], column)]
    return bool(np.allclose(column, centres, rtol=0, atol=1e-5 * np.diff(edges).min()))


def _fitted_part(channel: Channel, events: Events) -> Events:
    """The events as the channel fits them: in its range, in its bins, and marked if they are weighted."""
    columns, weights, variances = events
    for node, column in zip(channel.observables, columns, strict=True):
        if not node.isCategory() and not np.all((node.getMin() <= column) & (column <= node.getMax())):
            raise ModelError(
                f"the data have values of {label(node)!r} outside its range [{node.getMin():g}, "
                f"{node.getMax():g}]; widen the range or remove those rows"
            )
    are_counts = isinstance(channel, BinnedChannel) and all(map(_at_centres, columns, channel.edges))
    if variances is None and not are_counts and np.any((weights != 1) & (weights != 0)):
        variances = weights**2
    if variances is None and (weights < 0).any():
        raise ModelError(f"the data for {label(channel.pdf)!r} have a negative count; give observed counts")
    if isinstance(channel, BinnedChannel):
        return channel.counted(Events(columns, weights, variances))
    chosen = channel.inside(columns) if channel.ranged else slice(None)
    return Events(columns[:, chosen], weights[chosen], None if variances is None else variances[chosen])
