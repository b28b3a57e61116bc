"""Counting experiments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from rooflow._arguments import choice
from rooflow._types import Array
from rooflow.builders.arrays import as_binned, as_number
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    Constraint,
    Factor,
    LogNormal,
    Modifier,
    Normal,
    Parameter,
    Poisson,
    SampleSpec,
)
from rooflow.spec.histograms import (
    Binned,
    LabelOrder,
    check_same_bins,
    edges_of,
    error_notes,
    observation_notes,
)

type ConstraintName = Literal["poisson", "normal", "lognormal"]

CHANNEL = "sr"
STRENGTH = Parameter("mu", 1.0, lower=0.0)


def counting(
    observed: Any,
    signal: Any,
    backgrounds: Any = None,
    *,
    constraint: ConstraintName = "poisson",
) -> Model:
    """Build a counting experiment, whose counts are Poisson around ``mu * signal + backgrounds``.

    Parameters
    ----------
    observed
        The observed count, or one for each bin.
    signal
        The signal yield at ``mu = 1``, in events. A yield is an estimate, or a tuple ``(estimate,
        uncertainty)`` with an absolute uncertainty. With several bins, each is a list of one number per bin.
    backgrounds
        One such yield, or a mapping of names to yields. By default there is no background.
    constraint
        How an uncertain yield x +- d was measured: ``"poisson"`` as an unrounded count (x/d)^2,
        ``"normal"`` as a Gaussian, or ``"lognormal"`` as a log-normal with kappa = 1 + d/x.

    Returns
    -------
    Model
        It has one channel, ``sr``, and the parameter of interest ``mu``. Each uncertain yield is a nuisance
        parameter under the name of its sample, independent in each bin.

    Examples
    --------
    >>> model = counting(observed=25, signal=(17.3, 1.3), backgrounds={"zz": (6.8, 0.3), "zx": 2.6})
    >>> [parameter.name for parameter in model.parameters]
    ['mu', 'signal', 'zz']
    """
    if not isinstance(backgrounds, Mapping):
        backgrounds = {} if backgrounds is None else {"background": backgrounds}
    part = counting_part(CHANNEL, observed, {"signal": signal}, backgrounds, constraint)
    return Model(replace(part, parameters=(STRENGTH, *part.parameters), pois=(STRENGTH.name,)))


def counting_part(
    channel: str,
    observed: Any,
    signals: Mapping[str, Any],
    backgrounds: Mapping[str, Any],
    constraint: str,
    prefix: str = "",
) -> BinnedSpec:
    """A channel of `counting` without the POI. The names of its uncertain yields start with ``prefix``."""
    choice("constraint", constraint, get_args(ConstraintName.__value__))
    order = LabelOrder()
    counts = order.check("observed", as_binned("observed", observed))
    parameters, samples = list[Parameter](), list[SampleSpec]()
    axes, estimates = counts.axes, []
    for sample, given in [*signals.items(), *backgrounds.items()]:
        binned, error = _estimate(sample, given, len(counts.values), order)
        check_same_bins(f"the yield {sample!r}", binned.axes, axes)
        axes, estimate = axes or binned.axes, binned.values
        estimates.append((sample, binned))
        name = f"{prefix}{sample}"
        names = [name] if len(estimate) == 1 else [f"{name}[{i}]" for i in range(len(estimate))]
        for i in np.flatnonzero(error):
            measured = _measurement(names[i], estimate[i], error[i], constraint)
            parameters.append(Parameter(names[i], float(estimate[i]), 0.0, constraint=measured))
        modifiers: list[Modifier] = [Factor(STRENGTH.name)] if len(samples) < len(signals) else []
        if error.any():
            factors = tuple(n if e else None for n, e in zip(names, error, strict=True))
            modifiers.append(Factor(name) if len(names) == 1 else BinFactors(name, factors))
        samples.append(SampleSpec(sample, np.where(error > 0, 1.0, estimate), tuple(modifiers)))
    made = ChannelSpec(channel, counts.values, tuple(samples), edges_of(axes))
    return BinnedSpec((made,), tuple(parameters), notes=(*observation_notes(counts), *error_notes(estimates)))


def on_off(on: float, off: float, tau: float, signal: float = 1.0) -> Model:
    """Build the experiment in which a control region measures the background of a signal region.

    The likelihood is Poisson(on | s + b) Poisson(off | tau b).

    Parameters
    ----------
    on, off
        The counts in the signal region and in the control region.
    tau
        The background expected in the control region, over that in the signal region.
    signal
        The nominal value of ``s``, in events. An expected significance is for this signal by default.

    Returns
    -------
    Model
        Its parameter of interest is the signal ``s``, and its nuisance parameter the background ``b``.
        Both are in events of the signal region.

    Examples
    --------
    >>> from rooflow import fit
    >>> best = fit(on_off(on=57, off=447, tau=10))
    >>> round(best.values["s"], 1), round(best.values["b"], 1)
    (12.3, 44.7)
    """
    off, tau, signal = as_number("off", off), as_number("tau", tau), as_number("signal", signal)
    if off < 0 or tau <= 0 or signal <= 0:
        raise ModelError(
            f"off is {off:g}, tau {tau:g} and signal {signal:g}; give off >= 0, tau > 0 and signal > 0"
        )
    samples = (
        SampleSpec("signal", np.ones(1), (Factor("s"),)),
        SampleSpec("background", np.ones(1), (Factor("b"),)),
    )
    parameters = Parameter("s", signal, 0.0), Parameter("b", off / tau, 0.0, constraint=Poisson(off, tau))
    return Model(
        BinnedSpec((ChannelSpec("on", np.array([as_number("on", on)]), samples),), parameters, ("s",))
    )


def _estimate(name: str, given: Any, bins: int, order: LabelOrder) -> tuple[Binned, Array]:
    what = f"the yield {name!r}"
    if isinstance(given, tuple) and len(given) == 2:
        if bins == 2 and all(np.isscalar(part) for part in given):
            raise ModelError(
                f"{what} is {given}, which could be two bins or one uncertainty; write bins as a list"
            )
        if bins == 2 and all(isinstance(part, tuple) for part in given):
            raise ModelError(
                f"{what} is {given}, which could be a pair for each bin; write ([estimates], [uncertainties])"
            )
        binned = as_binned(what, given[0])._replace(remark=None)
        uncertainty = f"the uncertainty of {name!r}"
        error = order.check(uncertainty, as_binned(uncertainty, given[1])).values
    else:
        binned = as_binned(what, given)
        error = np.zeros(1) if binned.errors is None else binned.errors
    estimate = order.check(what, binned).values
    if len(estimate) != bins or len(error) not in (1, bins):
        raise ModelError(
            f"{what} has {len(estimate)} estimates and {len(error)} uncertainties for {bins} observed bins; "
            "give one of each per bin, as (estimates, uncertainties)"
        )
    if (error < 0).any():
        raise ModelError(f"{what} has a negative uncertainty; give its size")
    return binned, np.broadcast_to(error, bins)


def _measurement(name: str, estimate: float, error: float, kind: str) -> Constraint:
    estimate, error = float(estimate), float(error)
    if estimate < 0 or (estimate == 0 and kind != "normal"):
        raise ModelError(
            f"the yield {name!r} is {estimate:g} +- {error:g}, which a {kind} constraint cannot describe; "
            "give a positive estimate, or zero with constraint='normal'"
        )
    if kind == "normal":
        return Normal(estimate, error)
    if kind == "lognormal":
        return LogNormal(estimate, 1 + error / estimate)
    return Poisson((estimate / error) ** 2, estimate / error**2)
