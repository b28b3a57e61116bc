"""C++ functions for formulas: stored in the workspace, and compiled only when the user asks.

A model's macros share a namespace that is named after their text. So an edited macro takes effect in
a running session, and a saved model never calls another function that happens to have the same name.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from rooflow._files import read_text
from rooflow._root import quiet, root
from rooflow._types import FilePath, RootObject
from rooflow.errors import ModelError
from rooflow.workspace.names import safe_name
from rooflow.workspace.root_model import RootModel

STORED_SOURCE = "rooflow_macros_v1"

_COMMENT_OR_STRING = re.compile(r'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"')
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include\b.*\n", re.MULTILINE)
_FUNCTION = re.compile(r"\b(?:double|Double_t|float|auto)\s+([A-Za-z_]\w*)\s*\(", re.ASCII)

_compiled: set[str] = set()


def add_macros(workspace: RootObject, paths: Iterable[FilePath]) -> dict[str, str]:
    """Compile C++ files and store their source in the workspace.

    Returns
    -------
    dict
        For each function that they define, the name by which a formula must call it.
    """
    files = [(safe_name(Path(path).stem) + ".cc", read_text(path) + "\n") for path in paths]
    if not files:
        return {}
    body = "".join(f'#line 1 "{name}"\n{text}' for name, text in files)
    namespace = "rooflow_" + hashlib.sha256(body.encode()).hexdigest()[:12]
    code = _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0][0] == '"' else " ", body)
    # Headers must first be read outside the namespace; their guards then skip the copies inside.
    includes = "".join(_INCLUDE.findall(code))
    guard = namespace.upper()
    source = f"#ifndef {guard}\n#define {guard}\n{includes}namespace {namespace} {{\n{body}}}\n#endif\n"
    _compile(source)
    workspace.Import(root().TNamed(STORED_SOURCE, source))
    return {name: f"{namespace}::{name}" for name in _FUNCTION.findall(code)}


def macro_source(workspace: RootObject) -> str | None:
    """The C++ that a workspace carries, if any."""
    stored = workspace.genobj(STORED_SOURCE)
    return str(stored.GetTitle()) if stored else None


def compile_macros(workspace: RootObject) -> None:
    """Compile the C++ that a workspace carries, once per process. This runs the file author's code."""
    if (source := macro_source(workspace)) is not None:
        _compile(source)


def require_compiled(workspace: RootObject) -> None:
    """Refuse a workspace whose C++ is not compiled. Call this before copying or evaluating one."""
    source = macro_source(workspace)
    if source is not None and source not in _compiled:
        raise ModelError(
            f"workspace {workspace.GetName()!r} carries C++ macros, which are compiled only when asked; "
            "if you trust the file, load it with compile_macros=True (--compile-macros in a command)"
        )


def checked_copy(model: RootModel) -> RootModel:
    """Copy a model, which compiles its formulas and so needs its macros."""
    require_compiled(model.workspace)
    with quiet():
        return model.copy()


def _compile(source: str) -> None:
    if source in _compiled:
        return
    with quiet() as log:
        if not root().gInterpreter.Declare(source):
            errors = re.findall(r"^.*\berror: .*$", log.text(), re.MULTILINE)
            raise ModelError(f"a macro does not compile: {'; '.join(errors[:3])[:600]}; correct its C++")
    _compiled.add(source)
