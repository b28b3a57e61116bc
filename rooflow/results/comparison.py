"""The answers of all methods, and of both engines, side by side."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rooflow.results.base import Result, frame_of

_VERDICTS = {None: "", True: "yes", False: "NO"}


@dataclass(frozen=True)
class Answer:
    """One method's answers. Where one is None, ``remark`` says why. Errors are those of toys or sampling.

    In a cross-check, ``agrees`` says whether a calculator's answers are Newton's. It is None if it has none.
    """

    method: str
    limit: float | None = None
    limit_error: float | None = None
    expected_limit: float | None = None
    expected_limit_error: float | None = None
    lower: float | None = None
    lower_error: float | None = None
    upper: float | None = None
    upper_error: float | None = None
    z: float | None = None
    z_error: float | None = None
    failed: int | None = None
    remark: str = ""
    engine: str = ""
    source: str = ""
    agrees: bool | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Result):
    """The answers of several methods side by side, as `rooflow.compare_methods` returns them.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    cl
        The confidence level of the limits.
    answers
        One for each method, or two in a cross-check. Each has the ``limit``, the median ``expected_limit``,
        the one-sigma interval from ``lower`` to ``upper`` and the significance ``z``. Where one of these is
        None, the method has no such answer, and ``remark`` gives any reason.
    seed
        The seed of the toys and chains.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.compare_methods(rf.on_off(on=57, off=447, tau=10), methods="asymptotic")
    >>> round(result.answers[0].z, 1)
    1.7
    """

    poi: str
    cl: float
    answers: tuple[Answer, ...]
    seed: int

    @property
    def agrees(self) -> bool | None:
        """Whether every answer that a calculator gave in a cross-check is Newton's. None without any."""
        verdicts = [answer.agrees for answer in self.answers if answer.agrees is not None]
        return all(verdicts) if verdicts else None

    def title(self) -> str:
        return f"Answers for {self.poi}"

    def rows(self) -> Sequence[Sequence[str]]:
        def cell(answer: Answer, name: str) -> str:
            value, error = asdict(answer)[name], asdict(answer)[f"{name}_error"]
            return "-" if value is None else f"{value:.4g}" + ("" if error is None else f" +- {error:.2g}")

        names = ("limit", "expected_limit", "lower", "upper", "z")
        rows = [[a.method, *(cell(a, name) for name in names), a.remark] for a in self.answers]
        heading = ["method", f"{100 * self.cl:g}% limit", "expected", "68% from", "to", "Z", ""]
        if len({answer.engine for answer in self.answers}) > 1:
            labels = [("engine", "agrees"), *((a.engine, _VERDICTS[a.agrees]) for a in self.answers)]
            for row, (engine, verdict) in zip([heading, *rows], labels, strict=True):
                row[1:] = [engine, *row[1:-1], verdict, row[-1]]
        return [heading, *rows]

    def to_pandas(self) -> Any:
        """A row for each method; in a cross-check, for each method and ``engine``."""
        return frame_of(self.answers, Answer, "method")
