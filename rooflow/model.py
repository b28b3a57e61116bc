"""The model that users hold: a binned spec, a RooWorkspace, or both."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias

from rooflow import _arguments as check
from rooflow._threads import PROCESS_LOCK
from rooflow._types import FilePath, RootObject
from rooflow.errors import ModelError
from rooflow.likelihood.layout import layout_of
from rooflow.spec import BinnedSpec, Parameter, edits
from rooflow.spec.tables import with_counts
from rooflow.spec.validation import validate
from rooflow.workspace.lifelines import tie_parts
from rooflow.workspace.root_model import RootModel

Names: TypeAlias = str | Sequence[str]


def _patterns(what: str, given: Sequence[Names]) -> list[str]:
    return [pattern for each in given for pattern in check.names(what, each)]


class Model:
    """A likelihood with its data. Builders and `load` make one; edits return new ones.

    A binned model builds its workspace on first use. Once that has been handed out it is the
    model: changes made to it by hand count in every runner that is created afterwards.
    """

    def __init__(self, source: BinnedSpec | RootModel) -> None:
        if not isinstance(source, BinnedSpec | RootModel):
            raise check.refused("the source of a Model", source, "it to rooflow.load or to a builder instead")
        self._spec = source if isinstance(source, BinnedSpec) else None
        self._root_model = source if isinstance(source, RootModel) else None
        self._handed_out = False
        self._recognised: BinnedSpec | str | None = self._spec
        if self._spec:
            validate(self._spec)
            layout_of(self._spec)

    @classmethod
    def from_workspace(cls, workspace: RootObject, *, config: Any = None, data: Any = None) -> Self:
        """The model in a copy of a RooWorkspace. Name the ModelConfig or data if there are several."""
        from rooflow.workspace.datasets import adopt

        return cls(adopt(workspace, config, data))

    def binned_spec(self) -> BinnedSpec | str:
        """The binned description of the present likelihood, or the reason why it has none."""
        if self._recognised is None or self._handed_out:
            from rooflow.workspace.recognition import recognise

            self._recognised = recognise(self.root_model, self._spec)
        return self._recognised

    @property
    def _own_spec(self) -> BinnedSpec | None:
        """The spec that the model was made from, while nothing can have changed it."""
        return None if self._handed_out else self._spec

    @property
    def root_model(self) -> RootModel:
        """The workspace for rooflow's own reading. Unlike `workspace`, this does not hand it out."""
        if self._root_model is None:
            from rooflow.workspace.build import build_workspace

            assert self._spec
            with PROCESS_LOCK:  # so that all threads get the same one
                self._root_model = self._root_model or build_workspace(self._spec)
        return self._root_model

    def _hand_out(self) -> RootModel:
        tie_parts(self.root_model.workspace)
        self._handed_out = True
        return self.root_model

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
        """The factory strings that built the workspace."""
        return self.root_model.factory_strings

    @property
    def pois(self) -> tuple[str, ...]:
        """The names of the parameters of interest."""
        return (self._own_spec or self.root_model).pois

    @property
    def poi(self) -> str | None:
        """The parameter that runners test unless told otherwise."""
        return next(iter(self.pois), None)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """All parameters in their stored state."""
        return self._own_spec.parameters if self._own_spec else self.root_model.parameters()

    @property
    def groups(self) -> Mapping[str, tuple[str, ...]]:
        """The named groups of parameters."""
        return (self._own_spec or self.root_model).groups

    @property
    def notes(self) -> tuple[str, ...]:
        """How the input was read, where that was not plain. Every result repeats these."""
        return (self._own_spec or self.root_model).notes

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels, or of the categories of a simultaneous pdf."""
        if isinstance(spec := self.binned_spec(), BinnedSpec):
            return tuple(channel.name for channel in spec.channels)
        from rooflow.workspace.edits.channels import channel_pdfs

        return tuple(channel_pdfs(self.root_model))

    @property
    def blind_channels(self) -> tuple[str, ...]:
        """The channels whose data have been dropped."""
        if self._own_spec:
            return tuple(channel.name for channel in self._own_spec.channels if channel.blind)
        from rooflow.workspace.edits.channels import blind_channels

        return blind_channels(self.root_model)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._own_spec:
            return Model, (self._own_spec,)
        from rooflow.workspace.macros import require_compiled

        require_compiled(self.root_model.workspace)
        return Model, (self.root_model,)

    def __repr__(self) -> str:
        floating = sum(not parameter.fixed for parameter in self.parameters)
        return f"<Model with {floating} floating parameters, POI {self.poi!r}>"

    def save(self, path: FilePath) -> None:
        """Write a ROOT file with the workspace, its data and both ModelConfigs."""
        from rooflow.workspace.storage import save_workspace

        save_workspace(self.root_model, check.file_path("path", path))

    def with_data(self, data: Any, *, weights: Any = None) -> "Model":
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
        spec = self.binned_spec()
        if weights is not None and hasattr(data, "isWeighted") and data.isWeighted():
            raise ModelError("the data set has weights already, which weights= would replace; leave it out")
        are_events = weights is not None and isinstance(data, Mapping) and data.keys() - set(self.channels)
        if isinstance(spec, BinnedSpec) and not are_events and (counted := with_counts(spec, data)):
            if weights is not None or "weight" in getattr(data, "columns", ()):
                raise ModelError("the counts of bins take no weights; give the counts themselves")
            return Model(counted)
        from rooflow.workspace.datasets import with_data
        from rooflow.workspace.edits.channels import unblind

        return Model(unblind(with_data(self.root_model, data, weights)))

    def generate(
        self, events: int | None = None, *, seed: int | None = None, values: Mapping[str, float] | None = None
    ) -> Any:
        """Pseudo-data as a frame, at the stored parameters except for ``values``.

        Without ``events``, their number is Poisson around the model's expectation.
        """
        events = None if events is None else check.whole_number("events", events, 0)
        seed = None if seed is None else check.whole_number("seed", seed, 0)
        values = {} if values is None else check.numbers_by_name("values", values)
        spec = self.binned_spec()
        if isinstance(spec, str) or isinstance(layout_of(spec), str):
            from rooflow.workspace.datasets import generate

            return generate(self.root_model, events, seed, values)
        from rooflow.likelihood.pseudo_data import generate_counts

        return generate_counts(spec, events, seed, values)

    def binned(self, bins: Any) -> "Model":
        """The model with its events in bins: a number, edges, or either for each observable by name."""
        from rooflow.workspace.datasets import binned

        for each in bins.values() if isinstance(bins, Mapping) else [bins]:
            check.numbers("bins", each)
        return Model(binned(self.root_model, bins))

    def with_range(self, name: str, lower: float | None = None, upper: float | None = None) -> "Model":
        """The model with other bounds on a parameter. None is no bound."""
        spec, known = self._editable()
        check.choice("parameter", name, known)
        for side, bound in (("lower", lower), ("upper", upper)):
            if bound is not None:
                check.real_number(f"the {side} bound of {name!r}", bound, finite=False)
        return self._with_parameters(spec, {name: edits.bounded(known[name], lower, upper)}, self.pois)

    def with_poi(self, *names: Names) -> "Model":
        """The model with these parameters of interest, which float. Runners test the first."""
        spec, known = self._editable()
        pois = edits.matching("parameter", _patterns("a POI", names), known, self.groups)
        return self._with_parameters(spec, {name: replace(known[name], fixed=False) for name in pois}, pois)

    def fixed(self, /, *names: Names | Mapping[str, float], **values: float) -> "Model":
        """The model with parameters fixed, at their stored values or at given ones.

        Names may be groups or globs. Globs pass over the POIs; a POI that is named stops being one.

        Examples
        --------
        >>> from rooflow import counting
        >>> model = counting(25, (17.3, 1.3), {"zz": (6.8, 0.3), "zx": (2.6, 0.3)}).fixed("z*", signal=17)
        >>> [parameter.name for parameter in model.parameters if not parameter.fixed]
        ['mu']
        """
        spec, known = self._editable()
        wanted = [
            check.numbers_by_name("the values to fix", each)
            if isinstance(each, Mapping)
            else check.names("a parameter to fix", each)
            for each in (*names, values)
        ]
        changed = edits.fixed_parameters(known, wanted, self.groups, self.pois)
        return self._with_parameters(spec, changed, [poi for poi in self.pois if poi not in changed])

    def pruned(self, *parameters: Names, samples: Names = ()) -> "Model":
        """The model without some parameters' modifiers, or some samples. Factors go into the yields."""
        spec, known = self._editable()
        if spec is None:
            raise ModelError(
                f"only binned models have modifiers and samples to prune, and {self.binned_spec()}; "
                "use fixed, which takes a parameter's effect out as well"
            )
        patterns, samples = _patterns("a parameter to prune", parameters), check.names("samples", samples)
        names = edits.matching("parameter", patterns, known, spec.groups, spared=spec.pois)
        return Model(
            edits.pruned(spec, set(names), edits.matching("sample", samples, edits.sample_names(spec)))
        )

    def renamed(self, mapping: Mapping[str, str]) -> "Model":
        """The model with other names for parameters, channels or samples."""
        spec, known = self._editable()
        parameters, channels, samples = edits.new_names(
            mapping,
            parameter=dict.fromkeys([*known, *self.pois]),
            channel=self.channels,
            sample=edits.sample_names(spec) if spec else (),
        )
        if spec:
            return Model(edits.renamed(spec, parameters, channels, samples))
        from rooflow.workspace.edits.channels import with_channels
        from rooflow.workspace.edits.parameters import renamed

        edited = renamed(self.root_model, parameters)
        return Model(
            with_channels(edited, {c: channels.get(c, c) for c in self.channels}) if channels else edited
        )

    def selected(self, *channels: Names) -> "Model":
        """The model with these channels alone, given by names or globs."""
        return self._with_channels(edits.matching("channel", _patterns("a channel", channels), self.channels))

    def masked(self, *channels: Names) -> "Model":
        """The model without these channels, and without the parameters that only they have."""
        every = self.channels
        left_out = edits.matching("channel", _patterns("a channel", channels), every)
        return self._with_channels([name for name in every if name not in left_out])

    def blinded(self, *channels: Names) -> "Model":
        """The model without the data of these channels, or of all. Runners then give expected results."""
        names = edits.matching("channel", _patterns("a channel", channels or ["*"]), self.channels)
        if isinstance(spec := self.binned_spec(), BinnedSpec):
            return Model(edits.blinded(spec, names))
        from rooflow.workspace.edits.channels import blinded

        return Model(blinded(self.root_model, names))

    def _editable(self) -> tuple[BinnedSpec | None, dict[str, Parameter]]:
        """The spec if there is one, and the parameters by name."""
        spec = found if isinstance(found := self.binned_spec(), BinnedSpec) else None
        return spec, {parameter.name: parameter for parameter in (spec or self).parameters}

    def _with_parameters(
        self, spec: BinnedSpec | None, changed: Mapping[str, Parameter], pois: Sequence[str]
    ) -> "Model":
        if spec:
            return Model(edits.with_parameters(spec, changed, pois))
        from rooflow.workspace.edits.parameters import with_parameters

        return Model(with_parameters(self.root_model, changed, pois))

    def _with_channels(self, names: Sequence[str]) -> "Model":
        if not names:
            raise ModelError("no channel would be left; keep at least one")
        if isinstance(spec := self.binned_spec(), BinnedSpec):
            return Model(edits.selected(spec, names))
        from rooflow.workspace.edits.channels import with_channels

        return Model(with_channels(self.root_model, {name: name for name in names}))
