"""How far a fit of a binned model searches for the deepest minimum: by its size, form and purpose."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.excursions import Effort, Ends, explore, true_minima
from rooflow.engines.newton.deepest import new_solver
from rooflow.engines.newton.landscape import BatchLandscape
from rooflow.engines.protocol import Minimum
from rooflow.likelihood.binned_likelihood import BinnedLikelihood, Counts
from rooflow.likelihood.layout import POLYNOMIAL, Layout, Signed
from rooflow.likelihood.reach import by_entry
from rooflow.spec import BinnedSpec, Parameter
from rooflow.spec.linearity import nonlinear_parameters
from rooflow.spec.modifiers import dips_below_zero

_ALONG_FORMULAS, _ALONG_FORMULAS_OF_A_TOY = Effort(8, 8), Effort(4, 4)
_ALONG_FACTORS, _ALONG_FACTORS_IF_COSTLY = Effort(4, 4, expects_dips=False), Effort(1, 0, expects_dips=False)
_LARGE = 3000  # entries of the layout, from which a descent takes milliseconds
# The share of a factor's curvature from which shifts may give it a second minimum.
_BENT, _BENT_IN_A_TOY = 0.05, 0.3
_LEAST_LOG_WITH_ROOTS = 1.0  # no polynomial of factors from 1/e to e has one
_MOST_ROOTS = 16
_HUGE = 1000  # parameters
_HOPELESS = 100.0  # an NLL this far above the number of bins excludes a point, whichever minimum it is

Ranges = tuple[Array, Array]
Root = tuple[int, float]  # a parameter and its value


class Plan(NamedTuple):
    """The parameters that every fit searches along, and the free factors that a fit may add to them."""

    nonlinear: list[int]
    factors: Signed


def polynomial_roots(layout: Layout, chosen: NDArray[np.bool_] | bool = True) -> list[Root]:
    """Where the polynomials of the chosen norm entries pass through zero."""
    terms = layout.norm_terms
    is_large = np.maximum(np.abs(terms[:, 0]), np.abs(terms[:, 1])) >= _LEAST_LOG_WITH_ROOTS
    if not (large := np.flatnonzero(is_large & chosen)).size:
        return []
    owners = by_entry(layout.norm_group_start, layout.norm_start, np.arange(len(layout.constraint_kind)))
    widths = np.repeat(layout.norm_width, np.diff(layout.norm_start))
    places = dict.fromkeys(
        (int(owners[entry]), float(root.real))
        for entry in large[(widths[large] == POLYNOMIAL) & dips_below_zero(terms[large])]
        for root in np.roots([*terms[entry, :1:-1], 1])
        if root.imag == 0 and abs(root) < 1
    )
    return list(places)


class Search:
    """Fits batches of data sets. ``held`` names the parameters that a fit fixes.

    A fit also descends from each of ``roots``.
    """

    def __init__(
        self,
        spec: BinnedSpec,
        likelihood: BinnedLikelihood,
        parameters: tuple[Parameter, ...],
        roots: list[Root],
    ) -> None:
        self.spec, self.likelihood, self.parameters = spec, likelihood, parameters
        layout = likelihood.layout
        self.entries = 100 + 10 * len(layout.row_bin) + len(layout.norm_sample) + len(layout.shape_row)
        """A measure of the cost of one evaluation."""
        groups = layout.norm_group_start + layout.shape_group_start
        shifting = np.count_nonzero(groups[1:] != groups[:-1])
        # Scattered starts cannot cover many dimensions, where each parameter is also less strained.
        self._restarts = min(2500 // max(int(shifting), 1) ** 2, 30_000 // self.entries, 30)
        self._roots = np.array(roots[:_MOST_ROOTS], float).reshape(-1, 2)
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._per_thread = threading.local()
        self._is_unbent = False
        """Whether a huge model's factors were found far from bent, so that fits nearby need not look."""

    @cached_property
    def _free_factors(self) -> tuple[list[int], bool]:
        """The floating POIs and unconstrained factors on whole samples; and whether some sample has two."""
        layout, parameters, pois = self.likelihood.layout, self.parameters, self.spec.pois
        slots, starts = layout.factor_slot.tolist(), layout.factor_start.tolist()
        free = {
            p
            for p in set(slots)
            if p < len(parameters)
            and not parameters[p].fixed
            and (parameters[p].constraint is None or parameters[p].name in pois)
        }
        has_products = any(
            len([p for p in slots[a:b] if p in free]) > 1 for a, b in pairwise(starts) if b - a > 1
        )
        return sorted(free), has_products

    @cached_property
    def _with_shifts(self) -> set[int]:
        """The factors on samples that have shifts."""
        layout = self.likelihood.layout
        is_shifted = np.zeros(len(layout.sample_floor), bool)
        is_shifted[layout.norm_sample] = is_shifted[layout.row_sample[layout.shape_row]] = True
        return set(layout.factor_slot[np.repeat(is_shifted, np.diff(layout.factor_start))].tolist())

    def plan(self, held: Iterable[str]) -> Plan:
        key = tuple(held)
        if key not in self._plans:
            (factors, has_products), nonlinear = self._free_factors, []
            if has_products or len(self.likelihood.layout.tape_steps):
                floating = {
                    p.name: i for i, p in enumerate(self.parameters) if not (p.fixed or p.name in key)
                }
                nonlinear = [floating[name] for name in nonlinear_parameters(self.spec, floating)]
            # The first POI is profiled anyway, and one factor alone has none to trade places with.
            factors = [p for p in factors if self.parameters[p].name not in (*key, *self.spec.pois[:1])]
            if len(self.parameters) >= _HUGE:  # each costs a product with the Hessian in every fit
                factors = [p for p in factors if p in self._with_shifts]
            self._plans[key] = Plan(nonlinear, np.array(factors if len(factors) > 1 else [], np.int64))
        return self._plans[key]

    def landscape(self, data: Counts, ranges: Ranges, plan: Plan, *, toys: bool) -> BatchLandscape:
        if not hasattr(self._per_thread, "solver"):
            self._per_thread.solver = new_solver(self.likelihood.state, self._roots)
        restarts, bent = (self._restarts // 6, _BENT_IN_A_TOY) if toys else (self._restarts, _BENT)
        return BatchLandscape(
            self._per_thread.solver, data, *ranges, self.likelihood.nominal, restarts, plan.factors, bent
        )

    def deepest(
        self, data: Counts, ranges: Ranges, held: Iterable[str], start: Array | None, *, toys: bool
    ) -> Ends:
        """The deepest minimum for each data set. Toys get less effort."""
        plan = self.plan(held)
        is_known = start is not None and self._is_unbent
        landscape = self.landscape(
            data, ranges, plan._replace(factors=plan.factors[:0]) if is_known else plan, toys=toys
        )
        best, bending = landscape.fit(data, landscape.stored if start is None else start)
        if start is None and len(self.parameters) >= _HUGE:
            self._is_unbent = bool(best.converged.all()) and not (bending > _BENT / 3).any()
        bent = best.rows[:0]
        if bending.size and bending.max() > landscape.least_bending:
            is_hopeless = best.nll > data.bins.shape[1] + _HOPELESS
            bent = np.flatnonzero((bending > landscape.least_bending).any(axis=1) & ~is_hopeless)
        if plan.nonlinear:
            rows, effort = best.rows, _ALONG_FORMULAS_OF_A_TOY if toys else _ALONG_FORMULAS
        elif bent.size:
            rows, effort = bent, _ALONG_FACTORS_IF_COSTLY if toys or self.entries > _LARGE else _ALONG_FACTORS
            if self.entries > _LARGE:
                landscape = replace(landscape, to_beat=np.where(best.converged, best.nll, np.inf))
        else:
            return best
        positions = list(dict.fromkeys([*plan.nonlinear, *(plan.factors.tolist() if bent.size else ())]))
        deeper = explore(landscape, best.take(rows), positions, effort)[0]
        best.points[rows], best.nll[rows], best.converged[rows] = deeper[1:]
        return best

    def minima(self, data: Counts, ranges: Ranges, held: Iterable[str], best: Minimum) -> list[Minimum]:
        """All the minima that are met around the fit of one data set."""
        plan = self.plan(held)
        if not plan.nonlinear:
            return [best]
        landscape = self.landscape(data, ranges, plan, toys=False)
        met = explore(landscape, Ends.of([best], len(best.values)), plan.nonlinear, _ALONG_FORMULAS)[1]
        return true_minima(landscape, met, plan.nonlinear)
