"""A binned likelihood, independent of any file format and of ROOT."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.spec.modifiers import Modifier
from rooflow.spec.parameters import Parameter


class Simulation(NamedTuple):
    """A template's own statistical errors, and by how much its negative bins were ``raised``.

    No likelihood reads these. With them, edits work out the errors that samples share again.
    """

    errors: Array
    raised: Array


@dataclass(frozen=True, eq=False)
class SampleSpec:
    """One process in one channel. Its yield is made in this order:

    1. ``nominal`` plus the shape shifts, or times the exponential of their sum if ``log_morphing``;
    2. raised to ``floor``, if there is one;
    3. if ``normalised``, rescaled so that its bins add up to the sum of ``nominal``;
    4. multiplied by all other modifiers.

    ``errors`` are the statistical errors of ``nominal``, read only by `ChannelSpec.pooled_errors`.
    """

    name: str
    nominal: Array
    modifiers: tuple[Modifier, ...] = ()
    floor: float | None = None
    log_morphing: bool = False
    normalised: bool = False
    errors: Array | None = None
    simulation: Simulation | None = None


@dataclass(frozen=True, eq=False)
class ChannelSpec:
    """Bins whose counts are Poisson around the sum of the samples, raised to ``floor``.

    Where ``pooled_errors`` names a parameter x for a bin, x sqrt(sum of (c e)^2) is added to that
    sum, with e each sample's ``errors`` and c the product of its modifiers other than shape shifts
    and bin factors. A ``blind`` channel has no data, and holds zeros in their place. One for ``validation``
    is predicted, and is part of no fit. ``title`` is that of its axis.
    """

    name: str
    observed: Array
    samples: tuple[SampleSpec, ...]
    edges: Array | None = None
    pooled_errors: tuple[str | None, ...] = ()
    floor: float = 0.0
    blind: bool = False
    validation: bool = False
    title: str = ""


@dataclass(frozen=True, eq=False)
class BinnedSpec:
    """Channels and their parameters. The first of ``pois`` is the one that is tested by default.

    A POI that is not among the parameters is allowed, as in a background model that awaits a signal.
    ``notes`` say how the input was read where that was not plain, and go into every result.
    """

    channels: tuple[ChannelSpec, ...]
    parameters: tuple[Parameter, ...]
    pois: tuple[str, ...] = ()
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def modifiers(self) -> list[Modifier]:
        """Those of all samples."""
        return [m for channel in self.channels for sample in channel.samples for m in sample.modifiers]

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def blind_channels(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels if channel.blind)

    @property
    def validation_channels(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels if channel.validation)

    def by_channel(self, bins: Array) -> dict[str, Array]:
        """An array whose last axis runs through all bins, split by channel."""
        ends = np.cumsum([len(channel.observed) for channel in self.channels])[:-1]
        return dict(zip(self.channel_names, np.split(bins, ends, axis=-1), strict=True))
