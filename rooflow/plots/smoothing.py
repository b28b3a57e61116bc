"""A profile likelihood between the points of its grid."""

import numpy as np

from rooflow._types import Array

_FINE_POINTS = 240  # along each axis
_HIGHEST = 1e4  # stands for an impossible point
_WIDEST_HOLE = 2  # failed points in a row that are bridged


def smoothed(x: Array, y: Array, table: Array) -> tuple[Array, Array, Array]:
    """Finer axes and the table on them, with a row for each of ``x``. Large holes stay NaN.

    Akima's splines follow a parabola exactly on an even grid, and do not ring beside a steep wall.
    """
    from scipy.interpolate import Akima1DInterpolator, RegularGridInterpolator
    from scipy.ndimage import distance_transform_edt

    table = np.minimum(table, _HIGHEST)
    table = _bridged(y, _bridged(x, table.T).T)
    holes = np.isnan(table)
    if holes.all():
        return x, y, table
    table = table[tuple(distance_transform_edt(holes, return_distances=False, return_indices=True))]
    fine_x, fine_y = (np.union1d(axis, np.linspace(axis[0], axis[-1], _FINE_POINTS)) for axis in (x, y))
    fine = Akima1DInterpolator(y, Akima1DInterpolator(x, table)(fine_x), axis=1)(fine_y)
    near = RegularGridInterpolator((x, y), holes.astype(float))(
        tuple(np.meshgrid(fine_x, fine_y, indexing="ij"))
    )
    return fine_x, fine_y, np.where(near > 0, np.nan, fine)


def _bridged(axis: Array, table: Array) -> Array:
    """Fill the short holes of each row from the two points on either side, unless one is impossible."""
    filled = table.copy()
    for row, place in np.argwhere(np.isnan(table)):
        known = np.flatnonzero(~np.isnan(table[row]))
        before, after = known[known < place][-2:], known[known > place][:2]
        if before.size and after.size and after[0] - before[-1] <= _WIDEST_HOLE + 1:
            near = np.concatenate([before, after])
            if table[row, near].max() < _HIGHEST:
                filled[row, place] = np.polynomial.Polynomial.fit(
                    axis[near], table[row, near], len(near) - 1
                )(axis[place])
    return filled
