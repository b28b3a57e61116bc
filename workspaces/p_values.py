"""Significances and p-values, and the two errors of a test.

Usage: python workspaces/p_values.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

from scipy.stats import norm

from rooflow import plots, stats

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)

one_sided = stats.z_from_p([0.1, 0.05, 0.01])
central = stats.z_from_p([0.1, 0.05, 0.01], two_sided=True)
print("Quantiles for 90, 95, 99%: one-sided", one_sided.round(3), "central", central.round(3))
print(f"5 sigma is p = {stats.p_from_z(5):.4e}, and 30 sigma is p = {stats.p_from_z(30):.4e}")

interval = stats.gaussian_interval(10.0, 2.0, cl=0.95)
print(f"10 +- 2 at 95%: [{interval.lower:.3f}, {interval.upper:.3f}]")

p_coin = stats.binomial_test(20).p_value(17, alternative="two-sided")
print(f"17 heads in 20 tosses: p = {p_coin:.4g}")

p_excess = stats.poisson_test(0.5).p_value(5)
print(f"5 events over a background of 0.5: p = {p_excess:.4e}, Z = {stats.z_from_p(p_excess):.3f}")

p_chi2 = stats.chi2_p_value([15, 150], [10, 100])
print(f"Chi-square 15 for 10 degrees of freedom: p = {p_chi2[0]:.5f}; 150 for 100: p = {p_chi2[1]:.3e}")

plots.save(plots.densities(norm(0, 1), norm(3, 1.3), cut=one_sided[1]), figures / "test_errors.pdf")
