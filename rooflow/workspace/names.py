"""Names that RooFit cannot mistake for numbers, formulas or each other."""

import re
import unicodedata
from collections.abc import Iterable

MAX_LENGTH = 200


def safe_name(name: str) -> str:
    """The nearest ASCII identifier.

    >>> safe_name("2j bkg"), safe_name("a-b"), safe_name("Müller")
    ('x_2j_bkg', 'a_b', 'Muller')
    """
    if name.isascii() and name.isidentifier() and name[0] != "_":
        return name[:MAX_LENGTH]
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    text = re.sub(r"\W", "_", unaccented, flags=re.ASCII)[:MAX_LENGTH]
    return text if re.match(r"[A-Za-z]|_+[A-Za-z0-9]", text) else f"x_{text}"


class Names:
    """Hands out safe names, each once. ``taken`` are never handed out.

    >>> names = Names(["a_b"])
    >>> names.new("a-b"), names.new("a b"), names.new("c")
    ('a_b_2', 'a_b_3', 'c')
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._last_suffix = dict.fromkeys(taken, 1)

    def new(self, wanted: str) -> str:
        """A safe name like ``wanted`` that has not been given before."""
        name = stem = safe_name(wanted)
        while name in self._last_suffix:
            self._last_suffix[stem] += 1
            name = f"{stem}_{self._last_suffix[stem]}"
        self._last_suffix[name] = 1
        return name

    def new_for_all(self, wanted: Iterable[str]) -> dict[str, str]:
        """A name for each of ``wanted``. Those that are safe already have the first claim on themselves."""
        ordered = sorted(dict.fromkeys(wanted), key=lambda name: safe_name(name) != name)
        return {name: self.new(name) for name in ordered}
