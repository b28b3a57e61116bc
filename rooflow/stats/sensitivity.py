"""The sensitivity of one counting bin, in closed form.

A background b +- db is measured by an auxiliary Poisson count (b/db)^2, as in an on/off experiment
with tau = b/db^2. The kernels use t = s/b and r = 1/tau, and work in place on blocks that stay in the
processor's cache: on large arrays, temporaries would cost more than the arithmetic.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rooflow._types import Array
from rooflow.stats._arrays import MEAN as COUNT_OR_MEAN
from rooflow.stats._arrays import POSITIVE, Domain, Values, as_array, broadcast, plain
from rooflow.stats._solve import SMALLEST_TAIL, log_series

_BLOCK = 8192
_AMOUNT = Domain("a number from 0 to 1e30", 0.0, 1e30)
_BACKGROUND = Domain("above 0 (from 1e-30 to 1e30)", 1e-30, 1e30)
_BAND = Domain("a number of standard deviations from -30 to 30", -30.0, 30.0)
# Added to r, this gives the limit db -> 0 to full precision without a branch.
_ALMOST_EXACT = 1e-100
# Below this s/b the logarithms cancel, and their first order is the more precise.
_FAINT = 1e-8


def expected_significance(s: ArrayLike, b: ArrayLike, db: ArrayLike = 0.0) -> Values:
    """The median discovery significance that a signal would give in one counting bin.

    Parameters
    ----------
    s
        The expected signal, in events.
    b
        The expected background, in events. It must be above 0.
    db
        The absolute uncertainty of the background, taken as measured by a Poisson count (b/db)^2.
        By default the background is known exactly.

    Returns
    -------
    float or array
        The asymptotic significance of q0 for s + b observed events, in standard deviations.

    Examples
    --------
    >>> round(expected_significance(7, 5, 2), 5)
    1.83103
    """
    return plain(_root_of_statistic(_discovery, 2.0, s, b, db))


def observed_significance(n: ArrayLike, b: ArrayLike, db: ArrayLike = 0.0) -> Values:
    """The significance of a count over an uncertain background, by the formula of ATL-PHYS-PUB-2020-025.

    Parameters
    ----------
    n
        The observed count.
    b
        The expected background, in events. It must be above 0.
    db
        The absolute uncertainty of the background, taken as measured by a Poisson count (b/db)^2.
        By default the background is known exactly.

    Returns
    -------
    float or array
        The asymptotic significance in standard deviations. It is negative for a deficit.

    Examples
    --------
    >>> round(observed_significance(57, 44.7, 44.7**0.5 / 10**0.5), 3), round(observed_significance(0, 2), 3)
    (1.675, -2.0)
    """
    n, b, db = broadcast(COUNT_OR_MEAN("n", n), POSITIVE("b", b), COUNT_OR_MEAN("db", db))
    ratio = db**2 / b
    shift = (n - b) / (b + db**2)
    # The second term tends to n - b as the error vanishes.
    measured = np.where(ratio > 0, b * np.log1p(ratio * shift) / np.where(ratio > 0, ratio, 1.0), n - b)
    statistic = 2 * (special.xlogy(n, n * (1 + ratio) / (b + n * ratio)) - measured)
    return plain(np.sign(n - b) * np.sqrt(np.maximum(statistic, 0.0)))


def expected_cls(s: ArrayLike, b: ArrayLike, db: ArrayLike = 0.0, *, band: ArrayLike = 0.0) -> Values:
    """The asymptotic CLs of a signal in one counting bin that is expected if there is only background.

    Parameters
    ----------
    s
        The signal to test, in events.
    b
        The expected background, in events. It must be above 0.
    db
        The absolute uncertainty of the background, taken as measured by a Poisson count (b/db)^2.
        By default the background is known exactly.
    band
        The fluctuation of the data in standard deviations: 0 for the median, and -2 for the lowest edge of
        the usual band.

    Returns
    -------
    float or array
        The expected CLs. Below 0.05, the signal would be excluded at 95% confidence.

    Examples
    --------
    >>> round(expected_cls(7, 5, 2), 6)
    0.038364
    >>> expected_cls(7, 5, 2, band=[-1, 1]).round(6).tolist()
    [0.006725, 0.168893]
    """
    shift = _BAND("band", band)
    root_of_half = _root_of_statistic(_exclusion, 1.0, s, b, db)
    if shift.ndim == 0 and shift == 0:
        return plain(special.erfc(root_of_half, out=root_of_half))
    broadcast(root_of_half, shift)
    shift = shift * math.sqrt(0.5)
    return plain(special.erfc(root_of_half - shift) / special.erfc(-shift))


def z_bi(on: ArrayLike, off: ArrayLike, tau: ArrayLike) -> Values:
    """The significance Z_Bi of the exact binomial test of an on/off experiment.

    Parameters
    ----------
    on, off
        The counts in the signal region and in the control region. They need not be whole.
    tau
        The background expected in the control region, over that in the signal region.

    Returns
    -------
    float or array
        The one-sided significance in standard deviations. It is negative for a deficit.

    Examples
    --------
    >>> round(z_bi(57, 447, 10), 4)
    1.6226
    """
    n, m, ratio = broadcast(COUNT_OR_MEAN("on", on), COUNT_OR_MEAN("off", off), POSITIVE("tau", tau))
    # Taking the smaller tail keeps deficits as precise as excesses.
    excess = n * ratio > m + 1
    first, second = np.where(excess, n, m + 1), np.where(excess, m + 1, n)
    share = np.where(excess, 1.0, ratio) / (1 + ratio)
    tail = np.where(n > 0, special.betainc(first, second, share), 0.0)
    z = np.asarray(special.ndtri(tail))
    if (far := (tail < SMALLEST_TAIL) & (n > 0)).any():
        z[far] = special.ndtri_exp(_log_beta_tail(first[far], second[far], share[far]))
    return plain(np.where(excess, -z, z))


def _log_beta_tail(a: Array, b: Array, x: Array) -> Array:
    leading = a * np.log(x) + b * np.log1p(-x) - np.log(a) - special.betaln(a, b)
    return leading + log_series(lambda k: x * (a + b + k) / (a + 1 + k))


def _root_of_statistic(
    kernel: Callable[..., None], scale: float, s: ArrayLike, b: ArrayLike, db: ArrayLike
) -> Array:
    """sqrt(scale q / 2), where ``kernel(t, r, out, *scratch)`` writes q / (2 b) and keeps t and r."""
    arrays = broadcast(as_array("s", s), as_array("b", b), as_array("db", db))
    result = np.empty(arrays[0].shape)
    columns = [array.reshape(-1) for array in (*arrays, result)]
    buffers = np.empty((6, min(_BLOCK, result.size)))
    for start in range(0, result.size, _BLOCK):
        signal, background, error, out = (column[start : start + _BLOCK] for column in columns)
        _AMOUNT.check("s", signal)
        _BACKGROUND.check("b", background)
        _AMOUNT.check("db", error)
        t, r, *scratch = buffers[:, : out.size]
        np.divide(signal, background, out=t)
        np.square(error, out=r)
        r /= background
        r += _ALMOST_EXACT
        kernel(t, r, out, *scratch)
        if t.min() < _FAINT:
            faint = np.flatnonzero(t < _FAINT)
            out[faint] = t[faint] ** 2 / (2 + 2 * r[faint])
        out *= background
        if scale != 1:
            out *= scale
        np.sqrt(out, out=out)
    return result


def _log1p(x: Array, out: Array, scratch: Array) -> None:
    """ln(1 + x), overwriting x. The plain logarithm, corrected for the rounding of 1 + x, beats log1p."""
    np.add(x, 1.0, out=out)
    x -= np.subtract(out, 1.0, out=scratch)
    x /= out
    np.log(out, out=out)
    out += x


def _discovery(t: Array, r: Array, out: Array, n: Array, x: Array, log: Array, scratch: Array) -> None:
    """(1 + t) ln(1 + t / (1 + r + r t)) - ln(1 + r t / (1 + r)) / r"""
    np.multiply(r, t, out=x)
    np.add(r, 1.0, out=n)
    np.add(n, x, out=log)
    x /= n
    np.divide(t, log, out=n)
    _log1p(n, out, scratch)
    out *= np.add(t, 1.0, out=n)
    _log1p(x, log, scratch)
    log /= r
    out -= log


def _exclusion(t: Array, r: Array, out: Array, d: Array, x: Array, log: Array, scratch: Array) -> None:
    """f(t + d) + f(d) / r with f(x) = x - ln(1 + x), where the profiled background is b (1 + d)."""
    np.add(r, 1.0, out=d)
    np.divide(t, d, out=d)
    d *= -2.0
    np.subtract(t, 1.0, out=x)
    np.square(x, out=x)
    x -= d
    x -= d
    np.sqrt(x, out=x)
    x += t
    x += 1.0
    d *= r
    d /= x  # the smaller root of d^2 + (1 + t) d + t r / (1 + r), in the form without cancellation
    if d.min() <= -1:
        np.maximum(d, math.nextafter(-1, 0), out=d)
    np.add(t, d, out=out)
    x[:] = out
    _log1p(x, log, scratch)
    out -= log
    x[:] = d
    _log1p(x, log, scratch)
    d -= log
    d /= r
    out += d
