"""Action rules from a table, in the sense of Raś and Wieczorkowska: changes that go with a better outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from rulewright.arguments import check_count, check_number
from rulewright.engine.changes.costs import is_measured
from rulewright.errors import DataError
from rulewright.extractors.actions import settings
from rulewright.extractors.actions.dependencies import dependencies
from rulewright.extractors.actions.dominance import ranked
from rulewright.extractors.actions.items import BANDS, Bands, Items, Tally, has_many_numbers, itemize, typed
from rulewright.extractors.actions.pairing import Limits, mine
from rulewright.extractors.actions.results import Actions, Mined, context_for
from rulewright.extractors.actions.tables import LocalTable, open_table
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import repeated
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names
from rulewright.hints import SparkFrame, Table
from rulewright.records.cells import find_columns, listed, plain
from rulewright.records.column import Column
from rulewright.records.columns import read_column
from rulewright.records.inferring.attributes import infer_column, infer_target
from rulewright.records.inferring.codes import with_missing_codes, with_special_codes
from rulewright.records.options import DEFAULTS, ReadOptions

DEPENDENT_VALUES = 50  # A column with more categories than this is not searched for dependencies.


def mine_actions(
    frame: Table | SparkFrame,
    target: str,
    undesired: m.Value,
    desired: m.Value,
    stable: Sequence[str] = (),
    flexible: Sequence[str] | None = None,
    min_support: float = 0.01,
    min_confidence: float = 0.6,
    *,
    protected: Sequence[str] = (),
    keep_dominated: bool = False,
    min_stable: int = 0,
    min_flexible: int = 1,
    max_length: int | None = None,
    max_rules: int = Limits.max_rules,
    bands: int | Mapping[str, Bands] | None = BANDS,
    costs: Mapping[str, Any] | None = None,
    known_cost: float | None = None,
    rulebook: Rulebook | None = None,
    dependencies: bool = True,
    options: ReadOptions | None = None,
) -> Actions:
    """The action rules that move `target` from `undesired` to `desired`, by falling uplift.

    Args:
        frame: A path, or a pandas, polars, Arrow or Spark table.
        target: The column of outcomes.
        undesired: The outcome to move from.
        desired: The outcome to move to.
        stable: Columns that rules may test but not change.
        flexible: Columns that rules may test or change. By default, those that are flexible in `rulebook`.
        min_support: The rows that each side of a rule must have with its outcome. A number below 1 is a share.
        min_confidence: The share of each side's rows that must have its outcome.
        protected: Columns that no rule or mined constraint may use.
        keep_dominated: Keep rules that a shorter one equals or beats in uplift.
        min_stable: The fewest stable attributes in a rule.
        min_flexible: The fewest flexible attributes in a rule, changed or not.
        max_length: The most attributes in a rule.
        max_rules: Refuse to build more rules than this, dominated ones included.
        bands: How many bands a column of many numbers is cut into, None for none, or a count or cuts by column.
        costs: By flexible attribute, a cost, or a mapping from `(old, new)` to one, with None for other changes.
        known_cost: The cost of changing the outcome directly. A rule that costs less is feasible.
        rulebook: Its attributes' declarations are used, and its constraints are kept.
        dependencies: Whether to state the table's hard dependencies as constraints.
        options: How to read the table.
    """
    known_cost = inf if known_cost is None else check_number("known_cost", known_cost, finite=False)
    miner = Miner(
        frame, target, stable, flexible, min_support, min_confidence,
        min_stable=min_stable, min_flexible=min_flexible, max_length=max_length, max_rules=max_rules,
        protected=protected, bands=bands, costs=costs, rulebook=rulebook, options=options,
    )  # fmt: skip
    effect = miner.effect(undesired, desired)
    actions = miner.mine(
        effect, keep_dominated=keep_dominated, known_cost=known_cost, constrained=dependencies, scored=True
    )
    actions.notes = miner.notes()
    if not miner.table.lasting:
        _ = actions.context  # It reads the table, so it cannot wait until it is asked for.
    return actions


class Miner:
    """A table's columns as items, ready to be mined for a change in the target or in any flexible attribute."""

    def __init__(
        self,
        frame: Any,
        target: str,
        stable: Sequence[str] = (),
        flexible: Sequence[str] | None = None,
        min_support: float = 0.01,
        min_confidence: float = 0.6,
        *,
        protected: Sequence[str] = (),
        min_stable: int = 0,
        min_flexible: int = 1,
        max_length: int | None = None,
        max_rules: int = Limits.max_rules,
        bands: int | Mapping[str, Bands] | None = BANDS,
        costs: Mapping[str, Any] | None = None,
        rulebook: Rulebook | None = None,
        options: ReadOptions | None = None,
    ) -> None:
        if not isinstance(rulebook, Rulebook | None):
            raise DataError(f"rulebook must be a Rulebook, such as rw.parse gives, not a {type(rulebook).__name__}.")
        self.declared, self.options = rulebook or Rulebook(), options
        self._open(frame, str(target), stable, flexible, protected)
        shortest = check_count("min_stable", min_stable, 0, len(self.stable))
        shortest += check_count("min_flexible", min_flexible, 1, len(self.flexible))
        self.limits = Limits(
            settings.support(min_support, self.table.rows),
            check_number("min_confidence", min_confidence, 0, 1),
            min_stable,
            min_flexible,
            None if max_length is None else check_count("max_length", max_length, shortest),
            check_count("max_rules", max_rules, 1),
        )
        self.tallies = self.table.tallies([self.target, *self.stable, *self.flexible])
        self._guesses: list[str] = []
        self.columns = {name: self._column(name, tally) for name, tally in self.tallies.items()}
        for name, cost in settings.by_name("costs", {} if costs is None else costs, self.flexible, "flexible").items():
            self._set_cost(name, cost)
        self.outcomes = itemize(self.columns[self.target], self.tallies[self.target])
        self.items = self._items(bands)

    def _open(
        self, frame: Any, target: str, stable: Sequence[str], flexible: Sequence[str] | None, protected: Sequence[str]
    ) -> None:
        """Open the table, and find the columns that have each role."""
        stable = settings.names("stable", stable)
        if flexible is None:
            marked = (name for name, attribute in self.declared.attributes.items() if attribute.flexible)
            flexible = [name for name in marked if name != target and name not in stable]
        flexible = settings.names("flexible", flexible)
        if not flexible:
            raise DataError("Name at least one flexible attribute: an action changes nothing else.")
        self.table = open_table(frame, [target, *stable, *flexible], self.options)
        if isinstance(self.table, LocalTable):  # Its columns may show each other's decimal mark or date order.
            self.options = self.table.options
        column_of = find_columns(self.table.names, dict.fromkeys([target, *stable, *flexible]))
        self.target: str = column_of[target]
        self.stable: list[str] = [column_of[name] for name in stable]
        self.flexible: list[str] = [column_of[name] for name in flexible]
        if (twice := repeated([self.target, *self.stable, *self.flexible])) is not None:
            raise DataError(f'"{twice}" is named twice. A column is the target, or stable, or flexible.')
        self.protected = {
            *find_columns(self.table.names, settings.names("protected", protected)).values(),
            *find_columns(self.table.names, self.declared.protected, required=False).values(),
        }
        for name in (*self.stable, *self.flexible):
            if name in self.protected:
                raise DataError(f'"{name}" is protected, so no action rule may test or change it.')
        if not self.table.rows:
            raise DataError("The table has no rows.")

    def _set_cost(self, name: str, cost: Any) -> None:
        column = self.columns[name]
        values: Any = column.attribute.values or itemize(column, self.tallies[name]).values
        self.columns[name] = replace(column, attribute=settings.priced(column.attribute, cost, values))

    def _column(self, name: str, tally: Tally) -> Column:
        """A column with its declared attribute, or else the one that learning would give it."""
        if name == self.target:
            if not tally.cells:
                raise DataError(f'The target "{name}" has no values.')
            return typed(
                name,
                tally,
                self.table.rows,
                lambda cells: infer_target(cells.to_frame(), name, self.options, self._guesses),
            )
        if attribute := self.declared.attributes.get(name):
            if name in self.flexible:
                attribute = self.declared.declare(name, flexible=True).attributes[name]
            column, problems = read_column(attribute, tally.cells, self.options)
            if problems:
                raise DataError(f"The table does not fit the declared attributes: {next(iter(problems.values()))}.")
        else:
            column = typed(
                name, tally, self.table.rows, lambda cells: infer_column(cells, self.options, [], find_codes=False)
            )
            # Codes are known by their shares of the rows, which only the tally has.
            column = with_special_codes(column, self.options or DEFAULTS, self._guesses, tally.counts)
            gaps = column.attribute.optional or bool(tally.counts.sum() < self.table.rows)
            named = (self.options or DEFAULTS).of(name).missing
            attribute = with_missing_codes(replace(column.attribute, optional=gaps), named)
        return replace(column, attribute=replace(attribute, flexible=attribute.flexible or name in self.flexible))

    def notes(self) -> list[str]:
        """What a user should know of how the named columns were read."""
        notes = [*self.table.notes, *self._guesses]
        has_outcome = self.outcomes.lookup[:-1] >= 0
        if blank := self.table.rows - int(self.tallies[self.target].counts[has_outcome].sum()):
            notes.append(f'Rows with no "{self.target}": {blank:,} of {self.table.rows:,}. They are in no rule.')
        for name, column in self.columns.items():
            cells = (plain(self.tallies[name].cells[at]) for at in np.flatnonzero(np.isnan(column.data)))
            if lost := [cell for cell in cells if cell is not None and str(cell).strip()]:
                notes.append(f'In "{name}", these are read as missing: {listed(sorted(lost, key=str))}.')
        for name, items in self.items.items():
            fewest_values = 2 if name in self.flexible else 1
            if len(items.values) < fewest_values:
                notes.append(f'Too few values of "{name}" reach the minimum support for it to count.')
            attribute = items.attribute
            is_unpriced = (attribute.cost, attribute.per, attribute.step) == (None, None, None)
            if name in self.flexible and is_measured(attribute) and is_unpriced:
                notes.append(f'"{name}" has no cost, so a change costs 1 for each unit that it moves.')
        return notes

    def _items(self, bands: int | Mapping[str, Bands] | None) -> dict[str, Items]:
        chosen = [*self.stable, *self.flexible]
        asked = settings.by_name("bands", bands, chosen, "stable or flexible") if isinstance(bands, Mapping) else {}
        usual = BANDS if isinstance(bands, Mapping) else settings.bands("bands", bands)
        items = {}
        for name in chosen:
            column, tally = self.columns[name], self.tallies[name]
            cuts = settings.bands(f'the bands of "{name}"', asked[name]) if name in asked else None
            if cuts is not None and column.labels:
                raise DataError(f'"{name}" holds categories, so it has no bands.')
            if name not in asked and has_many_numbers(column):
                cuts = usual
            if cuts is not None and column.attribute.type == "date" and name in self.flexible:
                raise DataError(
                    f'"{name}" holds dates, which cannot change by bands. Make it stable, or a number of days.'
                )
            # No action moves to or from a special code.
            found = itemize(column.amounts() if name in self.flexible else column, tally, cuts)
            items[name] = replace(found, attribute=column.attribute).frequent(tally, self.limits.support)
        return items

    def effect(self, undesired: Any, desired: Any) -> m.Change:
        old, new = (settings.value_of(self.outcomes.attribute, v, self.outcomes.values) for v in (undesired, desired))
        return settings.effect(self.target, old, new)

    def mine(
        self,
        effect: m.Change,
        *,
        keep_dominated: bool = True,
        known_cost: float = inf,
        constrained: bool = False,
        scored: bool = False,
    ) -> Mined:
        """The rules for an effect, over all the other attributes, and if `scored`, the score of its risk."""
        side = self.items.get(effect.attribute, self.outcomes)
        side = side.only([side.values.index(effect.old), side.values.index(effect.new)])
        items = [each for name, each in self.items.items() if name != effect.attribute]
        with self.table.counter(items, side) as count:
            pairs = mine(count, [len(each.values) for each in items], len(self.stable), self.table.rows, self.limits)
        pairs = ranked(pairs, len(self.stable), keep_dominated=keep_dominated)

        def context() -> Rulebook:
            found = self.constrained() if constrained else self.context()
            if not scored or not len(pairs.before):
                return found
            from rulewright.extractors.actions.risk import risk_score  # Only this needs scipy, which is slow to load.

            score = risk_score(items, self.table.kinds(items, side), pairs, effect)
            others = [each for each in found.statements if not isinstance(each, m.Score) or each.name != score.name]
            return replace(found, statements=(*others, score))

        return Mined(items, pairs, effect, context, known_cost)

    def context(self) -> Rulebook:
        """What stands before the rules: their attributes, and the declared constraints."""
        return context_for(self.declared, {name: each.attribute for name, each in self.items.items()})

    def constrained(self) -> Rulebook:
        """The context, with the dependencies between flexible attributes and any column, named or not."""
        others = [name for name in self.table.names if name not in self.tallies and self.table.names.count(name) == 1]
        others = [name for name in others if name not in self.protected]
        tallies = self.tallies | self.table.tallies(others, DEPENDENT_VALUES)
        columns = []
        for name in self.table.names:
            if name in tallies and name != self.target and name not in self.declared.scores | self.declared.decisions:
                try:
                    column = self.columns.get(name) or self._column(name, tallies[name])
                except DataError:  # A column that was not asked for must not stop the job.
                    continue
                if not has_many_numbers(column) and len(column.labels) <= DEPENDENT_VALUES:
                    columns.append(itemize(column, tallies[name]))
        claims = dependencies(self.table, columns)
        read = names(*claims)
        attributes = {name: each.attribute for name, each in self.items.items()}
        return context_for(self.declared, attributes | {e.name: e.attribute for e in columns if e.name in read}, claims)
