"""The command that writes the report."""

import shlex
from argparse import Namespace
from typing import Any

import rooflow
from rooflow.cli import options


def register(commands: Any) -> None:
    parser = options.add_command(
        commands, "report", "write the fit, its diagnostics and the limit as one page", _report
    )
    options.add_model_options(parser)
    parser.add_argument("--output", "-o", default="report.html", metavar="FILE", help="default: report.html")
    parser.add_argument("--cl", type=float, default=0.95, help="of the limit; default: 0.95")
    parser.add_argument(
        "--toys",
        type=int,
        metavar="N",
        help="to check the asymptotic formulas; default: 4000 for small binned models, else 0",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument(
        "--cross-check", action="store_true", help="add the RooStats calculators' answers beside Newton's"
    )
    options.add_engine_options(parser)
    options.add_worker_options(parser)
    parser.set_defaults(parser=parser)


def _command_line(arguments: Namespace) -> str:
    """The command that gives these arguments, however they were passed, without absolute paths."""
    from rooflow.report.provenance import shown_path

    files = options.model_files(arguments.model)
    model = (
        shown_path(files)
        if isinstance(files, str)
        else ",".join(f"{k}={shown_path(v)}" for k, v in files.items())
    )
    words = ["rooflow", "report", model]
    for action in arguments.parser._actions:
        value = getattr(arguments, action.dest, None)
        shown = shown_path if action.metavar == "FILE" else str
        value = shown(value) if isinstance(value, str) else value
        if not action.option_strings or (value == action.default and action.dest != "seed") or value is None:
            continue
        for one in value if type(action).__name__ == "_AppendAction" else [value]:
            if one is True:
                words.append(action.option_strings[0])
            else:
                parts = ["=".join(one)] if isinstance(one, tuple) else one if isinstance(one, list) else [one]
                words += [action.option_strings[0], *(shown(str(part)) for part in parts)]
    return shlex.join(words)


def _report(arguments: Namespace) -> None:
    paths = options.model_paths(arguments.model)
    inputs = [*paths, *(arguments.patch or ())]
    model = options.load_model(arguments)
    with options.worker_options(arguments) as workers:
        rooflow.write_report(
            model,
            arguments.output,
            title=", ".join(path.name for path in paths),
            inputs=inputs,
            command=_command_line(arguments),
            cl=arguments.cl,
            toys=arguments.toys,
            seed=arguments.seed,
            poi=arguments.poi,
            engine=arguments.engine,
            cross_check=arguments.cross_check,
            **workers,
        )
    print(arguments.output)
