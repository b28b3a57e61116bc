"""Limits and intervals by HypoTestInverter, on points that bracket every crossing.

Its own scans return a point of their grid, or the end of the POI's range, without a word.
"""

from collections.abc import Iterable

from rooflow._root import root
from rooflow._types import RootObject
from rooflow.engines.calculators import NoAnswer
from rooflow.engines.roostats.stock_model import StockModel

NAME = "HypoTestInverter"


def inverter(stock: StockModel, calculator: RootObject, poi: str, cl: float, *, use_cls: bool) -> RootObject:
    made = stock.own(root().RooStats.HypoTestInverter(calculator, stock.variables[poi], 1 - cl))
    made.UseCLs(use_cls)
    return made


def scanned(stock: StockModel, made: RootObject, values: Iterable[float]) -> RootObject:
    """The HypoTestInverterResult once it has these points too."""
    for value in values:
        if not made.RunOnePoint(value):
            raise NoAnswer(f"gave no p-value at {value:g}")
    return stock.own(made.GetInterval())
