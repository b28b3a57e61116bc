"""HS3 JSON, the HEP Statistics Serialization Standard."""

from rooflow.formats.registry import CONFIG, DATA, Format, deferred

FORMAT = Format(
    "hs3",
    "HS3 file",
    (".hs3.json", ".hs3", ".json"),
    read=deferred("hs3.reader:read_hs3"),
    write=deferred("hs3.writer:write_hs3"),
    options=(CONFIG, DATA),
    recognises=lambda json: isinstance(json, dict) and "distributions" in json and "channels" not in json,
    is_json=True,
    may_be_packed=True,
)
