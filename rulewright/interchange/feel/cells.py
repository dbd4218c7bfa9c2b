"""The cells of a decision table, which are FEEL's unary tests: `< 18`, `[20..30)`, `"rent", "free"`, `null`, `-`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import kind
from rulewright.grammar.checking.scope import Scope
from rulewright.grammar.operators import NEGATED, RANKING
from rulewright.interchange import logic
from rulewright.interchange.feel import values as v
from rulewright.interchange.feel.reading import Reader

ANY = "-"
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class CellReader:
    """Reads cells in which these names may stand. A `FeelError` says what is wrong with one, but not where it is."""

    def __init__(self, domains: Mapping[str, m.Attribute]) -> None:
        self._domains = Scope(dict(domains))
        # A value outside a domain is kept, so that the checks name it.
        self._scope = {name: replace(v.of_attribute(each), values=None) for name, each in domains.items()}
        self._reader = Reader(domains)
        self._conditions: dict[tuple[str, m.Expr], m.Condition | None] = {}

    def condition(self, text: str, subject: m.Expr) -> m.Condition | None:
        """What a cell asks of its column's subject, or None if it asks nothing."""
        if (text, subject) not in self._conditions:
            test = self._reader.tests(text, self._subject(subject), self._scope).true
            self._conditions[text, subject] = None if test is True else logic.condition(test)
        return self._conditions[text, subject]

    def _subject(self, subject: m.Expr) -> v.Scalar:
        if isinstance(subject, m.Name) and subject.name in self._scope:
            return self._scope[subject.name]
        domain = self._domains.domain(subject)
        return v.Scalar(subject, kind(domain.type) if domain else "number")


def literal(value: m.Value) -> str:
    """A constant in FEEL, with every digit and no exponent."""
    match value:
        case bool():
            return "true" if value else "false"
        case str():
            return '"' + "".join(_ESCAPES.get(char) or _printable(char) for char in value) + '"'
        case datetime():
            return f'date and time("{value.isoformat()}")'
        case date():
            return f'date("{value.isoformat()}")'
    return format(Decimal(repr(value)), "f").removesuffix(".0")


def _printable(char: str) -> str:
    return char if char.isprintable() or ord(char) > 0xFFFF else f"\\u{ord(char):04x}"


def subject_of(test: m.Condition) -> m.Expr | None:
    """The one expression that a condition tests against constants, if that is all that it does."""
    match test:
        case m.Compare(subject, _, m.Const()) | m.In(subject) | m.Missing(subject):
            return None if isinstance(subject, m.Const) else subject
        case m.Not(part):
            return subject_of(part)
        case m.And(parts) | m.Or(parts):
            subjects = set(map(subject_of, parts))
            return subjects.pop() if len(subjects) == 1 else None
    return None


class Spelling(NamedTuple):
    """How a kind of table spells a value and a gap, and whether it has the test `!= 5`, which DMN 1.3 lacks."""

    value: Callable[[m.Value], str]
    gap: str
    has_unequal: bool


FEEL = Spelling(literal, gap="null", has_unequal=False)


def cell_text(test: m.Condition, nullable: bool, spelling: Spelling = FEEL) -> str | None:
    """The cell for a condition that tests one subject against constants, or None if no cell says it.

    Args:
        test: The condition.
        nullable: Whether the cell must say what becomes of null, on which FEEL and our conditions differ.
        spelling: That of a DMN table, or of a spreadsheet.
    """
    spell = spelling.value
    match test:
        case m.Compare(_, "=", m.Const(value)):
            return spell(value)
        case m.Compare(_, "!=", m.Const(value)) if not spelling.has_unequal:
            return f"not({spell(value)}, null)" if nullable else f"not({spell(value)})"
        case m.Compare(_, op, m.Const(value)):
            return f"{op} {spell(value)}"
        case m.In(_, values):
            return ", ".join(map(spell, values))
        case m.Missing():
            return spelling.gap
        case m.And((m.Compare(_, ">" | ">=" as above, m.Const(low)), m.Compare(_, "<" | "<=" as below, m.Const(high)))):
            return f"{'(' if above == '>' else '['}{spell(low)}..{spell(high)}{')' if below == '<' else ']'}"
        case m.And((m.Compare(_, "<" | "<=") as upper, m.Compare(_, ">" | ">=") as lower)):
            return cell_text(m.And((lower, upper)), nullable, spelling)
        case m.Or(parts):
            cells = [cell_text(part, nullable, spelling) for part in parts]
            listable = [cell for cell in cells if cell and not cell.startswith("not(")]  # `not` takes a whole cell.
            return ", ".join(listable) if len(listable) == len(cells) else None
        case m.Not(part):
            return _negated_text(part, nullable, spelling)
    return None


def _negated_text(test: m.Condition, nullable: bool, spelling: Spelling) -> str | None:
    """In FEEL, null passes `not(5)` but fails `not(< 5)`. Our `not` lets a gap pass both."""
    text = cell_text(test, nullable, spelling)
    if text is None or text.startswith("not("):
        return None
    parts = test.parts if isinstance(test, m.And | m.Or) else (test,)
    bounds = [part for part in parts if isinstance(part, m.Compare) and part.op in RANKING]
    if not nullable or not (bounds or any(isinstance(part, m.And | m.Or | m.Not) for part in parts)):
        return f"not({text})"
    if isinstance(test, m.Or):
        return None
    outside = [replace(bound, op=NEGATED[bound.op]) for bound in bounds]
    return f"{cell_text(m.Or(tuple(outside)), nullable, spelling)}, {spelling.gap}"
