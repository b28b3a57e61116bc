"""Edits of a workspace, under the names of those in `spec.edits`. Each returns a new model."""

from collections.abc import Mapping

from rooflow.workspace.edits.channels import blinded, selected, with_channels
from rooflow.workspace.edits.parameters import with_names, with_parameters, with_poi_apart
from rooflow.workspace.root_model import RootModel

__all__ = ["blinded", "channels_reading", "renamed", "selected", "with_parameters", "with_poi_apart"]


def renamed(
    model: RootModel, parameters: Mapping[str, str], channels: Mapping[str, str], samples: Mapping[str, str]
) -> RootModel:
    """The model under other names. A workspace has no samples."""
    edited = with_names(model, parameters)
    return with_channels(edited, {c: channels.get(c, c) for c in model.channel_names}) if channels else edited


def channels_reading(model: RootModel, parameter: str) -> list[str]:
    """The channels that a parameter changes."""
    variable = model.variable(parameter)
    return [name for name, channel in model.structure.channels.items() if channel.pdf.dependsOn(variable)]
