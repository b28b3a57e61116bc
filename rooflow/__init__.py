"""Statistics for particle physics on RooFit and RooStats."""

__version__ = "0.1.0"
