"""HistFactory's FlexibleInterpVar as modifiers."""

import math

import numpy as np

from rooflow._root import label
from rooflow._types import RootObject
from rooflow.recognition.scalars import Scalars, Unrecognised
from rooflow.spec import Expression, NormShift
from rooflow.spec.expression import number
from rooflow.spec.modifiers import dips_below_zero, norm_terms
from rooflow.workspace.norm_formulas import joined, written_out

_EXPONENTIAL, _POLYNOMIAL = (1,), (4, 5)


def read_norms(node: RootObject, scalars: Scalars) -> tuple[list[NormShift], Expression | None]:
    """The node over its nominal value: plain shifts, and a formula for the rest.

    The rest are shifts by a function of a parameter, as log-normal and gamma constraints make them,
    and those whose polynomial dips below zero, where ROOT cuts the product off.
    """
    nominal, codes = node.nominal(), list(node.interpolationCodes())
    unknown = set(codes).difference(_EXPONENTIAL, _POLYNOMIAL)
    if unknown or node.globalBoundary() != 1 or not nominal > 0:
        form = f"interpolation code {min(unknown)}" if unknown else "an unusual boundary or nominal value"
        raise Unrecognised(f"the normalisation {label(node)!r} has {form}")
    downs, ups = np.array(list(node.low())) / nominal, np.array(list(node.high())) / nominal
    if not (np.isfinite([downs, ups]).all() and (np.array([downs, ups]) >= 0).all()):
        raise Unrecognised(f"the normalisation {label(node)!r} has a negative or endless factor")
    terms = norm_terms(downs, ups)
    dips = dips_below_zero(terms)
    shifts, formulas = [], []
    for i, (argument, code) in enumerate(zip(node.variables(), codes, strict=True)):
        smooth = code in _POLYNOMIAL
        if argument.ClassName() == "RooRealVar" and not (smooth and dips[i]):
            down, up = float(downs[i]), float(ups[i])
            shifts.append(NormShift(scalars.parameter(argument), down, up, None if smooth else 0.0))
        elif smooth or math.isclose(downs[i] * ups[i], 1, rel_tol=1e-15):
            formulas.append(written_out(scalars.formula(argument), terms[i].tolist(), smooth=smooth))
        else:
            raise Unrecognised(f"the normalisation {label(node)!r} has a kink in a function of parameters")
    if not formulas:
        return shifts, None
    product = joined("*", formulas)
    return shifts, Expression("max", (product, number(0))) if dips.any() else product
