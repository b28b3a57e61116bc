"""The model that users hold. Its source is a binned spec or a RooWorkspace."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol, Self

from rooflow import _arguments as check
from rooflow._matching import matching, new_names
from rooflow._threads import PROCESS_LOCK
from rooflow._types import FilePath, RootObject
from rooflow.errors import ModelError, first_few
from rooflow.likelihood.layout import NotCompiled, layout_of
from rooflow.model.template_edits import Names, TemplateEdits, patterns
from rooflow.results.fit import Fit
from rooflow.spec import BinnedSpec, Parameter, edits
from rooflow.spec.bin_counts import with_counts
from rooflow.spec.validation import validate
from rooflow.workspace.lifelines import tie_parts
from rooflow.workspace.root_model import RootModel

EXPECTED_DATA = "the data are the expectation"
"""How the note of a model with Asimov data begins."""


class Edits[Source: (BinnedSpec, RootModel)](Protocol):
    """What the modules `spec.edits` and `workspace.edits` both have."""

    def with_parameters(
        self, source: Source, changed: Mapping[str, Parameter], pois: Sequence[str], /
    ) -> Source: ...
    def with_poi_apart(self, source: Source, poi: str, names: Mapping[str, str], /) -> Source: ...
    def channels_reading(self, source: Source, parameter: str, /) -> list[str]: ...
    def selected(self, source: Source, channels: Collection[str], /) -> Source: ...
    def blinded(self, source: Source, channels: Collection[str], /) -> Source: ...
    def renamed(
        self,
        source: Source,
        parameters: Mapping[str, str],
        channels: Mapping[str, str],
        samples: Mapping[str, str],
        /,
    ) -> Source: ...


def editing(model: Model) -> tuple[Edits[Any], BinnedSpec | RootModel]:
    """The edits for a model, and what they take: its spec if it has one."""
    if spec := model.spec:
        of_specs: Edits[BinnedSpec] = edits
        return of_specs, spec
    from rooflow.workspace import edits as workspace_edits

    of_workspaces: Edits[RootModel] = workspace_edits
    return of_workspaces, model.root_model


def _by_name(source: BinnedSpec | RootModel) -> dict[str, Parameter]:
    return {parameter.name: parameter for parameter in source.parameters}


class Model(TemplateEdits):
    """A likelihood with its data. Builders and `load` make one; edits return new ones.

    A binned model builds its workspace on first use. Once that has been handed out it is the
    model: changes made to it by hand count in every runner that is created afterwards.
    """

    def __init__(self, source: BinnedSpec | RootModel) -> None:
        if isinstance(source, BinnedSpec):
            validate(source)
            with suppress(NotCompiled):
                layout_of(source)
        elif isinstance(source, RootModel):
            source = replace(source)  # whoever made it may have changed it since it was read
        else:
            raise check.refused("the source of a Model", source, "it to rooflow.load or to a builder instead")
        self._source, self._is_handed_out = source, False

    @classmethod
    def from_workspace(cls, workspace: RootObject, *, config: Any = None, data: Any = None) -> Self:
        """The model in a copy of a RooWorkspace. Name the ModelConfig or data if there are several."""
        from rooflow.workspace.datasets import adopt

        return cls(adopt(workspace, config, data))

    @property
    def _present(self) -> BinnedSpec | RootModel:
        """The source. A workspace that the user may have changed is read anew each time."""
        return replace(self._source) if self._is_handed_out else self._source

    def require_spec(self, refusal: str = "{}") -> BinnedSpec:
        """The binned description of the present likelihood.

        Raises `ModelError` if it has none, with the reason in the place of the braces in ``refusal``.
        """
        if isinstance(source := self._present, BinnedSpec):
            return source
        from rooflow.recognition import recognise

        try:
            return recognise(source)
        except ModelError as reason:
            raise ModelError(refusal.format(reason)) from None

    @property
    def spec(self) -> BinnedSpec | None:
        """The binned description of the present likelihood, if it has one."""
        with suppress(ModelError):
            return self.require_spec()
        return None

    def binned_spec(self) -> BinnedSpec | str:
        """The binned description of the present likelihood, or the reason why it has none."""
        try:
            return self.require_spec()
        except ModelError as error:
            return str(error)

    @cached_property
    def _built(self) -> RootModel:
        from rooflow.workspace.build import build_workspace

        return build_workspace(self.require_spec())

    @property
    def root_model(self) -> RootModel:
        """The workspace for rooflow's own reading. Unlike `workspace`, this does not hand it out."""
        with PROCESS_LOCK:  # so that all threads get the same one
            return source if isinstance(source := self._present, RootModel) else self._built

    def _hand_out(self) -> RootModel:
        self._source = model = self.root_model
        self._is_handed_out = True
        tie_parts(model.workspace)
        return model

    @property
    def workspace(self) -> RootObject:
        """The RooWorkspace."""
        return self._hand_out().workspace

    @property
    def model_config(self) -> RootObject:
        """The ModelConfig of signal plus background."""
        return self._hand_out().config

    @property
    def data(self) -> RootObject:
        """The observed RooDataSet or RooDataHist, or None."""
        return self._hand_out().data

    @property
    def factory_strings(self) -> tuple[str, ...]:
        """Factory strings that make the present pdf in a workspace that has only its histograms.

        There are none if the pdf has a class that rooflow's builders do not know.
        """
        from rooflow.workspace.factory_strings import factory_strings

        return factory_strings(self.root_model)

    @property
    def pois(self) -> tuple[str, ...]:
        """The names of the parameters of interest."""
        return self._source.pois

    @property
    def poi(self) -> str | None:
        """The parameter that runners test unless told otherwise."""
        return next(iter(self.pois), None)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """All parameters in their stored state."""
        return self._present.parameters

    @property
    def groups(self) -> Mapping[str, tuple[str, ...]]:
        """The named groups of parameters."""
        return self._source.groups

    @property
    def notes(self) -> tuple[str, ...]:
        """How the input was read, where that was not plain. Every result repeats these."""
        return self._source.notes

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels, or of the categories of a simultaneous pdf."""
        return self._present.channel_names

    @property
    def blind_channels(self) -> tuple[str, ...]:
        """The channels whose data have been dropped."""
        return self._present.blind_channels

    @property
    def validation_channels(self) -> tuple[str, ...]:
        """The channels that `yields` predicts, and that no fit reads."""
        return self._present.validation_channels

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self._source, RootModel):
            from rooflow.workspace.macros import require_compiled

            require_compiled(self._source.workspace)
        return Model, (self._source,)

    def __repr__(self) -> str:
        floating = sum(not parameter.fixed for parameter in self.parameters)
        return f"<Model with {floating} floating parameters, POI {self.poi!r}>"

    def save(self, path: FilePath) -> None:
        """Write a ROOT file with the workspace, its data and both ModelConfigs."""
        from rooflow.workspace.storage import save_workspace

        save_workspace(self.root_model, check.file_path("path", path))

    def with_data(self, data: Any, *, weights: Any = None) -> Model:
        """The model with other data.

        Parameters
        ----------
        data
            For a binned model, the counts of all bins in order, a mapping of channels to counts or
            histograms, or a frame as `generate` gives. Others take events as `parametric` does.
        weights
            For single events, the name of a column or an array.

        Returns
        -------
        Model
            A new model, in which the channels that were given data are not blind.
        """
        if any(note.startswith(EXPECTED_DATA) for note in self.notes):
            raise ModelError(
                "the model's global observables are expected ones; give the data to the original"
            )
        if weights is not None and hasattr(data, "isWeighted") and data.isWeighted():
            raise ModelError("the data set has weights already, which weights= would replace; leave it out")
        are_events = weights is not None and isinstance(data, Mapping) and data.keys() - set(self.channels)
        if (spec := self.spec) and not are_events and (counted := with_counts(spec, data)):
            if weights is not None or "weight" in getattr(data, "columns", ()):
                raise ModelError("the counts of bins take no weights; give the counts themselves")
            return Model(counted)
        from rooflow.workspace.datasets import with_data

        return Model(with_data(self.root_model, data, weights))

    def generate(
        self, events: int | None = None, *, seed: int | None = None, values: Mapping[str, float] | None = None
    ) -> Any:
        """Pseudo-data as a frame, at the stored parameters except for ``values``.

        Without ``events``, their number is Poisson around the model's expectation.
        """
        events = None if events is None else check.whole_number("events", events, 0)
        seed = None if seed is None else check.whole_number("seed", seed, 0)
        values = {} if values is None else check.numbers_by_name("values", values)
        if spec := self.spec:
            from rooflow.likelihood.pseudo_data import generate_counts

            with suppress(NotCompiled):
                return generate_counts(spec, events, seed, values)
        from rooflow.workspace.datasets import generate

        return generate(self.root_model, events, seed, values)

    def asimov(
        self, values: Mapping[str, Any] | None = None, /, *, fit: Fit | None = None, **more: Any
    ) -> Model:
        """The model with its expectation as data, in the blind channels and the global observables too.

        Parameters
        ----------
        values, **more
            The true values of some parameters, such as ``mu=1``.
        fit
            A fit that gives the others. By default they have their stored values.

        Returns
        -------
        Model
            A new model, whose fit ends at those values. Its results say that the data are expected ones.

        Examples
        --------
        >>> from rooflow import Asymptotic, on_off
        >>> model = on_off(on=57, off=447, tau=10, signal=15)
        >>> round(Asymptotic(model.asimov(s=15)).significance().z, 2)
        2.02
        """
        from rooflow.engines.expectation import with_expected_data

        if values is not None and not isinstance(values, Mapping):
            raise check.refused("values", values, "names and values, as in asimov(mu=1), and a fit as fit=")
        truth = (
            self
            if fit is None
            else self.with_values(check.instance("fit", fit, Fit, "what rooflow.fit returned"))
        )
        given = {**(values or {}), **more}
        return with_expected_data(self, truth.with_values(given), given)

    def binned(self, bins: Any) -> Model:
        """The model with its events in bins: a number, edges, or either for each observable by name."""
        from rooflow.workspace.datasets import binned

        for each in bins.values() if isinstance(bins, Mapping) else [bins]:
            check.numbers("bins", each)
        return Model(binned(self.root_model, bins))

    def with_range(self, name: str, lower: float | None = None, upper: float | None = None) -> Model:
        """The model with other bounds on a parameter. None is no bound."""
        editor, source = editing(self)
        known = _by_name(source)
        check.choice("parameter", name, known)
        for side, bound in (("lower", lower), ("upper", upper)):
            if bound is not None:
                check.real_number(f"the {side} bound of {name!r}", bound, finite=False)
        return Model(
            editor.with_parameters(source, {name: edits.bounded(known[name], lower, upper)}, self.pois)
        )

    def with_fit_range(self, fit_range: Any) -> Model:
        """The model with another fit range. No event is removed, and yields still refer to the whole range.

        Parameters
        ----------
        fit_range
            ``(low, high)`` or a list of those, or a mapping from observables to such. None is the whole
            range. A blind window stays out.

        Returns
        -------
        Model
            A new model.
        """
        from rooflow.workspace.edits.fit_range import with_fit_range

        return Model(with_fit_range(self._of_pdfs("fit range"), fit_range))

    def _of_pdfs(self, what: str) -> RootModel:
        if self.spec:
            raise ModelError(
                f"a model of counts in bins has no {what}; use masked or blinded on its channels"
            )
        return self.root_model

    def with_values(self, values: Fit | Mapping[str, Any]) -> Model:
        """The model with other stored values, at which fits start and toys are drawn. Nothing is fixed.

        Parameters
        ----------
        values
            A mapping from parameters to values; or a `Fit`, of which the parameters that this model has
            are taken, with its choices of functions. A hidden parameter is not taken from a fit.

        Returns
        -------
        Model
            A new model.

        Examples
        --------
        >>> from rooflow import fit, on_off
        >>> model = on_off(on=57, off=447, tau=10)
        >>> [round(parameter.value, 1) for parameter in model.with_values(fit(model)).parameters]
        [12.3, 44.7]
        """
        editor, source = editing(self)
        known, indices = _by_name(source), self._indices()
        if isinstance(values, Fit):
            if known.keys().isdisjoint(values.values):
                own = first_few(list(values.values))
                raise ModelError(f"the model has none of the fit's parameters ({own}); name them alike")
            shared = {n: v for n, v in values.values.items() if n in known and n not in values.hidden}
            values = shared | {name: chosen for name, chosen in values.choices.items() if name in indices}
        if not isinstance(values, Mapping):
            raise check.refused("values", values, "a Fit, or a mapping such as {'mu': 1}")
        numbers = check.numbers_by_name("values", {n: v for n, v in values.items() if n not in indices})
        changed = {
            name: edits.with_value(known[check.choice("parameter", name, known)], v)
            for name, v in numbers.items()
        }
        edited = Model(editor.with_parameters(source, changed, self.pois))
        return edited._with_choices({n: v for n, v in values.items() if n in indices}, fixed=False)

    def _indices(self) -> Collection[str]:
        """The names of the categories that choose among functions."""
        if self.spec:
            return ()
        from rooflow.workspace.edits.choices import choices

        return choices(self.root_model).keys()

    def _with_choices(self, chosen: Mapping[str, object], *, fixed: bool) -> Model:
        if not chosen:
            return self
        from rooflow.workspace.edits.choices import with_choices

        return Model(with_choices(self.root_model, chosen, fixed=fixed))

    def hidden(self, name: str, *, key: str, scale: float | None = None) -> Model:
        """The model whose results show a parameter with an offset, for a blind measurement.

        Errors are unchanged. The parameter loses its bounds, which would show the offset, and cannot be
        tested against zero. This guards against seeing the value, not against working it out.

        Parameters
        ----------
        name
            A floating parameter without a constraint.
        key
            A phrase. It fixes the offset, and `revealed` needs it. The model does not store it.
        scale
            The offset lies within this much of zero. By default that is the parameter's start value, or a
            quarter of its range if that is more.

        Returns
        -------
        Model
            A new model.
        """
        from rooflow.workspace.hiding import hidden

        if scale is not None and not check.real_number("scale", scale) > 0:
            raise check.refused("scale", scale, "a positive number")
        return Model(
            hidden(self.root_model, check.name("the parameter", name), check.name("key", key), scale)
        )

    def revealed(self, name: str, *, key: str) -> Model:
        """The model without the offset that `hidden` gave a parameter. ``key`` must be the same phrase."""
        from rooflow.workspace.hiding import revealed

        return Model(revealed(self.root_model, {check.name("the parameter", name): check.name("key", key)}))

    def with_poi(self, *names: Names) -> Model:
        """The model with these parameters of interest, which float. Runners test the first."""
        editor, source = editing(self)
        known = _by_name(source)
        pois = matching("parameter", patterns("a POI", names), known, self.groups)
        floating = {name: replace(known[name], fixed=False) for name in pois}
        return Model(editor.with_parameters(source, floating, pois))

    def fixed(self, /, *names: Names | Mapping[str, Any], **values: Any) -> Model:
        """The model with parameters fixed, at their stored values or at given ones.

        Names may be groups or globs. Globs pass over the POIs; a POI that is named stops being one.
        The index of a ``MultiPdf`` takes the name of the function to keep.

        Examples
        --------
        >>> from rooflow import counting
        >>> model = counting(25, (17.3, 1.3), {"zz": (6.8, 0.3), "zx": (2.6, 0.3)}).fixed("z*", signal=17)
        >>> [parameter.name for parameter in model.parameters if not parameter.fixed]
        ['mu']
        """
        editor, source = editing(self)
        known, indices = _by_name(source), self._indices()
        every, groups = dict.fromkeys([*known, *indices]), self.groups
        chosen, wanted = dict[str, object](), list[Any]()
        for each in (*names, values):
            if isinstance(each, Mapping):
                meant = {
                    name: value
                    for pattern, value in each.items()
                    for name in matching(
                        "parameter", check.name("a parameter to fix", pattern), every, groups, self.pois
                    )
                }
                chosen |= {name: choice for name, choice in meant.items() if name in indices}
                numbers = {name: value for name, value in meant.items() if name not in indices}
                wanted.append(check.numbers_by_name("the values to fix", numbers))
            else:
                listed = matching(
                    "parameter", check.names("a parameter to fix", each), every, groups, self.pois
                )
                chosen = {name: None for name in listed if name in indices} | chosen
                wanted.append([name for name in listed if name not in indices])
        changed = edits.fixed_parameters(known, wanted, groups, self.pois)
        pois = [poi for poi in self.pois if poi not in changed]
        return Model(editor.with_parameters(source, changed, pois))._with_choices(chosen, fixed=True)

    def renamed(self, mapping: Mapping[str, str]) -> Model:
        """The model with other names for parameters, channels or samples."""
        editor, source = editing(self)
        parameters, channels, samples = new_names(
            mapping,
            parameter=dict.fromkeys([*_by_name(source), *self.pois, *self._indices()]),
            channel=source.channel_names,
            sample=edits.sample_names(source) if isinstance(source, BinnedSpec) else (),
        )
        return Model(editor.renamed(source, parameters, channels, samples))

    def selected(self, *channels: Names) -> Model:
        """The model with these channels alone, given by names or globs."""
        return self._with_channels(matching("channel", patterns("a channel", channels), self.channels))

    def masked(self, *channels: Names, bins: Any = None) -> Model:
        """The model without some channels or bins, and without the parameters that only they have.

        Parameters
        ----------
        *channels
            Names or globs.
        bins
            By channel, the numbers of single bins, counted from 0. What is left of ``"SR"`` is named like
            ``"SR[0:3]"``.

        Returns
        -------
        Model
            A new model.
        """
        if bins is not None:
            split, names = self.masked(*channels)._with_bins_apart(bins)
            return split.masked(names)
        every = self.channels
        left_out = matching("channel", patterns("a channel", channels), every)
        return self._with_channels([name for name in every if name not in left_out])

    def blinded(self, *channels: Names, bins: Any = None, window: Any = None) -> Model:
        """The model without some of its data.

        Parameters
        ----------
        *channels
            The channels to blind, by default all. Runners then give expected results.
        bins
            By channel of a binned model, the numbers of single bins, counted from 0. The channel is cut into
            open and blind ones, named like ``"SR[0:3]"``.
        window
            ``{observable: (low, high)}``, in the place of channels. Its events are removed, also from any
            data that the model is given later, and the fit range becomes the sidebands.

        Returns
        -------
        Model
            A new model, whose workspace holds nothing of those data.
        """
        if window is not None:
            from rooflow.workspace.edits.fit_range import with_blind_window

            if channels or bins is not None:
                raise ModelError("a window is blind in all channels; blind whole channels in a second step")
            return Model(with_blind_window(self._of_pdfs("window"), window))
        if bins is not None:
            split, names = (self.blinded(*channels) if channels else self)._with_bins_apart(bins)
            return split.blinded(names)
        names = matching("channel", patterns("a channel", channels or ["*"]), self.channels)
        editor, source = editing(self)
        return Model(editor.blinded(source, names))

    def _with_channels(self, names: Sequence[str]) -> Model:
        if not names:
            raise ModelError("no channel would be left; keep at least one")
        editor, source = editing(self)
        return Model(editor.selected(source, names))
