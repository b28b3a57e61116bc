"""Datacards of the CMS Combine tool, read into models that need only stock ROOT, or none."""

from typing import TYPE_CHECKING

import lazy_loader

from rooflow.formats.registry import Format, Option, deferred

if TYPE_CHECKING:
    from rooflow.formats.datacard.reader import read_datacard as read_datacard
else:
    __getattr__, _, __all__ = lazy_loader.attach(__name__, submod_attrs={"reader": ["read_datacard"]})

FORMAT = Format(
    "datacard",
    "datacard",
    (".txt", ".dat", ".card"),
    read=deferred("datacard.reader:read_datacard"),
    options=(
        Option("mass", "the value of $MASS", float, check=lambda _, mass: mass),  # the reader checks it
        Option("keywords", "the value of $NAME", dict, flag="--keyword"),
        Option("poi_per_signal", "give each signal its own POI", bool),
        Option(
            "poi_map",
            "what scales CHANNEL/PROCESS, as in '.*/ggH=r_ggH[1,0,10]'",
            dict,
            metavar="PATTERN=FACTOR",
        ),
    ),
    may_be_packed=True,
    reads_several=True,
)
