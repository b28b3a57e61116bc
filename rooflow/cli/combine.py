"""The option ``--combine``, with which a command also writes what CMS's Combine would."""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from rooflow.errors import ModelError

if TYPE_CHECKING:
    from rooflow.model import Model
    from rooflow.publishing.combine_files import Output
    from rooflow.results import Result

_RESULTS = {
    "fit": "Fit",
    "gof": "GoodnessOfFit",
    "impacts": "Impacts",
    "interval": "Interval",
    "limit": "Limit",
    "scan": "ProfileScan",
    "significance": "Significance",
}


def add_options(parser: ArgumentParser, *, tree: bool = True) -> None:
    group = parser.add_argument_group("for scripts that read the output of Combine")
    file, usual = ("higgsCombineNAME.METHOD.mHMASS.root", "Test") if tree else ("NAME.json", "impacts")
    group.add_argument(
        "--combine", nargs="?", const=usual, metavar="NAME", help=f"also write {file}; default NAME: {usual}"
    )
    if tree:
        group.add_argument(
            "--mh", type=float, metavar="MASS", help="that file's mass; default: --mass, or 120"
        )


def requested(arguments: Namespace, model: Model, method: str | None = None) -> Output | None:
    """What is to be written, if anything. What cannot be is refused here, before the work."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    if "combine" not in given:
        if "mh" in given:
            raise ModelError("--mh is the mass in the file that --combine writes; add that, or leave it out")
        return None
    from rooflow import results
    from rooflow.publishing.combine_files import Output

    kind, mass = getattr(results, _RESULTS[arguments.command]), given.get("mh", given.get("mass"))
    output = Output(model, kind, method, name=arguments.combine, mass=mass, seed=given.get("seed"))
    poi = given.get("poi", model.pois if arguments.command == "fit" else model.pois[:1])
    output.check_plan([poi] if isinstance(poi, str) else poi, cl=given.get("cl"), toys=given.get("toys"))
    return output


def write(output: Output | None, result: Result) -> None:
    for path in output.write(result) if output else ():
        print(f"rooflow: wrote {path}", file=sys.stderr)
