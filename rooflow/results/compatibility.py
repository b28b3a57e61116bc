"""Whether channels agree on the POI."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rooflow.results.base import Result, frame_of
from rooflow.results.rounding import asymmetric, figure


@dataclass(frozen=True)
class Strength:
    """A fitted POI with its profile errors. ``error_down`` is negative; an error is None if it has no end."""

    name: str
    value: float
    error_down: float | None
    error_up: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Compatibility(Result):
    """A test of one POI for all channels against one for each, as `rooflow.compatibility` returns it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    combined
        The common POI: its ``value``, and its profile errors ``error_down``, which is negative, and
        ``error_up``.
    channels
        The same for each channel or group, with its ``name``.
    statistic
        -2 ln of the likelihood ratio of the common fit to the separate one.
    ndf
        The degrees of freedom, one fewer than there are channels or groups.
    p_value
        The chi-square probability of so large a statistic. A small one says that the channels disagree.

    Examples
    --------
    >>> import rooflow as rf
    >>> a, b = (rf.Channel([count], signal=[20], backgrounds={"bkg": [50]}) for count in (60, 80))
    >>> result = rf.compatibility(rf.templates({"a": a, "b": b}))
    >>> round(result.combined.value, 2), round(result.p_value, 2)
    (1.0, 0.09)
    """

    poi: str
    combined: Strength
    channels: tuple[Strength, ...]
    statistic: float
    ndf: int
    p_value: float

    def title(self) -> str:
        return f"Compatibility of channels in {self.poi}"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [
            (s.name, asymmetric(s.value, s.error_down, s.error_up)) for s in (*self.channels, self.combined)
        ]
        return [
            *rows,
            ("statistic", f"{self.statistic:.5g} for ndf = {self.ndf}"),
            ("p-value", figure(self.p_value)),
        ]

    def to_pandas(self) -> Any:
        """A row for each channel, and a last one for all together."""
        return frame_of((*self.channels, self.combined), Strength, "channel")
