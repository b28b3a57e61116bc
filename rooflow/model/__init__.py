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

    Parameters
    ----------
    source
        rooflow's own description of a binned model, or of a workspace. Leave making one to the builders,
        to `load` and to `Model.from_workspace`.

    Examples
    --------
    >>> import rooflow as rf
    >>> rf.on_off(on=57, off=447, tau=10)
    <Model with 2 floating parameters, POI 's'>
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
        """Make a model of a copy of a RooWorkspace that was built elsewhere.

        Parameters
        ----------
        workspace
            A RooWorkspace with a ModelConfig, or at least a pdf.
        config
            The ModelConfig to use, or its name; in a workspace without one, the pdf. It is needed only if
            there are several and none has a usual name.
        data
            The name of one of the workspace's data sets, or data in any form that `parametric` takes. By
            default the workspace's observed data are used.

        Returns
        -------
        Model
            The model that the ModelConfig describes.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.parametric("Gaussian::peak(x[0,10], mean[5,0,10], 1)", data=[4.2, 4.8, 6.3])
        >>> rf.Model.from_workspace(model.workspace).pois
        ('mean',)
        """
        from rooflow.workspace.datasets import adopt

        return cls(adopt(workspace, config, data))

    @property
    def _present(self) -> BinnedSpec | RootModel:
        """The source. A workspace that the user may have changed is read anew each time."""
        return replace(self._source) if self._is_handed_out else self._source

    def require_spec(self, refusal: str = "{}") -> BinnedSpec:
        """Give the model's description as channels, samples and modifiers, or raise if it is not binned.

        Parameters
        ----------
        refusal
            The text of the error. The reason why there is no such description takes the place of its braces.

        Returns
        -------
        BinnedSpec
            The description, which cannot be changed.

        Raises
        ------
        ModelError
            If the likelihood is not one of counts in bins.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.counting([12, 5, 1], signal=[4, 3, 2], backgrounds=[8, 2, 1])
        >>> model.require_spec().channels[0].observed.tolist()
        [12.0, 5.0, 1.0]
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
        """The model's description as channels, samples and modifiers, or None if it is not binned."""
        with suppress(ModelError):
            return self.require_spec()
        return None

    def binned_spec(self) -> BinnedSpec | str:
        """Give the model's description as channels, samples and modifiers, or say why it has none.

        Returns
        -------
        BinnedSpec or str
            The description if the likelihood is one of counts in bins, and otherwise the reason.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.counting([12, 5, 1], signal=[4, 3, 2], backgrounds=[8, 2, 1])
        >>> model.binned_spec().channel_names
        ('sr',)
        """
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
        """The RooWorkspace of the model. Changes made to it count in all later fits."""
        return self._hand_out().workspace

    @property
    def model_config(self) -> RootObject:
        """The RooStats ModelConfig of the hypothesis of signal plus background."""
        return self._hand_out().config

    @property
    def data(self) -> RootObject:
        """The observed data as a RooDataSet or RooDataHist, or None if the model has none."""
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
        """The first parameter of interest, which is tested by default, or None if there is none."""
        return next(iter(self.pois), None)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """All parameters, each with its stored value, its bounds, its constraint and whether it is fixed."""
        return self._present.parameters

    @property
    def groups(self) -> Mapping[str, tuple[str, ...]]:
        """The names of the parameters in each group. Edits take a group's name for all its members."""
        return self._source.groups

    @property
    def notes(self) -> tuple[str, ...]:
        """Remarks on how the input was read, where that was not obvious. Every result repeats them."""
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
        """Write a ROOT file with the workspace, its data, and ModelConfigs with and without signal.

        The file opens in plain ROOT, and `load` reads it back. `export` writes other formats.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> import tempfile
        >>> import rooflow as rf
        >>> model = rf.on_off(on=57, off=447, tau=10)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.root")
        ...     rf.load(f"{folder}/model.root").pois
        ('s',)
        """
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
            The weights of single events, as an array or as the name of a column of the data.

        Returns
        -------
        Model
            A new model, in which the channels that were given data are not blind.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.counting([12, 5, 1], signal=[4, 3, 2], backgrounds=[8, 2, 1])
        >>> round(rf.fit(model.with_data([16, 8, 5])).values["mu"], 2)
        2.0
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
        """Draw one set of pseudo-data from the model. `with_data` takes it as it is.

        Parameters
        ----------
        events
            How many events to draw. By default their number is Poisson around the model's expectation.
        seed
            The seed of the random numbers. The same seed gives the same data.
        values
            The true values of some parameters, by name. The others have their stored values.

        Returns
        -------
        pandas.DataFrame
            A row for each event or, if the model is binned, for each bin.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.counting([12, 5, 1], signal=[4, 3, 2], backgrounds=[8, 2, 1])
        >>> toy = model.with_data(model.generate(100, seed=1))
        >>> float(toy.spec.channels[0].observed.sum())
        100.0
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
            A fit that gives the true values of the others. By default they have their stored values.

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
        """The model with its events counted in bins, over which the pdf is then integrated.

        Counts that are in bins already are merged, so the new edges must be among the old ones. For a model
        of templates, use `rebinned`.

        Parameters
        ----------
        bins
            The number of equal bins, or their edges from one end of the range to the other; or a mapping that
            gives either for each observable.

        Returns
        -------
        Model
            A new model, whose data are a histogram.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.parametric("Gaussian::peak(x[0,10], mean[5,0,10], 1)", data=[4.2, 4.8, 6.3])
        >>> rf.to_pandas(model.binned(2).data)["weight"].tolist()
        [2.0, 1.0]
        """
        from rooflow.workspace.datasets import binned

        for each in bins.values() if isinstance(bins, Mapping) else [bins]:
            check.numbers("bins", each)
        return Model(binned(self.root_model, bins))

    def with_range(self, name: str, lower: float | None = None, upper: float | None = None) -> Model:
        """The model with other bounds on a parameter. A stored value outside them moves to the nearer one.

        Parameters
        ----------
        name
            The name of the parameter.
        lower, upper
            The new bounds. None leaves that side open, whatever bound it had before.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.counting(6, signal=4, backgrounds=8).with_range("mu", -1, 5)
        >>> round(rf.fit(model).values["mu"], 2)
        -0.5
        """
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
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.parametric("Gaussian::peak(x[0,10], mean[5,0,10], 1)", data=[4.2, 4.8, 6.3])
        >>> round(rf.fit(model.with_fit_range((3, 6))).values["mean"], 2)
        4.5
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
            The name of the parameter to hide. It must float, and have no constraint.
        key
            A phrase. It fixes the offset, and `revealed` needs it. The model does not store it.
        scale
            The offset lies within this much of zero. By default that is the parameter's start value, or a
            quarter of its range if that is more.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.parametric("Gaussian::peak(x[0,10], mean[5,0,10], 1)", data=[4.2, 4.8, 6.3])
        >>> rf.fit(model.hidden("mean", key="winter")).hidden
        ('mean',)
        """
        from rooflow.workspace.hiding import hidden

        if scale is not None and not check.real_number("scale", scale) > 0:
            raise check.refused("scale", scale, "a positive number")
        return Model(
            hidden(self.root_model, check.name("the parameter", name), check.name("key", key), scale)
        )

    def revealed(self, name: str, *, key: str) -> Model:
        """The model whose results show the true value of a parameter that `hidden` gave an offset.

        Parameters
        ----------
        name
            The name of the hidden parameter.
        key
            The phrase with which it was hidden.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.parametric("Gaussian::peak(x[0,10], mean[5,0,10], 1)", data=[4.2, 4.8, 6.3])
        >>> blind = model.hidden("mean", key="winter")
        >>> round(rf.fit(blind.revealed("mean", key="winter")).values["mean"], 2)
        5.1
        """
        from rooflow.workspace.hiding import revealed

        return Model(revealed(self.root_model, {check.name("the parameter", name): check.name("key", key)}))

    def with_poi(self, *names: Names) -> Model:
        """The model with other parameters of interest. They float, even if they were fixed.

        Parameters
        ----------
        *names
            Names, groups or globs of parameters. Limits and tests are of the first, unless they are told
            otherwise.

        Returns
        -------
        Model
            A new model, in which the former POIs are nuisance parameters.

        Examples
        --------
        >>> import rooflow as rf
        >>> rf.counting(9, signal=4, backgrounds={"top": (5, 1)}).with_poi("top", "mu").pois
        ('top', 'mu')
        """
        editor, source = editing(self)
        known = _by_name(source)
        pois = matching("parameter", patterns("a POI", names), known, self.groups)
        floating = {name: replace(known[name], fixed=False) for name in pois}
        return Model(editor.with_parameters(source, floating, pois))

    def fixed(self, /, *names: Names | Mapping[str, Any], **values: Any) -> Model:
        """The model with some parameters held constant in all fits.

        Globs pass over the POIs; a POI that is named stops being one. The index of a ``MultiPdf`` is fixed as
        a parameter is, and its value is the name or the number of the function to keep.

        Parameters
        ----------
        *names
            Names, groups or globs of parameters to fix at their stored values; or mappings from those to the
            values at which to fix them.
        **values
            Parameters to fix at the given values, as in ``lumi=1``.

        Returns
        -------
        Model
            A new model; this one is unchanged.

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
        """The model with other names for some parameters, channels or samples.

        Parameters
        ----------
        mapping
            The new name for each old one. The name of a per-bin parameter without its bin renames it in all
            bins. The index of a ``MultiPdf`` counts as a parameter.

        Returns
        -------
        Model
            A new model with the same likelihood.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.counting([12, 5, 1], signal=[4, 3, 2], backgrounds=[8, 2, 1])
        >>> other = model.renamed({"mu": "r", "sr": "dilepton"})
        >>> other.poi, other.channels
        ('r', ('dilepton',))
        """
        editor, source = editing(self)
        parameters, channels, samples = new_names(
            mapping,
            parameter=dict.fromkeys([*_by_name(source), *self.pois, *self._indices()]),
            channel=source.channel_names,
            sample=edits.sample_names(source) if isinstance(source, BinnedSpec) else (),
        )
        return Model(editor.renamed(source, parameters, channels, samples))

    def selected(self, *channels: Names) -> Model:
        """The model with only some of its channels.

        Parameters
        ----------
        *channels
            The names of the channels to keep, or globs such as ``"SR*"``.

        Returns
        -------
        Model
            A new model, without the parameters that only the other channels have.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.combine({"ee": rf.counting(5, 3, 2), "mm": rf.counting(7, 4, 3)})
        >>> model.selected("ee*").channels
        ('ee_sr',)
        """
        return self._with_channels(matching("channel", patterns("a channel", channels), self.channels))

    def masked(self, *channels: Names, bins: Any = None) -> Model:
        """The model without some channels or bins, and without the parameters that only they have.

        Parameters
        ----------
        *channels
            The names of the channels to leave out, or globs such as ``"SR*"``.
        bins
            The bins to leave out, counted from 0, as in ``{"SR": [3, 4]}``. What is left of that channel is
            named like ``"SR[0:3]"``.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.combine({"ee": rf.counting(5, 3, 2), "mm": rf.counting(7, 4, 3)})
        >>> model.masked("ee_sr").channels
        ('mm_sr',)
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
            The bins to blind, counted from 0, as in ``{"SR": [3, 4]}``. The channel is cut into
            open and blind ones, named like ``"SR[0:3]"``.
        window
            ``{observable: (low, high)}``, in the place of channels. Its events are removed, also from any
            data that the model is given later, and the fit range becomes the sidebands.

        Returns
        -------
        Model
            A new model, whose workspace holds nothing of those data.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.combine({"ee": rf.counting(5, 3, 2), "mm": rf.counting(7, 4, 3)})
        >>> model.blinded("mm_sr").blind_channels
        ('mm_sr',)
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
