"""Figures of results. Each function takes a result, accepts ``ax``, returns what it drew and never fits."""

from rooflow.plots.canvas import save
from rooflow.plots.confidence import belt, posterior, scan
from rooflow.plots.exclusion_contours import contours, exclusion
from rooflow.plots.exclusions import cls, limits, signals
from rooflow.plots.fit_diagnostics import breakdown, compatibility, correlations, impacts, pulls
from rooflow.plots.fits import goodness
from rooflow.plots.hypotheses import critical_counts, densities, power, rejection_region
from rooflow.plots.model_graph import graph
from rooflow.plots.projections import asymmetry, fit
from rooflow.plots.region_summary import regions
from rooflow.plots.stacked_yields import yields
from rooflow.plots.statistic_distributions import distributions
from rooflow.plots.style import Style
from rooflow.plots.toy_studies import asymptotics, comparison, coverage, global_significance, toy_study
from rooflow.plots.variations import systematic

__all__ = [
    "Style",
    "asymmetry",
    "asymptotics",
    "belt",
    "breakdown",
    "cls",
    "comparison",
    "compatibility",
    "contours",
    "correlations",
    "coverage",
    "critical_counts",
    "densities",
    "distributions",
    "exclusion",
    "fit",
    "global_significance",
    "goodness",
    "graph",
    "impacts",
    "limits",
    "posterior",
    "power",
    "pulls",
    "regions",
    "rejection_region",
    "save",
    "scan",
    "signals",
    "systematic",
    "toy_study",
    "yields",
]
