"""Submissions to HEPData."""

from rooflow.publishing.submission import hepdata

__all__ = ["hepdata"]
