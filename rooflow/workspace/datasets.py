"""Giving a model other data: new, generated or binned. The original model is never changed."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rooflow._root import label, owned, quiet, root
from rooflow._types import Array, RootObject
from rooflow.converters import to_datahist, to_dataset, to_pandas
from rooflow.converters.data import MAX_BINS, VARIANCE, WEIGHT, Weights, bin_edges, set_bin_edges, states
from rooflow.errors import ModelError, unknown
from rooflow.workspace.macros import require_compiled
from rooflow.workspace.root_model import OBSERVED_DATA, RootModel, meant_bounds
from rooflow.workspace.tables import as_columns, is_table_of_bins

if TYPE_CHECKING:
    import pandas as pd

FIT_RANGE = "fit"
MAX_EVENTS = 100_000_000

Bins: TypeAlias = int | ArrayLike


def with_data(model: RootModel, data: Any, weights: Weights = None) -> RootModel:
    """The model with other data, in any form that `as_columns` takes. A binned model bins events."""
    edited = _copy(model)
    names = [label(node) for node in edited.config.GetObservables()]
    columns = as_columns(data, [*names, weights if isinstance(weights, str) else WEIGHT], names)
    return set_data(edited, columns, weights, binned=isinstance(model.data, root().RooDataHist))


def set_data(model: RootModel, columns: dict[str, Any], weights: Weights, *, binned: bool) -> RootModel:
    """Put checked data into a model's own workspace, in the place of those it has."""
    observables, name = list(model.config.GetObservables()), model.data_name or OBSERVED_DATA
    reals = [node for node in observables if not node.isCategory()]
    with quiet():
        if _is_made_of_templates(model):
            dataset = _on_template_bins(model, columns, weights, name)
        elif binned or is_table_of_bins(columns, [label(node) for node in reals]):
            dataset = to_datahist(columns, observables, weights, name=name)
            for node in reals:
                set_bin_edges(node, bin_edges(dataset.get()[node.GetName()]))
                _align_fit_range(node)
        else:
            dataset = to_dataset(columns, observables, weights, name=name)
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


def binned(model: RootModel, bins: Bins | Mapping[str, Bins]) -> RootModel:
    """The model with its data in a histogram.

    Parameters
    ----------
    bins
        A number of equal bins or their edges, for every observable; or a mapping with either for each.
    """
    edited = _copy(model)
    if _is_made_of_templates(edited):
        raise ModelError(
            "the model is made of histograms, whose bins are fixed; rebin them and build it again"
        )
    if not model.data:
        raise ModelError("the model has no data to bin; give it some with with_data first")
    reals = {label(node): node for node in edited.config.GetObservables() if not node.isCategory()}
    chosen = bins if isinstance(bins, Mapping) else dict.fromkeys(reals, bins)
    for name in chosen:
        if name not in reals:
            raise unknown("observable", name, reals)
    frame = to_pandas(model.data)
    for name, node in reals.items():
        if name not in chosen:
            raise ModelError(f"no bins are given for observable {name!r}; add them")
        edges = _edges(node, chosen[name])
        if isinstance(model.data, root().RooDataHist):
            edges = _among(
                edges, bin_edges(node), f"the data are binned in {name!r} already, and the new edges"
            )
            frame = frame.drop(columns=[f"{name}_low", f"{name}_high"])
        set_bin_edges(node, edges)
    return set_data(edited, dict(frame), None, binned=True)


def generate(
    model: RootModel,
    events: int | None = None,
    seed: int | None = None,
    values: Mapping[str, float] | None = None,
) -> "pd.DataFrame":
    """Draw a data set, as a frame that `with_data` takes. Global observables are not drawn.

    Parameters
    ----------
    events
        The exact number of events. By default it is a Poisson draw if the pdf has a yield, and else the
        number in the model's data.
    seed
        The same seed gives the same data.
    values
        Parameter values to use in the place of the model's.
    """
    import pandas as pd

    for name, count, most in (("events", events, MAX_EVENTS), ("seed", seed, math.inf)):
        if count is not None and not (isinstance(count, Integral) and 0 <= int(count) <= most):
            raise ModelError(f"{name} is {count!r}; give a whole number from 0 to {most}")
    source = _copy(model)
    for name, value in (values or {}).items():
        _set_value(source.variable(name), value)
    rng, parts = np.random.default_rng(seed), _parts(source)
    with quiet() as log, _seeded(int(rng.integers(1, 2**31))):
        frames = []
        for (state, pdf, observables), count in zip(parts, _counts(source, parts, events, rng), strict=True):
            frame = _drawn(pdf, observables, count, rng)
            if frame is None or "ERROR" in log.text():
                raise ModelError(
                    f"cannot generate from pdf {label(pdf)!r}; check that it is positive and finite at these "
                    "parameter values, and that its observables have finite ranges"
                )
            frames.append(_completed(source, frame, state))
    if any(WEIGHT in frame for frame in frames):
        frames = [frame if WEIGHT in frame else frame.assign(**{WEIGHT: 1.0}) for frame in frames]
    return pd.concat(frames, ignore_index=True)


_Part: TypeAlias = tuple[str | None, RootObject, RootObject]


def _parts(model: RootModel) -> list[_Part]:
    """The state, pdf and observables of each category of a simultaneous pdf, or of the whole pdf."""
    pdfs: dict[str | None, RootObject] = {None: model.pdf}
    observables = root().RooArgSet(model.config.GetObservables())
    if isinstance(model.pdf, root().RooSimultaneous):
        pdfs = {state: model.pdf.getPdf(state) for state in states(model.pdf.indexCat())}
        observables.remove(model.pdf.indexCat())
    return [(state, pdf, owned(pdf.getObservables(observables))) for state, pdf in pdfs.items() if pdf]


def _is_template(pdf: RootObject, observables: RootObject) -> bool:
    """Whether a pdf is constant within bins. RooFit says so of a flat one too."""
    histograms = (root().RooHistFunc, root().RooHistPdf, root().ParamHistFunc)
    has_histogram = any(isinstance(node, histograms) for node in owned(pdf.getComponents()))
    return has_histogram and pdf.isBinnedDistribution(observables)


def _is_made_of_templates(model: RootModel) -> bool:
    return all(_is_template(pdf, observables) for _, pdf, observables in _parts(model))


def _completed(model: RootModel, frame: "pd.DataFrame", state: str | None) -> "pd.DataFrame":
    """A category's rows, with its state and a value for the observables of the other categories."""
    import pandas as pd

    columns = {}
    for node in model.config.GetObservables():
        if label(node) in frame:
            columns[label(node)] = frame[label(node)]
        elif node.isCategory():
            is_index = state is not None and node.GetName() == model.pdf.indexCat().GetName()
            shown = state if is_index else str(node.getCurrentLabel())
            columns[label(node)] = pd.Categorical([shown], list(states(node))).repeat(len(frame))
        else:
            columns[label(node)] = np.full(len(frame), node.getVal())
    return pd.DataFrame(columns | {WEIGHT: frame[WEIGHT]} if WEIGHT in frame else columns)


def _on_template_bins(model: RootModel, columns: dict[str, Any], weights: Weights, name: str) -> RootObject:
    """A row for every bin, in order: RooFit's binned likelihood goes by position, not by value."""
    import pandas as pd

    observables = model.config.GetObservables()
    rows, frames = to_pandas(to_dataset(columns, observables, weights)), []
    for state, _, own in _parts(model):
        chosen = rows if state is None else rows[rows[label(model.pdf.indexCat())] == state]
        frames.append(_completed(model, to_pandas(to_datahist(chosen, own)), state))
    return to_dataset(pd.concat(frames), observables, name=name)


def _counts(model: RootModel, parts: list[_Part], events: int | None, rng: np.random.Generator) -> list[int]:
    """How many events to draw for each part."""
    if all(pdf.canBeExtended() for _, pdf, _ in parts):
        sizes = np.array([pdf.expectedEvents(observables) for _, pdf, observables in parts])
        if not (np.all(sizes >= 0) and sizes.sum() <= (MAX_EVENTS if events is None else math.inf)):
            raise ModelError(f"the model expects {sizes} events; it can generate from 0 to {MAX_EVENTS}")
        if events is None:
            return rng.poisson(sizes).tolist()
    elif model.data:
        frame = to_pandas(model.data)
        weights = frame[WEIGHT].to_numpy() if model.data.isWeighted() else np.ones(len(frame))
        index = frame[label(model.pdf.indexCat())] if parts[0][0] is not None else None
        sizes = np.array([weights.sum(where=True if index is None else index == part[0]) for part in parts])
        if events is None:
            return np.rint(sizes.clip(0)).astype(int).tolist()
    elif events is None or len(parts) > 1:
        need = "say how many events to generate" if len(parts) == 1 else "give each category a yield"
        raise ModelError(f"the model has neither a yield nor data; {need}")
    if len(parts) == 1:
        return [events]
    if not sizes.sum() > 0:
        raise ModelError("the model expects no events in any category, so none can be generated")
    return rng.multinomial(events, sizes / sizes.sum()).tolist()


def _drawn(
    pdf: RootObject, observables: RootObject, count: int, rng: np.random.Generator
) -> "pd.DataFrame | None":
    if _is_template(pdf, observables):
        histogram = root().RooDataHist("bins", "", observables)
        pdf.fillDataHist(histogram, observables, 1.0, True)
        frame = to_pandas(histogram).drop(columns=VARIANCE)
        shares = frame[WEIGHT].to_numpy()
        if count and not (np.all(shares >= 0) and shares.sum() > 0):
            return None
        return frame.assign(**{WEIGHT: rng.multinomial(count, shares / shares.sum()) * 1.0 if count else 0.0})
    if not count:  # which RooFit takes to mean the expected number
        return to_pandas(root().RooDataSet("none", "", observables))
    try:
        dataset = owned(pdf.generate(observables, NumEvents=count, AutoBinned=False))
    except Exception:  # PyROOT turns a C++ exception into any of several types
        return None
    return to_pandas(dataset) if dataset and dataset.numEntries() == count else None


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    generator = root().RooRandom.randomGenerator()
    state = type(generator)(generator)
    generator.SetSeed(seed)
    try:
        yield
    finally:
        generator.__assign__(state)


def _copy(model: RootModel) -> RootModel:
    require_compiled(model.workspace)
    with quiet():
        return model.copy()


def _set_value(variable: RootObject, value: float) -> None:
    lower, upper = meant_bounds(variable)
    if not (isinstance(value, Real) and math.isfinite(value) and lower <= value <= upper):
        raise ModelError(f"{label(variable)!r} is given {value!r}; give a number in [{lower:g}, {upper:g}]")
    variable.setRange(min(variable.getMin(), float(value)), max(variable.getMax(), float(value)))
    variable.setVal(float(value))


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
    nearest = edges[np.searchsorted((edges[:-1] + edges[1:]) / 2, wanted)]
    astray = np.abs(nearest - wanted) > 1e-6 * np.diff(edges).min()
    if astray.any():
        raise ModelError(
            f"{subject} cut a bin at {wanted[astray][0]:g}; the nearest edge is {nearest[astray][0]:g}"
        )
    return nearest


def _align_fit_range(observable: RootObject) -> None:
    if observable.hasRange(FIT_RANGE):
        limits = np.array([observable.getMin(FIT_RANGE), observable.getMax(FIT_RANGE)])
        subject = f"the ends of the fit range of {label(observable)!r}"
        observable.setRange(FIT_RANGE, *_among(limits, bin_edges(observable), subject))
