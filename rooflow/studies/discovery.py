"""The model-independent table of a search: what each signal region says about any signal."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow.engines.selection import check_model, without_signal
from rooflow.errors import ModelError, first_few, naming
from rooflow.model import Model
from rooflow.results import DiscoveryTable
from rooflow.results.search_tables import DiscoveryRegion
from rooflow.runners.asymptotic import Asymptotic
from rooflow.runners.base import check_level
from rooflow.runners.frequentist import Frequentist
from rooflow.runners.low_counts import with_toys_if_needed
from rooflow.spec import Factor, Parameter, SampleSpec
from rooflow.studies.yields import yields

_SIGNAL = "events of any signal"


def discovery_table(
    model: Model,
    regions: str | Iterable[str],
    *,
    luminosity: float | None = None,
    control: str | Iterable[str] | None = None,
    cl: float = 0.95,
    method: str | None = None,
    toys: int | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> DiscoveryTable:
    """Limit the number of events of any signal in each region, and test the background there.

    Each region becomes one bin, and is fitted with the control regions alone. The model's own signal is
    taken out. The one in its place has no uncertainty, and no events in the control regions.

    Parameters
    ----------
    model
        A binned model.
    regions
        The signal regions, as names or globs.
    luminosity
        In inverse femtobarns, for limits on the visible cross section.
    control
        The channels that are fitted with each region; by default all others that are neither blind nor
        for validation.
    cl
        The confidence level of the CLs limits.
    method
        ``"asymptotic"`` or ``"frequentist"``. By default a small model gets toys where counts are too low
        for the formulas.
    toys, seed, workers
        As for `Frequentist`. ``toys`` chooses that method.

    Returns
    -------
    DiscoveryTable
        Its backgrounds are predicted from the control regions.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=50, signal=1, backgrounds=(50, 5), constraint="normal")
    >>> round(discovery_table(model, model.channels, luminosity=139).regions[0].limit, 1)
    17.9
    """
    check_model(model)
    model.require_spec("only a binned model has such regions, and {}")
    names, cl = matching("channel", check.names("regions", regions), model.channels), check_level(cl)
    usable = [
        name for name in model.channels if name not in (*model.validation_channels, *model.blind_channels)
    ]
    if control is None:
        others = [name for name in usable if name not in names]
    else:
        given = check.names("control", control)
        for name in set(given).intersection(model.channels).difference(usable):
            raise ModelError(f"{name!r} is blind or for validation, so it is no control region; leave it out")
        others = matching("control region", given, usable)
    if twice := [name for name in others if name in names]:
        raise ModelError(f"{twice[0]!r} is both a signal region and a control region; choose one")
    luminosity = None if luminosity is None else check.positive_number("luminosity", luminosity)
    if (
        method is not None
        and check.choice("method", method, ("asymptotic", "frequentist")) == "asymptotic"
        and toys
    ):
        raise ModelError("toys does not apply to the asymptotic method; leave one of them out")
    method = "frequentist" if toys is not None else method
    pois = [p for p in model.parameters if p.name in model.pois]
    background = model.as_validation().fixed({p.name: p.value for p in pois} | without_signal(model, pois))
    rows, notes = (
        [],
        [*model.notes, f"each region is fitted with {first_few(others) if others else 'no other'}"],
    )
    notes += ["the model has no POI, so all its samples count as background"] * (not pois)
    for name in names:
        with naming(f"region {name!r}"):
            own = background.selected(name, others).rebinned({name: 1})
            row, remarks = _region(
                own, name, luminosity, cl, method, {"toys": toys, "seed": seed, "workers": workers}
            )
        rows.append(row)
        notes += [f"{name}: {note}" for note in remarks if note not in model.notes]
    return DiscoveryTable(
        regions=tuple(rows),
        luminosity=luminosity,
        cl=cl,
        method=" and ".join(sorted({row.method for row in rows})),
        engine="newton",
        notes=tuple(dict.fromkeys(notes)),
    )


def _with_any_signal(background: Model, name: str, size: float) -> Model:
    """``size`` is the number of events from which searches start."""
    spec, signal = background.require_spec(), SampleSpec(_SIGNAL, np.ones(1), (Factor(_SIGNAL),))
    channels = tuple(replace(c, samples=(*c.samples, signal)) if c.name == name else c for c in spec.channels)
    parameters = Parameter(_SIGNAL, size, 0.0), *spec.parameters
    return Model(replace(spec, channels=channels, parameters=parameters, pois=(_SIGNAL,)))


def _region(
    background: Model,
    name: str,
    luminosity: float | None,
    cl: float,
    method: str | None,
    toys: dict[str, Any],
) -> tuple[DiscoveryRegion, list[str]]:
    has_control = len(background.channels) > 1
    predicted = yields(background.as_validation(name)) if has_control else yields(background, fit=False)
    (expected, error), counts = predicted.total(channels=name), predicted.channel(name).observed
    if not np.isfinite(error):
        raise ModelError("no control region measures its background; add one, or fix the free factors")
    model = _with_any_signal(background, name, 1 + 2 * np.sqrt(abs(expected) + error**2))

    def ask(question: str, *arguments: Any) -> tuple[Any, Any]:
        def by_toys(**options: Any) -> tuple[Any, Frequentist]:
            runner = Frequentist(model, **toys | options)
            return getattr(runner, question)(*arguments), runner

        if method == "frequentist":
            return by_toys()
        runner = Asymptotic(model)
        answer = getattr(runner, question)(*arguments)
        return (answer, runner) if method else with_toys_if_needed(answer, runner, by_toys)

    limit, runner = ask("upper_limit", cl)
    row = DiscoveryRegion(
        name, None, expected, error, None, None, limit.expected, None, None, None, limit.method
    )
    if limit.observed is None or counts is None:
        return row, list(limit.notes)
    test = ask("significance")[0]
    row = replace(
        row,
        observed=float(counts[0]),
        cross_section=luminosity and limit.observed / luminosity,
        limit=limit.observed,
        clb=runner.cls(limit.observed).clb,
        p_value=min(test.p_value, 0.5),
        z=max(test.z, 0.0),
    )
    return row, [*limit.notes, *test.notes, *["its p-value is an upper bound"] * test.is_bound]
