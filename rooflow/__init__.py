"""Statistics for particle physics on RooFit and RooStats.

Each name is imported on first use, so that ``import rooflow`` loads neither ROOT nor numba.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_SUBPACKAGES = ("plots", "stats")
_NAMES = {
    "builders.combination": ("combine",),
    "builders.counting": ("counting", "on_off"),
    "builders.formula": ("formula",),
    "builders.parametric": ("parametric",),
    "builders.templates": ("Channel", "Free", "Norm", "Sample", "Shape", "templates"),
    "converters": ("to_datahist", "to_dataset", "to_pandas"),
    "errors": ("BoundError", "FitError", "ModelError", "RooflowError", "RooflowWarning"),
    "formats.loading": ("load",),
    "formats.yield_table": ("from_table",),
    "model": ("Model",),
    "runners.asymptotic": ("Asymptotic",),
    "runners.bayesian": ("Bayesian",),
    "runners.checkpoint": ("merge_checkpoints",),
    "runners.export": ("export",),
    "runners.fitting": ("fit",),
    "runners.frequentist": ("Frequentist",),
    "runners.profile_likelihood": ("ProfileLikelihood",),
    "studies.grid": ("grid",),
    "studies.goodness": ("goodness_of_fit",),
    "studies.projection": ("projection",),
    "studies.inspection": ("inspect",),
    "studies.yields": ("yields",),
    "studies.pulls": ("pulls",),
    "studies.impacts": ("impacts",),
    "studies.breakdown": ("breakdown",),
    "studies.compatibility": ("compatibility",),
    "studies.coverage": ("coverage",),
    "studies.look_elsewhere": ("global_significance",),
    "studies.asymptotics_check": ("check_asymptotics",),
    "studies.all_methods": ("compare_methods",),
    "report": ("write_report",),
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [*_MODULE_OF, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"rooflow.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'rooflow' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"rooflow.{_MODULE_OF[name]}"), name))


def __dir__() -> list[str]:
    return sorted(__all__)
