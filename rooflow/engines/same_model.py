"""Whether a copy of a model, such as one that was read back from a file, is the same model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow._variables import states
from rooflow.engines.protocol import Data, Engine
from rooflow.engines.selection import engine_as_stored
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.spec import Parameter
from rooflow.spec.comparison import Image, departure, probes

_EVENTS_WITHOUT_DATA = 50


def require_same(model: Model, copy: Model, images: Mapping[str, Image] | None = None) -> None:
    """Raise for the first difference in POIs, floating parameters, bounds, data or likelihood.

    With ``images``, the copy has the parameters under other names and in other units, may lack those
    without effect, has the first POI alone, and may have finite bounds where the model has none.
    """
    pois = model.pois if images is None else model.pois[:1]
    if copy.pois != pois or copy.blind_channels != model.blind_channels:
        raise ModelError(
            f"the POIs {pois} or the blind channels come back changed, with the POIs {copy.pois}"
        )
    if model.spec is None and model.root_model.data is None:
        events = _some_events(model)
        model, copy = model.with_data(events), copy.with_data(events)
    first, second = (engine_as_stored(each, "auto") for each in (model, copy))
    floating = [p for p in first.parameters if not p.fixed]
    moved = [
        (p, (images or {}).get(p.name, Image(p.name))) for p in floating if images is None or p.name in images
    ]
    theirs = {p.name: p for p in second.parameters if not p.fixed}
    for p, image in moved:
        _require_bounds(p, image, theirs.pop(image.name, None), exact=images is None)
    if theirs:
        raise ModelError(f"{next(iter(theirs))!r} comes back as a floating parameter")

    def copied(points: Array) -> Array:
        result = np.tile(second.point({}).astype(float), (len(points), 1))
        for p, image in moved:
            result[:, second.position(image.name)] = (
                points[:, first.position(p.name)] - image.offset
            ) / image.scale
        return result

    displaced = probes([p for p, _ in moved])
    points = np.tile(first.point({}), (len(displaced), 1))
    points[:, [first.position(p.name) for p, _ in moved]] = displaced
    _require_parallel(
        first, second, first.observed, second.observed, points, copied(points), "the likelihood"
    )
    try:  # only Asimov data and toys show which variables are taken as measured
        asimov = first.expected(points[1])
    except ModelError:
        return
    other = second.expected(copied(points[1:2])[0])
    _require_parallel(first, second, asimov, other, points, copied(points), "the likelihood of Asimov data")


def _some_events(model: Model) -> Any:
    try:
        return model.generate(_EVENTS_WITHOUT_DATA, seed=1)
    except ModelError:  # as for categories without yields, where any events will do
        return {label(node): _spread(node) for node in model.root_model.config.GetObservables()}


def _spread(node: RootObject) -> Any:
    if node.isCategory():
        return np.resize(list(states(node)), _EVENTS_WITHOUT_DATA)
    low, high = np.clip([node.getMin(), node.getMax()], node.getVal() - 10, node.getVal() + 10)
    return np.linspace(low, high, _EVENTS_WITHOUT_DATA + 2)[1:-1]


def _require_bounds(p: Parameter, image: Image, other: Parameter | None, *, exact: bool) -> None:
    if other is None:
        raise ModelError(f"{p.name!r} does not come back as a floating parameter")
    if exact and not math.isclose(p.value, other.value):
        raise ModelError(f"the value {p.value:g} of {p.name!r} comes back as {other.value:g}")
    slack = 0.0 if exact else 2e-10 * image.scale + 1e-12 * abs(image.offset)  # pyhf's zero is 1e-10
    for ours, theirs in ((p.lower, other.lower), (p.upper, other.upper)):
        found = image.offset + image.scale * theirs
        if (exact or math.isfinite(ours)) and not math.isclose(ours, found, abs_tol=slack):
            raise ModelError(f"the bound {ours:g} of {p.name!r} comes back as {found:g}")


def _require_parallel(
    first: Engine, second: Engine, ours: Data, theirs: Data, points: Array, images: Array, what: str
) -> None:
    """The two NLLs must differ by a constant."""
    one, other = first.nll(ours, points), second.nll(theirs, images)
    if np.isfinite(one).sum() < 2:
        raise ModelError(f"{what} is zero around the stored values, so it cannot be compared")
    if (change := departure(one, other)) == math.inf:
        raise ModelError(f"{what} comes back zero at other points")
    if change:
        raise ModelError(f"{what} comes back changed, by up to {change:.2g} in its logarithm")
