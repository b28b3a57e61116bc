"""Datacards of the CMS Combine tool, read into models that need only stock ROOT, or none."""

from rooflow.formats.datacard.reader import read_datacard

__all__ = ["read_datacard"]
