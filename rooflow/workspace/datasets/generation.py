"""Data sets drawn from a model."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rooflow._root import as_set, label, quiet, root
from rooflow._types import RootObject
from rooflow._variables import states
from rooflow.converters import to_pandas
from rooflow.converters.data import VARIANCE, WEIGHT, shown
from rooflow.errors import ModelError
from rooflow.workspace.datasets.conditional_events import conditions_in, drawn_given, resampled
from rooflow.workspace.datasets.roofit_generator import drawn_events, seeded
from rooflow.workspace.edits.parameters import set_value
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.measurements import require_finite_ranges
from rooflow.workspace.root_model import RootModel
from rooflow.workspace.rows import Rows, stacked_rows
from rooflow.workspace.structure import ChannelPdf, conditional_observables

if TYPE_CHECKING:
    import pandas as pd

MAX_EVENTS = 100_000_000


def generate(
    model: RootModel,
    events: int | None = None,
    seed: int | None = None,
    values: Mapping[str, float] | None = None,
) -> pd.DataFrame:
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


def _drawn(part: ChannelPdf, count: int, rng: np.random.Generator) -> pd.DataFrame | None:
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
) -> pd.DataFrame | None:
    import pandas as pd

    events = model.rows.events(replace(part, observables=conditions)) if model.rows else None
    columns = resampled(*conditions_in(events, conditions), count, rng)
    described = [node for node in part.observables if not any(node is each for each in conditions)]
    drawn = drawn_given(part.pdf, described, conditions, columns, rng)
    return pd.DataFrame(
        {
            label(n): shown(n, row)
            for n, row in zip((*described, *conditions), (*drawn, *columns), strict=True)
        }
    )
