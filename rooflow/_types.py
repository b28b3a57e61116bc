"""Type aliases shared by the package."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type FilePath = str | PathLike[str]
type RootObject = Any  # PyROOT makes its classes at run time
