"""The factors of a likelihood that each describe one number: counts, readings and constraints.

RooFit multiplies probabilities, which underflow at 38 sigma, and renormalises them to the range of
the measured variable. The common kinds are therefore rewritten as logarithms.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rooflow._root import as_set, label, owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import variables_of
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.quantiles import quantile_function
from rooflow.errors import ModelError
from rooflow.spec.constraints import CompiledConstraint
from rooflow.workspace.constraint_forms import Form, Kind
from rooflow.workspace.measurements import require_finite_ranges

POISSON_DEVIANCE = "@0>0?(@1>0?@1-@0-@0*log(@1/@0):TMath::Infinity()):(@1<0?0:@1)"
"""-ln Poisson(@0 | @1) less its least value. A negative mean counts as 0."""

_NLLS = {
    "poisson": POISSON_DEVIANCE,
    "normal": "0.5*(@1-@0)*(@1-@0)/(@2*@2)+log(abs(@2))",
    "bifurcated": "0.5*pow((@1-@0)/(@1<@0?@2:@3),2)+log(@2+@3)",
    "lognormal": "@1>0?0.5*pow(log(@1/@0)/log(@2),2)+log(abs(log(@2))):TMath::Infinity()",
}


class Term:
    """One factor. ``measured`` are the variables that hold what was measured."""

    kind: Kind = "other"

    def __init__(self, keep: Keeper, pdf: RootObject, measured: list[RootObject]) -> None:
        self._keep, self.pdf, self.measured = keep, pdf, measured

    @cached_property
    def nll(self) -> RootObject:
        return self._keep.node("RooConstraintSum", "constraint", as_set([self.pdf]), as_set(self.measured))

    def expected(self) -> Array:
        """The measured values at which the term is stationary in its parameters."""
        from scipy.optimize import least_squares, minimize

        if not self.measured:
            return np.zeros(0)
        parameters = [leaf for leaf in variables_of(self.pdf) if not any(leaf is m for m in self.measured)]

        def slopes(values: Array) -> list[float]:
            self._height(values)
            return [0.0, *(self._slope(p) for p in parameters if not p.isConstant())]

        start, lower, upper = np.array([(m.getVal(), m.getMin(), m.getMax()) for m in self.measured]).T
        # Far out in a heavy tail the slopes vanish too, so the search starts where the values are likeliest.
        likeliest = minimize(
            self._height, start, method="Nelder-Mead", bounds=np.column_stack([lower, upper])
        ).x
        found = least_squares(
            slopes, likeliest, bounds=(lower, upper), diff_step=1e-4, xtol=1e-12, gtol=1e-12
        )
        left = np.abs(found.fun).max()
        if not left <= 1e-3 * max(np.abs(slopes(start)).max(), 1):
            raise ModelError(
                f"no value of its global observables centres the constraint {label(self.pdf)!r} on the "
                "wanted point, so there are no Asimov data; widen their ranges"
            )
        return found.x

    def _height(self, values: Array) -> float:
        for variable, value in zip(self.measured, values, strict=True):
            variable.setVal(value)
        return float(np.nan_to_num(self.nll.getVal(), nan=np.inf, posinf=np.inf))

    def _slope(self, parameter: RootObject) -> float:
        value = parameter.getVal()
        step, sides = 1e-5 * max(abs(value), 1e-2), []
        for shifted in (value + step, value - step, value):
            parameter.setVal(shifted)
            sides.append(self.nll.getVal())
        return (sides[0] - sides[1]) / (2 * step)

    def sampler(self) -> Callable[[np.random.Generator], Array]:
        """What draws measured values. The parameters must have their present values whenever it is called."""
        if len(self.measured) == 1 and not isinstance(self.pdf, root().RooPoisson):
            (variable,), before = self.measured, self.measured[0].getVal()
            ends = variable.getMin(), variable.getMax()
            quantile = quantile_function(lambda x: self._height(np.array([x])), before, ends, label(variable))
            variable.setVal(before)
            return lambda rng: np.array([quantile(rng.random())])
        require_finite_ranges(self.pdf, self.measured)  # or RooFit's generator would crash
        if (
            self.measured
            and (self._by_roofit() == self._by_roofit()).all()
            and not isinstance(self.pdf, root().RooPoisson)
        ):
            raise ModelError(
                f"RooFit does not draw the global observables of {label(self.pdf)!r}; use another pdf"
            )
        return lambda _: self._by_roofit()

    def _by_roofit(self) -> Array:
        if not self.measured:
            return np.zeros(0)
        drawn = owned(self.pdf.generate(as_set(self.measured), 1))
        if not drawn:
            raise ModelError(
                f"cannot draw the global observables of {label(self.pdf)!r}; give them finite ranges"
            )
        return np.array([drawn.get(0)[variable.GetName()].getVal() for variable in self.measured])


class CorrelatedTerm(Term):
    """A RooMultiVarGaussian, one of whose two vectors is ``measured``. RooFit draws only the first."""

    def __init__(
        self, keep: Keeper, pdf: RootObject, measured: list[RootObject], centres: list[RootObject]
    ) -> None:
        super().__init__(keep, pdf, measured)
        self._centres = centres

    def expected(self) -> Array:
        return np.array([node.getVal() for node in self._centres])

    def sampler(self) -> Callable[[np.random.Generator], Array]:
        matrix, places = self.pdf.covarianceMatrix(), range(len(self.measured))
        centres, factor = (
            self.expected(),
            np.linalg.cholesky([[matrix(i, j) for j in places] for i in places]),
        )
        return lambda rng: centres + factor @ rng.standard_normal(len(centres))


class CommonTerm(Term):
    """A factor with a `Form`, whose measured value is in ``variable``."""

    def __init__(self, keep: Keeper, pdf: RootObject, form: Form, variable: RootObject) -> None:
        super().__init__(keep, pdf, [variable])
        self.form, self.kind, self.mean = form, form.kind, form.centre
        if form.unit is not None:
            self.mean = keep.node("RooFormulaVar", "mean", "@0/@1", [form.centre, form.unit])

    @cached_property
    def nll(self) -> RootObject:
        arguments = [*self.measured, self.mean, *self.form.widths]
        return self._keep.node("RooFormulaVar", "term", _NLLS[self.kind], arguments)

    def present(self) -> tuple[CompiledConstraint, Array]:
        """The constraint on the centre, and the centre's value."""
        return self.form.constraint(self.measured[0].getVal()), np.array([self.form.centre.getVal()])

    def expected(self) -> Array:
        constraint, centre = self.present()
        return constraint.expected(centre)

    def sampler(self) -> Callable[[np.random.Generator], Array]:
        constraint, centre = self.present()
        return lambda rng: constraint.draw(centre, 1, rng)[0]
