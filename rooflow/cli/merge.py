"""The command that pools the toys of separate runs."""

from argparse import Namespace
from typing import Any

import rooflow
from rooflow.cli import options


def register(commands: Any) -> None:
    parser = options.add_command(
        commands, "merge", "pool the checkpoints of toy runs with different seeds", _merge
    )
    parser.add_argument("checkpoints", nargs="+", metavar="CHECKPOINT")
    parser.add_argument(
        "--output", "-o", required=True, metavar="FILE", help="give this to --checkpoint afterwards"
    )


def _merge(arguments: Namespace) -> None:
    seeds = rooflow.merge_checkpoints(arguments.checkpoints, arguments.output)
    print(f"{arguments.output}: toys of {seeds} seeds")
