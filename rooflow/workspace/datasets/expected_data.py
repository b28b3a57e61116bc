"""Asimov data in a workspace. Their weights are expected counts, and no weights of events."""

from collections.abc import Mapping
from typing import Any

from rooflow._root import root
from rooflow._variables import set_anywhere
from rooflow.errors import ModelError
from rooflow.workspace.attributes import BLIND, EXPECTED
from rooflow.workspace.datasets.filling import set_data
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.root_model import RootModel, set_notes
from rooflow.workspace.rows import stacked_rows


def with_expectation(
    model: RootModel, frames: Mapping[str | None, Any], measured: Mapping[str, float], note: str
) -> RootModel:
    """The model with these rows for each state, and these values of its global observables."""
    edited = checked_copy(model)
    structure, stored = edited.structure, edited.data.getGlobalObservables() if edited.data else None
    for name, value in measured.items():
        if not (variable := edited.workspace.var(name)):
            raise ModelError(
                "a constraint has a bare number as its measurement; make that a global observable"
            )
        for node in filter(None, (variable, stored and stored.find(name))):
            set_anywhere(node, value)
    for channel in structure.channels.values():
        channel.pdf.setAttribute(BLIND, False)
    for node in structure.observables:
        node.setAttribute(EXPECTED)
    set_notes(edited.pdf, [*model.notes, note])
    rows = stacked_rows(frames, structure.observables, structure.category)
    return set_data(edited, dict(rows), None, binned=isinstance(model.data, root().RooDataHist))
