"""The factors of a likelihood that each describe one number: counts, readings and constraints.

RooFit multiplies probabilities, which underflow at 38 sigma, and renormalises them to the range of
the measured variable. The common kinds are therefore rewritten as logarithms.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from rooflow._root import label, owned, root
from rooflow._types import Array, RootObject
from rooflow.engines.roostats.guards import Keeper, as_set
from rooflow.errors import ModelError
from rooflow.workspace.measurements import variables_of

Kind: TypeAlias = Literal["poisson", "normal", "bifurcated", "lognormal", "other"]

POISSON_DEVIANCE = "@0>0?(@1>0?@1-@0-@0*log(@1/@0):TMath::Infinity()):(@1<0?0:@1)"
"""-ln Poisson(@0 | @1) less its least value. A negative mean counts as 0."""

_NLLS = {
    "poisson": POISSON_DEVIANCE,
    "normal": "0.5*(@1-@0)*(@1-@0)/(@2*@2)+log(abs(@2))",
    "bifurcated": "0.5*pow((@1-@0)/(@1<@0?@2:@3),2)+log(@2+@3)",
    "lognormal": "@1>0?0.5*pow(log(@1/@0)/log(@2),2)+log(abs(log(@2))):TMath::Infinity()",
}


@dataclass(frozen=True)
class Form:
    """A pdf as a distribution of ``measured`` around ``centre``."""

    kind: Kind
    measured: RootObject
    centre: RootObject
    widths: tuple[RootObject, ...] = ()
    unit: RootObject = None
    """What the centre must be divided by, if anything."""


def form_of(pdf: RootObject, measured: set[str]) -> Form | None:
    """The form of a pdf that is of a common kind, and reads just one of the named variables."""
    forms = []
    if isinstance(pdf, root().RooPoisson):
        forms = [Form("poisson", pdf.getX(), pdf.getMean())]
    elif isinstance(pdf, root().RooGaussian):
        sides = pdf.getX(), pdf.getMean()
        forms = [Form("normal", a, b, (pdf.getSigma(),)) for a, b in (sides, sides[::-1])]
    elif isinstance(pdf, root().RooBifurGauss):
        forms = [
            Form("bifurcated", pdf.getMean(), pdf.getX(), (pdf.getSigmaL(), pdf.getSigmaR())),
            Form("bifurcated", pdf.getX(), pdf.getMean(), (pdf.getSigmaR(), pdf.getSigmaL())),
        ]
    elif isinstance(pdf, root().RooLognormal) and not pdf.useStandardParametrization():
        forms = [Form("lognormal", pdf.getX(), pdf.getMedian(), (pdf.getShapeK(),))]
    elif isinstance(pdf, root().RooGamma) and _is_number(pdf.getMu(), 0):
        # HistFactory's way to write a Poisson count: a gamma distribution of shape count + 1.
        shape = list(pdf.getGamma().list()) if isinstance(pdf.getGamma(), root().RooAddition) else []
        if len(shape) == 2 and _is_number(shape[1], 1) and pdf.getBeta().isConstant():
            forms = [Form("poisson", shape[0], pdf.getX(), unit=pdf.getBeta())]
    for form in forms:
        others = {leaf.GetName() for node in (form.centre, *form.widths) for leaf in leaves(node)}
        if form.measured.GetName() in measured and others.isdisjoint(measured):
            return form
    return None


def _is_number(node: RootObject, value: float) -> bool:
    return bool(node.isConstant() and node.getVal() == value)


def leaves(node: RootObject) -> list[RootObject]:
    """The variables that a node is or reads."""
    return [node] if isinstance(node, root().RooRealVar) else variables_of(node)


class Term:
    """One factor. ``measured`` are the variables that hold what was measured."""

    kind: Kind = "other"

    def __init__(self, keep: Keeper, pdf: RootObject, measured: list[RootObject]) -> None:
        self.pdf, self.measured = pdf, measured
        self.nll = keep.node("RooConstraintSum", "constraint", as_set([pdf]), as_set(measured))

    def expected(self) -> Array:
        """The measured values at which the term is stationary in its parameters."""
        from scipy.optimize import least_squares

        if not self.measured:
            return np.zeros(0)
        parameters = [leaf for leaf in leaves(self.pdf) if not any(leaf is m for m in self.measured)]

        def slopes(values: Array) -> list[float]:
            for variable, value in zip(self.measured, values, strict=True):
                variable.setVal(value)
            return [0.0, *(self._slope(p) for p in parameters if not p.isConstant())]

        start, lower, upper = np.array([(m.getVal(), m.getMin(), m.getMax()) for m in self.measured]).T
        found = least_squares(slopes, start, bounds=(lower, upper), diff_step=1e-4, xtol=1e-12, gtol=1e-12)
        left = np.abs(found.fun).max()
        if not left <= 1e-3 * max(np.abs(slopes(start)).max(), 1):
            raise ModelError(
                f"no value of its global observables centres the constraint {label(self.pdf)!r} on the "
                "wanted point, so there are no Asimov data; widen their ranges"
            )
        return found.x

    def _slope(self, parameter: RootObject) -> float:
        value = parameter.getVal()
        step, sides = 1e-5 * max(abs(value), 1e-2), []
        for shifted in (value + step, value - step, value):
            parameter.setVal(shifted)
            sides.append(self.nll.getVal())
        return (sides[0] - sides[1]) / (2 * step)

    def draw(self, rng: np.random.Generator) -> Array:
        """Random measured values. Kinds that RooFit generates take its own generator."""
        if not self.measured:
            return np.zeros(0)
        drawn = owned(self.pdf.generate(as_set(self.measured), 1))
        if not drawn:
            raise ModelError(
                f"cannot draw the global observables of {label(self.pdf)!r}; give them finite ranges"
            )
        return np.array([drawn.get(0)[variable.GetName()].getVal() for variable in self.measured])


class CommonTerm(Term):
    """A factor with a `Form`, whose measured value is in ``variable``."""

    def __init__(self, keep: Keeper, pdf: RootObject, form: Form, variable: RootObject) -> None:
        if form.unit is not None:
            form = replace(form, centre=keep.node("RooFormulaVar", "mean", "@0/@1", [form.centre, form.unit]))
        self.pdf, self.measured, self.form, self.kind = pdf, [variable], form, form.kind
        self.nll = keep.node("RooFormulaVar", "term", _NLLS[form.kind], [variable, form.centre, *form.widths])

    def expected(self) -> Array:
        centre = self.form.centre.getVal()
        return np.array([max(centre, 0.0) if self.kind == "poisson" else centre])

    def draw(self, rng: np.random.Generator) -> Array:
        centre, widths = self.expected(), [abs(width.getVal()) for width in self.form.widths]
        if self.kind == "poisson":
            return rng.poisson(centre).astype(float)
        if self.kind == "lognormal":
            return centre * widths[0] ** rng.normal()
        if self.kind == "normal":
            return centre + widths[0] * rng.normal()
        below, above = widths
        return centre + abs(rng.normal()) * (below if rng.random() * (below + above) < below else -above)
