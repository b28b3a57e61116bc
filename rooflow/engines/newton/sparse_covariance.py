"""The exact covariance of a large binned model, at the cost of its shared parameters.

The parameters of single bins are eliminated bin by bin, by a Schur complement.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from rooflow._types import Array
from rooflow.engines.hessian import invert_hessian
from rooflow.likelihood.layout import Signed
from rooflow.likelihood.sparse_hessian import SparseHessian
from rooflow.results.covariance import Covariance, Factored

_FLAT = 1e-8  # the least curvature among a bin's parameters, relative to their own, that is eliminated


def sparse_covariance(
    hessian: SparseHessian, *, floating: NDArray[np.bool_], at_bound: NDArray[np.bool_]
) -> Covariance:
    """As `invert_hessian`."""
    size, is_eliminated = len(floating), np.zeros(len(floating), bool)
    own = _inverses_by_bin(hessian, floating & ~at_bound, is_eliminated)
    places = np.flatnonzero(floating & ~is_eliminated)
    core, position, moves = hessian.among(places), np.full(size, -1), []
    position[places] = np.arange(len(places))
    for single, others, coupling in hessian.couplings():
        rows, columns = is_eliminated[single], position[others] >= 0
        single, others, coupling = single[rows], position[others[columns]], coupling[np.ix_(rows, columns)]
        move = -(own[single][:, single] @ coupling)
        core[np.ix_(others, others)] += coupling.T @ move
        moves.append((single, others, move))
    core = invert_hessian(core, floating=np.ones(len(places), bool), at_bound=at_bound[places])

    variances, entries = own.diagonal(), [(np.ones(len(places)), places, np.arange(len(places)))]
    variances[places] = core.diagonal()
    for single, others, move in moves:
        block = core[np.ix_(others, others)]
        is_lost = np.isnan(block.diagonal())
        is_tied = move[:, is_lost].any(axis=1)
        block[is_lost], block[:, is_lost] = 0.0, 0.0
        variances[single] += np.where(is_tied, np.nan, (move @ block * move).sum(axis=1))
        entries.append((move.ravel(), np.repeat(single, len(others)), np.tile(others, len(single))))
    return Factored(core, _sparse(entries, (size, len(places))), own, variances)


def _sparse(entries: list[tuple[Array, Signed, Signed]], shape: tuple[int, int]) -> Any:
    values, rows, columns = (np.concatenate(each) for each in zip(*entries, strict=True))
    made = coo_array((values, (rows, columns)), shape).tocsr()
    made.eliminate_zeros()
    return made


def _inverses_by_bin(
    hessian: SparseHessian, is_free: NDArray[np.bool_], is_eliminated: NDArray[np.bool_]
) -> Any:
    """The inverse Hessian of each bin's free parameters, where it is well defined. Those are marked."""
    entries = [(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64))]
    for members, blocks in hessian.bin_blocks():
        free, unit = is_free[members], np.eye(members.shape[1])
        pairs = free[:, :, None] & free[:, None, :]
        blocks = np.where(pairs, np.nan_to_num(blocks), unit)
        scale = np.maximum(blocks.diagonal(axis1=1, axis2=2), 1e-150) ** -0.5
        is_clear = np.linalg.eigvalsh(blocks * scale[:, :, None] * scale[:, None, :])[:, 0] > _FLAT
        members, inverses = members[is_clear], (np.linalg.inv(blocks[is_clear]) * pairs[is_clear])
        is_eliminated[members] = free[is_clear]
        rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
        entries.append((inverses.ravel(), rows.ravel(), columns.ravel()))
    return _sparse(entries, (len(is_free),) * 2)
