"""Fits by RooMinimizer."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rooflow._root import as_set, owned, root
from rooflow._types import RootObject
from rooflow.converters.result_frames import fit_covariance, parameter_rows
from rooflow.engines.calculators import NoAnswer
from rooflow.engines.protocol import Engine
from rooflow.engines.roostats.stock_model import StockModel, first_steps
from rooflow.results import Fit
from rooflow.results.covariance import Dense

_TOLERANCE = 1e-4  # fitTo's 1 leaves 0.03 of an error
_MOST_CALLS = 10**7


def minimised(stock: StockModel, most_calls: int = _MOST_CALLS) -> RootObject:
    """A RooMinimizer that has run Migrad from where the variables are."""
    if stock.nll is None:
        # RooFit would drop the constraints of parameters that nothing else reads.
        options = (
            {} if stock.is_plugged_in else {"Constrain": as_set(stock.variables.values()), **stock.roles}
        )
        stock.nll = stock.keep(stock.pdf.createNLL(stock.data, Offset="initial", **options))
    minimizer = stock.own(root().RooMinimizer(stock.nll))
    minimizer.setPrintLevel(-1)
    minimizer.setPrintEvalErrors(-1)
    minimizer.setEps(_TOLERANCE)
    minimizer.setMaxFunctionCalls(most_calls)
    if not all(variable.isConstant() for variable in stock.variables.values()):
        minimizer.minimize("Minuit2", "Migrad")
    return minimizer


def refit(stock: StockModel, newton: Engine, fit: Fit, fixed: Mapping[str, float]) -> Fit:
    """Newton's fit, with the values of Migrad and the errors of Hesse."""
    if newton.weighted:
        raise NoAnswer("does not allow for weights in its errors")
    if not fit.errors:
        raise NoAnswer("has nothing to fit")
    with stock.running():
        best, held = newton.point(fit.values), {name: (value, value) for name, value in fixed.items()}
        stock.plug_in(newton, best)
        steps = first_steps(newton, best)
        # From the model's own start, unless that leads to a shallower minimum.
        for start in (newton.point(fixed), best):
            stock.move(start, steps, held)
            minimised(stock)
            nll = float(newton.nll(newton.observed, stock.point()[None])[0])
            if nll < fit.nll + 1e-5:
                break
        # Minuit's transformation of bounds distorts the errors. Hesse needs a Migrad, which must not move.
        unbounded = dict.fromkeys(fit.errors, (-np.inf, np.inf))
        found = np.where([p.name in fit.at_bound for p in newton.parameters], best, stock.point())
        stock.move(found, steps, held | unbounded)
        minimizer = minimised(stock, 1 if fit.at_bound else _MOST_CALLS)
        minimizer.setMaxFunctionCalls(_MOST_CALLS)
        minimizer.hesse()
        if not (np.abs(stock.point() - found) < 0.01 * steps).all():
            raise NoAnswer("finds no errors at this minimum")
        original = owned(minimizer.save())
        rows, covariance = parameter_rows(original.floatParsFinal()), fit_covariance(original)
        if covariance is None or rows.keys() != fit.errors.keys():
            raise NoAnswer("found no errors for some parameters")
        return replace(
            fit,
            values=fit.values | {name: row["value"] for name, row in rows.items()},
            errors={name: rows[name].get("error", np.nan) for name in fit.errors},
            covariance_parts=Dense(np.array([[covariance[a][b] for b in fit.errors] for a in fit.errors])),
            nll=nll,  # with Newton's constant, so that it can be compared with any other fit's
            **stock.origin("RooMinimizer", original),
        )
