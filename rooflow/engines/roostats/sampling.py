"""Asimov data and toys, made directly from the pdfs' means."""

from collections.abc import Callable, Iterator

import numpy as np

from rooflow._types import Array
from rooflow._variables import variables_of
from rooflow.engines.roostats.factors import Data
from rooflow.engines.roostats.fitter import moved
from rooflow.engines.roostats.likelihood import Likelihood
from rooflow.engines.roostats.terms import Term
from rooflow.errors import ModelError

_TAIL = 25.0  # the rise of a constraint's NLL at which its table ends


def asimov(likelihood: Likelihood, point: Array) -> Data:
    """The data and global observables whose best fit is the point."""
    likelihood.variables.set(point)
    factors = likelihood.factors
    if factors.observed is not None:
        likelihood.measured.set(factors.observed.measured)
    try:
        measured = np.concatenate([[], *(term.expected() for term in factors.terms)])
    finally:
        likelihood.measured.read()
    likelihood.measured.set(measured)
    return Data(tuple(channel.expected() for channel in factors.channels), measured)


def toys(likelihood: Likelihood, point: Array, rng: np.random.Generator) -> Iterator[Data]:
    """Endless toys, global observables included."""
    likelihood.variables.set(point)
    samplers = [channel.sampler() for channel in likelihood.factors.channels]
    while True:
        likelihood.variables.set(point)
        measured = np.concatenate([[], *(term.draw(rng) for term in likelihood.factors.terms)])
        yield Data(tuple(draw(rng) for draw in samplers), measured)


def hybrid_toys(
    likelihood: Likelihood, observed: Data, point: Array, held: set[int], rng: np.random.Generator
) -> Iterator[Data]:
    """Endless toys with the observed global observables, each at new values of the constrained parameters.

    The parameters at the positions ``held`` keep the point's values.
    """
    factors = likelihood.factors
    likelihood.measured.set(observed.measured)
    priors = {i: _prior(likelihood, terms, point, i) for i, terms in _constraining(likelihood, held).items()}
    while True:
        drawn = point.copy()
        for index, quantile in priors.items():
            drawn[index] = quantile(rng.random())
        likelihood.variables.set(drawn)
        measured = observed.measured.copy()
        measured[: len(factors.readings)] = [reading.term.draw(rng)[0] for reading in factors.readings]
        yield Data(tuple(channel.sampler()(rng) for channel in factors.channels), measured)


def _constraining(likelihood: Likelihood, held: set[int]) -> dict[int, list[Term]]:
    found: dict[int, list[Term]] = {}
    for term in likelihood.factors.constraints:
        read = [likelihood.positions.get(leaf.GetName()) for leaf in variables_of(term.pdf)]
        free = [i for i in read if i is not None and i not in held and not likelihood.parameters[i].fixed]
        if len(free) > 1:
            names = ", ".join(repr(likelihood.parameters[index].name) for index in free)
            raise ModelError(f"hybrid toys cannot draw {names}, which share a constraint; use ordinary toys")
        for index in free:
            found.setdefault(index, []).append(term)
    return found


def _prior(likelihood: Likelihood, terms: list[Term], point: Array, index: int) -> Callable[[float], float]:
    """The quantile function of the constraints on one parameter, within its bounds."""
    parameter = likelihood.parameters[index]

    def nll(value: float) -> float:
        likelihood.variables.set(moved(point, index, value))
        return np.nan_to_num(sum(term.nll.getVal() for term in terms), nan=np.inf, posinf=np.inf)

    ends, ceiling = [], nll(point[index]) + _TAIL
    for sign, bound in ((-1, parameter.lower), (1, parameter.upper)):
        for step in 1e-9 * (abs(point[index]) or 1.0) * 2.0 ** np.arange(80):
            end = np.clip(point[index] + sign * step, parameter.lower, parameter.upper)
            if end == bound or nll(end) > ceiling:
                break
        else:
            raise ModelError(f"hybrid toys cannot draw {parameter.name!r} from a flat constraint; bound it")
        ends.append(end)
    # Fine near the point and coarser outwards, for the long tail of a log-normal.
    spacing = np.linspace(0, 1, 400) ** 3
    edges = np.unique([point[index] + (end - point[index]) * spacing for end in ends])
    values = np.array([nll(middle) for middle in (edges[1:] + edges[:-1]) / 2])
    shares = np.cumsum([0.0, *(np.exp(values.min() - values) * np.diff(edges))])
    return lambda share: float(np.interp(share * shares[-1], shares, edges))
