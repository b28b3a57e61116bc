"""The terms of a likelihood as parts of its NLL: all counts, all normal measurements, and each other one."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rooflow._root import root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.parts import CountPart, NormalPart, OpaquePart, Part
from rooflow.engines.densities.terms import CommonTerm, Term


def _values(getters: Sequence[Callable[[], float]], out: Array) -> None:
    out[:] = [get() for get in getters]


class TermParts:
    """``positions_in`` gives the parameters that nodes read. The measured values start at ``place``."""

    def __init__(self, terms: Sequence[Term], positions_in: Callable[..., list[int]], place: int) -> None:
        counts, normals, self._opaque = dict[int, CommonTerm](), dict[int, CommonTerm](), list[Part]()
        for term in terms:
            if isinstance(term, CommonTerm) and not positions_in(*term.form.widths):
                (counts if term.kind == "poisson" else normals)[place] = term
            elif not isinstance(term.pdf, root().RooUniform):
                self._opaque.append(
                    OpaquePart(partial(_values, [term.nll.getVal]), 1, positions_in(term.pdf))
                )
            place += len(term.measured)
        self._counts, self._normals = list(counts), list(normals)
        self._means, self._centres = ([t.mean.getVal for t in own.values()] for own in (counts, normals))
        self._reads = [positions_in(*(t.mean for t in own.values())) for own in (counts, normals)]
        if normals:
            self._logs = np.flatnonzero([term.kind == "lognormal" for term in normals.values()])
            self._widths = np.array([_widths(term.form.widths, term.kind) for term in normals.values()]).T
            has_sides = np.array([term.kind == "bifurcated" for term in normals.values()])
            self._constant = float(np.log(self._widths[0] + has_sides * self._widths[1]).sum())

    def _normal_centres(self, out: Array) -> None:
        _values(self._centres, out)
        if self._logs.size:
            out[self._logs] = np.log(out[self._logs])

    def __call__(self, measured: Array) -> list[Part]:
        parts = list(self._opaque)
        if self._counts:
            parts.append(CountPart(partial(_values, self._means), measured[self._counts], self._reads[0]))
        if self._normals:
            values = measured[self._normals]
            values[self._logs] = np.log(values[self._logs])
            parts.append(
                NormalPart(
                    self._normal_centres,
                    values,
                    self._widths[0],
                    self._widths[1],
                    self._constant,
                    self._reads[1],
                )
            )
        return parts


def _widths(nodes: Sequence[RootObject], kind: str) -> list[float]:
    widths = [abs(np.log(node.getVal()) if kind == "lognormal" else node.getVal()) for node in nodes]
    return [widths[0], widths[-1]]
