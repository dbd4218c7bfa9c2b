"""What one cell says: a test of its column's subject, a value, or a piece of rule text.

Tests are spelt as in DMN, but each stands for exactly one condition of ours, so that rules come back as written.
"""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import fields, replace
from datetime import date
from decimal import Decimal
from typing import Any, TypeVar, cast

from rulewright.errors import Place, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.build import any_of
from rulewright.grammar.text.parser import parse_condition, read
from rulewright.grammar.text.printer import show
from rulewright.interchange.feel.cells import ANY
from rulewright.interchange.sheets.grid import Cell

N = TypeVar("N")

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_DATE = re.compile(r'(?:date\(")?(\d{4}-\d\d-\d\d)(?:"\))?')
_SIMPLE_TEXT = re.compile(r'"[^"\\\n]*"')
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_ITEM = re.compile(rf'(?:{_QUOTED.pattern}|[^,"])*')
_COMPARISON = re.compile(r"(<=|>=|!=|<>|<|>|=)\s*(.+)")
_RANGE = re.compile(r"([\[(\]])([^\"]+?)\.\.([^\"]+)([\])\[])")
_NOT = re.compile(r"not\s*\((.*)\)", re.IGNORECASE)
# Text needs no quotes if it is plain words, or a code such as 007 or 10A, that cannot be meant as anything else.
_BARE_TEXT = re.compile(r"[^\W\d][\w /&'\u2019\u2013+-]*|0\d+|\d+[^\W\d]\w*")
_KEYWORD = re.compile(r"(any|all|else|otherwise|missing|null|n/a)$|(not|if|in|between)\b|.*\b(or)\b", re.IGNORECASE)
_HOW = (
    'Write a number as 1000.5, a range as [1..5], a date as 2025-01-31, texts as "rent", "free", and - for any value.'
)


def placed(node: N, place: Place) -> N:
    """A node, with every node in it, as standing at this place."""
    if type(node) is tuple:
        return cast("N", tuple(placed(each, place) for each in cast("tuple[Any, ...]", node)))
    if not isinstance(node, m.Node):
        return node
    inner: dict[str, Any] = {
        each.name: placed(getattr(node, each.name), place) for each in fields(node) if each.compare
    }
    return cast("N", replace(node, **inner, place=place))


def statements_in(cell: Cell, text: str) -> list[m.Statement]:
    """The statements in rule text that is made from this cell."""
    try:
        found = read(text)
    except RuleError as error:
        raise cell.error(error.message) from None
    if any(isinstance(each, m.Query) for each in found):
        raise cell.error('"find" asks a question, so it goes in a query and not among rules.')
    return [placed(cast("m.Statement", each), cell.place) for each in found]


def one_statement(cell: Cell, text: str, kind: type[N]) -> N:
    found = statements_in(cell, text)
    if len(found) != 1 or not isinstance(found[0], kind):
        raise cell.error("This cell holds more than its column takes.")
    return found[0]


def condition_in(cell: Cell) -> m.Condition:
    try:
        return placed(parse_condition(cell.text), cell.place)
    except RuleError as error:
        raise cell.error(error.message) from None


def expression_in(cell: Cell, text: str) -> m.Expr:
    return one_statement(cell, f"let x = {text} .", m.Let).value


def constant(cell: Cell, text: str, percent: str | None = None) -> m.Value | None:
    """The number, boolean, date or quoted text that is written, if it is one. `percent` is as an attribute's."""
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[2] or number[3] else int(text)
    if _SIMPLE_TEXT.fullmatch(text):
        return text[1:-1]
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.endswith("%") and _NUMBER.fullmatch(points := text[:-1].rstrip()):
        return float(Decimal(points).scaleb(0 if percent == "points" else -2))
    if day := _DATE.fullmatch(text):
        try:
            return date.fromisoformat(day[1])
        except ValueError:
            raise cell.error(f"There is no date {day[1]}.") from None
    if _QUOTED.fullmatch(text):
        return cast("m.Const", expression_in(cell, text)).value
    return None


def is_bare_text(text: str) -> bool:
    return bool(_BARE_TEXT.fullmatch(text)) and not _KEYWORD.match(text)


def value_in(cell: Cell, text: str, names: Container[str], percent: str | None = None) -> m.Value:
    """A constant, of which text may go without quotes unless it is one of these names."""
    text = text.strip()
    if (value := constant(cell, text, percent)) is not None:
        return value
    if text in names:
        raise cell.error(f'"{text}" is a name. Put text in quotes, and a test of two names under "and also".')
    if not is_bare_text(text):
        raise cell.error(f"Cannot tell what this means. {_HOW}")
    return text


def test_in(cell: Cell, subject: m.Expr, names: Container[str], percent: str | None = None) -> m.Condition | None:
    """What a cell asks of its subject, or None if it asks nothing."""
    if cell.text in ("", ANY):
        return None
    place = cell.place

    def compare(op: str, text: str) -> m.Compare:
        value = m.Const(value_in(cell, text, names, percent), place=place)
        return m.Compare(subject, cast("m.Operator", op.replace("<>", "!=")), value, place=place)

    def test(item: str) -> m.Condition:
        if item.lower() in ("null", "missing"):
            return m.Missing(subject, place=place)
        if found := _COMPARISON.fullmatch(item):
            return compare(found[1], found[2])
        if found := _RANGE.fullmatch(item):
            low = compare(">=" if found[1] == "[" else ">", found[2])
            return m.And((low, compare("<=" if found[4] == "]" else "<", found[3])), place=place)
        return compare("=", item)

    negated = _NOT.fullmatch(cell.text)
    tests = [test(item) for item in _items(cell, negated[1] if negated else cell.text)]
    values = [cast("m.Const", each.right).value for each in tests if isinstance(each, m.Compare) and each.op == "="]
    whole = m.In(subject, tuple(values), place=place) if 1 < len(values) == len(tests) else any_of(tests)
    return m.Not(whole, place=place) if negated else whole


def _items(cell: Cell, text: str) -> list[str]:
    """The parts between commas."""
    if "," not in text:
        return [text.strip()]
    if re.search(r"\d,\d", _QUOTED.sub('""', text)):
        raise cell.error("A comma between digits can be read in two ways. Write a number as 1000.5, a list as 1, 2.")
    items, start = [], 0
    while start <= len(text):
        end = cast("re.Match[str]", _ITEM.match(text, start)).end()
        if text.startswith('"', end):
            raise cell.error("Text needs its closing quote.")
        items.append(text[start:end].strip())
        start = end + 1
    return items


def spelt_test(test: m.Condition) -> tuple[m.Expr, str] | None:
    """The subject of a condition and the cell that says it, if it has the shape of a cell."""
    match test:
        case m.Compare(subject, op, m.Const() as value) if not isinstance(subject, m.Const):
            return subject, show(value) if op == "=" else f"{op} {show(value)}"
        case m.In(subject, values):
            return subject, ", ".join(show(m.Const(value)) for value in values)
        case m.Missing(subject):
            return subject, "missing"
        case m.And((m.Compare(subject, ">" | ">=" as above, low), m.Compare(_, "<" | "<=" as below, high))):
            return subject, f"{'(' if above == '>' else '['}{show(low)}..{show(high)}{')' if below == '<' else ']'}"
        case m.Not(part) if inner := spelt_test(part):
            return inner[0], f"not({inner[1]})"
        case m.Or(parts):
            spelt = [each for part in parts if (each := spelt_test(part))]
            return (spelt[0][0], ", ".join(text for _, text in spelt)) if spelt else None
    return None


def exact_test(test: m.Condition) -> tuple[m.Expr, str] | None:
    """As `spelt_test`, if the cell reads back as this very condition."""
    if not (spelt := spelt_test(test)):
        return None
    subject, text = spelt
    try:
        return spelt if test_in(Cell(text, "", None, 1, 1), subject, ()) == test else None
    except RuleError:
        return None
