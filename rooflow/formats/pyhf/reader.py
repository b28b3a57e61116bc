"""A pyhf workspace as a spec with the same likelihood. pyhf's default bounds are recorded, not imposed."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflow.errors import ModelError, first_few, naming, unknown
from rooflow.formats._json_fields import Json, as_numbers, by_name, member, numbers, only_keys
from rooflow.formats.pyhf.samples import SHIFT, ParsedSample, clash, parse_sample
from rooflow.spec import BinnedSpec, ChannelSpec, DefaultRange, Normal, Parameter, Poisson
from rooflow.spec.histograms import lost_error_notes
from rooflow.spec.validation import MAX_BINS, check_size

_KEYS = {
    "channel": ("name", "samples"),
    "observation": ("name", "data"),
    "measurement": ("name", "config"),
    "parameter": ("name", "inits", "bounds", "auxdata", "factors", "sigmas", "fixed"),
}
_CONSTRAINT_SETTINGS = {
    SHIFT: ("auxdata",),
    "lumi": ("auxdata", "sigmas"),
    "staterror": ("auxdata", "sigmas"),
    "shapesys": ("auxdata", "factors"),
}
SHIFT_RANGE = DefaultRange("pyhf", -5.0, 5.0)
_FACTOR_RANGE = DefaultRange("pyhf", 0.0, 10.0)


class PyhfReader:
    """Reads workspaces. The samples that a later one shares with the first are parsed only once."""

    def __init__(self, measurement: str | None = None) -> None:
        self._measurement = measurement
        self._samples: dict[int, ParsedSample] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PyhfReader, (self._measurement,)  # samples are known by their addresses, which a copy changes

    def read(self, document: Any) -> BinnedSpec:
        member(document, "channels", list)  # so that another kind of file is refused for this
        check_version(document)
        only_keys(document, ("channels", "observations", "measurements", "version"))
        observed = _by_name("observation", document)
        channels = {name: self._parse_channel(name, c) for name, c in _by_name("channel", document).items()}
        self._samples = self._samples or {id(s.source): s for samples in channels.values() for s in samples}
        if missing := [name for name in channels if name not in observed]:
            raise ModelError(f"channel {missing[0]!r} has no observation; add one under 'observations'")
        check_size(sum(len(samples[0].nominal) for samples in channels.values()), MAX_BINS, "bins")

        kinds = _kinds(channels)
        per_bin: dict[str, list[Parameter]] = {}
        # pyhf numbers the factors of a set through the channels in alphabetical order.
        firsts, lost = {}, {}
        for name in sorted(channels):
            firsts[name], lost[name] = _add_bin_parameters(channels[name], kinds, per_bin)
        specs = [
            ChannelSpec(
                name,
                as_numbers(member(observed[name], "data", list), f"the observation of channel {name!r}"),
                tuple(sample.spec(tuple(firsts[name][n] for n in sample.per_bin)) for sample in samples),
            )
            for name, samples in channels.items()
        ]

        config = self._config(document)
        poi, settings = member(config, "poi", str), _by_name("parameter", config)
        parameters: list[Parameter] = []
        for name, kind in kinds.items():
            defaults = per_bin.get(name) or [_default_parameter(name, kind)]
            if name in settings or kind == "lumi":
                defaults = _configured(name, kind, defaults, settings.get(name, {}))
            if name == poi:
                if len(defaults) > 1:
                    raise ModelError(f"the POI {poi!r} has {len(defaults)} components; choose a normfactor")
                if kind == "normfactor" and defaults[0].lower <= 1 <= defaults[0].upper:
                    defaults = [
                        replace(defaults[0], value=1.0)
                    ]  # the nominal signal, whatever the fit's start
                poi = defaults[0].name
            parameters += defaults
        # Files keep the settings of a signal that a patch is to bring, and lumi's whether it is used or not.
        idle = [name for name in settings if name not in kinds and name not in (poi, "lumi")]
        notes = list(lost_error_notes({name: lost[name] for name in channels}, "pyhf"))
        if idle:
            notes.append(f"as in pyhf, settings that name no modifier have no effect: {first_few(idle)}")
        if stray := [name for name in observed if name not in channels]:
            notes.append(f"as in pyhf, observations that name no channel have no effect: {first_few(stray)}")
        return BinnedSpec(tuple(specs), tuple(parameters), (poi,) if poi else (), notes=tuple(notes))

    def _parse_channel(self, name: str, source: dict[str, Any]) -> list[ParsedSample]:
        with naming(f"channel {name!r}"):
            samples = [self._samples.get(id(s)) or parse_sample(s) for s in member(source, "samples", list)]
            if not samples:
                raise ModelError("it has no samples; add some, or remove the channel")
            for sample in samples:
                if len(sample.nominal) != len(samples[0].nominal) or not len(sample.nominal):
                    raise ModelError(
                        f"sample {sample.name!r} has {len(sample.nominal)} bins and {samples[0].name!r} "
                        f"has {len(samples[0].nominal)}; give all samples the same bins, at least one"
                    )
        return samples

    def _config(self, document: dict[str, Any]) -> dict[str, Any]:
        measurements = _by_name("measurement", document)
        name = self._measurement or next(iter(measurements), "")
        if name not in measurements:
            raise unknown("measurement", name, measurements)
        config = member(measurements[name], "config", dict)
        only_keys(config, ("poi", "parameters"))
        return config


def check_version(document: dict[str, Any]) -> None:
    if document.get("version", "1.0.0") != "1.0.0":
        raise ModelError(f"pyhf format version {document['version']!r} is not known; only '1.0.0' is")


def _by_name(kind: str, owner: Json) -> dict[str, Json]:
    return by_name(kind, member(owner, f"{kind}s", list), _KEYS[kind])


def _kinds(channels: dict[str, list[ParsedSample]]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for samples in channels.values():
        for sample in samples:
            if not sample.kinds.items() <= kinds.items():
                for name, kind in sample.kinds.items():
                    if kinds.setdefault(name, kind) != kind:
                        raise clash(name, kinds[name], kind)
    return kinds


@lru_cache(maxsize=4096)
def _default_parameter(name: str, kind: str) -> Parameter:
    if kind == SHIFT:
        return Parameter(name, 0.0, constraint=Normal(), default_range=SHIFT_RANGE)
    return Parameter(name, 1.0, lower=0.0, default_range=None if kind == "lumi" else _FACTOR_RANGE)


def _add_bin_parameters(
    samples: list[ParsedSample], kinds: dict[str, str], parameters: dict[str, list[Parameter]]
) -> tuple[dict[str, int], NDArray[np.bool_]]:
    """Add one channel's per-bin parameters.

    Returns the index at which each set starts there, and the bins that keep none of the errors given.
    """
    users: dict[str, list[ParsedSample]] = {}
    for sample in samples:
        for name in sample.per_bin:
            users.setdefault(name, []).append(sample)
    firsts, bins = {}, len(samples[0].nominal)
    dropped, kept = np.zeros(bins, bool), np.zeros(bins, bool)
    for name, sharing in users.items():
        known, kind = parameters.setdefault(name, []), kinds[name]
        if kind == "shapefactor":
            if len(known) not in (0, bins):
                raise ModelError(
                    f"the shapefactor {name!r} is used with {len(known)} and {bins} bins; rename one"
                )
            firsts[name], known[:] = 0, [_default_parameter(f"{name}[{i}]", kind) for i in range(bins)]
            continue
        if kind == "shapesys" and (known or len(sharing) > 1):
            raise ModelError(f"the shapesys {name!r} is used by several samples; give each its own name")
        firsts[name] = len(known)
        totals = np.sum([sample.nominal for sample in sharing], axis=0).tolist()
        errors = np.sqrt(np.sum(np.square(np.array([s.per_bin[name] for s in sharing])), axis=0)).tolist()
        for i, (total, error) in enumerate(zip(totals, errors, strict=True)):
            constraint = None
            if total > 0 and error > 1e-100 * total:
                count = (total / error) ** 2
                constraint = Normal(1.0, error / total) if kind == "staterror" else Poisson(count, count)
                kept[i] = True
            elif error > 0 and total <= 0:
                dropped[i] = True
            title = f"{name}[{len(known)}]"
            known.append(Parameter(title, 1.0, 0.0, np.inf, constraint is None, constraint, _FACTOR_RANGE))
    return firsts, dropped & ~kept


def _configured(name: str, kind: str, defaults: list[Parameter], settings: dict[str, Any]) -> list[Parameter]:
    with naming(f"parameter {name!r}"):
        usable = _CONSTRAINT_SETTINGS.get(kind, ())
        if extra := settings.keys() & {"auxdata", "factors", "sigmas"} - set(usable):
            has = (
                f"its constraint has {' and '.join(map(repr, usable))}" if usable else "it has no constraint"
            )
            raise ModelError(f"a {kind} takes no {min(extra)!r}, since {has}; remove it")
        if kind == "lumi" and not {"auxdata", "sigmas"} <= settings.keys():
            raise ModelError("a lumi modifier needs its 'auxdata' and 'sigmas'; add them to the measurement")
        given: dict[str, Any] = {
            key: numbers(settings, key, len(defaults)).tolist()
            for key in ("inits", "auxdata", "factors", "sigmas")
            if key in settings
        }
        if "bounds" in settings:
            pairs = member(settings, "bounds", list)
            if len(pairs) != len(defaults) or not all(isinstance(pair, list) for pair in pairs):
                raise ModelError(f"'bounds' must be a list of {len(defaults)} [lower, upper] pairs")
            given["bounds"] = [as_numbers(pair, "'bounds'", 2).tolist() for pair in pairs]
        fixed = "fixed" in settings and member(settings, "fixed", bool)
        return [
            _with_settings(p, kind, fixed, {k: v[i] for k, v in given.items()})
            for i, p in enumerate(defaults)
        ]


def _with_settings(default: Parameter, kind: str, fixed: bool, given: dict[str, Any]) -> Parameter:
    constraint, value = default.constraint, default.value
    if kind == "lumi":
        value, fixed = given["auxdata"], fixed or given["sigmas"] == 0
        constraint = Normal(value, given["sigmas"]) if given["sigmas"] else None
    elif isinstance(constraint, Normal):
        constraint = Normal(given.get("auxdata", constraint.observed), given.get("sigmas", constraint.sigma))
    elif isinstance(constraint, Poisson):
        constraint = Poisson(
            given.get("auxdata", constraint.observed), given.get("factors", constraint.scale)
        )
    lower, upper = given.get("bounds", (default.lower, default.upper))
    value = given.get("inits", value if fixed else min(max(value, lower), upper))
    if "bounds" not in given and value < lower and not fixed:
        raise ModelError(f"it starts at {value}, below zero; give 'bounds' that allow that")
    default_range = None if "bounds" in given else default.default_range
    return Parameter(default.name, value, lower, upper, fixed or default.fixed, constraint, default_range)
