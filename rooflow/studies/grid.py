"""CLs and limits for many signals on one background."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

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
from rooflow.studies.rescaling import with_signal

_POINTS_PER_JOB = 16


def grid(
    background: Model | FilePath,
    signals: Any = None,
    *,
    patches: FilePath | None = None,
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
    signals
        Rows of yields; a mapping of names to yields; or a frame or CSV file with the columns
        ``bin_0``, ``bin_1``, ..., an optional ``name``, and any coordinates. The samples that the POI
        scales are rescaled to these yields bin by bin, and keep their relative uncertainties.
        A signal's yields are those of all bins in order, or a mapping or Series by channel.
    patches
        A folder of pyhf patches, or a patchset.
    limits
        Also find the upper limits, as multiples of each signal.
    cl
        The confidence level of the limits, and of the contours that are drawn from the result.
    measurement
        The measurement in the background's file, if not the first.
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
    if (signals is None) == (patches is None):
        raise ModelError("a grid needs either signals or patches; give exactly one")
    limits, cl = flag("limits", limits), check_level(cl)
    check_engine(engine)
    if not isinstance(background, Model):
        file_path("the background", background)
    elif measurement is not None:
        raise ModelError("a loaded model has its measurement already; give measurement= to load instead")
    if patches is None:
        source = background if isinstance(background, Model) else load(background, measurement=measurement)
        points = yield_points(signals)
        check_label_order(points, source.channels)
        build: Callable[[Any], Model] = partial(with_signal, source)
        notes = source.notes
    elif isinstance(background, Model):
        raise ModelError("patches apply to a pyhf file, not to a loaded model; give the file's path")
    else:
        patchable = PatchedBackground(background, measurement)
        points, build, notes = patchable.points(file_path("patches", patches)), patchable.model, ()
    if not points:
        raise ModelError(f"there are no signals in {patches or 'the input'}; check it")

    tester = _Tester(build, engine, cl if limits else None)
    jobs = [points[i : i + _POINTS_PER_JOB] for i in range(0, len(points), _POINTS_PER_JOB)]
    # The first job runs here, so that forked workers inherit the parsed background and compiled code.
    outcomes = [] if executor else _test_points(tester, jobs.pop(0))
    outcomes += [
        row
        for rows in Workers(workers, executor).map(_test_points, tester, jobs, "grid", threads=False)
        for row in rows
    ]

    columns = [
        *_columns("cls", None, [None] * 5),
        *(_columns("limit", None, [None] * 5) if limits else ()),
        "notes",
        "error",
    ]
    coordinates = tuple(dict.fromkeys(name for point in points for name in point.coordinates))
    for name in set(coordinates) & {"name", *columns}:
        raise ModelError(f"the coordinate {name!r} has the name of a result's column; rename it")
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
    )


def _columns(prefix: str, observed: float | None, band: Any) -> dict[str, Any]:
    return {
        f"{prefix}_observed": observed,
        f"{prefix}_expected": band[2],
        **band_columns(f"{prefix}_expected", band),
    }


class _Tester(NamedTuple):
    """``build`` makes the model from the source of a point. Without ``cl`` no limits are sought."""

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
                row["notes"] = "; ".join(dict.fromkeys([*cls.notes, *limit.notes])) or None
        except RooflowError as error:
            row["error"] = str(error)
        return row


def _test_points(tester: _Tester, points: list[SignalPoint]) -> list[dict[str, Any]]:
    with ignoring(RooflowWarning):  # each is among the row's notes
        return [tester.test(point) for point in points]
