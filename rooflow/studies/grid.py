"""CLs and limits for many signals, on one background or as whole models."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import nan
from typing import Any, NamedTuple

import numpy as np

from rooflow._arguments import file_path, flag
from rooflow._threads import ignoring
from rooflow._types import FilePath
from rooflow.builders.signal_yields import SignalPoint
from rooflow.engines.selection import EngineName, check_engine
from rooflow.errors import ModelError, RooflowError, RooflowWarning
from rooflow.formats.pyhf.signals import PatchedBackground
from rooflow.formats.tables.signals import check_label_order, yield_points
from rooflow.loading import load
from rooflow.model import Model
from rooflow.results import Grid
from rooflow.results.base import band_columns
from rooflow.runners.asymptotic import Asymptotic
from rooflow.runners.base import check_level
from rooflow.runners.workers import Workers
from rooflow.spec import Factor
from rooflow.spec.modifiers import parameters_of
from rooflow.studies.model_points import model_points, opened
from rooflow.studies.rescaling import with_signal

_POINTS_PER_JOB = 16


def grid(
    background: Model | FilePath | Mapping[Any, Model | FilePath],
    signals: Any = None,
    *,
    patches: FilePath | None = None,
    coordinates: Sequence[str] | None = None,
    limits: bool = False,
    cl: float = 0.95,
    measurement: str | None = None,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
) -> Grid:
    """Asymptotic CLs of each signal at its nominal size and, with ``limits``, its upper limits.

    A point that fails has its reason in the column ``error``, and does not stop the rest.

    Parameters
    ----------
    background
        A binned model or its file; with ``patches``, the pyhf file that they apply to.
        Or the whole grid, as a mapping to models or their files: a key is a name, a number or a tuple
        of coordinates.
    signals
        Rows of yields; a mapping of names to yields; or a frame or CSV file with the columns
        ``bin_0``, ``bin_1``, ..., an optional ``name``, and any coordinates. The samples that the POI
        scales are rescaled to these yields bin by bin, and keep their relative uncertainties.
        A signal's yields are those of all bins in order, or a mapping or Series by channel.
    patches
        A folder of pyhf patches, or a patchset.
    coordinates
        For a mapping of models, the names of the keys' coordinates. By default they are ``x``, ``y`` and
        ``z``, or ``x0``, ``x1``, ... if there are more.
    limits
        Also find the upper limits, as multiples of each signal; for a whole model, on its POI.
    cl
        The confidence level of the limits, and of the contours that are drawn from the result.
    measurement
        The measurement in the background's file, or in each model's, if not the first.
    engine
        ``"auto"``, ``"newton"`` or ``"roostats"``.
    workers, executor
        The number of processes, by default one for each core; or an executor that runs the jobs.

    Returns
    -------
    Grid
        A row for each signal. Its column ``notes`` says what could not be carried over to that signal.

    Examples
    --------
    >>> from rooflow import counting
    >>> result = grid(counting(observed=5, signal=1, backgrounds=(5, 2)), {"low": [3], "high": [7]})
    >>> result.to_pandas()["cls_observed"].round(3).tolist()
    [0.337, 0.038]
    """
    limits, cl = flag("limits", limits), check_level(cl)
    check_engine(engine)
    if isinstance(background, Mapping):
        if signals is not None or patches is not None:
            raise ModelError("whole models have their signals already; leave out signals and patches")
        plan = _of_models(background, coordinates, measurement)
    elif coordinates is not None:
        raise ModelError("coordinates= names the keys of a mapping of models; here, name a table's columns")
    else:
        plan = _on_background(background, signals, patches, measurement)
    points, build, notes, per_job = plan
    if not points:
        raise ModelError(f"there are no signals in {patches or 'the input'}; check it")
    columns = [
        *_columns("cls", None, [None] * 5),
        *(_columns("limit", None, [None] * 5) if limits else ()),
        "notes",
        "error",
    ]
    coordinates = tuple(dict.fromkeys(name for point in points for name in point.coordinates))
    for name in set(coordinates) & {"name", *columns}:
        raise ModelError(f"the coordinate {name!r} has the name of a result's column; rename it")

    tester = _Tester(build, engine, cl if limits else None)
    jobs = [points[i : i + per_job] for i in range(0, len(points), per_job)]
    # The first job runs here, so that forked workers inherit the parsed background and compiled code.
    outcomes = [] if executor else _test_points(tester, jobs.pop(0))
    outcomes += [
        row
        for rows in Workers(workers, executor).map(_test_points, tester, jobs, "grid", threads=False)
        for row in rows
    ]

    rows = tuple(
        {
            "name": point.name,
            **{name: point.coordinates.get(name) for name in coordinates},
            **{c: found.get(c) for c in columns},
        }
        for point, found in zip(points, outcomes, strict=True)
    )
    used = ", ".join(sorted({found["engine"] for found in outcomes if "engine" in found})) or engine
    made_by = ", ".join(sorted({source for found in outcomes for source in found.get("sources", ())}))
    return Grid(
        points=rows,
        coordinates=coordinates,
        cl=cl,
        method="asymptotic",
        engine=used,
        source=made_by,
        notes=notes,
        strengths=tuple(found.get("strength", 1.0) for found in outcomes),
        builders=tuple(partial(build, point.source) for point in points),
        unpatched=None if patches is None else partial(build, []),
    )


class _Plan(NamedTuple):
    """``build`` makes the model from the source of a point."""

    points: list[SignalPoint]
    build: Callable[[Any], Model]
    notes: tuple[str, ...] = ()
    points_per_job: int = _POINTS_PER_JOB


def _of_models(models: Mapping[Any, Any], coordinates: Any, measurement: str | None) -> _Plan:
    _check_measurement(measurement, models.values())
    # Each model is prepared from scratch, which outweighs the cost of a job.
    return _Plan(
        model_points(models, coordinates), partial(opened, measurement=measurement), points_per_job=1
    )


def _on_background(
    background: Model | FilePath, signals: Any, patches: FilePath | None, measurement: str | None
) -> _Plan:
    if (signals is None) == (patches is None):
        raise ModelError("a grid needs either signals or patches; give exactly one, or a mapping of models")
    if not isinstance(background, Model):
        file_path("the background", background)
    _check_measurement(measurement, [background])
    if patches is None:
        source = background if isinstance(background, Model) else load(background, measurement=measurement)
        points = yield_points(signals)
        check_label_order(points, source.channels)
        return _Plan(points, partial(with_signal, source), source.notes)
    if isinstance(background, Model):
        raise ModelError("patches apply to a pyhf file, not to a loaded model; give the file's path")
    patchable = PatchedBackground(background, measurement)
    return _Plan(patchable.points(file_path("patches", patches)), patchable.model)


def _check_measurement(measurement: str | None, sources: Iterable[object]) -> None:
    if measurement is not None and any(isinstance(source, Model) for source in sources):
        raise ModelError("a loaded model has its measurement already; give measurement= to load instead")


def _columns(prefix: str, observed: float | None, band: Any) -> dict[str, Any]:
    return {
        f"{prefix}_observed": observed,
        f"{prefix}_expected": band[2],
        **band_columns(f"{prefix}_expected", band),
    }


class _Tester(NamedTuple):
    """Without ``cl`` no limits are sought."""

    build: Callable[[Any], Model]
    engine: EngineName
    cl: float | None

    def test(self, point: SignalPoint) -> dict[str, Any]:
        row: dict[str, Any] = {}
        try:
            runner = Asymptotic(self.build(point.source), engine=self.engine)
            cls = runner.cls()
            row |= _columns("cls", cls.observed, cls.expected) | {
                "engine": cls.engine,
                "sources": [cls.source],
                "notes": "; ".join(cls.notes) or None,
            }
            if self.cl is not None:
                limit = runner.upper_limit(self.cl)
                row |= _columns("limit", limit.observed, limit.expected)
                row["sources"].append(limit.source)
                row["strength"] = cls.value if _scales_signal(runner, cls.value) else nan
                row["notes"] = "; ".join(dict.fromkeys([*cls.notes, *limit.notes])) or None
        except RooflowError as error:
            row["error"] = str(error)
        return row


def _scales_signal(runner: Asymptotic, nominal: float) -> bool:
    """Whether the signal is in proportion to the POI, so that a limit on that is one on a cross section."""
    name, engine = runner.poi.name, runner.engine
    if spec := runner.model.spec:
        samples = (sample for channel in spec.channels for sample in channel.samples)
        uses = ([m for m in sample.modifiers if name in parameters_of(m)] for sample in samples)
        return all(own in ([], [Factor(name)]) for own in uses)
    points = np.array([engine.point({name: share * nominal}) for share in (0.0, 0.5, 1.0)])
    none, half, whole = engine.predictor().rows(points)
    return bool(np.abs(2 * half - none - whole).sum() < 1e-3 * np.abs(whole - none).sum())


def _test_points(tester: _Tester, points: list[SignalPoint]) -> list[dict[str, Any]]:
    with ignoring(RooflowWarning):  # each is among the row's notes
        return [tester.test(point) for point in points]
