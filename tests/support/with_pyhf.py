"""Answers that pyhf itself computes from a workspace."""

import pyhf
from scipy.optimize import brentq


def pyhf_cls(document, value=1.0):
    """The observed and the median expected CLs."""
    workspace = pyhf.Workspace(document)
    pdf = workspace.model()
    return [float(x) for x in pyhf.infer.hypotest(value, workspace.data(pdf), pdf, return_expected=True)]


def pyhf_limit(document, near, *, expected=False):
    """The 95% limit, which must lie within a tenth of ``near``."""
    return brentq(lambda value: pyhf_cls(document, value)[expected] - 0.05, 0.9 * near, 1.1 * near, rtol=1e-4)
