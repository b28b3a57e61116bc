"""How pdfs without a closed integral are normalised."""

from rooflow._types import RootObject

# Each segment is sampled at 17 points or more, so a peak as narrow as 1/5000 of the range is found.
_NORMALISATION_SEGMENTS = 32


def normalise_accurately(pdf: RootObject) -> None:
    """RooFit's own integrator steps over narrow peaks, and stops at once on a function with small values."""
    config = pdf.specialIntegratorConfig(True)
    config.setEpsAbs(1e-300)
    config.setEpsRel(1e-8)
    config.method1D().setLabel("RooSegmentedIntegrator1D")
    config.getConfigSection("RooSegmentedIntegrator1D").setRealValue("numSeg", _NORMALISATION_SEGMENTS)
