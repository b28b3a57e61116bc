"""The ``rooflow`` command. Statistics are imported only once a command runs, so that help is instant."""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from rooflow import __version__
from rooflow.cli import convert, diagnostics, grid, inference, merge, report
from rooflow.errors import RooflowError, RooflowWarning


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rooflow", description="Fits, tests, limits and intervals for particle physics."
    )
    parser.add_argument("--version", action="version", version=f"rooflow {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for module in (inference, diagnostics, report, grid, convert, merge):
        module.register(commands)
    return parser


def program() -> int:
    """`main` as a process of its own."""
    # Imports and parsing make a great many objects that all stay, so collecting often is wasted.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Bad input gives one message and the status 2."""
    arguments = make_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RooflowWarning)  # each is also a note of the printed result
            status = arguments.run(arguments) or 0
        sys.stdout.flush()
    except RooflowError as error:
        print(f"rooflow: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("rooflow: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
