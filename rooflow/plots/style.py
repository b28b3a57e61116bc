"""What the figures of one paper share."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Self

from rooflow import _arguments as check
from rooflow.plots.wording import colours_by_name, tex, texts

_ENTERED: ContextVar[tuple[Style, ...]] = ContextVar("rooflow_styles", default=())


class Style:
    r"""The heading, labels, units and colours of all figures that are drawn within ``with style:``.

    It holds in the thread or task that enters it, and an inner style replaces an outer one. In all its
    texts, TeX stands between dollar signs. Names that a figure does not have are passed over.

    Parameters
    ----------
    experiment
        Written in bold above each figure.
    status
        Such as ``"Internal"`` or ``"Preliminary"``.
    energy
        The centre-of-mass energy in TeV, or the whole text.
    luminosity
        In inverse femtobarns, or the whole text.
    labels
        Text by sample, channel, parameter, observable, coordinate or axis title, and for ``"Data"``.
        Samples with the same label are added up.
    units
        By observable, parameter, coordinate or axis title.
    colours
        By sample or component.

    Examples
    --------
    >>> from rooflow import plots
    >>> with Style(experiment="Demo", energy=13.6, luminosity=140, labels={"stop": r"$\tilde{t}$"}):
    ...     ax = plots.signals([30, 20], {"stop": [1, 4]})
    >>> print(ax.get_legend().get_texts()[1].get_text())
    $\tilde{t}$
    """

    def __init__(
        self,
        *,
        experiment: str | None = None,
        status: str | None = None,
        energy: float | str | None = None,
        luminosity: float | str | None = None,
        labels: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        colours: Mapping[str, Any] | None = None,
    ) -> None:
        self.experiment = "" if experiment is None else tex("experiment", experiment)
        self.status = "" if status is None else tex("status", status)
        self.energy = _quantity("energy", energy, r"$\sqrt{s}$ = %g TeV")
        self.luminosity = _quantity("luminosity", luminosity, "%g fb$^{-1}$")
        self.labels, self.units = texts("labels", labels), texts("units", units)
        self.colours = colours_by_name(colours)

    def __enter__(self) -> Self:
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _ENTERED.set(_ENTERED.get()[:-1])

    def __repr__(self) -> str:
        return f"Style({', '.join(f'{key}={value!r}' for key, value in vars(self).items() if value)})"


def _quantity(what: str, given: object, form: str) -> str:
    if given is None:
        return ""
    return tex(what, given) if isinstance(given, str) else form % check.positive_number(what, given)


def current_style() -> Style:
    """The innermost style that this thread has entered, or an empty one."""
    entered = _ENTERED.get()
    return entered[-1] if entered else Style()
