"""The model that users hold: a binned spec, a RooWorkspace, or both."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import Any, Self

import numpy as np

from rooflow._types import FilePath, RootObject
from rooflow.errors import ModelError, unknown
from rooflow.likelihood.layout import layout_of
from rooflow.spec import BinnedSpec, Parameter
from rooflow.spec.tables import with_counts
from rooflow.spec.validation import validate
from rooflow.workspace.root_model import RootModel, mark_default_bounds


class Model:
    """A likelihood with its data. Builders and `load` make one; edits return new ones.

    A binned model builds its workspace on first use. Once that has been handed out it is the
    model: changes made to it by hand count in every runner that is created afterwards.
    """

    def __init__(self, source: BinnedSpec | RootModel) -> None:
        self._spec = source if isinstance(source, BinnedSpec) else None
        self._root_model = source if isinstance(source, RootModel) else None
        self._handed_out = False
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
        if self._spec and not self._handed_out:
            return self._spec
        return "its workspace is not a recognised binned model"

    @property
    def root_model(self) -> RootModel:
        """The workspace for rooflow's own reading. Unlike `workspace`, this does not hand it out."""
        if self._root_model is None:
            from rooflow.workspace.build import build_workspace

            assert self._spec
            self._root_model = build_workspace(self._spec)
        return self._root_model

    def _hand_out(self) -> RootModel:
        self._handed_out = True
        return self.root_model

    def _kept_alive(self, part: RootObject) -> RootObject:
        if part is not None:
            part.keeps_alive = self.root_model.workspace
        return part

    @property
    def workspace(self) -> RootObject:
        """The RooWorkspace."""
        return self._hand_out().workspace

    @property
    def model_config(self) -> RootObject:
        """The ModelConfig of signal plus background."""
        return self._kept_alive(self._hand_out().config)

    @property
    def data(self) -> RootObject:
        """The observed RooDataSet or RooDataHist, or None."""
        return self._kept_alive(self._hand_out().data)

    @property
    def factory_strings(self) -> tuple[str, ...]:
        """The factory strings that built the workspace."""
        return self.root_model.factory_strings

    @property
    def pois(self) -> tuple[str, ...]:
        """The names of the parameters of interest."""
        return self._spec.pois if self._spec and not self._handed_out else self.root_model.pois

    @property
    def poi(self) -> str | None:
        """The parameter that runners test unless told otherwise."""
        return next(iter(self.pois), None)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self._spec.parameters if self._spec and not self._handed_out else self.root_model.parameters()

    def __repr__(self) -> str:
        floating = sum(not parameter.fixed for parameter in self.parameters)
        return f"<Model with {floating} floating parameters, POI {self.poi!r}>"

    def save(self, path: FilePath) -> None:
        """Write a ROOT file with the workspace, its data and both ModelConfigs."""
        from rooflow.workspace.storage import save_workspace

        save_workspace(self.root_model, path)

    def with_data(self, data: Any, *, weights: Any = None) -> "Model":
        """The model with other data.

        A binned model takes the counts of all bins in order, a mapping of channels to counts or
        histograms, or a frame as `generate` gives. Others take events as `parametric` does.
        """
        spec = self.binned_spec()
        if isinstance(spec, BinnedSpec) and weights is None and (counted := with_counts(spec, data)):
            return Model(counted)
        from rooflow.workspace.datasets import with_data

        return Model(with_data(self.root_model, data, weights))

    def generate(
        self, events: int | None = None, *, seed: int | None = None, values: Mapping[str, float] | None = None
    ) -> Any:
        """Pseudo-data as a frame, at the stored parameters except for ``values``.

        Without ``events``, their number is Poisson around the model's expectation.
        """
        spec = self.binned_spec()
        if isinstance(spec, str) or isinstance(layout_of(spec), str):
            from rooflow.workspace.datasets import generate

            return generate(self.root_model, events, seed, values or {})
        from rooflow.likelihood.pseudo_data import generate_counts

        return generate_counts(spec, events, seed, values or {})

    def binned(self, bins: Any) -> "Model":
        """The model with its events in bins: a number, edges, or either for each observable by name."""
        from rooflow.workspace.datasets import binned

        return Model(binned(self.root_model, bins))

    def with_range(self, name: str, lower: float | None = None, upper: float | None = None) -> "Model":
        """The model with other bounds on a parameter. None is no bound."""
        low, high = -inf if lower is None else float(lower), inf if upper is None else float(upper)
        if not low < high:
            raise ModelError(f"the range [{low:g}, {high:g}] of {name!r} is empty; give lower < upper")
        spec = self.binned_spec()
        if isinstance(spec, BinnedSpec):
            if name not in (names := [parameter.name for parameter in spec.parameters]):
                raise unknown("parameter", name, names)
            parameters = tuple(
                replace(p, lower=low, upper=high, value=float(np.clip(p.value, low, high)))
                if p.name == name
                else p
                for p in spec.parameters
            )
            return Model(replace(spec, parameters=parameters))
        from rooflow.workspace.macros import checked_copy

        edited = checked_copy(self.root_model)
        variable = edited.variable(name)
        value = float(np.clip(variable.getVal(), low, high))
        variable.setRange(low, high)
        variable.setVal(value)
        mark_default_bounds(variable, lower=False, upper=False)
        return Model(edited)
