"""HistFactory's XML."""

from rooflow.formats.registry import DATA, MEASUREMENT, Format, deferred

_READ = deferred("histfactory.reader:read_histfactory_xml")

FORMAT = Format("histfactory", "HistFactory file", (".xml",), _READ, options=(MEASUREMENT, DATA))
