"""The answers of all methods, side by side."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rooflow._arguments import choice, flag, names, refused
from rooflow._types import FilePath
from rooflow.engines.selection import EngineName, check_engine
from rooflow.errors import RooflowError
from rooflow.model import Model
from rooflow.results import Interval, Limit, Significance
from rooflow.results.comparison import Answer, Comparison
from rooflow.runners.asymptotic import Asymptotic
from rooflow.runners.base import check_level
from rooflow.runners.bayesian import Bayesian
from rooflow.runners.frequentist import Frequentist
from rooflow.runners.profile_likelihood import ProfileLikelihood

METHODS = ("asymptotic", "frequentist", "profile", "bayesian")
_NOT_OFFERED = {
    "asymptotic": "its interval is the profile's",
    "profile": "its Z is the asymptotic one",
    "bayesian": "a posterior gives no Z",
}


def compare_methods(
    model: Model,
    *,
    cl: float = 0.95,
    toys: int | None = None,
    seed: int = 0,
    poi: str | None = None,
    engine: EngineName = "auto",
    cross_check: bool = False,
    methods: str | Sequence[str] = METHODS,
    workers: int | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
) -> Comparison:
    """Find the upper limit, the one-sigma interval and the significance by each method, side by side.

    Parameters
    ----------
    model
        The model, with its data.
    cl
        The confidence level of the limits.
    toys
        The number of toys for each hypothesis and point of the frequentist method, with the default of
        `Frequentist`.
    seed
        The seed of the toys and of the Bayesian method's chains.
    poi
        The name of the parameter of interest (POI); by default the model's first.
    engine
        Which engine makes the fits: ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``.
    cross_check
        Give each method a row for Newton and one for its RooStats calculator, whatever ``engine`` is. The
        latter holds the calculator's own numbers, also where they differ, and none where it has no answer.
    methods
        One or more of ``"asymptotic"``, ``"frequentist"``, ``"profile"`` and ``"bayesian"``; by default all.
        The Bayesian prior is flat.
    workers
        How many cores share the work; by default all.
    executor
        A ``concurrent.futures`` executor or a Dask client that runs the toys instead of the local cores.
    checkpoint
        A file that keeps finished toys, in a cross-check those of the calculator. A run that finds it resumes
        from it.

    Returns
    -------
    Comparison
        A row for each method. Where a method has no answer, its ``remark`` says why.

    Examples
    --------
    >>> from rooflow import on_off
    >>> result = compare_methods(on_off(on=57, off=447, tau=10), methods=["asymptotic", "profile"])
    >>> [(answer.method, round(answer.limit)) for answer in result.answers]
    [('asymptotic', 26), ('profile', 26)]
    """
    cl, cross_check = check_level(cl), flag("cross_check", cross_check)
    check_engine(engine)
    if not (chosen := [choice("method", each, METHODS) for each in names("methods", methods)]):
        raise refused("methods", methods, "at least one")
    engines: list[EngineName] = ["newton", "roostats"] if cross_check else [engine]
    by_engine = []
    for each in engines:
        common, stored = dict[str, Any](engine=each, poi=poi), checkpoint if each == engines[-1] else None
        made: dict[str, Any] = {
            "asymptotic": Asymptotic,
            "frequentist": partial(
                Frequentist, toys=toys, seed=seed, workers=workers, executor=executor, checkpoint=stored
            ),
            "profile": ProfileLikelihood,
            "bayesian": partial(Bayesian, seed=seed, workers=workers),
        }
        runners: list[Any] = [made[method](model, **common) for method in METHODS if method in chosen]
        name = "roostats" if each == "roostats" else "newton"
        by_engine.append(
            [_answer(runner, cl, name, own=cross_check and each == "roostats") for runner in runners]
        )
    answers = tuple(answer for pair in zip(*by_engine, strict=True) for answer in pair)
    return Comparison(
        poi=runners[0].poi.name,
        cl=cl,
        answers=answers,
        seed=int(seed),
        method="all methods",
        engine=" and ".join(dict.fromkeys(answer.engine for answer in answers)),
        source="newton and RooStats" if "roostats" in engines else "newton",
    )


def _answer(runner: Any, cl: float, engine: str, *, own: bool) -> Answer:
    """If ``own``, with the calculator's numbers even where Newton's would stand."""
    fields: dict[str, Any] = {}
    remarks, sources, verdicts = [_NOT_OFFERED.get(runner.method)], [], []
    for question, arguments in (("upper_limit", [cl]), ("interval", []), ("significance", [])):
        if not hasattr(runner, question):
            continue
        if runner.engine.blind and (question != "upper_limit" or not hasattr(runner, "cls")):
            remarks.append("blind channels leave nothing observed")
            continue
        try:
            result = getattr(runner, question)(*arguments)
        except RooflowError as error:
            remarks.append(f"no {question.replace('_', ' ')}: {error}")
            continue
        remarks += result.notes
        if own:
            is_confirmed = result.source != runner.engine.name
            if not (result := result if is_confirmed else runner.overruled):
                continue
            verdicts.append(is_confirmed)
        fields |= _fields(result)
        sources.append(result.source)
        if result.failed is not None:
            fields["failed"] = fields.get("failed", 0) + result.failed
        if getattr(result, "is_bound", False):
            remarks.append(f"Z > {result.z:.3g}")
    return Answer(
        runner.method,
        **fields,
        remark="; ".join(dict.fromkeys(filter(None, remarks))),
        engine=engine,
        source=", ".join(dict.fromkeys(sources)),
        agrees=all(verdicts) if verdicts else None,
    )


def _fields(result: Limit | Interval | Significance) -> dict[str, Any]:
    if isinstance(result, Limit):
        return {
            "limit": result.observed,
            "limit_error": result.observed_error,
            "expected_limit": result.expected and result.expected.median,
            "expected_limit_error": result.expected_error and result.expected_error.median,
        }
    if isinstance(result, Interval):
        return {name: getattr(result, name) for name in ("lower", "lower_error", "upper", "upper_error")}
    return {} if result.is_bound else {"z": result.z, "z_error": result.z_error}
