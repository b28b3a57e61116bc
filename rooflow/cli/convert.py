"""The command that turns models into files."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from rooflow.cli import options
from rooflow.errors import ModelError, RooflowError
from rooflow.formats import registry


def register(commands: Any) -> None:
    formats = sorted(registry.writable())
    parser = options.add_command(commands, "build", f"write models in a format: {', '.join(formats)}", _build)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument(
        "--output", "-o", metavar="PATH", help="a file, or a folder; default: beside each model"
    )
    parser.add_argument("--format", choices=formats, help="default: by the output's ending, or root")
    parser.add_argument(
        "--inexact",
        action="store_true",
        help="where pyhf cannot say a model exactly, write the nearest one and say how far the limit moves",
    )
    options.add_model_options(parser, positional=False)


def _stem(file: Path) -> str:
    """The name without its ending, which may have several parts."""
    endings = [file.suffix, *(each.ending_of(file) for each in registry.readable())]
    return file.name[: len(file.name) - max(map(len, endings))]


def _targets(sources: list[str], output: str | None, ending: str) -> list[Path]:
    """A model of several cards is named after all, and goes beside the first."""
    files = [options.model_paths(source) for source in sources]
    if output is not None and Path(output).suffix and not (Path(output).is_dir() or output.endswith("/")):
        targets = [Path(output)] * len(sources)
    else:
        targets = [Path(output or own[0].parent, "_".join(map(_stem, own)) + ending) for own in files]
    taken = {file.resolve(): f"the model {file}" for own in files for file in own}
    for source, target in zip(sources, targets, strict=True):
        if target.resolve() in taken:
            raise ModelError(
                f"{target} would overwrite {taken[target.resolve()]}; choose another --output or name"
            )
        taken[target.resolve()] = f"the output of {source}"
    return targets


def _build(arguments: Namespace) -> int:
    sources, status = arguments.models, 0
    targets = _targets(sources, arguments.output, registry.writable()[arguments.format or "root"].endings[0])
    inputs = {Path(name).resolve() for name in arguments.patch or ()}
    for source, target in zip(sources, targets, strict=True):
        try:
            if target.resolve() in inputs:
                raise ModelError(f"{target} would overwrite a patch; choose another --output")
            _write(arguments, source, target)
        except RooflowError as error:
            message = (
                str(error) if str(options.model_paths(source)[0]) in str(error) else f"{source}: {error}"
            )
            print(f"rooflow: {message}", file=sys.stderr)
            status = 2
        else:
            print(target)
    return status


def _write(arguments: Namespace, source: str, target: Path) -> None:
    from rooflow.exporting import export

    model = options.load_model(arguments, source)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ModelError(
            f"cannot make the folder {target.parent}: {error.strerror}; choose another"
        ) from None
    result = export(model, target, arguments.format, exact=not arguments.inexact)
    if not result.exact:
        print(f"rooflow: {target} holds the nearest pyhf model: {result.summary()}", file=sys.stderr)
