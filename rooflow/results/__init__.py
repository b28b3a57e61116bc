"""Frozen results that print well, and convert to pandas, JSON and ROOT."""

from rooflow.results.base import Band, Result
from rooflow.results.distribution import ToyDistribution
from rooflow.results.fit import Fit
from rooflow.results.grid import Grid
from rooflow.results.hypothesis import CLs, HypothesisTest, Significance
from rooflow.results.intervals import CLsScan, Interval, Limit, ProfileScan
from rooflow.results.posterior import Posterior

__all__ = [
    "Band",
    "CLs",
    "CLsScan",
    "Fit",
    "Grid",
    "HypothesisTest",
    "Interval",
    "Limit",
    "Posterior",
    "ProfileScan",
    "Result",
    "Significance",
    "ToyDistribution",
]
