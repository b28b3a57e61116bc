import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rooflow._root import LABEL_ATTRIBUTE, owned, quiet, root
from rooflow.converters import to_datahist, to_dataset, to_pandas
from rooflow.errors import ModelError


@pytest.fixture
def w():
    workspace = root().RooWorkspace("w")
    with quiet():
        for text in (
            "Gaussian::g(x[0,-10,10], mean[1,-5,5], width[2])",
            "y[0,4]",
            "tag[tight=7,loose=-1,mid=3]",
        ):
            workspace.factory(text)
    workspace["y"].setStringAttribute(LABEL_ATTRIBUTE, "m(μμ)")
    return workspace


EVENTS = {"x": [-10, 0.5, 10], "m(μμ)": [1, 2, 4], "tag": ["mid", "tight", "loose"], "weight": [0.5, -1, 3]}


def test_events_keep_weights_categories_and_labels(w):
    dataset = to_dataset(pd.DataFrame(EVENTS), [w["x"], w["y"], w["tag"]])
    assert (dataset.sumEntries(), dataset.get(1).getCatIndex("tag"), dataset.get(1)["y"].getVal()) == (
        2.5,
        7,
        2,
    )
    assert json.loads(json.dumps(to_pandas(dataset).to_dict("list"))) == EVENTS


def test_weights_by_name_or_array_and_states_by_index(w):
    frame = {"tag": [7, -1], "w": [2, 3]}
    assert not to_dataset(frame, [w["tag"]]).isWeighted()
    assert to_dataset(frame, [w["tag"]], "w").sumEntries("tag==tag::loose") == 3
    assert to_dataset(frame, [w["tag"]], [4, 5]).sumEntries() == 9


def test_no_events(w):
    assert to_pandas(to_dataset({"x": [], "tag": []}, [w["x"], w["tag"]])).shape == (0, 2)


def test_linked_data_sets(w):
    parts = {
        "tight": to_dataset({"x": [1, 2]}, [w["x"]], [2, 3]),
        "mid": to_dataset({"x": [5]}, [w["x"]], [4]),
    }
    links = [root().RooFit.Link(state, part) for state, part in parts.items()]
    linked = root().RooDataSet("linked", "", {w["x"]}, root().RooFit.Index(w["tag"]), *links)
    frame = to_pandas(linked).sort_values("x")
    assert frame.to_dict("list") == {"x": [1, 2, 5], "tag": ["tight", "tight", "mid"], "weight": [2, 3, 4]}


@pytest.mark.parametrize("convert", [to_dataset, to_datahist])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [1, 11, 4]}, r"1 of 3 rows are outside \[-10, 10\], first row 2"),
        ({"x": [1, np.nan, np.inf]}, "2 of 3 rows are not a finite number"),
        ({"x": np.ma.array([1, 2, 3], mask=[0, 1, 0])}, "not a finite number"),
        ({"x": [1, "two", 3]}, "row 2 .'two'"),
        ({"x": [[1, 2], [3], [4]]}, "one real number per row"),
        ({"x": [1, 2]}, "differ in length"),
        ({"weight": [1, np.nan, 1]}, "weights: 1 of 3"),
        ({"weight": [1]}, "1 weights for 3 rows"),
        ({"tag": ["mid", None, "Tight"]}, "2 of 3 rows are not a state"),
    ],
)
def test_no_row_is_dropped(w, convert, change, message):
    with pytest.raises(ModelError, match=message):
        convert(EVENTS | change, [w["x"], w["tag"]])


def test_missing_column(w):
    with pytest.raises(ModelError, match="no column for the observable 'x'; their columns are 'X'"):
        to_dataset({"X": [1]}, [w["x"]])


def test_histogram_matches_roofits_own_filling(w):
    rng = np.random.default_rng(1)
    w["x"].setBinning(root().RooBinning(3, np.array([-10.0, -1, 2, 10])))
    w["y"].setBins(2)
    frame = {"x": rng.normal(0, 2, 99), "m(μμ)": rng.uniform(0, 4, 99), "tag": rng.choice([7, -1, 3], 99)}
    observables, weights = [w["x"], w["tag"], w["y"]], rng.normal(1, 1, 99)
    theirs = root().RooDataHist("h", "", observables, to_dataset(frame, observables, weights))
    ours = to_datahist(frame, observables, weights)
    table = to_pandas(ours)
    pd.testing.assert_frame_equal(table, to_pandas(theirs))
    assert ours.sumEntries() == pytest.approx(weights.sum())
    assert table["variance"].sum() == pytest.approx((weights**2).sum())
    assert list(table["tag"]) == [theirs.get(i).getCatLabel("tag") for i in range(18)]

    w["x"].setBins(50)
    pd.testing.assert_frame_equal(to_pandas(to_datahist(table[::-1], observables)), table)
    assert w["x"].numBins() == 50


@pytest.mark.parametrize(
    ("low", "high", "message"),
    [([-10, 0], [1, 10], "overlap"), ([-10, 1], [0, 10], "gap"), ([-5, 0], [0, 10], r"cover \[-5, 10\]")],
)
def test_bad_bins(w, low, high, message):
    with pytest.raises(ModelError, match=message):
        to_datahist({"x_low": low, "x_high": high, "weight": [1, 2]}, [w["x"]])


def test_fit_result_and_interval(w):
    data = to_dataset({"x": [-1, 0, 1, 2]}, [w["x"]])
    with quiet():
        fit = to_pandas(owned(w["g"].fitTo(data, Save=True, PrintLevel=-1)))
        calculator = root().RooStats.ProfileLikelihoodCalculator(data, w["g"], {w["mean"]}, 1 - 0.6827)
        interval = owned(calculator.GetInterval())
    assert list(fit.loc["mean", ["value", "error"]]) == pytest.approx([0.5, 1], abs=0.02)
    assert list(fit["fixed"]) == [False, True]
    assert fit.attrs["covariance"]["mean"]["mean"] == pytest.approx(1, abs=0.02)
    w["mean"].setVal(3)
    edges = to_pandas(interval).loc["mean"]
    assert [edges.lower, edges.upper, edges.cl] == pytest.approx([-0.5, 1.5, 0.6827], abs=0.01)
    assert not edges.upper_at_bound
    assert w["mean"].getVal() == 3


def test_simple_interval_at_a_bound(w):
    edges = to_pandas(root().RooStats.SimpleInterval("i", w["y"], 1, 4, 0.9)).loc["m(μμ)"]
    assert list(edges) == [1, 4, 0.9, False, True]


def test_parameter_set(w):
    frame = to_pandas(root().RooArgList(w["mean"], w["width"], w["tag"]))
    assert list(frame["value"]) == [1, 2, 7]
    assert list(frame.loc["width", ["lower", "upper", "fixed"]]) == [-np.inf, np.inf, True]


@pytest.mark.parametrize("background_is_alt", [False, True])
def test_cls_is_the_right_way_up(background_is_alt):
    result = root().RooStats.HypoTestResult("r", 0.01, 0.25)
    result.SetBackgroundAsAlt(background_is_alt)
    assert list(to_pandas(result).loc[0, ["cls", "z"]]) == pytest.approx([0.04, 2.326348])


@pytest.mark.parametrize("toys", [False, True])
def test_scan_of_a_unit_gaussian_measurement(w, toys):
    roostats = root().RooStats
    scan = roostats.HypoTestInverterResult("scan", w["y"], 0.95)
    draws = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    for mu in (1.0, 0.5):
        result = roostats.HypoTestResult("r", stats.norm.sf(mu), 0.5)
        if toys:
            for attach, values in (
                (result.SetNullDistribution, draws),
                (result.SetAltDistribution, draws + mu),
            ):
                distribution = roostats.SamplingDistribution("d", "", root().std.vector["double"](values))
                root().SetOwnership(distribution, False)
                attach(distribution)
            result.SetTestStatisticData(mu)
        scan.Add(mu, result)
    frame, sigmas = to_pandas(scan), np.arange(-2, 3)
    assert list(frame["poi"]) == [0.5, 1]
    assert frame.loc[1, "cls"] == pytest.approx(2 * stats.norm.sf(1), rel=1e-3)
    band = stats.norm.sf(1 - sigmas) / stats.norm.cdf(sigmas)
    columns = [f"cls_expected{side}" for side in ("_minus_2", "_minus_1", "", "_plus_1", "_plus_2")]
    assert list(frame.loc[1, columns]) == pytest.approx(band, abs=2e-3)


def test_other_objects_are_refused(w):
    with pytest.raises(ModelError, match="null ROOT object"):
        to_pandas(w.data("absent"))
    with pytest.raises(ModelError, match="cannot convert a list"):
        to_pandas([1])
