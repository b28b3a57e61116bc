"""The likelihood of one parameter with the others integrated out, by quadrature or from chains."""

from collections.abc import Sequence
from math import asinh, inf, isfinite
from typing import NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Engine, Minimum
from rooflow.errors import FitError, ModelError
from rooflow.runners.poi_prior import Prior
from rooflow.runners.profile import Basin, Profile
from rooflow.runners.toy_scheduler import derived_seed
from rooflow.runners.workers import Workers

_NEGLIGIBLE = 1e-5  # of the posterior, per e-fold of distance
_FARTHEST = 1e7  # in parabolic errors
_CELLS = 4000
CHAINS = 4
_PARTS_PER_CHAIN = 5
_FAINTEST_PEAK = 100.0  # in -2 ln lambda; a prior may still favour it
_FAINTEST_MODE = 20.0
_MOST_MODES = 8


class Marginal(NamedTuple):
    """The marginal likelihood's integral over each cell, up to a factor."""

    edges: Array
    likelihood: Array


def _improper(name: str, reason: str) -> ModelError:
    return ModelError(
        f"the posterior of {name!r} is improper: {reason}; constrain the parameters, "
        "or give a prior that falls"
    )


def basins_of(profile: Profile, prior: Prior) -> list[Basin]:
    """The peaks of the likelihood that hold any of the posterior."""
    basins = profile.basins(_FAINTEST_PEAK)
    if len(basins) == 1:
        return basins
    weights = []
    for centre, lower, upper, width in basins:
        around = np.linspace(max(lower, centre - 4 * width), min(upper, centre + 4 * width), 18)[1:-1]
        weights.append(np.exp(-profile.statistic(centre) / 2) * width * prior.density(around).mean())
    return [basin for basin, weight in zip(basins, weights, strict=True) if weight >= 1e-9 * max(weights)]


def modes_of(profile: Profile) -> list[Minimum]:
    """The minima over all parameters that a chain must visit, the deepest first."""
    minima = profile.minima
    return [fit for fit in minima if 2 * (fit.nll - minima[0].nll) < _FAINTEST_MODE][:_MOST_MODES]


def _reach(profile: Profile, prior: Prior, side: int, basin: Basin) -> float:
    """The value beyond which the profile times the prior is negligible, or the basin's end."""
    centre, bound, sigma = basin.centre, basin.upper if side > 0 else basin.lower, basin.width
    distance, peak = sigma / 2, 0.0
    while distance < min(abs(bound - centre), _FARTHEST * sigma):
        value = centre + side * distance
        weight = np.exp(-profile.statistic(value) / 2) * prior.density(np.array([value]))[0] * distance
        peak = max(peak, weight)
        if weight < _NEGLIGIBLE * peak or (weight == 0 and profile.statistic(value) > 1000):
            return value
        distance *= 1.4 if distance < 30 * sigma else 4
    if not isfinite(bound):
        raise _improper(
            profile.name, "the likelihood does not fall off, since nuisance parameters can hide any value"
        )
    return bound


def require_proper(profile: Profile, prior: Prior, basins: list[Basin]) -> None:
    """Refuse a posterior that cannot be normalised."""
    engine, best = profile.engine, profile.best
    variances = engine.covariance(profile.data, best.values).variances
    for parameter, variance, value in zip(engine.parameters, variances, best.values, strict=True):
        unbounded = parameter.upper - parameter.lower == inf and parameter.name != profile.name
        if np.isnan(variance) and unbounded and parameter.lower < value < parameter.upper:
            raise _improper(
                profile.name, f"the data do not determine {parameter.name!r}, whose flat prior has no end"
            )
    lower = _reach(profile, prior, -1, basins[0])
    _reach(profile, prior, +1, basins[-1])
    if lower == profile.bounds[0] and profile.statistic(lower) < 40:
        prior.require_integrable(lower, basins[0].width)


def integrated(profile: Profile, prior: Prior, basins: list[Basin]) -> Marginal | None:
    """By the engine's quadrature over the other parameters. None if that does not converge."""
    try:
        peaks = [_integrated_peak(profile, prior, basin) for basin in basins]
    except FitError:
        return None
    highest, edges, cells = max(height for _, height in peaks), list[Array](), []
    for peak, height in peaks:
        # The cell before each peak is the gap that parts it from the last, if they do not touch.
        skipped = int(bool(edges) and edges[-1][-1] == peak.edges[0])
        edges.append(peak.edges[skipped:])
        cells.append(np.append(0.0, peak.likelihood * np.exp(height - highest))[skipped:])
    return Marginal(np.concatenate(edges), np.concatenate(cells)[1:])


def _integrated_peak(profile: Profile, prior: Prior, basin: Basin) -> tuple[Marginal, float]:
    """One peak on a grid that is widened and refined, and the logarithm of its height."""
    from scipy.interpolate import CubicSpline

    centre, sigma, bounds = basin.centre, basin.width, (basin.lower, basin.upper)
    ends = [_reach(profile, prior, side, basin) for side in (-1, 1)]
    scale, size = 2 * sigma, 33
    while size < 1100:
        # Even steps in u are even near the peak, and geometric in a long tail.
        u = np.linspace(asinh((ends[0] - centre) / scale), asinh((ends[1] - centre) / scale), size)
        values = np.concatenate([ends[:1], centre + scale * np.sinh(u[1:-1]), ends[1:]])
        log_density = profile.engine.marginal(profile.name, [profile.at(value) for value in values.tolist()])
        density = np.exp(log_density - log_density.max())
        fine = u[0] + (u[-1] - u[0]) * np.linspace(0, 1, _CELLS + 1) ** 2
        edges = np.concatenate([ends[:1], centre + scale * np.sinh(fine[1:-1]), ends[1:]])
        full, half = (
            np.maximum(CubicSpline(u[::step], density[::step])((fine[1:] + fine[:-1]) / 2), 0)
            * np.diff(edges)
            for step in (1, 2)
        )
        cumulative = prior.cumulative(edges, full)
        tails = np.diff(cumulative)[[0, -1]] / np.diff(edges)[[0, -1]] * np.abs(np.array(ends) - centre)
        widen = [i for i in (0, 1) if tails[i] > 30 * _NEGLIGIBLE and ends[i] != bounds[i]]
        for i in widen:
            if abs(ends[i] - centre) > _FARTHEST * sigma:
                raise _improper(profile.name, "the marginal likelihood does not fall off")
            ends[i] = float(
                np.clip(
                    centre + (ends[i] - centre) * max(2.0, abs(ends[i] - centre) / (5 * sigma)),
                    *bounds,
                )
            )
        if not widen:
            # Halving a cubic spline's step divides its error by 16.
            if np.abs(prior.cumulative(edges, half) - cumulative).max() < 5e-4:
                return Marginal(edges, full), float(log_density.max())
            size = 2 * size - 1
    raise FitError("the marginal likelihood is too rough to integrate")


def _run_chain(engine: Engine, job: tuple[str, tuple[float, float], list[Minimum], int, int]) -> Array:
    return engine.chain(*job)


def run_chains(profile: Profile, size: int, seed: int, workers: Workers) -> Array:
    """Values of the parameter, with a row for each chain."""
    engine = profile.engine
    jobs = [
        (profile.name, profile.bounds, modes_of(profile), size, derived_seed(seed, "chain", i))
        for i in range(CHAINS)
    ]
    return as_chains(workers.map(_run_chain, engine, jobs, "sampling", threads=engine.thread_safe))


def as_chains(chains: Sequence[Array]) -> Array:
    """Their ends as rows of one length, which the halves and the parts of a chain divide."""
    length = min(map(len, chains)) // (2 * _PARTS_PER_CHAIN) * (2 * _PARTS_PER_CHAIN)
    return np.array([chain[-length:] for chain in chains])


def r_hat(chains: Array) -> float:
    """Gelman and Rubin's ratio on the ranks of half chains: near 1 if they sample the same distribution."""
    ranks = np.searchsorted(np.sort(chains, axis=None), chains).reshape(2 * len(chains), -1)
    within = ranks.var(axis=1, ddof=1).mean()
    return float(np.sqrt(1 + ranks.mean(axis=1).var(ddof=1) / within)) if within else inf


def histograms(
    chains: Array, bounds: tuple[float, float], ridges: Sequence[float]
) -> tuple[Marginal, list[Marginal]]:
    """The marginal from all samples, and from consecutive parts whose scatter gives the error."""
    ordered, shares = np.sort(chains, axis=None), (1 - np.cos(np.linspace(0, np.pi, 121))) / 2
    peaks = np.split(ordered, np.searchsorted(ordered, ridges))
    edges = np.unique([np.quantile(peak, shares) for peak in peaks if len(peak)])
    if len(edges) < 10:
        raise FitError("the Markov chains did not move; check that the fit and its errors are sound")
    for end, bound in zip((0, -1), bounds, strict=True):
        if abs(edges[end] - bound) < 0.01 * (edges[-1] - edges[0]):
            edges[end] = bound
    parts = [
        Marginal(edges, np.histogram(part, edges)[0].astype(float))
        for part in chains.reshape(-1, chains.shape[1] // _PARTS_PER_CHAIN)
    ]
    return Marginal(edges, np.sum([part.likelihood for part in parts], axis=0)), parts
