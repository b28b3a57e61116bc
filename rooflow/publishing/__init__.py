"""Results in the forms of other programs: submissions to HEPData, and the outputs of Combine."""
