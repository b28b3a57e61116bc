"""The commands that test a model and its fit, or take them apart."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from functools import partial
from typing import Any

import rooflow
from rooflow.cli import combine, options
from rooflow.errors import ModelError

_ARGUMENTS = (
    "engine",
    "poi",
    "fit",
    "asymmetric",
    "refit",
    "top",
    "toys",
    "seed",
    "checkpoint",
    "cl",
    "tolerance",
    "injected",
    "methods",
    "cross_check",
    "control",
    "regions",
    "luminosity",
    "method",
)


def register(commands: Any) -> None:
    study = partial(_command, commands)
    gof = study("gof", "test how well the fitted model describes the data", "goodness_of_fit", poi=False)
    gof.add_argument("--bins", type=int, metavar="N", help="put single events into this many equal bins")
    options.add_toy_options(gof, "0 for the chi-square; default: 1000 where that is unsafe")
    combine.add_options(gof)

    inspect = options.add_command(commands, "inspect", "list a model's parts, and odd templates", _inspect)
    options.add_model_options(inspect)
    options.add_output_options(inspect, plot=False)

    yields = study(
        "yields", "tabulate the yields before and after the fit", "yields", poi=False, workers=False
    )
    yields.add_argument("--prefit", dest="fit", action="store_false", help="make no fit")
    yields.add_argument(
        "--control", action="append", metavar="CHANNEL", help="fit only these, without signal"
    )

    summary = "limit any signal in each region, for the model-independent table"
    discovery = options.add_command(commands, "discovery", summary, partial(_run, "discovery_table", False))
    options.add_model_options(discovery)
    options.add_output_options(discovery, plot=False)
    discovery.add_argument(
        "--region",
        dest="regions",
        action="append",
        required=True,
        metavar="CHANNEL",
        help="a signal region or a glob; may be repeated",
    )
    discovery.add_argument(
        "--control", action="append", metavar="CHANNEL", help="default: all other fitted ones"
    )
    discovery.add_argument(
        "--luminosity", type=float, metavar="INVERSE_FB", help="for visible cross sections"
    )
    discovery.add_argument("--cl", type=float, help="default: 0.95")
    discovery.add_argument(
        "--method", choices=["asymptotic", "frequentist"], help="default: toys at low counts"
    )
    discovery.add_argument("--toys", type=int, metavar="N", help="for each hypothesis")
    discovery.add_argument("--seed", type=int, metavar="N", help="default: 0")

    pulls = study("pulls", "list the pulls and constraints", "pulls", poi=False)
    pulls.add_argument("--asymmetric", action="store_true", help="find the errors from profiles")

    impacts = study("impacts", "rank the nuisance parameters by their impact", "impacts")
    impacts.add_argument("--top", type=int, metavar="N", help="only those that the covariance ranks first")
    impacts.add_argument(
        "--asymmetric", action="store_true", help="move the parameters by their profile errors"
    )
    combine.add_options(impacts, tree=False)
    breakdown = study("breakdown", "split the uncertainty by source", "breakdown")
    for parser in (impacts, breakdown):
        parser.add_argument(
            "--covariance", dest="refit", action="store_false", help="use the covariance, with no refits"
        )

    channels = study("compatibility", "test whether the channels agree", "compatibility", workers=False)
    for parser, members in ((breakdown, "PARAMETER"), (channels, "CHANNEL")):
        parser.add_argument(
            "--group",
            action="append",
            nargs="+",
            metavar=("NAME", members),
            help="a group and its members; may be repeated",
        )

    check = study("check", "test the asymptotic formulas against toys", "check_asymptotics")
    check.add_argument("--tolerance", type=float, metavar="FRACTION", help="default: 0.1")
    compare = study("compare", "answer by all four methods", "compare_methods")
    compare.add_argument(
        "--methods",
        nargs="+",
        metavar="NAME",
        help="among asymptotic, frequentist, profile and bayesian; default: all",
    )
    compare.add_argument(
        "--cross-check", action="store_true", help="show the RooStats calculators' answers beside Newton's"
    )
    coverage = study("coverage", "measure coverage and bias with injected signals", "coverage")
    coverage.add_argument(
        "--inject", dest="injected", type=float, nargs="+", metavar="VALUE", help="true values of the POI"
    )
    elsewhere = study("global", "find the global significance over a scan", "global_significance")
    elsewhere.add_argument(
        "--scan",
        action="append",
        nargs=4,
        required=True,
        metavar=("NAME", "FIRST", "LAST", "POINTS"),
        help="a parameter of the signal",
    )
    for parser in (check, compare, coverage, elsewhere):
        options.add_toy_options(parser)
    for parser in (check, compare):
        parser.add_argument("--cl", type=float, help="of the limits; default: 0.95")
    coverage.add_argument("--cl", type=float, help="of the intervals; default: one sigma")


def _command(
    commands: Any, name: str, summary: str, study: str, *, poi: bool = True, workers: bool = True
) -> ArgumentParser:
    parser = options.add_model_command(commands, name, summary, partial(_run, study, workers), poi=poi)
    if workers:
        options.add_worker_options(parser)
    return parser


def _inspect(arguments: Namespace) -> None:
    options.show(rooflow.inspect(options.load_model(arguments)), arguments)


def _run(study: str, has_workers: bool, arguments: Namespace) -> None:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    settings = {name: given[name] for name in _ARGUMENTS if name in given}
    if "group" in given:
        settings["groups"] = {}
        for name, *members in given["group"]:
            if not members:
                raise ModelError(f"--group {name} has no members; list them after its name")
            settings["groups"].setdefault(name, []).extend(members)
    if "scan" in given:
        settings["scan"] = {name: _steps(*span) for name, *span in given["scan"]}
    if "plot" in given:
        from rooflow.plots.canvas import file_format

        file_format(arguments.plot)  # before the work, which may be long
    model = options.load_model(arguments, holding=study == "goodness_of_fit")
    if study == "goodness_of_fit":
        settings["fixed"] = options.fixed_values(arguments, model)
    if "bins" in given:
        model = model.binned(arguments.bins)
    output = combine.requested(arguments, model)
    if output and settings.get("refit"):
        settings["asymmetric"] = True  # as Combine's impacts are
    sharing: Any = options.worker_options(arguments) if has_workers else nullcontext({})
    with sharing as workers:
        result = getattr(rooflow, study)(model, **settings, **workers)
    options.show(result, arguments)
    combine.write(output, result)


def _steps(first: str, last: str, points: str) -> list[float]:
    low, high, count = (options.number(text, "--scan") for text in (first, last, points))
    if not (2 <= count <= 10_000 and count.is_integer()):
        raise ModelError(f"--scan cannot have {points} points; give a whole number from 2 to 10000")
    return [low + (high - low) * step / (count - 1) for step in range(int(count))]
