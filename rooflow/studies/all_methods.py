"""The answers of all methods, side by side."""

from typing import Any

from rooflow._types import FilePath
from rooflow.engines.selection import EngineName
from rooflow.errors import RooflowError
from rooflow.model import Model
from rooflow.results import Interval, Limit, Significance
from rooflow.results.toy_studies import Answer, Comparison
from rooflow.runners.asymptotic import Asymptotic
from rooflow.runners.base import check_level
from rooflow.runners.bayesian import Bayesian
from rooflow.runners.frequentist import Frequentist
from rooflow.runners.profile_likelihood import ProfileLikelihood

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
    workers: int | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
) -> Comparison:
    """The limit, the one-sigma interval and the significance by all four methods.

    ``toys`` and ``checkpoint`` are as for `Frequentist`. The Bayesian prior is flat.
    """
    cl, common = check_level(cl), dict[str, Any](engine=engine, poi=poi)
    runners = [
        Asymptotic(model, **common),
        Frequentist(
            model, toys=toys, seed=seed, workers=workers, executor=executor, checkpoint=checkpoint, **common
        ),
        ProfileLikelihood(model, **common),
        Bayesian(model, seed=seed, workers=workers, **common),
    ]
    return Comparison(
        poi=runners[0].poi.name,
        cl=cl,
        answers=tuple(_answer(runner, cl) for runner in runners),
        seed=int(seed),
        method="all methods",
        engine=runners[0].engine.name,
    )


def _answer(runner: Any, cl: float) -> Answer:
    fields: dict[str, Any] = {}
    remarks = [_NOT_OFFERED.get(runner.method)]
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
        fields |= _fields(result)
        if result.failed is not None:
            fields["failed"] = fields.get("failed", 0) + result.failed
        remarks += result.notes
        if getattr(result, "is_bound", False):
            remarks.append(f"Z > {result.z:.3g}")
    return Answer(runner.method, **fields, remark="; ".join(dict.fromkeys(filter(None, remarks))))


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
