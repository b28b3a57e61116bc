"""Edits of which part of the observables is fitted, and of which is blind."""

from dataclasses import replace
from typing import Any

from rooflow._root import label, quiet, root
from rooflow._types import RootObject
from rooflow.converters import to_pandas
from rooflow.errors import ModelError
from rooflow.workspace.attributes import BLIND_WINDOW
from rooflow.workspace.datasets.filling import align_fit_range, require_events, set_data
from rooflow.workspace.edits.new_workspace import in_new_workspace
from rooflow.workspace.fit_ranges import (
    blind_window,
    chosen_window,
    close_window,
    has_fit_range,
    set_fit_intervals,
    set_fit_range,
)
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.root_model import RootModel
from rooflow.workspace.structure import conditional_observables


def _copy(model: RootModel) -> RootModel:
    if any(channel.is_template for channel in model.structure.by_state):
        raise ModelError(
            "the model has channels of histograms, which take no range; use masked or blinded on channels"
        )
    require_events(model)
    return checked_copy(model)


def _aligned(model: RootModel) -> RootModel:
    if isinstance(model.data, root().RooDataHist):
        for node in model.structure.observables:
            align_fit_range(node)
    return replace(model)


def windowed(model: RootModel) -> RootObject | None:
    """The observable that has a blind window, if any has."""
    return next(filter(blind_window, model.structure.observables), None)


def with_fit_range(model: RootModel, fit_range: Any) -> RootModel:
    """The model with this fit range in the place of its own. None is the whole range."""
    edited = _copy(model)
    observables = edited.structure.observables
    with quiet():
        set_fit_range(
            observables, {label(x): (x.getMin(), x.getMax()) for x in filter(has_fit_range, observables)}
        )
        if fit_range is not None:
            set_fit_range(observables, fit_range)
        return _aligned(edited)


def with_blind_window(model: RootModel, window: Any) -> RootModel:
    """The model without a window's events, in a workspace that has no other data or snapshots."""
    if (blind := windowed(model)) is not None:
        raise ModelError(f"{label(blind)!r} has a blind window already; blind the original model")
    edited = _copy(model)
    node, ends = chosen_window(edited.structure.observables, window)
    with quiet():
        close_window(node, ends)
        edited = _aligned(edited)
        if edited.data:
            edited = set_data(
                edited, dict(to_pandas(edited.data)), None, binned=isinstance(edited.data, root().RooDataHist)
            )
        for each in edited.structure.observables:
            if not each.isCategory() and each.hasMin():  # whose value may be that of the last event
                each.setVal(each.getMin())
        return in_new_workspace([edited], edited.pdf, edited.data, model.pois, model.groups, model.notes)


def within_window(model: RootModel, window: Any) -> tuple[RootModel, list[str]]:
    """The model whose fit range is a window, by default its blind ones; and the channels that have it."""
    edited = _copy(model)
    observables = edited.structure.observables
    blind = {label(node): ends for node in observables if (ends := blind_window(node))}
    if window is None and not blind:
        raise ModelError("the model has no blind window; give one as {observable: (low, high)}")
    wanted = [window] if window is not None else [{name: ends} for name, ends in blind.items()]
    chosen = [chosen_window(observables, each) for each in wanted]
    channels = {
        name: channel
        for name, channel in edited.structure.channels.items()
        if any(channel.pdf.dependsOn(node) for node, _ in chosen)
    }
    named = [node.GetName() for node in edited.config.GetConditionalObservables() or ()]
    for name, channel in channels.items():
        if not channel.pdf.canBeExtended():
            raise ModelError(f"channel {name!r} has no yield, so it predicts no events; give its pdf one")
        for given in conditional_observables(channel, named):
            if blind or any(given.GetName() == node.GetName() for node, _ in chosen):
                raise ModelError(
                    f"the model does not describe {label(given)!r}, so it cannot predict this window; "
                    "give that a pdf"
                )
    with quiet():
        for node, ends in chosen:
            node.removeStringAttribute(BLIND_WINDOW)
            set_fit_intervals(node, [ends])
    # What is left of the data in there would pass for an observation.
    return replace(edited, data_name=None) if blind else _aligned(edited), list(channels)
