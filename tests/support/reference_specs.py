"""A spec with every feature, and the likelihood of any spec written out in numpy."""

import numpy as np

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


def blend(x, down, up, width):
    t = x / width if width else np.inf
    even = width * t**2 * (15 - 10 * t**2 + 3 * t**4) / 8 if abs(t) < 1 else abs(x)
    return x * (up - down) / 2 + even * (up + down) / 2


def norm_factor(x, shift):
    if shift.width is not None or abs(x) >= 1:
        return np.exp(blend(x, np.log(shift.down), np.log(shift.up), shift.width or 0))
    rows, targets = [], []
    for edge, value in ((1, shift.up), (-1, shift.down)):
        for order in range(3):
            rows.append([np.polynomial.Polynomial.basis(k).deriv(order)(edge) for k in range(1, 7)])
            targets.append(value * (edge * np.log(value)) ** order - (order == 0))
    return 1 + np.linalg.solve(rows, targets) @ x ** np.arange(1, 7)


def channel_yields(channel, at):
    total = variance = 0
    for sample in channel.samples:
        shifts = [m for m in sample.modifiers if isinstance(m, ShapeShift)]
        shift = sum(blend(at[m.parameter], m.down, m.up, m.width) for m in shifts)
        shape = sample.nominal * np.exp(shift) if sample.log_morphing else sample.nominal + shift
        if sample.floor is not None:
            shape = np.maximum(shape, sample.floor)
        if sample.normalised:
            shape = shape * sample.nominal.sum() / shape.sum()
        scale = 1
        for m in sample.modifiers:
            if isinstance(m, Factor):
                scale *= at[m.parameter]
            elif isinstance(m, NormShift):
                scale *= norm_factor(at[m.parameter], m)
            elif isinstance(m, FormulaFactor):
                scale *= eval(m.expression.text(lambda name: repr(float(at[name]))), {"exp": np.exp})
            elif isinstance(m, BinFactors):
                shape = shape * [at.get(name, 1) for name in m.parameters]
        total = total + scale * shape
        if sample.errors is not None:
            variance = variance + (scale * sample.errors) ** 2
    if channel.pooled_errors:
        total = total + np.sqrt(variance) * [at.get(name, 0) for name in channel.pooled_errors]
    return np.maximum(total, channel.floor)


def reference_nll(spec, at):
    nll = 0
    for channel in spec.channels:
        mean, seen = channel_yields(channel, at), channel.observed > 0
        nll += mean.sum() - channel.observed[seen] @ np.log(mean[seen])
    for parameter in spec.parameters:
        value = at[parameter.name]
        match parameter.constraint:
            case Normal(observed, sigma, below):
                nll += ((value - observed) / (below if below and value < observed else sigma)) ** 2 / 2
            case Poisson(observed, scale):
                nll += scale * value - observed * np.log(value)
            case LogNormal(observed, kappa):
                nll += (np.log(value / observed) / np.log(kappa)) ** 2 / 2
    return nll


def every_feature(bins):
    def cut(*values):
        return np.array(values[:bins])

    signal = SampleSpec(
        "signal",
        cut(3.0, 6.0, 0.0),
        (
            Factor("mu"),
            FormulaFactor("f(k)", parse_formula("0.5+exp(k/3)*k^2/1.23456789", ["k"])),
            NormShift("a-b", 0.8, 1.1),
            NormShift("a b", 1.0, 1.0),
        ),
        errors=cut(0.5, 0.4, 0.0),
    )
    top = SampleSpec(
        "t t̄",
        cut(40.0, 20.0, 0.0),
        (
            ShapeShift("a-b", cut(-3.0, 1.0, 0.0), cut(5.0, 2.0, 0.0)),
            ShapeShift("a b", cut(-2.0, 1.0, 0.0), cut(1.0, -3.0, 0.0), width=0.0),
            ShapeShift("exp", cut(-2.0, 4.0, 0.0), cut(3.0, -1.0, 0.0), width=0.6),
            NormShift("a b", 0.7, 1.2, width=0.5),
            NormShift("exp", 0.9, 1.3, width=0.0),
            NormShift("2j", 1 / 1.2, 1.2, width=0.5),
            BinFactors("stat", ("g[0]", None, None)[:bins]),
            Factor("lumi"),
        ),
        errors=cut(2.0, 1.0, 0.0),
    )
    steep = (ShapeShift("2j", cut(-9.0, 1.0, 2.0), cut(2.0, -7.0, 1.0)),)
    logs = (ShapeShift("a-b", cut(-0.3, 0.1, 0.0), cut(0.2, 0.3, -0.4), width=0.8),)
    others = (
        SampleSpec("clipped", cut(4.0, 3.0, 5.0), steep, floor=0.0),
        SampleSpec("rescaled", cut(4.0, 3.0, 5.0), steep, floor=0.5, normalised=True),
        SampleSpec("logs", cut(7.0, 2.0, 5.0), (*logs, Factor("k")), log_morphing=True, normalised=bins > 1),
    )
    sinking = SampleSpec("sinking", cut(4.0, 3.0, 5.0), steep)
    return BinnedSpec(
        (
            ChannelSpec("z sr", cut(47.5, 22.0, 0.0), (signal, top), pooled_errors=("x", None, None)[:bins]),
            ChannelSpec("z-sr", cut(14.0, 0.0, 17.0), others, edges=np.array([0, 1, 5, 7.5][: bins + 1])),
            ChannelSpec("low", cut(2.0, 1.0, 4.0), (sinking,), floor=0.25, blind=True),
        ),
        (
            Parameter("mu", 1.0, 0.0),
            Parameter("k", 1.0, 0.0, 5.0),
            *(Parameter(name, 0.0, constraint=Normal()) for name in ("a-b", "a b", "exp", "x", "unused")),
            Parameter("2j", 0.0, constraint=Normal(0.1, 0.8, sigma_below=1.3)),
            Parameter("g[0]", 1.0, 0.0, constraint=Poisson(8.7, 8.7)),
            Parameter("lumi", 1.0, 0.0, constraint=LogNormal(1.02, 1.3)),
        ),
        pois=("mu",),
        groups={"the ory": ("a-b", "exp")},
    )


def random_points(spec, count):
    rng = np.random.default_rng(1)
    return [
        {p.name: rng.uniform(0.5, 1.5) if p.lower == 0 else rng.uniform(-1.6, 1.6) for p in spec.parameters}
        for _ in range(count)
    ]
