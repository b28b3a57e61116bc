"""What the fit does to the nuisance parameters, and what they do to the POI."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rooflow.results.base import Result, frame_of
from rooflow.results.rounding import asymmetric, errors, figure, pair


@dataclass(frozen=True)
class Pull:
    """A fitted parameter. All from ``prefit`` on are None if it has no constraint.

    ``pull`` is (value - prefit) / prefit_error and ``constraint`` is error / prefit_error. ``tension``
    divides by sqrt(prefit_error^2 - error^2) instead, which makes it a standard normal variable.
    ``error_down`` is negative. It and ``error_up`` are profile errors if those were asked for.
    """

    name: str
    value: float
    error: float
    error_down: float
    error_up: float
    prefit: float | None = None
    prefit_error: float | None = None
    pull: float | None = None
    constraint: float | None = None
    tension: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Pulls(Result):
    """What the fit does to each floating parameter, as `rooflow.pulls` returns it.

    Attributes
    ----------
    parameters
        The floating parameters in the model's order, each with its ``name``, ``value`` and ``error``. For one
        that is constrained to ``prefit`` +- ``prefit_error``, ``pull`` is (value - prefit) / prefit_error,
        and ``constraint`` is error / prefit_error. Both are None for a free one.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=120, signal=1, backgrounds=(100, 10), constraint="normal")
    >>> background = rf.pulls(model.fixed(mu=0)).parameters[0]
    >>> round(background.pull, 1), round(background.constraint, 1)
    (1.0, 0.7)
    """

    parameters: tuple[Pull, ...]

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [
            (
                p.name,
                asymmetric(p.value, p.error_down, p.error_up),
                *("" if v is None else f"{v:z.3f}" for v in (p.pull, p.constraint, p.tension)),
            )
            for p in self.parameters
        ]
        return [("parameter", "value", "pull", "constraint", "tension"), *rows]

    def to_pandas(self) -> Any:
        """A row for each parameter, indexed by name."""
        return frame_of(self.parameters, Pull, "parameter")


@dataclass(frozen=True)
class Impact:
    """The POI's shifts when a parameter is held one post-fit or pre-fit error below and above its fit.

    A shift is None if the fit failed, or if the parameter has no such error. ``error_down`` and
    ``error_up`` are how far the parameter was moved for the post-fit shifts.
    """

    name: str
    postfit_down: float | None
    postfit_up: float | None
    prefit_down: float | None
    prefit_up: float | None
    value: float
    error: float
    pull: float | None
    constraint: float | None
    error_down: float
    error_up: float

    @property
    def size(self) -> float:
        """The larger post-fit shift, by which parameters are ranked."""
        return max(abs(self.postfit_down or 0), abs(self.postfit_up or 0))


@dataclass(frozen=True, kw_only=True, repr=False)
class Impacts(Result):
    """How far each nuisance parameter moves the POI, as `rooflow.impacts` returns it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    best, error
        The POI's fitted value, and its error from the Hessian.
    parameters
        The nuisance parameters, from the largest impact down. ``postfit_down`` and ``postfit_up`` of each are
        the POI's shifts when it is held one post-fit error below and above its fit, and ``prefit_down`` and
        ``prefit_up`` the same for the width of its constraint.
    failed
        The number of fits that did not converge. Their shifts are None.
    error_down, error_up
        The POI's profile errors, of which the first is negative; None without ``asymmetric``.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=150, signal=50, backgrounds=(100, 10), constraint="normal")
    >>> first = rf.impacts(model).parameters[0]
    >>> first.name, round(first.postfit_down, 2), round(first.postfit_up, 2)
    ('background', 0.2, -0.2)
    """

    poi: str
    best: float
    error: float
    parameters: tuple[Impact, ...]
    failed: int
    error_down: float | None = None
    error_up: float | None = None

    def title(self) -> str:
        return f"Impacts on {self.poi} = {figure(self.best, self.error)}"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [
            (
                p.name,
                pair(p.postfit_down, p.postfit_up),
                "" if p.pull is None else pair(p.prefit_down, p.prefit_up),
                figure(p.value, p.error) if p.pull is None else f"{p.pull:+z.3f} +- {p.constraint:.3f}",
            )
            for p in self.parameters
        ]
        return [("parameter", "post-fit down, up", "pre-fit down, up", "pull, or value if free"), *rows]

    def to_pandas(self) -> Any:
        """A row for each parameter, indexed by name."""
        return frame_of(self.parameters, Impact, "parameter")


@dataclass(frozen=True)
class Component:
    """A part of the POI's error, and the number of parameters behind it. ``down`` is not positive."""

    name: str
    down: float
    up: float
    parameters: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Breakdown(Result):
    """The POI's error by source, as `rooflow.breakdown` returns it.

    Each part has a ``name``, the errors ``down``, which is not positive, and ``up``, and the number of
    ``parameters`` behind it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    best
        Its fitted value.
    total
        Its whole error.
    statistical
        The error that remains with all constrained parameters held at their best fit.
    systematic
        The rest of the total, in quadrature.
    groups
        What holding each group's parameters removes from the total in quadrature, from the largest down. The
        fit correlates the groups, so they need not add up to ``systematic``.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=100, signal=50, backgrounds=(50, 5), constraint="normal")
    >>> [(part.name, round(part.up, 2)) for part in rf.breakdown(model, refit=False).components]
    [('total', 0.22), ('statistical', 0.2), ('systematic', 0.1)]
    """

    poi: str
    best: float
    total: Component
    statistical: Component
    systematic: Component
    groups: tuple[Component, ...]

    @property
    def components(self) -> tuple[Component, ...]:
        """All parts in one tuple: the total, the statistical, the systematic, and then the groups."""
        return (self.total, self.statistical, self.systematic, *self.groups)

    def title(self) -> str:
        return f"Uncertainty of {self.poi} = {self.best:.5g}"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [(c.name, errors(c.down, c.up), str(c.parameters)) for c in self.components]
        return [("source", "down, up", "parameters"), *rows]

    def to_pandas(self) -> Any:
        """A row for each source, indexed by name."""
        return frame_of(self.components, Component, "source")
