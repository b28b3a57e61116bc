"""Merging the bins of a spec's channels, and setting some apart."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from math import inf, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflow import _arguments as check
from rooflow._matching import family
from rooflow._types import Array
from rooflow.errors import ModelError, naming, unknown
from rooflow.spec.binned import BinnedSpec, ChannelSpec, SampleSpec, Simulation
from rooflow.spec.constraints import Constraint, LogNormal, Normal, Poisson
from rooflow.spec.edits import used_parameters, with_channels, without_parameters
from rooflow.spec.modifiers import BinFactors, BinFormulas, Modifier, ShapeShift
from rooflow.spec.parameters import Parameter

_OF_EMPTY_BINS = "_empty"  # how the name of their pulls ends
_EMPTY = 1e-12  # stands for a factor that was measured as zero, so that its error is not lost

type _Cuts = NDArray[np.intp]
"""The first bin of each new one, and then the number of bins."""


def rebinned(spec: BinnedSpec, edges: Mapping[str, Any]) -> BinnedSpec:
    """The spec in which these channels have only some of their edges."""
    known, channels = {parameter.name: parameter for parameter in spec.parameters}, list(spec.channels)
    origins: dict[str, set[str]] = {}
    for place, channel in enumerate(spec.channels):
        if channel.name in edges:
            with naming(f"channel {channel.name!r}"):
                merging = _Merging(channel, _cuts(channel, edges[channel.name]), known)
                elsewhere = used_parameters([*channels[:place], *channels[place + 1 :]]) | set(spec.pois)
                if shared := sorted(merging.replaced & elsewhere):
                    raise ModelError(
                        f"{shared[0]!r} belongs to one of its bins, and is a POI or part of another channel "
                        "too; build the model with the new bins"
                    )
                known = {name: p for name, p in known.items() if name not in merging.replaced}
                channels[place] = merging.merged(known.keys())
            known |= merging.made
            origins |= merging.origins
    groups = {
        group: (
            *(n for n in members if n in known and n not in origins),
            *(n for n, old in origins.items() if old & set(members)),
        )
        for group, members in spec.groups.items()
    }
    # A note on a channel's statistical errors speaks of its bins by their old numbers.
    old = tuple(f"'stat_{name}{part}'," for name in edges for part in ("", "_signal"))
    spec = replace(
        spec, notes=tuple(f"before rebinning, {n}" if n.startswith(old) else n for n in spec.notes)
    )
    # Parameters of pooled errors that have lost their bin go in the last step.
    return with_channels(replace(spec, parameters=tuple(known.values()), groups=groups), channels)


def _cuts(channel: ChannelSpec, given: Any) -> _Cuts:
    bins = len(channel.observed)
    if check.is_number(given) and given == 1:
        return np.array([0, bins])
    own = np.arange(bins + 1.0) if channel.edges is None else channel.edges
    wanted = np.ravel(check.numbers("edges", given))
    cuts = np.abs(wanted[:, None] - own).argmin(axis=1)
    is_near = np.abs(own[cuts] - wanted) <= 1e-4 * np.diff(own).min()
    if not (len(cuts) > 1 and is_near.all() and (np.diff(cuts) > 0).all() and cuts[-1] - cuts[0] == bins):
        shown = np.array2string(own, separator=", ", threshold=20, formatter={"all": "{:g}".format})
        raise ModelError(f"its edges are {shown}; keep some of them in order, with the first and the last")
    return cuts


class _Merging:
    """A channel's bins, with one new parameter for those that a set of factors has in the bins that merge."""

    def __init__(self, channel: ChannelSpec, cuts: _Cuts, known: Mapping[str, Parameter]) -> None:
        self._channel, self._cuts, self._known = channel, cuts, known
        for sample in channel.samples:
            if any(isinstance(m, BinFormulas) for m in sample.modifiers):
                raise ModelError(
                    f"{sample.name!r} has a formula for each bin; build the model with the new bins"
                )
        factors = [m for sample in channel.samples for m in sample.modifiers if isinstance(m, BinFactors)]
        self.replaced = {name for m in factors for name in m.parameters if name}
        self._pulls: dict[str, Array] = defaultdict(lambda: np.zeros(len(channel.observed)))
        self.made: dict[str, Parameter] = {}
        self.origins: dict[str, set[str]] = {}

    def _summed(self, values: Array) -> Array:
        return np.add.reduceat(values, self._cuts[:-1])

    def merged(self, taken: Any) -> ChannelSpec:
        channel, centres = self._channel, {name: self._known[name].centre for name in self.replaced}
        plain = self._lowered([_without_factors(sample, centres) for sample in channel.samples])
        sets: dict[str, list[tuple[str, BinFactors]]] = defaultdict(list)
        for sample in channel.samples:
            for m in sample.modifiers:
                if isinstance(m, BinFactors):
                    sets[m.name].append((sample.name, m))
        factors: dict[str, list[Modifier]] = defaultdict(list)
        for name, uses in sets.items():
            is_taken = any(f"{name}[{i}]" in taken for i in range(len(self._cuts)))
            made = self._factors(f"{name}_{channel.name}" if is_taken else name, uses, plain)
            for sample_name in dict(uses):
                factors[sample_name] += made
        pooled = channel.pooled_errors
        return replace(
            channel,
            observed=self._summed(channel.observed),
            samples=tuple(self._sample(sample, factors[name]) for name, sample in plain.items()),
            edges=None if channel.edges is None else channel.edges[self._cuts],
            pooled_errors=pooled
            and tuple(next(filter(None, pooled[a:b]), None) for a, b in pairwise(self._cuts)),
        )

    def _lowered(self, samples: list[SampleSpec]) -> dict[str, SampleSpec]:
        """By name. Negative yields that were raised are restored where their neighbours make up for them.

        The pull that stands for such a bin's error becomes part of the factor on the merged bin.
        """
        simulated = [(sample, own) for sample in samples if (own := sample.simulation)]
        sizes, found = np.diff(self._cuts), {sample.name: sample for sample in samples}
        raw = sum((sample.nominal - own.raised for sample, own in simulated), 0 * self._channel.observed)
        is_filled = np.repeat((self._summed(raw) > 0) & (sizes > 1), sizes)
        for sample, own in simulated:
            kept: list[Modifier] = []
            for m in sample.modifiers:
                if isinstance(m, ShapeShift) and self._is_absorbed(m, is_filled):
                    self._pulls[family(m.parameter).removesuffix(_OF_EMPTY_BINS)] += m.up
                else:
                    kept.append(m)
            found[sample.name] = replace(
                sample,
                nominal=sample.nominal - own.raised * is_filled,
                modifiers=tuple(kept),
                simulation=own._replace(raised=own.raised * ~is_filled),
            )
        return found

    def _is_absorbed(self, shift: ShapeShift, is_filled: NDArray[np.bool_]) -> bool:
        """Whether it is the pull of an empty bin that joins a bin with a factor of the same set."""
        name, places = family(shift.parameter), np.flatnonzero(shift.up)
        if not name.endswith(_OF_EMPTY_BINS) or len(places) != 1 or not is_filled[places[0]]:
            return False
        new = np.searchsorted(self._cuts, places[0], side="right")
        partners = (
            f"{name.removesuffix(_OF_EMPTY_BINS)}[{i}]" for i in range(*self._cuts[new - 1 : new + 1])
        )
        floating = [n for n in partners if n in self.replaced and not self._known[n].fixed]
        return bool(floating) and not self._known[shift.parameter].fixed

    def _sample(self, sample: SampleSpec, factors: list[Modifier]) -> SampleSpec:
        nominal = self._summed(sample.nominal)

        def side(shift: Array) -> Array:
            if not sample.log_morphing:
                return self._summed(shift)
            varied = self._summed(sample.nominal * np.exp(shift))
            return np.log(np.divide(varied, nominal, out=np.ones(len(nominal)), where=varied * nominal > 0))

        modifiers = [
            replace(m, down=side(m.down), up=side(m.up)) if isinstance(m, ShapeShift) else m
            for m in sample.modifiers
        ]
        errors = sample.errors
        if errors is not None:  # a bin that is not pooled has its error in factors
            is_pooled = [name is not None for name in self._channel.pooled_errors] or True
            errors = np.sqrt(self._summed(errors**2 * is_pooled))
        own = sample.simulation
        own = own and Simulation(np.sqrt(self._summed(own.errors**2)), self._summed(own.raised))
        return replace(
            sample, nominal=nominal, modifiers=(*modifiers, *factors), errors=errors, simulation=own
        )

    def _factors(
        self, name: str, uses: list[tuple[str, BinFactors]], samples: Mapping[str, SampleSpec]
    ) -> list[Modifier]:
        """For each kind of constraint, since pyhf has only one in a set."""
        totals = self._summed(np.sum([samples[sample].nominal for sample in dict(uses)], axis=0))
        kinds: dict[type, list[str | None]] = defaultdict(lambda: [None] * len(totals))
        added = self._summed(self._pulls[uses[0][1].name] ** 2)
        for new, (first, last) in enumerate(pairwise(self._cuts)):
            events: dict[str, float] = defaultdict(float)
            for sample, m in uses:
                for i in range(first, last):
                    if (old := m.parameters[i]) and not self._known[old].fixed:
                        events[old] += samples[sample].nominal[i]
            if parameter := self._parameter(f"{name}[{new}]", events, totals[new], added[new]):
                self.made[parameter.name], self.origins[parameter.name] = parameter, set(events)
                kinds[type(parameter.constraint)][new] = parameter.name
        return [BinFactors(name, tuple(names)) for names in kinds.values()]

    def _parameter(
        self, name: str, events: Mapping[str, float], total: float, added: float
    ) -> Parameter | None:
        """The factor around 1 with the ``added`` variance and that of the old ones, on these ``events``."""
        old = [self._known[each] for each in events]
        if not old:
            return None
        if not all(p.constraint for p in old):
            return Parameter(name, 1.0, 0.0 if all(p.lower >= 0 for p in old) else -inf)
        priors = [prior for p in old if (prior := p.prior) and not (p.constraint and p.constraint.spans)]
        if len(priors) < len(old):
            raise ModelError("its bins share a constraint; build the model with the new bins")
        pairs = zip(priors, events.values(), strict=True)
        error = sqrt(added + sum((prior.width * own / (prior.centre or _EMPTY)) ** 2 for prior, own in pairs))
        if not error:
            return None
        if abs(total) < 1e-4 * error:
            raise ModelError(f"{name!r} would be a factor on no events; merge that bin with more neighbours")
        return Parameter(name, 1.0, 0.0, constraint=_like({type(p) for p in priors}, error / abs(total)))


def _without_factors(sample: SampleSpec, centres: Mapping[str, float]) -> SampleSpec:
    return without_parameters(sample, {name: centre or _EMPTY for name, centre in centres.items()})


def _like(kinds: set[type], error: float) -> Constraint:
    if kinds == {Poisson}:
        return Poisson(error**-2, error**-2)
    return LogNormal(1.0, float(np.exp(error))) if kinds == {LogNormal} else Normal(1.0, error)


def with_bins_apart(spec: BinnedSpec, bins: Mapping[str, Any]) -> tuple[BinnedSpec, list[str]]:
    """The same likelihood, with channels cut into runs of bins; and the names of the runs of these bins."""
    channels, names, chosen = [], [], _chosen_bins(spec, bins)
    for channel in spec.channels:
        is_chosen = chosen[channel.name]
        size = len(is_chosen)
        cuts = [0, *(np.flatnonzero(np.diff(is_chosen)) + 1).tolist(), size]
        runs = [channel] if len(cuts) == 2 else [_run(channel, *ends) for ends in pairwise(cuts)]
        channels += runs
        names += [run.name for run, first in zip(runs, cuts, strict=False) if is_chosen[first]]
    return replace(spec, channels=tuple(channels)), names


def _origin(name: str) -> tuple[str, int]:
    """The channel that a run of bins is from, and its first bin there."""
    found = re.fullmatch(r"(.+)\[(\d+):\d+\]", name)
    return (found[1], int(found[2])) if found else (name, 0)


def _chosen_bins(spec: BinnedSpec, bins: Mapping[str, Any]) -> dict[str, NDArray[np.bool_]]:
    """By channel. The bins of one that has been cut up keep their numbers."""
    chosen = {channel.name: np.zeros(len(channel.observed), bool) for channel in spec.channels}
    for name, given in bins.items():
        runs = {name: 0} if name in chosen else {n: _origin(n)[1] for n in chosen if _origin(n)[0] == name}
        if not runs:
            raise unknown("channel", name, chosen)
        places = {start + i: (run, i) for run, start in runs.items() for i in range(len(chosen[run]))}
        size = max(places) + 1
        for each in given if isinstance(given, Iterable) else [given]:
            index = check.whole_number(f"a bin of {name!r}", each, -size, size - 1) % size
            if index not in places:
                raise ModelError(f"bin {index} of {name!r} is masked already; leave it out")
            chosen[places[index][0]][places[index][1]] = True
    return chosen


def _run(channel: ChannelSpec, first: int, last: int) -> ChannelSpec:
    part, samples = slice(first, last), []
    for sample in channel.samples:
        if sample.normalised and any(isinstance(m, ShapeShift) for m in sample.modifiers):
            raise ModelError(
                f"the shapes of {sample.name!r} are normalised over all bins of {channel.name!r}, so none "
                "can be set apart; mask or blind the whole channel"
            )
        modifiers: list[Modifier] = []
        for m in sample.modifiers:
            if isinstance(m, ShapeShift):
                modifiers += [replace(m, down=m.down[part], up=m.up[part])] * bool(
                    m.down[part].any() or m.up[part].any()
                )
            elif isinstance(m, BinFactors):
                modifiers += [replace(m, parameters=m.parameters[part])] * any(m.parameters[part])
            elif isinstance(m, BinFormulas):
                modifiers.append(replace(m, expressions=m.expressions[part]))
            else:
                modifiers.append(m)
        errors = None if sample.errors is None else sample.errors[part]
        own = sample.simulation and Simulation(*(each[part] for each in sample.simulation))
        samples.append(
            replace(
                sample,
                nominal=sample.nominal[part],
                modifiers=tuple(modifiers),
                errors=errors,
                simulation=own,
            )
        )
    whole, start = _origin(channel.name)
    return replace(
        channel,
        name=f"{whole}[{start + first}:{start + last}]",
        observed=channel.observed[part],
        samples=tuple(samples),
        edges=None if channel.edges is None else channel.edges[first : last + 1],
        pooled_errors=channel.pooled_errors[part],
    )
