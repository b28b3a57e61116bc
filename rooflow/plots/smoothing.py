"""A profile likelihood between the points of its grid."""

import numpy as np

from rooflow._types import Array

_FINE_POINTS = 240  # along each axis
_HIGHEST = 1e4  # stands for an impossible point
_WIDEST_HOLE = 2  # failed points in a row that are bridged


def smoothed(x: Array, y: Array, table: Array) -> tuple[Array, Array, Array]:
    """Finer axes and the table on them, with a row for each of ``x``. Large holes stay NaN."""
    from scipy.interpolate import Akima1DInterpolator, CubicSpline, RegularGridInterpolator
    from scipy.ndimage import distance_transform_edt

    table = np.minimum(table, _HIGHEST)
    table = _bridged(y, _bridged(x, table.T, _WIDEST_HOLE).T, _WIDEST_HOLE)
    holes = np.isnan(table)
    if holes.all():
        return x, y, table
    # What stands in a hole is not drawn, but a step there would bend the contours around it.
    table = _bridged(y, _bridged(x, table.T, len(x)).T, len(y))
    table = table[tuple(distance_transform_edt(np.isnan(table), return_distances=False, return_indices=True))]
    fine_x, fine_y = (np.union1d(axis, np.linspace(axis[0], axis[-1], _FINE_POINTS)) for axis in (x, y))
    # Cubic splines are the smoother, but ring beside a steep wall. Akima's take over where the two part.
    smooth, safe = (
        spline(y, spline(x, table)(fine_x), axis=1)(fine_y) for spline in (CubicSpline, Akima1DInterpolator)
    )
    fine = safe if table.max() >= _HIGHEST else safe + (smooth - safe) / (1 + (smooth - safe) ** 4)
    near = RegularGridInterpolator((x, y), holes.astype(float))(
        tuple(np.meshgrid(fine_x, fine_y, indexing="ij"))
    )
    return fine_x, fine_y, np.where(near > 0, np.nan, fine)


def _bridged(axis: Array, table: Array, widest: int) -> Array:
    """Fill each row's holes up to a length from two points on either side, unless one is impossible."""
    filled = table.copy()
    for row, place in np.argwhere(np.isnan(table)):
        known = np.flatnonzero(~np.isnan(table[row]))
        before, after = known[known < place][-2:], known[known > place][:2]
        if before.size and after.size and after[0] - before[-1] <= widest + 1:
            near = np.concatenate([before, after])
            if table[row, near].max() < _HIGHEST:
                filled[row, place] = np.polynomial.Polynomial.fit(
                    axis[near], table[row, near], len(near) - 1
                )(axis[place])
    return filled
