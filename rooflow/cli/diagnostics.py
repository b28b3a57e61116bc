"""The commands that take a model or its fit apart."""

from argparse import Namespace
from typing import Any

import rooflow
from rooflow.cli import options


def register(commands: Any) -> None:
    inspect = options.add_command(
        commands, "inspect", "list a model's parts, and templates that look wrong", _inspect
    )
    options.add_model_options(inspect)
    options.add_output_options(inspect, plot=False)


def _inspect(arguments: Namespace) -> None:
    options.show(rooflow.inspect(options.load_model(arguments)), arguments)
