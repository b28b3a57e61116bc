"""Frozen descriptions of binned models, and their validation. Nothing here needs ROOT."""

from rooflow.spec.binned import BinnedSpec, ChannelSpec, SampleSpec
from rooflow.spec.expression import Expression, parse_formula
from rooflow.spec.modifiers import BinFactors, Factor, FormulaFactor, Modifier, NormShift, ShapeShift
from rooflow.spec.parameters import Constraint, DefaultRange, LogNormal, Normal, Parameter, Poisson

__all__ = [
    "BinFactors",
    "BinnedSpec",
    "ChannelSpec",
    "Constraint",
    "DefaultRange",
    "Expression",
    "Factor",
    "FormulaFactor",
    "LogNormal",
    "Modifier",
    "NormShift",
    "Normal",
    "Parameter",
    "Poisson",
    "SampleSpec",
    "ShapeShift",
    "parse_formula",
]
