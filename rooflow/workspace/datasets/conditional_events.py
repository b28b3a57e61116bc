"""Events of a pdf that is conditional on some observables, whose values come from data."""

from collections.abc import Sequence

import numpy as np

from rooflow._root import as_set, label, owned, root
from rooflow._types import Array, RootObject
from rooflow.errors import ModelError
from rooflow.workspace.composites import Sum, independent_factors, is_plain_sum, without_yield
from rooflow.workspace.datasets.roofit_generator import drawn_events
from rooflow.workspace.rows import Events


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


def _as_dataset(observables: Sequence[RootObject], columns: Array) -> RootObject:
    """A RooDataSet of columns that need no checks."""
    pairs = zip(observables, columns, strict=True)
    arrays = {
        node.GetName(): column.astype(np.int32) if node.isCategory() else column for node, column in pairs
    }
    return root().RooDataSet.from_numpy(arrays, observables)


def drawn_given(
    pdf: RootObject,
    described: Sequence[RootObject],
    conditions: Sequence[RootObject],
    given: Array,
    rng: np.random.Generator,
) -> Array:
    """A row for each ``described`` observable, with an event for each column of ``given``.

    RooFit would normalise the terms of a sum over the conditions too, so each term draws its own events.
    """
    pdf, count, drawn = without_yield(pdf), given.shape[1], np.empty((len(described), given.shape[1]))
    is_conditional, wanted = pdf.dependsOn(as_set(conditions)), as_set(described)
    if is_conditional and is_plain_sum(pdf, described):
        total = Sum(pdf, wanted)
        if min(shares := total.shares()) >= 0 and not any(
            node.dependsOn(as_set(conditions)) for node in total.factors
        ):
            chosen = rng.choice(len(shares), count, p=shares)
            for slot in np.unique(chosen).tolist():
                drawn[:, chosen == slot] = drawn_given(
                    total.terms[slot], described, conditions, given[:, chosen == slot], rng
                )
            return drawn
    if is_conditional and (factors := independent_factors(pdf, described)):
        for factor, own in (each for each in factors if each[1]):
            drawn[[any(node is mine for mine in own) for node in described]] = drawn_given(
                factor, own, conditions, given, rng
            )
        return drawn
    sums = (node for node in owned(pdf.getComponents()) if isinstance(node, root().RooAddPdf))
    if not any(node.dependsOn(as_set(conditions)) for node in sums) and (
        dataset := drawn_events(pdf, wanted, count, _as_dataset(conditions, given))
    ):
        arrays = {str(name): values for name, values in dataset.to_numpy().items()}
        return np.array([arrays[node.GetName()] for node in described], float)
    raise ModelError(
        f"cannot draw events of pdf {label(pdf)!r} for given values of {label(conditions[0])!r}; check that "
        "it is positive, or multiply it by a pdf for that observable"
    )
