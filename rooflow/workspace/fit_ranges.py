"""The intervals of an observable that are fitted.

They are an attribute, since ``fitTo`` leaves a range named "fit" behind, which nobody means to keep.
"""

import json
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rooflow._root import quiet
from rooflow._types import Array, RootObject
from rooflow.workspace.attributes import BLIND_WINDOW, FIT_RANGE

RANGE_NAME = "fit"


def has_fit_range(observable: RootObject) -> bool:
    return bool(observable.getStringAttribute(FIT_RANGE))


def fit_intervals(observable: RootObject) -> Array:
    """Rising rows of (low, high); without a fit range, the whole range."""
    text = observable.getStringAttribute(FIT_RANGE)
    return np.array(json.loads(text) if text else [(observable.getMin(), observable.getMax())], float)


def blind_window(observable: RootObject) -> tuple[float, float] | None:
    """The interval whose events are gone, if there is one. It lies outside the fit range."""
    text = observable.getStringAttribute(BLIND_WINDOW)
    return tuple(json.loads(text)) if text else None


def in_fit_range(observables: Iterable[RootObject], columns: Array) -> NDArray[np.bool_]:
    """Which points are, given a row of coordinates for each observable."""
    chosen = np.ones(columns.shape[1], bool)
    for observable, column in zip(observables, columns, strict=True):
        if has_fit_range(observable):
            chosen &= np.any(
                [(low <= column) & (column <= high) for low, high in fit_intervals(observable)], axis=0
            )
    return chosen


def set_fit_intervals(observable: RootObject, intervals: Iterable[Iterable[float]]) -> None:
    """For plain RooFit they are also the named range "fit", or "fit_1", "fit_2", ..."""
    pairs = [list(map(float, pair)) for pair in intervals]
    observable.setStringAttribute(FIT_RANGE, json.dumps(pairs))
    for number, pair in enumerate(pairs, 1):
        with quiet():
            observable.setRange(RANGE_NAME if len(pairs) == 1 else f"{RANGE_NAME}_{number}", *pair)


def adopt_named_ranges(workspace: RootObject) -> None:
    """In the workspace files of format 1, the named range alone was the fit range."""
    for variable in workspace.allVars():
        if variable.hasRange(RANGE_NAME):
            set_fit_intervals(variable, [(variable.getMin(RANGE_NAME), variable.getMax(RANGE_NAME))])
