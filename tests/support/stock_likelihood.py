"""RooFit's own NLL beside the Newton engine's."""

import numpy as np

from rooflow._root import owned, quiet, root
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.spec import BinnedSpec, Normal


def nll_spread(spec, root_model, *, reach=1.5):
    """How far from constant the difference of the two NLLs is, over random points."""
    assert isinstance(spec, BinnedSpec), spec
    model = root_model.copy()
    variables, likelihood = model.variables(), BinnedLikelihood(spec)
    rng, differences = np.random.default_rng(7), []
    assert {n for n, v in variables.items() if not v.isConstant()} == {
        p.name for p in spec.parameters if not p.fixed
    }
    with quiet():
        # Without declared global observables, their ranges do not truncate the constraints.
        stock = owned(model.pdf.createNLL(model.data, Constrain=root().RooArgSet(list(variables.values()))))
        for _ in range(8):
            point = []
            for p in spec.parameters:
                value, node = p.value, variables[p.name]
                if not p.fixed and model.pdf.dependsOn(node):
                    is_shift = isinstance(p.constraint, Normal) and p.value == 0
                    step = rng.uniform(-reach, reach)
                    value = step if is_shift else (p.value or 0.1) * np.exp(step / 30)
                    node.setVal(value := float(np.clip(value, node.getMin(), node.getMax())))
                point.append(value)
            differences.append(stock.getVal() - likelihood.nll(np.array(point))[0])
    return np.ptp(differences)
