"""Closed forms and exact tests. Arguments broadcast against each other, and scalars give floats."""

from rooflow.stats.exact_tests import ExactTest, binomial_test, hypergeometric_test, poisson_test
from rooflow.stats.feldman_cousins import feldman_cousins_belt, feldman_cousins_interval
from rooflow.stats.intervals import (
    Interval,
    bayesian_interval,
    gaussian_interval,
    neyman_belt,
    neyman_interval,
    poisson_posterior,
    poisson_upper_limit,
    shortest_interval,
)
from rooflow.stats.p_values import chi2_p_value, p_from_z, z_from_log_p, z_from_p
from rooflow.stats.sample_size import (
    binomial_trials_needed,
    hypergeometric_population_needed,
    poisson_exposure_needed,
)
from rooflow.stats.sensitivity import expected_cls, expected_significance, observed_significance, z_bi

__all__ = [
    "ExactTest",
    "Interval",
    "bayesian_interval",
    "binomial_test",
    "binomial_trials_needed",
    "chi2_p_value",
    "expected_cls",
    "expected_significance",
    "feldman_cousins_belt",
    "feldman_cousins_interval",
    "gaussian_interval",
    "hypergeometric_population_needed",
    "hypergeometric_test",
    "neyman_belt",
    "neyman_interval",
    "observed_significance",
    "p_from_z",
    "poisson_exposure_needed",
    "poisson_posterior",
    "poisson_test",
    "poisson_upper_limit",
    "shortest_interval",
    "z_bi",
    "z_from_log_p",
    "z_from_p",
]
