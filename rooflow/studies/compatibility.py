"""The compatibility of channels: a fit with one POI for each against the common fit."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import inf

from rooflow import _arguments as check
from rooflow._types import RootObject
from rooflow.engines.protocol import Engine, Minimum
from rooflow.engines.selection import EngineName
from rooflow.engines.stops import watching
from rooflow.errors import ModelError, unknown
from rooflow.model import Model
from rooflow.results.compatibility import Compatibility, Strength
from rooflow.runners.base import Runner
from rooflow.runners.profile import Profile
from rooflow.spec import BinnedSpec, ChannelSpec, Factor, FormulaFactor, Modifier
from rooflow.spec.expression import variable
from rooflow.spec.modifiers import parameters_of
from rooflow.studies.best_fit import BestFit
from rooflow.studies.priors import priors_of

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
    groups
        Channels that are to share a POI, by the group's name. The others have one each.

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
    if name in priors_of(model).names:
        raise ModelError(
            f"{name!r} has a constraint, which channels cannot share out; choose a free parameter"
        )
    unbounded = model.with_range(name)
    spec = unbounded.binned_spec()
    split, pois = (
        _split_workspace(unbounded, name, groups)
        if isinstance(spec, str)
        else _split_spec(spec, name, groups)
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
    held = separate.refit_notes({stop for stop in stops if stop.value})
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
    edges = [profile.crossing(1.0, side, error if error > 0 else 1.0) for side in (-1, 1)]
    return Strength(label, profile.estimate, *(None if e is None else e - profile.estimate for e in edges))


def _labels(
    channels: Mapping[str, bool], groups: Mapping[str, str | Iterable[str]], poi: str
) -> dict[str, str]:
    """The group of each channel that reads the POI."""
    grouped: dict[str, str] = {}
    for group, members in groups.items():
        for channel in [members] if isinstance(members, str) else members:
            if channel not in channels:
                raise unknown("channel", channel, channels)
            if grouped.setdefault(channel, group) != group:
                raise ModelError(f"channel {channel!r} is in two groups; put it in one")
    for channel in (groups.keys() & channels.keys()) - grouped.keys():
        raise ModelError(f"the group {channel!r} has the name of a channel outside it; rename it")
    labels = {
        channel: grouped.get(channel, channel) for channel, has_signal in channels.items() if has_signal
    }
    for group in groups:
        if group not in labels.values():
            raise ModelError(f"no channel of the group {group!r} depends on {poi!r}; leave the group out")
    if len(set(labels.values())) < 2:
        raise ModelError(
            f"fewer than two channels or groups depend on {poi!r}, so there is nothing to compare"
        )
    return labels


def _split_spec(
    spec: BinnedSpec, poi: str, groups: Mapping[str, str | Iterable[str]]
) -> tuple[Model, dict[str, str]]:
    def has_signal(channel: ChannelSpec) -> bool:
        return any(s.nominal.any() and poi in parameters_of(m) for s in channel.samples for m in s.modifiers)

    def moved(modifier: Modifier, own: str) -> Modifier:
        if poi not in parameters_of(modifier):
            return modifier
        if isinstance(modifier, FormulaFactor):
            return FormulaFactor(
                f"{modifier.name} of {own}", modifier.expression.substituted({poi: variable(own)})
            )
        if isinstance(modifier, Factor):
            return Factor(own)
        raise ModelError(
            f"{poi!r} is not a factor on samples, so channels cannot each have their own; choose another POI"
        )

    labels = _labels({channel.name: has_signal(channel) for channel in spec.channels}, groups, poi)
    pois = {label: f"{poi} in {label}" for label in labels.values()}
    channels = []
    for channel in spec.channels:
        own = pois[labels.get(channel.name, next(iter(pois)))]
        samples = (replace(s, modifiers=tuple(moved(m, own) for m in s.modifiers)) for s in channel.samples)
        channels.append(replace(channel, samples=tuple(samples)))
    original = next(parameter for parameter in spec.parameters if parameter.name == poi)
    parameters = [replace(original, name=own, fixed=False) for own in pois.values()]
    parameters += [parameter for parameter in spec.parameters if parameter is not original]
    others = [other for other in spec.pois if other != poi]
    return Model(
        BinnedSpec(tuple(channels), tuple(parameters), (*pois.values(), *others), notes=spec.notes)
    ), pois


def _split_workspace(
    model: Model, poi: str, groups: Mapping[str, str | Iterable[str]]
) -> tuple[Model, dict[str, str]]:
    from rooflow._root import label, owned, quiet, root
    from rooflow.engines.roostats.guards import as_set
    from rooflow.workspace.edits.channels import channel_pdfs
    from rooflow.workspace.macros import checked_copy
    from rooflow.workspace.root_model import set_label

    with quiet():
        edited = checked_copy(model.root_model)
        workspace, original, top = edited.workspace, edited.variable(poi), edited.pdf
        pdfs = {name: pdf for name, (_, pdf) in channel_pdfs(edited).items()}
        labels = _labels({name: pdf.dependsOn(original) for name, pdf in pdfs.items()}, groups, poi)
        if len({pdfs[name].GetName() for name in labels}) < len(labels):
            raise ModelError("two channels are one pdf, so they cannot differ in the POI; give each its own")

        def customised(
            pdf: RootObject, swaps: list[tuple[RootObject, RootObject]], suffix: str
        ) -> RootObject:
            customiser = root().RooCustomizer(pdf, suffix)
            for old, new in swaps:
                customiser.replaceArg(old, new)
            return stored(owned(customiser.build()))

        def stored(node: RootObject) -> RootObject:
            workspace.Import(node, root().RooFit.RecycleConflictNodes())
            return workspace.arg(node.GetName())

        variables = {}
        for index, group in enumerate(dict.fromkeys(labels.values())):
            variables[group] = stored(root().RooRealVar(original, f"rooflow_poi_{index}"))
            variables[group].setConstant(False)
            set_label(variables[group], f"{poi} in {group}")
        parts = [
            (pdfs[name], customised(pdfs[name], [(original, variables[group])], f"part{index}"))
            for index, (name, group) in enumerate(labels.items())
        ]
        edited.config.SetPdf(customised(top, parts, "split"))
        others = [node for node in edited.config.GetParametersOfInterest() or () if label(node) != poi]
        edited.config.SetParametersOfInterest(as_set([*variables.values(), *others]))
        original.setConstant(True)
    return Model(edited), {group: f"{poi} in {group}" for group in variables}
