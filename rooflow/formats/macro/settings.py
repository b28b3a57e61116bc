"""The statements for what a factory string cannot say about a node."""

import ctypes
import math
from collections.abc import Callable, Iterator

from rooflow._root import LABEL_ATTRIBUTE, data_member, label, root
from rooflow._types import RootObject
from rooflow._variables import states
from rooflow.formats.macro import cpp
from rooflow.workspace.to_factory import HISTOGRAMS, NORM_SHIFTS, SHAPE_SHIFTS, binning_names

Name = Callable[[RootObject], str]

_INTEGRATORS = ("method1D", "method2D", "methodND", "method1DOpen", "method2DOpen", "methodNDOpen")
# What RooFit notes about how a node was made, and what the strings say already.
_PASSING = (
    "factory_tag",
    "origName",
    "ORIGNAME:",
    "RooWorkspace::",
    "SnapShot_",
    "RooRealConstant_",
    "Constant",
)


def variable_settings(node: RootObject) -> Iterator[str]:
    """The calls of a variable's or a category's methods."""
    if node.isCategory():
        if node.getCurrentIndex() != next(iter(states(node).values()), None):
            yield f"setIndex({node.getCurrentIndex()})"
        if node.isConstant():
            yield "setConstant()"
        return
    infinite = [math.isinf(node.getMin()), math.isinf(node.getMax())]
    if not all(infinite) if node.isConstant() else any(infinite):
        yield f"setRange({cpp.number(node.getMin())}, {cpp.number(node.getMax())})"
    if not node.getBinning().isUniform():
        yield f"setBinning({cpp.binning(node)})"
    elif node.getBins() != root().RooRealVar("fresh", "", 0, 1).getBins():
        yield f"setBins({node.getBins()})"
    for name in filter(None, binning_names(node)):
        if isinstance(node.getBinning(name), root().RooRangeBinning):
            low, high = cpp.number(node.getMin(name)), cpp.number(node.getMax(name))
            yield f"setRange({cpp.text(name)}, {low}, {high})"
        else:
            yield f"setBinning({cpp.binning(node, name)}, {cpp.text(name)})"
    if node.hasError(False):
        yield f"setError({cpp.number(node.getError())})"
    if node.GetTitle() not in ("", node.GetName()):
        yield f"SetTitle({cpp.text(node.GetTitle())})"
    if node.getUnit():
        yield f"setUnit({cpp.text(node.getUnit())})"


def function_settings(node: RootObject, name: Name) -> Iterator[str]:
    """The calls of a function's or a pdf's methods."""
    kind = node.ClassName()
    if kind == SHAPE_SHIFTS:
        codes = list(node.interpolationCodes())
        if len(set(codes)) == 1:
            yield f"setAllInterpCodes({codes[0]})"
        else:
            for parameter, code in zip(node.paramList(), codes, strict=True):
                yield f"setInterpCode(*w.function({cpp.text(name(parameter))}), {code})"
        if node.positiveDefinite():
            yield "setPositiveDefinite()"
    elif kind == NORM_SHIFTS and node.globalBoundary() != 1:
        yield f"setGlobalBoundary({cpp.number(node.globalBoundary())})"
    elif kind == "RooRealSumPdf" and node.getFloor():
        yield "setFloor(true)"
    elif kind in HISTOGRAMS and node.getInterpolationOrder():
        yield f"setInterpolationOrder({node.getInterpolationOrder()})"
    elif kind == "RooAddPdf":
        if len(reference := node.getCoefNormalization()):
            yield f"fixCoefNormalization(w.argSet({cpp.text(','.join(map(name, reference)))}))"
        if node.getCoefRange():
            yield f"fixCoefRange({cpp.text(node.getCoefRange())})"
    elif kind == "RooFFTConvPdf":
        shifts = [
            cpp.number(data_member(node, each, ctypes.c_double).value) for each in ("_shift1", "_shift2")
        ]
        yield f"setShift({', '.join(shifts)})"
        yield f"setBufferFraction({cpp.number(node.bufferFraction())})"
        yield f"setBufferStrategy(RooFFTConvPdf::BufStrat({int(node.bufferStrategy())}))"
        yield f"setInterpolationOrder({node.getInterpolationOrder()})"
    if node.getForceNumInt():
        yield "forceNumInt()"
    if config := node.specialIntegratorConfig():
        yield from (f"specialIntegratorConfig(true)->{call}" for call in _integrator_settings(config))


def _integrator_settings(config: RootObject) -> Iterator[str]:
    usual = root().RooAbsReal.defaultIntegratorConfig()
    if (config.epsAbs(), config.epsRel()) != (usual.epsAbs(), usual.epsRel()):
        yield f"setEpsAbs({cpp.number(config.epsAbs())})"
        yield f"setEpsRel({cpp.number(config.epsRel())})"
    chosen = {method: str(getattr(config, method)().getCurrentLabel()) for method in _INTEGRATORS}
    for method, integrator in chosen.items():
        if integrator != getattr(usual, method)().getCurrentLabel():
            yield f"{method}().setLabel({cpp.text(integrator)})"
    for integrator in sorted(set(chosen.values()) - {"N/A"}):
        section = f"getConfigSection({cpp.text(integrator)})"
        for option in config.getConfigSection(integrator):
            default, named = (
                usual.getConfigSection(integrator).find(option.GetName()),
                cpp.text(option.GetName()),
            )
            if not default or option.isIdentical(default):
                continue
            if option.isCategory():
                yield f"{section}.setCatLabel({named}, {cpp.text(option.getCurrentLabel())})"
            else:
                yield f"{section}.setRealValue({named}, {cpp.number(option.getVal())})"


def attribute_settings(node: RootObject, name: Name) -> Iterator[str]:
    """The calls that set a node's attributes. One that needed another name keeps its own as a label."""
    texts = {str(key): value for key, value in node.stringAttributes()}
    if name(node) != node.GetName():
        texts[LABEL_ATTRIBUTE] = label(node)
    for flag in map(str, node.attributes()):
        if not flag.startswith(_PASSING):
            yield f"setAttribute({cpp.text(flag)})"
    for key, value in texts.items():
        if not key.startswith(_PASSING):
            yield f"setStringAttribute({cpp.text(key)}, {cpp.text(value)})"
