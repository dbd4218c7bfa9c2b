"""Rules laid out as a decision table: a row for each rule, and a column for each thing that they test.

if age >= 20 and age < 30 and housing = "rent" ...          age        housing    debt > income or late = true
if age < 20 and (debt > income or late = true) ...    ->    [20..30)   "rent"     -
                                                            < 20       -          true
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of
from rulewright.grammar.operators import NEGATED, RANKING
from rulewright.grammar.walk import conjuncts, walk
from rulewright.interchange.feel.cells import ANY, cell_text, subject_of
from rulewright.interchange.logic import condition, every, negated


class Row(NamedTuple):
    """A rule that ends in an outcome, with all that must hold for it to match."""

    when: m.Condition | None
    rule: m.Rule


class Layout(NamedTuple):
    """A column is headed by what its cells test. One subject may head several, and a condition's cells are `true`."""

    columns: tuple[m.Expr | m.Condition, ...]
    cells: tuple[tuple[str, ...], ...]


def flat_rules(rules: m.Rules, first: bool) -> list[Row]:
    """A row for each rule that ends in an outcome, in order.

    Where the `first` match wins, an `otherwise` needs no test. Elsewhere it tests that no rule above it matches.
    """
    rows: list[Row] = []
    for rule in rules:
        when = rule.when
        if when is None and rows and not first:
            when = condition(every(negated(row.when or True) for row in rows))
        if isinstance(rule.then, m.Block):
            rows += [Row(all_of([when, inner.when]), inner.rule) for inner in flat_rules(rule.then.rules, first)]
        else:
            rows.append(Row(when, rule))
    return rows


def lay_out(
    conditions: Sequence[m.Condition | None], domains: Mapping[str, m.Attribute], max_cells: float = inf
) -> Layout:
    """The columns and cells for these rows. A name with no domain is taken to be one that may be missing."""
    rows = [dict(_cells(when, domains)) for when in conditions]
    columns = dict.fromkeys(column for row in rows for column in row)
    if len(rows) * len(columns) > max_cells:
        raise LimitError(f"A table of {len(rows):,} rows and {len(columns):,} columns has too many cells.")
    cells = tuple(tuple(row.get(column, ANY) for column in columns) for row in rows)
    return Layout(tuple(column.heading for column in columns), cells)


class _Column(NamedTuple):
    heading: m.Expr | m.Condition
    repeat: int = 0  # A row's second cell for one subject needs a second column.


def _cells(when: m.Condition | None, domains: Mapping[str, m.Attribute]) -> Iterator[tuple[_Column, str]]:
    by_subject: dict[m.Expr, list[m.Condition]] = {}
    for part in conjuncts(when):
        subject = subject_of(part)
        if subject is not None and _text(part, subject, domains):
            by_subject.setdefault(subject, []).append(part)
        else:
            yield _Column(part), "true"
    for subject, parts in by_subject.items():
        domain = domains.get(subject.name) if isinstance(subject, m.Name) else None
        for repeat, part in enumerate(_merged(parts, nullable=domain is None or domain.optional)):
            yield _Column(subject, repeat), str(_text(part, subject, domains))


def _text(test: m.Condition, subject: m.Expr, domains: Mapping[str, m.Attribute]) -> str | None:
    domain = domains.get(subject.name) if isinstance(subject, m.Name) else None
    if domain and domain.codes:
        # A special code fails both `< 5` and `>= 5`, so a cell cannot say `not x < 5`.
        under_not = walk(*(node for node in walk(test) if isinstance(node, m.Not)))
        if any(isinstance(node, m.Compare) and node.op in RANKING for node in under_not):
            return None
    return cell_text(test, nullable=domain is None or domain.optional)


def _merged(parts: Sequence[m.Condition], nullable: bool) -> list[m.Condition]:
    """The tests of one subject, with its tightest lower and upper bounds as one range."""
    lower: list[m.Compare] = []
    upper: list[m.Compare] = []
    others: list[m.Condition] = []
    bounds = {part: bound for part in parts if (bound := _as_bound(part))}
    if len(bounds) < 2:
        return list(dict.fromkeys([*bounds, *parts]))
    for part in dict.fromkeys(parts):
        if bound := bounds.get(part):
            (lower if bound.op in (">", ">=") else upper).append(bound)
        else:
            others.append(part)
    tightest = (
        max(lower, key=lambda part: (_bound(part), part.op == ">"), default=None),
        min(upper, key=lambda part: (_bound(part), part.op == "<="), default=None),
    )
    span = all_of(tightest)
    assert span is not None
    if nullable and all(isinstance(part, m.Not) for part in bounds):  # A gap passes each of them.
        span = m.Or((span, m.Missing([*lower, *upper][0].left)))
    return [span, *others]


def _as_bound(test: m.Condition) -> m.Compare | None:
    """What a test says of a number or a date that is not missing, if that is one bound."""
    match test:
        case m.Compare(_, op, m.Const(value)) if op in RANKING and not isinstance(value, str):
            return test
        case m.Not(m.Compare() as part) if _as_bound(part):
            return replace(part, op=NEGATED[part.op])
    return None


def _bound(test: m.Compare) -> Any:
    assert isinstance(test.right, m.Const)
    return test.right.value
