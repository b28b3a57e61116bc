"""Figures of results. Each function takes a result, accepts ``ax``, returns what it drew and never fits."""

from rooflow.plots.canvas import save
from rooflow.plots.diagnostics_yields import yields

__all__ = [
    "save",
    "yields",
]
