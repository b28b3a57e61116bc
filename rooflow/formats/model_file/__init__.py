"""rooflow's own model file, in YAML."""

from rooflow.formats.registry import COMPILE_MACROS, Format, deferred

_READ = deferred("model_file.reader:read_model_file")

FORMAT = Format("yaml", "model file", (".yaml", ".yml"), _READ, options=(COMPILE_MACROS,))
