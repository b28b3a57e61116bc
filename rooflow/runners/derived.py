"""Functions of a fit's parameters, with errors from its covariance."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow.errors import ModelError, first_few
from rooflow.model import Model
from rooflow.results.fit import Derived, Fit
from rooflow.spec.expression import parse_formula
from rooflow.spec.factor_values import evaluate

_STEP = 1e-3  # in errors

type Function = Callable[[Mapping[str, float]], float]


class Deriver:
    """`Fit.derived`. A pickled one goes without its model, and so knows the parameters alone."""

    def __init__(self, model: Model | None = None) -> None:
        self._model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return Deriver, ()

    def __call__(self, fit: Fit, formula: str) -> Derived:
        function, reads = self._read(fit, check.text("the formula", formula))
        if unused := reads.intersection(fit.unused):
            raise ModelError(
                f"{unused.pop()!r} belongs to a function that the fit did not choose; leave it out"
            )
        value, slopes = function(fit.values), np.zeros(len(fit.errors))
        if not np.isfinite(value):
            raise ModelError(f"{formula!r} has no finite value at the fit; check for a division by zero")
        for place, (name, error) in enumerate(fit.errors.items()):
            if name in reads:
                step = _STEP * (error if error > 0 else abs(fit.values[name]) or 1.0)
                down, up = (function(fit.values | {name: fit.values[name] + side * step}) for side in (-1, 1))
                slopes[place] = (up - down) / (2 * step)
        used = np.flatnonzero(slopes)
        variance = float(slopes[used] @ fit.covariance_parts.block(used) @ slopes[used])
        notes = [f"{name!r} is hidden, and enters with its offset" for name in fit.hidden if name in reads]
        notes += [f"{name!r} is at a bound, so the error is rough" for name in fit.at_bound if name in reads]
        error = float(np.sqrt(max(variance, 0.0)))
        about: dict[str, Any] = {"method": "linear propagation", "engine": fit.engine, "source": fit.source}
        return Derived(formula=formula, value=value, error=error, notes=tuple(notes), **about)

    def _read(self, fit: Fit, formula: str) -> tuple[Function, set[str]]:
        """The formula as a function of the parameters' values, and those that it reads."""
        # Names such as stat[0] and those in other scripts are no words of a formula.
        odd = sorted((n for n in fit.values if not (n.isascii() and n.isidentifier())), key=len, reverse=True)
        keys = [*odd, *fit.values.keys() - set(odd)]
        pattern = "|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in odd)
        text = re.sub(pattern, lambda found: f"@{keys.index(found[0])}", formula) if odd else formula
        words = set(re.findall(r"(?<![\w.@:])[^\W\d]\w*(?![\w:]|\s*\()", text)) - fit.values.keys() - {"pi"}
        functions = self._functions(fit, words) if words else {}
        keys += list(functions)
        text = re.sub(r"\w+", lambda w: f"@{keys.index(w[0])}" if w[0] in functions else w[0], text)
        expression = parse_formula(text, keys)
        used = {name: functions[name] for name in expression.variables() if name in functions}

        def function(values: Mapping[str, float]) -> float:
            return evaluate(expression, lambda name: used[name][0](values) if name in used else values[name])

        return function, set(expression.variables()).union(*(reads for _, reads in used.values()))

    def _functions(self, fit: Fit, names: set[str]) -> dict[str, tuple[Function, set[str]]]:
        if self._model is None:
            return {}
        from rooflow.workspace.functions import named_functions

        found = named_functions(self._model.root_model, names)
        for name, (_, reads) in found.items():
            if hidden := reads.intersection(fit.hidden):
                raise ModelError(f"{name!r} would give the hidden {hidden.pop()!r} away; reveal that first")
            if missing := sorted(reads - fit.values.keys()):
                raise ModelError(
                    f"{name!r} reads {first_few(missing)}, which this fit lacks; use the whole fit"
                )
        return found
