"""The commands that ask one question of one model."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import rooflow
from rooflow.cli import combine, options
from rooflow.errors import ModelError

# The options that only some methods take.
_METHOD_OPTIONS = {
    "asymptotic": ("prefit",),
    "frequentist": ("toys", "seed", "precision", "hybrid", "checkpoint", "workers", "scheduler"),
    "profile": (),
    "bayesian": ("prior", "seed", "precision", "shortest", "workers"),
}
_ASKING_FOR_TOYS = {"toys", "precision", "hybrid", "checkpoint", "scheduler"}
_RUNNERS = {
    "asymptotic": "Asymptotic",
    "frequentist": "Frequentist",
    "profile": "ProfileLikelihood",
    "bayesian": "Bayesian",
}


def register(commands: Any) -> None:
    command = partial(options.add_model_command, commands)
    fit = command("fit", "fit the parameters", _fit, poi=False)

    significance = command("significance", "test the background-only hypothesis", _ask)
    significance.add_argument(
        "--mu", type=float, help="the POI for the expected value; default: the nominal signal"
    )
    _add_methods(significance, "asymptotic", "frequentist")

    cls = command("cls", "test one signal strength with CLs", _ask)
    cls.add_argument("--mu", type=float, help="the value of the POI; default: the nominal signal")
    _add_methods(cls, "asymptotic", "frequentist")

    limit = command("limit", "set an upper limit", _ask)
    limit.add_argument("--cl", type=float, default=0.95, help="default: 0.95")
    _add_methods(limit, "asymptotic", "frequentist", "profile", "bayesian")

    interval = command("interval", "find a two-sided interval", _ask)
    interval.add_argument("--cl", type=float, help="default: one sigma")
    interval.add_argument(
        "--shortest", action="store_true", help="bayesian: the shortest interval, not the central one"
    )
    _add_methods(interval, "profile", "frequentist", "bayesian")

    scan = command("scan", "scan the profile likelihood of one or two parameters", _scan, poi=False)
    scan.add_argument(
        "--poi", action="append", metavar="NAME", help="a parameter to scan; give it twice for contours"
    )
    scan.add_argument("--points", type=int, metavar="N", help="along each axis")
    options.add_worker_options(scan)
    for parser in (fit, significance, limit, interval, scan):
        combine.add_options(parser)


def _add_methods(parser: ArgumentParser, *methods: str) -> None:
    parser.add_argument("--method", choices=methods, help=f"default: {methods[0]}, or toys at low counts")
    parser.set_defaults(usual_method=methods[0])
    if "asymptotic" in methods:
        parser.add_argument(
            "--prefit", action="store_true", help="asymptotic: expected values that do not read the data"
        )
    if "bayesian" in methods:
        parser.add_argument(
            "--prior", choices=["flat", "1/sqrt"], help="bayesian: the POI's prior; default: flat"
        )
    toys = parser.add_argument_group("toys (--method frequentist)")
    options.add_toy_options(toys)
    toys.add_argument(
        "--precision", type=float, metavar="FRACTION", help="add toys until the error is this small"
    )
    toys.add_argument("--hybrid", action="store_true", help="draw nuisance parameters from their constraints")
    options.add_worker_options(parser)


def _fit(arguments: Namespace) -> None:
    model = options.load_model(arguments, holding=True)
    fixed = options.fixed_values(arguments, model)
    output = combine.requested(arguments, model)
    minos = [poi for poi in output.pois if poi not in fixed] if output else []
    result = rooflow.fit(model, engine=arguments.engine, fixed=fixed, minos=minos or False)
    options.show(result, arguments, model)
    combine.write(output, result)


def _ask(arguments: Namespace) -> None:
    known = {name for names in _METHOD_OPTIONS.values() for name in names}
    given = {k: v for k, v in vars(arguments).items() if k in known and v is not None and v is not False}
    chosen = arguments.method or ("frequentist" if given.keys() & _ASKING_FOR_TOYS else None)
    method = chosen or arguments.usual_method
    for name in sorted(given.keys() - {*_METHOD_OPTIONS[method], "seed", "workers"}):
        raise ModelError(
            f"--{name} does not apply to --method {method}; choose another method or leave it out"
        )
    model = options.load_model(arguments)
    output = combine.requested(arguments, model, method)
    with options.worker_options(arguments) as workers:

        def answer(method: str, **more: Any) -> tuple[Any, Any]:
            own = set(_METHOD_OPTIONS[method]) - {"scheduler", "shortest"}
            settings = {k: v for k, v in given.items() if k in own} | more
            settings |= workers if method == "frequentist" else {}
            runner = getattr(rooflow, _RUNNERS[method])(
                model, engine=arguments.engine, poi=arguments.poi, **settings
            )
            return _question(runner, arguments, output and output.quantiles), runner

        result, runner = answer(method)
        # Combine's file is named after the method, so that must not depend on the counts.
        if chosen is None and not given.get("prefit") and not output:
            from rooflow.runners.low_counts import with_toys_if_needed

            result, runner = with_toys_if_needed(result, runner, partial(answer, "frequentist"))
        options.show(result, arguments, runner)
    combine.write(output, result)


def _question(runner: Any, arguments: Namespace, quantiles: Any) -> Any:
    if arguments.command == "limit":
        return runner.upper_limit(arguments.cl, **({"quantiles": quantiles} if quantiles else {}))
    if arguments.command == "interval":
        level = {} if arguments.cl is None else {"cl": arguments.cl}
        return runner.interval(**level, **({"shortest": True} if arguments.shortest else {}))
    return getattr(runner, arguments.command)(arguments.mu)


def _scan(arguments: Namespace) -> None:
    model = options.load_model(arguments)
    output = combine.requested(arguments, model)
    with options.worker_options(arguments) as workers:
        runner = rooflow.ProfileLikelihood(model, engine=arguments.engine, **workers)
        result = runner.scan(arguments.poi, points=arguments.points)
    options.show(result, arguments)
    combine.write(output, result)
