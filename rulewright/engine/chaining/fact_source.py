"""What a solver reads: checked rules, and stored facts as tables of ids, which follow the knowledge base's changes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from rulewright.engine.chaining import rewrite
from rulewright.engine.chaining.join_order import Known
from rulewright.engine.chaining.pipeline import constants
from rulewright.engine.chaining.rewrite import Rules
from rulewright.engine.chaining.tables import Fixed, IdTable, Positions, from_cells, select
from rulewright.engine.chaining.totals import Totals, lower_totals
from rulewright.engine.chaining.values import Values
from rulewright.engine.chaining.versions import Facts, Lookup
from rulewright.errors import RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Derivation, Goal, Match, every_goal, matches, spread
from rulewright.grammar.datalog.monotone import check_monotone, reads
from rulewright.grammar.datalog.program import components, program
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.kb.built_in import built_in
from rulewright.kb.rule_facts import BUILT_IN, rule_facts
from rulewright.kb.sqlite.columns import Column

if TYPE_CHECKING:
    from rulewright.engine.chaining.equal_amounts import Check
    from rulewright.kb.store import KnowledgeBase

STORED = "\0stored "  # before a derived relation's name: the facts that it has without any rule
BASE = "\0base "  # before a transitive relation's name: its single steps
LOOK_UPS = 8  # of a large relation by its index, before it is read whole
LARGE = 10_000  # facts


class Pattern(NamedTuple):
    """What a goal reads, whatever its variables are called."""

    relation: str
    columns: Positions
    fixed: Fixed


def pattern_of(goal: Match, values: Values) -> Pattern:
    columns = tuple(at for at, term in enumerate(goal.terms) if term is not None)
    return Pattern(goal.relation, columns, constants(goal, values))


class Input(NamedTuple):
    """At least the facts of a pattern, in at least its columns."""

    facts: Facts
    columns: Positions  # of the relation

    def read(self, lookup: Lookup, bound: IdTable) -> list[IdTable]:
        positions = tuple(map(self.columns.index, lookup.positions))
        return self.facts.read(Lookup(positions, self._placed(lookup.fixed), lookup.unique), bound)

    def known(self, fixed: Fixed) -> Known:
        return Known(self.facts.pieces(self._placed(fixed)), self.columns)

    def _placed(self, fixed: Fixed) -> Fixed:
        return tuple((self.columns.index(at), wanted) for at, wanted in fixed)


class StoredFacts:
    """The columns that have been read from a knowledge base. Each is read when it is first needed."""

    def __init__(self) -> None:
        self.values = Values()
        self.last_stored = len(self.values.listed)  # The values from here on are of rules and queries only.
        self.stamp: object = None
        self._read: dict[str, dict[Pattern, Facts]] = {}
        self._stated: dict[tuple[str, int], Facts] = {}

    @property
    def cells(self) -> int:
        held = [self._stated.values(), *(each.values() for each in self._read.values())]
        return sum(facts.size * facts.width for each in held for facts in each)

    def catch_up(self, kb: KnowledgeBase) -> None:
        """Take in what has changed since the facts were read."""
        changes, self.stamp = kb.changes_since(self.stamp), kb.stamp
        for relation in list(self._read) if changes is None else changes.keys() & self._read.keys():
            if changes is None or (delta := changes[relation]) is None:
                del self._read[relation]
                continue
            held = self._read[relation]
            for (_, columns, fixed), facts in held.items():
                placed = tuple((columns.index(at), wanted) for at, wanted in fixed)
                added, removed = (select(self._encode(columns, rows), placed) for rows in (delta.added, delta.removed))
                held[Pattern(relation, columns, fixed)] = facts.changed(added, removed)

    def read(self, kb: KnowledgeBase, pattern: Pattern, names: Sequence[str]) -> Input:
        """The facts of a stored relation, whose columns have these names."""
        relation, columns, fixed = pattern._replace(columns=pattern.columns or (0,))
        held = self._read.setdefault(relation, {})
        for each, facts in held.items():
            if each.fixed in ((), fixed) and set(each.columns).issuperset(columns):
                return Input(facts, each.columns)
        uses_index = fixed and len(held) < LOOK_UPS and kb._contents.has_more_than(relation, LARGE)
        if not uses_index:
            fixed = ()
        where = {names[at]: self.values.listed[wanted] for at, wanted in fixed}
        cells = kb._contents.columns(relation, [names[at] for at in columns], where)
        facts = held[Pattern(relation, columns, fixed)] = Facts(self._encode_columns(cells))
        return Input(facts, columns)

    def stated(self, relation: str, width: int, rows: Sequence[Sequence[Any]]) -> Facts:
        """Facts that only a rulebook holds. While they stay the same, so does their version."""
        new, old = Facts(self._encode(range(width), rows)), self._stated.get((relation, width))
        if old is None or new.since(old).touched.size:
            self._stated[relation, width] = new
        return self._stated[relation, width]

    def _encode_columns(self, columns: Sequence[Column]) -> IdTable:
        if columns[0].codes is None:
            table = from_cells(self.values, [column.values for column in columns])
        else:
            ids = from_cells(self.values, [columns[0].values]).columns[0]
            table = IdTable(len(columns), columns=[ids.take(column.codes) for column in columns])
        self.last_stored = len(self.values.listed)
        return table

    def _encode(self, columns: Iterable[int], rows: Sequence[Sequence[Any]]) -> IdTable:
        return self._encode_columns([Column(list(map(itemgetter(at), rows))) for at in columns])


class Database:
    """A rulebook's logic, over the facts of a knowledge base."""

    def __init__(self, rulebook: Rulebook, kb: KnowledgeBase | None, facts: StoredFacts | None = None) -> None:
        self.rulebook, self.stored = rulebook, dict(kb.relations) if kb else built_in(rulebook)
        self.logic = program(rulebook.statements, self.stored, complete=False)
        self.facts = facts or StoredFacts()
        self.values = self.facts.values
        self.totals: dict[str, Totals] = {}  # for each relation of a recursion through aggregates, and its totals
        self.checks: dict[str, list[Check]] = {}  # of the aggregates in each relation's rules, once they are needed
        self._stated: dict[str, Facts] = {}
        self.stratum = {name: stratum for stratum in self.logic.strata for name in stratum}
        self._rules: dict[str, Rules] = {}
        self._signatures: dict[str, str] = {}

    def beside(self, kb: KnowledgeBase | None, statements: Sequence[m.Statement]) -> Database:
        """The same facts, under these further statements."""
        return Database(replace(self.rulebook, statements=(*self.rulebook.statements, *statements)), kb, self.facts)

    def derives(self, relation: str) -> bool:
        return relation in self.stratum or relation in self._rules

    def has_given(self, relation: str) -> bool:
        """Whether a relation can have facts that are stored or stated. Unlike derived ones, two may be equal."""
        return relation in self.stored or relation in self.logic.facts

    def rules(self, relation: str) -> Rules:
        """The rules of a derived relation and of all that recurse with it. No `or` in them hides a recursive goal."""
        if relation not in self._rules:
            self._lower(self.stratum[relation])
        return self._rules[relation]

    def _lower(self, names: Sequence[str]) -> None:
        found: list[Derivation] = []
        for name in names:
            for rule in self.logic.rules[name]:
                self.require(matches(rule.body))
                found += spread(rule, lambda goal: reads(goal, names))
            if self.has_given(name):
                terms = tuple(f"${at}" for at in range(len(self.logic.columns[name])))
                found.append(Derivation(Match(name, terms), (Match(STORED + name, terms),), found[-1].source))
        if recursion := check_monotone(found):
            totals = lower_totals(recursion)
            self.totals |= dict.fromkeys([*names, *totals.totals], totals)
            self._rules |= dict.fromkeys(totals.totals, totals.eager)
            # Given the totals, the relations need not all recurse together.
            read = {name: list[str]() for name in names}
            for rule in totals.rules:
                read[rule.head.relation] += [goal.relation for goal in rewrite.split(rule, names)[0]]
            for group in components(read):
                own = [rule for rule in totals.rules if rule.head.relation in group]
                self._rules |= dict.fromkeys(group, own)
            return
        base = BASE + names[0]
        linear_rules, base_rules = rewrite.linear(found, base) or ([], [])
        if base_rules:
            found, self._rules[base] = list(linear_rules), base_rules
        self._rules |= dict.fromkeys(names, found)

    def signature(self, relation: str) -> str:
        """A text that is the same, under any rulebook, only if the relation's own rules mean the same."""
        if relation not in self._signatures:
            rules = self.rules(relation)
            text = self.describe(rules, self.logic.typing.orders)
            if totals := self.totals.get(relation):
                text += self.describe(totals.folding, self.logic.typing.orders)
            self._signatures |= {name: text for name in rewrite.heads(rules) if self._rules[name] is rules}
        return self._signatures[relation]

    def describe(self, rules: Rules, orders: Mapping[Goal, tuple[m.Value, ...]]) -> str:
        """All that rules' facts depend on, other than the facts that they read."""
        parts: list[object] = []
        for rule in rules:
            name = rule.head.relation
            parts += [name, show(rule.source), self.logic.columns.get(name), self.logic.declared.get(name)]
            for goal in every_goal(rule.body):
                if isinstance(goal, Match):
                    parts.append((goal.relation, self.logic.columns.get(goal.relation)))
                else:
                    parts.append(orders.get(goal))
        return repr(parts)

    def below(self, relation: str) -> list[str]:
        """The derived relations that one needs, each after those that it needs itself."""
        needs, waiting = dict[str, list[str]](), [relation]
        while waiting:
            if (name := waiting.pop()) not in needs:
                read = {goal.relation: None for rule in self.rules(name) for goal in matches(rule.body)}
                needs[name] = list(filter(self.derives, read))
                waiting += needs[name]
        return [group[0] for group in components(needs) if relation not in group]

    def require(self, goals: Sequence[Match]) -> None:
        """Rules may be stored before a table that they read, so an unknown relation is a fault only when needed."""
        for goal in goals:
            if goal.relation not in self.logic.columns:
                hint = did_you_mean(goal.relation, self.logic.columns)
                raise RuleError(
                    f'There is no relation "{goal.relation}".{hint}', goal.source.place if goal.source else None
                )

    def given(self, kb: KnowledgeBase | None, pattern: Pattern) -> Input:
        """The facts of a pattern that are stored or stated, and not derived."""
        relation = pattern.relation.removeprefix(STORED)
        names = self.logic.columns[relation]
        if kb and relation in self.stored:
            return self.facts.read(kb, pattern._replace(relation=relation), names)
        if relation not in self._stated:
            described = relation in BUILT_IN and relation in self.stored
            rows = rule_facts(self.rulebook)[relation] if described else self.logic.facts.get(relation, [])
            self._stated[relation] = self.facts.stated(relation, len(names), rows)
        return Input(self._stated[relation], tuple(range(len(names))))
