"""Lowered tests as PMML's predicates, which have no `not`, and in which a test of a gap is unknown.

Negation is pushed down to the single tests. A predicate is then true just where our condition holds.
"""

from __future__ import annotations

from collections.abc import Callable

from rulewright.exporting.pmml.expressions import OPERATORS, Term, Translation, opposite
from rulewright.grammar import model as m
from rulewright.grammar.operators import NEGATED
from rulewright.grammar.values import spelt
from rulewright.interchange.xml import Element, add, set_text


class Predicates:
    """`derive` makes a boolean field of a test that no predicate can state, and gives its name."""

    def __init__(self, translation: Translation, derive: Callable[[Term], str]) -> None:
        self.translation, self.derive = translation, derive

    def write(self, parent: Element, condition: m.Condition | None, negated: bool = False) -> None:
        match condition:
            case None:
                add(parent, "True")
            case m.Not(part):
                self.write(parent, part, not negated)
            case m.And(parts) | m.Or(parts):
                needs_all = isinstance(condition, m.And) != negated
                if not parts:
                    add(parent, "True" if needs_all else "False")
                elif len(parts) > 1:
                    parent = add(parent, "CompoundPredicate", booleanOperator="and" if needs_all else "or")
                for part in parts:
                    self.write(parent, part, negated)
            case m.Missing(m.Name(name)):
                add(
                    parent,
                    "SimplePredicate",
                    field=self._field(name),
                    operator="isNotMissing" if negated else "isMissing",
                )
            case m.Compare(m.Name(name), op, m.Const(value)) if self._is_plain(name, (value,)):
                operator = OPERATORS[NEGATED[op] if negated else op]
                add(
                    self._or_gap(parent, name, negated),
                    "SimplePredicate",
                    field=self._field(name),
                    operator=operator,
                    value=value,
                )
            case m.In(m.Name(name), values) if values and self._is_plain(name, values):
                self._set(self._or_gap(parent, name, negated), name, values, negated)
            case _:
                test = self.translation.test(condition)
                field = self.derive(opposite(test) if negated else test)
                add(parent, "SimplePredicate", field=field, operator="equal", value=True)

    def _field(self, name: str) -> str:
        return self.translation.fields.get(name, name)

    def _is_plain(self, name: str, values: tuple[m.Value, ...]) -> bool:
        """Whether a predicate can hold these values. It reads them by the field's type, and an Array has no escapes."""
        attribute = self.translation.plan.inputs.get(name)
        if attribute and attribute.type == "integer":
            return all(isinstance(value, int) for value in values)
        return len(values) == 1 or not any(mark in str(value) for value in values for mark in '\\"')

    def _or_gap(self, parent: Element, name: str, negated: bool) -> Element:
        """Where to write a test, so that a negated one also holds for a gap."""
        if not negated or name in self.translation.complete:
            return parent
        either = add(parent, "CompoundPredicate", booleanOperator="or")
        add(either, "SimplePredicate", field=self._field(name), operator="isMissing")
        return either

    def _set(self, parent: Element, name: str, values: tuple[m.Value, ...], negated: bool) -> None:
        test = add(
            parent, "SimpleSetPredicate", field=self._field(name), booleanOperator="isNotIn" if negated else "isIn"
        )
        is_number = not isinstance(values[0], str | bool)
        items = (spelt(value) if is_number else f'"{spelt(value)}"' for value in values)
        set_text(add(test, "Array", n=len(values), type="real" if is_number else "string"), " ".join(items))
