"""The attributes in which nodes keep what RooFit has no place for. Those with structure hold JSON."""

COUNTS = "BinnedLikelihood"  # RooFit's, on a channel's pdf: weights are counts, and bins are not integrated
CHANNEL_POSITION = "rooflow.channel"  # on a channel's pdf, whose label is the channel's name
POSITION = "rooflow.position"  # on a parameter, since streaming reorders a named set
EDGES = "rooflow.edges"  # on a channel's pdf, or on a histogram of functions
BLIND = "rooflow.blind"  # on a channel's pdf
VALIDATION = "rooflow.validation"  # on a channel's pdf
AXIS_TITLE = "rooflow.axis_title"  # on a channel's pdf
ROLE = "rooflow.role"  # on a term: sample (labelled), normalisation, pooled_errors or floor
SIMULATION = "rooflow.simulation"  # on a sample's term: the fields of its Simulation
NORM_SHIFT = "rooflow.norm_shift"  # on a formula that writes one out: its down and up factors
BIN_FORMULAS = "rooflow.bin_formulas"  # on a ParamHistFunc whose bins are a sample's formulas
SPLINE_RANGE = "rooflow.spline_range"  # on a spline: its variable, and its first and last point
SPLINE_BOUNDS = "rooflow.spline_bounds"  # on a variable: the interval in which all its splines have points
GROUPS = "rooflow.groups"  # on the top pdf: the named set of each group
ABSENT_POIS = "rooflow.absent_pois"  # on the top pdf: the place of each among the POIs
NOTES = "rooflow.notes"  # on the top pdf: how the input was read
OPEN_END = "rooflow.open_end"  # on an observable in an engine's copy: no pdf is evaluated at its very end
FIT_RANGE = "rooflow.fit_range"  # on an observable: its intervals
BLIND_WINDOW = "rooflow.blind_window"  # on an observable: the interval whose events are gone
HIDDEN = "rooflow.hidden"  # on a parameter: the digest of a phrase, and the scale of the offset
EXPECTED = "rooflow.expected"  # on the observables of Asimov data
