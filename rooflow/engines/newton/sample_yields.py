"""The yields of a spec's samples as a function of its parameters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rooflow._types import Array
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.likelihood.reach import in_other_channels, ranks_within
from rooflow.results.covariance import Places
from rooflow.results.yields import Region
from rooflow.spec import BinnedSpec, SampleSpec
from rooflow.spec.modifiers import BIN_BY_BIN


def _errors_as_yields(sample: SampleSpec) -> SampleSpec:
    scaling = tuple(m for m in sample.modifiers if not isinstance(m, BIN_BY_BIN))
    return SampleSpec(sample.name, 0 * sample.nominal if sample.errors is None else sample.errors, scaling)


class SampleYields:
    """A function of points, as `Predictor.rows`."""

    def __init__(self, spec: BinnedSpec, likelihood: BinnedLikelihood) -> None:
        self._spec = spec
        self.regions = [
            Region(
                c.name,
                tuple(s.name for s in c.samples),
                len(c.observed),
                None if c.blind else c.observed,
                c.edges,
                title=c.title,
                is_validation=c.validation,
            )
            for c in spec.channels
        ]
        self._likelihood, self._errors = likelihood, None
        if any(any(channel.pooled_errors) for channel in spec.channels):
            channels = (replace(c, samples=tuple(map(_errors_as_yields, c.samples))) for c in spec.channels)
            self._errors = BinnedLikelihood(replace(spec, channels=tuple(channels)))

    def apart(self, places: Places) -> Iterator[tuple[Places, Places]]:
        """As `Predictor.apart`."""
        reach, slot_bin = self._likelihood.reach, self._likelihood.layout.slot_bin
        firsts = np.cumsum([0, *(region.bins for region in self.regions)])
        row_bin = np.concatenate(
            [first + np.arange(r.rows) % r.bins for first, r in zip(firsts, self.regions, strict=False)]
        )
        for place in np.intersect1d(reach.in_formulas, places):
            yield [place], 0 * row_bin
        single = np.intersect1d(reach.single, places)
        ranks = ranks_within(slot_bin[single])
        for rank in np.unique(ranks):
            members, owners = single[ranks == rank], np.zeros(firsts[-1], np.intp)
            owners[slot_bin[members]] = np.arange(len(members))
            yield members, owners[row_bin]
        for members, owners in in_other_channels(reach, np.asarray(places)):
            yield members, owners[reach.bin_channel[row_bin]]

    def _by_region(self, rows: Array) -> list[Array]:
        ends = np.cumsum([region.rows - region.bins for region in self.regions])
        parts = zip(np.split(rows, ends[:-1], axis=1), self.regions, strict=True)
        return [part.reshape(len(rows), -1, region.bins) for part, region in parts]

    def __call__(self, points: Array) -> Array:
        counts, rows = self._likelihood.counts_and_yields(points)
        samples, totals = self._by_region(rows), self._spec.by_channel(counts[:, None]).values()
        if self._errors is not None:
            # A pooled error moves a bin's total. Each sample takes the share that it has of the variance.
            variances = self._by_region(self._errors.sample_yields(points) ** 2)
            for own, total, variance in zip(samples, totals, variances, strict=True):
                share = variance / np.maximum(variance.sum(axis=1, keepdims=True), 1e-300)
                own += share * (total - own.sum(axis=1, keepdims=True))
        return np.hstack(
            [part.reshape(len(points), -1) for pair in zip(samples, totals, strict=True) for part in pair]
        )
