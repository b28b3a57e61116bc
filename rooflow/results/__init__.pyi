# Each is imported on first use, since a command needs few of them.
# isort: skip_file

from .asymmetry import Asymmetry as Asymmetry
from .base import Band as Band, Result as Result
from .comparison import Comparison as Comparison
from .compatibility import Compatibility as Compatibility
from .distribution import ToyDistribution as ToyDistribution
from .fit import Derived as Derived, Fit as Fit
from .goodness import GoodnessOfFit as GoodnessOfFit
from .grid import Grid as Grid
from .hypothesis import CLs as CLs, HypothesisTest as HypothesisTest, Significance as Significance
from .inspection import Inspection as Inspection
from .intervals import CLsScan as CLsScan, Interval as Interval, Limit as Limit, ProfileScan as ProfileScan
from .measurements import FTest as FTest, SWeights as SWeights, ToyStudy as ToyStudy
from .nuisances import Breakdown as Breakdown, Impacts as Impacts, Pulls as Pulls
from .posterior import Posterior as Posterior
from .projection import Projection as Projection
from .search_tables import (
    DiscoveryTable as DiscoveryTable,
    RegionSummary as RegionSummary,
    Uncertainties as Uncertainties,
)
from .toy_studies import (
    AsymptoticsCheck as AsymptoticsCheck,
    Coverage as Coverage,
    GlobalSignificance as GlobalSignificance,
)
from .written import Export as Export, Submission as Submission
from .yields import Yields as Yields
