"""What a user's type checker sees of the package. mypy checks this file, and nothing calls it.

mypy refuses an ignore that is not needed, so each of them asserts an error.
"""

from typing import assert_type

from matplotlib.figure import Figure

import rooflow as rf
from rooflow.formats.datacard import read_datacard
from rooflow.results import Fit, Grid, Limit


def public_names_have_their_signatures() -> None:
    model = assert_type(rf.counting(observed=5, signal=2, backgrounds=3), rf.Model)
    assert_type(rf.load("card.txt", mass=125), rf.Model)
    assert_type(read_datacard("card.txt"), rf.Model)
    assert_type(rf.fit(model), Fit)
    assert_type(rf.Asymptotic(model).upper_limit(), Limit)
    assert_type(rf.grid(model, [[1], [2]]), Grid)
    assert_type(rf.plots.pulls(rf.pulls(model)), Figure)
    assert_type(rf.stats.poisson_test(3.0), rf.stats.ExactTest)
    assert_type(rf.__version__, str)


def mistakes_are_found(model: rf.Model) -> None:
    rf.no_such_name()  # type: ignore[attr-defined]
    rf.plots.no_such_name()  # type: ignore[attr-defined]
    rf.stats.no_such_name()  # type: ignore[attr-defined]
    rf.counting(5, 2, constraint="gamma")  # type: ignore[arg-type]
    rf.load("card.txt", mass="heavy")  # type: ignore[arg-type]
    rf.export("model.json", model)  # type: ignore[arg-type]
    rf.plots.pulls(model)  # type: ignore[arg-type]
