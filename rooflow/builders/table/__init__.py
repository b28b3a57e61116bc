"""Counting models from the tables of yields that analysts keep."""

from rooflow.builders.table.assembly import table_model

__all__ = ["table_model"]
