"""The command that turns models into files."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from rooflow.cli import options
from rooflow.errors import ModelError


def register(commands: Any) -> None:
    parser = options.add_command(commands, "build", "write models as workspace files", _build)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument(
        "--output", "-o", metavar="PATH", help="a file, or a folder; default: beside each model"
    )
    options.add_model_options(parser, positional=False)


def _targets(sources: list[Path], output: str | None) -> list[Path]:
    if output is not None and Path(output).suffix and not Path(output).is_dir():
        targets = [Path(output)] * len(sources)
    else:
        targets = [Path(output or source.parent, source.with_suffix(".root").name) for source in sources]
    taken = {source.resolve(): f"the model {source}" for source in sources}
    for source, target in zip(sources, targets, strict=True):
        if target.resolve() in taken:
            raise ModelError(
                f"{target} would overwrite {taken[target.resolve()]}; choose another --output or name"
            )
        taken[target.resolve()] = f"the output of {source}"
    return targets


def _build(arguments: Namespace) -> None:
    sources = [Path(name) for name in arguments.models]
    for source, target in zip(sources, _targets(sources, arguments.output), strict=True):
        model = options.load_model(arguments, str(source))
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ModelError(
                f"cannot make the folder {target.parent}: {error.strerror}; choose another"
            ) from None
        model.save(target)
        print(target)
