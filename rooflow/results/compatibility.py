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
    """One POI for all channels against one for each. ``statistic`` is -2 ln of their likelihood ratio."""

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
