"""Type aliases shared by the package."""

from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
FilePath: TypeAlias = str | PathLike[str]
RootObject: TypeAlias = Any  # PyROOT makes its classes at run time
