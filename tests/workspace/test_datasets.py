import numpy as np
import pandas as pd
import pytest
from reference_data import reference_file
from scipy import stats

from rooflow._root import owned, quiet, root
from rooflow.builders.parametric import parametric
from rooflow.converters import to_pandas
from rooflow.errors import ModelError
from rooflow.workspace.datasets import adopt, binned, generate, with_data

PEAK = "Gaussian::peak(x[0,10], mean[5,0,10], 1)"


def frame_of(model):
    return to_pandas(model.data)


@pytest.fixture(scope="module")
def peak():
    return parametric(PEAK, data=[1, 4.5, 5, 10]).root_model


@pytest.fixture(scope="module")
def two_categories():
    both = "SIMUL::both(tag[a,b], a=ExtendPdf(peak, n[300,0,1e4]), b=ExtendPdf(Exponential(y[0,5], -1), 100))"
    return parametric(PEAK, both, constraints={"mean": (5, 1)}).root_model


def test_with_data_leaves_the_original(peak):
    edited = with_data(peak, {"x": [2, 3], "w": [0.5, 2]}, "w")
    assert to_pandas(edited.data).to_dict("list") == {"x": [2, 3], "weight": [0.5, 2]}
    assert len(edited.workspace.allData()) == 1
    assert list(to_pandas(peak.data)["x"]) == [1, 4.5, 5, 10]


def test_generate_is_seeded_and_leaves_roots_generator(peak):
    generator = root().RooRandom.randomGenerator()
    untouched = root().TRandom3(generator)
    first = generate(peak, 2000, 0, {"mean": 4})
    assert generator.Rndm() == untouched.Rndm()
    pd.testing.assert_frame_equal(first, generate(peak, 2000, 0, {"mean": 4}))
    assert stats.kstest(first["x"], stats.norm(4).cdf).pvalue > 0.01
    assert peak.variable("mean").getVal() == 5
    assert [len(generate(peak, events)) for events in (None, 0, 1)] == [4, 0, 1]
    assert not generate(peak).equals(generate(peak))


def test_generate_resolves_a_narrow_formula_peak():
    model = parametric("EXPR::f('0.0098 + 0.02*TMath::Gaus(x, 33.3, 0.02, 1)', x[0,100])").root_model
    in_peak = [generate(model, 20_000, seed)["x"].between(33.2, 33.4).sum() for seed in range(8)]
    assert in_peak == pytest.approx([439] * 8, abs=4 * 439**0.5)


def test_generate_over_categories(two_categories):
    frames = [generate(two_categories, seed=seed) for seed in range(20)]
    counts = pd.DataFrame([frame["tag"].value_counts() for frame in frames])
    assert list(counts.mean()[["a", "b"]]) == pytest.approx([300, 100], rel=0.07)
    assert counts["a"].std() == pytest.approx(300**0.5, rel=0.5)
    fixed = generate(two_categories, 50, 1, {"n": 0})
    assert list(fixed["tag"]) == ["b"] * 50
    assert len(frame_of(with_data(two_categories, fixed))) == 50


def test_generate_counts():
    model = parametric("Poisson::p(n[0,10], s[900,0,1e4])", data=[3], constraints={"s": (900, 30)}).root_model
    assert generate(model, 500, 1)["n"].mean() == pytest.approx(900, abs=5)
    assert len(frame_of(with_data(model, generate(model, seed=1)))) == 1


def test_generate_templates():
    with quiet():
        file = root().TFile(str(reference_file("workspaces/sbottom_A_1300_205_60.root")))
        model = adopt(file["combined"])
        expected = model.pdf.expectedEvents(model.config.GetObservables())
    toy = generate(model, seed=1)
    assert len(toy) == model.data.numEntries()
    assert toy["weight"].sum() == pytest.approx(expected, abs=4 * expected**0.5)

    def nll(each):
        with quiet():
            return owned(each.config.createNLL(each.data)).getVal()

    shuffled = to_pandas(model.data).sample(frac=1, random_state=1)
    assert nll(with_data(model, shuffled)) == pytest.approx(nll(model))
    with pytest.raises(ModelError, match="bins are fixed"):
        binned(model, 2)


def test_binned(peak):
    fine = binned(peak, 10)
    assert list(to_pandas(fine.data)["weight"]) == list(np.histogram([1, 4.5, 5, 10], 10, (0, 10))[0])
    coarse = binned(fine, {"x": [0, 5, 10]})
    assert to_pandas(coarse.data)[["weight", "variance"]].to_numpy().tolist() == [[2, 2], [2, 2]]
    assert list(frame_of(with_data(coarse, [7]))["weight"]) == [0, 1]
    assert (coarse.workspace["x"].numBins(), peak.workspace["x"].numBins()) == (2, 100)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: binned(m, 0), "a number from 1"),
        (lambda m: binned(m, 2.5), "a number from 1"),
        (lambda m: binned(m, [0, 5, 5, 10]), "increasing"),
        (lambda m: binned(m, [1, 5, 10]), "from 0 to 10"),
        (lambda m: binned(m, {"y": 3}), "unknown observable 'y'"),
        (lambda m: binned(binned(m, 4), 3), "cut a bin at 3.33"),
        (
            lambda m: binned(parametric(PEAK, data=[4, 5], fit_range=(3, 10)).root_model, 2),
            "fit range",
        ),
        (lambda m: binned(parametric(PEAK).root_model, 2), "no data"),
        (lambda m: generate(parametric(PEAK).root_model), "how many"),
        (lambda m: generate(parametric("EXPR::f('x-5', x[0,9])").root_model, 9), "positive"),
        (lambda m: generate(parametric("Gaussian(x[0,9], 20, 1)").root_model, 1), "outside the range"),
        (lambda m: generate(m, 10**9), "whole number"),
        (lambda m: generate(m, values={"mean": 11}), r"outside its range \[0, 10\]"),
        (lambda m: generate(m, values={"x": 1}), "unknown parameter"),
        (lambda m: with_data(m, [11]), "outside"),
    ],
)
def test_refusals(peak, edit, message):
    with pytest.raises(ModelError, match=message):
        edit(peak)
