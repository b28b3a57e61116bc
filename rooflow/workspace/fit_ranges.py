"""The intervals of an observable that are fitted.

They are an attribute, since ``fitTo`` leaves a range named "fit" behind, which nobody means to keep.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflow import _arguments as check
from rooflow._root import label, quiet
from rooflow._types import Array, RootObject
from rooflow.errors import ModelError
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
    if pairs == [[observable.getMin(), observable.getMax()]] and has_fit_range(observable):
        observable.removeStringAttribute(FIT_RANGE)
        observable.setRange(RANGE_NAME, *pairs[0])
        return
    observable.setStringAttribute(FIT_RANGE, json.dumps(pairs))
    for number, pair in enumerate(pairs, 1):
        with quiet():
            observable.setRange(RANGE_NAME if len(pairs) == 1 else f"{RANGE_NAME}_{number}", *pair)


def set_fit_range(observables: Iterable[RootObject], given: Any) -> None:
    """Set a user's fit range: intervals, or a mapping from observables to those. A blind window stays out."""
    for node, own in _by_observable(observables, given, "fit_range"):
        subject = f"the fit range of {label(node)!r}"
        is_list = isinstance(own, Sequence | np.ndarray) and len(own) and not any(map(check.is_number, own))
        listed = own if is_list and not isinstance(own, str) else [own]
        intervals = sorted(check.pair(each, subject, "(low, high), or a list of those") for each in listed)
        for low, high in intervals:
            if not node.getMin() <= low < high <= node.getMax():
                raise ModelError(
                    f"the fit range ({low:g}, {high:g}) of {label(node)!r} is empty or exceeds its range "
                    f"[{node.getMin():g}, {node.getMax():g}]; choose one within"
                )
        if any(second[0] < first[1] for first, second in pairwise(intervals)):
            raise ModelError(f"the intervals of {subject} overlap; join them")
        set_fit_intervals(node, _around(node, intervals))


def _by_observable(
    observables: Iterable[RootObject], given: Any, option: str
) -> list[tuple[RootObject, Any]]:
    reals = {label(node): node for node in observables if not node.isCategory()}
    if not isinstance(given, Mapping):
        if len(reals) != 1:
            raise ModelError(f"{option} must map observables ({', '.join(reals)}) to (low, high)")
        given = dict.fromkeys(reals, given)
    return [(reals[check.choice("observable", name, reals)], own) for name, own in given.items()]


def _around(observable: RootObject, intervals: Iterable[Sequence[float]]) -> list[tuple[float, float]]:
    """What some intervals have outside the blind window."""
    start, end = blind_window(observable) or (np.inf, np.inf)
    parts = [part for low, high in intervals for part in ((low, min(high, start)), (max(low, end), high))]
    if not (kept := [(low, high) for low, high in parts if low < high]):
        raise ModelError(
            f"the blind window leaves nothing of {label(observable)!r} to fit; leave it sidebands"
        )
    return kept


def chosen_window(observables: Iterable[RootObject], given: Any) -> tuple[RootObject, tuple[float, float]]:
    """The observable and the interval that a user's ``window`` names."""
    if len(chosen := _by_observable(observables, given, "window")) != 1:
        raise ModelError("a window lies in one observable; give {observable: (low, high)}")
    ((node, ends),) = chosen
    low, high = check.pair(ends, f"the window of {label(node)!r}", "(low, high)")
    if not node.getMin() <= low < high <= node.getMax():
        raise ModelError(
            f"the window ({low:g}, {high:g}) of {label(node)!r} is empty or exceeds its range "
            f"[{node.getMin():g}, {node.getMax():g}]; choose one within"
        )
    return node, (low, high)


def close_window(observable: RootObject, window: tuple[float, float]) -> None:
    """Mark a window as blind, and take it out of the fit range."""
    intervals = fit_intervals(observable).tolist()
    if not any(low <= window[0] and window[1] <= high for low, high in intervals):
        raise ModelError(
            f"the window of {label(observable)!r} is not within its fit range; choose one that is"
        )
    observable.setStringAttribute(BLIND_WINDOW, json.dumps(window))
    set_fit_intervals(observable, _around(observable, intervals))


def forget_window(observable: RootObject) -> None:
    """Put a blind window back into the fit range, for a model that has no events left to mislead."""
    if window := blind_window(observable):
        observable.removeStringAttribute(BLIND_WINDOW)
        intervals = fit_intervals(observable).tolist()
        touching = [ends for ends in intervals if window[0] == ends[1] or window[1] == ends[0]]
        joined = [[min(window[0], touching[0][0]), max(window[1], touching[-1][1])]] if touching else []
        set_fit_intervals(
            observable, sorted([*(ends for ends in intervals if ends not in touching), *joined])
        )


def adopt_named_ranges(workspace: RootObject) -> None:
    """In the workspace files of format 1, the named range alone was the fit range."""
    for variable in workspace.allVars():
        if variable.hasRange(RANGE_NAME):
            set_fit_intervals(variable, [(variable.getMin(RANGE_NAME), variable.getMax(RANGE_NAME))])
