"""Results as the entries of Combine's tree ``limit``, and that tree as a file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rooflow.errors import ModelError, first_few
from rooflow.results import Fit, Interval, Limit, ProfileScan, Significance

QUANTILES = (0.025, 0.16, 0.5, 0.84, 0.975)
OBSERVED = -1.0
"""The ``quantileExpected`` of what the data give, and of a best fit."""

_EDGE = 0.32  # marks the ends of a one-sigma interval, the lower with a minus sign
_IMPOSSIBLE = 9999.0
# In this order: CollectGoodnessOfFit takes any branch after quantileExpected for a channel.
_BRANCHES = {
    **dict.fromkeys(["limit", "limitErr", "mh"], np.float64),
    **dict.fromkeys(["syst", "iToy", "iSeed", "iChannel"], np.int32),
    **dict.fromkeys(["t_cpu", "t_real", "quantileExpected"], np.float32),
}

type Entries = dict[str, Any]
"""By branch, a value for each entry or one for all."""


def check_branches(names: Iterable[str]) -> None:
    """Refuse parameters that cannot have a branch of their name."""
    if bad := [name for name in names if name in (*_BRANCHES, "deltaNLL") or re.search(r"[][/:]", name)]:
        raise ModelError(f"Combine's tree can have no branch for {first_few(bad)}; rename the parameter")


def limit_entries(limit: Limit) -> list[Entries]:
    """Each entry on its own: the expected ones, then the observed one unless it is blind."""
    rows: list[tuple[float, float, float]] = []
    if limit.expected:
        if limit.quantiles != QUANTILES:
            raise ModelError(
                f"Combine's band is at other quantiles than this one; use upper_limit(quantiles={QUANTILES})"
            )
        rows += zip(QUANTILES, limit.expected, limit.expected_error or [0.0] * len(QUANTILES), strict=True)
    if limit.observed is not None:
        rows.append((OBSERVED, limit.observed, limit.observed_error or 0.0))
    if not rows:
        raise ModelError("the limit is blind and has no band, so there is nothing to write; ask for the band")
    return [{"quantileExpected": place, "limit": value, "limitErr": error} for place, value, error in rows]


def significance_entries(result: Significance) -> Entries:
    if result.is_bound:
        raise ModelError("no toy lies beyond the data, and Combine's tree cannot mark a bound; use more toys")
    return {"limit": result.z, "limitErr": result.z_error or 0.0}


def fit_entries(fit: Fit, pois: Sequence[str]) -> Entries:
    """As ``--algo singles`` if all floating POIs have profile errors, and else as ``--algo none``."""
    best, down, up = {name: fit.values[name] for name in pois}, fit.errors_down or {}, fit.errors_up or {}
    floating = [name for name in pois if name in fit.errors]
    has_ends = all(name in down for name in floating)
    return _singles(best, {n: (best[n] + down[n], best[n] + up[n]) for n in floating if has_ends})


def interval_entries(interval: Interval) -> Entries:
    return _singles({interval.poi: interval.best}, {interval.poi: (interval.lower, interval.upper)})


def _singles(best: Mapping[str, float], ends: Mapping[str, tuple[float, float]]) -> Entries:
    """The best fit, then each parameter's lower and upper end, with the others at their best."""
    points = [best, *({**best, name: end} for name, pair in ends.items() for end in pair)]
    values = {name: [point[name] for point in points] for name in best}
    return {"quantileExpected": [OBSERVED, *[-_EDGE, _EDGE] * len(ends)], **values, "deltaNLL": 0.0}


def scan_entries(scan: ProfileScan, pois: Sequence[str]) -> Entries:
    """The best fit, then the points whose fits succeeded. ``pois`` are those that float."""
    from scipy.special import chdtrc

    kept = ~np.isnan(scan.statistic)
    grids = np.meshgrid(*scan.axes.values(), indexing="ij")
    values = {
        n: np.append(scan.best[n], g[kept]).astype(np.float32) for n, g in zip(scan.axes, grids, strict=True)
    }
    statistic = np.append(0.0, scan.statistic[kept])
    # plot1DScan.py keeps one of two equal points, and then needs an exact zero.
    statistic[np.all([column == column[0] for column in values.values()], axis=0)] = 0.0
    tails = chdtrc(len({*scan.axes, *pois}), statistic[1:])
    rise = np.where(np.isinf(statistic), _IMPOSSIBLE, statistic / 2)
    return {"quantileExpected": [OBSERVED, *tails], **values, "deltaNLL": rise}


def write_tree(path: Path, entries: Entries) -> None:
    """Branches that ``entries`` lacks are zero, but for the mark of an observation."""
    import uproot

    filled = dict.fromkeys(_BRANCHES, 0) | {"syst": 1, "quantileExpected": OBSERVED} | entries
    size = max(np.size(values) for values in filled.values())
    columns = {
        name: np.full(size, values, _BRANCHES.get(name, np.float32)) for name, values in filled.items()
    }
    # An open file, since uproot reads a colon in a path as a URL's; mktree, since it prefers RNTuples.
    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        types = {name: column.dtype for name, column in columns.items()}
        file.mktree("limit", types, title="limit").extend(columns)
