"""Which side of a pdf of one number is measured, and which kind of constraint it is."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from math import inf, prod
from typing import Literal

from rooflow._root import root
from rooflow._types import RootObject
from rooflow._variables import variables_of
from rooflow.spec import LogNormal, Normal, Poisson
from rooflow.spec.constraints import CompiledConstraint

type Kind = Literal["poisson", "normal", "bifurcated", "lognormal", "other"]


def factors(node: RootObject) -> Iterator[RootObject]:
    """The factors of nested products of functions."""
    if node.ClassName() == "RooProduct":
        for part in list(node.components()):
            yield from factors(part)
    else:
        yield node


def summands(node: RootObject) -> list[RootObject]:
    """The terms of a sum of functions, or else the node itself."""
    return list(node.list()) if node.ClassName() == "RooAddition" else [node]


@dataclass(frozen=True)
class Form:
    """A pdf as a distribution of ``measured`` around ``centre``. The width below comes first."""

    kind: Kind
    measured: RootObject
    centre: RootObject
    widths: tuple[RootObject, ...] = ()
    unit: RootObject = None
    """What the centre must be divided by, if anything."""

    @property
    def lowest(self) -> float:
        """The least value that can be measured."""
        return -inf if self.kind in ("normal", "bifurcated") else 0.0

    def constraint(self, observed: float, scale: float = 1.0) -> CompiledConstraint:
        """At the present widths, the constraint on a parameter of which the centre is ``scale`` times."""
        widths = [abs(width.getVal()) for width in self.widths]
        if self.kind == "poisson":
            unit = 1.0 if self.unit is None else self.unit.getVal()
            return Poisson(observed, scale / unit if unit else inf)
        if self.kind == "lognormal":
            return LogNormal(observed / scale, 1 / widths[0] if 0 < widths[0] < 1 else widths[0])
        return Normal(observed / scale, *(width / scale for width in reversed(widths)))

    def on_variable(self) -> tuple[str, CompiledConstraint] | None:
        """A variable's name and its constraint, if the centre is a multiple of it and no width floats."""
        parts = list(factors(self.centre))
        moving = [part for part in parts if not part.isConstant()]
        moving = moving or [part for part in parts if isinstance(part, root().RooRealVar)]
        is_fixed = all(leaf.isConstant() for width in self.widths for leaf in variables_of(width))
        if not (is_fixed and len(moving) == 1 and isinstance(moving[0], root().RooRealVar)):
            return None
        scale = prod(part.getVal() for part in parts if part is not moving[0])
        constraint = self.constraint(self.measured.getVal(), scale) if scale > 0 else None
        return (moving[0].GetName(), constraint) if constraint and constraint.is_valid(1.0) else None


def forms_of(pdf: RootObject) -> list[Form]:
    """The ways to read a pdf, if its class is one that tells."""
    if isinstance(pdf, root().RooPoisson):
        return [Form("poisson", pdf.getX(), pdf.getMean())]
    if isinstance(pdf, root().RooGaussian):
        sides = pdf.getX(), pdf.getMean()
        return [Form("normal", a, b, (pdf.getSigma(),)) for a, b in (sides, sides[::-1])]
    if isinstance(pdf, root().RooBifurGauss):
        return [
            Form("bifurcated", pdf.getMean(), pdf.getX(), (pdf.getSigmaL(), pdf.getSigmaR())),
            Form("bifurcated", pdf.getX(), pdf.getMean(), (pdf.getSigmaR(), pdf.getSigmaL())),
        ]
    if isinstance(pdf, root().RooLognormal):
        kind: Kind = "other" if pdf.useStandardParametrization() else "lognormal"
        return [Form(kind, pdf.getX(), pdf.getMedian(), (pdf.getShapeK(),))]
    if isinstance(pdf, root().RooGamma) and _is_number(pdf.getMu(), 0) and pdf.getBeta().isConstant():
        # HistFactory's way to write a Poisson count: a gamma distribution of shape count + 1.
        shape = summands(pdf.getGamma())
        if len(shape) == 2 and _is_number(shape[1], 1):
            return [Form("poisson", shape[0], pdf.getX(), unit=pdf.getBeta())]
    if isinstance(pdf, root().RooGamma) and _is_number(pdf.getMu(), 0):
        return [Form("other", pdf.getX(), pdf.getGamma(), (pdf.getBeta(), pdf.getMu()))]
    return []


def form_of(pdf: RootObject, measured: Container[str]) -> Form | None:
    """The form of a pdf that is of a common kind, and reads just one of the named variables."""
    for form in forms_of(pdf):
        if form.kind != "other" and form.measured.GetName() in measured:
            others = (leaf for node in (form.centre, *form.widths) for leaf in variables_of(node))
            if not any(leaf.GetName() in measured for leaf in others):
                return form
    return None


def with_measured(pdf: RootObject, form: Form, variable: RootObject, name: str) -> RootObject:
    """A pdf like this one, with a variable in the place of a measured number that is its argument."""
    arguments = [variable, form.centre] if form.measured is pdf.getX() else [form.centre, variable]
    arguments += [pdf.getSigmaL(), pdf.getSigmaR()] if form.kind == "bifurcated" else form.widths
    if isinstance(pdf, root().RooLognormal):
        arguments.append(pdf.useStandardParametrization())
    return type(pdf)(name, pdf.GetTitle(), *arguments)


def _is_number(node: RootObject, value: float) -> bool:
    return bool(node.isConstant() and node.getVal() == value)
