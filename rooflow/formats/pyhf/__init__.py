"""pyhf's JSON workspaces, patches and patchsets."""

from rooflow.formats.registry import MEASUREMENT, Format, Option, deferred

FORMAT = Format(
    "pyhf",
    "pyhf file",
    (".json",),
    read=deferred("pyhf.patches:read_patched"),
    write=deferred("pyhf.writer:write_pyhf"),
    options=(
        Option("patch", "a patch or patchset", list, deferred("pyhf.patches:check_patch"), metavar="FILE"),
        Option("patch_name", "the patch to take from a patchset"),
        MEASUREMENT,
    ),
    is_json=True,
    may_be_packed=True,
)
