# The public names. Type checkers read this file, and so does the package when it is imported.
# isort: skip_file

from . import plots as plots, results as results, stats as stats
from .builders.combination import combine as combine
from .builders.counting import counting as counting, on_off as on_off
from .builders.formula import formula as formula
from .builders.ntuples import from_ntuples as from_ntuples
from .builders.parametric import parametric as parametric
from .builders.simplified import simplified as simplified
from .builders.templates import Channel as Channel, Factor as Factor, Free as Free, Norm as Norm
from .builders.templates import Sample as Sample, Shape as Shape, templates as templates
from .converters import to_datahist as to_datahist, to_dataset as to_dataset, to_pandas as to_pandas
from .errors import BoundError as BoundError, FitError as FitError, ModelError as ModelError
from .errors import RooflowError as RooflowError, RooflowWarning as RooflowWarning
from .exporting import export as export
from .formats.tables.yield_table import from_table as from_table
from .loading import load as load
from .model import Model as Model
from .publishing.combine_files import write_combine as write_combine
from .publishing.submission import hepdata as hepdata
from .report import write_report as write_report
from .runners.asymptotic import Asymptotic as Asymptotic
from .runners.bayesian import Bayesian as Bayesian
from .runners.checkpoint import merge_checkpoints as merge_checkpoints
from .runners.fitting import fit as fit
from .runners.frequentist import Frequentist as Frequentist
from .runners.profile_likelihood import ProfileLikelihood as ProfileLikelihood
from .studies.breakdown import breakdown as breakdown
from .studies.all_methods import compare_methods as compare_methods
from .studies.compatibility import compatibility as compatibility
from .studies.coverage import coverage as coverage
from .studies.discovery import discovery_table as discovery_table
from .studies.f_test import f_test as f_test
from .studies.goodness import goodness_of_fit as goodness_of_fit
from .studies.grid import grid as grid
from .studies.impacts import impacts as impacts
from .studies.inspection import inspect as inspect
from .studies.look_elsewhere import global_significance as global_significance
from .studies.projection import projection as projection
from .studies.pulls import pulls as pulls
from .studies.asymptotics_check import check_asymptotics as check_asymptotics
from .studies.sweights import sweights as sweights
from .studies.toy_study import toy_study as toy_study
from .studies.yields import yields as yields

__version__: str
