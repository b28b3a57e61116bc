"""Projected Newton in numba, for binned models."""
