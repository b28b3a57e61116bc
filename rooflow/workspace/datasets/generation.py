"""Data sets drawn from a model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from rooflow._root import as_set, label, owned, quiet, root
from rooflow._types import Array, RootObject
from rooflow._variables import states
from rooflow.converters import to_pandas
from rooflow.converters.data import VARIANCE, WEIGHT
from rooflow.errors import ModelError
from rooflow.workspace.edits.parameters import set_value
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.measurements import require_finite_ranges
from rooflow.workspace.root_model import RootModel
from rooflow.workspace.rows import Events, Rows, stacked_rows
from rooflow.workspace.structure import ChannelPdf, conditional_observables

if TYPE_CHECKING:
    import pandas as pd

MAX_EVENTS = 100_000_000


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
    if events is not None and events > MAX_EVENTS:
        raise ModelError(f"events is {events!r}; give a whole number from 0 to {MAX_EVENTS}")
    source = checked_copy(model)
    require_finite_ranges(source.pdf, source.config.GetObservables())
    for name, value in (values or {}).items():
        set_value(source.variable(name), value)
    structure, rng, frames = source.structure, np.random.default_rng(seed), {}
    index = structure.category
    order: list[str | None] = [None] if index is None else list(states(index))
    parts = [
        replace(part, observables=[node for node in part.observables if node is not index])
        for part in sorted(structure.by_state, key=lambda part: order.index(part.state))
    ]
    given = {node.GetName() for node in source.config.GetConditionalObservables() or ()}
    with quiet() as log, seeded(int(rng.integers(1, 2**31))):
        for part, count in zip(parts, _counts(source, parts, events, rng), strict=True):
            conditions = conditional_observables(part, given)
            frame = (
                _drawn_given(source, part, conditions, count, rng)
                if conditions and count
                else _drawn(part, count, rng)
            )
            if frame is None or "ERROR" in log.text():
                raise ModelError(
                    f"cannot generate from pdf {label(part.pdf)!r}; check that it is positive and finite at "
                    "these parameter values, and that its observables have finite ranges"
                )
            frames[part.state] = frame
    return stacked_rows(frames, structure.observables, index)


def _counts(
    model: RootModel, parts: list[ChannelPdf], events: int | None, rng: np.random.Generator
) -> list[int]:
    """How many events to draw for each part."""
    if all(part.pdf.canBeExtended() for part in parts):
        sizes = np.array([part.pdf.expectedEvents(as_set(part.observables)) for part in parts])
        if not (np.all(sizes >= 0) and sizes.sum() <= (MAX_EVENTS if events is None else math.inf)):
            raise ModelError(f"the model expects {sizes} events; it can generate from 0 to {MAX_EVENTS}")
        if events is None:
            return rng.poisson(sizes).tolist()
    elif model.data:
        rows = Rows(model.data, model.structure.category)
        sizes = np.array([rows.weights[rows.chosen(part.state)].sum() for part in parts])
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


def _drawn(part: ChannelPdf, count: int, rng: np.random.Generator) -> "pd.DataFrame | None":
    pdf, observables = part.pdf, as_set(part.observables)
    if part.is_template:
        histogram = root().RooDataHist("bins", "", observables)
        pdf.fillDataHist(histogram, observables, 1.0, True)
        frame = to_pandas(histogram).drop(columns=VARIANCE)
        shares = frame[WEIGHT].to_numpy()
        if count and not (np.all(shares >= 0) and shares.sum() > 0):
            return None
        return frame.assign(**{WEIGHT: rng.multinomial(count, shares / shares.sum()) * 1.0 if count else 0.0})
    if not count:  # which RooFit takes to mean the expected number
        return to_pandas(root().RooDataSet("none", "", observables))
    return to_pandas(dataset) if (dataset := drawn_events(pdf, observables, count)) else None


def _drawn_given(
    model: RootModel, part: ChannelPdf, conditions: list[RootObject], count: int, rng: np.random.Generator
) -> "pd.DataFrame | None":
    events = model.rows.events(replace(part, observables=conditions)) if model.rows else None
    columns = resampled(*conditions_in(events, conditions), count, rng)
    described = as_set(node for node in part.observables if not any(node is each for each in conditions))
    dataset = drawn_events(part.pdf, described, count, as_dataset(conditions, columns))
    return to_pandas(dataset) if dataset else None


def conditions_in(events: Events | None, conditions: Sequence[RootObject]) -> tuple[Array, Array]:
    """The columns of the conditional observables in the data, and the share of each event."""
    if events is None or not events.weights.sum() > 0:
        raise ModelError(
            f"the model does not describe {label(conditions[0])!r}, whose values must come from data; "
            "give it some events"
        )
    return events.columns, events.weights / events.weights.sum()


def resampled(columns: Array, shares: Array, count: int, rng: np.random.Generator) -> Array:
    """So many of the events: each once if that is their number, and else drawn with replacement."""
    if count == len(shares) and not np.ptp(shares):
        return columns
    if shares.min() < 0:
        raise ModelError(
            "conditional observables cannot be drawn from events with negative weights; give them a pdf"
        )
    return columns[:, rng.choice(len(shares), count, p=shares)]


def as_dataset(observables: Sequence[RootObject], columns: Array) -> RootObject:
    """A RooDataSet of columns that need no checks."""
    pairs = zip(observables, columns, strict=True)
    arrays = {
        node.GetName(): column.astype(np.int32) if node.isCategory() else column for node, column in pairs
    }
    return root().RooDataSet.from_numpy(arrays, observables)


def drawn_events(
    pdf: RootObject, observables: RootObject, count: int, conditions: RootObject = None
) -> RootObject:
    """A RooDataSet of so many events, or None if RooFit draws none. ``conditions`` has a row for each."""
    if conditions is None:
        _require_reachable(pdf, observables)
    for node in owned(pdf.getComponents()):
        if isinstance(node, root().RooGenericPdf):  # the default survey underrates a narrow peak
            _register_samplers()
            survey = node.specialGeneratorConfig(True).getConfigSection("RooFoamGenerator")
            survey.setRealValue("nSample", 5000)
            survey.setRealValue("nCell1D", 100)
    try:
        given = {} if conditions is None else {"ProtoData": conditions}
        dataset = owned(pdf.generate(observables, NumEvents=count, AutoBinned=False, **given))
    except Exception:  # PyROOT turns a C++ exception into any of several types
        return None
    return dataset if dataset and dataset.numEntries() == count else None


@cache
def _register_samplers() -> None:
    """RooFit's samplers have no settings to change until one of them has been used."""
    x = root().RooRealVar("x", "", 0, 1)
    slope = root().RooPolynomial("slope", "", x, root().RooArgList(x))
    with seeded(1):
        owned(slope.generate(root().RooArgSet(x), 1))


def _require_reachable(pdf: RootObject, observables: RootObject) -> None:
    """RooFit draws from a whole Gaussian until a value is in range, which may be for ever."""
    for node in owned(pdf.getComponents()):
        if isinstance(node, root().RooGaussian) and observables.find(node.getX().GetName()):
            x, mean, width = node.getX(), node.getMean().getVal(), abs(node.getSigma().getVal())
            low, high = ((end - mean) / (width or 1e-300) / math.sqrt(2) for end in (x.getMin(), x.getMax()))
            if not (math.erf(high) - math.erf(low)) / 2 > 1e-5:
                raise ModelError(
                    f"cannot generate from {label(node)!r}: with mean {mean:g} and width {width:g} it lies "
                    f"almost wholly outside the range of {label(x)!r}; change these or widen the range"
                )


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    generator = root().RooRandom.randomGenerator()
    state = type(generator)(generator)
    generator.SetSeed(seed)
    try:
        yield
    finally:
        generator.__assign__(state)
