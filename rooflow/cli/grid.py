"""The command that tests many signals on one background."""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from rooflow.cli import options
from rooflow.errors import ModelError


def register(commands: Any) -> None:
    parser = options.add_command(commands, "grid", "test many signals on one background", _grid)
    parser.add_argument("background", metavar="BACKGROUND", help="the model that the signals go into")
    signals = parser.add_mutually_exclusive_group(required=True)
    signals.add_argument("--patches", metavar="PATH", help="a folder of pyhf patches, or a patchset")
    signals.add_argument(
        "--signals", metavar="CSV", help="a table with a row of signal yields for each point"
    )
    parser.add_argument("--output", "-o", metavar="CSV", help="default: print the table")
    parser.add_argument("--limits", action="store_true", help="also find the upper limits")
    parser.add_argument("--cl", type=float, default=0.95, help="the confidence level; default: 0.95")
    parser.add_argument("--plot", metavar="FILE", help="draw the exclusion into a PDF, PNG or SVG file")
    options.add_model_options(parser, positional=False)
    options.add_engine_options(parser, poi=False)
    options.add_worker_options(parser)


def _refuse_model_options(arguments: Namespace) -> None:
    """Patches apply to the pyhf file as it is, so no model is opened that these options could reach."""
    opening = ArgumentParser()
    options.add_model_options(opening, positional=False)
    for name, default in vars(opening.parse_args([])).items():
        if name != "measurement" and getattr(arguments, name) != default:
            raise ModelError(f"--{name.replace('_', '-')} cannot go with --patches; leave it out")


def _grid(arguments: Namespace) -> int:
    from rooflow.studies.grid import grid

    has_patches = arguments.patches is not None
    if has_patches:
        _refuse_model_options(arguments)
    background = arguments.background if has_patches else options.load_model(arguments, arguments.background)
    with options.worker_options(arguments) as workers:
        result = grid(
            background,
            arguments.signals,
            patches=arguments.patches,
            limits=arguments.limits,
            cl=arguments.cl,
            measurement=arguments.measurement if has_patches else None,
            engine=arguments.engine,
            **workers,
        )
    if arguments.output:
        result.to_csv(arguments.output)
    else:
        print(result.to_csv(), end="")
    if result.failures:
        first = next(point["error"] for point in result.points if point["error"])
        count = f"{result.failures} of {len(result.points)} points failed"
        print(f"rooflow: {count}; see the column 'error', which starts with: {first}", file=sys.stderr)
    options.draw_if_asked(result, arguments)
    return 2 if result.failures == len(result.points) else 0
