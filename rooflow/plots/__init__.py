"""Figures of results. Each function takes a result, accepts ``ax``, returns what it drew and never fits."""

from rooflow.plots.canvas import save
from rooflow.plots.confidence import belt, posterior, scan
from rooflow.plots.exclusions import cls, exclusion, limits, signals
from rooflow.plots.fit_diagnostics import breakdown, compatibility, correlations, impacts, pulls
from rooflow.plots.fits import goodness
from rooflow.plots.hypotheses import critical_counts, densities, power, rejection_region
from rooflow.plots.model_graph import graph
from rooflow.plots.projections import asymmetry, fit
from rooflow.plots.stacked_yields import yields
from rooflow.plots.statistic_distributions import distributions
from rooflow.plots.toy_studies import asymptotics, comparison, coverage, global_significance, toy_study

__all__ = [
    "asymmetry",
    "asymptotics",
    "belt",
    "breakdown",
    "cls",
    "comparison",
    "compatibility",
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
    "rejection_region",
    "save",
    "scan",
    "signals",
    "toy_study",
    "yields",
]
