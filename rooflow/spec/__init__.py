"""Frozen descriptions of binned models, and their validation. Nothing here needs ROOT."""

from rooflow.spec.binned import BinnedSpec, ChannelSpec, SampleSpec
from rooflow.spec.constraints import Constraint, LogNormal, Normal, Poisson
from rooflow.spec.expression import Expression, parse_formula
from rooflow.spec.modifiers import (
    BinFactors,
    BinFormulas,
    Factor,
    FormulaFactor,
    Modifier,
    NormShift,
    ShapeShift,
)
from rooflow.spec.parameters import DefaultRange, Parameter

__all__ = [
    "BinFactors",
    "BinFormulas",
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
