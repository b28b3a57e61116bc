"""Expected yields before and after the fit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow import _arguments as check
from rooflow._matching import family, matching
from rooflow._types import Array
from rooflow.errors import ModelError, unknown
from rooflow.results.base import NOT_IN_JSON, Result, data_frame, for_json, observed_figure
from rooflow.results.covariance import Covariance
from rooflow.results.rounding import figure
from rooflow.results.search_tables import RegionCount, RegionSummary, Uncertainties, pages

type Stage = Literal["prefit", "postfit"]
type Names = str | Iterable[str] | None

_UNCHANGED = 1e-6  # of a sum: a shape leaves its total as it is only to the precision of the integrals


@dataclass(frozen=True, eq=False)
class Region:
    """A channel's bins. ``observed`` is None if it is blind or has no data; ``edges`` if it has no axis."""

    name: str
    samples: tuple[str, ...]
    bins: int
    observed: Array | None
    edges: Array | None = None
    observable: str | None = None
    is_unbinned: bool = False
    """Whether the bins are only for showing single events."""
    variances: Array | None = None
    """Of ``observed``, if the events are weighted."""
    title: str = ""
    """That of its axis."""
    is_validation: bool = False

    @property
    def rows(self) -> int:
        """How many numbers describe it: the bins of each sample, then those of the total."""
        return (len(self.samples) + 1) * self.bins


class Prediction(NamedTuple):
    """The rows of all regions, their sparse derivatives by the parameters, and the covariance of those."""

    values: Array
    derivatives: Any
    covariance: Covariance
    unmeasured: Any
    """Sparse changes of the rows when each parameter that nothing measures moves by about its size."""
    parameters: tuple[str, ...] = ()
    """Those of the derivatives."""

    def sums(self, groups: Sequence[Any] | NDArray[np.intp]) -> tuple[Array, Array]:
        """The sum over each group of rows, and its error."""
        from scipy.sparse import csr_array

        members, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        adding = csr_array((np.ones(len(members)), members, starts), (len(groups), len(self.values)))
        variances = self.covariance.of_sums(adding @ self.derivatives)
        sums = adding @ self.values
        is_rounding = variances < (1e-10 * sums) ** 2
        is_unknown = abs(adding @ self.unmeasured).sum(axis=1) > _UNCHANGED * np.abs(sums)
        return sums, np.where(is_unknown, np.inf, np.sqrt(np.where(is_rounding, 0, variances)))


class Estimate(NamedTuple):
    value: Any
    error: Any


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Yields(Result):
    """Expected events by channel, sample and bin, as `rooflow.yields` returns them.

    Errors are propagated to first order from the full covariance. Pre-fit errors come from the constraints
    alone, at one sigma of each. An error is infinite if the yield depends on a free parameter that no fitted
    channel measures.

    Attributes
    ----------
    channels
        For each channel, its ``name``, the names of its ``samples``, its number of ``bins``, their ``edges``
        and the ``observed`` counts.
    signals
        The names of the samples that a POI changes.
    lasting
        The names of the samples that have events even without signal.
    groups
        The model's named groups of parameters, which `uncertainties` accepts in the place of their members.
    predictions
        The yields and their derivatives for ``"prefit"`` and, after a fit, ``"postfit"``. Read them with
        `total`, `bins` or `to_pandas`.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.yields(rf.on_off(on=57, off=447, tau=10))
    >>> value, error = result.total("background")
    >>> round(value, 1), round(error, 1)
    (44.7, 2.1)
    """

    channels: tuple[Region, ...]
    signals: tuple[str, ...]
    lasting: tuple[str, ...] = field(default=(), metadata=NOT_IN_JSON)
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict, metadata=NOT_IN_JSON)
    predictions: dict[Stage, Prediction] = field(metadata=NOT_IN_JSON)

    def _heading(self) -> str:
        if "postfit" not in self.predictions:
            return "Pre-fit yields"
        return "Yields without a fit" if self.engine == "none" else super()._heading()

    @property
    def last_stage(self) -> Stage:
        """The stage that methods use by default: ``"postfit"`` if there was a fit, else ``"prefit"``."""
        return "postfit" if "postfit" in self.predictions else "prefit"

    def channel(self, name: str) -> Region:
        """Look up a channel.

        Parameters
        ----------
        name
            The channel's name.

        Returns
        -------
        Region
            Its ``samples``, ``bins``, ``edges`` and ``observed`` counts. The last are None if it is blind or
            has no data.
        """
        for region in self.channels:
            if region.name == name:
                return region
        raise unknown("channel", name, [region.name for region in self.channels])

    def _prediction(self, stage: Stage | None) -> Prediction:
        if stage is not None:
            check.choice("stage", stage, self.predictions)
        return self.predictions[self.last_stage if stage is None else stage]

    def _places(self, region: Region, samples: Sequence[str] | None) -> Any:
        """The rows of some samples, or of the total, by sample and bin."""
        first = sum(earlier.rows for earlier in self.channels[: self.channels.index(region)])
        table = first + np.arange(region.rows).reshape(-1, region.bins)
        return table[-1:] if samples is None else table[:-1][np.isin(region.samples, samples)]

    def _samples(self, samples: Names) -> list[str] | None:
        if samples is None:
            return None
        known = dict.fromkeys(sample for region in self.channels for sample in region.samples)
        return [check.choice("sample", name, known) for name in check.names("samples", samples)]

    def total(self, samples: Names = None, channels: Names = None, *, stage: Stage | None = None) -> Estimate:
        """Sum the expected events over samples, channels and bins.

        Parameters
        ----------
        samples
            The name of a sample, or several; by default all, the signal included.
        channels
            The name of a channel, or several; by default all.
        stage
            ``"prefit"`` or ``"postfit"``. The default is the latter if there was a fit.

        Returns
        -------
        Estimate
            The pair of ``value`` and ``error``. The error allows for the correlations among the terms.
        """
        names = None if channels is None else check.names("channels", channels)
        regions = self.channels if names is None else [self.channel(name) for name in dict.fromkeys(names)]
        if not regions:
            raise ModelError("the list of channels is empty; name at least one, or leave it out for all")
        chosen = self._samples(samples)
        rows = np.concatenate([self._places(region, chosen).ravel() for region in regions])
        return Estimate(*(part.item() for part in self._prediction(stage).sums([rows])))

    def bins(self, channel: str, samples: Names = None, *, stage: Stage | None = None) -> Estimate:
        """Give the expected events in each bin of one channel.

        Parameters
        ----------
        channel
            The channel's name.
        samples
            The name of a sample, or several to sum; by default all, the signal included.
        stage
            ``"prefit"`` or ``"postfit"``. The default is the latter if there was a fit.

        Returns
        -------
        Estimate
            The pair of ``value`` and ``error``, each an array with an entry for each bin.
        """
        return Estimate(
            *self._prediction(stage).sums(self._places(self.channel(channel), self._samples(samples)).T)
        )

    @property
    def backgrounds(self) -> list[str]:
        """The samples that no POI changes, or that are there without signal too."""
        known = dict.fromkeys(sample for region in self.channels for sample in region.samples)
        return [name for name in known if name not in self.signals or name in self.lasting]

    @property
    def pure_signals(self) -> list[str]:
        """The samples that are not among the `backgrounds`."""
        return [name for name in self.signals if name not in self.lasting]

    def _about(self) -> dict[str, Any]:
        return {"method": self.method, "engine": self.engine, "notes": self.notes}

    def regions(self, samples: Names = None, *, stage: Stage | None = None) -> RegionSummary:
        """Each channel's count against its background, with the significance of the difference.

        Parameters
        ----------
        samples
            Those that make the background; by default the `backgrounds`.
        stage
            As in `total`.

        Returns
        -------
        RegionSummary
            Its significances take the background's error for independent of the count, so they mean little
            in a channel that was fitted.
        """
        from rooflow.stats.sensitivity import observed_significance

        found = []
        for region in self.channels:
            total, error = self.total(
                self.backgrounds if samples is None else samples, region.name, stage=stage
            )
            count = None if region.observed is None else float(region.observed.sum())
            z = (
                None
                if count is None or not (total > 0 and error < np.inf)
                else float(observed_significance(count, total, error))
            )
            found.append(RegionCount(region.name, count, total, error, z))
        return RegionSummary(regions=tuple(found), **self._about())

    def uncertainties(
        self, groups: Any = None, *, samples: Names = None, channels: Names = None, stage: Stage | None = None
    ) -> Uncertainties:
        """The error of each channel's background that each source gives.

        Parameters
        ----------
        groups
            By source, names or globs of parameters, as in ``{"Jets": "je*"}``. Any other parameter is a
            source of its own, and so are those of one set of bins together.
        samples
            Those whose sum is meant; by default the `backgrounds`.
        channels
            Names or globs; by default all.
        stage
            As in `total`.

        Returns
        -------
        Uncertainties
            The largest sources come first.
        """
        from scipy.sparse import csr_array

        prediction, known = self._prediction(stage), [region.name for region in self.channels]
        names = known if channels is None else matching("channel", check.names("channels", channels), known)
        chosen = self._samples(self.backgrounds if samples is None else samples)
        rows = [self._places(self.channel(name), chosen).ravel() for name in names]
        totals, errors = prediction.sums(rows)
        slopes = csr_array(np.array([prediction.derivatives[own].sum(axis=0) for own in rows]))
        sources, places = {}, {name: place for place, name in enumerate(prediction.parameters)}
        for source, members in self._sources(prediction.parameters, groups).items():
            own = [places[name] for name in dict.fromkeys(members)]
            variances = prediction.covariance.subset(own).of_sums(slopes[:, own])
            sources[source] = np.sqrt(np.where(variances < (1e-8 * totals) ** 2, 0.0, variances))
        order = sorted(sources, key=lambda source: -(sources[source] / (np.abs(totals) + 1e-300)).max())

        def by_name(numbers: Array) -> dict[str, float]:
            return dict(zip(names, numbers.tolist(), strict=True))

        listed = {source: by_name(sources[source]) for source in order if sources[source].any()}
        return Uncertainties(totals=by_name(totals), errors=by_name(errors), sources=listed, **self._about())

    def _sources(self, parameters: Sequence[str], groups: Any) -> dict[str, list[str]]:
        given = {} if groups is None else check.names_by_name("groups", groups)
        sources = {name: matching("parameter", own, parameters, self.groups) for name, own in given.items()}
        grouped = {name for members in sources.values() for name in members}
        for name in parameters:
            if name not in grouped:
                sources.setdefault(family(name), []).append(name)
        return sources

    def _blocks(self) -> Sequence[Sequence[Sequence[str]]]:
        """As papers have it: a column for each channel, and the last stage alone."""
        blocks: list[list[list[str]]] = []
        signals = [n for n in self.pure_signals if any(self.total(n))]  # none in a background-only fit
        for page in pages(self.channels):

            def row(name: str, samples: Sequence[str], page: Sequence[Region] = page) -> list[str]:
                present = (set(samples).intersection(region.samples) for region in page)
                cells = (
                    figure(*self.total(own, r.name)) if own else ""
                    for own, r in zip(present, page, strict=True)
                )
                return [name, *cells]

            counts = (observed_figure(None if r.observed is None else r.observed.sum()) for r in page)
            blocks += [[["", *(region.name for region in page)]], [["observed", *counts]]]
            blocks += [[row("background", self.backgrounds)]] * bool(self.backgrounds)
            blocks += [[row(name, [name]) for name in names] for names in (self.backgrounds, signals)]
        return blocks

    def _table(self, per_bin: bool) -> dict[str, list[Any]]:
        labels, groups = [], []
        for region in self.channels:
            table = np.vstack([self._places(region, region.samples), self._places(region, None)])
            parts = np.arange(region.bins).reshape(region.bins if per_bin else 1, -1)
            for sample, rows in zip((*region.samples, None), table, strict=True):
                counts = region.observed if sample is None else None
                for index, part in enumerate(parts):
                    count = None if counts is None else float(counts[part].sum())
                    labels.append((region.name, sample, index, count))
                    groups.append(rows[part])
        channels, samples, bins, observed = map(list, zip(*labels, strict=True))
        columns = {"channel": channels, "sample": samples} | ({"bin": bins} if per_bin else {})
        for stage, prediction in self.predictions.items():
            columns[stage], columns[f"{stage}_error"] = (part.tolist() for part in prediction.sums(groups))
        return columns | {"observed": observed}

    def to_pandas(self, *, per_bin: bool = False) -> Any:
        """Give the yields of each stage and their errors as a table.

        Parameters
        ----------
        per_bin
            Give a row for each bin, instead of summing over a channel's bins.

        Returns
        -------
        pandas.DataFrame
            A row for each sample in each channel, and one with no ``sample`` for the total and the data.
        """
        return data_frame(self._table(check.flag("per_bin", per_bin))).astype({"observed": float})

    def _records(self) -> list[dict[str, Any]]:
        columns = self._table(per_bin=False)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def to_dict(self) -> dict[str, Any]:
        """The attributes, and under ``table`` the rows of `to_pandas`."""
        return super().to_dict() | {"table": for_json(self._records())}

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [["channel", "sample", *self.predictions, "observed"]]
        for row in self._records():
            estimates = [figure(row[stage], row[f"{stage}_error"]) for stage in self.predictions]
            if row["sample"] is None:
                rows.append([row["channel"], "(total)", *estimates, observed_figure(row["observed"])])
            else:
                rows.append([row["channel"], row["sample"], *estimates, ""])
        return rows
