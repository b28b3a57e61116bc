"""The terms of a channel's yield as samples."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow.recognition.norms import read_norms
from rooflow.recognition.scalars import Scalars, Unrecognised, arguments
from rooflow.recognition.shape_nodes import Templates, rescaled
from rooflow.spec import (
    BinFactors,
    BinFormulas,
    Expression,
    Factor,
    FormulaFactor,
    Modifier,
    NormShift,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.modifiers import BIN_BY_BIN
from rooflow.workspace.attributes import BIN_FORMULAS, NORM_SHIFT
from rooflow.workspace.constraint_forms import factors, summands

_ELEMENT = re.compile(r"(.+)(?:\[\d+\]|_bin_\d+)", re.DOTALL)


class Samples:
    """Reads products of nodes in one channel.

    Parameters
    ----------
    volumes
        The size of each bin.
    formulas
        The functions met so far in any channel, by name.
    """

    def __init__(self, scalars: Scalars, volumes: Array, formulas: dict[str, Expression]) -> None:
        self._scalars, self._volumes, self._formulas = scalars, volumes, formulas
        self._templates = Templates(scalars, len(volumes))

    def read(self, name: str, nodes: Sequence[RootObject]) -> SampleSpec:
        """The sample whose density is the product of ``nodes``."""
        return replace(self._product(nodes, self._volumes), name=name)

    def _product(self, nodes: Sequence[RootObject], scale: Array) -> SampleSpec:
        modifiers: list[Modifier] = []
        shapes, normalisations = [], []
        for node in nodes:
            if (constant := self._constant(node)) is not None:
                scale = scale * constant
            elif shape := self._templates.morphed(node):
                shapes.append(shape)
            elif arguments(node, "@1!=0?@0/@1:0"):
                normalisations.append(node)
            else:
                constant, found = self._modifiers(node)
                scale, modifiers = scale * constant, modifiers + found
        if len(shapes) > 1:
            raise Unrecognised(f"the shapes {shapes[0].name!r} and {shapes[1].name!r} multiply each other")
        for node in normalisations:
            if not shapes:
                scale = scale * self._scalars.number(node)
            elif shapes[0].normalised or not self._restores(node, shapes[0]):
                raise Unrecognised(f"{label(node)!r} does not restore the total of its sample")
            else:
                shapes[0] = replace(shapes[0], normalised=True)
        sample = rescaled(shapes[0], scale) if shapes else SampleSpec("", scale)
        return replace(sample, modifiers=(*sample.modifiers, *modifiers))

    def _restores(self, normalisation: RootObject, shape: SampleSpec) -> bool:
        wanted = self._scalars.number(normalisation.dependents()[0])
        return wanted != 0 and math.isclose(wanted, shape.nominal.sum(), rel_tol=1e-12)

    def _constant(self, node: RootObject) -> Array | None:
        kind = node.ClassName()
        if kind == "RooBinWidthFunction":
            return 1 / self._volumes if node.divideByBinWidth() else self._volumes
        is_old_width = node.GetName().startswith("binWidth_") and self._scalars.is_fixed(node)
        return (
            self._templates.contents(node) if is_old_width or kind in ("RooHistFunc", "RooConstVar") else None
        )

    def _modifiers(self, node: RootObject) -> tuple[Array, list[Modifier]]:
        """A node as constants times modifiers."""
        ones = np.ones(len(self._volumes))
        match node.ClassName():
            case "RooRealVar":
                return ones, [Factor(self._scalars.parameter(node))]
            case "ParamHistFunc" if node.getAttribute(BIN_FORMULAS):
                formulas = map(self._scalars.formula, self._bins_of(node))
                return ones, [BinFormulas(label(node), tuple(formulas))]
            case "ParamHistFunc":
                constants, names = self._per_bin(node)
                return constants, [bin_factors(names)] if any(names) else []
            case "RooStats::HistFactory::FlexibleInterpVar":
                shifts, rest = read_norms(node, self._scalars)
                return ones * node.nominal(), [*shifts, *([self._named(node, rest)] if rest else [])]
        if (parts := arguments(node, "exp(@0)")) and (exponent := self._templates.exponent(parts[0])):
            return ones, [
                NormShift(m.parameter, math.exp(m.down[0]), math.exp(m.up[0]), m.width)
                for m in exponent.modifiers
                if isinstance(m, ShapeShift)
            ]
        formula = self._scalars.formula(node)
        if (ends := node.getStringAttribute(NORM_SHIFT)) and len(read := formula.variables()) == 1:
            down, up = json.loads(ends)
            return ones, [NormShift(read[0], down, up)]
        return ones, [self._named(node, formula)]

    def _named(self, node: RootObject, expression: Expression) -> FormulaFactor:
        name = label(node)
        while self._formulas.setdefault(name, expression) != expression:  # an edited copy keeps its label
            name += "'"
        return FormulaFactor(name, expression)

    def _bins_of(self, node: RootObject) -> list[RootObject]:
        nodes = [node]
        if node.ClassName() == "ParamHistFunc":
            nodes = [node.getParameter(i) for i in range(node.numBins())]
        if len(nodes) != len(self._volumes):
            raise Unrecognised(f"{label(node)!r} has other bins than its observable")
        return nodes

    def _per_bin(self, node: RootObject) -> tuple[Array, list[str | None]]:
        """For each bin a constant, and the parameter that multiplies it if there is one."""
        nodes = self._bins_of(node)
        names = [self._scalars.parameter(n) if n.ClassName() == "RooRealVar" else None for n in nodes]
        constants = [1.0 if name else self._scalars.number(n) for name, n in zip(names, nodes, strict=True)]
        return np.array(constants), names

    def pool_errors(
        self, nodes: Sequence[RootObject], samples: dict[str, SampleSpec]
    ) -> tuple[str | None, ...]:
        """Read the term of pooled errors: give the samples, by node name, their errors; return the pulls."""
        roots = arguments(nodes[1], "sqrt(@0)") if len(nodes) > 1 else []
        if not roots:
            raise Unrecognised(f"the pooled errors of {label(nodes[0])!r} have been changed")
        for part in summands(roots[0]):
            squares = self._product(list(factors(part)), np.ones(len(self._volumes)))
            wanted = Counter(squares.modifiers)
            stem = part.GetName().rpartition("_variance")[0]
            for key in sorted(samples, key=lambda key: key.removesuffix("_shapes") != stem):
                if samples[key].errors is None and (matched := _scaled_by(samples[key], wanted)):
                    samples[key] = replace(matched, errors=np.sqrt(squares.nominal))
                    break
            else:
                raise Unrecognised(f"the error {label(part)!r} does not scale as any sample does")
        return tuple(self._per_bin(nodes[0])[1])


def bin_factors(names: Sequence[str | None]) -> BinFactors:
    """Per-bin factors, named after their parameters."""
    first = next(filter(None, names))
    element = _ELEMENT.fullmatch(first)
    return BinFactors(element[1] if element else first, tuple(names))


def _scaled_by(sample: SampleSpec, twice: Counter[Modifier]) -> SampleSpec | None:
    """The sample, if its overall factors squared are these. In one bin, others become bin factors."""
    left, modifiers = twice.copy(), list[Modifier]()
    for modifier in sample.modifiers:
        if isinstance(modifier, BIN_BY_BIN):
            modifiers.append(modifier)
        elif left[modifier] >= 2:
            left[modifier] -= 2
            modifiers.append(modifier)
        elif isinstance(modifier, Factor) and len(sample.nominal) == 1:
            modifiers.append(bin_factors([modifier.parameter]))
        else:
            return None
    return None if left.total() else replace(sample, modifiers=tuple(modifiers))
