"""Figures of results. Each function takes a result, accepts ``ax``, returns what it drew and never fits."""

from rooflow.plots.canvas import save

__all__ = [
    "save",
]
