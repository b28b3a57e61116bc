"""Giving a model other data, or binning those it has. The original model is never changed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rooflow._root import label, owned, quiet, root
from rooflow._types import Array, RootObject
from rooflow._variables import bin_edges, is_interval, nearest_edges, set_bin_edges, states
from rooflow.converters import to_datahist, to_dataset, to_pandas
from rooflow.converters.data import MAX_BINS, VARIANCE, WEIGHT, Weights
from rooflow.errors import ModelError, unknown
from rooflow.workspace.attributes import BLIND, COUNTS, EXPECTED
from rooflow.workspace.datasets.columns import as_columns, is_table_of_bins
from rooflow.workspace.fit_ranges import blind_window, fit_intervals, has_fit_range, set_fit_intervals
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.root_model import OBSERVED_DATA, RootModel
from rooflow.workspace.rows import Rows, stacked_rows
from rooflow.workspace.structure import ChannelPdf

type Bins = int | ArrayLike


def with_data(model: RootModel, data: Any, weights: Weights = None) -> RootModel:
    """The model with other data, in any form that `as_columns` takes. A binned model bins events."""
    edited = checked_copy(model)
    names = [label(node) for node in edited.config.GetObservables()]
    take_global_observables(edited, data)
    # Blinding or selecting a lone channel gives it a category, which its events need not name.
    index = edited.structure.category
    implied = {label(index): next(iter(states(index)))} if index is not None and index.size() == 1 else {}
    is_positional = isinstance(data, np.ndarray) and data.shape[1:] == (len(names),)
    needed = [name for name in names if is_positional or name not in implied]
    columns = as_columns(data, [*names, weights if isinstance(weights, str) else WEIGHT], needed)
    for name in implied.keys() - columns.keys() if needed and needed[0] in columns else ():
        columns[name] = np.full(np.size(columns[needed[0]]), implied[name])
    for channel in edited.structure.channels.values():
        channel.pdf.setAttribute(BLIND, False)
    return set_data(edited, columns, weights, binned=isinstance(model.data, root().RooDataHist))


def require_events(model: RootModel) -> None:
    """Asimov data are points that suit one range, and no other cut."""
    if any(node.getAttribute(EXPECTED) for node in model.structure.observables):
        raise ModelError("the data are expected ones, which cannot be cut or binned again; call asimov last")


def take_global_observables(model: RootModel, data: Any) -> None:
    """Give a model's own workspace the values of the global observables that a RooFit data set carries."""
    known = {label(node): node for node in model.structure.global_observables.values()}
    stored = model.data.getGlobalObservables() if model.data else None
    for node in (data.getGlobalObservables() if isinstance(data, root().RooAbsData) else None) or ():
        if variable := known.get(label(node)):
            variable.setVal(node.getVal())
            if stored and (copy := stored.find(variable.GetName())):
                copy.setVal(node.getVal())


def set_data(model: RootModel, columns: dict[str, Any], weights: Weights, *, binned: bool) -> RootModel:
    """Put checked data into a model's own workspace, in the place of those it has."""
    observables, name = list(model.config.GetObservables()), model.data_name or OBSERVED_DATA
    reals = [node for node in observables if not node.isCategory()]
    has_contents = WEIGHT in columns and is_table_of_bins(columns, [label(node) for node in reals])
    if has_contents and not isinstance(weights, str | None):
        raise ModelError(
            "weights would replace the contents of the histogram; weight its events, or leave them out"
        )
    with quiet():
        if _is_made_of_templates(model):
            dataset = _on_template_bins(model, columns, weights, name)
        elif binned or is_table_of_bins(columns, [label(node) for node in reals]):
            dataset = to_datahist(columns, observables, weights, name=name)
            for node in reals:
                set_bin_edges(node, bin_edges(dataset.get()[node.GetName()]))
                align_fit_range(node)
        else:
            dataset = to_dataset(columns, observables, weights, name=name)
        for node in filter(blind_window, reals):
            dataset = _outside_window(dataset, node)
        if not dataset.sumEntries() and not model.pdf.canBeExtended():
            raise ModelError(
                "the data hold no events; give some, or give the pdf a yield so that zero counts"
            )
        if old := model.workspace.data(name):
            if old.getGlobalObservables():
                dataset.setGlobalObservables(old.getGlobalObservables())
            model.workspace.RecursiveRemove(owned(old))
        model.workspace.Import(dataset)
    return replace(model, data_name=name)


def _outside_window(dataset: RootObject, observable: RootObject) -> RootObject:
    """The data without the events of a blind window. Bins in it stay, and are empty."""
    frame, (low, high) = to_pandas(dataset), blind_window(observable) or (0.0, 0.0)
    is_inside = frame[label(observable)].between(low, high, inclusive="neither")
    if isinstance(dataset, root().RooDataHist):
        for index in np.flatnonzero(is_inside).tolist():
            dataset.set(index, 0.0, 0.0)
        return dataset
    return to_dataset(frame[~is_inside], list(dataset.get()), name=dataset.GetName())


def binned(model: RootModel, bins: Bins | Mapping[str, Bins]) -> RootModel:
    """The model with its data in a histogram.

    Parameters
    ----------
    bins
        A number of equal bins or their edges, for every observable; or a mapping with either for each.
    """
    edited = checked_copy(model)
    if _is_made_of_templates(edited):
        raise ModelError(
            "the model is made of histograms, whose bins are fixed; rebin them and build it again, or put "
            "its events into them with model.with_data(model.data)"
        )
    require_events(model)
    if not (rows := model.rows):
        raise ModelError("the model has no data to bin; give it some with with_data first")
    for node in edited.config.GetConditionalObservables() or ():
        if not node.isCategory():
            raise ModelError(
                f"{label(node)!r} is conditional, so the pdf has no integral over its bins; give it a pdf"
            )
    reals = {label(node): node for node in edited.config.GetObservables() if not node.isCategory()}
    chosen = bins if isinstance(bins, Mapping) else dict.fromkeys(reals, bins)
    for name in chosen:
        if name not in reals:
            raise unknown("observable", name, reals)
    frame, old_bins = to_pandas(model.data), _bins_of_counts(model, rows)
    if WEIGHT in frame and not rows.is_histogram:
        frame[VARIANCE] = _variances(model, rows)
    for name, node in reals.items():
        if name not in chosen:
            raise ModelError(f"no bins are given for observable {name!r}; add them")
        edges = _edges(node, chosen[name])
        if name in old_bins:
            subject = f"the data are binned in {name!r} already, and the new edges"
            edges = _among(edges, old_bins[name], subject)
        if rows.is_histogram:
            frame = frame.drop(columns=[f"{name}_low", f"{name}_high"])
        if name not in old_bins or len(edges) < len(old_bins[name]):
            _integrate_bins(edited, node)
        set_bin_edges(node, edges)
    return set_data(edited, dict(frame), None, binned=True)


def _counted_edges(rows: Rows, channel: ChannelPdf) -> list[Array] | None:
    """The bins in which a channel's data are counts. Events beside weighted channels are not."""
    if not all(map(is_interval, channel.observables)) or (rows.events(channel).weights == 1).all():
        return None
    return rows.edges(channel)


def _bins_of_counts(model: RootModel, rows: Rows) -> dict[str, Array]:
    """The edges of each observable in which the data are binned already."""
    if rows.is_histogram:
        return {label(node): bin_edges(node) for node in model.structure.observables if not node.isCategory()}
    return {
        label(node): edges
        for channel in model.structure.by_state
        for node, edges in zip(channel.observables, _counted_edges(rows, channel) or (), strict=False)
    }


def _variances(model: RootModel, rows: Rows) -> Array:
    """A count is its own variance, and the weight of an event has its square."""
    variances = rows.weights**2
    for channel in model.structure.by_state:
        if channel.pdf.getAttribute(COUNTS) or _counted_edges(rows, channel):
            own = rows.chosen(channel.state)
            variances[own] = rows.weights[own]
    return variances


def _integrate_bins(model: RootModel, observable: RootObject) -> None:
    """The value at the centre may do for a datacard's own bins, but not for wider ones."""
    for channel in model.structure.by_state:
        if not channel.is_template and channel.pdf.dependsOn(observable):
            channel.pdf.setAttribute(COUNTS, False)


def _is_made_of_templates(model: RootModel) -> bool:
    return all(channel.is_template for channel in model.structure.by_state)


def _on_template_bins(model: RootModel, columns: dict[str, Any], weights: Weights, name: str) -> RootObject:
    """A row for every bin, in order: RooFit's binned likelihood goes by position, not by value."""
    structure = model.structure
    for node in structure.observables:
        if not node.isCategory() and is_table_of_bins(columns, [label(node)]):
            low, high = (np.asarray(columns[f"{label(node)}_{side}"], float) for side in ("low", "high"))
            first, last = np.searchsorted(
                bin_edges(node), [low + 1e-4 * (high - low), high - 1e-4 * (high - low)]
            )
            if (first != last).any():
                raise ModelError(
                    f"a bin of the data spans several bins of the templates in {label(node)!r}; give events, "
                    "or bins that fit into the templates'"
                )
    rows = Rows(to_dataset(columns, structure.observables, weights), structure.category)
    frames = {c.state: to_pandas(to_datahist(rows.frame(c), c.observables)) for c in structure.by_state}
    return to_dataset(
        stacked_rows(frames, structure.observables, structure.category), structure.observables, name=name
    )


def _edges(observable: RootObject, bins: Bins) -> Array:
    name, low, high = label(observable), observable.getMin(), observable.getMax()
    if not (observable.hasMin() and observable.hasMax()):
        raise ModelError(f"observable {name!r} has no finite range to divide into bins; give it one")
    if isinstance(bins, Integral) and 0 < int(bins) <= MAX_BINS:
        return np.linspace(low, high, int(bins) + 1)
    edges = np.array(list(bins) if isinstance(bins, Iterable) else [], dtype=object)
    if len(edges) < 2 or not all(isinstance(edge, Real) for edge in edges) or not np.all(np.diff(edges) > 0):
        raise ModelError(f"the bins of {name!r} must be a number from 1 to {MAX_BINS}, or increasing edges")
    if not np.allclose(edges[[0, -1]].astype(float), [low, high], rtol=0, atol=1e-9 * (high - low)):
        raise ModelError(f"the bin edges of {name!r} must run from {low:g} to {high:g}, which is its range")
    return np.array([low, *edges[1:-1], high], dtype=float)


def _among(wanted: Array, edges: Array, subject: str) -> Array:
    """The edges that ``wanted`` mean, but for rounding."""
    nearest, astray = nearest_edges(wanted, edges)
    if astray.size:
        raise ModelError(
            f"{subject} cut a bin at {wanted[astray][0]:g}; the nearest edge is {nearest[astray][0]:g}"
        )
    return nearest


def align_fit_range(observable: RootObject) -> None:
    if has_fit_range(observable):
        subject = f"the ends of the fit range of {label(observable)!r}"
        edges = bin_edges(observable)
        set_fit_intervals(observable, [_among(ends, edges, subject) for ends in fit_intervals(observable)])
