"""The model that users hold: a binned spec, a RooWorkspace, or both."""

from rooflow._types import RootObject
from rooflow.spec import BinnedSpec, Parameter
from rooflow.workspace.root_model import RootModel


class Model:
    """A likelihood with its data. Edits return new models."""

    def __init__(self, source: BinnedSpec | RootModel) -> None:
        self._spec = source if isinstance(source, BinnedSpec) else None
        self._root_model = source if isinstance(source, RootModel) else None

    @property
    def spec(self) -> BinnedSpec | None:
        """The binned description of this likelihood, if it has one."""
        return self._spec

    @property
    def root_model(self) -> RootModel:
        """The workspace, for reading only: unlike `workspace`, this does not hand it out."""
        if self._root_model is None:
            from rooflow.workspace.build import build_workspace

            assert self._spec is not None
            self._root_model = build_workspace(self._spec)
        return self._root_model

    @property
    def workspace(self) -> RootObject:
        return self.root_model.workspace

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self._spec.parameters if self._spec else self.root_model.parameters()
