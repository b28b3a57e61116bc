"""Every public name explains its parameters and its result in `help()`, and has an example."""

import dataclasses
import inspect
import re
from annotationlib import Format, get_annotations
from functools import cached_property

import pytest

import rooflow as rf
from rooflow import results

SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (rf, rf.plots, rf.stats, results)
    for name in module.__all__
    if callable(getattr(module, name, None))
}
FUNCTIONS = {name: item for name, item in PUBLIC.items() if not inspect.isclass(item)}
CLASSES = {name: item for name, item in PUBLIC.items() if inspect.isclass(item)}
# Users get these from functions and never construct them, so their fields are described as attributes.
RESULTS = {
    name: kind
    for name, kind in CLASSES.items()
    if name.startswith("rooflow.results.") or kind in (rf.stats.ExactTest, rf.stats.Interval)
}
CONSTRUCTED = {
    name: kind for name, kind in CLASSES.items() if name not in RESULTS and not issubclass(kind, Exception)
}


def own_bases(kind):
    """The class and those of its bases that rooflow defines."""
    return [base for base in kind.__mro__ if base.__module__.startswith("rooflow")]


def written_docstring(item):
    """The object's own docstring, but not the signature that a dataclass or a named tuple gets for one."""
    text = inspect.cleandoc(item.__doc__ or "")
    return "" if inspect.isclass(item) and text.startswith(f"{item.__name__}(") else text


def sections(text):
    """The bodies of a NumPy-style docstring's sections, by their headings."""
    _, *parts = SECTION.split(text)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def described(text, heading):
    """The names that a section lists with an indented description beneath them."""
    entries = re.findall(r"^(\S.*)\n +\S", sections(text).get(heading, ""), re.MULTILINE)
    return {name.strip(" *") for entry in entries for name in entry.partition(":")[0].split(",")}


def has_example(text):
    return ">>>" in sections(text).get("Examples", "")


def parameters(function):
    # Annotations are read as text, since they may name types that are imported only for type checkers.
    signature = inspect.signature(function, annotation_format=Format.STRING)
    return [name for name in signature.parameters if name not in ("self", "cls")]


def undescribed_parameters(function, text):
    return [name for name in parameters(function) if name not in described(text, "Parameters")]


def lacks_returns(function, text):
    annotations = get_annotations(inspect.unwrap(function), format=Format.STRING)
    return annotations.get("return") != "None" and not sections(text).get("Returns", "").strip()


def members(kind):
    """The public methods and properties by name, each with its docstring, which may be inherited."""
    found = {}
    for base in reversed(own_bases(kind)):
        for name, member in vars(base).items():
            member = getattr(member, "__func__", member)
            is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
            if is_code and not name.startswith("_"):
                inherited = found[name][1] if name in found else ""
                found[name] = member, written_docstring(member) or inherited
    return found


def method_faults(kind, name, member, text):
    if not text:
        return ["no docstring"]
    is_display = issubclass(kind, results.Result) and hasattr(results.Result, name)
    if is_display or not inspect.isfunction(member) or not parameters(member):
        return []
    faults = [f"{each} is not in Parameters" for each in undescribed_parameters(member, text)]
    if lacks_returns(member, text):
        faults.append("no Returns")
    if not (has_example(text) or has_example(written_docstring(kind))):
        faults.append("no Examples, nor on its class")
    return faults


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring(name):
    assert written_docstring(PUBLIC[name])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_explains_its_parameters_and_its_result(name):
    function = FUNCTIONS[name]
    text = written_docstring(function)
    assert undescribed_parameters(function, text) == []
    assert not lacks_returns(function, text)
    assert has_example(text)


@pytest.mark.parametrize("name", CONSTRUCTED)
def test_a_class_explains_its_constructor(name):
    kind = CONSTRUCTED[name]
    text = written_docstring(kind)
    assert undescribed_parameters(kind, text) == []
    assert has_example(text)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_explains_its_fields(name):
    kind = RESULTS[name]
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else kind._fields
    listed = {each for base in own_bases(kind) for each in described(written_docstring(base), "Attributes")}
    assert [field for field in fields if not field.startswith("_") and field not in listed] == []


@pytest.mark.parametrize("name", CONSTRUCTED | RESULTS)
def test_the_methods_of_a_class_explain_themselves(name):
    kind = CLASSES[name]
    faults = [
        f"{method}: {fault}"
        for method, (member, text) in members(kind).items()
        for fault in method_faults(kind, method, member, text)
    ]
    assert not faults, "\n".join(faults)
