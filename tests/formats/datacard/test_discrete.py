"""Cards with RooMultiPdfs against a loop over all combinations of their functions."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from card_files import counts_nll, falling, peak, writing
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize

import rooflow as rf
from rooflow._root import root
from rooflow.workspace.edits.choices import index_parameters

X, GRID = np.arange(0.25, 10, 0.5), np.linspace(0, 3, 7)
U, SIGNAL = X / 5 - 1, 40 * peak(X, 4, 0.8) / 2
FUNCTIONS = {
    "falling": (falling, [-0.1]),
    "line": (lambda _, a: (1 + a * U) / 10, [-0.5]),
    "curve": (lambda _, a, b: (1 + a * U + b * (2 * U**2 - 1)) / (10 - 10 * b / 3), [-0.5, 0.0]),
}
TRUTHS = [("falling", -0.12), ("line", -0.55), ("curve", -0.5, 0.12), ("falling", -0.09)]
COUNTS = [
    np.random.default_rng(seed).poisson(SIGNAL + 500 * FUNCTIONS[name][0](X, *values))
    for seed, (name, *values) in enumerate(TRUTHS)
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("discrete")
    histograms = {f"data_obs_c{i}": counts for i, counts in enumerate(COUNTS)}
    with writing(
        path / "all.root", ["Gaussian::sig(x,4,0.8)"], histograms, edges=np.linspace(0, 10, 21)
    ) as w:
        for i in range(len(COUNTS)):
            functions = [
                w.factory(f"Exponential::falling{i}(x,slope{i}[-0.1,-1,1])"),
                w.factory(f"Chebychev::line{i}(x,{{tilt{i}[-0.5,-1,1]}})"),
                w.factory(f"Chebychev::curve{i}(x,{{a{i}[-0.5,-1,1],b{i}[0,-1,1]}})"),
            ]
            w.factory(f"bkg_c{i}_norm[1000,0,5000]")
            index = root().RooCategory(f"index{i}", "")
            w.Import(root().RooMultiPdf(f"bkg_c{i}", "", index, functions))
    return path


def text(channels, discrete):
    names = [f"c{i}" for i in range(channels)]
    return "\n".join(
        [
            "shapes * * DIR/all.root w:$PROCESS_$CHANNEL\nshapes sig * DIR/all.root w:sig",
            f"bin {' '.join(names)}\nobservation{' -1' * channels}",
            "bin" + "".join(f" {name} {name}" for name in names),
            f"process{' sig bkg' * channels}\nprocess{' 0 1' * channels}\nrate{' 40 1' * channels}",
            *(f"index{i} discrete" for i in discrete),
        ]
    )


@cache
def profile(channel, function):
    """The penalised NLL of one channel as a function of r, which alone ties the channels."""
    density, start = FUNCTIONS[function]

    def nll(point, r):
        size = 1000 * point[0]
        expected = np.maximum(r * SIGNAL + size * density(X, *point[1:]) / 2, 1e-9)
        return counts_nll(COUNTS[channel], expected) - expected.sum() + 40 * r + size + len(start) / 2

    fits = [minimize(nll, [1, *start], (r,), "Nelder-Mead", tol=1e-5) for r in GRID]
    return CubicSpline(GRID, [fit.fun for fit in fits])


@pytest.mark.parametrize(("channels", "discrete"), [(2, [0, 1]), (4, [0, 1, 2, 3]), (3, [0, 2])])
def test_the_best_of_all_combinations(card, channels, discrete):
    model, r = card(text(channels, discrete)), np.linspace(0, 3, 3001)
    combinations = list(product(*(FUNCTIONS if i in discrete else ["falling"] for i in range(channels))))
    heights = np.array([sum(profile(*pair)(r) for pair in enumerate(each)) for each in combinations])
    best, place = np.unravel_index(heights.argmin(), heights.shape)
    fit = rf.fit(model)
    assert fit.values["r"] == pytest.approx(r[place], abs=0.005)
    assert [fit.choices[f"index{i}"] for i in discrete] == [f"{combinations[best][i]}{i}" for i in discrete]
    places = [0, 1500, 3000]
    scan = rf.ProfileLikelihood(model, workers=1).scan(r[places]).to_pandas()["statistic"]
    assert len(set(heights[:, places].argmin(axis=0))) > 1
    assert scan.to_numpy() / 2 == pytest.approx(heights[:, places].min(axis=0) - heights.min(), abs=0.003)
    assert any("no discrete line names" in note for note in model.notes) == (len(discrete) < channels)


def test_a_discrete_line_needs_an_index(card):
    with pytest.raises(rf.ModelError, match=r"line 9: unknown index .*'index3'"):
        card(text(1, [3]))


def held(model):
    return {p.name: p.value for p in index_parameters(model.root_model) if p.fixed}


def test_globs_groups_and_new_names_reach_indices(card):
    model = card(text(2, [0, 1]) + "\nsecond group = index1")
    assert held(model.fixed("index*")) == {"index0": 0, "index1": 0}
    assert held(model.fixed({"index?": 2})) == {"index0": 2, "index1": 2}
    assert held(model.renamed({"index1": "other"}).fixed("second")) == {"other": 0}


def test_combined_models_share_an_index(card):
    both, r = card(text(2, [0, 1])), np.linspace(0, 3, 3001)
    parts = {"a": both.selected("c0"), "b": both.selected("c1").renamed({"index1": "index0"})}
    with pytest.raises(rf.ModelError, match="several models have parameters named 'index0'"):
        rf.combine(parts)
    assert held(rf.combine(parts, separate="*").fixed("*index0")).keys() == {"a_index0", "b_index0"}
    heights = {name: profile(0, name)(r) + profile(1, name)(r) for name in FUNCTIONS}
    best, fit = min(heights, key=lambda name: heights[name].min()), rf.fit(rf.combine(parts, shared="*"))
    assert fit.choices == {"index0": f"{best}0"}
    assert fit.values["r"] == pytest.approx(r[heights[best].argmin()], abs=0.005)
    assert sum("(index 'index0')" in note for note in fit.notes) == 2


def test_another_version_of_the_class_is_refused(card, folder):
    whole = (folder / "all.root").read_bytes()
    (folder / "other.root").write_bytes(whole.replace(b"cFactor", b"penalty"))
    with pytest.raises(rf.ModelError, match=r"other\.root: its RooMultiPdf has the members .*penalty"):
        card(text(1, [0]).replace("all.root", "other.root"))
