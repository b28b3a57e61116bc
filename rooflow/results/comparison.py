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
    """The upper limit at ``cl``, the one-sigma interval and the significance by each method."""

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
