"""Binned models of templates with systematic variations, in HistFactory's likelihood."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import inf
from typing import Any, Literal

import numpy as np

from rooflow._types import Array
from rooflow.builders.arrays import as_array, as_binned, as_number
from rooflow.errors import ModelError, unknown
from rooflow.model import Model
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    Factor,
    Modifier,
    Normal,
    NormShift,
    Parameter,
    Poisson,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.histograms import Axes, Binned, check_same_bins, edges_of


@dataclass(frozen=True)
class Norm:
    """An uncertainty on a sample's size: relative, or as the factors ``down`` and ``up`` at -+1 sigma."""

    name: str
    size: float | None = None
    _: KW_ONLY
    down: float | None = None
    up: float | None = None


@dataclass(frozen=True)
class Shape:
    """A sample's yields at -1 and +1 sigma. A `Norm` of the same name shares the parameter."""

    name: str
    _: KW_ONLY
    down: Any
    up: Any


@dataclass(frozen=True)
class Free:
    """An unconstrained factor on a sample or, with ``per_bin``, on each of its bins."""

    name: str
    value: float = 1.0
    _: KW_ONLY
    bounds: tuple[float, float] = (0.0, inf)
    per_bin: bool = False


@dataclass(frozen=True)
class Sample:
    """Yields per bin, as numbers or a histogram.

    ``stat`` is their absolute statistical error. A histogram brings its own, unless ``stat=False``.
    """

    yields: Any
    _: KW_ONLY
    stat: Any = None
    modifiers: Sequence[Norm | Shape | Free] = ()


@dataclass(frozen=True)
class Channel:
    """A region. ``signal`` is a sample or a mapping of names to samples; plain yields serve as samples."""

    observed: Any
    signal: Any = None
    backgrounds: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    edges: Any = None


def templates(
    channels: Mapping[str, Channel],
    *,
    poi: str = "mu",
    stat_constraint: Literal["normal", "poisson"] = "normal",
) -> Model:
    """Channels of templates, where the POI scales every signal. Modifiers of one name are one parameter.

    In each bin the backgrounds that have statistical errors share one constrained factor, and the
    signals another. ``stat_constraint="normal"`` makes these pyhf's staterror.

    Examples
    --------
    >>> top = Sample([50, 52], stat=[3, 7], modifiers=[Norm("lumi", 0.02)])
    >>> model = templates({"sr": Channel(observed=[51, 48], signal=[12, 11], backgrounds={"top": top})})
    >>> [parameter.name for parameter in model.parameters]
    ['mu', 'stat_sr[0]', 'stat_sr[1]', 'lumi']
    """
    if stat_constraint not in ("normal", "poisson"):
        raise unknown("stat_constraint", stat_constraint, ("normal", "poisson"))
    if not isinstance(channels, Mapping) or not all(isinstance(c, Channel) for c in channels.values()):
        raise ModelError("templates needs a mapping of names to channels, such as {'sr': Channel(...)}")
    assembly, specs = _Assembly(poi, stat_constraint), []
    for name, channel in channels.items():
        try:
            specs.append(assembly.channel(name, channel))
        except ModelError as error:
            raise ModelError(f"channel {name!r}: {error}") from None
    return Model(BinnedSpec(tuple(specs), tuple(assembly.parameters.values()), (poi,)))


class _Assembly:
    def __init__(self, poi: str, stat_constraint: str) -> None:
        self._poi, self._stat_constraint = poi, stat_constraint
        self.parameters: dict[str, Parameter] = {}
        self._stat_sets: set[str] = set()
        self._axes: Axes = ()
        self._bins = 0

    def channel(self, name: str, channel: Channel) -> ChannelSpec:
        self._axes = () if channel.edges is None else (as_array("edges", channel.edges),)
        self._bins = len(as_binned("observed", channel.observed).values)
        observed = self._binned("observed", channel.observed).values
        if not isinstance(channel.backgrounds, Mapping):
            raise ModelError("its backgrounds need names; give them as {'name': sample}")
        signals = channel.signal
        if not isinstance(signals, Mapping):
            signals = {} if signals is None else {"signal": signals}
        if signals:
            self._declare(Parameter(self._poi, 1.0, lower=0.0))
        samples = self._samples(signals, f"stat_{name}_signal", [Factor(self._poi)])
        samples += self._samples(channel.backgrounds, f"stat_{name}", [])
        return ChannelSpec(name, observed, tuple(samples), edges_of(self._axes))

    def _binned(self, what: str, source: Any) -> Binned:
        binned = as_binned(what, source)
        if len(binned.values) != self._bins:
            raise ModelError(
                f"{what} has {len(binned.values)} bins but observed has {self._bins}; make them agree"
            )
        check_same_bins(what, binned.axes, self._axes)
        self._axes = self._axes or binned.axes
        return binned

    def _declare(self, parameter: Parameter) -> str:
        if self.parameters.setdefault(parameter.name, parameter) != parameter:
            raise ModelError(
                f"{parameter.name!r} is used with different kinds, values or bounds, "
                "which cannot be one parameter; rename one use or make them agree"
            )
        return parameter.name

    def _samples(self, given: Mapping[str, Any], stat_name: str, common: list[Modifier]) -> list[SampleSpec]:
        samples = {name: s if isinstance(s, Sample) else Sample(s) for name, s in given.items()}
        yields, errors = {}, {}
        for name, sample in samples.items():
            binned = self._binned(f"sample {name!r}", sample.yields)
            yields[name] = binned.values
            if sample.stat is None and binned.errors is not None:
                errors[name] = binned.errors
            elif sample.stat is True:
                raise ModelError(f"the stat of sample {name!r} is True; give the errors, or leave it out")
            elif sample.stat is not None and sample.stat is not False:
                errors[name] = self._binned(f"the stat of sample {name!r}", sample.stat).values
        stat = self._stat_factors(stat_name, [yields[name] for name in errors], list(errors.values()))
        specs = []
        for name, sample in samples.items():
            try:
                own = self._modifiers(sample, yields[name])
            except ModelError as error:
                raise ModelError(f"sample {name!r}: {error}") from None
            specs.append(SampleSpec(name, yields[name], (*common, *own, *(stat if name in errors else ()))))
        return specs

    def _stat_factors(self, name: str, yields: list[Array], errors: list[Array]) -> list[Modifier]:
        if not np.any(errors):
            return []
        if name in self._stat_sets:
            raise ModelError(
                f"its statistical errors would be named {name!r}, as others are; rename the channel"
            )
        self._stat_sets.add(name)
        names: list[str | None] = []
        for i, (total, error) in enumerate(
            zip(np.sum(yields, axis=0), np.hypot.reduce(np.abs(errors)), strict=True)
        ):
            if total == 0 or error == 0:
                names.append(None)
                continue
            sigma = float(error / abs(total))
            constraint = (
                Normal(1.0, sigma) if self._stat_constraint == "normal" else Poisson(sigma**-2, sigma**-2)
            )
            names.append(self._declare(Parameter(f"{name}[{i}]", 1.0, 0.0, constraint=constraint)))
        return [BinFactors(name, tuple(names))]

    def _modifiers(self, sample: Sample, nominal: Array) -> list[Modifier]:
        modifiers: dict[tuple[type, str], Modifier] = {}
        if not isinstance(sample.modifiers, Iterable):
            raise ModelError(f"its modifiers are {sample.modifiers!r}; give them in a list")
        for given in sample.modifiers:
            if not isinstance(given, Norm | Shape | Free):
                raise ModelError(f"{given!r} is not a modifier; use Norm, Shape or Free")
            if (type(given), given.name) in modifiers:
                raise ModelError(
                    f"the {type(given).__name__} {given.name!r} is listed twice; merge or rename"
                )
            modifiers[type(given), given.name] = self._modifier(given, nominal)
        return list(modifiers.values())

    def _modifier(self, given: Norm | Shape | Free, nominal: Array) -> Modifier:
        what = f"{type(given).__name__} {given.name!r}"
        if isinstance(given, Free):
            names = [f"{given.name}[{i}]" for i in range(self._bins)] if given.per_bin else [given.name]
            try:
                lower, upper = map(float, given.bounds)
            except (TypeError, ValueError):
                raise ModelError(f"{what} has the bounds {given.bounds!r}; give (lower, upper)") from None
            for name in names:
                self._declare(Parameter(name, as_number(what, given.value), lower, upper))
            return BinFactors(given.name, tuple(names)) if given.per_bin else Factor(given.name)
        self._declare(Parameter(given.name, 0.0, constraint=Normal()))
        if isinstance(given, Shape):
            down, up = (self._binned(what, side).values - nominal for side in (given.down, given.up))
            return ShapeShift(given.name, down, up)
        if given.size is None and given.down is not None and given.up is not None:
            return NormShift(given.name, as_number(what, given.down), as_number(what, given.up))
        if given.size is None or given.down is not None or given.up is not None:
            raise ModelError(f"{what} needs either a size or both down and up")
        size = as_number(what, given.size)
        if abs(size) > 1:
            raise ModelError(
                f"{what} has the size {size:g}; give a fraction (0.05 for 5%), or down and up factors"
            )
        return NormShift(given.name, 1 - size, 1 + size)
