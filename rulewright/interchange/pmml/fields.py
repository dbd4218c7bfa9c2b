"""A PMML model's fields as attributes and `let`s."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from rulewright.errors import LimitError
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.interchange.pmml.budget import Budget
from rulewright.interchange.pmml.elements import (
    CHECKSUM,
    CLEANS,
    KNOWN,
    TYPES,
    checksum,
    child,
    children,
    fault,
    first_child,
    marks,
    number,
    required,
    unsupported,
    value,
)
from rulewright.interchange.xml import Element
from rulewright.records.names import free_name

MOST_DERIVATIONS = 40  # How many fields deep one may be derived, which also ends a circle of them.


class Field(NamedTuple):
    """A value with its type. One that is `single` is held in 32 bits, and so rounded before it is tested."""

    expr: m.Expr
    kind: m.Type
    single: bool = False


class Fields:
    """Reads each field when it is first used, so that one which the model does not use cannot be refused."""

    def __init__(self, root: Element, model: Element, read: Callable[[Fields, Element], Field]) -> None:
        self._read = read  # for the expression of a derived field
        self.data = _by_name(children(child(root, "DataDictionary"), "DataField"))
        self.mining = _by_name(children(child(model, "MiningSchema"), "MiningField"))
        derived = (child(root, "TransformationDictionary"), child(model, "LocalTransformations"))
        self.derived = _by_name(each for parent in derived for each in children(parent, "DerivedField"))
        self.outputs = _by_name(children(child(model, "Output"), "OutputField"))
        self.attributes: dict[str, m.Attribute] = {}
        self.lets: dict[str, m.Let] = {}
        self.known: dict[str, Field] = {}
        self.may_give_nothing: set[str] = set()  # the decisions in which no rule may fire, or one may compute a gap
        self.budget = Budget(root)
        self._depth = 0
        self._domains: dict[str, frozenset[m.Value]] = {}
        self._let_may_be_missing: dict[str, bool] = {}  # Lets that read each other twice would double the work.
        self._required: set[str] = set()

    def free_name(self, name: str) -> str:
        return free_name(name, ChainMap[str, Any](self.data, self.derived, self.outputs, self.lets))

    def domain(self, attribute: m.Attribute) -> frozenset[m.Value]:
        if attribute.name not in self._domains:
            self._domains[attribute.name] = frozenset(attribute.values)
        return self._domains[attribute.name]

    def field(self, user: Element, setting: str = "field") -> Field:
        """The field that an element names."""
        name = required(user, setting)
        if name in self.known:
            return self.known[name]
        if self._depth > MOST_DERIVATIONS:
            raise LimitError(f'the field "{name}" is derived from itself, or more than {MOST_DERIVATIONS} fields deep.')
        self._depth += 1
        if name in self.derived:
            self.known[name] = self._define(self.derived[name])
        elif name in self.data and name in self.mining:
            self.known[name] = self._input(self.data[name], self.mining[name])
        elif name in self.outputs:
            raise unsupported(self.outputs[name], "feature")
        else:
            raise fault(user, f'names "{name}", which is no field of the model')
        self._depth -= 1
        return self.known[name]

    def _define(self, element: Element) -> Field:
        """A derived field or a computed output. One that only renames or retypes another field is that field."""
        for mark in marks(element, CLEANS):
            read = dict.fromkeys(each.get("field") for each in element.iter("{*}FieldRef"))
            steps = [*(self.derived[name] for name in read if name in self.derived), element]
            if [each.get("value") for each in marks(element, CHECKSUM)] != [checksum(steps)]:
                raise fault(element, "was exported to trim text, and has been edited. Make that change in the rules")
            return self._cleaned(self.field(mark, "value"), element)
        found = self.expression(first_child(element))
        kind = self.type_of(element, found.kind)
        if kind != found.kind and (found.kind, kind) not in (("integer", "number"), ("number", "integer")):
            raise unsupported(element, "dataType")
        single = found.single or element.get("dataType") == "float"
        expr = found.expr if isinstance(found.expr, m.Name) else self.let(required(element, "name"), found.expr)
        return Field(expr, kind, single)

    def _cleaned(self, given: Field, element: Element) -> Field:
        """The input behind a field that an export made only to trim text, which an attribute does by itself."""
        name = given.expr.name if isinstance(given.expr, m.Name) else ""
        if name not in self.attributes or given.kind != "text":
            raise unsupported(element)
        attribute = replace(self.attributes[name], verbatim=False)
        known = tuple(dict.fromkeys(required(each, "value") for each in marks(element, KNOWN)))
        if known and not attribute.values:
            attribute = replace(attribute, values=known, open=True)
        self.attributes[name] = attribute
        return given

    def let(self, name: str, expr: m.Expr) -> m.Name:
        self.lets[name] = m.Let(name, expr)
        return m.Name(name)

    def type_of(self, element: Element, default: m.Type = "text") -> m.Type:
        if (spelt := element.get("dataType")) not in (None, *TYPES):
            raise unsupported(element, "dataType")
        return TYPES[spelt] if spelt else default

    def may_be_missing(self, expr: m.Expr) -> bool:
        self.budget.spend(1)
        match expr:
            case m.Const():
                return False
            case m.Name(name) if name in self.attributes:
                return self.attributes[name].optional
            case m.Name(name) if name in self.lets:
                if name not in self._let_may_be_missing:
                    self._let_may_be_missing[name] = self.may_be_missing(self.lets[name].value)
                return self._let_may_be_missing[name]
            case m.Name(name):  # the model's own value, or an output
                return name in self.may_give_nothing
            case m.Call("coalesce", args):
                return all(map(self.may_be_missing, args))
            case m.Call("clip" | "abs" | "exp" | "min" | "max" | "interpolate", args):
                return any(map(self.may_be_missing, args))
            case m.Arith((dividend, m.Const(divisor)), "/") if divisor:
                return self.may_be_missing(dividend)
            case m.Arith((m.Const(dividend), divisor), "/") if dividend:
                return self.may_be_missing(divisor)
            case m.Arith(operands, ops) if "/" not in ops:
                return any(map(self.may_be_missing, operands))
            case m.If(_, then, otherwise):
                return self.may_be_missing(then) or self.may_be_missing(otherwise)
        return True

    def require(self, expr: m.Expr) -> None:
        """Make a gap a problem in each attribute without which this has no value."""
        self.budget.spend(1)
        match expr:
            case m.Name(name) if name in self.attributes:
                self.attributes[name] = replace(self.attributes[name], optional=False)
                self._let_may_be_missing.clear()
            case m.Name(name) if name in self.lets and name not in self._required:
                self._required.add(name)
                self.require(self.lets[name].value)
            case m.Arith(parts) | m.Call("clip" | "abs" | "exp" | "log" | "sqrt" | "power" | "interpolate", parts):
                for part in parts:
                    self.require(part)

    def _input(self, data: Element, mining: Element) -> Field:
        """An attribute, and the value that the model makes of it."""
        name, kind = required(data, "name"), self.type_of(data)
        attribute = _valid_values(data, m.Attribute(name, kind, verbatim=kind == "text"))
        expr: m.Expr = m.Name(name)
        for code in attribute.code_values:  # PMML compares it and computes with it, as with any number.
            expr = m.If(build.compare(name, "=", code), m.Const(code), expr)
        treatment = mining.get("invalidValueTreatment", "returnInvalid")
        if treatment != "returnInvalid":
            if attribute.codes:
                raise unsupported(mining, "invalidValueTreatment")
            valid = _validity(attribute)
            attribute = replace(attribute, low=None, high=None, open=bool(attribute.values))
            if valid and treatment == "asMissing":
                expr = m.If(valid, expr, m.GAP)
            elif valid and treatment == "asValue":
                other = m.Const(value(mining, required(mining, "invalidValueReplacement"), kind))
                expr = m.If(build.any_of((valid, m.Missing(expr))), expr, other)
        if (outliers := mining.get("outliers", "asIs")) != "asIs":
            low, high = m.Const(number(mining, "lowValue")), m.Const(number(mining, "highValue"))
            if outliers == "asExtremeValues":
                expr = m.Call("clip", (expr, low, high))
            else:
                expr = m.If(m.And((m.Compare(expr, ">=", low), m.Compare(expr, "<=", high))), expr, m.GAP)
        if (filler := mining.get("missingValueReplacement")) is not None:
            expr = m.Call("coalesce", (expr, m.Const(value(mining, filler, kind))))
        self.attributes[name] = replace(attribute, optional=mining.get("missingValueTreatment") != "returnInvalid")
        if not isinstance(expr, m.Name):
            expr = self.let(self.free_name(f"{name}_used"), expr)
        return Field(expr, kind, data.get("dataType") == "float")

    def not_in(self, test: m.In) -> m.Condition:
        """Where a value is present, and not in the set."""
        if len(test.values) == 1:
            return m.Compare(test.subject, "!=", m.Const(test.values[0]))
        return (
            m.And((m.Not(test), m.Not(m.Missing(test.subject)))) if self.may_be_missing(test.subject) else m.Not(test)
        )

    def expression(self, element: Element) -> Field:
        return self._read(self, element)

    def statements(self, others: list[m.Statement]) -> list[m.Statement]:
        """These statements, after the attributes and `let`s that were used, as the document orders its inputs."""
        return [*(self.attributes[name] for name in self.data if name in self.attributes), *self.lets.values(), *others]


def _by_name(elements: Iterable[Element]) -> dict[str, Element]:
    return {required(each, "name"): each for each in elements}


def _valid_values(data: Element, attribute: m.Attribute) -> m.Attribute:
    """The attribute with a DataField's domain, range and missing codes. A lone number beside a range is a code."""
    listed: dict[str, list[m.Value]] = {"valid": [], "missing": []}
    for each in children(data, "Value"):
        text, role = required(each, "value"), each.get("property", "valid")
        if role not in listed:
            raise unsupported(each, "property")
        if role == "valid" or attribute.type == "text" or any(map(str.isdigit, text)):
            listed[role].append(value(each, text, attribute.type))
        else:
            listed[role].append(text)  # a word for a gap, such as NaN
    attribute = replace(attribute, missing=tuple(dict.fromkeys(each for each in listed["missing"] if each != "")))
    intervals = children(data, "Interval")
    if not intervals:
        is_listed = attribute.type != "boolean" and data.get("optype") != "continuous"
        return replace(attribute, values=tuple(dict.fromkeys(listed["valid"])) if is_listed else ())
    points = [each for each in intervals[1:] if each.get("leftMargin") == each.get("rightMargin", "")]
    if len(points) < len(intervals) - 1:
        raise fault(data, "has several intervals, and an attribute has one range")
    interval = intervals[0]
    low = number(interval, "leftMargin") if interval.get("leftMargin") else None
    high = number(interval, "rightMargin") if interval.get("rightMargin") else None
    closure = required(interval, "closure")
    if (low is not None and not closure.startswith("closed")) or (high is not None and not closure.endswith("Closed")):
        raise fault(interval, "leaves out an end, and an attribute's range holds both")
    codes = tuple(m.Code(number(each, "leftMargin")) for each in points)
    return replace(attribute, low=low, high=high, codes=codes)


def _validity(attribute: m.Attribute) -> m.Condition | None:
    """Where an attribute's value is in its domain or its range."""
    if attribute.values:
        return build.one_of(attribute.name, attribute.values)
    ends: list[tuple[m.Operator, m.Value | None]] = [(">=", attribute.low), ("<=", attribute.high)]
    return build.all_of(build.compare(attribute.name, op, end) for op, end in ends if end is not None)
