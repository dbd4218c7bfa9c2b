"""Changes to what a knowledge base holds, each of which leaves the rules and the tables in step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rulewright.errors import DataError, RuleError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import check_values
from rulewright.grammar.checking.statements import check
from rulewright.grammar.datalog.program import program, relation_columns
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import as_next_version
from rulewright.grammar.terms import STANDARD_PREFIXES
from rulewright.grammar.values import counted
from rulewright.kb.built_in import RESERVED, built_in, defined
from rulewright.kb.loading import intake
from rulewright.kb.rule_facts import DESCRIBED, rule_facts
from rulewright.kb.sqlite.columns import Column
from rulewright.kb.sqlite.connection import Database, quoted
from rulewright.kb.sqlite.history import History, State, title
from rulewright.kb.sqlite.rdf_relations import RdfRelations
from rulewright.kb.sqlite.tables import STATED, Kind, Table, Tables, mixed
from rulewright.kb.sqlite.triples import Triples
from rulewright.records.cells import listed, plain
from rulewright.records.options import ReadOptions
from rulewright.spelling import Setting

NOT_STATED = f"_source IS NOT {STATED}"
_FEW_PATTERNS = 20  # Each may cost a scan, if SQLite picks a poor index. For more, one scan serves them all.


class Contents:
    """Every method runs inside a transaction that its caller has begun."""

    def __init__(self, db: Database) -> None:
        self.db, self.history, self.tables = db, History(db), Tables(db)
        self.rdf = RdfRelations(db)
        self.triples = Triples(self)
        self._prefixes: tuple[object, dict[str, str]] = (None, {})

    def lay_out(self) -> None:
        if self.db.lay_out():
            self._shape_built_in(Rulebook())
            self.tables.write_arcs()

    def set_rules(self, rulebook: Rulebook, inferred: Iterable[str], change: str, base: State | None = None) -> State:
        """Make this the rulebook. `base` is the earlier version that it is, where it is one."""
        before = None if base else self.history.latest()
        for each in rulebook.statements:
            if isinstance(each, m.Relation | m.Fact | m.Clause) and title(each) in RESERVED:
                raise RuleError(_built_in(title(each)), each.place)
        check(rulebook)
        rulebook = as_next_version(before.rulebook, rulebook) if before else rulebook
        self._give_way(defined(rulebook))
        self.triples.settle_names(rulebook)
        self._declare(rulebook)
        reshaped = self._shape_built_in(rulebook)
        self.check_logic(rulebook)
        state = self.history.write(rulebook, inferred, change, base or before or State())
        self.state(rulebook)
        self.triples.state(rulebook)
        if reshaped or before is None or _described(before) != _described(state):
            self.describe(rulebook)
        self.tables.write_arcs()
        return state

    def has_own_facts(self) -> bool:
        """Whether any fact was inserted or loaded, and so is in no rulebook."""
        tables = (table for table in self.tables.all().values() if table.kind != "built-in")
        return any(self.tables.holds(table, NOT_STATED) for table in tables) or self.rdf.quads.exist()

    def check_logic(self, rulebook: Rulebook) -> None:
        program(rulebook.statements, self.relations(), complete=False)

    def relations(self) -> dict[str, m.Relation]:
        """Every stored relation: those of RDF, the user's tables, and then the built-in ones."""
        return {name: each.relation for name, each in (self.rdf.all() | self.tables.all()).items()}

    def rows(
        self, name: str, columns: Iterable[str] | None, where: Mapping[str, Any], ids: bool
    ) -> list[tuple[Any, ...]]:
        """As `KnowledgeBase.rows`."""
        values = {attribute: plain(value) for attribute, value in where.items()}
        if view := self.rdf.get(name):
            return self.rdf.rows(view, columns, values, ids)
        table = self.stored(name)
        return self.tables.select(table, columns, *table.where(values), first="_fact" if ids else "")

    def columns(self, name: str, attributes: Sequence[str], where: Mapping[str, Any]) -> list[Column]:
        """The same facts as `rows` gives, a column at a time and in no stated order. For many, that is far quicker."""
        values = {attribute: plain(value) for attribute, value in where.items()}
        if view := self.rdf.get(name):
            return self.rdf.columns(view, attributes, values)
        table = self.stored(name)
        return self.tables.columns(table, attributes, *table.where(values))

    def has_more_than(self, name: str, size: int) -> bool:
        """Whether a relation has over so many rows. Unlike `count`, this reads no more of them."""
        if view := self.rdf.get(name):
            return self.rdf.has_more_than(view, size)
        return self.tables.holds(self.stored(name), "1", more_than=size)

    def count(self, name: str) -> int:
        return self.rdf.count(view) if (view := self.rdf.get(name)) else self.tables.count(self.stored(name))

    def prefixes(self) -> dict[str, str]:
        """The standard prefixes, those on which the loaded files agree, and those that the rules declare."""
        if (stamp := self.db.stamp) != self._prefixes[0]:
            self._prefixes = stamp, self._read_prefixes()
        return self._prefixes[1]

    def _read_prefixes(self) -> dict[str, str]:
        loaded = self.rdf.prefixes()
        agreed = {name: min(iris) for name, iris in loaded.items() if len(iris) == 1}
        declared = {each.name: each.iri for each in self.history.latest().rulebook.of(m.Prefix)}
        return STANDARD_PREFIXES | declared | {name: text for name, text in agreed.items() if name not in declared}

    def _declare(self, rulebook: Rulebook) -> None:
        """Give each declared relation its table. One that is no longer declared keeps the facts put into it."""
        tables = self.tables.all()
        for name, table in tables.items():
            if table.kind == "declared" and name not in rulebook.relations:
                self.tables.delete(table, f"_source = {STATED}")
                if self.tables.count(table):
                    self.tables.mark(table, table.relation, "inserted")
                else:
                    self.tables.drop(table)
        for name, relation in rulebook.relations.items():
            if name not in tables:
                self.tables.create(relation, "declared")
            elif tables[name].relation != relation:
                self.reshape(tables[name], relation, "declared", NOT_STATED)
            elif tables[name].kind != "declared":
                self.tables.mark(tables[name], relation, "declared")

    def reshape(self, table: Table, relation: m.Relation, kind: Kind, where: str = "1") -> Table:
        """Move a table's facts under a new declaration, which they must all fit."""
        rows = self.tables.select(table, where=where, first="_source")
        self.tables.drop(table)
        new = self.tables.create(relation, kind)
        groups: dict[int | None, list[tuple[Any, ...]]] = {}
        for row in rows:
            groups.setdefault(row[0], []).append(row[1:])
        was = {each.name: each for each in table.relation.columns}
        unnamed = table.names == [f"arg{number}" for number in range(1, len(relation.columns) + 1)]
        try:
            for source, group in groups.items():
                cells, _ = intake.align(relation, intake.gather(group, new.names if unnamed else table.names))
                columns: list[Sequence[Any]] = []
                for attribute, column in zip(relation.columns, cells):
                    old = was.get(attribute.name, attribute)
                    if old.type == attribute.type and not unnamed:
                        values = intake.exact(relation.name, attribute, intake.with_gaps(attribute, column))
                    else:
                        values = intake.read(relation.name, attribute, column)
                    intake.check_values_kept(attribute, column, values)
                    if table.kind == "declared" and old.type == "text" and attribute.type != "text":
                        intake.check_spellings_kept(attribute, column, values)
                    if table.kind == "inserted" and source and (old.type, attribute.type) == ("number", "text"):
                        intake.check_spellings_known(attribute, column)
                    columns.append(values)
                self.tables.append(new, columns, source)
        except DataError as error:
            message = f'The stored facts of "{relation.name}" do not fit this declaration. {error}'
            raise RuleError(message, relation.place) from None
        return new

    def state(self, rulebook: Rulebook, only: str | None = None) -> None:
        """Copy the facts that the rulebook states into the tables of their relations."""
        tables = {name: table for name, table in self.tables.all().items() if table.kind != "built-in"}
        facts: dict[str, list[tuple[Any, ...]]] = {name: [] for name in tables if only in (None, name)}
        for fact in rulebook.of(m.Fact):
            if (name := fact.atom.relation) in facts:
                facts[name].append(row := intake.stated(tables[name].relation, fact))
                for attribute, value in zip(tables[name].relation.columns, row):
                    check_values(attribute, () if value is None else (value,), fact.place, held=True)
        for name, rows in facts.items():
            held = self.tables.select(tables[name], where=f"_source = {STATED}")
            if rows[: len(held)] != held:
                self.tables.delete(tables[name], f"_source = {STATED}")
                held = []
            self.tables.append(tables[name], list(zip(*rows[len(held) :])), STATED)

    def built_in(self, rulebook: Rulebook) -> dict[str, m.Relation]:
        """The relations of rule facts, less those whose names the user has taken."""
        return built_in(rulebook, [name for name, table in self.tables.all().items() if table.kind != "built-in"])

    def _give_way(self, names: Collection[str | None]) -> None:
        """Drop any built-in relation that has one of these names."""
        for name, table in self.tables.all().items():
            if table.kind == "built-in" and name in names:
                self.tables.drop(table)

    def _shape_built_in(self, rulebook: Rulebook) -> bool:
        """Give each built-in relation a table of its present shape, and say whether any is new."""
        wanted = self.built_in(rulebook)
        self._give_way({name for name, table in self.tables.all().items() if table.relation != wanted.get(name)})
        held = self.tables.all()
        new = [self.tables.create(relation, "built-in") for name, relation in wanted.items() if name not in held]
        return bool(new)

    def describe(self, rulebook: Rulebook) -> None:
        """Fill the built-in relations with the facts about these rules."""
        self._shape_built_in(rulebook)
        facts = rule_facts(rulebook)
        for name, table in self.tables.all().items():
            if table.kind == "built-in":
                self.tables.delete(table)
                self.tables.append(table, list(zip(*facts[name])))

    def unstored(self) -> dict[str, tuple[str, ...]]:
        """The attributes of each relation, as its rules and stated facts name them."""
        return relation_columns(self.history.latest().rulebook.statements, {})

    def stored(self, name: str) -> Table:
        if name not in self.tables.all() and name in self.unstored():
            raise DataError(f'"{name}" has no stored facts: its facts come from the rules. A query finds them.')
        if name not in self.tables.all():
            raise DataError(f'There is no stored relation "{name}".{did_you_mean(name, self.relations())}')
        return self.tables.get(name)

    def changeable(self, name: str) -> Table | None:
        """The table of a relation that users may put facts into, or None if it is new."""
        if not isinstance(name, str) or not name or any("\ud800" <= char <= "\udfff" for char in name):
            raise DataError(f"A relation needs a name, and {name!r} is not one.")
        if name in RESERVED:
            raise DataError(_built_in(name))
        if view := self.rdf.get(name):
            self.triples.make_table(view)
        table = self.tables.all().get(name)
        return table if table and table.kind != "built-in" else None

    def create(self, relation: m.Relation) -> Table:
        """A table for a relation that the rulebook does not declare, though its rules may read it."""
        if not relation.columns:
            raise DataError(f'There is nothing to tell the attributes of the new relation "{relation.name}" by.')
        self._give_way([relation.name])
        table = self.tables.create(relation, "inserted")
        rulebook = self.history.latest().rulebook
        self.check_logic(rulebook)
        self.state(rulebook, relation.name)
        self.tables.write_arcs()
        return table

    def clear(self, table: Table | None, where: str) -> Table | None:
        """Delete facts to make way for others. With the last of them goes a declaration that was taken from them."""
        removed = table and self.tables.delete(table, where)
        if table and removed and table.kind == "inserted" and not self.tables.holds(table, NOT_STATED):
            self.tables.drop(table)
            return None
        return table

    def insert(
        self, table: Table, given: Mapping[str, Any], source: int | None = None, options: ReadOptions | None = None
    ) -> tuple[int, list[str]]:
        """Add facts to a table. Gives their count, and notes."""
        name, notes = table.relation.name, []
        cells, extra = intake.align(table.relation, given, spare=bool(source) and table.kind == "declared")
        if extra:
            notes.append(f'Left out {listed(extra, 12)}, which "{name}" does not declare.')
        attributes: list[m.Attribute] = []
        columns: list[Any] = []
        for attribute, column in zip(table.relation.columns, cells):
            held = f"{quoted(table.sql_columns[len(columns)])} NOT NULL"
            if table.kind == "inserted" and not self.tables.holds(table, held):
                attribute = replace(attribute, type=intake.infer(attribute.name, column).type)  # Gaps showed no type.
            elif table.kind == "inserted":
                intake.check_nothing_lost(name, attribute, column)
            try:
                columns.append(intake.read(name, attribute, column, options))
            except DataError:
                if table.kind != "inserted" or attribute.type != "integer":
                    raise
                attribute = replace(attribute, type="number")  # The first facts only happened to be whole.
                columns.append(intake.read(name, attribute, column, options))
            attributes.append(attribute)
        if tuple(attributes) != table.relation.columns:
            table = self.reshape(table, m.Relation(name, tuple(attributes)), table.kind)
        return self.tables.append(table, list(columns), source), notes

    def retract(self, name: str, facts: Any) -> int:
        if view := self.rdf.get(name):
            return self.triples.retract(view, facts)
        table, state = self.changeable(name), self.history.latest()
        stated = [each for each in state.rulebook.of(m.Fact) if each.atom.relation == name]
        if table is None and stated:  # Facts need no declaration, and then they have no table.
            columns = self.unstored()[name]
            shape = Table(m.Relation(name, tuple(map(mixed, columns))), "declared", "", columns)
        else:
            shape = self.stored(name)
        if shape.kind == "built-in":
            raise DataError(f'The relation "{name}" is built in, and follows the rules.')
        given = intake.gather(facts, shape.names)
        positions = [shape.position(each) for each in given]
        attributes = [replace(shape.relation.columns[position], optional=True) for position in positions]
        cells = [list(map(plain, column)) for column in given.values()]
        # A value matches as it is given, and as inserting it would have stored it.
        read = [intake.read(name, each, column) for each, column in zip(attributes, cells)] if table else cells
        patterns = {*zip(*cells), *zip(*read)}
        doomed = {
            id(fact)
            for fact in stated
            if tuple(map(intake.stated(shape.relation, fact).__getitem__, positions)) in patterns
        }
        removed = len(doomed)
        if table and len(patterns) > _FEW_PATTERNS:
            rows = self.tables.select(table, given, NOT_STATED, first="_fact")
            ids = ",".join(str(row[0]) for row in rows if row[1:] in patterns)
            removed += self.tables.delete(table, "_fact IN (SELECT value FROM json_each(?))", [f"[{ids}]"])
        elif table:
            for where, values in (table.where(dict(zip(given, pattern))) for pattern in patterns):
                removed += self.tables.delete(table, f"{where} AND {NOT_STATED}", values)
        return self.retracted(name, removed, doomed)

    def retracted(self, name: str, removed: int, doomed: Collection[int]) -> int:
        """Say what went, and take out of the rulebook the stated facts that have these identities."""
        change = f"retracted {counted(removed, 'fact')} from {name}"
        if doomed:
            state = self.history.latest()
            statements = tuple(each for each in state.rulebook.statements if id(each) not in doomed)
            self.set_rules(Rulebook(statements, state.rulebook.origins), state.inferred, change)
        else:
            self.db.say(change)
        return removed


def summary(rulebook: Rulebook) -> str:
    """What a rulebook holds, in a few words."""
    words = {m.Clause: "relation rule", m.Action: "action rule", m.Monotone: "claim"}
    kinds = Counter(words.get(type(each), type(each).__name__.lower()) for each in rulebook.statements)
    parts = [f"decision {name}" for name in rulebook.decisions] if kinds["decision"] <= 3 else []
    parts += [counted(number, kind) for kind, number in kinds.items() if kind != "decision" or number > 3]
    return ", ".join(parts) or "no statements"


def _built_in(name: str | None) -> str:
    return f'The relation "{name}" is built in. Give yours another name (for a table, with {Setting("relation")}).'


def _described(state: State) -> list[str]:
    """The text of all that the built-in relations are derived from."""
    rows = zip(state.rulebook.statements, state.statements)
    return [text for each, (_, text) in rows if isinstance(each, DESCRIBED)] + [text for _, text in state.origins]
