"""Numbers for reading, rounded to their errors by the rule of the Particle Data Group."""

from math import isfinite

_PLAIN_FROM, _PLAIN_TO = -4, 6  # the powers of ten between which no exponent is written


def _last_place(error: float) -> int:
    """The power of ten of the last digit shown: errors up to 354 keep two."""
    digits, power = f"{error:.2e}".split("e")
    return int(power) - (float(digits) < 3.545)


def _raised(error: float) -> float:
    """An error from 950 on as 1000."""
    digits, power = f"{error:.2e}".split("e")
    return 10.0 ** (int(power) + 1) if float(digits) > 9.495 else error


def _rounded(numbers: list[float], place: int) -> tuple[list[str], str]:
    """Their digits, and the exponent that they share."""
    numbers = [round(float(number), -place) + 0.0 for number in numbers]
    power = int(f"{max(map(abs, numbers)):e}".split("e")[1])
    if _PLAIN_FROM <= power <= _PLAIN_TO:
        return [f"{number:.{max(-place, 0)}f}" for number in numbers], ""
    return [f"{number / 10.0**power:.{max(power - place, 0)}f}" for number in numbers], f"e{power:+03d}"


def figure(value: float | None, error: float | None = None) -> str:
    """A number, with its error if it has one.

    >>> figure(2283.1, 232), figure(0.827, 0.367), figure(0.827, 0.0971), figure(2.87e-7, 1.2e-8)
    ('2280 +- 230', '0.8 +- 0.4', '0.83 +- 0.10', '(2.87 +- 0.12)e-07')
    """
    if value is None:
        return "none"
    if error is None:
        return f"{value:.6g}"
    if not (isfinite(value + error) and error > 1e-12 * abs(value) and error > 1e-300):
        return f"{value:.6g} +- {error:.2g}"
    (own, spread), exponent = _rounded([value, _raised(error)], _last_place(_raised(error)))
    return f"({own} +- {spread}){exponent}" if exponent else f"{own} +- {spread}"


def asymmetric(value: float, down: float | None, up: float | None) -> str:
    """A number with its shifts down and up, of which the smaller sets the digits.

    >>> asymmetric(12.31, -7.53, 8.19), asymmetric(0.0312, -0.0312, 0.52)
    ('12 -8 +8', '0.031 -0.031 +0.520')
    """
    if (
        down is None
        or up is None
        or not (isfinite(value + down + up) and max(-down, up) > 1e-12 * abs(value))
    ):
        return f"{value:.6g} {pair(down, up)}"
    smaller, larger = sorted([abs(down), abs(up)])
    place = _last_place(smaller if smaller > 0.01 * larger else larger)
    (own, below, above), exponent = _rounded([value, abs(down), abs(up)], place)
    return f"({own} -{below} +{above}){exponent}" if exponent else f"{own} -{below} +{above}"


def errors(down: float | None, up: float | None) -> str:
    """The shifts of `asymmetric` alone.

    >>> errors(-0.444, 0.499)
    '-0.4 +0.5'
    """
    text = asymmetric(0.0, down, up)
    return pair(down, up) if text.startswith("(") else text.partition(" ")[2]


def pair(down: float | None, up: float | None) -> str:
    """A shift down and a shift up."""
    return " ".join("none" if shift is None else f"{shift:+.3g}" for shift in (down, up))
