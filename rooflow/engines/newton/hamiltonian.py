"""Hamiltonian Monte Carlo over all parameters, with reflections at their bounds."""

import numpy as np

from rooflow._types import Array
from rooflow.engines.mode_jumps import Jumps
from rooflow.engines.newton.local_spread import local_covariance, off_cusps
from rooflow.engines.newton.vectors import add_multiple, dot
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.likelihood.jit import entry, kernel
from rooflow.likelihood.layout import Signed
from rooflow.likelihood.nll import differentiate, evaluate
from rooflow.likelihood.state import State, copy_into, set_data

type Ranges = tuple[Array, Array]

_DURATION = 1.6  # a quarter period of a Gaussian target, after which the position is independent
_ACCEPTANCE = 0.8
_MOST_LEAPS = 200
_WARM_UP_ROUNDS = 16
_DRAWS_PER_ROUND = 50


@kernel
def _drift(
    x: Array, momentum: Array, velocity: Array, covariance: Array, lower: Array, upper: Array, time: float
) -> bool:
    """Move freely for a time, bouncing off the bounds. False if the bounces do not end."""
    for _ in range(100):
        flight, wall = time, -1
        for i, speed in enumerate(velocity):
            reach = ((upper[i] if speed > 0 else lower[i]) - x[i]) / speed
            if speed != 0 and reach < flight:
                flight, wall = max(reach, 0.0), i
        add_multiple(x, flight, velocity)
        if wall < 0:
            return True
        kick = -2 * velocity[wall] / covariance[wall, wall]
        momentum[wall] += kick
        add_multiple(velocity, kick, covariance[wall])
        time -= flight
    return False


@kernel
def _potential(state: State, point: Array, floating: Signed, x: Array, gradient: Array) -> float:
    for i, p in enumerate(floating):
        point[p] = x[i]
    nll = evaluate(state, point)
    differentiate(state)
    for i, p in enumerate(floating):
        gradient[i] = state.gradient[p]
    return nll


@entry
def _advance(
    state: State,
    data: tuple[Array, Array],
    point: Array,
    floating: Signed,
    bounds: tuple[Array, Array],
    covariance: Array,
    momenta: Array,
    uniforms: Array,
    step: float,
    draws: Array,
) -> float:
    """Fill ``draws`` after its first row, which is the start. Return the mean acceptance probability."""
    set_data(state, *data)
    x, gradient, velocity = draws[0].copy(), np.empty(len(floating)), np.empty(len(floating))
    start_nll, accepted = _potential(state, point, floating, x, gradient), 0.0
    start_gradient = gradient.copy()
    for n in range(len(momenta)):
        momentum = momenta[n]
        copy_into(x, draws[n])
        copy_into(gradient, start_gradient)
        energy, nll = start_nll + dot(momentum, np.dot(covariance, momentum)) / 2, np.inf
        leap = step * (0.6 + 0.8 * uniforms[n, 0])
        for _ in range(min(int(_DURATION / step) + 1, _MOST_LEAPS)):
            add_multiple(momentum, -leap / 2, gradient)
            velocity = np.dot(covariance, momentum)
            moved = _drift(x, momentum, velocity, covariance, bounds[0], bounds[1], leap)
            nll = _potential(state, point, floating, x, gradient) if moved else np.inf
            if not nll < energy + 1000:
                nll = np.inf
                break
            add_multiple(momentum, -leap / 2, gradient)
        gain = energy - nll - dot(momentum, np.dot(covariance, momentum)) / 2
        probability = np.exp(min(gain, 0.0)) if gain > -np.inf else 0.0
        accepted += probability
        if uniforms[n, 1] < probability:
            start_nll = nll
            copy_into(start_gradient, gradient)
        else:
            copy_into(x, draws[n])
        copy_into(draws[n + 1], x)
    return accepted / len(momenta)


def sample_posterior(
    likelihood: BinnedLikelihood, modes: list[Array], ranges: Ranges, wanted: int, size: int, seed: int
) -> Array:
    """One chain's values of the parameter at position ``wanted``, after a warm-up that tunes the leaps."""
    rng, floating = np.random.default_rng(seed), np.flatnonzero(ranges[0] < ranges[1])
    bounds, modes = (
        (ranges[0][floating], ranges[1][floating]),
        [off_cusps(likelihood, m, *ranges) for m in modes],
    )
    covariances, x, step = [local_covariance(likelihood, m, *ranges) for m in modes], modes[0][floating], 0.3
    jumps, covariance = None, covariances[0]
    if len(modes) > 1:
        # Leaps must be stable in the narrowest mode.
        covariance = np.linalg.inv(np.mean([np.linalg.inv(own) for own in covariances], axis=0))
        jumps = Jumps(likelihood.nll, modes, covariances, ranges)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))

    def advance() -> tuple[Array, float]:
        draws, acceptances = np.empty((_DRAWS_PER_ROUND + 1, len(x))), []
        draws[0] = x
        momenta, uniforms = (
            rng.standard_normal(draws[1:].shape) @ whitening,
            rng.random((_DRAWS_PER_ROUND, 2)),
        )
        data, stride = (
            (likelihood.observed.bins, likelihood.observed.auxiliary),
            1 if jumps else _DRAWS_PER_ROUND,
        )
        for first in range(0, _DRAWS_PER_ROUND, stride):
            part, last = slice(first, first + stride), first + stride
            given = data, modes[0].copy(), floating, bounds, covariance, momenta[part], uniforms[part], step
            acceptances.append(_advance(likelihood.state, *given, draws[first : last + 1]))
            if jumps:
                draws[last] = jumps.attempt(draws[last], rng)
        return draws[1:], float(np.mean(acceptances))

    warm_up = []
    for round_ in range(_WARM_UP_ROUNDS):
        draws, acceptance = advance()
        x, step = draws[-1], min(step * np.exp(1.5 * (acceptance - _ACCEPTANCE)), 1.0)
        warm_up.append(draws)
        if round_ == _WARM_UP_ROUNDS // 2 and not jumps:
            # The curvature at the mode understates a skewed posterior; few draws cannot replace it, though.
            seen = np.concatenate(warm_up[2:])
            share = len(seen) / (len(seen) + 10 * len(x))
            covariance = (1 - share) * covariance + share * np.atleast_2d(np.cov(seen.T))
            whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    column, chain = int(np.searchsorted(floating, wanted)), []
    for _ in range(-(-size // _DRAWS_PER_ROUND)):
        draws = advance()[0]
        x = draws[-1]
        chain.append(draws[:, column].copy())
    return np.concatenate(chain)
