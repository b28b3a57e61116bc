"""How many parameters a background needs."""

from collections.abc import Sequence
from itertools import pairwise

from rooflow import _arguments as check
from rooflow.engines.protocol import Engine
from rooflow.engines.selection import EngineName, select_engine
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results import Fit, FTest
from rooflow.results.measurements import Candidate
from rooflow.runners.base import about
from rooflow.runners.fitting import fit_on

_NOISE = 0.01  # in -2 ln lambda


def f_test(models: Sequence[Model], *, alpha: float = 0.05, engine: EngineName = "auto") -> FTest:
    """Choose among nested models of the same data, by the likelihood ratio of each to the one before.

    Parameters
    ----------
    models
        From the simplest to the richest. Each must hold the one before it as a special case.
    alpha
        The next model is taken while its gain has a chi-square probability below this.
    engine
        The engine that makes the fits.

    Returns
    -------
    FTest
        Its ``chosen`` is the index in ``models`` of the first one that the next does not improve.

    Examples
    --------
    >>> import numpy as np, rooflow as rf
    >>> x = np.sqrt(np.linspace(1, 4, 300)) - 1
    >>> terms = ["1", "1, a[1,0,99]", "1, a[1,0,99], b[1,0,99]"]
    >>> f_test([rf.parametric(f"Bernstein::p(x[0,1], {{{each}}})", data=x) for each in terms]).chosen
    1
    """
    from scipy.special import chdtrc

    if not isinstance(models, list | tuple) or len(models) < 2:
        raise check.refused("models", models, "a list of at least two, from the simplest to the richest")
    alpha, selected = check.fraction("alpha", alpha), [select_engine(model, engine) for model in models]
    for position, (fitter, _) in enumerate(selected):
        _require_comparable(position, fitter, selected[0][0])
    fits = [fit_on(model, *own) for model, own in zip(models, selected, strict=True)]
    common = [note for note in fits[0].notes if all(note in fit.notes for fit in fits)]
    notes = common + [f"model {i}: {n}" for i, fit in enumerate(fits) for n in fit.notes if n not in common]
    candidates = [Candidate(0, _size(fits[0]), fits[0].nll)]
    for position, (simpler, richer) in enumerate(pairwise(fits), 1):
        _require_richer(position, simpler, richer)
        gain, more = 2 * (simpler.nll - richer.nll), _size(richer) - _size(simpler)
        if gain < -_NOISE:
            notes.append(
                f"model {position} fits worse than the one before: it is not nested, or needs another start"
            )
        candidates.append(
            Candidate(position, _size(richer), richer.nll, gain, float(chdtrc(more, max(gain, 0.0))))
        )
    chosen = next(
        (each.position - 1 for each in candidates[1:] if (each.p_value or 0.0) >= alpha), len(fits) - 1
    )
    if chosen == len(fits) - 1:
        notes.append("the richest model is chosen, so a richer one may be needed")
    for later in candidates[chosen + 2 :]:
        gain, more = 2 * (fits[chosen].nll - later.nll), later.parameters - candidates[chosen].parameters
        if (p_value := chdtrc(more, max(gain, 0.0))) < alpha:
            notes.append(f"model {later.position} does improve on the chosen one, with p = {p_value:.2g}")
    fields = about("likelihood ratio", selected[0][0], *notes)
    return FTest(chosen=chosen, alpha=alpha, candidates=tuple(candidates), fits=tuple(fits), **fields)


def _size(fit: Fit) -> int:
    return len(fit.errors) - len(fit.unused)


def _require_comparable(position: int, engine: Engine, first: Engine) -> None:
    if indices := engine.profiled():
        raise ModelError(f"model {position} chooses among functions; keep one with fixed({indices[0]}=...)")
    if engine.weighted or engine.blind:
        raise ModelError(f"model {position} has weighted events or blind channels, whose ratio tests nothing")
    if engine.form() != first.form():
        raise ModelError(
            f"model {position} differs from the first in its fit range, bins, constraints or in having a "
            "yield, so their likelihoods do not compare; make those the same"
        )


def _require_richer(position: int, simpler: Fit, richer: Fit) -> None:
    pairs = zip(simpler.channels.values(), richer.channels.values(), strict=False)
    if len(simpler.channels) != len(richer.channels) or not all(one.matches(other) for one, other in pairs):
        raise ModelError(f"model {position} has other data than the one before it; give all the same")
    if _size(richer) <= _size(simpler):
        raise ModelError(
            f"model {position} has no more floating parameters than the one before it; list them from the "
            "simplest to the richest, or profile over functions that are not nested with a MultiPdf"
        )
