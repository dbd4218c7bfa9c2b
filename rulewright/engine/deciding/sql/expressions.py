"""Conditions and values in SQL. NULL serves as false everywhere but under a negation."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import assert_never

from rulewright.engine.deciding.sql.dialects import Dialect
from rulewright.engine.deciding.sql.functions import dates, lists, numbers, patterns, texts
from rulewright.engine.deciding.sql.steps import Steps
from rulewright.engine.deciding.sql.syntax import LONGEST_CHAIN, Branch, call, case, fails, join, when
from rulewright.engine.deciding.sql.writer import Writer
from rulewright.engine.lowering.lower import LoweredRules
from rulewright.grammar import model as m
from rulewright.grammar.functions.dates import moment
from rulewright.grammar.functions.table import BY_KEY
from rulewright.grammar.operators import POWERS_OF_TEN
from rulewright.grammar.text.printer import identifier

MAX_FACTS = 10_000
FORMS = numbers.FORMS | texts.FORMS | dates.FORMS | lists.FORMS


class Expressions(Writer):
    """`names` holds the SQL that reads each attribute and step so far.

    A `Matches` is held as text, with a 1 for each leaf that is a candidate and a 0 for each other.
    """

    def __init__(self, plan: LoweredRules, dialect: Dialect, steps: Steps) -> None:
        super().__init__(dialect, steps)
        self.plan = plan
        self.names: dict[str, str] = {}

    def test(self, node: m.Condition) -> str:
        match node:
            case m.Compare(left, op, right):
                other = self.dialect.plain(right.value) if isinstance(right, m.Const) else self.value(right)
                return f"{self.value(left)} {'<>' if op == '!=' else op} {other}"
            case m.In(subject, values):
                return self.dialect.among(self.value(subject), values)
            case m.Missing(subject):
                return f"{self.value(subject)} IS NULL"
            case m.Not(m.Missing(subject)):
                return f"{self.value(subject)} IS NOT NULL"
            case m.Not(part):
                return self.shallow(fails(self.test(part)))
            case m.And(parts) | m.Or(parts):
                return self.shallow(join("AND" if isinstance(node, m.And) else "OR", list(map(self.test, parts))))
            case m.AtLeast(least, parts):
                return self.shallow(f"{join('+', [when(self.test(part), '1', '0') for part in parts])} >= {least}")
            case m.Atom():
                return self._among_facts(node)
            case _:
                assert_never(node)

    def value(self, node: m.Expr) -> str:
        match node:
            case m.Name(name):
                return self.names[name]
            case m.Const(value):
                return self.dialect.typed(value)
            case m.Arith():
                return self.shallow(self._arithmetic(node))
            case m.Call():
                return self.shallow(self._call(node))
            case m.If(test, then, otherwise):
                return self.shallow(f"({when(self.test(test), *self._alike([then, otherwise], self.plan.kind(node)))})")
            case m.Var() | m.Aggregate():
                raise self.dialect.refuse("a variable or an aggregate in a decision")
            case _:
                assert_never(node)

    def _call(self, node: m.Call) -> str:
        kind = self.plan.kind(node)
        match node:
            case m.Call("missing"):
                return self.gap(kind)
            case m.Call("moment", (m.Const(float() as instant), m.Const(float() as offset))):
                return dates.held(self, moment(instant, offset))
            case m.Call("abs" | "coalesce" as function, args):
                return call(function.upper(), *self._alike(args, kind))
            case m.Call("list", items):
                return lists.build(self, m.item_kind(kind), [self.short(self.value(item)) for item in items])
            case m.Call("pick", (position, *values)):
                branches = [Branch(str(at), value) for at, value in enumerate(self._alike(values, kind))]
                return case(branches, subject=self.value(position))
            case m.Call("pick_each", (matches, *values)):
                flags = self.short(self.value(matches))
                tests = [is_candidate(flags, at) for at in range(len(values))]
                each = [self.short(self.value(value)) for value in values]
                return when(f"{flags} IS NOT NULL", lists.build(self, m.item_kind(kind), each, tests))
            case m.Call("matches", (text, m.Const(str() as pattern))):
                return patterns.matches(self, self.value(text), pattern)
        return self._form(node)

    def _form(self, node: m.Call) -> str:
        """A function of the table, which is missing where an argument is unless it sees gaps."""
        args = [self.short(self.value(arg)) for arg in node.args]
        match node:
            case m.Call("round", (_, m.Const(int() | float() as places), *_)) if abs(places) < len(POWERS_OF_TEN):
                text = numbers.round_to(self, args[0], int(places), *args[2:])
            case _:
                text = FORMS[node.function](self, *args)
        if BY_KEY[node.function].sees_gaps:
            return text
        present = [f"{arg} IS NOT NULL" for arg, each in zip(args, node.args) if self.plan.may_be_missing(each)]
        text = when(join("AND", list(dict.fromkeys(present)), bare=True), text)
        # SQLite's parser has little room for a CASE in a CASE, which `shallow` does not count.
        return self.short(text) if self.engine == "sqlite" else text

    def _alike(self, nodes: Sequence[m.Expr], kind: str) -> list[str]:
        """Values of which one is taken. An empty list gets the others' kind."""
        empty = m.Call("list", ())
        return [lists.build(self, m.item_kind(kind), []) if node == empty else self.value(node) for node in nodes]

    def _arithmetic(self, node: m.Arith) -> str:
        total = self.value(node.operands[0])
        for count, (op, operand) in enumerate(zip(node.ops, node.operands[1:]), 1):
            if op == "/" and not _is_nonzero(operand):
                dividend, divisor = self.short(total), self.short(self.value(operand))
                total = when(f"{divisor} = 0", f"{dividend} * {self.dialect.typed(inf)}", f"{dividend} / {divisor}")
            else:
                total = f"{total} {op} {self.value(operand)}"
            if count % LONGEST_CHAIN == 0:
                total = self.steps.name("part", total)
        return self.dialect.not_nan(f"({total})") if self._may_be_nan(node) else f"({total})"

    def _may_be_nan(self, node: m.Arith) -> bool:
        """NaN must become NULL, since engines rank it above every number. This spares the plainest cases that."""
        if len(node.operands) == 2 and (_is_nonzero(node.operands[0]) or _is_nonzero(node.operands[1])):
            return False
        one_kind = node.ops[0] in "+-" or node.ops == "*"
        return not (one_kind and all(map(self._is_finite, node.operands)))

    def _is_finite(self, node: m.Expr) -> bool:
        match node:
            case m.Const() | m.Call("magnitude"):
                return True
            case m.Name(name):
                return name in self.plan.inputs
            case m.Call("abs", (inner,)):
                return self._is_finite(inner)
            case m.Arith((m.Const(int() | float() as factor), inner), "*"):
                return abs(factor) <= 1 and self._is_finite(inner)
        return False

    def _among_facts(self, node: m.Atom) -> str:
        facts = sorted(self.plan.facts[node.relation])
        if len(facts) > MAX_FACTS:
            relation = identifier(node.relation.rpartition("#")[0])
            raise self.dialect.refuse(f"{relation} has more than {MAX_FACTS:,} facts. Join it in as a column")
        args = [self.value(arg) for arg in node.args]
        if len(args) == 1:
            return self.dialect.among(args[0], [fact[0] for fact in facts])
        rows = [[self.dialect.among(arg, [value]) for arg, value in zip(args, fact)] for fact in facts]
        return join("OR", [join("AND", row) for row in rows])


def _is_nonzero(node: m.Expr) -> bool:
    return isinstance(node, m.Const) and node.value != 0


def is_candidate(flags: str, leaf: int) -> str:
    return f"SUBSTR({flags}, {leaf + 1}, 1) = '1'"
