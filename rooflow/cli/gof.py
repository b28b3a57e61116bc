"""The command that tests the goodness of fit."""

from argparse import Namespace
from typing import Any

import rooflow
from rooflow.cli import options


def register(commands: Any) -> None:
    parser = options.add_command(commands, "gof", "test how well the fitted model describes the data", _gof)
    options.add_model_options(parser)
    parser.add_argument("--bins", type=int, metavar="N", help="put single events into this many equal bins")
    options.add_fix_option(parser)
    parser.add_argument(
        "--toys", type=int, metavar="N", help="0 for the chi-square; default: 1000 where that is unsafe"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    options.add_engine_options(parser, poi=False)
    options.add_output_options(parser)
    options.add_worker_options(parser)


def _gof(arguments: Namespace) -> None:
    model = options.load_model(arguments)
    if arguments.bins is not None:
        model = model.binned(arguments.bins)
    with options.worker_options(arguments) as workers:
        result = rooflow.goodness_of_fit(
            model,
            toys=arguments.toys,
            seed=arguments.seed,
            fixed=options.fixed_values(arguments),
            engine=arguments.engine,
            **workers,
        )
    options.show(result, arguments)
    if arguments.plot:
        from rooflow.cli.figures import draw

        draw(result, model, arguments.plot)
