"""Grids whose points are whole models."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import rooflow as rf


def counting(signal, background=5):
    return rf.counting(observed=5, signal=signal, backgrounds=(background, 2))


def test_each_point_has_the_answers_of_its_own_model(tmp_path):
    models = {(300, 100): counting(7), (400, 100): counting(3, 6), (400, 150.5): counting(4, 3)}
    rf.export(models[400, 100], tmp_path / "point.json")
    given = models | {(400, 100): tmp_path / "point.json", (0, 0): tmp_path / "absent.json"}
    grid = rf.grid(given, coordinates=["m_stop", "m_lsp"], limits=True, workers=2)
    assert [row["name"] for row in grid.points] == ["300_100", "400_100", "400_150.5", "0_0"]
    assert "absent.json" in grid.points[-1]["error"]
    for row in grid.points[:-1]:
        runner = rf.Asymptotic(models[row["m_stop"], row["m_lsp"]])
        assert row["cls_observed"] == pytest.approx(runner.cls().observed, rel=1e-5)
        assert row["limit_expected"] == pytest.approx(runner.upper_limit().expected.median, rel=1e-5)
    with ThreadPoolExecutor(2) as executor:
        assert (
            rf.grid(given, coordinates=grid.coordinates, limits=True, executor=executor).points == grid.points
        )
    assert grid.model((300, 100)) is grid.model("300_100") is models[300, 100]


@pytest.mark.parametrize(("key", "names"), [("low", ()), (3, ("x",)), ((3, 4), ("x", "y"))])
def test_the_key_gives_the_coordinates(key, names):
    assert rf.grid({key: counting(3)}).coordinates == names


def test_a_stored_grid_of_yields_gives_its_models():
    grid = pickle.loads(pickle.dumps(rf.grid(counting(1), {"low": [3], "high": [7]})))
    assert rf.Asymptotic(grid.model("high")).cls().observed == pytest.approx(0.0384, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: rf.grid({1: m, (1, 2): m}), "differ in form"),
        (lambda m: rf.grid({(1, 2): m}, coordinates=["a", "a"]), "2 coordinates"),
        (lambda m: rf.grid({1: m}, coordinates=["error"]), "a result's column"),
        (lambda m: rf.grid({True: m}), "the key of a point"),
        (lambda m: rf.grid({"low": [3]}), "a background first"),
        (lambda m: rf.grid({1: m}, [[3]]), "signals already"),
        (lambda m: rf.grid({1: m}, measurement="other"), "measurement already"),
        (lambda m: rf.grid(m, [[3]], coordinates=["a"]), "mapping of models"),
        (lambda m: rf.grid({}), "no signals"),
        (lambda m: rf.grid({1: m}).model(2), "unknown point"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(rf.ModelError, match=cause):
        call(counting(3))
