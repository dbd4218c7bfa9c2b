"""What one cell says: a test of its column's subject, a value, or a piece of rule text.

Tests are FEEL's unary tests, and are parsed by its grammar. Two things differ from a DMN model's. Values are spelt as
people type them, as in `rent`, `35%` and `2025-01-31`. And each test stands for exactly one condition of ours, with no
tests for null added, so that exported rules come back as they were written.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from dataclasses import fields, replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, cast

from rulewright.errors import Place, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.build import any_of
from rulewright.grammar.text.parser import parse_condition, read
from rulewright.grammar.text.printer import show
from rulewright.interchange.feel.cells import ANY, Spelling, cell_text, subject_of
from rulewright.interchange.feel.syntax import FeelError, Parser
from rulewright.interchange.sheets.grid import DOTTED_NUMBER, THOUSANDS, Cell, unclear_dot

N = TypeVar("N")

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_DATE = re.compile(r'(?:date\(")?(\d{4}-\d\d-\d\d)(?:"\))?')
_SIMPLE_TEXT = re.compile(r'"[^"\\\n]*"')
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
# A value within a test: a date in FEEL, text in quotes, or whatever stands between the signs of a test.
_OPERAND = re.compile(r'\s+|date\("[\d-]*"\)|"(?:[^"\\]|\\.)*"?|(?:[^,()\[\]<>=!".]|\.(?!\.)(?<!\.\.))+')
_NOT = re.compile(r"not\s*\((.*)\)", re.IGNORECASE | re.DOTALL)
_COMMA_IN_NUMBER = re.compile(r"\d,\d")
# Text needs no quotes if it is plain words, or a code such as 007 or 10A, that cannot be meant as anything else.
_BARE_TEXT = re.compile(r"[^\W\d][\w /&'\u2019\u2013+-]*|0\d+|\d+[^\W\d]\w*")
_KEYWORD = re.compile(r"(any|all|else|otherwise|missing|null|n/a)$|(not|if|in|between)\b|.*\b(or)\b", re.IGNORECASE)
_UNCLEAR = (
    "Cannot tell what this means. Write a number as 1000.5, a range as [1..5], a date as 2025-01-31, "
    'texts as "rent", "free", and - for any value.'
)


class SpeltTest(NamedTuple):
    subject: m.Expr
    text: str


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


def refuse_thousands(cell: Cell) -> None:
    """For an attribute that has decimal commas, where 22.500 is thousands."""
    if number := next(filter(THOUSANDS.fullmatch, DOTTED_NUMBER.findall(cell.text)), None):
        raise cell.error(unclear_dot(number))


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
        raise cell.error(_UNCLEAR)
    return text


def test_in(cell: Cell, subject: m.Expr, names: Container[str], percent: str | None = None) -> m.Condition | None:
    """What a cell asks of its subject, or None if it asks nothing."""
    if cell.text in ("", ANY):
        return None
    place = cell.place
    negated = _NOT.fullmatch(cell.text)
    parsed, operands = _parsed(cell, negated[1] if negated else cell.text)

    def compare(op: str, operand: str) -> m.Compare:
        value = m.Const(value_in(cell, operand, names, percent), place=place)
        return m.Compare(subject, cast("m.Operator", op), value, place=place)

    def test(tree: Any) -> m.Condition:
        match tree.data, [getattr(part, "data", part) for part in tree.children]:
            case "number", _:
                operand = next(operands)
                is_gap = operand.lower() in ("null", "missing")
                return m.Missing(subject, place=place) if is_gap else compare("=", operand)
            case "open_range", [op, "number"]:
                return compare(str(op), next(operands))
            case "interval", [start, "number", "number", end]:
                low = compare(">=" if start == "[" else ">", next(operands))
                high = compare("<=" if end == "]" else "<", next(operands))
                return m.And((low, high), place=place)
        raise cell.error(_UNCLEAR)

    tests = [test(tree) for tree in parsed]
    values = [cast("m.Const", each.right).value for each in tests if isinstance(each, m.Compare) and each.op == "="]
    whole = m.In(subject, tuple(values), place=place) if 1 < len(values) == len(tests) else any_of(tests)
    return m.Not(whole, place=place) if negated else whole


def _parsed(cell: Cell, text: str) -> tuple[list[Any], Iterator[str]]:
    """FEEL's parse trees for a list of tests, with a number standing for each value, and those values' texts."""
    operands: list[str] = []

    def stand_in(found: re.Match[str]) -> str:
        if found[0].isspace():
            return " "
        operands.append(found[0].strip())
        if _COMMA_IN_NUMBER.match(text, found.end() - 1):
            raise cell.error("A comma between digits has two readings. Write a number as 1000.5, a list as 1, 2.")
        return " 0 "

    shape = _OPERAND.sub(stand_in, text).replace("<>", "!=")
    try:
        return _trees(shape), iter(operands)
    except FeelError:
        raise cell.error(_UNCLEAR) from None


@lru_cache(256)  # Once their values are taken out, the cells of a large table have few shapes.
def _trees(shape: str) -> list[Any]:
    return Parser(()).parse(shape, "tests").children


def _spelt(value: m.Value) -> str:
    """A value as in rule text, but 1.125 as 1.1250, which cannot be taken for thousands."""
    text = show(m.Const(value))
    return f"{text}0" if THOUSANDS.fullmatch(text.removeprefix("-")) else text


def exact_test(test: m.Condition) -> SpeltTest | None:
    """The cell that reads back as this very condition, if there is one."""
    subject = subject_of(test)
    text = cell_text(test, nullable=False, spelling=Spelling(value=_spelt, gap="missing", has_unequal=True))
    if subject is None or text is None:
        return None
    try:
        return SpeltTest(subject, text) if test_in(Cell(text, "", None, 1, 1), subject, ()) == test else None
    except RuleError:
        return None
