"""Histograms, and the interpolations between them."""

from dataclasses import replace

import numpy as np

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow.recognition.scalars import Scalars, Unrecognised, arguments
from rooflow.spec import SampleSpec, ShapeShift, edits

_LINEAR, _EXPONENTIAL, _POLYNOMIAL = 0, 1, 4  # PiecewiseInterpolation's codes


class Templates:
    """Reads the templates of one channel. In a channel without an observable they are plain numbers."""

    def __init__(self, scalars: Scalars, bins: int) -> None:
        self._scalars, self._bins = scalars, bins

    def contents(self, node: RootObject) -> Array:
        """The value in each bin of a histogram or a constant."""
        if node.ClassName() != "RooHistFunc":
            return np.full(self._bins, self._scalars.number(node))
        table = node.dataHist()
        if table.arraySize() != self._bins or node.getInterpolationOrder():
            raise Unrecognised(f"the histogram {label(node)!r} is not constant within its observable's bins")
        return np.frombuffer(table.weightArray(), count=self._bins).copy()

    def morphed(self, node: RootObject) -> SampleSpec | None:
        """A node as a sample with shape shifts alone, if it is an interpolation."""
        if node.ClassName() == "PiecewiseInterpolation":
            return self._interpolated(node)
        if (parts := arguments(node, "max(@0,@1)")) and (inner := self.morphed(parts[0])):
            floor = self._scalars.number(parts[1])
            return replace(inner, floor=floor if inner.floor is None else max(floor, inner.floor))
        if (parts := arguments(node, "@0*exp(@1)")) and (exponent := self.exponent(parts[1])):
            return replace(exponent, nominal=self.contents(parts[0]), log_morphing=True)
        return None

    def exponent(self, node: RootObject) -> SampleSpec | None:
        """A node that is a sum of shifts and nothing else."""
        read = self.morphed(node)
        return read if read and read.floor is None and not (read.log_morphing or read.nominal.any()) else None

    def _interpolated(self, node: RootObject) -> SampleSpec:
        nominal, codes = self.contents(node.nominalHist()), list(node.interpolationCodes())
        in_logs = set(codes) == {_EXPONENTIAL}
        if not in_logs and (unknown := set(codes) - {_LINEAR, _POLYNOMIAL}):
            raise Unrecognised(f"the shape {label(node)!r} has interpolation code {min(unknown)}")
        if len(codes) != len(node.paramList()):
            raise Unrecognised(f"the shape {label(node)!r} lacks interpolation codes")
        sides = np.array([[self.contents(h) for h in side] for side in (node.lowList(), node.highList())])
        sides = sides.reshape(2, len(codes), self._bins)
        if in_logs and not (sides * nominal > 0).all():
            raise Unrecognised(f"the shape {label(node)!r} interpolates exponentially through zero")
        changes = np.log(sides / nominal) if in_logs else sides - nominal
        shifts = []
        for i, (argument, acts) in enumerate(zip(node.paramList(), changes.any(axis=(0, 2)), strict=True)):
            plain = argument.ClassName() == "RooRealVar"
            variable, scale = (argument, 1.0) if plain else self._scalars.scaled(argument)
            name = self._scalars.parameter(variable)
            if acts:
                width = 1 / scale if codes[i] == _POLYNOMIAL else 0.0
                shifts.append(ShapeShift(name, scale * changes[0, i], scale * changes[1, i], width))
        floor = 0.0 if node.positiveDefinite() else None
        return SampleSpec(label(node), nominal, tuple(shifts), floor, log_morphing=in_logs)


def rescaled(template: SampleSpec, scale: Array) -> SampleSpec:
    """A morphed template times a constant in each bin."""
    if np.allclose(scale, 1, rtol=1e-14, atol=0):
        return template
    is_even = np.allclose(scale, scale[0], rtol=1e-12, atol=0)
    if (template.floor is not None and scale.min() < 0) or (
        (template.floor or template.normalised) and not is_even
    ):
        raise Unrecognised(f"the clipped shape {template.name!r} is scaled by negative or uneven constants")
    return replace(edits.rescaled(template, scale), floor=template.floor and template.floor * float(scale[0]))
