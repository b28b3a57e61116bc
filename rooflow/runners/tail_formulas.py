"""The asymptotic distribution of q-tilde (arXiv:1007.1727, section 3.7), in logarithms for far tails."""

from collections.abc import Sequence
from math import erfc, exp, inf, log, pi, sqrt
from statistics import NormalDist

from rooflow.results.base import SIGMAS, Band

# The standard library serves here, since importing scipy takes longer than most limits.
quantile = NormalDist().inv_cdf


def log_tail(z: float) -> float:
    """ln(1 - Phi(z))."""
    if z < 35:
        return log(erfc(z / sqrt(2)) / 2)
    u = 1 / (z * z)
    return -z * z / 2 - log(z * sqrt(2 * pi)) + log(1 - u * (1 - 3 * u * (1 - 5 * u))) if z < inf else -inf


def log_tails(observed: float, asimov: float) -> tuple[float, float]:
    """ln CLs+b and ln CLb, from q-tilde on the data and on background-only Asimov data."""
    root, root_asimov = sqrt(observed), sqrt(asimov)
    if observed <= asimov or asimov == 0:
        return log_tail(root), log_tail(root - root_asimov)
    return log_tail((observed + asimov) / (2 * root_asimov)), log_tail(
        (observed - asimov) / (2 * root_asimov)
    )


def log_cls(observed: float, asimov: float) -> float:
    if observed == inf:
        return -inf
    if observed > asimov and observed - asimov > 2e3 * sqrt(asimov):
        # Both tails are so far out that their difference would be lost to rounding.
        return log((observed - asimov) / (observed + asimov)) - observed / 2
    signal, background = log_tails(observed, asimov)
    return min(signal - background, 0.0)


def expected_cls(asimov: float) -> Band:
    return Band(*(exp(log_tail(sqrt(asimov) - sigma) - log_tail(-sigma)) for sigma in SIGMAS))


def band_sigmas(quantiles: Sequence[float] | None) -> Sequence[float]:
    """Where the edges of a band are, in standard deviations."""
    return SIGMAS if quantiles is None else [quantile(each) for each in quantiles]


def band_levels(alpha: float, sigmas: Sequence[float]) -> Band:
    """The square root of the Asimov statistic at which each edge of the band has CLs = alpha."""
    return Band(*(sigma - quantile(alpha * exp(log_tail(-sigma))) for sigma in sigmas))


def band_slopes(alpha: float, sigmas: Sequence[float]) -> Band:
    """How steeply ln CLs falls with ln POI at each edge of the band, for a signal that is linear in it."""
    pairs = zip(band_levels(alpha, sigmas), sigmas, strict=True)
    return Band(
        *(a * exp(-((a - sigma) ** 2) / 2 - log_tail(a - sigma)) / sqrt(2 * pi) for a, sigma in pairs)
    )


def straightened(log_cls_value: float) -> float:
    """Map ln CLs to a scale on which it grows nearly in proportion to the signal."""
    return -quantile(exp(log_cls_value) / 2) if log_cls_value > -700 else sqrt(-2 * log_cls_value)


def z_with_error(p_value: float, error: float) -> tuple[float, float]:
    """A significance, which a deficit leaves at zero, and its error."""
    if p_value == 0:
        return inf, inf
    z = -quantile(p_value) if p_value < 0.5 else 0.0
    return z, error * sqrt(2 * pi) * exp(z * z / 2)
