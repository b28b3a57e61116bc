"""Asimov data and toys, made directly from the pdfs' means."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from rooflow._types import Array
from rooflow._variables import variables_of
from rooflow.engines.densities.event_channels import UnbinnedChannel
from rooflow.engines.densities.factors import Data
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.quantiles import quantile_function
from rooflow.engines.densities.region import moved
from rooflow.engines.densities.terms import Term
from rooflow.engines.stops import Stop
from rooflow.errors import ModelError
from rooflow.workspace.rows import Events

type Sampler = Callable[[np.random.Generator], Data]

_MAX_REMEMBERED = 100_000
_MAX_NUMBERS = 32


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


def with_stand_ins(likelihood: Likelihood, seen: Data, point: Array) -> Data:
    """The data, with the expectation at a point in the blind channels."""
    factors, expected, measured = likelihood.factors, asimov(likelihood, point), seen.measured.copy()
    blind = [c.source.is_blind for c in factors.channels] + [r.source.is_blind for r in factors.readings]
    if sum(blind) != len(likelihood.model.blind_channels):
        raise ModelError("the blind channels cannot be told apart from the others here; mask them instead")
    readings = np.flatnonzero(blind[len(factors.channels) :])
    measured[readings] = expected.measured[readings]
    return Data(tuple((expected if blind[i] else seen).events[i] for i in range(len(seen.events))), measured)


def sampler(likelihood: Likelihood, point: Array) -> Sampler:
    """What draws toys, global observables included."""
    likelihood.move(point, likelihood.stored_measurements)
    terms = [term.sampler() for term in likelihood.factors.terms]
    channels = [channel.sampler() for channel in likelihood.factors.channels]

    def toy(rng: np.random.Generator) -> Data:
        likelihood.move(point, likelihood.stored_measurements)
        measured = np.concatenate([[], *(draw(rng) for draw in terms)])
        return Data(tuple(draw(rng) for draw in channels), measured)

    return toy


def bootstrapped(likelihood: Likelihood, observed: Data, point: Array, rng: np.random.Generator) -> Data:
    """The data with each event taken a Poisson number of times, and with new measured values."""
    if not all(isinstance(channel, UnbinnedChannel) for channel in likelihood.factors.channels):
        raise ModelError("a bootstrap needs single events, and these data are in bins; leave it out")
    likelihood.move(point, likelihood.stored_measurements)
    measured, copies = np.concatenate([[], *(term.sampler()(rng) for term in likelihood.factors.terms)]), []
    for columns, weights, variances in observed.events:
        times = rng.poisson(1.0, len(weights))
        copies.append(Events(columns, weights * times, None if variances is None else variances * times))
    return Data(tuple(copies), measured)


def hybrid_toys(
    likelihood: Likelihood, observed: Data, point: Array, held: Collection[int], rng: np.random.Generator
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
        measured[: len(factors.readings)] = [reading.term.sampler()(rng)[0] for reading in factors.readings]
        yield Data(tuple(channel.sampler()(rng) for channel in factors.channels), measured)


def _constraining(likelihood: Likelihood, held: Collection[int]) -> dict[int, list[Term]]:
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
        return float(np.nan_to_num(sum(term.nll.getVal() for term in terms), nan=np.inf, posinf=np.inf))

    return quantile_function(nll, point[index], (parameter.lower, parameter.upper), parameter.name)


class Remembering:
    """A statistic that is computed once for each small data set. Those of few counts recur often."""

    def __init__(self) -> None:
        self._question: object = None
        self._known: dict[bytes, float] = {}
        self.stops: set[Stop] = set()
        """What held the fits behind the values that are known."""

    def wrapped(self, question: object, statistic: Callable[..., float]) -> Callable[[Data], float]:
        """``statistic`` with a memory, which lasts while the same ``question`` is asked."""
        if question != self._question:
            self._question, self._known, self.stops = question, {}, set()

        def remembered(data: Data) -> float:
            parts = [data.measured, *(array for events in data.events for array in events[:2])]
            if sum(part.size for part in parts) > _MAX_NUMBERS:
                return statistic(data, stops=self.stops)
            key = b"".join(part.tobytes() + bytes([part.size]) for part in parts)
            if key not in self._known:
                if len(self._known) >= _MAX_REMEMBERED:
                    self._known.clear()
                self._known[key] = statistic(data, stops=self.stops)
            return self._known[key]

        return remembered
