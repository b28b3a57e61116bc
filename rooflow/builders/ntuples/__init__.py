"""Binned models from the events of ROOT trees or parquet files."""

from rooflow.builders.ntuples.assembly import from_ntuples

__all__ = ["from_ntuples"]
