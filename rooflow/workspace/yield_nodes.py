"""The RooFit functions that give the yields of a channel's samples."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.spec import (
    BinFactors,
    BinFormulas,
    BinnedSpec,
    ChannelSpec,
    Factor,
    FormulaFactor,
    NormShift,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.expression import variable
from rooflow.spec.modifiers import dips_below_zero, formulas_of, norm_terms
from rooflow.workspace.attributes import BIN_FORMULAS, NORM_SHIFT, ROLE
from rooflow.workspace.formula_nodes import FormulaNodes
from rooflow.workspace.norm_formulas import written_out
from rooflow.workspace.recipe import Recipe
from rooflow.workspace.root_model import set_label

LINEAR, EXPONENTIAL, POLYNOMIAL = 0, 1, 4  # HistFactory's interpolation codes


class Term(NamedTuple):
    """A part of a channel's yield: the product of what differs among the bins and what does not."""

    name: str
    shapes: list[RootObject]
    factors: list[RootObject]


class _Shift(NamedTuple):
    parameter: str
    down: Array
    up: Array
    width: float


class Yields:
    """Makes the terms of channels. Where the observable is None, a template is a plain number."""

    def __init__(self, recipe: Recipe, spec: BinnedSpec, variables: Mapping[str, RootObject]) -> None:
        self._recipe = recipe
        self._variables = variables
        self._constrained = {p.name for p in spec.parameters if p.constraint is not None}
        self._shared: dict[object, RootObject] = {}
        self._formulas = FormulaNodes(recipe, variables, [f for m in spec.modifiers for f in formulas_of(m)])

    def terms(self, channel: ChannelSpec, prefix: str, observable: RootObject) -> list[Term]:
        """One term for each sample, then one for the pooled errors if there are any."""
        terms, variances = [], []
        for sample in channel.samples:
            name = f"{sample.name}_{prefix}"
            factors = self._factors(sample, name)
            if any(channel.pooled_errors) and sample.errors is not None and sample.errors.any():
                squares = self._template(f"{name}_errors2", observable, sample.errors**2)
                variances.append(self._recipe.combined("prod", f"{name}_variance", [squares, *factors * 2]))
            shifts = [
                _Shift(m.parameter, m.down, m.up, m.width)
                for m in sample.modifiers
                if isinstance(m, ShapeShift) and self._matters(m.parameter, m.down.any() or m.up.any())
            ]
            shapes = [self._morphed(sample, f"{name}_Hist_alpha", observable, sample.nominal, shifts)]
            shapes += [
                self._per_bin(f"{prefix}_{m.name}", observable, m.parameters, absent=1)
                for m in sample.modifiers
                if isinstance(m, BinFactors) and any(m.parameters)
            ]
            shapes += [
                self._bin_formulas(f"{name}_{m.name}", observable, m)
                for m in sample.modifiers
                if isinstance(m, BinFormulas)
            ]
            if sample.normalised and (shifts or sample.floor is not None):
                factors = [*factors, self._normalisation(sample, name, shifts)]
            terms.append(Term(name, shapes, factors))
        if variances:
            variance = self._recipe.combined("sum", f"{prefix}_variance", variances)
            error = self._recipe.formula(f"{prefix}_error", "sqrt(@0)", [variance])
            pulls = self._per_bin(f"{prefix}_pulls", observable, channel.pooled_errors, absent=0)
            terms.append(Term(f"pooled_errors_{prefix}", [pulls, error], []))
        return terms

    def _matters(self, parameter: str, has_effect: object) -> bool:
        # Without its modifier, a parameter that has no constraint would drop out of the pdf.
        return bool(has_effect) or parameter not in self._constrained

    def _template(self, name: str, observable: RootObject, contents: Array) -> RootObject:
        if observable is None:
            return self._recipe.constant(name, contents.item())
        return self._recipe.histogram(name, observable, np.asarray(contents, float))

    def _per_bin(
        self, name: str, observable: RootObject, parameters: Sequence[str | None], absent: int
    ) -> RootObject:
        nodes = [self._recipe.number(absent) if p is None else self._variables[p] for p in parameters]
        if observable is None:
            return nodes[0]
        key = (observable.GetName(), tuple(parameters), absent)
        if key not in self._shared:
            self._shared[key] = self._recipe.node("ParamHistFunc", name, [observable], nodes)
        return self._shared[key]

    def _in_widths(self, parameter: str, width: float) -> RootObject:
        """The parameter over the width, since PiecewiseInterpolation joins its sides at 1 only."""
        if width in (0, 1):
            return self._variables[parameter]
        if (parameter, width) not in self._shared:
            scale = self._recipe.constant(f"{parameter}_inverse_width", 1 / width)
            nodes = [self._variables[parameter], scale]
            self._shared[parameter, width] = self._recipe.combined("prod", f"{parameter}_in_widths", nodes)
        return self._shared[parameter, width]

    def _interpolated(
        self, name: str, observable: RootObject, centre: Array, shifts: list[_Shift]
    ) -> RootObject:
        nominal = self._template(f"{name}nominal", observable, centre)
        lows, highs = [], []
        for index, shift in enumerate(shifts):
            reach = shift.width or 1.0
            lows.append(self._template(f"{name}_{index}low", observable, centre + reach * shift.down))
            highs.append(self._template(f"{name}_{index}high", observable, centre + reach * shift.up))
        parameters = [self._in_widths(shift.parameter, shift.width) for shift in shifts]
        made = self._recipe.node("PiecewiseInterpolation", name, nominal, lows, highs, parameters)
        made.setAllInterpCodes(POLYNOMIAL)
        for shift, parameter in zip(shifts, parameters, strict=True):
            if shift.width == 0:
                made.setInterpCode(parameter, LINEAR)
        return made

    def _morphed(
        self, sample: SampleSpec, name: str, observable: RootObject, nominal: Array, shifts: list[_Shift]
    ) -> RootObject:
        """The template after the shape shifts and the floor."""
        if not shifts:
            raised = nominal if sample.floor is None else np.maximum(nominal, sample.floor)
            return self._template(name.removesuffix("_Hist_alpha") + "_nominal", observable, raised)
        if sample.log_morphing:
            exponent = self._interpolated(f"{name}_log", observable, np.zeros_like(nominal), shifts)
            template = self._template(f"{name}nominal", observable, nominal)
            made = self._recipe.formula(name, "@0*exp(@1)", [template, exponent])
        else:
            made = self._interpolated(name, observable, nominal, shifts)
            if sample.floor == 0:
                made.setPositiveDefinite(True)
                return made
        if sample.floor is None:
            return made
        floor = self._recipe.constant(f"{name}_floor", sample.floor)
        return self._recipe.formula(f"{name}_floored", "max(@0,@1)", [made, floor])

    def _normalisation(self, sample: SampleSpec, name: str, shifts: list[_Shift]) -> RootObject:
        """The nominal total over the morphed one. RooFit has no exact sum over bins, so each is a node."""
        bins = []
        for index in range(len(sample.nominal)):
            here = slice(index, index + 1)
            local = [
                s._replace(down=s.down[here], up=s.up[here]) for s in shifts if s.down[index] or s.up[index]
            ]
            bins.append(self._morphed(sample, f"{name}_bin_{index}", None, sample.nominal[here], local))
        total = self._recipe.combined("sum", f"{name}_morphed_total", bins)
        wanted = self._recipe.constant(f"{name}_total", sample.nominal.sum())
        made = self._recipe.formula(f"{name}_normalisation", "@1!=0?@0/@1:0", [wanted, total])
        made.setStringAttribute(ROLE, "normalisation")
        return made

    def _factors(self, sample: SampleSpec, name: str) -> list[RootObject]:
        factors = [self._variables[m.parameter] for m in sample.modifiers if isinstance(m, Factor)]
        factors += [self._formula(m) for m in sample.modifiers if isinstance(m, FormulaFactor)]
        coded, blended = [], []
        for m in sample.modifiers:
            if not isinstance(m, NormShift) or not self._matters(m.parameter, (m.down, m.up) != (1, 1)):
                continue
            if m.width is None:
                coded.append((m, POLYNOMIAL))
            elif m.width == 0 or math.isclose(m.down * m.up, 1, rel_tol=1e-15):  # no kink to smooth
                coded.append((m, EXPONENTIAL))
            else:
                blended.append(_Shift(m.parameter, np.log([m.down]), np.log([m.up]), m.width))
        if coded:
            terms = norm_terms(np.array([m.down for m, _ in coded]), np.array([m.up for m, _ in coded]))
            for index in np.flatnonzero(dips_below_zero(terms))[::-1]:
                if coded[index][1] == POLYNOMIAL:
                    shift = coded.pop(index)[0]
                    formula = written_out(variable(shift.parameter), terms[index].tolist(), smooth=True)
                    factors.append(self._formula(FormulaFactor(f"{name}_{shift.parameter}_factor", formula)))
                    factors[-1].setStringAttribute(NORM_SHIFT, json.dumps([shift.down, shift.up]))
        if coded:
            parameters = [self._variables[m.parameter] for m, _ in coded]
            lows, highs, codes = zip(*((float(m.down), float(m.up), code) for m, code in coded), strict=True)
            arguments = (parameters, 1.0, lows, highs, codes)
            factors.append(self._recipe.node("FlexibleInterpVar", f"{name}_epsilon", *arguments))
        if blended:
            exponent = self._interpolated(f"{name}_log_kappa", None, np.zeros(1), blended)
            factors.append(self._recipe.formula(f"{name}_kappa", "exp(@0)", [exponent]))
        return factors

    def _formula(self, modifier: FormulaFactor) -> RootObject:
        if modifier.name not in self._shared:
            made = self._shared[modifier.name] = self._formulas.new(modifier.name, modifier.expression)
            set_label(made, modifier.name)
        return self._shared[modifier.name]

    def _bin_formulas(self, name: str, observable: RootObject, modifier: BinFormulas) -> RootObject:
        nodes = [self._formulas.node(f"{name}_bin_{i}", each) for i, each in enumerate(modifier.expressions)]
        if observable is None:
            return nodes[0]
        made = self._recipe.node("ParamHistFunc", name, [observable], nodes)
        made.setAttribute(BIN_FORMULAS)
        set_label(made, modifier.name)
        return made
