"""Other views of a model, for the studies, which see no workspace."""

from typing import Any

from rooflow.errors import ModelError
from rooflow.model import Model


def within_window(model: Model, window: Any) -> Model:
    """The channels that have a window's observable, with that as their fit range. None is the blind one."""
    from rooflow.workspace.edits import fit_range

    if model.spec:
        raise ModelError("a model of counts in bins has no window; the yields list each bin")
    view, channels = fit_range.within_window(model.root_model, window)
    return Model(view) if len(channels) == len(model.channels) else Model(view).selected(channels)


def without_offsets(model: Model, names: tuple[str, ...]) -> Model:
    """The model with these hidden parameters shown as they are, for toys that know nothing of the data."""
    from rooflow.workspace.hiding import revealed

    return Model(revealed(model.root_model, dict.fromkeys(names)))
