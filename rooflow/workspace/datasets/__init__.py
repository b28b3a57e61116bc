"""A model and its data. Each operation returns a new model or a frame, and leaves the original as it was."""

from rooflow.workspace.datasets.adoption import adopt
from rooflow.workspace.datasets.filling import binned, with_data
from rooflow.workspace.datasets.generation import generate

__all__ = ["adopt", "binned", "generate", "with_data"]
