"""The compiled likelihood against pyhf, RooFit and finite differences."""

import numpy as np
import pyhf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import as_model, random_workspace
from stock_likelihood import nll_spread

from rooflow import Model
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    Factor,
    FormulaFactor,
    LogNormal,
    Normal,
    NormShift,
    Parameter,
    Poisson,
    SampleSpec,
    ShapeShift,
    parse_formula,
)

seeds = st.integers(0, 10**6)


def quick(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def displaced(spec, rng):
    steps = rng.uniform(-1.6, 1.6, len(spec.parameters))
    return np.array(
        [
            p.value if p.fixed else step if p.value == 0 else p.value * np.exp(step / 8)
            for p, step in zip(spec.parameters, steps, strict=True)
        ]
    )


def assert_derivatives(spec, point):
    likelihood, steps = BinnedLikelihood(spec), 1e-6 * np.eye(len(point))
    gradient, hessian = likelihood.gradient(point), likelihood.hessian(point)
    numeric_gradient = (likelihood.nll(point + steps) - likelihood.nll(point - steps)) / 2e-6
    slopes = [likelihood.gradient(point + s) - likelihood.gradient(point - s) for s in steps]
    np.testing.assert_allclose(gradient, numeric_gradient, atol=1e-7 * np.abs(gradient).max())
    np.testing.assert_allclose(hessian, np.array(slopes) / 2e-6, atol=1e-7 * np.abs(hessian).max())
    sparse = likelihood.sparse_hessian(point, likelihood.observed).among(np.arange(len(point)))
    np.testing.assert_allclose(sparse, hessian, atol=1e-12 * np.abs(hessian).max())


@quick(40)
@given(seeds)
def test_pyhf_differs_by_a_constant(seed):
    workspace, rng = random_workspace(seed, hard=False), np.random.default_rng(seed)
    spec, theirs = as_model(workspace).binned_spec(), pyhf.Workspace(workspace)
    pdf, differences = theirs.model(), []
    for _ in range(4):
        point = displaced(spec, rng)
        values = dict(zip((p.name for p in spec.parameters), point, strict=True))
        ordered = [values[name] for name in pdf.config.par_names]
        differences.append(BinnedLikelihood(spec).nll(point)[0] + pdf.logpdf(ordered, theirs.data(pdf))[0])
    assert np.ptp(differences) < 1e-7


@quick(12)
@given(seeds)
def test_roofit_differs_by_a_constant(seed):
    model = as_model(random_workspace(seed, hard=False))
    assert nll_spread(model.binned_spec(), model.root_model) < 1e-7


@quick(40)
@given(seeds)
def test_gradient_and_hessian(seed):
    spec = as_model(random_workspace(seed, hard=False)).binned_spec()
    assert_derivatives(spec, displaced(spec, np.random.default_rng(seed)))


def every_other_feature():
    formula = parse_formula(
        "a^2/sqrt(k) + exp(-a)*log(1+k) + k^a + abs(x) + min(a,k)*max(a,k) - -k^-1", ["a", "k", "x"]
    )
    down, up, errors = np.array([-0.3, 0.2, 0.1]), np.array([0.2, -0.1, 0.3]), np.array([1.0, 2.0, 0.5])
    samples = (
        SampleSpec(
            "signal",
            np.array([3.0, 5, 2]),
            (Factor("mu"), Factor("a"), NormShift("x", 0.8, 1.3, 0.5)),
            errors=errors,
        ),
        SampleSpec(
            "log",
            np.array([9.0, 7, 4]),
            (ShapeShift("x", down, up), ShapeShift("y", up, down, 0.5)),
            None,
            True,
            True,
        ),
        SampleSpec(
            "floored",
            np.array([6.0, 0.1, 3]),
            (ShapeShift("y", 3 * down, 9 * up), FormulaFactor("f", formula)),
            1e-9,
            False,
            True,
            errors,
        ),
        SampleSpec(
            "per bin",
            np.array([4.0, 4, 4]),
            (BinFactors("g", ("g", None, "a")), BinFactors("h", ("k", "g", None))),
        ),
    )
    parameters = (
        Parameter("mu", 1.0, 0.0),
        Parameter("a", 1.2, 0.0, constraint=LogNormal(1.1, 1.3)),
        Parameter("k", 0.7, 0.0),
        Parameter("g", 1.0, 0.0, constraint=Poisson(7.5, 8.0)),
        Parameter("x", 0.0, constraint=Normal(0.1, 1.0, 0.6)),
        *(Parameter(name, 0.0, constraint=Normal()) for name in ("y", "pooled")),
    )
    channel = ChannelSpec("c", np.array([60.0, 0, 31]), samples, pooled_errors=("pooled", None, None))
    return Model(BinnedSpec((channel,), parameters, ("mu",))).binned_spec()


@pytest.mark.parametrize("seed", range(6))
def test_derivatives_of_formulas_floors_and_pooled_errors(seed):
    spec = every_other_feature()
    point = displaced(spec, np.random.default_rng(seed))
    point[0] *= seed % 2  # a POI of exactly zero must not be divided by
    assert_derivatives(spec, point)
