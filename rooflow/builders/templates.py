"""Binned models of templates with systematic variations, in HistFactory's likelihood."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from math import inf
from typing import Any, Literal

import numpy as np

from rooflow import _arguments
from rooflow._types import Array
from rooflow.builders.arrays import as_array, as_binned, as_number
from rooflow.builders.stat_errors import with_stat_errors
from rooflow.errors import ModelError, naming
from rooflow.model import Model
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    FormulaFactor,
    Modifier,
    Normal,
    NormShift,
    Parameter,
    SampleSpec,
    ShapeShift,
    parse_formula,
)
from rooflow.spec import Factor as PlainFactor
from rooflow.spec.histograms import (
    Axes,
    Binned,
    LabelOrder,
    as_floats,
    axis_title,
    check_same_bins,
    edges_of,
    error_notes,
    observation_notes,
)
from rooflow.spec.modifiers import parameters_of


@dataclass(frozen=True)
class Norm:
    """An uncertainty on the size of a sample, which scales all its bins alike.

    Give either ``size``, or both ``down`` and ``up``.

    Parameters
    ----------
    name
        The name of the nuisance parameter, which has a unit Gaussian constraint. Every `Norm` and `Shape`
        of this name shares it, in all samples and channels.
    size
        The relative uncertainty. 0.05 means the factors 0.95 at -1 sigma and 1.05 at +1 sigma.
    down, up
        The factors on the sample at -1 and at +1 sigma, such as 0.9 and 1.2.

    Examples
    --------
    >>> from rooflow import yields
    >>> top = Sample([100], modifiers=[Norm("lumi", 0.05)])
    >>> model = templates({"sr": Channel([104], signal=[10], backgrounds={"top": top})})
    >>> round(yields(model, fit=False).total("top").error)
    5
    """

    name: str
    size: float | None = None
    _: KW_ONLY
    down: float | None = None
    up: float | None = None


@dataclass(frozen=True)
class Shape:
    """An uncertainty that changes each bin of a sample in its own way.

    If only one side is given, the other has the opposite difference from the nominal yields.

    Parameters
    ----------
    name
        The name of the nuisance parameter, which has a unit Gaussian constraint. Every `Shape` and `Norm`
        of this name shares it, in all samples and channels.
    down, up
        The yields of the sample at -1 and at +1 sigma, as numbers or a histogram. They are whole yields,
        not differences, and are not rescaled to the nominal total.

    Examples
    --------
    >>> top = Sample([50, 28], modifiers=[Shape("jes", down=[48, 26], up=[52, 31])])
    >>> model = templates({"sr": Channel([55, 36], signal=[4, 9], backgrounds={"top": top})})
    >>> [parameter.name for parameter in model.parameters]
    ['mu', 'jes']
    """

    name: str
    _: KW_ONLY
    down: Any = None
    up: Any = None


class Factor:
    """A factor on a sample that is a formula of free parameters, as for a coupling or an interference.

    Parameters
    ----------
    formula
        Such as ``"1 + 0.2*c + c*c"``.
    **variables
        ``(start, lower, upper)`` for each parameter, or a number for a constant. A signal whose formula has
        the POI is not scaled by that again.

    Examples
    --------
    >>> from rooflow import fit
    >>> top = Sample([100], modifiers=[Factor("1 + c*c", c=(0.5, 0, 5))])
    >>> round(fit(templates({"sr": Channel([125], backgrounds={"top": top})}, poi="c")).values["c"], 3)
    0.5
    """

    def __init__(self, formula: str, /, **variables: Any) -> None:
        self.name = _arguments.name("the formula", formula)
        self.expression = parse_formula(formula, list(variables))
        self.parameters = []
        for name, given in variables.items():
            numbers = as_floats(given)
            if name not in self.expression.variables():
                raise ModelError(f"the formula {formula!r} does not use {name!r}; leave that out")
            if numbers is None or numbers.shape not in ((1,), (3,)):
                raise _arguments.refused(
                    repr(name), given, "(start, lower, upper), or a number for a constant"
                )
            self.parameters.append(Parameter(name, *numbers.tolist(), fixed=len(numbers) == 1))  # type: ignore[misc]

    def __repr__(self) -> str:
        return f"Factor({self.name!r})"


@dataclass(frozen=True)
class Free:
    """A factor on a sample that has no constraint, so that the data alone determine it.

    Parameters
    ----------
    name
        The name of the parameter. All samples with a `Free` of this name share it.
    value
        The nominal value, at which fits start.
    bounds
        The lowest and the highest value. By default the factor is only kept from being negative.
    per_bin
        Whether each bin has a factor of its own, named ``name[0]``, ``name[1]`` and so on.

    Examples
    --------
    >>> from rooflow import fit
    >>> top = Sample([100], modifiers=[Free("k_top")])
    >>> control = Channel([120], backgrounds={"top": top})
    >>> search = Channel([130], signal=[10], backgrounds={"top": top})
    >>> round(fit(templates({"cr": control, "sr": search})).values["k_top"], 2)
    1.2
    """

    name: str
    value: float = 1.0
    _: KW_ONLY
    bounds: tuple[float, float] = (0.0, inf)
    per_bin: bool = False


@dataclass(frozen=True)
class Sample:
    """The prediction for one process in one channel, with its uncertainties.

    Parameters
    ----------
    yields
        The expected events in each bin, as numbers or a histogram.
    stat
        The absolute statistical error of each yield, as from a limited simulation. By default a histogram
        brings its own errors, and plain numbers have none. False leaves out those of a histogram.
    modifiers
        A list of the `Norm`, `Shape`, `Free` and `Factor` objects that act on the sample.

    Examples
    --------
    >>> top = Sample([50], stat=[3], modifiers=[Norm("lumi", 0.02)])
    >>> model = templates({"sr": Channel([51], signal=[12], backgrounds={"top": top})})
    >>> [parameter.name for parameter in model.parameters]
    ['mu', 'stat_sr[0]', 'lumi']
    """

    yields: Any
    _: KW_ONLY
    stat: Any = None
    modifiers: Sequence[Norm | Shape | Free | Factor] = ()


@dataclass(frozen=True)
class Channel:
    """One region of an analysis, with its data and its samples, to be given to `templates`.

    Wherever a `Sample` is expected, a list of yields or a histogram will do.

    Parameters
    ----------
    observed
        The observed count in each bin, as numbers or a histogram.
    signal
        A `Sample`, or a mapping of names to samples, which the parameter of interest scales. By default
        the channel has no signal.
    backgrounds
        A mapping of names to samples.
    edges
        The edges of the bins, one more than there are bins. By default they are those of the histograms,
        if any are given.
    role
        ``"fit"``, or ``"validation"`` for a channel that `yields` predicts but that is never fitted.
    title
        The title of the axis, such as ``"mass [GeV]"``. By default it is that of the histograms.

    Examples
    --------
    >>> search = Channel([12, 7], signal=[2, 3], backgrounds={"top": [9, 5]}, edges=[0, 100, 200])
    >>> check = Channel([40], backgrounds={"top": [38]}, role="validation")
    >>> templates({"sr": search, "vr": check}).validation_channels
    ('vr',)
    """

    observed: Any
    signal: Any = None
    backgrounds: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    edges: Any = None
    role: Literal["fit", "validation"] = "fit"
    title: str | None = None


def templates(
    channels: Mapping[str, Channel],
    *,
    poi: str | Sequence[str] = "mu",
    stat_constraint: Literal["normal", "poisson"] = "normal",
) -> Model:
    """Channels of templates, where the POI scales every signal. Modifiers of one name are one parameter.

    Parameters
    ----------
    channels
        The channels by name.
    poi
        The name of the factor on all signals. With a list, as in unfolding, there is no such factor, and
        each name is that of a `Free` or in a `Factor`.
    stat_constraint
        In each bin the backgrounds that have statistical errors share one factor with this constraint,
        and the signals another. ``"normal"`` makes these pyhf's staterror. Where the yield is zero or
        negative, the error is added in events instead.

    Returns
    -------
    Model
        Its ``notes`` name the bins and histograms whose errors needed a rule.

    Examples
    --------
    >>> top = Sample([50, 52], stat=[3, 7], modifiers=[Norm("lumi", 0.02)])
    >>> model = templates({"sr": Channel(observed=[51, 48], signal=[12, 11], backgrounds={"top": top})})
    >>> [parameter.name for parameter in model.parameters]
    ['mu', 'stat_sr[0]', 'stat_sr[1]', 'lumi']
    """
    _arguments.choice("stat_constraint", stat_constraint, ("normal", "poisson"))
    pois = tuple(dict.fromkeys(_arguments.names("poi", poi)))
    if not isinstance(channels, Mapping) or not all(isinstance(c, Channel) for c in channels.values()):
        raise ModelError("templates needs a mapping of names to channels, such as {'sr': Channel(...)}")
    assembly, specs = _Assembly(pois, isinstance(poi, str), stat_constraint), []
    for name, channel in channels.items():
        with naming(f"channel {name!r}"):
            specs.append(assembly.channel(name, channel))
    notes = tuple(dict.fromkeys([*assembly.notes, *error_notes(assembly.sources)]))
    parameters = assembly.parameters()
    for name in () if isinstance(poi, str) else pois:
        _arguments.choice("parameter", name, [parameter.name for parameter in parameters])
    return Model(BinnedSpec(tuple(specs), parameters, pois, notes=notes))


def _parameters_in(samples: Sequence[SampleSpec]) -> list[str]:
    return [name for sample in samples for m in sample.modifiers for name in parameters_of(m)]


class _Assembly:
    def __init__(self, pois: Sequence[str], scales_signals: bool, stat_constraint: str) -> None:
        self._pois, self._scales_signals, self._stat_constraint = pois, scales_signals, stat_constraint
        self._title = ""
        self._declared: dict[str, Parameter] = {}
        self._listed: dict[str, None] = {}  # their names, in the model's order
        self.notes: list[str] = []
        self.sources: list[tuple[str, Binned]] = []  # of the samples that were given no errors
        self._stat_sets: set[str] = set()
        self._axes: Axes = ()
        self._bins = 0
        self._order = LabelOrder()

    def parameters(self) -> tuple[Parameter, ...]:
        # A formula may give the factor on the signals its range.
        return tuple(self._declared.get(name) or Parameter(name, 1.0, lower=0.0) for name in self._listed)

    def channel(self, name: str, channel: Channel) -> ChannelSpec:
        self._axes = () if channel.edges is None else (as_array("edges", channel.edges),)
        self._bins = len(as_binned("observed", channel.observed).values)
        self._order, self._title = LabelOrder(), ""
        observed = self._binned("observed", channel.observed)
        self.notes += observation_notes(observed)
        if not isinstance(channel.backgrounds, Mapping):
            raise ModelError("its backgrounds need names; give them as {'name': sample}")
        signals = channel.signal
        if not isinstance(signals, Mapping):
            signals = {} if signals is None else {"signal": signals}
        signal = self._templates(signals)
        common = {sample.name: self._scaling(sample) for sample in signal}
        self._listed |= dict.fromkeys(self._pois if any(common.values()) else ())
        background = self._templates(channel.backgrounds)
        samples = self._samples(signal, f"stat_{name}_signal", common, background)
        samples += self._samples(background, f"stat_{name}", {}, [])
        role = _arguments.choice("role", channel.role, ("fit", "validation"))
        title = self._title if channel.title is None else _arguments.text("title", channel.title)
        edges = edges_of(self._axes)
        return ChannelSpec(
            name, observed.values, tuple(samples), edges, validation=role == "validation", title=title
        )

    def _scaling(self, signal: SampleSpec) -> list[Modifier]:
        """The factor that a signal gets, unless it has a POI of its own."""
        own = [m for m in signal.modifiers if not set(parameters_of(m)).isdisjoint(self._pois)]
        if not self._scales_signals and not own:
            raise ModelError(
                f"signal {signal.name!r} has none of the POIs; give it a Free or a Factor with one"
            )
        if self._scales_signals and not all(isinstance(m, FormulaFactor) for m in own):
            raise ModelError(
                f"sample {signal.name!r}: {self._pois[0]!r} scales every signal already; remove the Free, "
                "or rename it"
            )
        return [] if own else [PlainFactor(self._pois[0])]

    def _binned(self, what: str, source: Any) -> Binned:
        binned = as_binned(what, source)
        if len(binned.values) != self._bins:
            raise ModelError(
                f"{what} has {len(binned.values)} bins but observed has {self._bins}; make them agree"
            )
        check_same_bins(what, binned.axes, self._axes)
        self._axes, self._title = self._axes or binned.axes, self._title or axis_title(source)
        return self._order.check(what, binned)

    def _declare(self, parameter: Parameter) -> str:
        if self._declared.setdefault(parameter.name, parameter) != parameter:
            raise ModelError(
                f"{parameter.name!r} is used with different kinds, values or bounds, "
                "which cannot be one parameter; rename one use or make them agree"
            )
        return parameter.name

    def _templates(self, given: Mapping[str, Any]) -> list[SampleSpec]:
        """The samples' yields, statistical errors and own modifiers."""
        specs = []
        for name, source in given.items():
            if isinstance(source, tuple) and len(source) == self._bins == 2:
                raise ModelError(
                    f"sample {name!r} is {source!r:.60}, which could be two bins or a yield and its error; "
                    "write bins as a list, and errors as Sample(yields, stat=errors)"
                )
            sample = source if isinstance(source, Sample) else Sample(source)
            binned = self._binned(f"sample {name!r}", sample.yields)
            errors = self._errors(name, sample.stat, binned)
            with naming(f"sample {name!r}"):
                own = self._modifiers(sample, binned.values)
            specs.append(SampleSpec(name, binned.values, tuple(own), errors=errors))
        return specs

    def _errors(self, name: str, stat: Any, yields: Binned) -> Array | None:
        if stat is None:
            self.sources.append((name, yields))
            return yields.errors
        if stat is False:
            return None
        what = f"the stat of sample {name!r}"
        if stat is True:
            raise ModelError(f"{what} is True; give the errors, or leave it out")
        errors = self._binned(what, stat).values
        if (errors < 0).any():
            raise ModelError(f"{what} is negative in bin {np.argmax(errors < 0)}; give the errors' sizes")
        return errors

    def _samples(
        self,
        templates: list[SampleSpec],
        stat_name: str,
        common: Mapping[str, list[Modifier]],
        beneath: list[SampleSpec],
    ) -> list[SampleSpec]:
        """The signals or the backgrounds, with all their modifiers. They add to those ``beneath``."""
        starts = {n: self._declared[n].value for n in _parameters_in([*beneath, *templates])}
        stat = with_stat_errors(templates, stat_name, self._stat_constraint, beneath, starts)
        if stat.parameters:
            if stat_name in self._stat_sets:
                raise ModelError(
                    f"its statistical errors would be named {stat_name!r}, as others are; rename the channel"
                )
            self._stat_sets.add(stat_name)
        for parameter in stat.parameters:
            self._declare(parameter)
        self.notes += stat.notes
        self._listed |= dict.fromkeys([*(p.name for p in stat.parameters), *_parameters_in(templates)])
        return [
            replace(s, modifiers=(*common.get(s.name, ()), *s.modifiers), errors=None) for s in stat.samples
        ]

    def _modifiers(self, sample: Sample, nominal: Array) -> list[Modifier]:
        modifiers: dict[tuple[type, str], Modifier] = {}
        # An iterator would be empty when the sample is used again.
        if not isinstance(sample.modifiers, Collection):
            raise ModelError(f"its modifiers are {sample.modifiers!r}; give them in a list")
        for given in sample.modifiers:
            if not isinstance(given, Norm | Shape | Free | Factor):
                raise ModelError(f"{given!r} is not a modifier; use Norm, Shape, Free or Factor")
            _arguments.name(f"the name of a {type(given).__name__}", given.name)
            if (type(given), given.name) in modifiers:
                raise ModelError(
                    f"the {type(given).__name__} {given.name!r} is listed twice; merge or rename"
                )
            modifiers[type(given), given.name] = self._modifier(given, nominal)
        return list(modifiers.values())

    def _modifier(self, given: Norm | Shape | Free | Factor, nominal: Array) -> Modifier:
        if isinstance(given, Factor):
            for parameter in given.parameters:
                self._declare(parameter)
            return FormulaFactor(given.name, given.expression)
        what = f"{type(given).__name__} {given.name!r}"
        if isinstance(given, Free):
            per_bin = _arguments.flag(f"per_bin of {what}", given.per_bin)
            names = [f"{given.name}[{i}]" for i in range(self._bins)] if per_bin else [given.name]
            bounds = as_floats(given.bounds)
            if bounds is None or bounds.shape != (2,) or np.isnan(bounds).any():
                raise ModelError(f"{what} has the bounds {given.bounds!r}; give (lower, upper)")
            lower, upper = bounds.tolist()
            for name in names:
                self._declare(Parameter(name, as_number(what, given.value), lower, upper))
            return BinFactors(given.name, tuple(names)) if given.per_bin else PlainFactor(given.name)
        self._declare(Parameter(given.name, 0.0, constraint=Normal()))
        if isinstance(given, Shape):
            sides = {"down": given.down, "up": given.up}
            shifts = {
                key: self._binned(what, own).values - nominal for key, own in sides.items() if own is not None
            }
            if not shifts:
                raise ModelError(f"{what} has no yields; give up, down or both")
            mirrored = -next(iter(shifts.values()))
            return ShapeShift(given.name, shifts.get("down", mirrored), shifts.get("up", mirrored))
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
