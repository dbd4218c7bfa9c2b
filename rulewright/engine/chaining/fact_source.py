"""What a solver reads: checked rules, and stored facts as tables of ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rulewright.engine.chaining import rewrite
from rulewright.engine.chaining.tables import IdTable, distinct, from_cells
from rulewright.engine.chaining.values import Values
from rulewright.errors import RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Derivation, Match, matches
from rulewright.grammar.datalog.program import program
from rulewright.grammar.rulebook import Rulebook
from rulewright.kb.built_in import built_in
from rulewright.kb.rule_facts import BUILT_IN, rule_facts

if TYPE_CHECKING:
    from rulewright.kb.store import KnowledgeBase

STORED = "\0stored "  # before a derived relation's name: the facts that it has without any rule
BASE = "\0base "  # before a transitive relation's name: its single steps
LOOK_UPS = 8  # of a large relation by its index, before it is read whole


class Database:
    """A rulebook's logic over a knowledge base's facts, as they are now. Columns are read when first needed."""

    def __init__(self, rulebook: Rulebook, kb: KnowledgeBase | None, shares: Database | None = None) -> None:
        self.rulebook, self.stored = rulebook, dict(kb.relations) if kb else built_in(rulebook)
        self.logic = program(rulebook.statements, self.stored, complete=False)
        self.values: Values = shares.values if shares else Values()
        self._read: dict[str, dict[tuple[int, ...], IdTable]] = shares._read if shares else {}
        self._sizes: dict[str, int] = shares._sizes if shares else {}
        self._looked_up: dict[str, dict[object, IdTable]] = shares._looked_up if shares else {}
        self._listed: dict[str, IdTable] = {}
        self._group = {name: stratum for stratum in self.logic.strata for name in stratum}
        self._rules: dict[str, rewrite.Rules] = {}

    @property
    def cells(self) -> int:
        """How many stored cells are held."""
        held: list[Mapping[Any, IdTable]] = [self._listed, *self._read.values(), *self._looked_up.values()]
        return sum(table.size * table.width for tables in held for table in tables.values())

    def derives(self, relation: str) -> bool:
        return relation in self._group or relation in self._rules

    def rules(self, relation: str) -> rewrite.Rules:
        """The rules of a derived relation and of all that recurse with it. No `or` in them hides a recursive goal."""
        if relation not in self._rules:
            names, found = self._group[relation], []
            for name in names:
                for rule in self.logic.rules[name]:
                    self.require(matches(rule.body))
                    found += rewrite.spread(rule, lambda goal: any(each.relation in names for each in matches([goal])))
                if name in self.stored or name in self.logic.facts:
                    terms = tuple(f"${at}" for at in range(len(self.logic.columns[name])))
                    found.append(Derivation(Match(name, terms), (Match(STORED + name, terms),), found[-1].source))
            if (both := rewrite.linear(found, BASE + relation)) and both[1]:
                found[:], self._rules[BASE + relation] = both
            self._rules |= dict.fromkeys(names, found)
        return self._rules[relation]

    def require(self, goals: Sequence[Match]) -> None:
        """Rules may be stored before a table that they read, so an unknown relation is a fault only when needed."""
        for goal in goals:
            if goal.relation not in self.logic.columns:
                hint = did_you_mean(goal.relation, self.logic.columns)
                raise RuleError(
                    f'There is no relation "{goal.relation}".{hint}', goal.source.place if goal.source else None
                )

    def size(self, kb: KnowledgeBase | None, relation: str) -> int:
        if not kb or relation not in self.stored:
            return self._stated(relation).size
        if relation not in self._sizes:
            self._sizes[relation] = kb.count(relation)
        return self._sizes[relation]

    def table(
        self, kb: KnowledgeBase | None, relation: str, positions: tuple[int, ...], fixed: Mapping[int, m.Value]
    ) -> tuple[IdTable, tuple[int, ...]]:
        """At least the stored facts that have the `fixed` values, and where these columns are in that table."""
        if not kb or relation not in self.stored:
            return self._stated(relation), positions
        read, wanted, names = self._read.setdefault(relation, {}), set(positions or (0,)), self.logic.columns[relation]
        held = next((each for each in read if wanted.issubset(each)), tuple(sorted(wanted)))
        columns, found = [names[at] for at in held], self._looked_up.setdefault(relation, {})
        key = held, *((at, self.values.id(value)) for at, value in fixed.items())
        if held not in read and key not in found:
            if fixed and len(found) < LOOK_UPS and self.size(kb, relation) > 10_000:
                where = {names[at]: value for at, value in fixed.items()}
                found[key] = self._encode(len(held), kb.rows(relation, columns, where))
            else:
                read[held] = self._encode(len(held), kb.rows(relation, columns))
        return read.get(held) or found[key], tuple(map(held.index, positions))

    def _stated(self, relation: str) -> IdTable:
        if relation not in self._listed:
            described = relation in BUILT_IN and relation in self.stored
            rows = rule_facts(self.rulebook)[relation] if described else self.logic.facts.get(relation, [])
            table = self._encode(len(self.logic.columns[relation]), rows)
            self._listed[relation] = table if described else distinct(table)
        return self._listed[relation]

    def _encode(self, width: int, rows: Sequence[Sequence[Any]]) -> IdTable:
        return from_cells(self.values, [[row[at] for row in rows] for at in range(width)])

    def beside(self, kb: KnowledgeBase | None, statements: Sequence[m.Statement]) -> Database:
        """The same facts, under these further statements."""
        return Database(replace(self.rulebook, statements=(*self.rulebook.statements, *statements)), kb, self)
