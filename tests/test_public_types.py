"""What editors and type checkers see of the public names."""

import ast
import inspect
import sys
import typing
from functools import cache, cached_property
from pathlib import Path

import pytest

import rulewright as rw
import rulewright.report

ROOT = Path(__file__).parent.parent
PACKAGES = {"rw": rw, "rw.networks": rw.networks, "rulewright.report": rulewright.report}
PUBLIC = {
    f"{prefix}.{name}": getattr(package, name) for prefix, package in PACKAGES.items() for name in package.__all__
}
NODES = {f"rw.model.{name}": value for name, value in vars(rw.model).items() if not name.startswith("_")}
PROTOCOLS = {"__call__", "__getitem__", "__iter__", "__enter__"}


def is_ours(value):
    return inspect.isclass(value) and value.__module__.startswith("rulewright.")


@cache
def checked_namespace(module_name):
    """A module's names as a type checker sees them, with those under `if TYPE_CHECKING`."""
    module = sys.modules[module_name]
    names = dict(vars(module))
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            for line in statement.body:
                if "pyspark" in ast.unparse(line):  # It is an extra that the tests do without.
                    names |= {alias.asname or alias.name: object for alias in line.names}
                else:
                    exec(ast.unparse(line), names)
    return names


def resolve(annotation, module_name):
    holder = type("Holder", (), {"__annotations__": {"it": annotation}})
    return typing.get_type_hints(holder, {}, checked_namespace(module_name))["it"]


def returns(function):
    for each in typing.get_overloads(function) or [function]:
        yield resolve(each.__annotations__.get("return", typing.Any), each.__module__)


def given_types(label, value):
    """Each type that a function returns, or that a class's methods, properties and fields give, with its label."""
    if inspect.isfunction(value):
        yield from ((label, hint) for hint in returns(value))
    for base in filter(is_ours, value.__mro__ if inspect.isclass(value) else ()):
        for name, annotation in inspect.get_annotations(base).items():
            if not name.startswith("_"):
                yield f"{label}.{name}", resolve(annotation, base.__module__)
        for name, member in vars(base).items():
            if isinstance(member, property | cached_property):
                member = member.fget if isinstance(member, property) else member.func
            member = inspect.unwrap(member)
            if inspect.isfunction(member) and (name in PROTOCOLS or not name.startswith("_")):
                yield from given_types(f"{label}.{name}", member)


def classes_in(hint):
    if is_ours(origin := typing.get_origin(hint) or hint):
        yield origin
    for argument in typing.get_args(hint):
        yield from classes_in(argument)


@pytest.fixture(scope="module")
def given():
    return [pair for label, value in (PUBLIC | NODES).items() if callable(value) for pair in given_types(label, value)]


def test_every_type_that_a_public_call_gives_is_exported(given):
    exported = set(filter(is_ours, (PUBLIC | NODES).values()))
    missing = {(label, each) for label, hint in given for each in classes_in(hint) if each not in exported}
    assert sorted(f"{label} gives {each.__module__}.{each.__name__}" for label, each in missing) == []


def test_no_public_call_gives_any(given):
    vague = {label for label, hint in given if hint is typing.Any or typing.Any in union_members(hint)}
    assert vague == set()


def union_members(hint):
    return typing.get_args(hint) if typing.get_origin(hint) is typing.Union else ()
