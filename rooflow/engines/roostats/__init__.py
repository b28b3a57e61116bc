"""RooMinimizer and RooStats' calculators, a file for each, set up so that they are right."""
