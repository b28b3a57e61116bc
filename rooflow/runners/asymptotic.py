"""Significances, CLs and limits from the asymptotic formulas."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import exp, inf, sqrt
from typing import Any

import numpy as np

from rooflow import _arguments
from rooflow.engines.calculators import AnyResult, NoAnswer
from rooflow.engines.selection import EngineName, calculator_for
from rooflow.engines.stops import Stop
from rooflow.errors import FitError
from rooflow.model import Model
from rooflow.results import Band, CLs, CLsScan, Limit, Significance
from rooflow.runners import tail_formulas
from rooflow.runners.base import bound_notes, check_quantiles, scan_values
from rooflow.runners.driving import DrivingRunner
from rooflow.runners.exclusion import Asymptotics, Exclusion
from rooflow.runners.low_counts import low_count_note


class Asymptotic(DrivingRunner):
    """Significances, CLs and upper limits from the asymptotic formulas of arXiv:1007.1727.

    Discovery uses the statistic q0, and exclusion uses q-tilde with CLs. The formulas fail where only a few
    events are expected; a note on the result then says so, and `Frequentist` gives the answer from toys.

    Parameters
    ----------
    model
        The model, with its data. Later changes to it do not reach the runner.
    engine
        ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``. With the latter the answers are those of
        AsymptoticCalculator, and of HypoTestInverter for limits and scans, wherever they agree with Newton's.
    poi
        The name of the parameter of interest (POI); by default the model's first.
    prefit
        Build the Asimov data behind expected results from the stored values of the nuisance parameters. By
        default they are built from the values that fit the data.

    Examples
    --------
    >>> from rooflow import counting
    >>> runner = Asymptotic(counting(observed=5, signal=7, backgrounds=(5, 2)))
    >>> round(runner.cls(1.0).observed, 4), round(runner.upper_limit().expected.plus_1, 3)
    (0.0384, 1.392)
    """

    method = "asymptotic"

    def __init__(
        self, model: Model, *, engine: EngineName = "auto", poi: str | None = None, prefit: bool = False
    ) -> None:
        super().__init__(model, engine=engine, poi=poi)
        self._prefit = _arguments.flag("prefit", prefit)

    @cached_property
    def _exclusion(self) -> Exclusion:
        return Exclusion(self.engine, self.poi, prefit=self._prefit)

    def _new_driver(self, copy: Any) -> Any:
        start = self._exclusion.observed.best.values, self.signal_value(None)
        return calculator_for(
            "AsymptoticCalculator", copy, self.engine, self.poi.name, *start, prefit=self._prefit
        )

    def _cautions(self, value: float, stops: set[Stop]) -> tuple[str | None, ...]:
        """Notes on bounds, and on low counts in the bins that decide the test of a signal of this size."""
        best = self._exclusion.observed.best.values
        without, with_signal = (self.engine.point({self.poi.name: size}, best) for size in (0.0, value))
        few = low_count_note(self.engine, without, with_signal, "background events")
        return *bound_notes(stops), self._exclusion.other_side(), few

    def significance(self, signal: float | None = None) -> Significance:
        """Test the hypothesis of no signal, POI = 0, against a positive signal.

        Parameters
        ----------
        signal
            The value of the POI for which the expected significance is given. The default is the nominal
            signal: the POI's stored value, or 1 if that is not positive.

        Returns
        -------
        Significance
            The observed Z with its one-sided p-value, and the median expected Z. A deficit has Z = 0.

        Examples
        --------
        >>> from rooflow import on_off
        >>> round(Asymptotic(on_off(on=57, off=447, tau=10)).significance().z, 1)
        1.7
        """
        name, signal, exclusion = self.poi.name, self.signal_value(signal), self._exclusion
        observed, stops = exclusion.observed.statistic(0.0), exclusion.observed.stops([0.0])
        try:
            expected = exclusion.asimov(signal)
            asimov = expected.statistic(0.0)
        except FitError:  # as for a signal that the data exclude by orders of magnitude
            asimov = None
        exclusion.require_free_estimate()
        expected_z, note = None, None
        if asimov is None:
            note = f"there is no expected Z, since a fit for {name} = {signal:g} failed"
        else:
            if asimov < 1e-3:
                exclusion.require_sensitivity(signal)
            expected_z, stops = sqrt(asimov), stops | expected.stops([0.0])
        result = Significance(
            poi=name,
            z=sqrt(observed),
            p_value=exp(tail_formulas.log_tail(sqrt(observed))),
            expected_z=expected_z,
            signal=signal,
            statistic=observed,
            **self._about(note, *self._cautions(signal, stops)),
        )
        return self._answer(result)

    def _answer(self, newton: AnyResult) -> AnyResult:
        return self._blinded(self._redone(newton))

    def _cls(self, value: float, statistics: Asymptotics, *notes: str | None) -> CLs:
        signal, background = tail_formulas.log_tails(statistics.observed, statistics.asimov)
        return CLs(
            poi=self.poi.name,
            value=value,
            observed=exp(tail_formulas.log_cls(statistics.observed, statistics.asimov)),
            expected=tail_formulas.expected_cls(statistics.asimov),
            clsb=exp(signal),
            clb=exp(background),
            statistic=statistics.observed,
            **self._about(*notes),
        )

    def cls(self, value: float | None = None) -> CLs:
        """Test whether the data exclude one value of the POI.

        Parameters
        ----------
        value
            The value to test. The default is the nominal signal: the POI's stored value, or 1 if that is not
            positive.

        Returns
        -------
        CLs
            The observed CLs, and the band that is expected without signal. A CLs below 0.05 excludes the
            value at 95%.

        Examples
        --------
        >>> from rooflow import counting
        >>> round(Asymptotic(counting(observed=5, signal=7, backgrounds=(5, 2))).cls(1.0).observed, 3)
        0.038
        """
        if _arguments.is_number(value) and value == 0:
            return self._answer(self._scan([0.0]).points[0])
        value = self.signal_value(value)
        self._exclusion.require_sensitivity(value)
        statistics = self._exclusion.statistics(value)
        return self._answer(
            self._cls(value, statistics, *self._cautions(value, self._exclusion.stops([value])))
        )

    def scan(self, values: Any = None) -> CLsScan:
        """Compute CLs at several values of the POI.

        Parameters
        ----------
        values
            The values to test, which are sorted and taken once each. By default 30 values span the 95% limit
            and its band.

        Returns
        -------
        CLsScan
            The observed and expected CLs at each value.

        Examples
        --------
        >>> from rooflow import counting
        >>> scan = Asymptotic(counting(observed=5, signal=7, backgrounds=(5, 2))).scan([0.5, 1.0])
        >>> [round(point.observed, 2) for point in scan.points]
        [0.27, 0.04]
        """
        if values is None:
            limits = self._exclusion.limits(0.95, self.signal_value(None))[0]
            reach = 1.2 * max((limit for limit in limits if limit < inf), default=self.signal_value(None))
            values = np.linspace(0, min(reach, self.poi.upper), 31)[1:]
        tested = [value and self.signal_value(value) for value in np.unique(scan_values(values)).tolist()]
        scan = self._scan(tested)
        return self._answer(
            replace(scan, **self._about(*self._cautions(tested[-1], self._exclusion.stops(tested))))
        )

    def _scan(self, values: list[float]) -> CLsScan:
        points = tuple(self._cls(value, self._exclusion.statistics(value)) for value in values)
        return CLsScan(poi=self.poi.name, points=points, **self._about())

    def upper_limit(self, cl: float = 0.95, *, quantiles: Sequence[float] | None = None) -> Limit:
        """Find the largest value of the POI that CLs does not exclude, observed and expected.

        Parameters
        ----------
        cl
            The confidence level. A value is excluded if its CLs is below 1 - ``cl``.
        quantiles
            Five rising probabilities with 0.5 in the middle, at which to put the edges of the expected band.
            By default the edges are at -2, -1, 0, 1 and 2 sigma.

        Returns
        -------
        Limit
            The observed limit, and the band of limits that is expected without signal.

        Examples
        --------
        >>> from rooflow import counting
        >>> limit = Asymptotic(counting(observed=5, signal=7, backgrounds=(5, 2))).upper_limit()
        >>> round(limit.observed, 2), round(limit.expected.plus_1, 2)
        (0.94, 1.39)
        """
        exclusion, quantiles = self._exclusion, check_quantiles(quantiles)
        limits, tested = exclusion.limits(cl, self.signal_value(None), quantiles)
        notes, observed = exclusion.check_limits(limits, quantiles), limits[0]
        cautions = self._cautions(observed, exclusion.stops([observed], limits[1:]))
        result = Limit(
            poi=self.poi.name,
            cl=cl,
            observed=observed,
            expected=Band(*limits[1:]),
            quantiles=quantiles,
            scan=self._scan(tested),
            **self._about(*notes, exclusion.gap_note(below=observed), *cautions),
        )
        if quantiles is None:
            return self._answer(result)

        def refuse(_: Any) -> Limit:
            raise NoAnswer("gives its band at whole sigmas")

        return self._blinded(self._confirmed(result, refuse))
