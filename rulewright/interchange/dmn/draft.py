"""The statements that an import has made so far, with their names and the limits on their size."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count, islice

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import PHRASES
from rulewright.grammar.checking.statements import check
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import walk
from rulewright.interchange.dmn.elements import Refusal
from rulewright.interchange.feel import values as v
from rulewright.interchange.feel.syntax import FeelError
from rulewright.interchange.feel.values import NULL, Scalar, Structure, Value
from rulewright.interchange.logic import condition, every
from rulewright.interchange.xml import Element

MAX_EXPRESSION = 50_000  # nodes, once the tests for null and for zero are written out
MAX_COPIED = 200_000  # What repeated calls may copy from business knowledge models: nodes, and characters of FEEL.
CALL_SIZE = 40  # A call itself takes about as long as reading this many characters.
MAX_ATTRIBUTES = 10_000


class Draft:
    """Statements in an order in which each reads only earlier ones, but for attributes, which come first."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.attributes: dict[str, m.Attribute] = {}
        self.statements: list[m.Statement] = []
        self.calls: list[Element] = []  # The business knowledge models that are being copied, outermost first.
        self._sources: dict[str, Element] = {}
        self._taken = set(reserved)
        self._rule_names: set[str] = set()
        self._next_number: dict[str, count[int]] = {}
        self._copied = 0
        self._times_called: Counter[Element] = Counter()

    def spare_name(self, wanted: str) -> str:
        """Take this name, or the same with the next free number after it."""
        name = wanted
        while name in self._taken:
            name = f"{wanted} {next(self._next_number.setdefault(wanted, count(2)))}"
        self._taken.add(name)
        return name

    def defines(self, name: str) -> bool:
        return name in self._sources

    def take_rule_name(self, name: str) -> bool:
        """Take a name for a rule, and say whether it was free."""
        free = name not in self._rule_names
        self._rule_names.add(name)
        return free

    def declare(self, attribute: m.Attribute, element: Element) -> Scalar:
        if len(self.attributes) >= MAX_ATTRIBUTES:
            raise Refusal(
                element, f"the inputs have more than {MAX_ATTRIBUTES:,} parts, which is the limit", is_limit=True
            )
        self.attributes[attribute.name] = attribute
        self._sources[attribute.name] = element
        self._taken.add(attribute.name)
        return v.of_attribute(attribute)

    def add(self, statement: m.Score | m.Let | m.Decision, element: Element) -> None:
        self.statements.append(statement)
        self._sources[statement.name] = element

    def enter(self, logic: Element) -> None:
        """Start to copy what a call names."""
        self.calls.append(logic)
        self._times_called[logic] += 1
        self.charge(CALL_SIZE)

    def charge(self, size: int) -> None:
        """Count what a call copies again, since calls within calls can double the rules at each level."""
        if self.calls and self._times_called[self.calls[-1]] > 1:
            self._copied += size
        if self._copied > MAX_COPIED:
            fault = f"each call copies it, and the copies pass the limit of {MAX_COPIED:,} characters and terms"
            raise Refusal(self.calls[0], fault, is_limit=True)

    def admit(self, node: m.Node, element: Element) -> None:
        """Refuse an expression or a condition that is too large, or that would not mean here what it does in FEEL."""
        size = 0
        for size, each in enumerate(walk(node)):
            if size > MAX_EXPRESSION:
                raise Refusal(
                    element, f"as a rule it has more than {MAX_EXPRESSION:,} terms, which is the limit", is_limit=True
                )
            match each:
                case m.Compare(m.Name(name), _, m.Const(str() as text)) if not text.strip():
                    self._refuse_blank(name, element)
                case m.In(m.Name(name), values) if any(isinstance(x, str) and not x.strip() for x in values):
                    self._refuse_blank(name, element)
        self.charge(size)

    def _refuse_blank(self, name: str, element: Element) -> None:
        if name in self.attributes:
            raise Refusal(element, f'it tests "{name}" for empty text, which a record gives as null. Test for null')

    def as_outcome(self, value: Value, element: Element) -> Scalar:
        """The value as one that a rule can give."""
        result = v.scalar(value)
        if result is not NULL and result.kind not in PHRASES:
            raise FeelError(f"rules cannot hold {v.phrase(result)}. Take its days, months or years")
        self.admit(result.expr, element)
        return result

    def named(self, value: Value, wanted: str, element: Element) -> Value:
        """The value by a name of its own, unless it is as short as one, so that reading it twice copies nothing."""
        match value:
            case Structure(fields, decision=None):
                parts = {key: self.named(field, f"{wanted}.{key}", element) for key, field in fields.items()}
                self.charge(len(parts))
                return replace(value, fields=parts)
            case v.Items(items):
                self.charge(len(items))
                return v.Items([self.named(item, f"{wanted} item", element) for item in items])
            case v.Truth():
                return self.named(v.scalar(value), wanted, element)
            case Scalar(expr) if value is not NULL and not isinstance(expr, m.Name | m.Const):
                self.admit(expr, element)
                name = self.spare_name(wanted)
                self.add(m.Let(name, expr), element)
                return replace(value, expr=m.Name(name))
        return value

    def decide(self, decision: m.Decision, gives: Sequence[dict[str | None, Scalar]], element: Element) -> Value:
        """Add a decision, and give it as other expressions read it. `gives` has each rule's outputs by name."""
        self.add(decision, element)
        collects = decision.policy == "collect"
        always_fires = any(rule.when is None and not isinstance(rule.then, m.Block) for rule in decision.rules)
        if None in gives[0]:
            return _output(decision.name, [each[None] for each in gives], collects, always_fires)
        fields: dict[str, Value] = {}
        for part in map(str, gives[0]):
            name = f"{decision.name}_{part}"
            self._taken.add(name)
            fields[part] = _output(name, [each[part] for each in gives], collects, always_fires)
        null = every([not (collects or always_fires), m.Missing(m.Name(decision.name))])
        return Structure(fields, null, collects, decision.name)

    def rulebook(self) -> Rulebook:
        """The checked rules."""
        statements = (*self.attributes.values(), *self.statements)
        rulebook = Rulebook(statements)
        if _fault(rulebook) is None:
            return rulebook
        # These statements have no places, so find the first with which the check fails.
        first = bisect_left(range(len(statements)), True, key=lambda i: bool(_fault(Rulebook(statements[: i + 1]))))
        fault = str(_fault(Rulebook(statements[: first + 1])))
        raise Refusal(self._sources[getattr(statements[first], "name", "")], f"it makes no valid rule. {fault}")


def _fault(rulebook: Rulebook) -> str | None:
    try:
        check(rulebook)
    except RuleError as error:
        return error.message
    return None


def is_short(value: Scalar | v.Truth, nodes: int) -> bool:
    """Whether it has no more than this many nodes."""
    node = value.expr if isinstance(value, Scalar) else condition(value.true)
    return not any(islice(walk(node), nodes, None))


def outcome(outputs: dict[str | None, Scalar]) -> m.Outcome | m.Computed:
    """What a rule ends in. A lone output is under None."""
    if None not in outputs:
        return m.Outputs(tuple(map(str, outputs)), tuple(each.expr for each in outputs.values()))
    only = outputs[None]
    return only.expr if only.constant is None or only.kind == "timestamp" else only.constant


def _output(name: str, given: Sequence[Scalar], collects: bool, always_fires: bool) -> Scalar:
    """One output of a decision, with what its rules' values show of its kind and its possible values."""
    present = [each for each in given if each is not NULL]
    if not present and not collects:
        return NULL
    typed = [each for each in present if not v.is_empty_list(each)] or present  # An empty list shows no kind.
    kind = typed[0].kind if typed else "number"
    known = [each.values for each in present if each.values is not None]
    values = frozenset().union(*known) if len(known) == len(present) else None
    if collects:
        return Scalar(m.Name(name), m.LIST_OF + kind, nullable=False, values=values, collected=True)
    return Scalar(m.Name(name), kind, not always_fires or any(each.nullable for each in given), values)
