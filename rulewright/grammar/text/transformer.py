"""The parser's callbacks: one for each rule of `rules.lark`, which builds that rule's node."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import date, datetime
from typing import Any

from lark import Token, Transformer, v_args

from rulewright.errors import Place, RuleError
from rulewright.grammar import model as m
from rulewright.grammar import terms
from rulewright.grammar.build import type_of
from rulewright.grammar.functions.dates import timestamp_from_text
from rulewright.grammar.text.positions import as_condition, as_conditions, as_value, as_values

# The text and file being parsed. One parser serves all threads, so it cannot hold them itself.
SOURCE: ContextVar[tuple[str, str | None]] = ContextVar("source")
PREFIXES: ContextVar[dict[str, str]] = ContextVar("prefixes")  # those that are declared so far

_MOST_DIGITS = 40  # Room for leading zeros, but far below where `int` is slow or refuses.
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)")
_SIMPLE = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "`": "`"}

# A declaration's or rule's optional part: where it stands, and the fields that it sets.
Option = tuple[Place | None, dict[str, Any]]


def at(token: Any) -> Place:
    return Place(token.line, token.column, *SOURCE.get())


def undeclared(prefix: str) -> str:
    return (
        f'The prefix "{prefix}:" is not declared. Put a line before it such as: prefix {prefix}: <http://example.org/>.'
    )


def number_from(text: str) -> int | float | None:
    """The number that this text spells, or None if it is too large for a double or, being whole, for 64 bits."""
    if not text.removeprefix("-").isdigit():
        value = float(text)
        return None if math.isinf(value) else value
    return int(text) if len(text) <= _MOST_DIGITS and abs(int(text)) < 2**63 else None


def _unquote(text: str, token: Token) -> str:
    def unescape(found: re.Match[str]) -> str:
        code = found[1]
        if code in _SIMPLE:
            return _SIMPLE[code]
        if len(code) == 1 or 0xD800 <= int(code[1:], 16) <= 0xDFFF:
            raise RuleError(f"\\{code} is not an escape. Write a backslash as \\\\.", at(token))
        return chr(int(code[1:], 16))

    return _ESCAPE.sub(unescape, text[1:-1]) if "\\" in text else text[1:-1]


def _fields(options: Iterable[Option], refused: Iterable[str] = ()) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for place, fields in options:
        for word in fields:
            if word in merged or word in refused:
                raise RuleError("This is stated twice." if word in merged else f'"{word}" has no place here.', place)
        merged |= fields
    return merged


def _value(node: Any) -> Any:
    return node.value if isinstance(node, m.Const) else node


def _term(value: Any, place: Place | None) -> m.Const:
    return m.Const(value, place=place)


def _test(node: Any) -> m.Condition | None:
    return None if node is None else as_condition(node)


def _outcome(node: Any) -> Any:
    """A plain value is held bare. A timestamp is not, since every back end works one out."""
    return node.value if isinstance(node, m.Const) and not isinstance(node.value, datetime) else as_value(node)


def _option(field: str) -> Any:
    return lambda self, node: (node.place, {field: node.value})


@v_args(inline=True)
class Nodes(Transformer):
    def start(self, *statements: m.Node) -> list[m.Node]:
        return list(statements)

    # Names and values

    def name(self, token: Token) -> m.Name:
        return m.Name(_unquote(token, token) if token[0] == "`" else str(token), place=at(token))

    def label(self, token: Token | None) -> str | None:
        text = token and token[:-1].rstrip()
        return _unquote(text, token) if token and text and text[0] == "`" else text

    def variable(self, token: Token) -> m.Var:
        return m.Var(token[1:], place=at(token))

    def string(self, token: Token) -> m.Const:
        return m.Const(_unquote(token, token), place=at(token))

    def number(self, *tokens: Token) -> m.Const:
        value = number_from("".join(tokens))
        if value is None:
            raise RuleError("This number is too large. A long code belongs in quotes.", at(tokens[0]))
        return m.Const(value, place=at(tokens[0]))

    def infinity(self, token: Token) -> m.Const:
        return m.Const(float(token), place=at(token))

    def boolean(self, token: Token) -> m.Const:
        return m.Const(token == "true", place=at(token))

    def date(self, token: Token) -> m.Const:
        try:
            return m.Const(date.fromisoformat(token), place=at(token))
        except ValueError:
            raise RuleError(f"{token} is not a date. Write it as year-month-day.", at(token)) from None

    def iri(self, token: Token) -> m.Const:
        if token.value[0] == "<":
            return _term(terms.Iri(token.value[1:-1]), at(token))
        prefix, _, local = token.value.partition(":")
        if prefix not in PREFIXES.get():
            raise RuleError(undeclared(prefix), at(token))
        return _term(terms.Iri(PREFIXES.get()[prefix] + local), at(token))

    def tagged(self, text: m.Const, tag: Token) -> m.Const:
        return _term(terms.Literal(_value(text), language=tag[1:].lower()), text.place)

    def typed(self, text: m.Const, datatype: m.Const) -> m.Const:
        return _term(terms.typed(_value(text), str(datatype.value)), text.place)

    def prefix(self, opening: Token, iri: Token) -> m.Prefix:
        name, namespace = opening.split()[1].removesuffix(":"), iri[1:-1]
        if terms.STANDARD_PREFIXES.get(name, namespace) != namespace:
            raise RuleError(f'"{name}:" always stands for <{terms.STANDARD_PREFIXES[name]}>.', at(iri))
        PREFIXES.get()[name] = namespace
        return m.Prefix(name, namespace, place=at(opening))

    def timestamp(self, token: Token) -> m.Const:
        if (moment := timestamp_from_text(token)) is None:
            message = f"{token} is not a timestamp. Write it with its offset, as in 2026-03-02T10:15:00+01:00."
            raise RuleError(message, at(token))
        return m.Const(moment, place=at(token))

    def values(self, *values: m.Const) -> tuple[m.Value, ...]:
        return tuple(map(_value, values))

    # Expressions and conditions

    def gap(self, token: Token) -> m.Call:
        return m.Call(m.GAP.function, (), place=at(token))

    def items(self, *items: Any) -> m.Call:
        return m.Call("list", as_values(items), place=items[0].place if items else None)

    def conditional(self, word: Token, when: Any, then: Any, otherwise: Any) -> m.If:
        return m.If(as_condition(when), as_value(then), as_value(otherwise), place=at(word))

    def sum(self, *parts: Any) -> m.Arith:
        return m.Arith(as_values(parts[::2]), "".join(parts[1::2]), place=parts[0].place)

    product = sum

    def negative(self, minus: Token, operand: m.Expr) -> m.Expr:
        if isinstance(operand, m.Const) and type(operand.value) in (int, float):
            return m.Const(-_value(operand), place=at(minus))
        return m.Arith((m.Const(-1), as_value(operand)), "*", place=at(minus))

    def aggregate(self, function: Any, value: Any, where: Any) -> m.Aggregate:
        return m.Aggregate(function.value, as_value(value), as_condition(where), place=at(function))

    def aggregate_or_call(self, function: Any, *args: Any) -> m.Aggregate | m.Call:
        """`count(owes(?x))` is an aggregate, and `sum(amounts)` and `max(a, b)` are calls."""
        first = args[0]
        if len(args) == 1 and isinstance(first, m.Condition) and (function == "count" or not isinstance(first, m.Atom)):
            return m.Aggregate(function.value, None, as_condition(first), place=at(function))
        return m.Call(function.value, as_values(args), place=at(function))

    def compare(self, left: Any, op: Any, right: Any) -> m.Compare:
        return m.Compare(as_value(left), op.value, as_value(right), place=left.place)

    def member(self, subject: m.Expr, negated: Token | None, *values: m.Const) -> m.Condition:
        test = m.In(as_value(subject), tuple(map(_value, values)), place=subject.place)
        return m.Not(test, place=test.place) if negated else test

    def missing(self, subject: m.Expr, negated: Token | None) -> m.Condition:
        test = m.Missing(as_value(subject), place=subject.place)
        return m.Not(test, place=test.place) if negated else test

    def negated(self, word: Token, part: m.Condition) -> m.Not:
        return m.Not(as_condition(part), place=at(word))

    def conjunction(self, *parts: m.Condition) -> m.And:
        return m.And(as_conditions(parts), place=parts[0].place)

    def condition(self, *parts: m.Condition) -> m.Or:
        return m.Or(as_conditions(parts), place=parts[0].place)

    def at_least(self, word: Token, count: m.Const, *parts: m.Condition) -> m.AtLeast:
        return m.AtLeast(_value(count), as_conditions(parts), place=at(word))

    def atom(self, relation: m.Name, *args: m.Expr) -> m.Atom:
        return m.Atom(relation.name, as_values(args), place=relation.place)

    def named_atom(self, relation: m.Name, *parts: Any) -> m.Atom:
        keys = tuple(key.name for key in parts[::2])
        return m.Atom(relation.name, as_values(parts[1::2]), keys, place=relation.place)

    # Attributes

    low, high, step, called, unit, decimal = map(_option, ("low", "high", "step", "called", "unit", "decimal"))

    def gaps(self, *values: m.Const) -> Option:
        return values[0].place, {"missing": tuple(map(_value, values))}

    def code(self, value: m.Const, words: m.Const | None) -> tuple[m.Const, m.Const | None]:
        return value, words

    def codes(self, *codes: tuple[m.Const, m.Const | None]) -> Option:
        return codes[0][0].place, {"codes": tuple(m.Code(_value(value), _value(words)) for value, words in codes)}

    def percent(self, token: Token) -> Option:
        return at(token), {"percent": str(token)}

    def dates(self, token: Token) -> Option:
        return at(token), {"dates": str(token)}

    def flag(self, token: Token) -> Option:
        return at(token), {str(token): True}

    def direction(self, token: Token) -> Option:
        return at(token), {"direction": str(token)}

    def cost(self, cost: m.Const, per: m.Const | None) -> Option:
        return cost.place, {"cost": cost.value, "per": _value(per)}

    def costs(self, *prices: tuple[m.Const, ...]) -> Option:
        return prices[0][0].place, {"costs": tuple(tuple(map(_value, price)) for price in prices)}

    def price(self, *parts: m.Const) -> tuple[m.Const, ...]:
        return parts

    pair = price

    def bounds(self, floor: m.Const | None, ceiling: m.Const | None) -> Option:
        first = floor or ceiling
        return first.place if first else None, {"floor": _value(floor), "ceiling": _value(ceiling)}

    def reason(self, text: m.Const, code: m.Const | None) -> Option:
        return text.place, {"reason": m.Reason(_value(text), _value(code))}

    def domain(self, ordered: Token | None, *rest: Any) -> dict[str, Any]:
        values = tuple(map(_value, rest[:-1]))
        types = {type_of(value) for value in values}
        kind = "number" if types == {"integer", "number"} else type_of(values[0])
        return {"type": kind, "values": values, "open": bool(rest[-1]), "ordered": bool(ordered)}

    def column(self, name: m.Name, kind: Any, *options: Option) -> m.Attribute:
        domain = kind if isinstance(kind, dict) else {"type": " ".join(kind.split())}
        return m.Attribute(name.name, **domain, **_fields(options), place=name.place)

    def attribute(self, column: m.Attribute) -> m.Attribute:
        return column

    # Scores and decisions

    def line(self, points: m.Expr, when: m.Condition | None, reason: Option | None) -> m.Line:
        return m.Line(as_value(points), _test(when), reason[1]["reason"] if reason else None, place=points.place)

    def tree(self, word: Token, *rules: m.Rule) -> m.Line:
        return m.Line(m.Block(rules), place=at(word))

    def score(self, name: m.Name, *lines: m.Line) -> m.Score:
        return m.Score(name.name, lines, place=name.place)

    def let(self, name: m.Name, sign: Token, value: Any) -> m.Let:
        if sign != "=":
            raise RuleError('A "let" names a value: let ratio = debt / income.', at(sign))
        return m.Let(name.name, as_value(value), place=name.place)

    def outputs(self, *parts: Any) -> m.Outputs:
        return m.Outputs(tuple(key.name for key in parts[::2]), as_values(parts[1::2]), place=parts[0].place)

    def measure(self, word: Token, value: m.Const) -> Option:
        return at(word), {str(word): value.value}

    def seen(self, *pairs: tuple[m.Const, ...]) -> Option:
        return pairs[0][0].place, {"seen": tuple(tuple(map(_value, pair)) for pair in pairs)}

    def block(self, *rules: m.Rule) -> m.Block:
        return m.Block(rules)

    def rule(self, name: m.Name | None, word: Token, *rest: Any) -> m.Rule:
        parts: tuple[Any, ...] = rest if word == "if" else (None, *rest)
        when, then, *options = parts
        fields = _fields(options, refused=("uplift", "shift", "expected"))
        place = name.place if name else at(word)
        return m.Rule(_test(when), _outcome(then), name.name if name else None, **fields, place=place)

    def plain_rule(self, token: Token) -> m.Rule:
        return token.value

    def decision(self, name: m.Name, policy: Any, *body: Any) -> m.Decision:
        *parts, sealed = body
        seal = None if sealed is None else sealed.value
        rules = tuple(part for part in parts if isinstance(part, m.Rule))
        chances = tuple(part for part in parts if isinstance(part, m.Chance))
        return m.Decision(name.name, rules, policy.value if policy else "first", chances, seal, place=name.place)

    def chance(self, word: Token, *parts: Any) -> m.Chance:
        *classes, value = parts
        return m.Chance(tuple(map(_value, classes)), value and as_value(value), place=at(word))

    def relative_chance(self, word: Token, outcome: m.Const, value: m.Expr) -> m.Chance:
        return m.Chance((outcome.value,), as_value(value), "relative", place=at(word))

    def lone_chance(self, word: Token, outcome: m.Const, value: m.Expr) -> m.Chance:
        return m.Chance((outcome.value,), as_value(value), "alone", place=at(word))

    def curve(self, name: m.Name, value: Any, *knots: Any) -> m.Call:
        if name.name != "interpolate":
            raise RuleError("Only interpolate takes pairs, as in interpolate(x, 0: 10, 5: 20).", name.place)
        for knot in knots:
            if not (isinstance(knot, m.Const) and type(knot.value) in (int, float)):
                raise RuleError("The points of a curve are plain numbers.", knot.place)
        return m.Call(name.name, (as_value(value), *knots), place=name.place)

    def odds(self, word: Token, odds: m.Const, score: m.Expr, points: m.Const, doubling: m.Const) -> m.Call:
        return m.Call("odds", (as_value(score), odds, points, doubling), place=at(word))

    def rest(self, word: Token) -> None:
        return None

    # Relations

    def relation(self, name: m.Name, *columns: m.Attribute) -> m.Relation:
        return m.Relation(name.name, columns, place=name.place)

    def fact(self, atom: m.Atom) -> m.Fact:
        for arg in atom.args:
            if arg in (m.GAP, m.Name("missing")):
                raise RuleError("For a missing value, name the fact's other arguments and leave this out.", arg.place)
            if not isinstance(arg, m.Const):
                raise RuleError('A fact holds only values. Put text in quotes, or ask with "find".', arg.place)
        return m.Fact(atom, place=atom.place)

    def clause(self, head: m.Atom, body: m.Condition) -> m.Clause:
        return m.Clause(head, as_condition(body), place=head.place)

    def query(self, body: m.Condition, order: tuple[m.SortKey, ...] | None, limit: m.Const | None) -> m.Query:
        body = as_condition(body)
        if limit is None:
            return m.Query(body, order or (), place=body.place)
        if type(limit.value) is not int or limit.value < 0:
            raise RuleError('"limit" needs a whole number of 0 or more.', limit.place)
        return m.Query(body, order or (), limit.value, place=body.place)

    def ordering(self, *keys: m.SortKey) -> tuple[m.SortKey, ...]:
        return keys

    def sort_key(self, variable: Token, order: Token | None) -> m.SortKey:
        return m.SortKey(self.variable(variable), descending=order == "desc")

    # Actions and claims

    def band(self, low: m.Const, high: m.Const) -> m.Band:
        return m.Band(_value(low), _value(high), place=low.place)

    def change(self, name: m.Name, old: m.Node | None, new: m.Node) -> m.Change:
        return m.Change(name.name, _value(old), _value(new), place=name.place)

    def action(self, word: Token, name: m.Name | None, when: m.Condition | None, *rest: Any) -> m.Action:
        *changes, effect = (part for part in rest if isinstance(part, m.Change))
        measures = _fields(rest[len(changes) + 1 :])
        return m.Action(_test(when), tuple(changes), effect, name.name if name else None, **measures, place=at(word))

    def claim(self, kind: Any, name: str | None, when: m.Condition | None, then: m.Condition) -> m.Claim:
        return m.Claim(kind.value, _test(when), as_condition(then), name, place=at(kind))

    def monotone(self, word: Token, name: str | None, more: Any, attribute: m.Name, goal: m.Condition) -> m.Monotone:
        return m.Monotone(more.value, attribute, as_condition(goal), name, place=at(word))

    def cell(self, name: m.Name, value: m.Const | None = None) -> tuple[str, m.Value | None]:
        return name.name, _value(value)

    def example(self, word: Token, name: str | None, *rest: Any) -> m.Example:
        return m.Example(rest[:-1], as_condition(rest[-1]), name, place=at(word))
