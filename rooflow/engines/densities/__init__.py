"""Newton steps on any workspace: RooFit gives the densities, and rooflow sums the likelihood."""
