"""Looking at a model before any fit."""

from collections.abc import Iterator

import numpy as np

from rooflow._types import Array
from rooflow.engines.predictions import Predictor
from rooflow.engines.protocol import Engine
from rooflow.engines.selection import engine_as_stored
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results.inspection import ChannelSummary, Finding, Inspection, ParameterSummary, SampleSummary
from rooflow.results.yields import Region
from rooflow.spec import NormShift, Parameter, SampleSpec, ShapeShift
from rooflow.studies.template_checks import Template, findings_in
from rooflow.studies.yields import signals_of


def inspect(model: Model) -> Inspection:
    """List a model's channels, samples and parameters, and find templates that look like mistakes.

    Parameters
    ----------
    model
        The model to look at. It is not fitted, and needs no data.

    Returns
    -------
    Inspection
        Its ``findings`` name templates that are empty, negative, one-sided or duplicated.

    Examples
    --------
    >>> import rooflow as rf
    >>> top = rf.Sample([50, 52], modifiers=[rf.Shape("jes", down=[51, 53], up=[53, 54])])
    >>> model = rf.templates({"sr": rf.Channel(observed=[51, 48], signal=[12, 11], backgrounds={"top": top})})
    >>> [(finding.kind, finding.parameter) for finding in inspect(model).findings]
    [('one-sided', 'jes')]
    """
    engine = engine_as_stored(model)
    priors, pois, known = engine.priors.by_name(), model.pois, model.parameters
    notes = [
        f"the POI {name!r} scales nothing in this model"
        for name in pois
        if all(p.name != name for p in known)
    ]
    channels, samples, findings = list[ChannelSummary](), list[SampleSummary](), list[Finding]()
    try:
        predictor = engine.predictor()
    except ModelError as error:
        notes.append(f"channels and samples are not listed: {error}")
    else:
        point, covariance = engine.prefit()
        signals = signals_of(engine, predictor, point)
        for region, table in _tables(predictor, predictor.rows(point[None])[0]):
            observed = None if region.observed is None else float(region.observed.sum())
            bins = None if region.is_unbinned else region.bins
            channels.append(ChannelSummary(region.name, bins, observed, float(table[-1].sum())))
            for name, row in zip(region.samples, table, strict=False):
                samples.append(SampleSummary(region.name, name, float(row.sum()), name in signals))
        if spec := model.spec:
            templates = [
                Template(c.name, s.name, s.name in signals, s.nominal, _variations(s))
                for c in spec.channels
                for s in c.samples
            ]
        else:
            is_poi = np.isin(list(engine.positions), pois)
            templates = _evaluated(
                engine, predictor, np.where(is_poi & (point == 0), 1, point), covariance.variances, signals
            )
        findings += findings_in(templates)
    return Inspection(
        pois=pois,
        channels=tuple(channels),
        samples=tuple(samples),
        parameters=tuple(_summary(p, p.name in pois, priors.get(p.name)) for p in known),
        findings=tuple(findings),
        method="inspection",
        engine="none",
        notes=tuple(notes),
    )


def _summary(p: Parameter, is_poi: bool, prior: tuple[float, float] | None) -> ParameterSummary:
    value, error = prior or (p.value, None)
    if is_poi or p.fixed:
        return ParameterSummary(p.name, "POI" if is_poi else "fixed", value, error, p.lower, p.upper)
    return ParameterSummary(p.name, "constrained" if prior else "free", value, error, p.lower, p.upper)


def _tables(predictor: Predictor, rows: Array) -> Iterator[tuple[Region, Array]]:
    ends = np.cumsum([region.rows for region in predictor.regions], dtype=int)
    for region, part in zip(predictor.regions, np.split(rows, ends), strict=False):
        yield region, part.reshape(-1, region.bins)


def _variations(sample: SampleSpec) -> dict[str, tuple[Array, Array]]:
    """A sample's stored variations, before any floor. A shape and a norm with one parameter are one."""
    found: dict[str, tuple[Array, Array]] = {}
    nominal = sample.nominal
    for shape in (m for m in sample.modifiers if isinstance(m, ShapeShift)):
        down, up = found.get(shape.parameter, (nominal, nominal))
        if sample.log_morphing:
            found[shape.parameter] = down * np.exp(shape.down), up * np.exp(shape.up)
        else:
            found[shape.parameter] = down + shape.down, up + shape.up
    for norm in (m for m in sample.modifiers if isinstance(m, NormShift)):
        down, up = found.get(norm.parameter, (nominal, nominal))
        found[norm.parameter] = down * norm.down, up * norm.up
    return found


def _evaluated(
    engine: Engine, predictor: Predictor, point: Array, variances: Array, signals: tuple[str, ...]
) -> list[Template]:
    """The templates of a model that stores none, from its yields at one sigma of each constraint."""

    def samples(where: Array) -> list[tuple[str, str, Array]]:
        tables = _tables(predictor, predictor.rows(where[None])[0])
        return [
            (r.name, name, row) for r, table in tables for name, row in zip(r.samples, table, strict=False)
        ]

    nominals = samples(point)
    variations: list[dict[str, tuple[Array, Array]]] = [{} for _ in nominals]
    for index in np.flatnonzero(variances):
        parameter, low, high = engine.parameters[index], point.copy(), point.copy()
        low[index], high[index] = point[index] + np.sqrt(variances[index]) * np.array([-1, 1])
        if parameter.lower <= low[index] and high[index] <= parameter.upper:
            for own, down, up in zip(variations, samples(low), samples(high), strict=True):
                own[parameter.name] = down[2], up[2]
    return [
        Template(c, s, s in signals, row, own) for (c, s, row), own in zip(nominals, variations, strict=True)
    ]
