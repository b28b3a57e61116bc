"""Pre- and post-fit yields."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.predictions import DEFAULT_BINS, Predictor
from rooflow.engines.protocol import Engine
from rooflow.engines.selection import EngineName, check_engine, check_model, engine_as_stored, without_signal
from rooflow.engines.views import within_window
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.results.yields import Prediction, Stage, Yields
from rooflow.studies.given_fits import check_fit
from rooflow.studies.postfit import background_fit, fit_of_open_channels, postfit_state
from rooflow.studies.propagation import propagated

_TRACE = 1e-9  # events; some formats keep a floor under each yield


def yields(
    model: Model,
    *,
    engine: EngineName = "auto",
    fit: bool | Fit = True,
    control: str | Iterable[str] | None = None,
    bins: int | None = None,
    window: Any = False,
) -> Yields:
    """The expected events of each sample before and after the fit, with their errors.

    What the fit did not see keeps its pre-fit value and error. Of such parameters, a POI is held at
    no signal, and a free one makes the errors of what it changes infinite.

    Parameters
    ----------
    model
        The model whose channels are predicted, the blind ones too.
    engine
        The engine that makes the fit.
    fit
        True fits the channels that are not blind. A `Fit`, such as one of the control regions alone,
        is used in the place of that. False gives the pre-fit yields alone, which need no data.
    control
        Names or globs of channels. A fit to them alone, without signal, predicts all.
    bins
        The number of equal bins for unbinned data; by default 40.
    window
        Predict only the events in ``{observable: (low, high)}``, or with True those in the blind window.
        The fit is that of the model as it is.

    Returns
    -------
    Yields
        By channel, sample and bin. The samples of a pdf are the terms of its sum.

    Examples
    --------
    >>> from rooflow import on_off
    >>> value, error = yields(on_off(on=57, off=447, tau=10)).total()
    >>> round(value, 2), round(error**2, 2)
    (57.0, 57.0)
    """
    check_model(model)
    stored = engine_as_stored(
        model if window is False else within_window(model, None if window is True else window)
    )
    check_engine(engine)
    if not isinstance(fit, Fit | bool | np.bool_):
        raise check.refused("fit", fit, "True, False, or what rooflow.fit returned")
    if control is not None:
        if fit is not True:
            raise ModelError("control says which fit to make, so it cannot go with fit; leave out one")
        fit = background_fit(model.selected(check.names("control", control)), engine)
    predictor = stored.predictor(DEFAULT_BINS if bins is None else check.whole_number("bins", bins, 1, 1e4))
    if not predictor.regions:
        raise ModelError("the model describes measurements and no events, so it has no yields")
    point, covariance = stored.prefit()
    predictions: dict[Stage, Prediction] = {
        "prefit": propagated(stored, predictor.rows, point, covariance, apart=predictor.apart)
    }
    notes, used = list(model.notes), None
    if fit and stored.hidden:
        raise ModelError(
            f"the fitted yields would give the hidden {stored.hidden[0]!r} away; reveal it first"
        )
    if fit:
        used = fit if isinstance(fit, Fit) else fit_of_open_channels(model, engine)
        notes += check_fit(model, stored, fit) if isinstance(fit, Fit) else ()
        after = postfit_state(model, stored, used)
        predictions["postfit"] = propagated(
            stored, predictor.rows, after.point, after.covariance, after.is_fitted, predictor.apart
        )
        notes += after.notes
    if engine != "auto" and (used is None or used.engine != engine):
        notes.append(f"engine={engine!r} has no effect, since no fit is made here")
    if bins is not None and not any(region.is_unbinned for region in predictor.regions):
        notes.append(f"bins={bins} has no effect, since the data are in bins already")
    return Yields(
        channels=tuple(predictor.regions),
        signals=signals_of(stored, predictor, point),
        lasting=_lasting(model, stored, predictor, point),
        groups=model.groups,
        predictions=predictions,
        method="linear propagation" if fit else "pre-fit",
        engine=used.engine if used else "none",
        notes=tuple(dict.fromkeys(notes)),
    )


def _lasting(model: Model, engine: Engine, predictor: Predictor, point: Array) -> tuple[str, ...]:
    """The samples that have events even without signal."""
    zeros = without_signal(model, (p for p in engine.parameters if p.name in engine.pois))
    if not zeros:
        return ()
    return _samples_in(predictor, np.abs(predictor.rows(engine.point(zeros, point)[None])[0]) > _TRACE)


def _samples_in(predictor: Predictor, is_chosen: NDArray[np.bool_]) -> tuple[str, ...]:
    """The samples that have any of the chosen rows."""
    names = [name for r in predictor.regions for name in (*r.samples, None) for _ in range(r.bins)]
    return tuple(dict.fromkeys(name for row in np.flatnonzero(is_chosen) if (name := names[row]) is not None))


def signals_of(engine: Engine, predictor: Predictor, point: Array) -> tuple[str, ...]:
    """The samples that a POI changes."""
    is_poi = np.isin(list(engine.positions), engine.pois)
    here, there = predictor.rows(np.array([point, point + is_poi * np.where(point == 0, 1e-2, 1e-2 * point)]))
    return _samples_in(predictor, np.abs(there - here) > 1e-9 * np.abs(here))
