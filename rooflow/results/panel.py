"""A fitted model and its data along one observable."""

from dataclasses import dataclass

from rooflow._types import Array
from rooflow.results.yields import Prediction


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel:
    """One observable in one slice.

    Attributes
    ----------
    category
        The state, or the states with commas between them; None for the sum of all.
    observable, title, unit
        As the workspace has them.
    intervals, window
        The rows (low, high) of the fit range, and the blind window if there is one.
    edges, fitted_widths
        The bins, and how much of each is in the fit range.
    observed, variances, pulls
        Per bin, and NaN where nothing is fitted. There are ``variances`` if the data are weighted.
    expected, expected_errors, expected_components
        Per bin: in its fitted part, or if it has none, in all of it.
    x, curve, curve_errors, components
        Events per unit of the observable at the points ``x``, in gaps too.
    prediction
        ``expected`` and then a curve at ``x``, with derivatives, for the errors of ratios between slices.
    """

    category: str | None
    observable: str
    title: str
    unit: str
    intervals: Array
    window: tuple[float, float] | None
    edges: Array
    fitted_widths: Array
    observed: Array
    variances: Array | None
    pulls: Array
    expected: Array
    expected_errors: Array
    expected_components: dict[str, Array]
    x: Array
    curve: Array
    curve_errors: Array
    components: dict[str, Array]
    prediction: Prediction
