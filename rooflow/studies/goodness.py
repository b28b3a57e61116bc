"""Goodness of fit: Pearson's statistic and the deviance from the saturated model."""

import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array, FilePath
from rooflow.engines.protocol import Data, Engine
from rooflow.engines.residuals import Block, squares
from rooflow.engines.selection import EngineName, select_engine, without_validation
from rooflow.errors import ModelError, RooflowWarning
from rooflow.model import Model
from rooflow.results.goodness import GoodnessOfFit, Residual
from rooflow.runners.fitting import fit_on
from rooflow.runners.toy_scheduler import ToyScheduler, optional_toys, toy_counts, toy_notes
from rooflow.runners.toy_tails import PValue

DEFAULT_TOYS = 1000
_STATISTICS = ("pearson", "deviance")
_TIE = 1e-3
_EMPTY = 1e-6  # formats floor an empty bin at a tiny yield


class _Fitted(NamedTuple):
    engine: Engine
    point: Array
    fixed: dict[str, float]
    floating: frozenset[str]

    def blocks(self, point: Array) -> list[Block]:
        return self.engine.terms(self.engine.observed, point, self.floating)


def goodness_of_fit(
    model: Model,
    *,
    toys: int | None = None,
    seed: int = 0,
    fixed: Mapping[str, float] | None = None,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
) -> GoodnessOfFit:
    """Fit a model with binned data, and test how well it then describes them.

    The degrees of freedom are the bins and constraints, less the parameters that the fit determines,
    less one for each channel whose total is fixed. Blind channels are left out.

    Parameters
    ----------
    model
        The model, with binned data that have no weights.
    toys
        How many toys give the p-values; 0 takes them from the chi-square. By default 1000 are drawn
        where the chi-square is unsafe: counts are low, or a parameter is fitted at a bound.
    seed
        Fixes the toys, whatever ``workers`` and ``executor`` are.
    fixed
        Parameters to hold, such as ``{"mu": 0}`` to test the background alone.
    engine
        Which engine makes the fits: ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``.
    workers
        How many cores share the work; by default all.
    executor
        A ``concurrent.futures`` executor or a Dask client that does the work instead of the local cores.
    checkpoint
        A file that keeps finished toys. A run that finds it resumes from it.

    Returns
    -------
    GoodnessOfFit
        Pearson's statistic and the deviance from the saturated model, each with its p-value, and the residual
        of each bin.

    Examples
    --------
    >>> from rooflow import counting
    >>> result = goodness_of_fit(counting(observed=[30, 10], signal=[1, 1]))
    >>> round(result.pearson, 3), result.ndf
    (10.0, 1)
    """
    toys = optional_toys(toys)
    asked = {} if fixed is None else check.numbers_by_name("fixed", fixed)
    seen, left_out = without_blind(model)
    chosen, notes = select_engine(seen, engine)
    notes += left_out
    if chosen.weighted:
        raise ModelError("the data are weighted, so the counts are not Poisson; test unweighted data")
    scheduler = ToyScheduler(chosen, seed=seed, workers=workers, executor=executor, checkpoint=checkpoint)
    only_blind = {parameter.name for parameter in model.parameters} - chosen.positions.keys()
    fixed = {name: value for name, value in asked.items() if name not in only_blind}
    notes += tuple(
        f"fixing {n!r} has no effect: only blind channels have it" for n in asked if n in only_blind
    )
    floating = frozenset(p.name for p in chosen.parameters if not p.fixed and p.name not in fixed)
    chosen.terms(chosen.observed, chosen.point({}), floating)  # refuses single events before a long fit
    fit = fit_on(open_channels(model), chosen, notes, fixed=fixed)
    fitted = _Fitted(chosen, chosen.point(fit.values), fixed, floating)
    found = fitted.blocks(fitted.point)
    ndf = _degrees_of_freedom(fitted, found, fit.errors)
    observed = _totals(found)

    from scipy.special import chdtrc

    fields: dict[str, Any] = {"notes": fit.notes, "method": "asymptotic"}
    for name, value in zip(_STATISTICS, observed.tolist(), strict=True):
        p_value = float(chdtrc(ndf, value))
        fields |= {name: value, f"{name}_p_value": p_value, f"{name}_chi2_p_value": p_value}
    doubt = _doubt(found, fit.at_bound)
    if toys is None and doubt:
        toys = DEFAULT_TOYS
        fields["notes"] += (f"the p-values are from toys, since {doubt}",)
    if checkpoint is not None and not toys:
        fields["notes"] += ("the checkpoint has no effect, since no toys are drawn",)
    if toys:
        thrown, remarks = _from_toys(fitted, observed, toys, scheduler)
        fields |= thrown | {"notes": (*fields["notes"], *remarks)}
    elif doubt:
        fields["notes"] += (f"the chi-square p-values are unsafe, since {doubt}: use toys",)
        warnings.warn(fields["notes"][-1], RooflowWarning, stacklevel=2)
    return GoodnessOfFit(ndf=ndf, residuals=tuple(_residuals(found)), engine=chosen.name, **fields)


def open_channels(model: Model) -> Model:
    """The model without its blind channels."""
    return model.masked(blind) if (blind := model.blind_channels) else model


def without_blind(model: Model) -> tuple[Model, tuple[str, ...]]:
    """The channels that have data, and a note if there are others."""
    model = without_validation(model)
    if not (blind := model.blind_channels):
        return model, ()
    if len(blind) == len(model.channels):
        raise ModelError("all channels are blind, so there are no data to compare with; give the model data")
    return open_channels(model), (f"the blind channels are left out: {', '.join(blind)}",)


def _totals(found: list[Block]) -> Array:
    return np.sum([[share.sum() for share in squares(block)] for block in found], axis=0)


def _is_live(block: Block) -> Any:
    """Which numbers can fluctuate. A bin that neither expects nor has events is no measurement."""
    return (block.kind == "normal") | (block.expected > _EMPTY) | (block.observed > 0)


def _degrees_of_freedom(fitted: _Fitted, found: list[Block], errors: Mapping[str, float]) -> int:
    live = [int(_is_live(block).sum()) for block in found]
    totals = sum(block.kind == "multinomial" and count > 0 for block, count in zip(found, live, strict=True))
    vague = [name for name, error in errors.items() if not np.isfinite(error)]
    determined = len(errors) - len(vague) + _independent(fitted, vague)
    if sum(live) - totals - determined < 1:
        raise ModelError(
            f"the fit has {determined} parameters for {sum(live) - totals} independent bins and constraints, "
            "so no degree of freedom is left to test; use more bins, or hold a parameter with fixed= (--fix)"
        )
    return sum(live) - totals - determined


def _independent(fitted: _Fitted, names: list[str]) -> int:
    """In how many directions these parameters can move the expectations."""
    changes = []
    for name in names:
        position = fitted.engine.position(name)
        parameter, value = fitted.engine.parameters[position], fitted.point[position]
        ends = np.clip(value + np.array([-1e-4, 1e-4]) * max(abs(value), 1), parameter.lower, parameter.upper)
        points = (fitted.engine.point({name: end}, fitted.point) for end in ends)
        low, high = (np.concatenate([block.expected for block in fitted.blocks(point)]) for point in points)
        change = (high - low) / (np.abs(high) + np.abs(low) + _EMPTY)
        if (size := np.linalg.norm(change)) > 1e-10:
            changes.append(change / size)
    return int(np.linalg.matrix_rank(changes, tol=1e-5)) if changes else 0


def _doubt(found: list[Block], at_bound: tuple[str, ...]) -> str | None:
    """Why the statistics may not be chi-square. Low counts are those that break Cochran's rule."""
    if at_bound:
        return f"{at_bound[0]!r} is fitted at its bound"
    for is_constraint in (False, True):
        counted = [b for b in found if b.kind != "normal" and b.is_constraint == is_constraint]
        means = np.concatenate([[], *(block.expected[_is_live(block)] for block in counted)])
        if (means < 1).any() or (means < 5).sum() > len(means) / 5:
            return "the expected counts are low"
    return None


def _from_toys(
    fitted: _Fitted, observed: Array, toys: int, scheduler: ToyScheduler
) -> tuple[dict[str, Any], tuple[str, ...]]:
    thrown = scheduler.study(
        "goodness of fit",
        toys,
        fitted.point,
        partial(_toy_totals, fitted),
        columns=len(observed),
        likelihoods=[(fitted.engine, fitted.fixed)],
    )
    fields, notes = {"method": "toys", **toy_counts([thrown])}, toy_notes([thrown])
    for column, name in enumerate(_STATISTICS):
        distribution = thrown.distribution(_TIE, column)
        p_value = PValue.of(distribution, observed[column])
        fields |= {f"{name}_toys": distribution, **p_value.fields(f"{name}_")}
        notes += tuple(f"{name}: {note}" for note in p_value.notes)
    return fields, notes


def _toy_totals(fitted: _Fitted, toy: Data) -> Array:
    minimum = fitted.engine.fit(toy, fixed=fitted.fixed, start=fitted.point)
    if not minimum.converged:
        return np.full(len(_STATISTICS), np.nan)
    return _totals(fitted.engine.terms(toy, minimum.values, fitted.floating))


def _residuals(found: list[Block]) -> Iterator[Residual]:
    for block in found:
        pearson, deviance = squares(block)
        pulls = np.sign(block.observed - block.expected) * np.sqrt(deviance)
        numbers = np.column_stack([block.observed, block.expected, pulls, pearson, deviance]).tolist()
        for index, name in enumerate(block.names):
            low, high = (None, None) if block.edges is None else block.edges[index : index + 2].tolist()
            width = None if block.widths is None else float(block.widths[index])
            place = None if block.is_constraint else index
            yield Residual._make([name, place, low, high, *numbers[index], width, block.observable])
