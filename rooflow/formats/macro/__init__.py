"""A ROOT macro that builds a model's workspace, and writes it to a ROOT file."""

from rooflow.formats.registry import Format, deferred

FORMAT = Format(
    "macro",
    "ROOT macro",
    (".C",),
    read=deferred("macro.running:refuse_to_read"),
    write=deferred("macro.writer:write_macro"),
    run=deferred("macro.running:run_macro"),
    holds_blind_channels=True,
)
