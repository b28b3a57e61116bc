"""Runners that drive a RooStats calculator. Its answer stands where Newton's is the same."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from rooflow._types import RootObject
from rooflow.engines.calculators import AnyResult, NoAnswer
from rooflow.engines.selection import EngineName, check_engine, stock_model
from rooflow.errors import FitError, ModelError
from rooflow.model import Model
from rooflow.results import Result
from rooflow.runners.agreement import disagreement
from rooflow.runners.base import Runner


def confirmed(
    newton: AnyResult, name: str, ask: Callable[[], AnyResult]
) -> tuple[AnyResult, AnyResult | None]:
    """The result that stands, and the calculator's if that is another one."""
    theirs = None
    try:
        theirs = replace(ask(), engine="roostats")
        if not (difference := disagreement(newton, theirs)):
            return theirs, None
        reason = f"gives {difference}"
    except NoAnswer as error:
        reason = str(error)
    except FitError as error:
        reason = f"has no answer: {error}"
    note = f"Newton's answer stands, since {name} {reason}"
    return replace(newton, engine="roostats", notes=(*newton.notes, note)), theirs


class DrivingRunner(Runner, ABC):
    """Its ``engine`` is Newton, which answers first whichever one is chosen."""

    def __init__(self, model: Model, *, engine: EngineName = "auto", poi: str | None = None) -> None:
        check_engine(engine)
        super().__init__(model, poi=poi)
        self._on_roostats, self._is_handed_out = engine == "roostats", False
        self.overruled: Result | None = None
        """The calculator's answer to the last question, if Newton's stood in its place."""
        self._copy = self._new_copy() if self._on_roostats else None

    def _new_copy(self) -> Any:
        """The model for a calculator of its own."""
        return stock_model(self.model, self.engine)

    @abstractmethod
    def _new_driver(self, copy: Any) -> Any:
        """The `Calculator`, as rooflow sets it up."""

    @cached_property
    def _driver(self) -> Any:
        return self._new_driver(self._copy or self._new_copy())

    @property
    def calculator(self) -> RootObject:
        """The RooStats calculator. On the RooStats engine it is the one that answers every question.

        Settings that you change on it then count, and a note says so if Newton's answer is another.
        """
        if self.engine.blind:
            raise ModelError(
                "a RooStats calculator would show what stands in for blind data; use the runner's methods"
            )
        try:
            live = self._driver.live
        except NoAnswer as reason:
            raise ModelError(f"{self._driver.name} {reason}; use the runner's own methods") from None
        self._is_handed_out = True
        return live

    def _confirmed(self, newton: AnyResult, ask: Callable[[Any], AnyResult]) -> AnyResult:
        """Newton's result or, on the RooStats engine, the one that ``ask`` gets of a `Calculator`."""
        if not self._on_roostats:
            return newton
        name = self._driver.name
        result, other = confirmed(newton, name, lambda: ask(self._driver))
        self.overruled = other and self._blinded(other)
        if other is None or not self._is_handed_out:
            return result
        untouched = confirmed(newton, name, lambda: ask(self._new_driver(self._new_copy())))[0]
        if untouched.source == newton.source:
            return result
        self.overruled = None
        note = f"with the settings that you changed, {name} gives {disagreement(newton, other)}"
        return replace(other, notes=(*other.notes, note))

    def _redone(self, newton: AnyResult, **given: Any) -> AnyResult:
        return self._confirmed(newton, lambda driver: driver.redo(newton, **given))
