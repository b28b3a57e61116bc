"""The engine that runs RooMinimizer and RooStats' calculators on any workspace."""

from rooflow.engines.roostats.engine import RooStatsEngine

__all__ = ["RooStatsEngine"]
