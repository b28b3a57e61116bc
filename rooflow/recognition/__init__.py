"""Reads a binned workspace back to a spec, and proves that the two are one likelihood."""

from rooflow.recognition.reading import recognise

__all__ = ["recognise"]
