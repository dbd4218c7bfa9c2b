"""A model's types, and its inputs as attributes. A structured input gives one for each part, such as `loan.rate`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

from rulewright.errors import did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import PHRASES, kind
from rulewright.interchange.dmn.draft import Draft
from rulewright.interchange.dmn.elements import Refusal, at, child, children, name_of, ours, text_of
from rulewright.interchange.feel import values as v
from rulewright.interchange.feel.names import is_renamed
from rulewright.interchange.feel.reading import Reader
from rulewright.interchange.feel.syntax import FeelError, spaced
from rulewright.interchange.feel.values import NULL, Scalar, Structure, Value
from rulewright.interchange.logic import ALWAYS, condition, every, negated
from rulewright.interchange.xml import Element

MAX_TYPE_DEPTH = 20

# FEEL's own types, and those that Camunda adds.
_TYPES = {"number": "number", "string": "text", "boolean": "boolean", "date": "date"}
_TYPES |= {"date and time": "timestamp", "dateTime": "timestamp"}
_TYPES |= {"integer": "integer", "long": "integer", "double": "number"}
_UNSTATED = ("", "Any", "any", "context", "list", "function")
_UNSUPPORTED = ("time", "dayTimeDuration", "yearMonthDuration", v.DAYS, v.MONTHS, "duration")


@dataclass(frozen=True)
class ItemType:
    """`base` is one of our types, another of FEEL's, or None. With `components` it is a structure."""

    base: Any = None
    allowed: tuple[Element, ...] = ()  # Lists of unary tests, all of which a value or an item must pass.
    components: Mapping[str, Element] = field(default_factory=dict)
    is_list: bool = False
    # Only our own exports state the rest.
    missing: tuple[m.Value, ...] = ()  # the codes for a gap
    is_cleaned: bool = False  # It is text that is not `verbatim`.
    known: tuple[m.Value, ...] = ()  # the values that an open domain lists


class Types:
    def __init__(self, root: Element, reader: Reader, draft: Draft) -> None:
        self._definitions = {name_of(each): each for each in children(root, "itemDefinition")}
        self._reader, self._draft = reader, draft
        self._enforced: set[tuple[str, str]] = set()  # an attribute's name, and tests that it always passes
        self._listed: dict[str, set[tuple[str, m.Value]]] = {}  # the constants in a list of tests, with their kinds

    def of(self, element: Element | None, depth: int = 0) -> ItemType:
        """The type that an element's `typeRef` names."""
        if element is None:
            return ItemType()
        inner = child(element, "typeRef")
        name = (element.get("typeRef", "") if inner is None else inner.text or "").strip()
        if name not in self._definitions:
            name = name.rpartition(":")[2]  # DMN 1.1 writes feel:number.
        if name in self._definitions:
            return self.defined(self._definitions[name], depth + 1)
        if name in _UNSTATED:
            return ItemType()
        if name not in _TYPES and name not in _UNSUPPORTED:
            raise Refusal(element, f'there is no type "{name}".{did_you_mean(name, [*self._definitions, *_TYPES])}')
        return ItemType(_TYPES.get(name, name))

    def defined(self, definition: Element, depth: int = 0) -> ItemType:
        if depth > MAX_TYPE_DEPTH:
            raise Refusal(definition, f"it is defined by itself, or through more than {MAX_TYPE_DEPTH} other types")
        components = {spaced(name_of(each)): each for each in children(definition, "itemComponent")}
        found = ItemType(components=components) if components else self.of(definition, depth)
        is_list = definition.get("isCollection") in ("true", "1")
        constraints = children(definition, "typeConstraint")
        if is_list and found.is_list:
            return ItemType("list of lists")
        if (is_list or found.is_list) and constraints:
            return ItemType("list with a type constraint")
        allowed = tuple(each for each in (*children(definition, "allowedValues"), *constraints) if text_of(each))
        base = "integer" if (found.base, ours(definition, "type")) == ("number", "integer") else found.base
        return replace(
            found,
            missing=found.missing + self._marked_values(definition, "missing"),
            is_cleaned=found.is_cleaned or ours(definition, "text") == "cleaned",
            known=found.known + self._marked_values(definition, "known"),
            base=base,
            allowed=found.allowed + allowed,
            is_list=is_list or found.is_list,
        )

    def _marked_values(self, definition: Element, mark: str) -> tuple[m.Value, ...]:
        text = ours(definition, mark) or ""
        with at(definition, text):
            values = tuple(v.scalar(each).constant for each in self._reader.listed(text) or ())
            if None in values:
                raise FeelError("only constants may be listed")
        return values

    def conformed(self, value: Value, declared: ItemType, element: Element) -> Value:
        """The value where its type allows it, and elsewhere null, as the standard says."""
        if isinstance(value, Structure) and declared.components and not value.listed:
            if lacking := [key for key in declared.components if key not in value.fields]:
                raise Refusal(element, f'its type has the component "{lacking[0]}", and its value does not')
            return value
        if value is NULL or declared.base is None or kind(declared.base) not in PHRASES:
            return value
        wanted = m.LIST_OF * declared.is_list + kind(declared.base)
        with at(element):
            held = v.scalar(value, wanted)
            if held is NULL or v.is_empty_list(held):
                return held
            if declared.is_list and held.kind == kind(declared.base):  # A lone value stands for a list of one.
                return v.choose(v.is_null(held), NULL, v.Items([self.allowed(held, declared.allowed)]))
            if held.kind != wanted:
                raise FeelError(f"its type is {PHRASES.get(wanted, wanted)}, and its value is {v.phrase(held)}")
        if declared.is_list or not declared.allowed:
            return value if isinstance(value, v.Items) else held
        return self.allowed(held, declared.allowed)

    def allowed(self, value: Scalar, lists: Sequence[Element]) -> Scalar:
        """The value where it passes these lists of tests, and elsewhere null."""
        for tests in lists:
            with at(tests, text := text_of(tests)):
                if value is not NULL and not self.enforces(value, text) and not self.always_passes(value, text):
                    value = v.scalar(v.choose(self._reader.tests(text, value, {}).true, value, NULL))
        return value

    def enforces(self, value: Value, tests: str) -> bool:
        """Whether this is an attribute whose declaration says what these tests do."""
        return (
            isinstance(value, Scalar) and isinstance(value.expr, m.Name) and (value.expr.name, tests) in self._enforced
        )

    def always_passes(self, value: Scalar, tests: str) -> bool:
        """Whether all that it is known to hold, but for null, passes these tests."""
        if value.values is None:
            return self._reader.tests(tests, replace(value, nullable=False), {}).true is True
        return all(self._passes(each, tests) for each in value.values)

    def _passes(self, constant: m.Value, tests: str) -> bool:
        """Whether a constant passes these tests. A long list is read once, and not again for each of its values."""
        if tests not in self._listed:
            listed = self._reader.listed(tests) or ()
            self._listed[tests] = {(each.kind, each.constant) for each in listed if isinstance(each, Scalar)}
        value = v.constant(constant)
        return (value.kind, constant) in self._listed[tests] or self._reader.tests(tests, value, {}).true is True

    def input(self, name: str, declared: ItemType, element: Element, narrowed: Mapping[str, Element]) -> Value:
        """Declare an input's attributes. `narrowed` has further tests for some of them, by name."""
        if name.count(".") > MAX_TYPE_DEPTH:
            return v.Unusable(f'"{name}" lies more than {MAX_TYPE_DEPTH} deep in its input, which is the limit')
        if declared.components and declared.is_list:
            return v.Unusable(f'the input "{name}" is a list of structures, which rules cannot hold')
        if declared.components:
            if declared.allowed:
                return v.Unusable(f'the input "{name}" has allowed values for a whole structure')
            parts = declared.components.items()
            fields = {key: self.input(f"{name}.{key}", self.defined(each), each, narrowed) for key, each in parts}
            return Structure(fields, null=None)
        if declared.base is None:
            return self.untyped(name, element)
        type: Any = m.LIST_OF * declared.is_list + declared.base
        if kind(type) not in PHRASES:
            return v.Unusable(f'the input "{name}" is of the type "{type}", which rules cannot hold')
        if declared.is_list and declared.allowed:
            return v.Unusable(f'the input "{name}" is a list whose items have allowed values, which rules cannot check')
        attribute = replace(_attribute(name, type), missing=declared.missing)
        unchecked = []
        for tests in (*declared.allowed, *([narrowed[name]] if name in narrowed else [])):
            with at(tests, text := text_of(tests)):
                attribute, is_exact = self._limited(attribute, text)
            if is_exact:
                self._enforced.add((name, text))
            else:
                unchecked.append(tests)
        if declared.is_cleaned:
            attribute = replace(attribute, verbatim=False)
        if declared.known and not attribute.values:
            attribute = replace(attribute, values=declared.known, open=True)
        value = self._draft.declare(attribute, element)
        return self._checked(value, name, unchecked, element) if unchecked else value

    def _checked(self, value: Scalar, name: str, lists: Sequence[Element], element: Element) -> Value:
        """An input whose allowed values no declaration can say. Two rules overlap on any other, which is a problem."""
        passes = every(self._reader.tests(text_of(tests), value, {}).true for tests in lists)
        rules = (
            m.Rule(ALWAYS, value.expr, f"{name} is read"),
            m.Rule(condition(negated(passes)), m.GAP, f"{name} is outside its allowed values"),
        )
        checked = self._draft.spare_name(f"{name} if allowed")
        self._draft.add(m.Decision(checked, rules, "unique"), element)
        self._enforced.update((checked, text_of(tests)) for tests in lists)
        return replace(value, expr=m.Name(checked))

    def untyped(self, name: str, element: Element) -> v.Untyped:
        def declare(path: str, shown: Any) -> Scalar:
            if path in self._draft.attributes:
                return v.of_attribute(self._draft.attributes[path])
            if shown not in PHRASES:
                raise FeelError(f'the input "{path}" has no type, and its use shows none. Give it a typeRef')
            return self._draft.declare(_attribute(path, shown), element)

        return v.Untyped(name, declare)

    def _limited(self, attribute: m.Attribute, text: str) -> tuple[m.Attribute, bool]:
        """The attribute with the domain or range nearest to these tests, and whether that says just what they do."""
        self._reader.tests(text, v.of_attribute(attribute), {})  # It refuses tests of another kind.
        takes_null = self._reader.tests(text, NULL, {}).true is True
        attribute = replace(attribute, optional=attribute.optional and takes_null)
        listed = [each for each in self._reader.listed(text) or () if each is not NULL]
        listed = [each for each in listed if not isinstance(each, Scalar) or each.constant not in attribute.missing]
        spans = list(map(_span, listed))
        if not spans or None in spans or attribute.type == "timestamp":
            return attribute, self.always_passes(v.of_attribute(attribute), text)
        if attribute.values or all(isinstance(each, Scalar) for each in listed):
            named = attribute.values or [each.constant for each in listed if isinstance(each, Scalar)]
            values = tuple(each for each in dict.fromkeys(named) if self._passes(each, text))
            if not values or attribute.low is not None or attribute.high is not None:
                return attribute, False
            return replace(attribute, values=values), True
        lows, highs = zip(*filter(None, spans))
        low = _tighter(max, attribute.low, None if None in lows else min(lows))
        high = _tighter(min, attribute.high, None if None in highs else max(highs))
        return replace(attribute, low=low, high=high), len(spans) == 1


def own_name(element: Element) -> str:
    """An element's name. If an export had to change that for FEEL, it is the one from before."""
    before = ours(element, "name")
    return before if before and is_renamed(before, name_of(element)) else name_of(element)


def _attribute(name: str, type: m.Type) -> m.Attribute:
    """Any input may be null, and FEEL tells "Rent" from "rent"."""
    return m.Attribute(name, type, optional=True, verbatim=type == "text")


def _tighter(pick: Callable[..., Any], one: Any, two: Any) -> Any:
    """The tighter of two lower or two upper ends, where None is no end."""
    return pick((end for end in (one, two) if end is not None), default=None)


def _span(test: Value) -> tuple[Any, Any] | None:
    """The least and the greatest value that pass a constant or a range of constants, with None for no end."""
    if isinstance(test, Scalar):
        return None if test.constant is None else (test.constant, test.constant)
    if not isinstance(test, v.Range):
        return None
    low = high = None
    for op, bound in test.bounds:
        if not isinstance(bound, Scalar) or bound.constant is None or op in ("=", "!="):
            return None
        if op in (">", ">="):
            low = bound.constant if op == ">=" else _neighbour(bound.constant, 1)
        else:
            high = bound.constant if op == "<=" else _neighbour(bound.constant, -1)
    return low, high


def _neighbour(value: Any, side: int) -> Any:
    """The next value on one side, since the ends of an attribute's range are within it."""
    return value + timedelta(days=side) if isinstance(value, date) else math.nextafter(value, side * math.inf)
