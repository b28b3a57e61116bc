"""The compatibility of channels: a fit with one POI for each against the common fit."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow.engines.protocol import Engine, Minimum
from rooflow.engines.selection import EngineName
from rooflow.engines.stops import watching
from rooflow.errors import ModelError
from rooflow.model import Model, editing
from rooflow.results.compatibility import Compatibility, Strength
from rooflow.runners.base import Runner
from rooflow.runners.profile import Profile
from rooflow.studies.best_fit import BestFit

_WEAK = 20  # times the combined error


def compatibility(
    model: Model,
    groups: Mapping[str, str | Iterable[str]] | None = None,
    *,
    poi: str | None = None,
    engine: EngineName = "auto",
) -> Compatibility:
    """Test whether all channels that hold signal agree on the POI, by Wilks' theorem.

    The nuisance parameters stay shared. Each channel's POI may be negative, as the theorem needs.

    Parameters
    ----------
    model
        A model in which at least two channels depend on the POI, and none is blind.
    groups
        Channels that are to share a POI, as names or patterns by the name of their group. The others have one
        each.
    poi
        The name of the parameter of interest (POI); by default the model's first.
    engine
        Which engine makes the fits: ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``.

    Returns
    -------
    Compatibility
        The POI of each channel and of all together, and the p-value of their agreement.

    Examples
    --------
    >>> import rooflow as rf
    >>> a, b = (rf.Channel([count], signal=[20], backgrounds={"bkg": [50]}) for count in (60, 80))
    >>> model = rf.templates({"a": a, "b": b})
    >>> [round(channel.value, 3) for channel in compatibility(model).channels]
    [0.5, 1.5]
    """
    from scipy.special import chdtrc

    groups = {} if groups is None else check.names_by_name("groups", groups)
    runner = Runner(model, engine=engine, poi=poi)
    name = runner.poi.name
    if runner.engine.blind:
        raise ModelError("blind channels have no data to compare; unblind them, or mask them")
    if name in runner.engine.priors.names:
        raise ModelError(
            f"{name!r} has a constraint, which channels cannot share out; choose a free parameter"
        )
    unbounded = runner.model.with_range(name)
    editor, source = editing(unbounded)
    labels = _labels(source.channel_names, editor.channels_reading(source, name), groups, name)
    pois = {label: f"{name} in {label}" for label in labels.values()}
    split = Model(
        editor.with_poi_apart(source, name, {channel: pois[label] for channel, label in labels.items()})
    )
    common, separate = BestFit(unbounded, engine), BestFit(split, engine)
    # The two models' NLLs may differ by a constant, so the common fit is repeated in the split one.
    tied = dict.fromkeys(pois.values(), common.fit.values[name])
    shared = {
        other: value for other, value in common.fit.values.items() if other in separate.engine.positions
    }
    tied_nll = separate.engine.nll(separate.engine.observed, separate.engine.point(shared | tied)[None])[0]
    statistic, ndf = max(2 * float(tied_nll - separate.fit.nll), 0.0), len(pois) - 1
    errors = separate.fit.errors
    weak = [label for label, own in pois.items() if errors[own] > _WEAK * common.fit.errors[name]]
    note = f"{', '.join(weak)}: little signal, which weakens the test; group such channels with others"
    with watching() as stops:
        combined = _strength("combined", common.engine, common.minimum, name, common.fit.errors[name])
        channels = tuple(
            _strength(label, separate.engine, separate.minimum, own, errors[own])
            for label, own in pois.items()
        )
    held = separate.refit_notes(stops)
    return Compatibility(
        poi=name,
        combined=combined,
        channels=channels,
        statistic=statistic,
        ndf=ndf,
        p_value=float(chdtrc(ndf, statistic)),
        **separate.about("profile", *common.fit.notes, *held, note if weak else None),
    )


def _strength(label: str, engine: Engine, best: Minimum, name: str, error: float) -> Strength:
    profile = Profile(engine, engine.observed, name, (-inf, inf), best=best)
    return Strength(label, profile.estimate, *profile.errors(error))


def _labels(
    channels: Sequence[str], with_signal: Sequence[str], groups: Mapping[str, str | Iterable[str]], poi: str
) -> dict[str, str]:
    """The group of each channel that reads the POI."""
    grouped: dict[str, str] = {}
    for group, members in groups.items():
        for channel in matching("channel", members, channels):
            if grouped.setdefault(channel, group) != group:
                raise ModelError(f"channel {channel!r} is in two groups; put it in one")
    for channel in (groups.keys() & channels) - grouped.keys():
        raise ModelError(f"the group {channel!r} has the name of a channel outside it; rename it")
    labels = {channel: grouped.get(channel, channel) for channel in with_signal}
    for group in groups:
        if group not in labels.values():
            raise ModelError(f"no channel of the group {group!r} depends on {poi!r}; leave the group out")
    if len(set(labels.values())) < 2:
        raise ModelError(
            f"fewer than two channels or groups depend on {poi!r}, so there is nothing to compare"
        )
    return labels
