"""Size and power of exact tests: can a taster tell two kinds of cup apart?

Usage: python workspaces/tea_tasting.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

import numpy as np

from rooflow import plots, stats

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)

# The taster knows that half of the cups are of each kind, and picks those of the first.
halves = stats.hypergeometric_test(population=8, marked=4, draws=4)
print(f"Of 4 picks among 8 cups, {halves.critical_count(0.05):g} must be right: p = {halves.size(0.05):.5f}")
cups_needed = stats.hypergeometric_population_needed(alpha=stats.p_from_z(5))
print(f"5 sigma needs a perfect score on {cups_needed:g} cups")

# If the split is unknown, each cup is a guess of its own.
guesses = stats.binomial_test(8)
print(f"Unknown split: {guesses.critical_count(0.05):g} of 8 reject, with size {guesses.size(0.05):.4f}")
print(f"Power against a success rate of 90%: {guesses.power(0.9, 0.05):.4f}")

cups = np.arange(4, 31)
plots.save(plots.critical_counts(cups, stats.binomial_test(cups), truth=0.9), figures / "tea_tasting.pdf")
