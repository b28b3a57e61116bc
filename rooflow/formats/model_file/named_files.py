"""The files that a model file names, and the histograms in them."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rooflow.errors import unknown
from rooflow.formats.model_file.values import Reader, arguments
from rooflow.formats.model_file.yaml_tree import Node


def existing_file(node: Node, folder: Path) -> Path:
    path = folder / node.text()
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises for some names)
        raise node.error(f"there is no file {str(path)[:300]!r}; give a path relative to the model file")
    return path


class Histograms(ExitStack):
    """Those of ROOT files, each of which is opened once. A bare name is in the ``default`` file."""

    def __init__(self, folder: Path, default: Path | None = None) -> None:
        super().__init__()
        self._folder, self._default = folder, default
        self._files: dict[Path, tuple[Any, dict[str, None]]] = {}

    def is_named_by(self, node: Node) -> bool:
        if isinstance(node.content, str):
            return self._default is not None and not re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", node.content)
        return isinstance(node.content, dict) and "histogram" in node.content

    def read(self, node: Node) -> Any:
        readers: dict[str, Reader] = {
            "file": lambda item: existing_file(item, self._folder),
            "histogram": Node.text,
        }
        if isinstance(node.content, str):
            given = {"histogram": node.text()}
        else:
            given = arguments(node, readers, *["file"] * (self._default is None))
        path: Any = given.get("file", self._default)
        try:
            file, known = self._opened(path)
            found = file[given["histogram"]] if given["histogram"] in known else None
        except Exception as error:  # a damaged file can fail in any of uproot's decoders
            raise node.error(
                f"cannot read {path.name} ({type(error).__name__}); is it a complete ROOT file?"
            ) from None
        if found is None:
            raise node.error(unknown(f"histogram in {path.name}:", given["histogram"], known))
        return found

    def _opened(self, path: Path) -> tuple[Any, dict[str, None]]:
        import uproot

        if path not in self._files:
            file = self.enter_context(uproot.open(path, handler=uproot.MemmapSource))
            kinds = file.classnames(cycle=False).items()
            self._files[path] = (
                file,
                {key: None for key, kind in kinds if re.fullmatch(r"TH[123][A-Z]", kind)},
            )
        return self._files[path]
