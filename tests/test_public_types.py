"""What editors and type checkers see of the public names."""

import ast
import inspect
import os
import re
import subprocess
import sys
import typing
from dataclasses import fields
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

import pytest

import rulewright as rw
import rulewright.report
from rulewright.extractors import keywords
from rulewright.extractors.actions.mining import Miner
from rulewright.extractors.learn import METHODS
from rulewright.extractors.networks.public import Design
from rulewright.extractors.networks.training import Trainer
from rulewright.grammar.keyed import Keyed
from rulewright.grammar.rulebook import AttributeKeywords


def is_ours(value):
    return inspect.isclass(value) and value.__module__.startswith("rulewright.")


ROOT = Path(__file__).parent.parent
PACKAGES = {"rw": rw, "rw.networks": rw.networks, "rulewright.report": rulewright.report}
PUBLIC = {
    f"{prefix}.{name}": getattr(package, name) for prefix, package in PACKAGES.items() for name in package.__all__
}
NODES = {f"rw.model.{name}": value for name, value in vars(rw.model).items() if is_ours(value)}
PROTOCOLS = {"__call__", "__getitem__", "__iter__", "__enter__"}


@cache
def checked_namespace(module_name):
    """A module's names as a type checker sees them, with those under `if TYPE_CHECKING`."""
    module = sys.modules[module_name]
    names = dict(vars(module))
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            exec(ast.unparse(statement.body), names)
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
            if member is Keyed.__getitem__:  # Its type depends on the key. The same field is typed as an attribute.
                continue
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
    vague = {label for label, hint in given if hint in (typing.Any, typing.Any | None)}
    assert vague == set()


def test_every_error_is_exported():
    pattern = re.compile(r"^class (\w+)\((?:Data|Rule|Limit)?Error\b", re.MULTILINE)
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "rulewright").rglob("*.py")]
    errors = {name for source in sources for name in pattern.findall(source)}
    assert "DataError" in errors
    assert errors - set(rw.__all__) == set()


def test_the_reference_page_lists_exactly_the_public_names():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`rw\.(\w+)", page)) == set(rw.__all__)


def parameters(function):
    return {name for name, each in inspect.signature(function).parameters.items() if each.kind != each.VAR_KEYWORD}


def field_names(*classes):
    return {field.name for each in classes for field in fields(each)}


def test_typed_keywords_are_those_that_the_calls_take():
    fits = [import_module(f"rulewright.extractors.methods.{method}").fit for method in METHODS]
    of_methods = set().union(*map(parameters, fits)) - parameters(rw.learn) - {"data"}
    expected = {
        keywords.MethodKeywords: of_methods,
        keywords.SeriesKeywords: (of_methods | parameters(rw.learn)) - parameters(rw.learn_series) - {"target"},
        keywords.NetworkKeywords: field_names(Design, Trainer),
        keywords.MiningKeywords: parameters(Miner) - parameters(rw.lowest_cost) - {"frame"},
        AttributeKeywords: field_names(rw.model.Attribute) - field_names(rw.model.Node) - {"name"},
    }
    assert {typed: set(typed.__annotations__) for typed in expected} == expected


def test_importing_the_package_loads_nothing_more():
    program = "import sys, rulewright; print(*sorted(name for name in sys.modules if name.startswith('rulewright')))"
    loaded = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True)
    assert loaded.stdout.split() == ["rulewright", "rulewright.lazy"]


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="'rulewright' has no attribute 'lern'"):
        _ = rw.lern
    assert "learn" in dir(rw)


# Each slip ends in the code of the error that mypy must give. No other line may have one.
PROGRAM = """
from pathlib import Path
from typing import assert_type

import rulewright as rw
from rulewright.report import report

rules = rw.learn(Path("loans.csv"), "risk", method="c45", confidence=0.1).declare("amount", flexible=True, cost=1)
engine, record = rw.Engine(rules), {"amount": 5000, "purpose": "car"}
try:
    result = engine.decide(record)
except rw.RuleError as error:
    assert_type(error.place, rw.Place | None)
assert_type(result, rw.Result)
assert_type(result.reasons()[0].text, str)
plans = engine.recommend(record, {"risk": "good"})
assert_type(plans[0].cost, float)
assert_type(plans[:2], tuple[rw.Plan, ...])
assert_type(engine.advise(record), rw.Advised)
assert_type(engine.sparql("ASK {}", format="json"), str)
assert_type(rw.check(engine)[0], rw.Finding)
assert_type(rw.mine_actions([record], "risk", "bad", "good")[0], rw.model.Action)
assert_type(rw.networks.train({"x": [1, 2]}, "risk", hidden=3), rw.networks.Network)
assert_type(report("loans.kb"), rw.Report)

rw.lern("loans.csv", "risk")  # attr-defined
rw.networks.trian("loans.csv", "risk")  # attr-defined
from rulewright.report import reprot  # attr-defined
rw.learn("loans.csv", "risk", max_term=5)  # call-arg
rw.learn("loans.csv", "risk", max_terms="5")  # arg-type
rw.evaluate(rules, rules)  # arg-type
rw.write_report(rules, None, "report.html", titel="Loans")  # call-arg
rules.declare("amount", flexibel=True)  # call-arg
engine.decide("amount=5000")  # arg-type
result.explian()  # attr-defined
result.problem.upper()  # union-attr
plans[0].cost + " euros"  # operator
"""


def test_mypy_passes_a_users_program_but_for_its_slips(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM, encoding="utf-8")
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    # Reading numpy and the other libraries would take most of the time, and the program uses none of them.
    quick = ["--no-site-packages", "--follow-imports=silent", "--cache-dir", os.devnull]
    command = [sys.executable, "-m", "mypy", "--strict", *quick, "program.py"]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    found = re.findall(r"^program\.py:(\d+): error: .*\[([\w-]+)\]$", checked.stdout, re.MULTILINE)
    lines = enumerate(PROGRAM.split("\n"), 1)
    planted = [(str(number), line.partition("  # ")[2]) for number, line in lines if "  # " in line]
    assert found == planted, checked.stdout + checked.stderr
