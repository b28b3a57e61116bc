"""ROOT's data sets and results to pandas, and frames to data sets. Columns carry the user's names."""

from typing import TYPE_CHECKING

from rooflow._root import quiet, root
from rooflow._types import RootObject
from rooflow.converters import data, result_frames
from rooflow.converters.data import to_datahist, to_dataset
from rooflow.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["to_datahist", "to_dataset", "to_pandas"]


def to_pandas(root_object: RootObject) -> pd.DataFrame:
    """Convert a RooFit or RooStats object to a frame that does not depend on it.

    Parameters
    ----------
    root_object
        ``RooDataSet``
            A row per event: the observables, and ``weight`` if the set is weighted.
        ``RooDataHist``
            A row per bin: ``x`` (the centre), ``x_low``, ``x_high``, ``weight`` and ``variance``.
        ``RooArgSet``, ``RooArgList``, ``RooFitResult``
            A row per parameter. A fit's status, NLL and covariance are in ``attrs``.
        ``HypoTestResult``, ``HypoTestInverterResult``
            A row per test. ``cls`` is always ``p_null / p_alt``, the CLs for rejecting the null
            hypothesis; RooStats' own ``CLs()`` is its inverse unless ``SetBackgroundAsAlt`` was called.
        ``ConfInterval``
            A row per parameter: ``lower``, ``upper``, ``cl``, and whether an edge is only a bound.

    Returns
    -------
    pandas.DataFrame
        A copy of the numbers, with the rows and columns that are listed above.

    Examples
    --------
    >>> from rooflow import parametric
    >>> model = parametric("Gaussian::peak(x[0,10], mean[5,0,10], 0.5)", data=[4.8, 5.3])
    >>> to_pandas(model.data)["x"].tolist()
    [4.8, 5.3]
    """
    roofit, roostats = root(), root().RooStats
    # An inverter's result is an interval too, so it comes first.
    converters = (
        (roofit.RooDataHist, data.datahist_frame),
        (roofit.RooDataSet, data.dataset_frame),
        (roofit.RooFitResult, result_frames.fit_frame),
        (roofit.RooAbsCollection, result_frames.parameter_frame),
        (roostats.HypoTestResult, result_frames.hypothesis_frame),
        (roostats.HypoTestInverterResult, result_frames.scan_frame),
        (roostats.ConfInterval, result_frames.interval_frame),
    )
    if isinstance(root_object, roofit.TObject) and not roofit.addressof(root_object):
        raise ModelError("cannot convert a null ROOT object; check the name or the call that gave it")
    for kind, convert in converters:
        if isinstance(root_object, kind):
            with quiet():
                return convert(root_object)
    raise ModelError(
        f"cannot convert a {type(root_object).__name__} to pandas; give one of "
        + ", ".join(kind.__name__ for kind, _ in converters)
    )
