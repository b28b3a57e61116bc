"""Frozen results that print well, and convert to pandas, JSON and ROOT."""

from rooflow.results.asymmetry import Asymmetry
from rooflow.results.base import Band, Result
from rooflow.results.comparison import Comparison
from rooflow.results.compatibility import Compatibility
from rooflow.results.distribution import ToyDistribution
from rooflow.results.fit import Derived, Fit
from rooflow.results.goodness import GoodnessOfFit
from rooflow.results.grid import Grid
from rooflow.results.hypothesis import CLs, HypothesisTest, Significance
from rooflow.results.inspection import Inspection
from rooflow.results.intervals import CLsScan, Interval, Limit, ProfileScan
from rooflow.results.measurements import FTest, SWeights, ToyStudy
from rooflow.results.nuisances import Breakdown, Impacts, Pulls
from rooflow.results.posterior import Posterior
from rooflow.results.projection import Projection
from rooflow.results.search_tables import DiscoveryTable, RegionSummary, Uncertainties
from rooflow.results.toy_studies import AsymptoticsCheck, Coverage, GlobalSignificance
from rooflow.results.written import Export, Submission
from rooflow.results.yields import Yields

__all__ = [
    "Asymmetry",
    "AsymptoticsCheck",
    "Band",
    "Breakdown",
    "CLs",
    "CLsScan",
    "Comparison",
    "Compatibility",
    "Coverage",
    "Derived",
    "DiscoveryTable",
    "Export",
    "FTest",
    "Fit",
    "GlobalSignificance",
    "GoodnessOfFit",
    "Grid",
    "HypothesisTest",
    "Impacts",
    "Inspection",
    "Interval",
    "Limit",
    "Posterior",
    "ProfileScan",
    "Projection",
    "Pulls",
    "RegionSummary",
    "Result",
    "SWeights",
    "Significance",
    "Submission",
    "ToyDistribution",
    "ToyStudy",
    "Uncertainties",
    "Yields",
]
