"""Conditions and values in SQL. NULL serves as false everywhere but under a negation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from math import inf
from typing import assert_never

from rulewright.engine.deciding.sql.dialects import Dialect
from rulewright.engine.deciding.sql.steps import Steps
from rulewright.engine.deciding.sql.syntax import LONGEST_CHAIN, Branch, among, case, fails, join, when
from rulewright.engine.lowering.lower import LoweredRules
from rulewright.grammar import model as m
from rulewright.grammar.operators import POWERS_OF_TEN, TIDY_STEP
from rulewright.grammar.text.printer import identifier

MAX_FACTS = 10_000
MOST_ARGUMENTS = 100  # SQLite may take no more than 127 in a call.
SAFE_EXPONENT = 700  # PostgreSQL raises an error where EXP would overflow or underflow.
LONGEST_REPEATED = 60  # characters


class Expressions:
    """`names` holds the SQL that reads each attribute, score and decision so far."""

    def __init__(self, plan: LoweredRules, dialect: Dialect, steps: Steps) -> None:
        self.plan, self.dialect, self.steps = plan, dialect, steps
        self.names: dict[str, str] = {}

    def test(self, node: m.Condition) -> str:
        match node:
            case m.Compare(left, op, right):
                other = self.dialect.plain(right.value) if isinstance(right, m.Const) else self.value(right)
                return f"{self.value(left)} {'<>' if op == '!=' else op} {other}"
            case m.In(subject, values):
                return self._among(self.value(subject), values)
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
            case m.Call(function, args):
                return self.shallow(FORMS[function](self, *map(self.value, args)))
            case m.Var() | m.Aggregate():
                raise self.dialect.refuse("a variable or an aggregate in a decision")
            case _:
                assert_never(node)

    def shallow(self, sql: str) -> str:
        """The SQL, or a name for it if it nests too deeply for the engine to take it inside more."""
        if sql.count("(") <= self.dialect.deepest:
            return sql
        depth = max(accumulate((char == "(") - (char == ")") for char in sql))
        return sql if depth <= self.dialect.deepest else self.steps.name("part", sql)

    def short(self, sql: str) -> str:
        """The SQL, or a name for it if it is too long to repeat."""
        return sql if len(sql) <= LONGEST_REPEATED else self.steps.name("part", sql)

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
            return self._among(args[0], [fact[0] for fact in facts])
        rows = [[self._among(arg, [value]) for arg, value in zip(args, fact)] for fact in facts]
        return join("OR", [join("AND", row) for row in rows])

    def _among(self, subject: str, values: Sequence[m.Value]) -> str:
        return among(subject, [self.dialect.plain(value) for value in values])


def _is_nonzero(node: m.Expr) -> bool:
    return isinstance(node, m.Const) and node.value != 0


def _abs(sql: Expressions, value: str) -> str:
    return f"ABS({value})"


def _magnitude(sql: Expressions, value: str) -> str:
    size = sql.short(f"ABS({value})")
    return when(f"{size} = {sql.dialect.typed(inf)}", "0", size)


def _snap(sql: Expressions, value: str, tolerance: str) -> str:
    value = sql.short(value)
    return when(f"ABS({value}) <= {tolerance}", "0", value)


def _tidy(sql: Expressions, value: str, tolerance: str) -> str:
    value, tolerance, typed = sql.short(value), sql.short(tolerance), sql.dialect.typed
    step, most = f"{TIDY_STEP} * {tolerance}", POWERS_OF_TEN[-1]
    ends = [Branch(f"{step} >= 1", typed(1)), Branch(f"{step} <= {typed(1 / most)}", typed(most))]
    scale = sql.short(case(ends, f"POWER({typed(10)}, FLOOR(-LOG10({step})))"))
    rounded = f"ROUND({value} * {scale}) / {scale}"
    return when(f"ABS({rounded} - {value}) <= {tolerance}", rounded, value)


def _exp(sql: Expressions, value: str) -> str:
    value, typed = sql.short(value), sql.dialect.typed
    ends = [Branch(f"{value} > {SAFE_EXPONENT}", typed(inf)), Branch(f"{value} < -{SAFE_EXPONENT}", typed(0))]
    return case(ends, f"EXP({value})")


def _log(sql: Expressions, value: str) -> str:
    value = sql.short(value)
    return case([Branch(f"{value} > 0", f"LN({value})"), Branch(f"{value} = 0", sql.dialect.typed(-inf))])


def _logistic(sql: Expressions, log_odds: str) -> str:
    return f"(1 / (1 + {_exp(sql, f'(0 - {log_odds})')}))"


def _interpolate(sql: Expressions, value: str, *knots: str) -> str:
    value, points = sql.short(value), list(zip(knots[::2], knots[1::2]))
    branches = [Branch(f"{value} < {points[0][0]}", points[0][1])]
    for (x0, y0), (x1, y1) in pairwise(points):
        line = y0 if y0 == y1 else f"{y0} + ({value} - {x0}) / ({x1} - {x0}) * ({y1} - {y0})"
        branches.append(Branch(f"{value} < {x1}", line))
    return case([*branches, Branch(f"{value} IS NOT NULL", points[-1][1])])


def _greatest(sql: Expressions, *values: str) -> str:
    if len(values) > MOST_ARGUMENTS:
        values = _greatest(sql, *values[: len(values) // 2]), _greatest(sql, *values[len(values) // 2 :])
    function = "MAX" if sql.dialect.name == "sqlite" else "GREATEST"
    return f"{function}({', '.join(values)})" if len(values) > 1 else values[0]


# Each of `operators.FUNCTIONS`, from its arguments' SQL. A form that differs by engine asks `sql.dialect`.
FORMS: dict[str, Callable[..., str]] = {"abs": _abs, "magnitude": _magnitude, "snap": _snap, "tidy": _tidy}
FORMS |= {"exp": _exp, "log": _log, "logistic": _logistic, "interpolate": _interpolate, "greatest": _greatest}
