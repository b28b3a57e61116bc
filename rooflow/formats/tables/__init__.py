"""Tables of yields, and the CSV files of events and signals."""

from rooflow.formats.registry import Format, Option, deferred

FORMAT = Format(
    "table",
    "yield table",
    (".csv", ".tsv"),
    read=deferred("tables.yield_table:from_table"),
    options=(
        Option("signal", "a signal", list),
        Option("backgrounds", "a background", list),
        Option(
            "constraint",
            "how uncertain yields were measured; default: poisson",
            choices=("poisson", "normal", "lognormal"),
        ),
    ),
)
