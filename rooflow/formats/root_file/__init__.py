"""A RooWorkspace in a ROOT file."""

from rooflow.formats.registry import COMPILE_MACROS, CONFIG, DATA, Format, Option, deferred

FORMAT = Format(
    "root",
    "ROOT file",
    (".root",),
    read=deferred("root_file.workspaces:read_root_file"),
    write=deferred("root_file.workspaces:write_root_file"),
    options=(Option("workspace", "the workspace, if there are several"), CONFIG, DATA, COMPILE_MACROS),
    holds_blind_channels=True,
)
