"""Factory strings that make a model's pdf from its histograms alone.

The factory cannot make two of HistFactory's classes, nor choose the interpolation of a third.
Functions of the same names and values stand in for those.
"""

import re
from typing import Any

import numpy as np

from rooflow._root import label, quiet
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.spec.expression import variable
from rooflow.spec.modifiers import dips_below_zero, norm_terms
from rooflow.workspace.norm_formulas import written_out
from rooflow.workspace.root_model import RootModel
from rooflow.workspace.to_factory import BIN_WIDTH, HISTOGRAMS, NORM_SHIFTS, SHAPE_SHIFTS, Graph
from rooflow.workspace.yield_nodes import EXPONENTIAL, LINEAR, POLYNOMIAL

# By interpolation code, what a shift adds to the weight of the nominal template.
_NOMINAL_WEIGHT = {
    LINEAR: "'-abs(@0)'",
    POLYNOMIAL: "'abs(@0)<1?-@0*@0*(15+@0*@0*(3*@0*@0-10))/8:-abs(@0)'",
}
_NORM_CODES = {EXPONENTIAL, POLYNOMIAL, 5}  # to FlexibleInterpVar, 5 is the polynomial too


def factory_strings(model: RootModel) -> tuple[str, ...]:
    """The strings of the present graph, or none if they cannot describe all of it."""
    try:
        with quiet():
            graph = Graph([*model.variables().values(), model.pdf, *model.structure.external])
            return tuple(_Strings(graph).written)
    except ModelError:
        return ()


class _Strings:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._helpers: dict[tuple[str, ...], str] = {}
        brought = {axis for node in graph.functions for axis in self._axes(node)}
        self.written = [graph.string(node) for node in graph.variables if node.GetName() not in brought]
        stand_ins = {NORM_SHIFTS: self._norm, SHAPE_SHIFTS: self._shape, BIN_WIDTH: self._bin_width}
        for node in graph.functions:
            write = stand_ins.get(node.ClassName(), graph.string)
            text = write(node)  # which may add helpers first
            self.written.append(text)

    def _axes(self, node: RootObject) -> list[str]:
        """The observables that come into a workspace with a histogram, which alone can give them bins."""
        if node.ClassName() not in HISTOGRAMS:
            return []
        table, names = node.dataHist(), [self._graph.name(axis) for axis in node.variables()]
        if names != [axis.GetName() for axis in table.get()] or re.search(r"[^\w.+-]", table.GetName()):
            raise ModelError(f"a string cannot refer to the histogram of {label(node)!r}")
        return names

    def _helper(self, kind: str, wanted: str, *arguments: Any) -> str:
        """The name of a node that the model itself lacks. Equal ones are made once."""
        key = (kind, self._graph.call(kind, "", *arguments))
        if key not in self._helpers:
            self._helpers[key] = self._graph.names.new(wanted)
            self.written.append(self._graph.call(kind, self._helpers[key], *arguments))
        return self._helpers[key]

    def _finished(self, node: RootObject, is_clipped: bool, kind: str, *arguments: Any) -> str:
        name = self._graph.name(node)
        if is_clipped:
            kind, arguments = "expr", ("'max(@0,0.0)'", self._helper(kind, f"{name}_unclipped", *arguments))
        return self._graph.call(kind, name, *arguments)

    def _norm(self, node: RootObject) -> str:
        terms, factors = norm_terms(np.array(node.low()), np.array(node.high())), []
        codes = list(node.interpolationCodes())
        if (node.nominal(), node.globalBoundary()) != (1, 1) or set(codes) - _NORM_CODES:
            raise ModelError(f"{label(node)!r} has an interpolation without a string")
        for parameter, row, code in zip(node.variables(), terms.tolist(), codes, strict=True):
            if code == EXPONENTIAL:
                formula = f"exp(@0*(@0>0?{row[0]!r}:{-row[1]!r}))"
            else:
                formula = written_out(variable("@0"), row, smooth=True).text(str)
            factors.append(
                self._helper("expr", f"{self._graph.name(parameter)}_factor", f"'{formula}'", parameter)
            )
        is_clipped = bool(dips_below_zero(terms[np.array(codes) != EXPONENTIAL]).any())
        return self._finished(node, is_clipped, "prod", *(factors or ["1"]))

    def _shape(self, node: RootObject) -> str:
        templates, weights = [node.nominalHist()], ["1"]
        shifts = node.paramList(), node.lowList(), node.highList(), node.interpolationCodes()
        for parameter, low, high, code in zip(*shifts, strict=True):
            if code not in _NOMINAL_WEIGHT:
                raise ModelError(f"{label(node)!r} has an interpolation without a string")
            name = self._graph.name(parameter)
            nominal = self._helper("expr", f"{name}_weight_nominal", _NOMINAL_WEIGHT[code], parameter)
            down = self._helper("expr", f"{name}_weight_down", "'-(@0+@1)/2'", parameter, nominal)
            up = self._helper("expr", f"{name}_weight_up", "'(@0-@1)/2'", parameter, nominal)
            templates += [low, templates[0], high]
            weights += [down, nominal, up]
        return self._finished(node, node.positiveDefinite(), "RealSumFunc", templates, weights)

    def _bin_width(self, node: RootObject) -> str:
        name, axes, table = (
            self._graph.name(node),
            list(node.histFunc().variables()),
            node.histFunc().dataHist(),
        )
        volumes = np.array([table.binVolume(index) for index in range(table.numEntries())])
        values = [repr(each) for each in (1 / volumes if node.divideByBinWidth() else volumes).tolist()]
        if len(set(values)) == 1:
            return self._graph.call("ConstVar", name, values[0])
        if len(axes) > 1:
            raise ModelError(f"{label(node)!r} has unequal bins in several observables")
        bins = [self._helper("ConstVar", f"{name}_bin", value) for value in values]
        return self._graph.call("ParamHistFunc", name, axes, bins)
