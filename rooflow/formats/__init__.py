"""A module or subpackage for each file format. `rooflow.formats.registry` says how to add one."""
