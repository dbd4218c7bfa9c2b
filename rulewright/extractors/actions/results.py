"""A set of action rules, as statements and as a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, cached_property, partial
from math import inf, isfinite
from typing import Any, overload

import numpy as np
import pandas as pd

from rulewright.engine.changes.moves import price, within
from rulewright.extractors.actions.items import Items
from rulewright.extractors.actions.pairing import Pairs
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import conjuncts, names, walk
from rulewright.records.names import free_name

MEASURES = ("support", "confidence", "uplift")
COLUMNS = (*MEASURES, "cost", "feasible")
DIGITS = 4  # A stored rule's measures are rounded to what is printed.


class Actions:
    """Action rules with one effect.

    Args:
        rules: The rules, the best first.
        context: The attributes and constraints that they rest on.
        known_cost: The cost of changing the outcome directly. A rule is feasible when it costs less.
    """

    notes: Sequence[str] = ()

    def __init__(self, rules: Sequence[m.Action], context: Rulebook, known_cost: float = inf) -> None:
        self.rules, self.context, self.known_cost = rules, context, known_cost

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[m.Action]:
        return iter(self.rules)

    @overload
    def __getitem__(self, index: int) -> m.Action: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[m.Action]: ...
    def __getitem__(self, index: int | slice) -> m.Action | Sequence[m.Action]:
        return self.rules[index]

    def __repr__(self) -> str:
        return f"<Actions: {len(self):,} rules>"

    def __str__(self) -> str:
        return str(self.rulebook)

    @cached_property
    def rulebook(self) -> Rulebook:
        """The rules, after the attributes that they read and the constraints that advice must keep to."""
        return replace(self.context, statements=(*self.context.statements, *self.rules))

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule: a column for each attribute, then support, confidence, uplift, cost and feasible."""
        items, measures = self._columns()
        measures["feasible"] = measures["cost"] < self.known_cost
        columns: dict[str, Any] = {}
        for name, cells in items.items():
            label = free_name(name, {*measures, *items, *columns}, "_item") if name in measures else name
            columns[label] = cells
        return pd.DataFrame(columns | measures)

    def _columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The frame's columns for attributes, and those for measures."""
        rows: list[dict[str, str]] = []
        for rule in self.rules:
            tests: dict[str, list[m.Condition]] = {}
            for test in conjuncts(rule.when):
                tests.setdefault(names(test)[0], []).append(test)
            row = {name: _test_text(parts) for name, parts in tests.items()}
            for change in rule.changes:
                old = row.get(change.attribute, "any") if change.old is None else text(change.old)
                row[change.attribute] = f"{old} -> {text(change.new)}"
            rows.append(row)
        attributes, used = self.context.attributes, {name for row in rows for name in row}
        items = {name: pd.Categorical([row.get(name) for row in rows]) for name in attributes if name in used}
        measures = {word: np.array([getattr(rule, word) for rule in self.rules], float) for word in MEASURES}
        cost = cache(lambda change: price(attributes[change.attribute], change))
        return items, measures | {"cost": np.array([sum(map(cost, rule.changes)) for rule in self.rules], float)}


class Mined(Actions):
    """Rules that stay in arrays until their statements are asked for."""

    def __init__(
        self, items: Sequence[Items], pairs: Pairs, effect: m.Change, context: Callable[[], Rulebook], known_cost: float
    ) -> None:
        self.items, self.pairs, self.effect, self._context, self.known_cost = items, pairs, effect, context, known_cost

    def __len__(self) -> int:
        return len(self.pairs.before)

    @cached_property
    def context(self) -> Rulebook:  # type: ignore[override]
        return self._context()

    @cached_property
    def rules(self) -> list[m.Action]:  # type: ignore[override]
        return self.statements(lambda value: float(f"{value:.{DIGITS}g}"))

    def statements(self, rounded: Callable[[float], float] = float) -> list[m.Action]:
        """The rules, with each measure passed through `rounded`."""
        tests: list[list[m.Condition]] = [[] for _ in range(len(self))]
        changes: list[list[m.Change]] = [[] for _ in range(len(self))]
        for items, (which, sides) in zip(self.items, self._sides):
            for position, (old, new) in enumerate(sides):
                part: Any = item_test(items.attribute, old) if old == new else m.Change(items.name, old, new)
                for row in np.flatnonzero(which == position).tolist():
                    (tests if old == new else changes)[row].append(part)
        support, *shares = (values.tolist() for values in self.pairs.measures().values())
        shares.append(self.pairs.expected())
        return [
            m.Action(build.all_of(when), tuple(moves), self.effect, f"a{number}", rows, *map(rounded, rest))
            for number, (when, moves, rows, *rest) in enumerate(zip(tests, changes, support, *shares), 1)
        ]

    @cached_property
    def _sides(self) -> list[tuple[np.ndarray, list[tuple[Any, Any]]]]:
        """For each attribute, each rule's position (-1 for none) among the distinct pairs of old and new values."""
        found = []
        for items, codes in zip(self.items, self.pairs.codes):
            # A pair's key is old * size + new, and one past the last of those stands for none.
            size = len(items.values)
            key = codes[self.pairs.before].astype(np.int32) * size + codes[self.pairs.after]
            key[key < 0] = size * size
            sides = np.flatnonzero(np.bincount(key)[: size * size])
            position = np.full(size * size + 1, -1, np.min_scalar_type(-len(sides) - 1))
            position[sides] = np.arange(len(sides))
            found.append((position[key], [(items.values[k // size], items.values[k % size]) for k in sides.tolist()]))
        return found

    def _columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        columns, cost = {}, np.zeros(len(self))
        for items, (which, sides) in zip(self.items, self._sides):
            spell = partial(_item_text, items.attribute)
            labels = [spell(old) if old == new else f"{spell(old)} -> {spell(new)}" for old, new in sides]
            codes, distinct = pd.factorize(np.array(labels, object))  # Two pairs may be spelt alike.
            columns[items.name] = pd.Categorical.from_codes(np.append(codes, -1)[which], list(distinct), validate=False)
            prices = [0 if old == new else price(items.attribute, m.Change(items.name, old, new)) for old, new in sides]
            cost += np.array([*prices, 0.0])[which]
        measures = self.pairs.measures()
        return columns, {word: measures[word] for word in MEASURES} | {"cost": cost}


def text(side: m.Value | m.Band) -> str:
    return show(side) if isinstance(side, m.Band) else spelt(side)


def _item_text(attribute: m.Attribute, side: m.Value | m.Band) -> str:
    return _test_text([item_test(attribute, side)]) if attribute.type == "date" else text(side)


def _test_text(tests: list[m.Condition]) -> str:
    match tests:
        case [m.Compare(_, "=", m.Const(value))]:
            return spelt(value)
    return " and ".join(map(show, tests))


def item_test(attribute: m.Attribute, side: m.Value | m.Band) -> m.Condition:
    """The test that an attribute has a value or lies in a band. A band of dates is held as day numbers."""
    if attribute.type != "date" or not isinstance(side, m.Band):
        return within(attribute.name, side)
    ends: list[tuple[m.Operator, float]] = [(">=", side.low), ("<", side.high)]
    tests = tuple(build.compare(attribute.name, op, date.fromordinal(int(end))) for op, end in ends if isfinite(end))
    return m.And(tests) if len(tests) > 1 else tests[0]


def context_for(declared: Rulebook, attributes: Mapping[str, m.Attribute], claims: Iterable[m.Claim] = ()) -> Rulebook:
    """What stands before action rules: these attributes and claims, and the declared constraints with all they read."""
    constraints = [claim for claim in declared.of(m.Claim) if claim.kind == "constraint"]
    needed = declared.needs(names(*constraints))
    read: list[m.Statement] = [each for name, each in declared.derived.items() if name in needed]
    if any(isinstance(node, m.Atom) for node in walk(*constraints, *read)):
        read += [each for each in declared.statements if isinstance(each, m.Relation | m.Fact | m.Clause)]
    kept = {name: each for name, each in declared.attributes.items() if name in needed or name in attributes}
    kept.update(attributes)
    return Rulebook((*kept.values(), *read, *dict.fromkeys((*constraints, *claims))))
