"""Statistics for particle physics on RooFit and RooStats.

The names are listed in ``__init__.pyi``.
Each is imported on first use, so that ``import rooflow`` loads neither ROOT nor numba.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
